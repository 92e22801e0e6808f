//! Search by meaning: one query's vector against the stored ones.

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};
use std::sync::{Arc, PoisonError, RwLockReadGuard};

use anyhow::Result;
use evolve_base::text;
use evolve_store::memory::{Item, embedded};
use evolve_store::{Cx, Filter, Store};
use evolve_vectors::{Index, Near};
use rusqlite::Connection;

use super::model::{Embedder, Models, give_back_free_memory};
use super::resident::Resident;
use super::{backlog, vectors};

/// The index ranks roughly, so it is asked for this many times what is wanted.
const ROUGHNESS: f64 = 2.0;
/// Each row that the index finds is read from the disk.
const MOST_FROM_THE_INDEX: usize = 8_000;

pub struct Meaning {
    embedder: Arc<Embedder>,
    vector: Vec<f32>,
    /// The cosines that the index has given so far.
    from_the_index: RefCell<HashMap<String, f32>>,
    /// What the index gave before it was asked, and for how many rows.
    ahead: RefCell<Option<(usize, Vec<Near>)>>,
    /// How many items it cannot find, since they have no vector yet.
    pub waiting: u32,
}

impl Meaning {
    /// Embeds the query. It knows no item before [`Self::caught_up`].
    pub fn of(store: &Store, models: &Models, query: &str) -> Result<Self> {
        let embedder = models.embedder(store, models.patience)?;
        let vector = embedder.embed_query(text::clip(query, 2_000))?;
        Ok(Self { vector, embedder, from_the_index: RefCell::default(), ahead: RefCell::default(), waiting: 0 })
    }

    /// Asks the index while the caller is still busy with the keywords. A fault comes up again later.
    pub fn looking_ahead(self, filter: &Filter, wanted: usize) -> Self {
        let (index, limit) = (self.resident().index(), self.limit_for(filter, wanted));
        self.ahead.replace(
            index.zip(limit).and_then(|(index, limit)| Some((limit, index.nearest(&self.vector, limit).ok()?))),
        );
        self
    }

    fn limit_for(&self, filter: &Filter, wanted: usize) -> Option<usize> {
        let dilution = self.resident().indexed().dilution(filter)?;
        Some(((ROUGHNESS * dilution * wanted as f64) as usize).min(MOST_FROM_THE_INDEX))
    }

    pub fn caught_up(self, cx: Cx, models: &Models, filter: &Filter) -> Result<Self> {
        // An attempt that meets a damaged index marks it, and the next one rebuilds it.
        let waiting = self.catch_up(cx, models, filter).or_else(|_| self.catch_up(cx, models, filter))?;
        Ok(Self { waiting, ..self })
    }

    fn catch_up(&self, cx: Cx, models: &Models, filter: &Filter) -> Result<u32> {
        // Before the version is read, so that no item that the keeper stores meanwhile is missed.
        let mut unstored = backlog::top_up(cx.store, cx.db, models)?;
        let waiting = if unstored.is_empty() { embedded::count_waiting(cx.db)? } else { 0 };
        let version = backlog::version(cx.db)?;
        let suspect = |_: &anyhow::Error| backlog::suspect_vectors(cx.db);
        let to_change = || self.embedder.resident.write().unwrap_or_else(PoisonError::into_inner);
        if !self.resident().is_at(&version) {
            let mut resident = to_change();
            // Another search may have brought it further meanwhile.
            let version = backlog::version(cx.db)?;
            if !resident.is_at(&version) {
                self.ahead.take();
                resident.advance(&vectors::table(cx.store), version).inspect_err(suspect)?;
                give_back_free_memory();
            }
        }
        self.resident().check_width(&self.vector).inspect_err(suspect)?;
        let is_lacking =
            |item: &Item| filter.covers(item.workspace, item.kind) && !self.resident().has(&item.vector_key);
        if unstored.iter().any(is_lacking) {
            // Searches that run together would each embed the same items.
            let _turn = self.embedder.topping_up.lock().unwrap_or_else(PoisonError::into_inner);
            unstored.retain(is_lacking);
            if !unstored.is_empty() {
                let made =
                    self.embedder.embed_at_once(&unstored.iter().map(Item::text_to_embed).collect::<Vec<_>>())?;
                to_change().extend(&vectors::rows(&unstored, &made))?;
            }
        }
        Ok(waiting)
    }

