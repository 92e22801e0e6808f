//! The runtime behind the fakes and the HTTP clients.

use std::sync::LazyLock;

use axum::Router;
use tokio::runtime::{Builder, Runtime};

static RUNTIME: LazyLock<Runtime> =
    LazyLock::new(|| Builder::new_multi_thread().worker_threads(2).enable_all().build().unwrap());

pub fn block_on<F: Future>(future: F) -> F::Output {
    RUNTIME.block_on(async { tokio::time::timeout(super::PATIENCE, future).await }).expect("the server answers")
}

/// Serves the routes on a free port until the tests end, and returns the base URL.
pub fn serve(routes: Router) -> String {
    let listener = block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    RUNTIME.spawn(axum::serve(listener, routes).into_future());
    url
}
