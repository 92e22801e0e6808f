//! Turns text into unit vectors, with a local model or an OpenAI-compatible endpoint.

mod endpoint;
mod queries;

use std::sync::{Arc, Mutex, MutexGuard, PoisonError, RwLock};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use evolve_embed::{Encoder, hub};
use evolve_store::Store;
use evolve_store::config::{Embedding, Provider};
use evolve_store::database::Sql;

use super::resident::Resident;
use crate::system::{net, progress};
use endpoint::Endpoint;
use queries::Queries;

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
    /// The stored vectors of this model, which are released with it.
    pub(super) resident: RwLock<Resident>,
    pub(super) topping_up: Mutex<()>,
    queries: Queries,
}

enum Engine {
    Local(Box<Encoder>),
    Remote(Endpoint),
}

/// The cosines at which a model's texts are related, and clearly about the same thing.
pub struct Relevance {
    pub related: f64,
    pub clear: f64,
    /// From here on, two short texts in different languages say the same.
    pub translated: f64,
}

impl Relevance {
    /// What the best match of an unrelated query seldom reaches. Among more items, chance comes closer.
    pub fn beyond_chance(&self, items: usize) -> f64 {
        self.related + 0.009 * (items.clamp(1, 10_000) as f64).ln()
    }
}

impl Models {
    pub fn new(patience: Patience) -> Self {
        Self { patience, loaded: Mutex::default() }
    }

    fn loaded(&self) -> MutexGuard<'_, Option<(Arc<Embedder>, Instant)>> {
        self.loaded.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn embedder(&self, store: &Store, patience: Patience) -> Result<Arc<Embedder>> {
        let config = store.config();
        let settings = &config.embedding;
        if let Some((embedder, used)) = self.loaded().as_mut().filter(|(embedder, _)| embedder.settings == *settings) {
            *used = Instant::now();
            return Ok(embedder.clone());
        }
        // Fetched before the lock is taken, so that a search never waits behind a download.
        let folder = match settings.provider {
            Provider::None => bail!("`embedding.provider` is \"none\""),
            Provider::Openai => None,
            Provider::Local => Some(local_folder(store, &settings.model, patience)?),
        };
        let mut loaded = self.loaded();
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
                give_back_free_memory();
                Arc::new(Embedder {
                    settings: settings.clone(),
                    engine,
                    resident: RwLock::default(),
                    topping_up: Mutex::default(),
                    queries: Queries::default(),
                })
            }
        };
        *loaded = Some((embedder.clone(), Instant::now()));
        Ok(embedder)
    }

    /// Reads the model's files against their checksums, really embeds a text, and returns the vector's length.
    pub fn check(&self, store: &Store) -> Result<usize> {
        let settings = &store.config().embedding;
        if settings.provider == Provider::Local
            && let Some(folder) = hub::on_disk(&settings.model)?
        {
            hub::damaged(&settings.model, &folder, true);
        }
        Ok(self.embedder(store, self.patience)?.embed(&["ready".to_owned()])?.remove(0).len())
    }

    pub fn release_if_idle(&self, now: Instant) {
        let released = self.loaded().take_if(|(_, used)| now - *used > IDLE).is_some();
        if released {
            give_back_free_memory();
        }
    }

    /// Granite's cosines are bunched high: 0.70 and up for the right lesson, and up to 0.68 for others. Other models get cautious values.
    pub fn relevance(&self, store: &Store) -> Relevance {
        if store.config().embedding.model.contains("granite-embedding") {
            Relevance { related: 0.62, clear: 0.74, translated: 0.8 }
        } else {
            Relevance { related: 0.2, clear: 0.85, translated: 0.85 }
        }
    }
}

/// glibc keeps what was freed unless it is asked. Other allocators return it by themselves.
pub(super) fn give_back_free_memory() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: it has no precondition.
    unsafe {
        libc::malloc_trim(0);
    }
}

