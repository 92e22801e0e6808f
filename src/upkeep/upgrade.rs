//! The part of a migration that takes more than SQL, or more time than a hook has. Each step can be run again.

use anyhow::Result;
use chrono::TimeDelta;
use evolve_learn::redact;
use evolve_store::database::Sql;
use evolve_store::erased::Blot;
use evolve_store::files::{self, Locked};
use evolve_store::ledger::Door;
use evolve_store::memory::entry::Writer;
use evolve_store::memory::{Item, daily, long_term, mirror};
use evolve_store::workspace::{self, Workspace};
use evolve_store::{Cx, Store};

use crate::change::solidify;
use crate::safety;
use crate::upkeep::erase::{Extent, Job};

const MASKED: &str = "masked";

/// Returns what could not be done.
pub fn finish(store: &Store) -> Result<Vec<String>> {
    let (db, version) = (store.connect()?, redact::VERSION.to_string());
    let is_done = || db.setting(MASKED).map(|masked| masked.as_ref() == Some(&version));
    if is_done()? {
        return Ok(Vec::new());
    }
    let _turn = store.home.lock("upgrade")?;
    if is_done()? {
        return Ok(Vec::new());
    }
    store.home.make_private(true);
    safety::keep_pause_in_a_file(store, &db)?;
    // A clock that was ahead once has marked jobs as done until then.
    db.run("DELETE FROM job_runs WHERE finished > ?", [store.clock.now() + TimeDelta::days(1)])?;
    let mut problems = Job::new(Blot::masking(), Extent::Ours).run(store)?.warnings;
    for mut ws in Workspace::ever(store, &db)?.into_iter().filter(|ws| ws.root.is_dir()) {
        if workspace::is_the_owners_place(store, &ws.root) {
            ws.is_trusted = ws.trust(&db).map(|()| true)?;
        }
        let cx = Cx { store, db: &db, ws: &ws };
        let steps = [move_prompts_home, follow_entries, |cx: Cx| solidify::watch(cx, Door::Scheduler)].into_iter();
        problems.extend(steps.filter_map(|step| step(cx).err()).map(|error| format!("{}: {error:#}", ws.name)));
    }
    db.set_setting(MASKED, &version).map(|()| problems)
}

/// Format 1 wrote sessions and reviews into any project that had a `.learnings/`.
fn move_prompts_home(cx: Cx) -> Result<()> {
    let is_named = cx.db.value("SELECT named FROM workspaces WHERE id = ?", [cx.ws.id])? == Some(true);
    if cx.ws.takes_notes || is_named {
        return Ok(());
    }
    for path in mirror::daily_files(cx) {
        let Some(day) = daily::day_of_file(&path).filter(|day| path == cx.ws.root.join(format!("memory/{day}.md")))
        else {
            continue;
        };
        // Its lines may be a teammate's, who has committed them.
        let sql = "SELECT EXISTS (SELECT 1 FROM reviews WHERE workspace = ?1 AND day = ?2) OR EXISTS (SELECT 1 FROM sessions WHERE workspace = ?1 AND written_until >= ?3 AND started < ?4)";
        let span = cx.ws.span_of(day);
        if cx.db.value(sql, (cx.ws.id, day, span.start, span.end))? != Some(true) {
            continue;
        }
        let (source, target) = (Locked::open(&cx.store.home, &path)?, daily::path(cx, day));
        let lines = files::lines(&source.read()?);
        let ours: String = daily::our_lines(&lines).into_iter().map(|at| format!("{}\n", lines[at])).collect();
        Locked::open(&cx.store.home, &target)?
            .rewrite(|old| files::joined(&target, &daily::titled(old, day), ours.as_bytes()))?;
        if daily::is_all_ours(&lines, day) {
            source.remove()?;
            continue;
        }
        source.rewrite(|now| {
            let ours = daily::our_lines(&files::lines(now));
            let kept = now.split_inclusive(|byte| *byte == b'\n').enumerate().filter(|(at, _)| !ours.contains(at));
            Ok(kept.flat_map(|(_, line)| line).copied().collect())
        })?;
    }
    // Only if that has left it empty.
    let _ = std::fs::remove_dir(cx.ws.root.join("memory"));
    mirror::refresh(cx).map(drop)
}

/// Format 1 kept verdicts to itself, and its copies in long-term memory did not follow their entries.
fn follow_entries(cx: Cx) -> Result<()> {
    let writer = Writer::open(cx)?;
    let origins =
        "SELECT key FROM items WHERE workspace = ? AND key IN (SELECT origin FROM items WHERE origin NOTNULL)";
    cx.db.atomically(|| long_term::follow(cx, &cx.db.column(origins, [cx.ws.id])?))?;
    Item::ever_marked_wrong(cx)?.iter().try_for_each(|entry| writer.publish_verdicts(entry))
}
