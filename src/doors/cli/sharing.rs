//! The commands on genes, and on data going in and out.

use anyhow::Result;
use clap::Subcommand;
use serde_json::json;

use super::Shell;
use super::output::lines_or;
use crate::app::Operation;
use crate::change::Proposal;
use crate::change::genes::library::{self, Library};
use crate::change::genes::{self, SaveAs, Standing};
use crate::change::strategy::Mix;
use crate::exchange::quarantine::{self, Held};
use crate::exchange::{self, ExportArgs, ImportArgs};

#[derive(Subcommand)]
pub enum GenesAction {
    /// Save a kept change as a gene
    Save(SaveAs),
    /// Remove a gene or a capsule, or turn a built-in gene off
    Remove { id: String },
}

pub fn genes(shell: &Shell, action: Option<GenesAction>) -> Result<()> {
    match action {
        None => shell.call_anywhere(|op| list_genes(shell, op)),
        Some(GenesAction::Save(args)) => {
            let workspace = Proposal::by_id(&*shell.app.store.connect()?, &args.proposal)?.workspace;
            let gene = shell.call_in(workspace, |op| genes::save(op.cx, op.door, args))?;
            shell.out.print(&gene, |gene| format!("Saved {gene}"))
        }
        Some(GenesAction::Remove { id }) => {
            shell.call_anywhere(|op| library::remove(op.cx, op.door, &id))?;
            shell.out.print(&json!({"removed": id}), |_| format!("Removed {id}."))
        }
    }
}

fn list_genes(shell: &Shell, Operation { cx, .. }: Operation) -> Result<()> {
    let (mix, standings, events) = (Mix::now(cx)?, genes::standings(cx)?, genes::events(cx)?);
    let capsules = Library::load(cx)?.capsules;
    shell.out.print(&json!({"strategy": mix, "genes": standings, "capsules": capsules, "events": events}), |_| {
        let width = standings.iter().map(|standing| standing.gene.id.len()).max().unwrap_or(4);
        let row = |Standing { gene, score, sightings, settled_by, .. }: &Standing| {
            let settled = settled_by.as_ref().map(|settled| format!(" ({settled})")).unwrap_or_default();
            format!(
                "{:<width$}  {:>5.1}  {sightings:>4}  {:>6}  {:>6}  {}{settled}",
                gene.id, score.score, score.successes, score.failures, gene.name
            )
        };
        let head = [format!("Strategy: {mix}\n"), format!("{:<width$}  score  seen  worked  failed", "gene")];
        let lines = head.into_iter().chain(standings.iter().map(row)).chain(capsules.iter().map(ToString::to_string));
        let applied = (!events.is_empty()).then(|| "\nApplied here".to_owned());
        lines.chain(applied).chain(events.iter().map(ToString::to_string)).collect::<Vec<_>>().join("\n")
    })
}

pub fn export(shell: &Shell, args: ExportArgs) -> Result<()> {
    shell.out.print(&shell.call_anywhere(|op| exchange::export(op.cx, args))?, ToString::to_string)
}

pub fn import(shell: &Shell, args: ImportArgs) -> Result<()> {
    let imported = shell.call(|op| exchange::import(op.cx, op.door, args))?;
    shell.out.warn(&imported.skipped.iter().map(|why| format!("skipped {why}")).collect::<Vec<_>>());
    shell.out.warn(&imported.warnings);
    shell.out.print(&imported, ToString::to_string)
}

pub fn quarantine(shell: &Shell) -> Result<()> {
    let waiting = Vec::from_iter(shell.read(false, |op| quarantine::waiting(op.cx, None))?.all().into_iter().flatten());
    let describe = |some: &[Held]| {
        format!("From {}\n{}", some[0].source, some.iter().map(ToString::to_string).collect::<Vec<_>>().join("\n"))
    };
    shell.out.print(&json!({"quarantine": waiting}), |_| {
        lines_or(waiting.chunk_by(|a, b| a.source == b.source).map(describe), "Nothing is in quarantine.")
    })
}

pub fn accept(shell: &Shell, id: &str) -> Result<()> {
    decide(shell, id, "accepted", |op| quarantine::accept(op.cx, op.door, id))
}

pub fn reject(shell: &Shell, id: &str) -> Result<()> {
    decide(shell, id, "rejected", |op| quarantine::reject(op.cx, op.door, id))
}

fn decide(shell: &Shell, id: &str, verdict: &str, decision: impl FnOnce(Operation) -> Result<Vec<Held>>) -> Result<()> {
    let workspace = quarantine::workspace_of(&*shell.app.store.connect()?, id)?;
    let decided = shell.call_in(workspace, decision)?;
    let ids: Vec<&str> = decided.iter().map(|held| held.id.as_str()).collect();
    shell.out.print(&json!({verdict: decided}), |_| format!("{}: {verdict}", ids.join(", ")))
}
