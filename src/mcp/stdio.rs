//! MCP over stdin and stdout, until stdin closes or a signal comes.

use std::sync::Arc;

use anyhow::Result;
use rmcp::ServiceExt;
use rmcp::service::ServerInitializeError;
use rmcp::transport::async_rw::AsyncRwTransport;

use super::server::Server;
use crate::app::{App, Caller};
use crate::{limits, net};

pub fn serve(app: Arc<App>, caller: Caller) -> Result<()> {
    net::block_on(async {
        let stop = super::stop_signal()?;
        let (input, output) = rmcp::transport::io::stdio_pipes();
        let transport = AsyncRwTransport::new_server(input, output).with_max_line_length(limits::MESSAGE);
        let session = async {
            match (Server { app, caller: Some(caller) }).serve(transport).await {
                Ok(running) => Ok(running.waiting().await.map(drop)?),
                Err(ServerInitializeError::ConnectionClosed(_)) => Ok(()),
                Err(error) => Err(error.into()),
            }
        };
        tokio::select! {
            ended = session => ended,
            () = stop => Ok(()),
        }
    })
}