fn local_folder(store: &Store, model: &str, patience: Patience) -> Result<std::path::PathBuf> {
    let folder = hub::on_disk(model)?;
    let damaged = folder.iter().flat_map(|folder| hub::damaged(model, folder, false)).next();
    if let Some(folder) = folder.filter(|_| damaged.is_none()) {
        return Ok(folder);
    }
    let db = store.connect()?;
    let damage = damaged.map(|file| format!("{} is damaged: its checksum is wrong", file.display()));
    if let Some(damage) = &damage {
        // Vectors may have been made with it.
        super::backlog::suspect_vectors(&db);
        anyhow::ensure!(patience == Patience::Wait && hub::is_a_name(model), "{damage}");
        tracing::warn!("{damage}; downloading it again");
    }
    if patience == Patience::Hurry {
        let problem = db.setting(PROBLEM_SETTING)?.filter(|problem| !problem.is_empty());
        bail!(problem.unwrap_or_else(|| format!(
            "the model {model} is not downloaded yet ({} MB so far)",
            hub::bytes_so_far(model) >> 20
        )));
    }
    db.set_setting(PROBLEM_SETTING, "")?;
    let lead = damage.map(|damage| format!("{damage}; ")).unwrap_or_default();
    net::block_on(hub::download(net::client(&store.config())?, model, progress::bytes))
        .with_context(|| format!("{lead}cannot download the model {model}"))
        .or_else(|error| {
            db.set_setting(PROBLEM_SETTING, &format!("{error:#}"))?;
            Err(error)
        })
}

impl Embedder {
    /// Each batch is one write to LanceDB, and for an endpoint one request.
    pub(super) fn batch_size(&self) -> u32 {
        match self.engine {
            Engine::Local(_) => 256,
            Engine::Remote(_) => 32,
        }
    }

    /// One unit vector for each text.
    pub(super) fn embed(&self, texts: &[String]) -> Result<Vec<Vec<f32>>> {
        self.unit_vectors(texts, Encoder::encode)
    }

    pub(super) fn embed_query(&self, text: String) -> Result<Vec<f32>> {
        self.queries.embed(text, |texts| self.embed_at_once(texts))
    }

    /// For texts that a search waits for.
    pub(super) fn embed_at_once(&self, texts: &[String]) -> Result<Vec<Vec<f32>>> {
        self.unit_vectors(texts, Encoder::encode_at_once)
    }

    fn unit_vectors(
        &self,
        texts: &[String],
        encode: impl Fn(&Encoder, &[String]) -> Result<Vec<Vec<f32>>>,
    ) -> Result<Vec<Vec<f32>>> {
        let mut vectors = match &self.engine {
            Engine::Local(encoder) => encode(encoder, texts)?,
            Engine::Remote(endpoint) => endpoint.embed(texts)?,
        };
        vectors.iter_mut().for_each(|vector| evolve_embed::normalise(vector));
        Ok(vectors)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use evolve_base::clock::Clock;
    use evolve_store::home::Home;

    #[test]
    fn the_default_model_is_the_pinned_one() {
        assert_eq!(Embedding::default().model, hub::PINNED_MODEL);
    }

    #[test]
    fn an_idle_model_is_released() -> Result<()> {
        let home = tempfile::tempdir()?;
        let config = "[embedding]\nprovider = 'openai'\nbase_url = 'http://127.0.0.1:9'\nmodel = 'm'";
        std::fs::write(home.path().join("config.toml"), config)?;
        let store = Store::open(
            Home::at(home.path().to_owned()),
            Clock::default(),
            Duration::ZERO,
            evolve_store::AgentFolders::NONE,
        )?;
        let models = Models::new(Patience::Wait);
        let embedder = Arc::downgrade(&models.embedder(&store, Patience::Wait)?);
        models.release_if_idle(Instant::now());
        assert!(embedder.upgrade().is_some());
        models.release_if_idle(Instant::now() + 2 * IDLE);
        assert!(embedder.upgrade().is_none());
        Ok(())
    }
}
