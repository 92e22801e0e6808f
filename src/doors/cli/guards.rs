//! The commands for the kill switch, the audit, and getting lost things back.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use evolve_base::{paths, text};
use evolve_store::Cx;
use evolve_store::database::{backup, damage};
use evolve_store::ledger::Door;
use evolve_store::memory::lost;
use serde_json::json;

use super::Shell;
use super::output::lines_or;
use crate::app::Operation;
use crate::audit::{self, witness};
use crate::change::lock;
use crate::safety;
use crate::upkeep::{erasure, restore, upgrade};

/// Repairs what a killed process left. Only a database that cannot be opened stops the command.
pub fn at_start(shell: &Shell, is_a_server: bool) -> Result<()> {
    let store = &shell.app.store;
    let is_empty = store.home.path("evolve.db").metadata().map_or(true, |file| file.len() == 0);
    if is_empty && damage::notice(&store.home).is_none() {
        if let Some(latest) = backup::latest(&store.home) {
            eprintln!("evolve: evolve.db is missing or empty; `evolve restore {}` brings it back", latest.display());
        }
        return Ok(());
    }
    store.connect()?;
    // A server's keeper does it, so that the handshake does not wait.
    if !is_a_server {
        upgrade::finish(store)
            .unwrap_or_else(|error| vec![format!("{error:#}")])
            .iter()
            .for_each(|problem| eprintln!("evolve: {problem}"));
    }
    let unrepaired = lock::recover(store)
        .err()
        .map(|error| format!("cannot repair an interrupted write: {:#}", store.explain(error)));
    for warning in unrepaired.into_iter().chain(damage::notice(&store.home)) {
        eprintln!("evolve: {warning}");
    }
    Ok(())
}

pub fn switch(shell: &Shell, turn: fn(Cx, Door) -> Result<()>) -> Result<()> {
    let status = shell
        .call_anywhere(|Operation { cx, door, .. }| turn(cx, door).and_then(|()| safety::status(cx.store, cx.db)))?;
    shell.out.print(&status, |status| format!("evolve is {status}."))
}

pub fn verify(shell: &Shell, tip: Option<&str>) -> Result<()> {
    ensure!(tip.is_none_or(|tip| tip.len() >= 8), "--tip needs at least 8 digits of the hash");
    let store = &shell.app.store;
    let verification = audit::verify(store, &*store.connect()?, tip)?;
    shell.out.print(&verification, |found| {
        let ledger = found.ok.then(|| format!("The ledger's {} records are intact. Tip: {}", found.records, found.tip));
        let files =
            found.changed_outside.iter().map(|path| format!("Changed outside the pipeline: {}", path.display()));
        ledger.into_iter().chain(found.problems.clone()).chain(files).collect::<Vec<_>>().join("\n")
    })?;
    ensure!(verification.ok, "{}", verification.problems.join("; "));
    Ok(())
}

pub fn prove(shell: &Shell, file: &Path) -> Result<()> {
    let proof = shell.read(false, |op| Ok(witness::prove(op.cx, file)))?.only(&file.to_string_lossy())?;
    shell.out.print(&proof, |proof| {
        format!(
            "Witnessed {} with SHA-256 {}\n{} steps to the root {}\nunder the tip {}",
            proof.witnessed.format("%F %T UTC"),
            proof.sha256,
            proof.steps.len(),
            proof.root,
            proof.tip
        )
    })?;
    ensure!(proof.included, "{} has changed since that witness", file.display());
    Ok(())
}

pub fn backup(shell: &Shell, file: Option<PathBuf>) -> Result<()> {
    let store = &shell.app.store;
    let usual = backup::usual_path(&store.home, store.clock.now(), "manual")?;
    let path = match file.as_deref().map(paths::resolve) {
        Some(folder) if folder.is_dir() => folder.join(usual.file_name().unwrap_or_default()),
        file => file.unwrap_or(usual),
    };
    backup::make(&store.home, &*store.connect()?, &path)?;
    shell.out.print(&json!({"path": path}), |_| format!("Backed up to {}", path.display()))
}

pub fn restore(shell: &Shell, file: Option<&Path>) -> Result<()> {
    let restored = restore::restore(&shell.app.store, shell.door(), file.map(paths::resolve).as_deref())?;
    shell.out.print(&restored, |done| {
        let places =
            format!("Restored {}\nWhat it replaced is in {}", done.restored.display(), done.previous.display());
        [&[places], &done.warnings[..]].concat().join("\n")
    })
}

pub fn erase(shell: &Shell, text: Option<String>, session: Option<String>, yes: bool) -> Result<()> {
    let (store, out) = (&shell.app.store, shell.out);
    let run = |is_dry| match &session {
        Some(id) => erasure::session(store, shell.door(), id, is_dry),
        None => erasure::text(store, shell.door(), text.as_deref().unwrap_or_default(), is_dry),
    };
    let describe = |found: &crate::upkeep::erase::Found| {
        lines_or(found.places.iter().map(|(place, count)| format!("{count:>5}  {place}")), "evolve keeps it nowhere.")
    };
    if !yes {
        let found = run(true)?;
        out.tell(&describe(&found))?;
        ensure!(
            out.confirm(if found.places.is_empty() { "Keep it from being recorded?" } else { "Erase it for good?" })?,
            "nothing was erased"
        );
    }
    let found = run(false)?;
    out.warn(&found.warnings);
    out.print(&found, |found| {
        let places = if yes { describe(found) + "\n" } else { String::new() };
        places
            + "Erased. The hosts' own transcripts, git's history and messages that were sent are out of evolve's reach."
    })
}

pub fn recover(shell: &Shell, ids: &[String]) -> Result<()> {
    let items = match ids {
        [] => Vec::from_iter(shell.read(false, |op| lost::recover(op.cx, ids))?.all().into_iter().flatten()),
        _ => shell.call_anywhere(|op| lost::recover(op.cx, ids))?,
    };
    let rows = items.iter().map(|item| format!("Put back {} {}", item.label(), text::brief(&item.content.summary, 80)));
    shell.out.print(&json!({"recovered": items}), |_| lines_or(rows, "Nothing that evolve wrote is missing."))
}
