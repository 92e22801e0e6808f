//! A language model on loopback, which speaks OpenAI's and Anthropic's protocols and says what a test tells it to.

use std::sync::{Arc, Mutex};

use axum::http::{HeaderMap, StatusCode, Uri};
use axum::response::IntoResponse;
use axum::{Json, Router};
use serde_json::{Value, json};

use super::{items, loopback, text};

pub struct Llm {
    pub url: String,
    asked: Arc<Mutex<Vec<Asked>>>,
}

#[derive(Clone)]
pub struct Asked {
    /// How many requests came before.
    pub number: usize,
    pub path: String,
    pub headers: HeaderMap,
    pub body: Value,
}

pub enum Says {
    Text(String),
    Status(u16, &'static str),
    /// It never answers.
    Nothing,
}

impl From<Value> for Says {
    fn from(answer: Value) -> Self {
        Self::Text(answer.to_string())
    }
}

impl Llm {
    /// Each answer reports 1,000 tokens.
    pub fn start(say: impl Fn(&Asked) -> Says + Send + Sync + 'static) -> Self {
        let (asked, say) = (Arc::new(Mutex::new(Vec::new())), Arc::new(say));
        let log = Arc::clone(&asked);
        let answer = async move |uri: Uri, headers: HeaderMap, Json(body): Json<Value>| {
            let request = Asked { number: log.lock().unwrap().len(), path: uri.path().to_owned(), headers, body };
            log.lock().unwrap().push(request.clone());
            match say(&request) {
                Says::Text(said) if request.path == "/v1/messages" => Json(json!({
                    "content": [{"type": "thinking", "thinking": "{hm}"}, {"type": "text", "text": said}],
                    "stop_reason": "end_turn", "usage": {"input_tokens": 900, "output_tokens": 100},
                }))
                .into_response(),
                Says::Text(said) => Json(json!({
                    "choices": [{"message": {"content": said, "reasoning_content": "{hm}"}, "finish_reason": "stop"}],
                    "usage": {"prompt_tokens": 900, "completion_tokens": 100},
                }))
                .into_response(),
                Says::Status(code, message) => {
                    let error = Json(json!({"error": {"message": message}}));
                    (StatusCode::from_u16(code).unwrap(), [("retry-after", "0")], error).into_response()
                }
                Says::Nothing => std::future::pending().await,
            }
        };
        Self { url: loopback::serve(Router::new().fallback(answer)), asked }
    }

    /// A `[[models]]` table, to which a test may add keys.
    pub fn config(&self, model: &str) -> String {
        format!("\n[[models]]\nprovider = 'openai'\nbase_url = '{}/v1'\nmodel = '{model}'\n", self.url)
    }

    pub fn asked(&self) -> Vec<Asked> {
        self.asked.lock().unwrap().clone()
    }

    pub fn models_asked(&self) -> String {
        self.asked().iter().map(|asked| text(&asked.body["model"])).collect::<Vec<_>>().join(" ")
    }
}

impl Asked {
    pub fn system(&self) -> &str {
        self.body["system"].as_str().unwrap_or_else(|| text(&self.body["messages"][0]["content"]))
    }

    pub fn user(&self) -> &str {
        text(&items(&self.body["messages"]).last().unwrap()["content"])
    }

    /// The step of a reflection, by the shape of answer that it asks for.
    pub fn task(&self) -> &'static str {
        let shapes = [
            ("\"error_causes\"", "reflect"),
            ("\"patches\"", "draft"),
            ("\"lessons\"", "lessons"),
            ("\"instructions\"", "wordings"),
        ];
        shapes.iter().find(|(key, _)| self.system().contains(key)).unwrap().1
    }

    pub fn records(&self) -> Vec<Value> {
        self.user().lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    /// The ids of the first record of a kind.
    pub fn ids(&self, kind: &str) -> Value {
        let found = self.records().into_iter().find(|record| record["kind"] == kind);
        found.unwrap_or_else(|| panic!("no {kind} in:\n{}", self.user()))["ids"].take()
    }
}

/// An answer for any step: these lists, and the others empty.
pub fn lists(filled: Value) -> Value {
    let names =
        "error_causes waste_causes worst_patterns recommendations patches skills rules memories lessons instructions";
    names.split(' ').map(|name| (name, filled.get(name).cloned().unwrap_or(json!([])))).collect()
}
