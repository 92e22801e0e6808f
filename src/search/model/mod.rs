//! Turns text into unit vectors, with a local model or an OpenAI-compatible endpoint.

mod encoder;
mod endpoint;
mod hub;
mod weights;

use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};

use crate::config::{Embedding, Provider};
use crate::env::Env;
use crate::store::Sql;
use encoder::Encoder;
use endpoint::Endpoint;

/// An idle process gives the model's memory back after this long.
const IDLE: Duration = Duration::from_secs(600);
/// Holds why the last download failed, for the processes that did not try it.
const PROBLEM_SETTING: &str = "embedding.problem";

/// Whether the caller can wait for a download. A person can; an agent's tool call cannot.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Patience {
    Wait,
    Hurry,
}

/// A process's model, loaded on first need.
pub struct Models {
    pub(super) patience: Patience,
    loaded: Mutex<Option<(Arc<Embedder>, Instant)>>,
}

pub struct Embedder {
    pub(super) settings: Embedding,
    engine: Engine,
}

enum Engine {
    Local(Box<Encoder>),
    Remote(Endpoint),
}

/// The cosines at which a model's texts are related, and clearly about the same thing.
pub struct Relevance {
    pub related: f64,
    pub clear: f64,
}

impl Models {
    pub fn new(patience: Patience) -> Self {
        Self { patience, loaded: Mutex::default() }
    }

    pub(super) fn embedder(&self, env: &Env, patience: Patience) -> Result<Arc<Embedder>> {
        let config = env.config();
        let settings = &config.embedding;
        // Fetched before the lock is taken, so that a search never waits behind a download.
        let folder = match settings.provider {
            Provider::None => bail!("`embedding.provider` is \"none\""),
            Provider::Openai => None,
            Provider::Local => Some(local_folder(env, &settings.model, patience)?),
        };
        let mut loaded = self.loaded.lock().unwrap_or_else(PoisonError::into_inner);
        let embedder = match loaded.take().filter(|(embedder, _)| embedder.settings == *settings) {
            Some((embedder, _)) => embedder,
            None => {
                let engine = match folder {
                    Some(folder) => Engine::Local(Box::new(
                        Encoder::load(&folder)
                            .with_context(|| format!("cannot load the model in {}", folder.display()))?,
                    )),
                    None => Engine::Remote(Endpoint::new(&config)?),
                };
                Arc::new(Embedder { settings: settings.clone(), engine })
            }
        };
        *loaded = Some((embedder.clone(), Instant::now()));
        Ok(embedder)
    }

    /// Really embeds a text, and returns the vector's length.
    pub fn check(&self, env: &Env) -> Result<usize> {
        Ok(self.embedder(env, self.patience)?.embed(&["ready".to_owned()])?.remove(0).len())
    }

    pub fn release_if_idle(&self) {
        self.loaded.lock().unwrap_or_else(PoisonError::into_inner).take_if(|(_, used)| used.elapsed() > IDLE);
    }

    /// Granite's cosines are bunched high: 0.70 and up for the right lesson, and up to 0.68 for others. Other models get cautious values.
    pub fn relevance(&self, env: &Env) -> Relevance {
        if env.config().embedding.model.contains("granite-embedding") {
            Relevance { related: 0.62, clear: 0.74 }
        } else {
            Relevance { related: 0.2, clear: 0.85 }
        }
    }
}

fn local_folder(env: &Env, model: &str, patience: Patience) -> Result<std::path::PathBuf> {
    if let Some(folder) = hub::on_disk(model)? {
        return Ok(folder);
    }
    let db = env.store.connect()?;
    if patience == Patience::Hurry {
        let problem = db.setting(PROBLEM_SETTING)?.filter(|problem| !problem.is_empty());
        bail!(problem.unwrap_or_else(|| format!(
            "the model {model} is not downloaded yet ({} MB so far)",
            hub::bytes_so_far(model) >> 20
        )));
    }
    db.set_setting(PROBLEM_SETTING, "")?;
    hub::download(env, model).with_context(|| format!("cannot download the model {model}")).or_else(|error| {
        db.set_setting(PROBLEM_SETTING, &format!("{error:#}"))?;
        Err(error)
    })
}

impl Embedder {
    /// One unit vector for each text.
    pub(super) fn embed(&self, texts: &[String]) -> Result<Vec<Vec<f32>>> {
        let mut vectors = match &self.engine {
            Engine::Local(encoder) => texts.iter().map(|text| encoder.encode(text)).collect::<Result<_>>()?,
            Engine::Remote(endpoint) => endpoint.embed(texts)?,
        };
        for vector in &mut vectors {
            let length = vector.iter().map(|value| value * value).sum::<f32>().sqrt().max(f32::MIN_POSITIVE);
            vector.iter_mut().for_each(|value| *value /= length);
        }
        Ok(vectors)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::clock::Clock;
    use crate::home::Home;

    /// Downloads the model if the cache lacks it.
    #[test]
    fn the_default_model_gives_the_vector_that_sentence_transformers_gives() -> Result<()> {
        let home = tempfile::tempdir()?;
        let env = Env::open(Home::at(home.path().to_owned()), Clock::default(), Duration::ZERO)?;
        let text = "telegram cron delivery fails because the chat id has a prefix".to_owned();
        let vector = Models::new(Patience::Wait).embedder(&env, Patience::Wait)?.embed(&[text])?.remove(0);
        assert_eq!(vector.len(), 384);
        for (value, reference) in vector.iter().zip([0.031_617, 0.107_801, -0.011_668, -0.012_155]) {
            assert!((value - reference).abs() < 1e-4, "{:?}", &vector[..4]);
        }
        Ok(())
    }
}
