//! The one async runtime, started on first need, and the HTTP client.
//!
//! Operations are ordinary blocking code; they come here for what only has an async interface.

use std::sync::LazyLock;
use std::time::Duration;

use anyhow::{Context, Result};
use evolve_store::config::Config;
use tokio::runtime::Runtime;

pub fn block_on<F: Future>(future: F) -> F::Output {
    static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| {
        let mut builder = tokio::runtime::Builder::new_multi_thread();
        builder.worker_threads(2).thread_stack_size(8 << 20).enable_all().build().expect("the system can start threads")
    });
    RUNTIME.block_on(future)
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
