//! Rebuilds the keyword and vector indexes.

use anyhow::Result;
use evolve_store::config::Provider;
use evolve_store::keyword;
use evolve_store::memory::{Item, embedded, mirror};
use evolve_store::workspace::Workspace;
use serde::Serialize;

use super::App;
use crate::search;

#[derive(Serialize)]
pub struct Reindexed {
    pub items: u32,
    pub embedded: u32,
    pub warnings: Vec<String>,
}

pub fn reindex(App { store, models }: &App) -> Result<Reindexed> {
    let mut warnings = Vec::new();
    for ws in Workspace::active(store)? {
        warnings.extend(store.with(&ws, mirror::refresh)?);
    }
    let db = store.connect()?;
    keyword::reset(&db)?;
    keyword::catch_up(&db)?;
    search::discard_vectors(store)?;
    if store.config().embedding.provider != Provider::None {
        search::embed_backlog(store, models)?;
        search::tidy_vectors(store)?;
        search::keep_index_up(store)?;
    }
    let items = Item::count(&db)?;
    Ok(Reindexed { items, embedded: items.saturating_sub(embedded::count_waiting(&db)?), warnings })
}
