//! Goes back to a backup without reusing an id, sending an old message, or reviving what was revoked or forgotten.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use evolve_base::text;
use evolve_store::Store;
use evolve_store::database::{Sql, backup, damage, packed};
use evolve_store::files::{self, Locked};
use evolve_store::ledger::{self, Act, Door};
use rusqlite::Connection;
use serde::Serialize;
use serde_json::json;

use crate::change::lock;
use crate::upkeep::{erase, upgrade};
use crate::{audit, safety, search};

#[derive(Debug, Serialize)]
pub struct Restored {
    pub restored: PathBuf,
    /// What the database held until now.
    pub previous: PathBuf,
    pub warnings: Vec<String>,
}

/// `live` is the database that is being replaced. It is another home's if the old one was lost.
const RECONCILE: &str = "
    INSERT INTO counters SELECT * FROM live.counters WHERE true ON CONFLICT DO UPDATE SET last = max(last, excluded.last);
    INSERT INTO sqlite_sequence SELECT name, 0 FROM live.sqlite_sequence WHERE name NOT IN (SELECT name FROM main.sqlite_sequence);
    UPDATE main.sqlite_sequence AS own SET seq = max(seq, coalesce((SELECT seq FROM live.sqlite_sequence WHERE name = own.name), 0))
        WHERE name != 'ledger';
    DELETE FROM outbox;
    DELETE FROM owner_passes;
    DELETE FROM orders;
    DELETE FROM watched_files;
    DELETE FROM state WHERE key = 'clock';
    INSERT INTO erased SELECT * FROM live.erased EXCEPT SELECT * FROM main.erased;
    INSERT OR REPLACE INTO state SELECT * FROM live.state WHERE key LIKE 'telegram.%' OR key LIKE 'host.%' OR key LIKE 'backup.%' OR key = 'safety';";

/// Running servers and tokens know workspaces by number, so those stay as they are.
///
/// So do the proposals, since the files keep the changes that were made. Only a live memory goes back with the database.
const RECONCILE_SAME_HOME: &str = "
    UPDATE main.workspaces AS own SET root = root || ' ' || id WHERE root != (SELECT root FROM live.workspaces WHERE id = own.id);
    INSERT INTO workspaces SELECT * FROM live.workspaces WHERE true
        ON CONFLICT (id) DO UPDATE SET shelf = excluded.shelf, named = excluded.named, forgotten = excluded.forgotten,
            trusted = excluded.trusted, takes_notes = excluded.takes_notes, root = excluded.root, folder_mark = excluded.folder_mark,
            git_mark = excluded.git_mark, lineage = excluded.lineage, project = excluded.project, merged_into = excluded.merged_into,
            home_folder = excluded.home_folder;
    INSERT INTO proposals SELECT * FROM live.proposals
        WHERE draft ->> '$.change.kind' != 'memory' OR status NOT IN ('pending', 'approved', 'trial', 'kept')
        ON CONFLICT (number) DO UPDATE SET status = excluded.status, changed = excluded.changed, draft = excluded.draft, history = excluded.history;
    INSERT OR REPLACE INTO model_usage SELECT * FROM live.model_usage;
    INSERT OR REPLACE INTO reflected_notes SELECT * FROM live.reflected_notes;
    INSERT OR REPLACE INTO cards SELECT * FROM live.cards WHERE proposal IN (SELECT number FROM main.proposals);
    INSERT OR REPLACE INTO rule_sets SELECT * FROM live.rule_sets;
    INSERT OR REPLACE INTO hub_shares SELECT * FROM live.hub_shares;
    INSERT OR REPLACE INTO hub_records SELECT * FROM live.hub_records;
    UPDATE main.state SET value = json_remove(value, '$.paused') WHERE key = 'safety';
    DELETE FROM tokens;
    INSERT INTO tokens SELECT * FROM live.tokens;
    UPDATE items SET present = 0, source_hash = '', content = '{\"status\":\"forgotten\"}'
        WHERE kind = 'memory' AND ref IN (SELECT ref FROM live.items WHERE kind = 'memory' AND content ->> 'status' = 'forgotten');";

/// Without `from`, the latest backup in the home.
pub fn restore(store: &Store, door: Door, from: Option<&Path>) -> Result<Restored> {
    let from = from
        .map(Path::to_owned)
        .or_else(|| backup::latest(&store.home))
        .context("there is no backup in the home; name a file")?;
    // Nothing can be carried over from a corrupt database. Its error only says to do what is being done.
    let _ = damage::set_aside_if_corrupt(&store.home);
    safety::keep_pause_in_a_file(store, &*store.connect()?)?;
    let quiet = [lock::NAME, "job-review", "outbox"]
        .into_iter()
        .map(|name| store.home.lock(name))
        .collect::<Result<Vec<_>>>()?;
    let (previous, mut warnings) =
        backup::restore(&store.home, &from, store.clock.now(), |staged| reconcile(store, door, staged))?;
    backup::note_place(&*store.connect()?, &from)?;
    search::discard_vectors(store)?;
    drop(quiet);
    warnings.extend(upgrade::finish(store)?);
    super::merge::again(store, door)?;
    warnings.extend(erase::again(store)?);
    Ok(Restored { restored: from, previous, warnings })
}

