//! OpenAI-compatible chat endpoints. None is sent a temperature, on which they disagree.

use evolve_base::text::pattern;
use evolve_store::config::{Dialect, Model};
use reqwest::{RequestBuilder, Url};
use serde_json::{Value, json};

use super::{Completion, Outgoing, Request, tokens_in};

pub fn outgoing(model: &Model, request: &Request) -> Outgoing {
    let base =
        model.base_url.as_deref().unwrap_or_default().trim_end_matches('/').trim_end_matches("/chat/completions");
    let dialect = model.dialect.unwrap_or_else(|| dialect_at(base));
    let mut body = json!({
        "model": model.name(),
        "messages": [{"role": "system", "content": request.system}, {"role": "user", "content": request.user}],
    });
    body[if dialect == Dialect::Openai { "max_completion_tokens" } else { "max_tokens" }] =
        model.output_tokens().into();
    if let Some(schema) = request.schema() {
        body["response_format"] = match dialect {
            Dialect::Zhipu => json!({"type": "json_object"}),
            _ => json!({"type": "json_schema", "json_schema": {"name": "answer", "strict": true, "schema": schema}}),
        };
    }
    // Thinking can use up the whole limit and leave no answer.
    match dialect {
        _ if request.plain => {}
        Dialect::Ollama => body["reasoning_effort"] = "none".into(),
        Dialect::Zhipu if can_stop_thinking(&model.name()) => body["thinking"] = json!({"type": "disabled"}),
        _ => {}
    }
    Outgoing::Post { url: format!("{base}/chat/completions"), body }
}

pub fn authorise(request: RequestBuilder, key: Option<String>) -> RequestBuilder {
    key.into_iter().fold(request, RequestBuilder::bearer_auth)
}

/// Thinking in `reasoning` or `reasoning_content` is never read.
pub fn read(reply: &Value) -> Completion {
    let choice = &reply["choices"][0];
    Completion {
        text: choice["message"]["content"].as_str().unwrap_or_default().to_owned(),
        cut_off: choice["finish_reason"] == "length",
        tokens: tokens_in(&reply["usage"], &["prompt_tokens", "completion_tokens"]),
    }
}

fn dialect_at(base: &str) -> Dialect {
    match Url::parse(base) {
        Ok(url) if url.host_str() == Some("api.openai.com") => Dialect::Openai,
        Ok(url) if url.path().ends_with("/paas/v4") => Dialect::Zhipu,
        Ok(url) if url.port() == Some(11434) => Dialect::Ollama,
        _ => Dialect::Generic,
    }
}

/// From GLM-5.3 on, thinking cannot be switched off.
fn can_stop_thinking(model: &str) -> bool {
    let version = pattern!(r"(?i)glm-([0-9]+)(?:\.([0-9]+))?").captures(model);
    version.is_some_and(|version| {
        [1, 2].map(|part| version.get(part).and_then(|number| number.as_str().parse().ok()).unwrap_or(0_u32)) < [5, 3]
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_address_tells_the_dialect() {
        for (base, dialect) in [
            ("https://api.openai.com/v1", Dialect::Openai),
            ("https://api.z.ai/api/coding/paas/v4", Dialect::Zhipu),
            ("http://localhost:11434/v1", Dialect::Ollama),
            ("http://localhost:8080/v1", Dialect::Generic),
        ] {
            assert_eq!(dialect_at(base), dialect);
        }
        assert_eq!(["glm-4.6", "GLM-5", "glm-5.3", "glm-5.10"].map(can_stop_thinking), [true, true, false, false]);
    }
}
