//! OpenAI-compatible chat endpoints. None is sent a temperature, on which they disagree.

use evolve_base::text::{self, pattern};
use evolve_store::config::{Dialect, Model};
use reqwest::RequestBuilder;
use serde_json::{Value, json};

use super::{Completion, Outgoing, Request, tokens_in};

pub fn outgoing(model: &Model, request: &Request) -> Outgoing {
    let base = model.base();
    let dialect = model.dialect();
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
        Dialect::Openai if reasons(&model.name()) => body["reasoning_effort"] = "low".into(),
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

/// OpenAI's other models refuse an effort, and its `pro` ones a low one.
fn reasons(model: &str) -> bool {
    pattern!(r"^(o[1-9]|gpt-([5-9]|[1-9][0-9]))([-.]|$)").is_match(model)
        && !text::has_any(model, &["-chat", "-pro", "o1-mini"])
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
    fn the_address_tells_the_dialect() -> anyhow::Result<()> {
        for (base, dialect) in [
            ("https://api.openai.com/v1", Dialect::Openai),
            ("https://api.z.ai/api/coding/paas/v4", Dialect::Zhipu),
            ("http://localhost:11434/v1", Dialect::Ollama),
            ("http://localhost:8080/v1", Dialect::Generic),
        ] {
            let config = format!("[[models]]\nprovider = 'openai'\nmodel = 'm'\nbase_url = '{base}'");
            let model = &evolve_store::config::Config::parse(&config)?.models[0];
            assert_eq!(model.dialect(), dialect);
            // Reasoning counts as output there.
            assert_eq!(model.output_tokens(), if dialect == Dialect::Openai { 8_000 } else { 1_024 });
        }
        assert_eq!(["glm-4.6", "GLM-5", "glm-5.3", "glm-5.10"].map(can_stop_thinking), [true, true, false, false]);
        assert_eq!(["o3", "gpt-5.2-mini", "gpt-4o", "gpt-5-chat-latest"].map(reasons), [true, true, false, false]);
        Ok(())
    }
}
