//! Streamable HTTP at `/mcp` and legacy HTTP+SSE at `/sse`, behind one guard.

use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use axum::Router;
use axum::extract::DefaultBodyLimit;
use rmcp::transport::streamable_http_server::session::never::NeverSessionManager;
use rmcp::transport::streamable_http_server::{StreamableHttpServerConfig, StreamableHttpService};

use super::guard::{Guard, admit};
use super::server::Server;
use super::sse;
use crate::app::{App, Caller};
use crate::{limits, net};

/// With `open_as`, requests need no token and act as that caller.
pub fn serve(app: Arc<App>, address: &str, open_as: Option<Caller>) -> Result<()> {
    net::block_on(async {
        let stop = super::stop_signal()?;
        let listener = tokio::net::TcpListener::bind(address)
            .await
            .with_context(|| format!("cannot listen on {address}; give an address such as 127.0.0.1:8765"))?;
        let bound = listener.local_addr()?;
        ensure!(
            open_as.is_none() || bound.ip().is_loopback(),
            "--no-auth is for loopback addresses only; use `evolve token create` for {address}"
        );

        // Without sessions there is none for one token to take over from another. The guard checks Host.
        let config = StreamableHttpServerConfig::default()
            .with_legacy_session_mode(false)
            .with_json_response(true)
            .with_max_request_body_bytes(limits::MESSAGE)
            .disable_allowed_hosts();
        let server = Server { app: app.clone(), caller: None };
        let streamable =
            StreamableHttpService::new(move || Ok(server.clone()), Arc::new(NeverSessionManager::default()), config);
        let routes = Router::new()
            .route_service("/mcp", streamable)
            .merge(sse::routes(app.clone()))
            .layer(DefaultBodyLimit::max(limits::MESSAGE))
            .layer(axum::middleware::from_fn_with_state(
                Guard { app, open_as, on_loopback: bound.ip().is_loopback() },
                admit,
            ));
        tracing::info!("listening on http://{bound}/mcp");
        tokio::select! {
            ended = axum::serve(listener, routes) => Ok(ended?),
            () = stop => Ok(()),
        }
    })
}
