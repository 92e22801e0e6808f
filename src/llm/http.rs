//! Posts a request to a model's endpoint, and tells the ways in which that fails apart.

use std::time::Duration;

use evolve_base::text::pattern;
use evolve_store::config::{Config, Model};
use evolve_store::limits;
use reqwest::{RequestBuilder, StatusCode, Url, header, redirect};
use serde_json::Value;

use super::{Failure, PAUSE_BEFORE_RETRY, Remedy};
use crate::system::net;

const LONGEST_WAIT: Duration = Duration::from_secs(60);

pub fn post(
    config: &Config,
    model: &Model,
    url: &str,
    body: &Value,
    authorise: fn(RequestBuilder, Option<String>) -> RequestBuilder,
) -> Result<Value, Failure> {
    if let (Some(variable), None) = (&model.api_key_env, model.key()) {
        return Err(Remedy::GiveUp.after(format!("the variable {variable} is not set")));
    }
    let client = client(config, model, url).map_err(|error| Remedy::GiveUp.after(format!("{error:#}")))?;
    let lost = |error: reqwest::Error| match error.without_url() {
        error if error.is_connect() => Remedy::Wait(PAUSE_BEFORE_RETRY)
            .after(format!("cannot connect: {}", anyhow::Error::new(error).root_cause())),
        error if error.is_timeout() => Remedy::Repeat.after(format!("no answer within {} seconds", model.timeout_s)),
        error => Remedy::Repeat.after(format!("{:#}", anyhow::Error::new(error))),
    };
    net::block_on(async {
        let mut response = authorise(client.post(url), model.key()).json(body).send().await.map_err(lost)?;
        let mut bytes = Vec::new();
        while let Some(chunk) = response.chunk().await.map_err(lost)? {
            bytes.extend(chunk);
            if bytes.len() > limits::MESSAGE {
                return Err(Remedy::Repeat.after(format!("the reply has more than {} MiB", limits::MESSAGE >> 20)));
            }
        }
        let status = response.status();
        let said = match evolve_base::json::parse::<Value>(&String::from_utf8_lossy(&bytes)) {
            Ok(reply) if status.is_success() && reply["error"].is_null() => return Ok(reply),
            Ok(reply) => reply["error"]["message"].as_str().map_or_else(|| reply.to_string(), str::to_owned),
            Err(_) => format!("not JSON: {}", String::from_utf8_lossy(&bytes)),
        };
        let asked_to_wait =
            response.headers().get(header::RETRY_AFTER).and_then(|wait| wait.to_str().ok()?.parse().ok());
        let remedy = match status {
            StatusCode::BAD_REQUEST | StatusCode::UNPROCESSABLE_ENTITY => Remedy::Simplify,
            StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => Remedy::GiveUp,
            _ => Remedy::Wait(asked_to_wait.map_or(PAUSE_BEFORE_RETRY, Duration::from_secs).min(LONGEST_WAIT)),
        };
        Err(remedy.after(format!("HTTP {}: {said}", status.as_u16())))
    })
}

fn client(config: &Config, model: &Model, url: &str) -> anyhow::Result<reqwest::Client> {
    // A redirect would carry the excerpts and the key to a host that the owner did not name.
    let builder =
        net::client(config)?.timeout(model.timeout()).read_timeout(model.timeout()).redirect(redirect::Policy::none());
    let is_local =
        pattern!(r"^(localhost|127(\.[0-9]+){3}|\[::1\])$").is_match(Url::parse(url)?.host_str().unwrap_or_default());
    Ok(if is_local { builder.no_proxy() } else { builder }.build()?)
}
