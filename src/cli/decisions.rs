//! The owner's commands on proposals.

use anyhow::{Result, ensure};
use serde_json::json;

use super::Shell;
use super::output::lines_or;
use crate::app::{self, Call};
use crate::change::{Proposal, Summary, decide};
use crate::limits;

pub fn status(shell: &Shell, args: app::status::Args, all: bool) -> Result<()> {
    let overviews = shell.call_each(all, |call| app::status::status(call, args.clone()))?;
    shell.out.print_each(all, &overviews, |overview| overview.workspace.clone())
}

pub fn proposals(shell: &Shell, all: bool) -> Result<()> {
    let proposals: Vec<Summary> =
        shell.call_each(all, |call| Proposal::all(call.cx))?.concat().iter().map(Proposal::summary).collect();
    shell.out.print(&json!({"proposals": proposals}), |_| lines_or(proposals.iter().map(row), "No proposals."))
}

pub fn row(proposal: &Summary) -> String {
    format!("{:<6} {:<9} {:<9} {}", proposal.id, proposal.kind, proposal.status, proposal.title)
}

/// Everything that the owner needs to decide.
pub fn card(proposal: &Summary) -> String {
    let facts = [
        ("Why", Some(proposal.rationale.clone())),
        ("Evidence", Some(proposal.evidence.join(", "))),
        ("Expected effect", proposal.expected_impact.clone()),
        ("Risk", proposal.risk.clone()),
        ("Added tokens", Some(proposal.added_tokens.to_string())),
        ("Reason", proposal.reason.clone()),
    ];
    // Indented, so that an agent's text cannot pass for a line of the diff.
    let facts = facts.into_iter().filter_map(|(label, value)| {
        Some(format!("{label}: {}\n", value.filter(|value| !value.is_empty())?.replace('\n', "\n    ")))
    });
    format!("{}\n{}\n{}", row(proposal), facts.collect::<String>(), proposal.diff.as_deref().unwrap_or_default())
}

fn find(shell: &Shell, id: &str) -> Result<Proposal> {
    Proposal::by_id(&*shell.app.env.store.connect()?, id)
}

pub fn show(shell: &Shell, id: &str) -> Result<()> {
    shell.out.print(&find(shell, id)?.summary(), card)
}

/// Runs a decision in the proposal's own workspace, and prints where the proposal stands after it.
pub fn decide(shell: &Shell, id: &str, decision: impl FnOnce(Call) -> Result<Proposal>) -> Result<()> {
    let decided = shell.call_in(find(shell, id)?.workspace, decision)?;
    shell.out.print(&decided.summary(), |summary| {
        format!("{}\n{}", row(summary), summary.reason.as_deref().unwrap_or_default())
    })
}

pub fn approve(shell: &Shell, id: &str, yes: bool) -> Result<()> {
    let proposal = find(shell, id)?;
    decide::check_open(&proposal)?;
    shell.out.tell(&card(&proposal.summary()))?;
    ensure!(yes || shell.out.confirm("Apply this change?")?, "not approved; {id} is still pending");
    decide(shell, id, |call| decide::approve(call.cx, call.door, id))
}

pub fn reject(shell: &Shell, id: &str, reason: Option<String>) -> Result<()> {
    let reason = limits::optional("--reason", reason.as_deref(), limits::LINE)?;
    decide(shell, id, |call| decide::reject(call.cx, call.door, id, reason))
}

pub fn rollback(shell: &Shell, id: &str) -> Result<()> {
    decide(shell, id, |call| decide::rollback(call.cx, call.door, id))
}
