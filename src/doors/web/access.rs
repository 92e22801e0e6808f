//! Lets in the signed-in owner and nobody else. A handler reaches the application only through these types.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use anyhow::Result;
use axum::extract::{Form, FromRequest, FromRequestParts, Query, Request, State};
use axum::http::request::Parts;
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Redirect, Response};
use evolve_base::text;
use evolve_learn::redact;
use evolve_store::access::passes;
use evolve_store::ids::WorkspaceId;
use evolve_store::ledger::Door;
use serde::Deserialize;

use super::layout::{self, Content, Notice, Tab, View};
use crate::app::{App, Caller, Operation};

pub struct Web {
    app: Arc<App>,
    /// Browsers share cookies between ports, so each home has its own.
    cookie: String,
    /// What each session is told on its next page.
    notices: Mutex<HashMap<String, Notice>>,
}

impl Web {
    pub fn new(app: Arc<App>) -> Self {
        let home = evolve_base::paths::resolve(&app.store.home.path(""));
        let cookie = format!("evolve_{}", &text::key_of(&[&home.to_string_lossy()])[..8]);
        Self { app, cookie, notices: Mutex::default() }
    }

    pub async fn blocking<T: Send + 'static>(
        &self,
        work: impl FnOnce(&App) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let app = self.app.clone();
        tokio::task::spawn_blocking(move || work(&app)).await?
    }

    fn notices(&self) -> MutexGuard<'_, HashMap<String, Notice>> {
        self.notices.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn go_home_with_cookie(&self, headers: &HeaderMap, secret: &str, seconds: i64) -> Response {
        let behind_tls = headers.get("x-forwarded-proto").is_some_and(|scheme| scheme == "https");
        let secure = if behind_tls { "; Secure" } else { "" };
        let cookie = format!("{}={secret}; Path=/; Max-Age={seconds}; HttpOnly; SameSite=Lax{secure}", self.cookie);
        ([(header::SET_COOKIE, cookie)], Redirect::to("/")).into_response()
    }
}

/// A request from a signed-in browser.
pub struct Visit {
    web: Arc<Web>,
    secret: String,
}

impl FromRequestParts<Arc<Web>> for Visit {
    type Rejection = Response;

    async fn from_request_parts(parts: &mut Parts, web: &Arc<Web>) -> Result<Self, Response> {
        let lines = parts.headers.get_all(header::COOKIE).iter().map(|line| String::from_utf8_lossy(line.as_bytes()));
        let own = |cookie: &str| Some(cookie.trim().strip_prefix(&web.cookie)?.strip_prefix('=')?.to_owned());
        let secret = lines.filter_map(|line| line.split(';').find_map(own)).next().unwrap_or_default();
        let visit = Self { web: web.clone(), secret: secret.clone() };
        match web.blocking(move |app| passes::is_signed_in(&app.store, &secret)).await {
            Ok(true) => Ok(visit),
            Ok(false) => Err(layout::signed_out("Sign in")),
            Err(error) => Err(unavailable(&error)),
        }
    }
}

impl Visit {
    /// Only a page that was sent to this session can know it.
    fn csrf(&self) -> String {
        text::key_of(&["csrf", &self.secret])
    }

    /// A page of one workspace.
    pub async fn page(
        self,
        workspace: WorkspaceId,
        tab: Tab,
        render: impl FnOnce(Operation, &View) -> Result<Content> + Send + 'static,
    ) -> Response {
        let (csrf, notice) = (self.csrf(), self.web.notices().remove(&self.secret));
        self.answer(move |app| {
            app.call(owner_in(workspace), |op| {
                let view = View::new(op.cx, csrf, notice)?;
                Ok(match render(op, &view) {
                    Ok(content) => view.frame(StatusCode::OK, tab, content),
                    Err(error) => view.frame(StatusCode::BAD_REQUEST, tab, layout::trouble(&describe(&error))),
                })
            })
        })
        .await
    }

    pub async fn answer(self, respond: impl FnOnce(&App) -> Result<Response> + Send + 'static) -> Response {
        let response = self.web.blocking(respond).await;
        response
            .unwrap_or_else(|error| layout::dead_end(StatusCode::BAD_REQUEST, "That did not work", &describe(&error)))
    }
}

