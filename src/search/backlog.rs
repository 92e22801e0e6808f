//! Brings the vector index up to date with the items, a batch at a time. It can be cut off anywhere.

use std::collections::HashSet;

use anyhow::Result;
use indicatif::ProgressBar;
use rusqlite::Connection;

use super::model::{Embedder, Models, Patience};
use super::vectors::{Vectors, Version};
use crate::env::Env;
use crate::memory::Item;
use crate::store::Sql;
use crate::{progress, text};

/// A search waits for this many items to be embedded, and a person's command for 32 times as many.
const FEW: u32 = 32;
/// Many small fragments make the table slow to read.
const BATCHES_BETWEEN_COMPACTIONS: i64 = 16;
/// Names the table that the `embedded` flags speak of.
const TABLE_SETTING: &str = "vectors.table";
const EPOCH_SETTING: &str = "vectors.epoch";
const BATCH_COUNTER: &str = "vectors.batches";

pub(super) fn version(db: &Connection) -> Result<Version> {
    let batch = db.value("SELECT last FROM counters WHERE name = ?", [BATCH_COUNTER])?.unwrap_or(0);
    Ok(Version { epoch: db.setting(EPOCH_SETTING)?, batch })
}

pub fn pending(db: &Connection) -> Result<u32> {
    db.count("SELECT count(*) FROM items WHERE present AND NOT embedded", [])
}

/// Embeds everything that has no vector, and returns how many items that was.
pub fn embed_backlog(env: &Env, models: &Models) -> Result<u32> {
    let db = env.store.connect()?;
    if pending_for_current_model(env, &db)? == 0 {
        return Ok(0);
    }
    let embedder = models.embedder(env, Patience::Wait)?;
    // Loading may have found the model damaged, and with it the vectors.
    let waiting = pending_for_current_model(env, &db)?;
    let bar = if waiting > FEW { progress::counter("Embedding", waiting.into()) } else { ProgressBar::hidden() };
    let mut done = 0;
    while let count @ 1.. = embed_batch(env, &db, &embedder)? {
        done += count;
        bar.inc(count.into());
    }
    bar.finish_and_clear();
    Ok(done)
}

/// Deals with a small backlog before a search, so that what was just logged is found by meaning too.
///
/// A write to LanceDB costs ten searches, so a server leaves that to its keeper and returns the items instead.
pub(super) fn top_up(env: &Env, db: &Connection, models: &Models) -> Result<Vec<Item>> {
    match (models.patience, pending_for_current_model(env, db)?) {
        (Patience::Hurry, 1..=FEW) => Item::select(db, "present AND NOT embedded LIMIT ?", [FEW]),
        (Patience::Wait, waiting @ 1..) if waiting <= 32 * FEW => embed_backlog(env, models).map(|_| Vec::new()),
        _ => Ok(Vec::new()),
    }
}

fn pending_for_current_model(env: &Env, db: &Connection) -> Result<u32> {
    let vectors = Vectors::of(env);
    let outdated = || {
        Ok::<_, anyhow::Error>(
            db.setting(TABLE_SETTING)?.is_some_and(|table| table != vectors.name || !vectors.exists()),
        )
    };
    if outdated()? {
        let _lock = env.home.lock("vectors")?;
        if outdated()? {
            discard(db, &vectors)?;
        }
    }
    pending(db)
}

fn embed_batch(env: &Env, db: &Connection, embedder: &Embedder) -> Result<u32> {
    let _lock = env.home.lock("vectors")?;
    let vectors = Vectors::of(env);
    let batch = Item::select(db, "present AND NOT embedded ORDER BY key DESC LIMIT ?", [embedder.batch_size()])?;
    if batch.is_empty() || embedder.settings != env.config().embedding {
        return Ok(0);
    }
    let damaged = |_: &anyhow::Error| suspect_vectors(db);
    let keys: Vec<&str> = batch.iter().map(|item| item.vector_key.as_str()).collect();
    let mut stored: HashSet<String> = vectors.keys(Some(&keys)).inspect_err(damaged)?.into_iter().collect();
    let new: Vec<Item> = batch.iter().filter(|item| stored.insert(item.vector_key.clone())).cloned().collect();
    if !new.is_empty() {
        let embedded = embedder.embed(&new.iter().map(Item::text_to_embed).collect::<Vec<_>>())?;
        vectors.add(version(db)?.batch + 1, &new, &embedded).inspect_err(damaged)?;
    }
    let batches = db.atomically(|| {
        db.set_setting(TABLE_SETTING, &vectors.name)?;
        db.run("INSERT OR IGNORE INTO state VALUES (?, ?)", (EPOCH_SETTING, text::random_hex(16)))?;
        keys.iter().try_for_each(|key| {
            db.run("UPDATE items SET embedded = 1 WHERE vector_key = ? AND present", [key]).map(drop)
        })?;
        db.next_number(BATCH_COUNTER, 0)
    })?;
    if batches % BATCHES_BETWEEN_COMPACTIONS == 0 {
        tidy(db, &vectors)?;
    }
    Ok(batch.len() as u32)
}

/// Drops the vectors of text that is gone, and compacts the table.
pub fn tidy_vectors(env: &Env) -> Result<()> {
    let _lock = env.home.lock("vectors")?;
    tidy(&*env.store.connect()?, &Vectors::of(env))
}

fn tidy(db: &Connection, vectors: &Vectors) -> Result<()> {
    if !vectors.exists() {
        return Ok(());
    }
    let mut stored = vectors.keys(None).inspect_err(|_| suspect_vectors(db))?;
    let live: HashSet<String> = db.column("SELECT vector_key FROM items WHERE present", [])?.into_iter().collect();
    stored.retain(|key| !live.contains(key));
    vectors.compact_without(&stored)
}

/// Deletes the vector index and queues every item for it.
pub fn discard_vectors(env: &Env) -> Result<()> {
    let _lock = env.home.lock("vectors")?;
    discard(&*env.store.connect()?, &Vectors::of(env))
}

fn discard(db: &Connection, vectors: &Vectors) -> Result<()> {
    if vectors.folder.exists() {
        std::fs::remove_dir_all(&vectors.folder)?;
    }
    db.atomically(|| {
        db.run("UPDATE items SET embedded = 0 WHERE embedded", [])?;
        db.run("DELETE FROM state WHERE key IN (?, ?)", [TABLE_SETTING, EPOCH_SETTING]).map(drop)
    })
}

/// Has the next pass over the backlog start the index afresh.
pub(super) fn suspect_vectors(db: &Connection) {
    if let Err(error) = db.set_setting(TABLE_SETTING, "damaged") {
        tracing::warn!("cannot mark the vector index for a rebuild: {error:#}");
    }
}
