//! An OpenAI-compatible `/embeddings` endpoint.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use evolve_store::config::Config;
use serde::Deserialize;
use serde_json::json;

use crate::system::net;

pub struct Endpoint {
    client: reqwest::Client,
    url: String,
    model: String,
    key: Option<String>,
}

#[derive(Deserialize)]
struct Answer {
    data: Vec<Row>,
}

#[derive(Deserialize)]
struct Row {
    #[serde(default)]
    index: usize,
    embedding: Vec<f32>,
}

impl Endpoint {
    pub fn new(config: &Config) -> Result<Self> {
        let settings = &config.embedding;
        Ok(Self {
            client: net::client(config)?.timeout(Duration::from_secs(25)).build()?,
            url: format!("{}/embeddings", settings.base_url.as_deref().unwrap_or_default().trim_end_matches('/')),
            model: settings.model.clone(),
            key: std::env::var("EVOLVE_EMBEDDING_API_KEY").ok().or_else(|| settings.api_key.clone()),
        })
    }

    pub fn embed(&self, texts: &[String]) -> Result<Vec<Vec<f32>>> {
        let mut request = self.client.post(&self.url).json(&json!({"model": self.model, "input": texts}));
        if let Some(key) = &self.key {
            request = request.bearer_auth(key);
        }
        let answer = net::block_on(async { request.send().await?.error_for_status()?.json::<Answer>().await });
        let mut rows = answer.map_err(reqwest::Error::without_url).context("the embedding endpoint failed")?.data;
        rows.sort_by_key(|row| row.index);
        let usable = rows.len() == texts.len()
            && rows.iter().all(|row| !row.embedding.is_empty() && row.embedding.len() == rows[0].embedding.len());
        ensure!(usable, "the embedding endpoint did not return one vector for each text");
        Ok(rows.into_iter().map(|row| row.embedding).collect())
    }
}
