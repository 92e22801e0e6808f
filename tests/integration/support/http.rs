//! `evolve serve --http`, and clients for its two transports.

use std::io::{BufRead, BufReader};
use std::process::{Child, ExitStatus, Stdio};
use std::sync::LazyLock;

use reqwest::header::{HeaderMap, HeaderName};
use reqwest::{Method, Response};
use serde_json::Value;

use super::loopback::block_on;
use super::{Client, Generation, World, mcp, text};

/// A server on a free loopback port, which is killed when this is dropped.
pub struct HttpServer {
    pub url: String,
    process: Child,
}

impl HttpServer {
    pub fn start(world: &World, flags: &[&str]) -> Self {
        let mut command = world.command(&[&["serve", "--http", "127.0.0.1:0"], flags].concat());
        let process = command.stdin(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
        let mut server = Self { url: String::new(), process };
        let mut log = BufReader::new(server.process.stderr.take().unwrap()).lines().map_while(Result::ok);
        let address = regex::Regex::new(r"http://127\.0\.0\.1:[0-9]+").unwrap();
        server.url = log.find_map(|line| Some(address.find(&line)?.as_str().to_owned())).expect("the server listens");
        std::thread::spawn(move || log.for_each(drop));
        server
    }

    /// The status and the body. `headers` replace the usual ones.
    pub fn send(&self, method: &str, path: &str, headers: &[(&str, &str)], body: &str) -> (u16, String) {
        let response = self.open(method, path, headers, body);
        (response.status().as_u16(), block_on(response.text()).unwrap())
    }

    fn open(&self, method: &str, path: &str, headers: &[(&str, &str)], body: &str) -> Response {
        static CLIENT: LazyLock<reqwest::Client> = LazyLock::new(|| {
            reqwest::Client::builder().no_proxy().tls_certs_only([]).pool_max_idle_per_host(0).build().unwrap()
        });
        let usual = [("content-type", "application/json"), ("accept", "application/json, text/event-stream")];
        let mut all = HeaderMap::new();
        for (name, value) in usual.iter().chain(headers) {
            all.insert(name.parse::<HeaderName>().unwrap(), value.parse().unwrap());
        }
        let request = CLIENT.request(method.parse::<Method>().unwrap(), format!("{}{path}", self.url));
        block_on(async { request.headers(all).body(body.to_owned()).send().await }).unwrap()
    }

    /// A Streamable HTTP client, before its handshake.
    pub fn streamable(&self, token: Option<&str>, generation: Generation) -> impl Client {
        Streamable { server: self, authorization: token.map(|token| format!("Bearer {token}")), generation }
    }

    /// A legacy HTTP+SSE client with its stream open, before its handshake.
    pub fn sse(&self, token: Option<&str>) -> Sse<'_> {
        let authorization = token.map(|token| format!("Bearer {token}"));
        let stream = self.open("GET", "/sse", &authorized(&authorization), "");
        assert_eq!(stream.headers()["content-type"], "text/event-stream");
        let mut sse = Sse { server: self, authorization, stream, unread: Vec::new(), endpoint: String::new() };
        sse.endpoint = sse.next_event("endpoint").unwrap();
        sse
    }

    pub fn signal(mut self, name: &str) -> ExitStatus {
        mcp::signal(&mut self.process, name)
    }
}

impl Drop for HttpServer {
    fn drop(&mut self) {
        self.process.kill().and_then(|()| self.process.wait()).ok();
    }
}

fn authorized(authorization: &Option<String>) -> Vec<(&str, &str)> {
    authorization.iter().map(|value| ("authorization", value.as_str())).collect()
}

struct Streamable<'a> {
    server: &'a HttpServer,
    authorization: Option<String>,
    generation: Generation,
}

impl Client for Streamable<'_> {
    fn generation(&self) -> Generation {
        self.generation
    }

    fn exchange(&mut self, message: &Value) -> Option<Value> {
        let mut headers = authorized(&self.authorization);
        headers.push(("mcp-protocol-version", self.generation.version()));
        if self.generation == Generation::Discover {
            let params = &message["params"];
            headers.push(("mcp-method", text(&message["method"])));
            headers.extend(params["name"].as_str().or(params["uri"].as_str()).map(|name| ("mcp-name", name)));
        }
        let (status, body) = self.server.send("POST", "/mcp", &headers, &message.to_string());
        if message.get("id").is_none() {
            assert_eq!(status, 202, "{body}");
            return None;
        }
        Some(serde_json::from_str(&body).unwrap_or_else(|_| panic!("{status}: {body}")))
    }
}

pub struct Sse<'a> {
    /// The path to post to.
    pub endpoint: String,
    server: &'a HttpServer,
    authorization: Option<String>,
    stream: Response,
    unread: Vec<u8>,
}

impl Sse<'_> {
    /// The data of the next event, which must have this name. `None` when the stream ends.
    pub fn next_event(&mut self, name: &str) -> Option<String> {
        loop {
            let Some(end) = self.unread.windows(2).position(|pair| pair == b"\n\n") else {
                self.unread.extend(block_on(self.stream.chunk()).ok()??);
                continue;
            };
            let event = String::from_utf8(self.unread.drain(..end + 2).collect()).unwrap();
            let field = |prefix: &str| event.lines().find_map(|line| line.strip_prefix(prefix));
            if let Some(data) = field("data: ") {
                assert_eq!(field("event: "), Some(name));
                return Some(data.to_owned());
            }
        }
    }
}

impl Client for Sse<'_> {
    fn generation(&self) -> Generation {
        Generation::Initialize
    }

    fn exchange(&mut self, message: &Value) -> Option<Value> {
        let sent = self.server.send("POST", &self.endpoint, &authorized(&self.authorization), &message.to_string());
        assert_eq!(sent.0, 202, "{sent:?}");
        message.get("id")?;
        Some(serde_json::from_str(&self.next_event("message")?).unwrap())
    }
}
