//! The async runtime, started on first need, and the HTTP client.
//!
//! Operations are ordinary blocking code; they come here for what only has an async interface.

use std::sync::LazyLock;
use std::time::Duration;

use anyhow::{Context, Result};
use evolve_store::config::Config;
use tokio::runtime::{Builder, Runtime};

const STACK: usize = 8 << 20;

pub fn block_on<F: Future>(future: F) -> F::Output {
    static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| {
        let mut builder = Builder::new_multi_thread();
        builder.worker_threads(2).thread_stack_size(STACK).enable_all().build().expect("the system can start threads")
    });
    RUNTIME.block_on(future)
}

/// For serving one client, whose messages gain nothing from being handed between threads.
pub fn block_on_this_thread<T>(future: impl Future<Output = Result<T>>) -> Result<T> {
    let runtime = Builder::new_current_thread().thread_stack_size(STACK).enable_all().build()?;
    let result = runtime.block_on(future);
    // Dropping it would wait for the operations that are still running.
    runtime.shutdown_background();
    result
}

/// A client that honours `proxy`, or else the usual variables.
pub fn client(config: &Config) -> Result<reqwest::ClientBuilder> {
    let mut builder = reqwest::Client::builder()
        .user_agent(concat!("evolve/", env!("CARGO_PKG_VERSION")))
        .connect_timeout(Duration::from_secs(10))
        .read_timeout(Duration::from_secs(60));
    if let Some(proxy) = &config.proxy {
        let proxy = reqwest::Proxy::all(proxy).map_err(reqwest::Error::without_url).context("`proxy` is not usable")?;
        builder = builder.proxy(proxy.no_proxy(reqwest::NoProxy::from_string("localhost,127.0.0.0/8,::1")));
    }
    Ok(builder)
}
