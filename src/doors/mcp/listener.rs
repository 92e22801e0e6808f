//! A TCP listener that keeps a bounded number of connections, and turns further ones away at once.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use axum::serve::Listener;
use evolve_store::limits::CONNECTIONS;
use tokio::io::{AsyncWriteExt, Join};
use tokio::net::tcp::{OwnedReadHalf, OwnedWriteHalf};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Semaphore;
use tokio_util::io::InspectReader;

pub struct Bounded {
    listener: TcpListener,
    places: Arc<Semaphore>,
}

/// A closure that owns the connection's place, and frees it when the connection is dropped.
type Place = Box<dyn FnMut(&[u8]) + Send>;
type Connection = Join<InspectReader<OwnedReadHalf, Place>, OwnedWriteHalf>;

impl Bounded {
    pub fn new(listener: TcpListener) -> Self {
        Self { listener, places: Arc::new(Semaphore::new(CONNECTIONS)) }
    }
}

impl Listener for Bounded {
    type Io = Connection;
    type Addr = SocketAddr;

    async fn accept(&mut self) -> (Connection, SocketAddr) {
        loop {
            let (stream, address) = Listener::accept(&mut self.listener).await;
            let Ok(place) = self.places.clone().try_acquire_owned() else {
                tokio::spawn(tokio::time::timeout(Duration::from_secs(1), turn_away(stream)));
                continue;
            };
            let (reader, writer) = stream.into_split();
            let holds_place: Place = Box::new(move |_| _ = place.num_permits());
            return (tokio::io::join(InspectReader::new(reader, holds_place), writer), address);
        }
    }

    fn local_addr(&self) -> std::io::Result<SocketAddr> {
        self.listener.local_addr()
    }
}

async fn turn_away(mut stream: TcpStream) -> std::io::Result<u64> {
    let reason = format!("the server has its {CONNECTIONS} connections; try again shortly");
    let head = format!(
        "HTTP/1.1 503 Service Unavailable\r\nRetry-After: 1\r\nConnection: close\r\nContent-Length: {}",
        reason.len()
    );
    stream.write_all(format!("{head}\r\n\r\n{reason}").as_bytes()).await?;
    // Closing with the request unread would reset the connection before the answer is seen.
    tokio::io::copy(&mut stream, &mut tokio::io::sink()).await
}
