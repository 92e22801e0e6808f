//! Search by meaning: one query's vector against the stored ones.

use std::sync::{Arc, PoisonError, RwLockReadGuard};

use anyhow::Result;
use evolve_base::text;
use evolve_store::memory::{Item, embedded};
use evolve_store::{Cx, Filter, Store};
use rusqlite::Connection;

use super::model::{Embedder, Models, give_back_free_memory};
use super::resident::Resident;
use super::{backlog, vectors};

pub struct Meaning {
    embedder: Arc<Embedder>,
    vector: Vec<f32>,
    /// How many items it cannot find, since they have no vector yet.
    pub waiting: u32,
}

impl Meaning {
    /// Embeds the query. It knows no item before [`Self::caught_up`].
    pub fn of(store: &Store, models: &Models, query: &str) -> Result<Self> {
        let embedder = models.embedder(store, models.patience)?;
        Ok(Self { vector: embedder.embed(&[text::clip(query, 2_000)])?.remove(0), embedder, waiting: 0 })
    }

    pub fn caught_up(self, cx: Cx, models: &Models) -> Result<Self> {
        // An attempt that meets a damaged index marks it, and the next one rebuilds it.
        let waiting = self.catch_up(cx, models).or_else(|_| self.catch_up(cx, models))?;
        Ok(Self { waiting, ..self })
    }

    fn catch_up(&self, cx: Cx, models: &Models) -> Result<u32> {
        // Before the version is read, so that no item that the keeper stores meanwhile is missed.
        let mut unstored = backlog::top_up(cx.store, cx.db, models)?;
        let waiting = if unstored.is_empty() { embedded::count_waiting(cx.db)? } else { 0 };
        let version = backlog::version(cx.db)?;
        let suspect = |_: &anyhow::Error| backlog::suspect_vectors(cx.db);
        let to_change = || self.embedder.resident.write().unwrap_or_else(PoisonError::into_inner);
        if !self.resident().is_at(&version) {
            let mut resident = to_change();
            if !resident.is_at(&version) {
                resident.advance(&vectors::table(cx.store), version).inspect_err(suspect)?;
                give_back_free_memory();
            }
        }
        self.resident().check_width(&self.vector).inspect_err(suspect)?;
        unstored.retain(|item| !self.resident().has(&item.vector_key));
        if !unstored.is_empty() {
            let made = self.embedder.embed(&unstored.iter().map(Item::text_to_embed).collect::<Vec<_>>())?;
            to_change().extend(&vectors::rows(&unstored, &made))?;
        }
        Ok(waiting)
    }

    fn resident(&self) -> RwLockReadGuard<'_, Resident> {
        self.embedder.resident.read().unwrap_or_else(PoisonError::into_inner)
    }

    /// The nearest items that pass the filter, nearest first.
    pub fn nearest(&self, db: &Connection, filter: &Filter, wanted: usize) -> Result<Vec<Item>> {
        let (mut found, mut asked, mut fetch) = (Vec::new(), 0, wanted);
        // Status and the like change without the text, so only SQLite knows them. Ask for more until enough pass.
        loop {
            let keys = self.resident().nearest(&self.vector, filter, 4 * fetch)?;
            for some in keys.get(asked..).unwrap_or_default().chunks(fetch) {
                found.extend(filter.items_with_vectors(db, some)?);
                if found.len() >= wanted {
                    found.truncate(wanted);
                    return Ok(found);
                }
            }
            if keys.len() < 4 * fetch {
                return Ok(found);
            }
            (asked, fetch) = (keys.len(), 8 * fetch);
        }
    }

    /// `None` for an item that has no vector yet.
    pub fn cosines<'a>(&self, items: impl IntoIterator<Item = &'a Item>) -> Result<Vec<Option<f64>>> {
        self.resident().cosines(&self.vector, items.into_iter().map(|item| item.vector_key.as_str()))
    }
}
