//! MCP over stdin and stdout, until stdin closes or a signal comes.
//!
//! The lines are framed here, since rmcp drops one that it cannot read and leaves the client waiting.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use evolve_base::text::pattern;
use evolve_store::limits::MESSAGE;
use futures::channel::mpsc;
use futures::{SinkExt, Stream, StreamExt};
use rmcp::model::{ClientJsonRpcMessage, ServerJsonRpcMessage};
use rmcp::service::ServerInitializeError;
use rmcp::{ErrorData, ServiceExt};
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader};
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;

use super::pressure::Unanswered;
use super::server::Server;
use crate::app::{App, Caller};
use crate::system::net;

const QUEUE: usize = 64;
/// Of answers that wait for a client which sends many requests before it reads.
const UNREAD_BYTES: usize = 16 << 20;
/// Bytes at each end of a line in which a request's id is looked for.
const EDGE: usize = 256;

pub fn serve(app: Arc<App>, caller: Caller, folder: std::path::PathBuf) -> Result<()> {
    net::block_on_this_thread(async {
        let stop = super::stop_signal()?;
        let (input, output) = rmcp::transport::io::stdio_pipes();
        let (to_server, from_client) = mpsc::channel(QUEUE);
        let (to_client, from_server) = mpsc::channel(QUEUE);
        let (unanswered, client_gone) = (Unanswered::default(), CancellationToken::new());
        tokio::spawn(read(input, unanswered.clone(), to_server, to_client.clone()));
        let gone = client_gone.clone();
        let writer =
            tokio::spawn(
                async move { write(output, unanswered.answers(from_server)).await.inspect_err(|_| gone.cancel()) },
            );
        let session = async {
            match (Server { app, caller: Some(caller), folder: Some(folder) }).serve((to_client, from_client)).await {
                Ok(running) => drop(running.waiting().await?),
                Err(ServerInitializeError::ConnectionClosed(_)) => {}
                Err(error) => return Err(error.into()),
            }
            // The last answers go out, unless nobody reads them.
            let _ = tokio::time::timeout(Duration::from_secs(2), writer).await;
            Ok(())
        };
        tokio::select! {
            ended = session => ended,
            () = stop => Ok(()),
            () = client_gone.cancelled() => Ok(()),
        }
    })
}

async fn write(mut output: impl AsyncWrite + Unpin, messages: impl Stream<Item = ServerJsonRpcMessage>) -> Result<()> {
    let (room, (queue, mut queued)) = (Semaphore::new(UNREAD_BYTES), mpsc::unbounded());
    let keep = async {
        let (queue, mut messages) = (queue, std::pin::pin!(messages));
        while let Some(message) = messages.next().await {
            let line = format!("{}\n", serde_json::to_string(&message)?);
            queue
                .unbounded_send((room.acquire_many(line.len().min(UNREAD_BYTES) as u32).await?, line))
                .map_err(|error| error.into_send_error())?;
        }
        anyhow::Ok(())
    };
    let send = async {
        while let Some((_room, line)) = queued.next().await {
            output.write_all(line.as_bytes()).await?;
            output.flush().await?;
        }
        Ok(())
    };
    tokio::try_join!(keep, send).map(drop)
}

async fn read(
    input: impl AsyncRead + Unpin,
    unanswered: Unanswered,
    mut to_server: mpsc::Sender<ClientJsonRpcMessage>,
    mut to_client: mpsc::Sender<ServerJsonRpcMessage>,
) -> Result<()> {
    let mut input = BufReader::new(input);
    loop {
        let mut line = Vec::new();
        let mut oversized = false;
        // Of a line that is too long, only the two ends are kept.
        while (&mut input).take(MESSAGE as u64 + 1).read_until(b'\n', &mut line).await? > MESSAGE
            && !line.ends_with(b"\n")
        {
            oversized = true;
            line.drain(EDGE..line.len() - EDGE);
        }
        let text = String::from_utf8_lossy(&line);
        let refusal = match text.trim_start_matches('\u{feff}').trim() {
            _ if line.is_empty() => return Ok(()),
            _ if oversized => {
                ErrorData::invalid_request(format!("the message is larger than {} MiB", MESSAGE >> 20), None)
            }
            "" => continue,
            line => match evolve_base::json::parse(line) {
                Ok(message) => {
                    unanswered.admit(&message).await;
                    to_server.send(message).await?;
                    continue;
                }
                Err(error) if error.is_data() => ErrorData::invalid_request("the line is not a JSON-RPC message", None),
                Err(error) => {
                    ErrorData::parse_error(format!("the line is not JSON, or nests deeper than 128: {error}"), None)
                }
            },
        };
        let id =
            pattern!(r#"^[^\[]{0,4}\{[^{]{0,200}?"id" *: *([0-9]+|"[^"\\]*")|"id" *: *([0-9]+|"[^"\\]*") *\}\s*$"#)
                .captures(&text);
        let id = id.and_then(|found| serde_json::from_str(found.get(1).or(found.get(2))?.as_str()).ok());
        to_client.send(ServerJsonRpcMessage::error(refusal, id)).await?;
    }
}
