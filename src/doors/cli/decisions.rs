//! The owner's commands on proposals.

use crate::app::known::Subject;
use crate::observe::learning::entries;
use anyhow::{Context, Result, ensure};
use evolve_base::text;
use evolve_store::config::Language;
use evolve_store::ledger::{self, Act};
use evolve_store::memory::entry::Writer;
use evolve_store::memory::{Item, language};
use evolve_store::{Cx, limits};
use serde_json::json;

use super::Shell;
use super::output::lines_or;
use crate::app::Operation;
use crate::change::decide::{self, Vote};
use crate::change::{Proposal, Summary, evidence, follow, rule_sets};
use crate::exchange::quarantine;

pub fn summaries(cx: Cx, proposals: &[Proposal]) -> Result<Vec<Summary>> {
    proposals.iter().map(|proposal| Summary::of(cx, proposal)).collect()
}

pub fn proposals(shell: &Shell, all: bool) -> Result<()> {
    let proposals = shell
        .read(all, |Operation { cx, door, .. }| {
            follow::lessons(cx, door)?;
            summaries(cx, &Proposal::all(cx)?)
        })?
        .all();
    let proposals: Vec<_> = proposals.into_iter().flatten().collect();
    shell.out.print(&json!({"proposals": proposals}), |_| lines_or(proposals.iter().map(row), "No proposals."))
}

pub fn row(proposal: &Summary) -> String {
    format!("{:<6} {:<9} {:<9} {}", proposal.id, proposal.kind, proposal.status, proposal.title)
}

pub fn row_with_reason(proposal: &Summary) -> String {
    let said = proposal.reason.clone().or_else(|| proposal.trial.as_ref().map(|trial| trial.describe(Language::En)));
    format!("{}{}", row(proposal), said.map(|said| format!("\n       {said}")).unwrap_or_default())
}

/// Everything that the owner needs to decide.
fn card(shell: &Shell, proposal: &Summary) -> Result<String> {
    let stored = Proposal::by_id(&*shell.app.store.connect()?, &proposal.id)?;
    let evidence = shell.call_in(stored.workspace, |op| evidence::in_words(op.cx, Language::En, &stored.draft.case))?;
    // Indented, so that an agent's text cannot pass for a line of the diff.
    let facts: String = proposal
        .facts(Language::En, &evidence)
        .iter()
        .map(|(label, value)| format!("{label}: {}\n", value.replace('\n', "\n    ")))
        .collect();
    Ok(format!("{}\n{facts}\n{}", row(proposal), proposal.diff.as_deref().unwrap_or_default()))
}

/// Runs an operation in the proposal's own workspace, and returns where the proposal stands after it.
pub(super) fn on_proposal(
    shell: &Shell,
    id: &str,
    operation: impl FnOnce(Operation) -> Result<Proposal>,
) -> Result<Summary> {
    let workspace = Proposal::by_id(&*shell.app.store.connect()?, id)?.workspace;
    shell.call_in(workspace, |op| Summary::of(op.cx, &operation(op)?))
}

fn decide(shell: &Shell, id: &str, decision: impl FnOnce(Operation) -> Result<Proposal>) -> Result<()> {
    // If the folder was renamed just now, this is how the proposal's file is found again.
    shell.visited()?;
    shell.out.print(&on_proposal(shell, id, decision)?, row_with_reason)
}

pub fn show(shell: &Shell, id: &str) -> Result<()> {
    let proposal = on_proposal(shell, id, |op| Proposal::by_id(op.cx.db, id))?;
    let card = card(shell, &proposal)?;
    shell.out.print(&proposal, |_| card)
}

/// Shows the proposal, asks unless `yes`, and approves it. `None` if the answer is no.
pub fn show_and_approve(shell: &Shell, id: &str, yes: bool) -> Result<Option<Summary>> {
    shell.out.tell(&card(shell, &on_proposal(shell, id, |op| decide::prepare(op.cx, op.door, id))?)?)?;
    let agreed = yes || shell.out.confirm("Apply this change?")?;
    agreed.then(|| on_proposal(shell, id, |op| decide::approve(op.cx, op.door, id))).transpose()
}

