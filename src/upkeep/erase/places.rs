//! The files that can hold a text.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use anyhow::Result;
use evolve_store::database::Sql;
use evolve_store::files::{self, Locked};
use evolve_store::memory::entry::{self, Writer};
use evolve_store::memory::{Item, daily, mirror};
use evolve_store::{Cx, Store};

use super::{Extent, Found, Job};
use crate::audit::witness;
use crate::change::{Change, Proposal, block, rule_sets};

/// Rewrites a file with what `change` makes of it. Returns whether it did.
fn rewrite(
    store: &Store,
    job: &Job,
    path: &Path,
    found: &mut Found,
    change: impl Fn(&[u8]) -> Option<Vec<u8>>,
) -> bool {
    let written = files::read(path).and_then(|bytes| {
        let is_concerned = change(&bytes).is_some();
        found.add(path.display(), is_concerned.into());
        if is_concerned && !job.is_dry {
            Locked::open(&store.home, path)?.rewrite(|now| Ok(change(now).unwrap_or_else(|| now.to_vec())))?;
        }
        Ok(is_concerned && !job.is_dry)
    });
    written.map_err(|error| found.warnings.push(format!("{error:#}"))).unwrap_or(false)
}

/// `is_ours` says by its hash whether evolve wrote an entry or a note.
fn changed_markdown(job: &Job, path: &Path, bytes: &[u8], is_ours: impl Fn(&str) -> bool) -> Option<Vec<u8>> {
    let smaller = (job.file)(path, bytes);
    let now = smaller.as_deref().unwrap_or(bytes);
    let blotted = job.blot.bytes(now);
    if job.extent == Extent::Everything || blotted.is_none() {
        return blotted.or(smaller);
    }
    let (lines, is_daily) = (files::lines(now), daily::day_of_file(path).is_some());
    let mut ours: HashSet<usize> =
        if is_daily { daily::our_lines(&lines).into_iter().collect() } else { HashSet::new() };
    if job.extent == Extent::Ours {
        let items = if is_daily { daily::parse(path, &lines) } else { entry::places(path, &lines) };
        ours.extend(items.into_iter().filter(|item| is_ours(&item.hash)).flat_map(|item| item.lines));
    }
    let raw: Vec<(usize, &[u8])> = now.split_inclusive(|byte| *byte == b'\n').enumerate().collect();
    let mut changed = Vec::new();
    for run in raw.chunk_by(|a, b| ours.contains(&a.0) == ours.contains(&b.0)) {
        let bytes: Vec<u8> = run.iter().flat_map(|(_, line)| line.iter().copied()).collect();
        changed.extend(ours.contains(&run[0].0).then(|| job.blot.bytes(&bytes)).flatten().unwrap_or(bytes));
    }
    Some(changed).filter(|changed| changed != bytes)
}

/// For a file in the home, or its copy in a backup.
pub fn changed_in_the_home(store: &Store, job: &Job, path: &Path, bytes: &[u8]) -> Option<Vec<u8>> {
    let is_in = |name: &str| path.starts_with(store.home.path(name));
    match path.extension().unwrap_or_default().to_string_lossy().as_ref() {
        "md" if is_in("workspaces") => changed_markdown(job, path, bytes, |_| true),
        "log" | "old" => job.blot.bytes(bytes),
        "json" if is_in("spool") => job.blot.json(str::from_utf8(bytes).ok()?).map(String::into_bytes),
        // A snapshot is there to show a file of the user's as it was.
        _ if is_in("snapshots") && job.extent != Extent::Ours && !path.ends_with("manifest.json") => {
            job.blot.bytes(bytes)
        }
        _ => None,
    }
}

pub fn left_by_a_merge(cx: Cx, job: &Job, found: &mut Found) {
    for path in [mirror::learnings_files(cx), mirror::daily_files(cx)].concat() {
        rewrite(cx.store, job, &path, found, |bytes| changed_markdown(job, &path, bytes, |_| false));
    }
}

pub fn in_the_home(store: &Store, job: &Job, found: &mut Found) {
    let mut names = vec!["snapshots", "spool", "hook.log", "hook.log.old", "dashboard.log", "service.log"];
    // It may hold the files of workspaces that a lost database knew.
    names.extend((job.extent == Extent::Everything).then_some("workspaces"));
    let all = names.into_iter().flat_map(|name| walkdir::WalkDir::new(store.home.path(name))).flatten();
    for file in all.filter(|file| file.file_type().is_file()) {
        if !found.places.contains_key(&file.path().display().to_string()) && files::read(file.path()).is_ok() {
            rewrite(store, job, file.path(), found, |bytes| changed_in_the_home(store, job, file.path(), bytes));
        }
    }
}

