//! The MCP door: tools, resources and the prompt, over stdio and HTTP.

mod arguments;
mod guard;
mod hooks;
pub mod http;
mod listener;
mod pressure;
mod schema;
mod server;
mod sse;
pub mod stdio;
mod throttle;
mod tools;

use tokio::signal::unix::{SignalKind, signal};

pub use tools::schemas;

/// Resolves when the process is told to stop. The handlers are in place once this returns.
fn stop_signal() -> std::io::Result<impl Future<Output = ()>> {
    let (mut interrupt, mut terminate, mut hangup) =
        (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?, signal(SignalKind::hangup())?);
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
            _ = hangup.recv() => {}
        }
    })
}
