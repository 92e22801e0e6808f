//! Brings the vector index up to date with the items, a batch at a time. It can be cut off anywhere.

use std::collections::HashSet;

use anyhow::Result;
use evolve_base::text;
use evolve_store::Store;
use evolve_store::database::Sql;
use evolve_store::memory::{Item, embedded};
use evolve_vectors::Vectors;
use indicatif::ProgressBar;
use rusqlite::Connection;

use super::large::{self, Indexed};
use super::model::{Embedder, Models, Patience};
use super::vectors::{self, Version};
use crate::system::progress;

/// A search waits for this many items to be embedded, and a person's command for 32 times as many.
const FEW: u32 = 32;
/// Many small fragments make the table slow to read.
const BATCHES_BETWEEN_COMPACTIONS: i64 = 16;
/// Looking for vectors that no item has reads them all, so it is left out of one more compaction for so many rows.
const ROWS_A_SKIPPED_SWEEP: usize = 20_000;
/// Names the table that the `embedded` flags speak of.
const TABLE_SETTING: &str = "vectors.table";
const EPOCH_SETTING: &str = "vectors.epoch";
const BATCH_COUNTER: &str = "vectors.batches";

pub(super) fn version(db: &Connection) -> Result<Version> {
    Ok(Version {
        epoch: db.setting(EPOCH_SETTING)?,
        batch: db.last_number(BATCH_COUNTER)?,
        indexed: Indexed::load(db)?,
    })
}

/// Embeds everything that has no vector, and returns how many items that was.
pub fn embed_backlog(store: &Store, models: &Models) -> Result<u32> {
    let db = store.connect()?;
    if pending_for_current_model(store, &db)? == 0 {
        return Ok(0);
    }
    let embedder = models.embedder(store, Patience::Wait)?;
    // Loading may have found the model damaged, and with it the vectors.
    let waiting = pending_for_current_model(store, &db)?;
    let bar = if waiting > FEW { progress::counter("Embedding", waiting.into()) } else { ProgressBar::hidden() };
    let mut done = 0;
    while let count @ 1.. = embed_batch(store, &db, &embedder)? {
        done += count;
        bar.inc(count.into());
    }
    bar.finish_and_clear();
    Ok(done)
}

/// Deals with a small backlog before a search, so that what was just logged is found by meaning too.
///
/// A write to LanceDB costs ten searches, so a server leaves that to its keeper and returns the items instead.
pub(super) fn top_up(store: &Store, db: &Connection, models: &Models) -> Result<Vec<Item>> {
    match (models.patience, pending_for_current_model(store, db)?) {
        (Patience::Hurry, 1..=FEW) => embedded::waiting(db, FEW),
        (Patience::Wait, waiting @ 1..) if waiting <= 32 * FEW => embed_backlog(store, models).map(|_| Vec::new()),
        _ => Ok(Vec::new()),
    }
}

fn pending_for_current_model(store: &Store, db: &Connection) -> Result<u32> {
    let vectors = vectors::table(store);
    let outdated = || {
        Ok::<_, anyhow::Error>(
            db.setting(TABLE_SETTING)?.is_some_and(|table| table != vectors.name || !vectors.exists()),
        )
    };
    if outdated()? {
        let _lock = store.home.lock("vectors")?;
        if outdated()? {
            discard(db, &vectors)?;
        }
    }
    embedded::count_waiting(db)
}

fn embed_batch(store: &Store, db: &Connection, embedder: &Embedder) -> Result<u32> {
    let _lock = store.home.lock("vectors")?;
    let vectors = vectors::table(store);
    let batch = embedded::waiting(db, embedder.batch_size())?;
    if batch.is_empty() || embedder.settings != store.config().embedding {
        return Ok(0);
    }
    let damaged = |_: &anyhow::Error| suspect_vectors(db);
    let keys: Vec<&str> = batch.iter().map(|item| item.vector_key.as_str()).collect();
    let mut stored: HashSet<String> = vectors.keys_among(&keys).inspect_err(damaged)?.into_iter().collect();
    let new: Vec<Item> = batch.iter().filter(|item| stored.insert(item.vector_key.clone())).cloned().collect();
    if !new.is_empty() {
        let made = embedder.embed(&new.iter().map(Item::text_to_embed).collect::<Vec<_>>())?;
        vectors.add(version(db)?.batch + 1, &vectors::rows(&new, &made)).inspect_err(damaged)?;
    }
    let batches = db.atomically(|| {
        db.set_setting(TABLE_SETTING, &vectors.name)?;
        if db.setting(EPOCH_SETTING)?.is_none() {
            db.set_setting(EPOCH_SETTING, &text::random_hex(16))?;
        }
        keys.iter().try_for_each(|key| embedded::mark(db, key))?;
        db.next_number(BATCH_COUNTER, 0)
    })?;
    if batches % BATCHES_BETWEEN_COMPACTIONS == 0 {
        let sweeps = ((batches / BATCHES_BETWEEN_COMPACTIONS) as usize)
            .is_multiple_of(1 + vectors.count()? / ROWS_A_SKIPPED_SWEEP);
        if sweeps { tidy(db, &vectors) } else { vectors.compact_without(&[]) }?;
    }
    Ok(batch.len() as u32)
}

/// Drops the vectors of text that is gone, and compacts the table.
pub fn tidy_vectors(store: &Store) -> Result<()> {
    let _lock = store.home.lock("vectors")?;
    tidy(&*store.connect()?, &vectors::table(store))
}

fn tidy(db: &Connection, vectors: &Vectors) -> Result<()> {
    if !vectors.exists() {
        return Ok(());
    }
    let mut unused = Vec::new();
    vectors
        .each_key(&mut |keys| embedded::unused(db, &keys).map(|some| unused.extend(some)))
        .inspect_err(|_| suspect_vectors(db))?;
    vectors.compact_without(&unused)
}

/// Deletes the vector index and queues every item for it.
pub fn discard_vectors(store: &Store) -> Result<()> {
    let _lock = store.home.lock("vectors")?;
    discard(&*store.connect()?, &vectors::table(store))
}

fn discard(db: &Connection, vectors: &Vectors) -> Result<()> {
    if vectors.folder.exists() {
        std::fs::remove_dir_all(&vectors.folder)?;
    }
    db.atomically(|| {
        embedded::unmark_all(db)?;
        [TABLE_SETTING, EPOCH_SETTING, large::SETTING].into_iter().try_for_each(|key| db.remove_settings(key))
    })
}

/// Has the next pass over the backlog start the index afresh.
pub(super) fn suspect_vectors(db: &Connection) {
    if let Err(error) = db.set_setting(TABLE_SETTING, "damaged") {
        tracing::warn!("cannot mark the vector index for a rebuild: {error:#}");
    }
}