    fn resident(&self) -> RwLockReadGuard<'_, Resident> {
        self.embedder.resident.read().unwrap_or_else(PoisonError::into_inner)
    }

    /// The nearest items that pass the filter, nearest first.
    pub fn nearest(&self, db: &Connection, filter: &Filter, wanted: usize) -> Result<Vec<Item>> {
        let (mut found, mut asked, mut fetch) = (Vec::new(), HashSet::new(), wanted);
        // Status and the like change without the text, so only SQLite knows them. Ask for more until enough pass.
        loop {
            let (mut keys, has_more) = self.nearest_keys(db, filter, fetch)?;
            keys.retain(|key| asked.insert(key.clone()));
            for some in keys.chunks(fetch) {
                found.extend(filter.items_with_vectors(db, some)?);
                if found.len() >= wanted {
                    found.truncate(wanted);
                    return Ok(found);
                }
            }
            if !has_more {
                return Ok(found);
            }
            fetch *= 8;
        }
    }

    /// Some times as many as are wanted, nearest first, and whether there are more.
    fn nearest_keys(&self, db: &Connection, filter: &Filter, wanted: usize) -> Result<(Vec<String>, bool)> {
        let mut near = self.resident().nearest(&self.vector, filter, 4 * wanted)?;
        let mut has_more = near.len() == 4 * wanted;
        if let Some(limit) = self.limit_for(filter, wanted) {
            let ahead = || self.ahead.take().filter(|(asked, _)| *asked == limit).map(|(_, near)| Ok(near));
            let indexed =
                self.ask_the_index(db, |index| ahead().unwrap_or_else(|| index.nearest(&self.vector, limit)))?;
            // Rows that were removed since it was opened make it a few short.
            if 2 * indexed.len() > limit && limit < MOST_FROM_THE_INDEX {
                // The index may have rows that are nearer than the rest of these.
                let farthest = indexed.iter().map(|(_, cosine)| *cosine).fold(f32::MAX, f32::min);
                near.retain(|(_, cosine)| *cosine >= farthest);
                has_more = true;
            }
            near.extend(indexed);
            near.sort_by(|a, b| b.1.total_cmp(&a.1));
        }
        Ok((near.into_iter().map(|(key, _)| key).collect(), has_more))
    }

    fn ask_the_index(&self, db: &Connection, ask: impl Fn(&Index) -> Result<Vec<Near>>) -> Result<Vec<Near>> {
        let Some(index) = self.resident().index() else { return Ok(Vec::new()) };
        let near = ask(&index).or_else(|_| index.follow().and_then(|()| ask(&index)));
        let near = near.inspect_err(|_| backlog::suspect_vectors(db))?;
        self.from_the_index.borrow_mut().extend(near.iter().cloned());
        Ok(near)
    }

    /// `None` for an item that has no vector yet.
    pub fn cosines<'a>(&self, db: &Connection, items: impl IntoIterator<Item = &'a Item>) -> Result<Vec<Option<f64>>> {
        let items: Vec<&Item> = items.into_iter().collect();
        let mut cosines = self.resident().cosines(&self.vector, items.iter().map(|item| item.vector_key.as_str()))?;
        let known = |item: &Item| self.from_the_index.borrow().get(&item.vector_key).copied().map(f64::from);
        let is_unread =
            |item: &Item| known(item).is_none() && self.resident().indexed().serves(item.workspace, item.kind);
        let unread = items.iter().zip(&cosines).filter(|(item, cosine)| cosine.is_none() && is_unread(item));
        let unread: Vec<&str> = unread.map(|(item, _)| item.vector_key.as_str()).collect();
        if !unread.is_empty() {
            self.ask_the_index(db, |index| index.cosines(&self.vector, &unread))?;
        }
        cosines.iter_mut().zip(items).for_each(|(cosine, item)| *cosine = cosine.or_else(|| known(item)));
        Ok(cosines)
    }
}
