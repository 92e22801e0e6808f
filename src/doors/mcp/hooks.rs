//! Where the hooks of other machines send their events.

use std::sync::Arc;

use axum::extract::State;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use axum::{Extension, Json, Router};
use evolve_learn::redact;

use super::throttle;
use crate::app::{App, Caller};
use crate::remote::{self, HOOK_PATH, MACHINE_HEADER, Request};

pub fn routes(app: Arc<App>) -> Router {
    Router::new().route(HOOK_PATH, post(answer)).with_state(app)
}

async fn answer(
    State(app): State<Arc<App>>,
    Extension(caller): Extension<Caller>,
    Json(request): Json<Request>,
) -> Response {
    if caller.machine.is_this_one() {
        return (StatusCode::BAD_REQUEST, format!("the header {MACHINE_HEADER} is missing")).into_response();
    }
    match throttle::in_turn(caller.workspace, move || app.call(caller, |op| remote::serve(op.cx, request))).await {
        Ok(reply) => Json(reply).into_response(),
        Err(error) => (StatusCode::SERVICE_UNAVAILABLE, redact::mask(&format!("{error:#}"))).into_response(),
    }
}
