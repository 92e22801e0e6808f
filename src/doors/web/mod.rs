//! The dashboard door: pages rendered on the server, with no script and nothing from outside the binary.

mod access;
mod chart;
mod layout;
mod pages;
mod parts;

use std::sync::Arc;

use axum::extract::State;
use axum::http::{HeaderValue, StatusCode, header};
use axum::response::Response;
use axum::routing::{get, post};
use axum::{Json, Router};
use evolve_store::workspace::Workspace;
use serde_json::{Value, json};

pub use pages::reviews::shared_review;

use crate::app::App;
use access::Web;
use pages::{briefing, impact, lesson, lessons, overview, proposals, reviews, system, trials};

const STYLE: &str = include_str!("style.css");
const LOGO: &str = include_str!("logo.svg");
const POLICY: &str =
    "default-src 'none'; style-src 'self'; img-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'";

pub fn routes(app: Arc<App>) -> Router {
    Router::new()
        .route("/", get(overview::workspaces))
        .route("/w/{workspace}", get(overview::page))
        .route("/w/{workspace}/lessons", get(lessons::list).post(lessons::change))
        .route("/w/{workspace}/lessons/{name}", get(lesson::page).post(lesson::change))
        .route("/w/{workspace}/briefing", get(briefing::page))
        .route("/w/{workspace}/impact", get(impact::page))
        .route("/w/{workspace}/reviews", get(reviews::list))
        .route("/w/{workspace}/reviews/{date}", get(reviews::page))
        .route("/w/{workspace}/proposals", get(proposals::list))
        .route("/w/{workspace}/proposals/{id}", get(proposals::page).post(proposals::decide))
        .route("/w/{workspace}/trials", get(trials::list))
        .route("/w/{workspace}/system", get(system::page).post(system::switch))
        .route("/sign-in", get(access::sign_in))
        .route("/sign-out", post(access::sign_out))
        .route("/style.css", get(([(header::CONTENT_TYPE, "text/css; charset=utf-8")], STYLE)))
        .route("/logo.svg", get(([(header::CONTENT_TYPE, "image/svg+xml")], LOGO)))
        .route("/health", get(health))
        .fallback(async || layout::dead_end(StatusCode::NOT_FOUND, "No such page", "There is nothing at this address."))
        .layer(axum::middleware::map_response(harden))
        .with_state(Arc::new(Web::new(app)))
}

pub fn sign_in_link(server: &str, code: &str) -> String {
    format!("{server}/sign-in?code={code}")
}

async fn harden(mut response: Response) -> Response {
    for (name, value) in [
        (header::CONTENT_SECURITY_POLICY, POLICY),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::REFERRER_POLICY, "same-origin"),
        (header::CACHE_CONTROL, "no-store"),
    ] {
        response.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    response
}

/// Needs no sign-in, so it tells nothing but whether the database answers.
async fn health(State(web): State<Arc<Web>>) -> (StatusCode, Json<Value>) {
    let read = web.blocking(|app| Workspace::registered(&app.store, &*app.store.connect()?)).await;
    let (code, status) = match read {
        Ok(_) => (StatusCode::OK, "ok"),
        Err(error) => {
            tracing::warn!("{error:#}");
            (StatusCode::SERVICE_UNAVAILABLE, "failing")
        }
    };
    (code, Json(json!({"status": status, "version": env!("CARGO_PKG_VERSION")})))
}
