//! Streamable HTTP at `/mcp` and legacy HTTP+SSE at `/sse`, behind one guard, and the server that they share with the dashboard.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use axum::Router;
use axum::extract::DefaultBodyLimit;
use axum::middleware::from_fn_with_state;
use evolve_store::limits;
use rmcp::transport::streamable_http_server::session::never::NeverSessionManager;
use rmcp::transport::streamable_http_server::{StreamableHttpServerConfig, StreamableHttpService};
use tokio_util::sync::CancellationToken;

use super::guard::{Guard, admit, check_host};
use super::listener::Bounded;
use super::server::Server;
use super::sse;
use crate::app::{App, Caller};
use crate::system::net;

/// How long requests under way may take to finish once the process is told to stop.
const GRACE: Duration = Duration::from_secs(10);

/// With `open_as`, MCP requests need no token and act as that caller.
///
/// `others` are routes that check their own callers. What `announce` returns is kept for as long as the server is up.
pub fn serve<T>(
    app: Arc<App>,
    address: &str,
    open_as: Option<Caller>,
    others: Router,
    announce: impl FnOnce(SocketAddr) -> Result<T>,
) -> Result<()> {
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
        let server = Server { app: app.clone(), caller: None, folder: None };
        let streamable =
            StreamableHttpService::new(move || Ok(server.clone()), Arc::new(NeverSessionManager::default()), config);
        let guard = Guard { app: app.clone(), open_as, on_loopback: bound.ip().is_loopback() };
        let stopping = CancellationToken::new();
        let routes = Router::new()
            .route_service("/mcp", streamable)
            .merge(sse::routes(app.clone(), stopping.clone()))
            .merge(super::hooks::routes(app.clone()))
            .route_layer(from_fn_with_state(guard.clone(), admit))
            .merge(others)
            .layer(DefaultBodyLimit::max(limits::MESSAGE))
            .layer(from_fn_with_state(guard, check_host));
        // Feishu comes through a tunnel under any name, and brings proofs of its own.
        let routes = crate::doors::buttons::feishu::routes(app).merge(routes);
        let _announced = announce(bound)?;
        tracing::info!("listening on http://{bound}/mcp");
        let out_of_grace = async {
            stop.await;
            stopping.cancel();
            tokio::time::sleep(GRACE).await;
        };
        tokio::select! {
            ended = axum::serve(Bounded::new(listener), routes).with_graceful_shutdown(stopping.clone().cancelled_owned()) => ended?,
            () = out_of_grace => tracing::warn!("stopping with requests unanswered"),
        }
        Ok(())
    })
}