pub fn in_workspace(cx: Cx, job: &Job, found: &mut Found) -> Result<()> {
    let _no_new_entries = Writer::open(cx)?;
    let sql = "SELECT source_hash FROM items WHERE workspace = ? AND (key IN (SELECT item FROM written) OR content ->> 'source' = 'observed')";
    let ours: HashSet<String> = cx.db.column(sql, [cx.ws.id])?.into_iter().collect();
    let vouched = Item::vouched_for(cx)?;
    let mut is_changed = false;
    for path in [mirror::learnings_files(cx), mirror::daily_files(cx)].concat() {
        let is_ours = |hash: &str| ours.contains(hash) || path.starts_with(&cx.ws.shelf);
        is_changed |= rewrite(cx.store, job, &path, found, |bytes| changed_markdown(job, &path, bytes, is_ours));
    }
    let hints = rule_sets::list_path(cx);
    if job.extent == Extent::Everything && rewrite(cx.store, job, &hints, found, |bytes| job.blot.bytes(bytes)) {
        witness::written_by_us(cx, &hints)?;
    }
    if is_changed {
        mirror::refresh(cx)?;
        cx.db.atomically(|| vouched.iter().try_for_each(|item| item.vouch(cx.db)))?;
        // A note has no id in its file, so one that was changed would pass for lost.
        cx.db.run("DELETE FROM written WHERE item IN (SELECT key FROM items WHERE workspace = ? AND kind = 'note' AND NOT present AND instr(content, '[REDACTED]') + instr(content, '[ERASED]'))", [cx.ws.id])?;
    }
    Ok(())
}

/// What a change in force put into its file changes along with its proposal, so that it can still be rolled back.
pub fn in_applied_changes(cx: Cx, job: &Job, found: &mut Found) -> Result<()> {
    for proposal in Proposal::all(cx)?.into_iter().filter(|proposal| proposal.status.is_in_force()) {
        let (path, old): (PathBuf, String) = match proposal.draft.change {
            Change::Patch { path, span, .. } => (path, span.new),
            Change::Create { path, content, .. } => (path, content),
            Change::Instruction { path, text } => (path, block::line(&text)),
            Change::Rule(rule) => (rule_sets::list_path(cx), block::line(&rule.describe())),
            Change::Memory { .. } | Change::Saying { .. } => continue,
        };
        let Some(new) = job.blot.text(&old).filter(|_| cx.ws.check_link(&path).is_ok()) else { continue };
        let replaced = |bytes: &[u8]| {
            let at = memchr::memmem::find(bytes, old.as_bytes())?;
            Some([&bytes[..at], new.as_bytes(), &bytes[at + old.len()..]].concat())
        };
        if rewrite(cx.store, job, &path, found, replaced) {
            witness::written_by_us(cx, &path)?;
        }
    }
    Ok(())
}

/// It cannot be queried, and is kept for rescue, so the text is overwritten in place and nothing moves.
pub fn in_a_corrupt_database(path: &Path, job: &Job, found: &mut Found) {
    for path in [path.to_owned(), format!("{}-wal", path.display()).into()].into_iter().filter(|path| path.exists()) {
        let overwrite = || {
            let mut bytes = std::fs::read(&path)?;
            let mut count = 0;
            for run in bytes.split_mut(|byte| *byte < b' ' || *byte == b'"').filter(|run| run.len() >= 4) {
                if let Some(changed) = job.blot.bytes(run) {
                    let start = run.iter().zip(&changed).take_while(|(a, b)| a == b).count();
                    let end = run.len()
                        - run[start..].iter().rev().zip(changed.iter().rev()).take_while(|(a, b)| a == b).count();
                    run[start..end].fill(b'x');
                    count += 1;
                }
            }
            found.add(path.display(), count);
            if count > 0 && !job.is_dry {
                std::io::Write::write_all(&mut std::fs::File::options().write(true).open(&path)?, &bytes)?;
            }
            std::io::Result::Ok(())
        };
        if let Err(error) = { overwrite }() {
            found.warnings.push(format!("{} may still hold the text: {error}", path.display()));
        }
    }
}
