//! As much of a browser as the dashboard needs: one cookie, redirects and forms.

use reqwest::redirect::Policy;
use reqwest::{Client, Method};

use super::loopback::block_on;

#[derive(Clone, Default)]
pub struct Browser {
    pub url: String,
    pub cookie: String,
    /// The last `Set-Cookie` and `Content-Security-Policy` headers.
    pub set_cookie: String,
    pub policy: String,
}

impl Browser {
    pub fn new(url: &str) -> Self {
        Self { url: url.to_owned(), ..Self::default() }
    }

    /// The status and the page at which a path or a link to this server ends up.
    pub fn get(&mut self, path: &str) -> (u16, String) {
        self.request(Method::GET, path, &[], String::new())
    }

    #[track_caller]
    pub fn page(&mut self, path: &str) -> String {
        let (status, page) = self.get(path);
        assert_eq!(status, 200, "{path}: {page}");
        page
    }

    pub fn post(&mut self, path: &str, headers: &[(&str, &str)], fields: &[(&str, &str)]) -> (u16, String) {
        let headers = [headers, &[("content-type", "application/x-www-form-urlencoded")]].concat();
        self.request(Method::POST, path, &headers, serde_urlencoded::to_string(fields).unwrap())
    }

    /// The hidden value in the forms of a page.
    pub fn csrf(&mut self, path: &str) -> String {
        let field = regex::Regex::new(r#"name="csrf" value="(\w+)""#).unwrap();
        field.captures(&self.page(path)).expect("the page has a form")[1].to_owned()
    }

    /// Sends a form of a page to that page, and returns the page that follows.
    pub fn submit(&mut self, path: &str, fields: &[(&str, &str)]) -> String {
        let csrf = self.csrf(path);
        self.post(path, &[], &[fields, &[("csrf", &csrf)]].concat()).1
    }

    fn request(&mut self, method: Method, path: &str, headers: &[(&str, &str)], body: String) -> (u16, String) {
        let client = Client::builder().no_proxy().tls_certs_only([]).redirect(Policy::none()).build().unwrap();
        let url = format!("{}{}", self.url, path.trim_start_matches(&self.url));
        let request = client.request(method, url).header("cookie", &self.cookie).body(body);
        let request = headers.iter().fold(request, |request, (name, value)| request.header(*name, *value));
        let response = block_on(async { request.send().await }).unwrap();
        let header = |name: &str| response.headers().get(name).map(|value| value.to_str().unwrap().to_owned());
        if let Some(line) = header("set-cookie") {
            (self.cookie, self.set_cookie) = (line.split(';').next().unwrap().to_owned(), line);
        }
        self.policy = header("content-security-policy").unwrap_or_default();
        match header("location") {
            Some(next) => self.get(&next),
            None => (response.status().as_u16(), block_on(response.text()).unwrap()),
        }
    }
}
