//! The HTTP+SSE transport of MCP 2024-11-05, which OpenClaw assumes for a bare URL.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use axum::body::Bytes;
use axum::extract::{Query, State};
use axum::http::StatusCode;
use axum::response::sse::{Event, KeepAlive, Sse};
use axum::routing::{get, post};
use axum::{Extension, Router};
use evolve_base::text;
use futures::channel::mpsc;
use futures::{SinkExt, Stream, StreamExt, stream};
use rmcp::ServiceExt;
use rmcp::model::{ClientJsonRpcMessage, ServerJsonRpcMessage};
use serde::Deserialize;
use tokio_util::sync::{CancellationToken, DropGuard};

use super::pressure::Unanswered;
use super::server::Server;
use crate::app::{App, Caller};

const QUEUE: usize = 64;

struct Sessions {
    app: Arc<App>,
    stopping: CancellationToken,
    open: Mutex<HashMap<String, (Caller, mpsc::Sender<ClientJsonRpcMessage>)>>,
}

impl Sessions {
    fn open(&self) -> MutexGuard<'_, HashMap<String, (Caller, mpsc::Sender<ClientJsonRpcMessage>)>> {
        self.open.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Ends the session when its stream is dropped.
struct Session {
    id: String,
    sessions: Arc<Sessions>,
    _ends_the_server: DropGuard,
}

impl Drop for Session {
    fn drop(&mut self) {
        self.sessions.open().remove(&self.id);
    }
}

pub fn routes(app: Arc<App>, stopping: CancellationToken) -> Router {
    let sessions = Arc::new(Sessions { app, stopping, open: Mutex::default() });
    Router::new().route("/sse", get(connect)).route("/messages", post(receive)).with_state(sessions)
}

async fn connect(
    State(sessions): State<Arc<Sessions>>,
    Extension(caller): Extension<Caller>,
) -> Sse<impl Stream<Item = Result<Event, axum::Error>>> {
    let (to_server, from_client) = mpsc::channel::<ClientJsonRpcMessage>(QUEUE);
    let (to_client, from_server) = mpsc::channel::<ServerJsonRpcMessage>(QUEUE);
    let server = Server { app: sessions.app.clone(), caller: Some(caller), folder: None };
    let unanswered = Unanswered::default();
    let from_server = unanswered.clone().answers(from_server);
    let from_client = from_client.then(move |message| {
        let unanswered = unanswered.clone();
        async move {
            unanswered.admit(&message).await;
            message
        }
    });
    // A stream never ends by itself. With its input closed, the session answers what it has been asked and ends.
    let gone = sessions.stopping.child_token();
    let from_client = Box::pin(from_client.take_until(gone.clone().cancelled_owned()));
    tokio::spawn(async move {
        if let Ok(running) = server.serve((to_client, from_client)).await {
            // However the session ends, the client sees its stream close.
            let _ = running.waiting().await;
        }
    });
    let session = Session { id: text::random_hex(32), sessions, _ends_the_server: gone.drop_guard() };
    session.sessions.open().insert(session.id.clone(), (caller, to_server));
    let endpoint = Event::default().event("endpoint").data(format!("/messages?sessionId={}", session.id));
    let messages = from_server.map(move |message| {
        let _alive = &session;
        Event::default().event("message").json_data(message)
    });
    Sse::new(stream::once(async { Ok(endpoint) }).chain(messages)).keep_alive(KeepAlive::default())
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Address {
    session_id: String,
}

async fn receive(
    State(sessions): State<Arc<Sessions>>,
    Extension(caller): Extension<Caller>,
    Query(address): Query<Address>,
    body: Bytes,
) -> (StatusCode, &'static str) {
    const UNKNOWN: (StatusCode, &str) = (StatusCode::NOT_FOUND, "no such session; open /sse first");
    let session = sessions.open().get(&address.session_id).filter(|(owner, _)| *owner == caller).cloned();
    let Some((_, mut to_server)) = session else { return UNKNOWN };
    let Ok(message) = evolve_base::json::parse(&String::from_utf8_lossy(&body)) else {
        return (StatusCode::BAD_REQUEST, "the body is not a JSON-RPC message");
    };
    to_server.send(message).await.map_or(UNKNOWN, |()| (StatusCode::ACCEPTED, "Accepted"))
}