/// A form that the signed-in owner sent from one of our own pages.
pub struct Submission {
    visit: Visit,
    pub fields: Fields,
}

#[derive(Clone)]
pub struct Fields(Vec<(String, String)>);

impl Fields {
    /// The rest of each name that starts this way.
    pub fn named(&self, start: &str) -> Vec<String> {
        self.0.iter().filter_map(|(key, _)| key.strip_prefix(start)).map(str::to_owned).collect()
    }

    /// Empty if it is missing.
    pub fn get(&self, name: &str) -> &str {
        self.0.iter().find(|(key, _)| key == name).map_or("", |(_, value)| value)
    }
}

impl FromRequest<Arc<Web>> for Submission {
    type Rejection = Response;

    async fn from_request(request: Request, web: &Arc<Web>) -> Result<Self, Response> {
        let (mut parts, body) = request.into_parts();
        let visit = Visit::from_request_parts(&mut parts, web).await?;
        let foreign = parts.headers.get("sec-fetch-site").is_some_and(|site| site != "same-origin");
        let form = Form::from_request(Request::from_parts(parts, body), web).await;
        let fields = Fields(form.map_err(IntoResponse::into_response)?.0);
        // Hashed, so that the time of the comparison tells nothing.
        if foreign || text::sha256(fields.get("csrf")) != text::sha256(visit.csrf()) {
            let why = "The form came from another site or an earlier sign-in. Reload its page and try again.";
            return Err(layout::dead_end(StatusCode::FORBIDDEN, "Nothing was changed", why));
        }
        Ok(Self { visit, fields })
    }
}

/// What an action did.
pub struct Done {
    pub message: String,
    /// Where to go, if not back.
    pub next: Option<String>,
}

impl Submission {
    /// Runs the action, and tells the outcome on the next page. After a failure, that page gets what was typed.
    pub async fn act(
        self,
        workspace: WorkspaceId,
        back: String,
        action: impl FnOnce(Operation, &Fields) -> Result<Done> + Send + 'static,
    ) -> Response {
        let (Visit { web, secret }, fields) = (self.visit, self.fields.clone());
        let (notice, next) =
            match web.blocking(move |app| app.call(owner_in(workspace), |op| action(op, &fields))).await {
                Ok(Done { message, next }) => (Notice { message, refused: None }, next),
                Err(error) => (Notice { message: describe(&error), refused: Some(self.fields) }, None),
            };
        web.notices().insert(secret, notice);
        Redirect::to(&next.unwrap_or(back)).into_response()
    }
}

#[derive(Deserialize)]
pub struct Link {
    #[serde(default)]
    code: String,
}

pub async fn sign_in(
    State(web): State<Arc<Web>>,
    visit: Result<Visit, Response>,
    headers: HeaderMap,
    Query(link): Query<Link>,
) -> Response {
    match web.blocking(move |app| passes::sign_in(&app.store, &link.code)).await {
        Ok(Some(secret)) => web.go_home_with_cookie(&headers, &secret, passes::SESSION_LIFE.num_seconds()),
        Ok(None) if visit.is_ok() => Redirect::to("/").into_response(),
        Ok(None) => layout::signed_out("This link is used or too old"),
        Err(error) => unavailable(&error),
    }
}

pub async fn sign_out(headers: HeaderMap, Submission { visit, fields }: Submission) -> Response {
    let Visit { web, secret } = visit;
    let ended = web.blocking(move |app| match fields.get("where") {
        "everywhere" => passes::sign_out_everywhere(&app.store),
        _ => passes::sign_out(&app.store, &secret),
    });
    ended.await.map_or_else(|error| unavailable(&error), |()| web.go_home_with_cookie(&headers, "", 0))
}

pub fn owner_in(workspace: WorkspaceId) -> Caller {
    Caller::local(workspace, Door::Dashboard)
}

pub fn describe(error: &anyhow::Error) -> String {
    redact::mask(&format!("{error:#}"))
}

fn unavailable(error: &anyhow::Error) -> Response {
    tracing::warn!("{error:#}");
    layout::dead_end(StatusCode::SERVICE_UNAVAILABLE, "The database does not answer", "The server's log says why.")
}
