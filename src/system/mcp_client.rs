//! A real MCP client for a server in a child process, as the demo and the health check need.

use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use rmcp::model::CallToolRequestParams;
use rmcp::service::RunningService;
use rmcp::transport::TokioChildProcess;
use rmcp::{RoleClient, ServiceExt};
use serde_json::Value;

use crate::system::net;

pub struct Client(RunningService<RoleClient, ()>);

impl Client {
    pub fn start(server: Command) -> Result<Self> {
        net::block_on(async {
            let transport =
                TokioChildProcess::new(tokio::process::Command::from(server)).context("cannot start the server")?;
            let connected = tokio::time::timeout(Duration::from_secs(30), ().serve(transport)).await;
            Ok(Self(connected.context("the server did not answer")??))
        })
    }

    /// The tool's structured result. A tool error is an error.
    pub fn call(&self, tool: &'static str, arguments: Value) -> Result<Value> {
        let request = CallToolRequestParams::new(tool).with_arguments(serde_json::from_value(arguments)?);
        let result = net::block_on(self.0.call_tool(request))?;
        match result.structured_content {
            Some(value) if result.is_error != Some(true) => Ok(value),
            _ => bail!(
                "{tool}: {}",
                result.content.iter().filter_map(|block| Some(block.as_text()?.text.as_str())).collect::<String>()
            ),
        }
    }

    /// Closes the server's stdin and waits for it to end.
    pub fn close(self) -> Result<()> {
        Ok(net::block_on(self.0.cancel()).map(drop)?)
    }
}
