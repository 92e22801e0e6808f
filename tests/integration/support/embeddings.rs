//! An OpenAI-compatible embeddings endpoint on loopback, whose vectors know a few synonyms.

use std::sync::{Arc, Mutex};

use axum::extract::State;
use axum::http::{HeaderMap, StatusCode};
use axum::{Json, Router};
use serde_json::{Value, json};

use super::{items, loopback, text};

/// Each row is one dimension. Texts that use a row's words lie close together.
const TOPICS: [&[&str]; 4] =
    [&["car", "automobile"], &["doctor", "physician"], &["rain", "drizzle"], &["puppy", "hound"]];
const KEY: &str = "key-for-the-embeddings-fake";

pub struct Embeddings {
    url: String,
    service: Arc<Mutex<Service>>,
}

#[derive(Default)]
struct Service {
    inputs: Vec<(String, String)>,
    down: bool,
}

impl Embeddings {
    pub fn start() -> Self {
        let service = Arc::default();
        let routes = Router::new().route("/v1/embeddings", axum::routing::post(answer));
        Self { url: loopback::serve(routes.with_state(Arc::clone(&service))), service }
    }

    /// The `[embedding]` table for a model here. The name's length sets the number of dimensions.
    pub fn config(&self, model: &str) -> String {
        format!(
            "[embedding]\nprovider = 'openai'\nbase_url = '{}/v1'\nmodel = '{model}'\napi_key = '{KEY}'\n",
            self.url
        )
    }

    /// Every text that this model was asked to embed.
    pub fn inputs(&self, model: &str) -> Vec<String> {
        let service = self.service.lock().unwrap();
        service.inputs.iter().filter(|(asked, _)| asked == model).map(|(_, input)| input.clone()).collect()
    }

    pub fn set_down(&self, down: bool) {
        self.service.lock().unwrap().down = down;
    }
}

async fn answer(
    State(service): State<Arc<Mutex<Service>>>,
    headers: HeaderMap,
    Json(request): Json<Value>,
) -> Result<Json<Value>, StatusCode> {
    let mut service = service.lock().unwrap();
    if service.down {
        return Err(StatusCode::SERVICE_UNAVAILABLE);
    }
    if headers.get("authorization").is_none_or(|value| *value != format!("Bearer {KEY}")) {
        return Err(StatusCode::UNAUTHORIZED);
    }
    let (model, inputs) = (text(&request["model"]), items(&request["input"]));
    service.inputs.extend(inputs.iter().map(|input| (model.to_owned(), text(input).to_owned())));
    // The API promises an index, not an order.
    let data = inputs.iter().enumerate().rev();
    let data = data.map(|(index, input)| json!({"index": index, "embedding": vector(model, text(input))}));
    Ok(Json(json!({"data": data.collect::<Vec<_>>()})))
}

fn vector(model: &str, input: &str) -> Vec<f32> {
    let input = input.to_lowercase();
    let mentions = |topic: &[&str]| input.split(|c: char| !c.is_alphabetic()).any(|word| topic.contains(&word));
    let topics = TOPICS.iter().map(|topic| if mentions(topic) { 3.0 } else { 0.0 });
    topics.chain(model.chars().map(|_| 0.1)).collect()
}
