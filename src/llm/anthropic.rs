//! Anthropic's Messages API. Newer models refuse a prefill and a temperature, so neither is sent.

use evolve_store::config::Model;
use reqwest::RequestBuilder;
use serde_json::{Value, json};

use super::{Completion, Outgoing, Request, tokens_in};

pub const USAGE: [&str; 4] =
    ["input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens", "output_tokens"];

pub fn outgoing(model: &Model, request: &Request) -> Outgoing {
    let base = model.base_url.as_deref().unwrap_or("https://api.anthropic.com");
    let mut body = json!({
        "model": model.name(),
        "max_tokens": model.output_tokens(),
        "system": request.system,
        "messages": [{"role": "user", "content": request.user}],
    });
    if let Some(schema) = request.schema() {
        body["output_config"] = json!({"format": {"type": "json_schema", "schema": schema}});
    }
    let base = base.trim_end_matches('/').trim_end_matches("/messages").trim_end_matches("/v1");
    Outgoing::Post { url: format!("{base}/v1/messages"), body }
}

pub fn authorise(request: RequestBuilder, key: Option<String>) -> RequestBuilder {
    key.into_iter()
        .fold(request.header("anthropic-version", "2023-06-01"), |request, key| request.header("x-api-key", key))
}

pub fn read(reply: &Value) -> Completion {
    let blocks = reply["content"].as_array().into_iter().flatten();
    Completion {
        text: blocks.filter(|block| block["type"] == "text").filter_map(|block| block["text"].as_str()).collect(),
        cut_off: reply["stop_reason"] == "max_tokens",
        tokens: tokens_in(&reply["usage"], &USAGE),
    }
}