pub fn approve(shell: &Shell, id: &str, yes: bool) -> Result<()> {
    shell.out.print(
        &show_and_approve(shell, id, yes)?.with_context(|| format!("not approved; {id} is still pending"))?,
        row_with_reason,
    )
}

pub fn reject(shell: &Shell, id: &str, reason: Option<String>) -> Result<()> {
    if quarantine::is_id(id) {
        return super::sharing::reject(shell, id);
    }
    let reason = limits::optional("--reason", reason.as_deref(), limits::LINE)?;
    decide(shell, id, |op| decide::reject(op.cx, op.door, id, reason))
}

pub fn rollback(shell: &Shell, id: &str, reason: Option<String>) -> Result<()> {
    let reason = limits::optional("--reason", reason.as_deref(), limits::LINE)?;
    decide(shell, id, |op| decide::rollback(op.cx, op.door, id, reason))
}

pub fn keep(shell: &Shell, id: &str) -> Result<()> {
    decide(shell, id, |op| decide::keep(op.cx, op.door, id))
}

pub fn feedback(shell: &Shell, id: &str, vote: Vote) -> Result<()> {
    decide(shell, id, |op| decide::vote(op.cx, op.door, id, vote))
}

pub fn accept(shell: &Shell, id: &str) -> Result<()> {
    if quarantine::is_id(id) {
        return super::sharing::accept(shell, id);
    }
    shell.call_about(id, |Operation { cx, door, .. }, id| {
        let entry = match Subject::named(cx, "ID", id)? {
            Subject::Item(entry) => *entry,
            Subject::Lesson(card) => {
                ensure!(card.is_a_bypass && card.entry.is_none(), "{id} has no fix that waits to be accepted");
                entries::write(cx, &Writer::open(cx)?, &card, language(cx)?)?
            }
        };
        ensure!(entry.withheld_fix.is_some() || entry.from_repository, "{id} has no fix that waits to be accepted");
        entry.vouch(cx.db)?;
        entry.accept_fix(cx.db)?;
        ledger::record(
            cx,
            door,
            Act::FixAccepted,
            &entry.reference,
            json!({"fix_sha256": entry.withheld_fix.as_ref().map(text::sha256)}),
        )?;
        shell.out.print(&Item::by_key(cx.db, entry.key)?, |entry| {
            format!("{} is now recalled: {}", entry.reference, entry.content.fix().unwrap_or_default())
        })
    })
}

#[derive(serde::Serialize)]
struct Rules {
    workspace: String,
    rules: Vec<serde_json::Value>,
    versions: Vec<rule_sets::Version>,
    #[serde(skip)]
    lines: Vec<String>,
}

pub fn rules(shell: &Shell, restore: Option<u32>) -> Result<()> {
    restore.iter().try_for_each(|version| shell.call(|op| decide::restore_rules(op.cx, op.door, *version)))?;
    let is_outside = shell.visited()?.is_none();
    let found = shell.read(false, |Operation { cx, .. }| {
        let (active, versions) = (rule_sets::active(cx)?, rule_sets::versions(cx)?);
        let version = |version: &rule_sets::Version| {
            let until = version.until.map_or("now".to_owned(), |until| cx.ws.day_of(until).to_string());
            let score = version.mean_score.map_or("no sessions".to_owned(), |score| {
                format!("mean score {score:.2} in {} sessions", version.sessions)
            });
            let (since, proposals) = (cx.ws.day_of(version.since), version.proposals.join(", "));
            format!("Version {}: {since} to {until}, [{proposals}], {score}", version.version)
        };
        let lines = active.iter().map(|(id, rule)| format!("{id:<6} {}", rule.describe()));
        let lines = lines.chain(versions.iter().map(version)).collect();
        let rules = active.iter().map(|(id, rule)| json!({"id": id, "rule": rule})).collect();
        Ok(Rules { workspace: cx.ws.name.clone(), rules, versions, lines })
    })?;
    shell.out.print_each(is_outside, &found.all(), |found| {
        let heading = if is_outside { format!("Workspace {}\n", found.workspace) } else { String::new() };
        heading + &lines_or(found.lines.clone(), "No rules.")
    })
}