fn reconcile(store: &Store, door: Door, staged: &Connection) -> Result<Vec<String>> {
    let mut warnings = Vec::from_iter(memories_left_behind(staged)?);
    staged.execute_batch(RECONCILE)?;
    staged.execute_batch(evolve_store::database::DROP_KEYWORDS)?;
    let is_same_home = staged
        .count("SELECT count(*) FROM main.state JOIN live.state USING (key, value) WHERE key = 'home.id'", [])?
        > 0;
    warnings.extend(put_back_files(store, staged, is_same_home)?);
    if is_same_home {
        staged.execute_batch(RECONCILE_SAME_HOME)?;
        let forgotten = "SELECT handle FROM live.items WHERE NOT present AND content ->> 'status' = 'forgotten'";
        erase::tables::blank_items(staged, &staged.column(forgotten, [])?)?;
    } else {
        warnings.push(
            "What happened between this backup and the loss is unknown: revoke tokens, forget memories and roll back rules again \
             if you did so since, and look for later changes in your skills and instructions."
                .to_owned(),
        );
        // The owner may have rejected a waiting change since, so it is asked for again.
        staged.execute_batch("INSERT OR IGNORE INTO workspaces SELECT * FROM live.workspaces;
            UPDATE main.proposals SET status = 'pending' WHERE status = 'approved' AND history ->> 'in_flight' IS NULL;")?;
        // What was numbered between the backup and the loss is unknown, so a wide gap is left.
        staged.execute_batch("UPDATE counters SET last = last + 500 WHERE name LIKE 'MEM-%';
            INSERT INTO sqlite_sequence SELECT 'proposals', 0 WHERE NOT EXISTS (SELECT 1 FROM main.sqlite_sequence WHERE name = 'proposals');
            UPDATE main.sqlite_sequence SET seq = seq + 1000 WHERE name = 'proposals';")?;
        staged.next_number(
            &format!("MEM-{}-", store.clock.now().with_timezone(&store.config().zone()).format("%Y%m%d")),
            500,
        )?;
    }
    staged.set_setting(evolve_store::database::RESTORED_AT, &store.clock.now().to_rfc3339())?;
    let replaced_tip: Option<String> = staged.value("SELECT hash FROM live.ledger ORDER BY seq DESC LIMIT 1", [])?;
    ledger::record_for_home(store, staged, door, Act::Restored, "", json!({"replaced_tip": replaced_tip}))?;
    audit::passport::start_afresh(staged).map(|()| warnings)
}

/// Files are the truth, so one that is there stays. One that was begun anew after a loss gets the backup's text before its own.
fn put_back_files(store: &Store, staged: &Connection, is_same_home: bool) -> Result<Vec<String>> {
    let (mut warnings, were_lost) = (Vec::new(), !packed::saw_these_files(staged, &store.home)?);
    for name in packed::paths(staged)? {
        let (path, saved) = (store.home.path("").join(&name), packed::read(staged, &name)?);
        let is_missing = !path.exists();
        if name == Path::new(safety::PAUSED) {
            (!is_same_home).then(|| store.home.append_to(safety::PAUSED)).transpose()?;
        } else if is_missing && (name.starts_with("workspaces") || !is_same_home) {
            Locked::open(&store.home, &path)?.rewrite(|now| Ok(if now.is_empty() { &saved } else { now }.to_vec()))?;
            if name == Path::new(packed::CONFIG) {
                warnings.push(
                    "config.toml is back without its tokens, its keys and [feishu]; fill those in again.".to_owned(),
                );
            }
        } else if name.starts_with("workspaces") && were_lost {
            let joined = |now: &[u8]| match () {
                () if name == Path::new(packed::LINEAGE) => Ok(saved.clone()),
                () if now.starts_with(&saved) => Ok(now.to_vec()),
                () => files::joined(&path, &saved, now),
            };
            let written = Locked::open(&store.home, &path)?.rewrite(joined);
            warnings.extend(written.err().map(|error| format!("{} stays as it is: {error:#}", path.display())));
        }
    }
    packed::drop_all(staged).map(|()| warnings)
}

/// Entries and notes come back from their files, but a long-term memory has none.
fn memories_left_behind(staged: &Connection) -> Result<Option<String>> {
    let ids: Vec<String> = staged.column(
        "SELECT ref FROM live.items WHERE kind = 'memory' AND present
         AND source_hash NOT IN (SELECT source_hash FROM main.items WHERE kind = 'memory') ORDER BY key",
        [],
    )?;
    Ok((!ids.is_empty()).then(|| {
        let (count, names) = (ids.len(), text::brief(&ids.join(", "), 200));
        format!("Long-term memories that are not in this backup, and now only in what it replaced ({count}): {names}")
    }))
}
