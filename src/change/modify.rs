//! The owner's third answer to a proposal: other words, or a note that sends it back to the agent.

use anyhow::{Result, ensure};
use chrono::TimeDelta;
use evolve_base::{search_terms, text};
use evolve_learn::redact;
use evolve_store::Cx;
use evolve_store::database::Sql;
use evolve_store::ledger::Door;
use evolve_store::limits::{self, LINE, TEXT};
use evolve_store::memory::instruction::{self, Word};
use schemars::JsonSchema;
use serde::Serialize;

use super::propose::{self, Checked};
use super::rule::Rule;
use super::skill::Reach;
use super::{Case, Change, Proposal, Status, lock};

/// A note that no agent has answered for this long is no longer put before one.
const NOTE_LIFE: TimeDelta = TimeDelta::days(14);
/// Characters in a rule's message, an instruction or a memory.
const SENTENCE: usize = 1_000;

#[derive(Debug, Clone)]
pub enum Modification {
    /// Takes the place of [`editable_text`].
    Text(String),
    /// Tells the agent what to draft instead.
    Note(String),
}

/// A proposal that the owner sent back, and that waits for the agent's new draft.
#[derive(Debug, Serialize, JsonSchema)]
pub struct SentBack {
    pub proposal: String,
    pub note: String,
    /// The call that answers the note.
    pub next: String,
    pub old_string: Option<String>,
    pub draft: String,
}

/// The words that the change would add.
pub fn editable_text(proposal: &Proposal) -> String {
    match &proposal.draft.change {
        Change::Patch { span, .. } => span.new.replace("\r\n", "\n"),
        Change::Create { content, .. } => content.clone(),
        Change::Rule(rule) => rule.message.clone(),
        Change::Instruction { text, .. } | Change::Memory { text, .. } | Change::Saying(Word { text, .. }) => {
            text.clone()
        }
    }
}

/// Makes the pending proposal stale. Returns the new proposal for a text, and the old one for a note.
pub fn modify(cx: Cx, door: Door, id: &str, modification: Modification) -> Result<Proposal> {
    let _lock = lock::take(cx)?;
    let mut old = Proposal::by_id(cx.db, id)?;
    if let Some(done) = done_already(cx, &old, &modification)? {
        return Ok(done);
    }
    ensure!(old.status == Status::Pending, "{} is {}; only a pending proposal can be modified", old.id(), old.status);
    match modification {
        Modification::Text(words) => {
            let (checked, title) = reworded(cx, &old, &words)?;
            let rationale = format!("{}\nThe owner reworded {}.", old.draft.case.rationale, old.id());
            let case = Case { title, rationale, is_a_copy: true, ..old.draft.case.clone() };
            cx.db.atomically(|| {
                let new = propose::submit(cx, door, checked, case)?;
                old.advance(cx, door, Status::Stale, Some(format!("replaced by {}", new.id())))?;
                Ok(new)
            })
        }
        Modification::Note(note) => {
            let note = limits::required("note", &note, LINE)?;
            old.history.note = Some(note.clone());
            old.advance(cx, door, Status::Stale, Some(format!("sent back to the agent: {note}")))?;
            Ok(old)
        }
    }
}

/// What the same request gave just before, as after a double tap.
fn done_already(cx: Cx, old: &Proposal, modification: &Modification) -> Result<Option<Proposal>> {
    let successor = old.history.reason.as_deref().and_then(|reason| reason.strip_prefix("replaced by "));
    Ok(match (modification, successor) {
        (Modification::Note(note), _) => {
            (old.history.note.as_deref().map(str::trim) == Some(note.trim())).then(|| old.clone())
        }
        (Modification::Text(words), Some(id)) => Some(Proposal::by_id(cx.db, id)?).filter(|new| {
            new.status == Status::Pending && text::one_line(&editable_text(new)) == text::one_line(words)
        }),
        (Modification::Text(_), None) => None,
    })
}

/// The checked change with the owner's words, and a title that is true of it.
fn reworded(cx: Cx, old: &Proposal, words: &str) -> Result<(Checked, String)> {
    limits::required("text", words, TEXT)?;
    let passage = with_edges_of(&editable_text(old), &redact::mask(&words.replace("\r\n", "\n")));
    let sentence = || limits::required("text", words, SENTENCE).map(|sentence| text::one_line(&sentence));
    let (same_title, brief) = (old.draft.case.title.clone(), text::brief(&passage, 100));
    Ok(match old.draft.change.clone() {
        Change::Patch { skill, path, span } => (propose::patch(skill, path, &span.old, &passage)?, same_title),
        Change::Create { skill, .. } => {
            (propose::skill_change(cx, Reach::Workspace, &skill, "", &passage)?, same_title)
        }
        Change::Rule(rule) => {
            let title = format!("{}: {brief}", rule.action);
            (propose::rule(cx, Rule { message: sentence()?, ..rule })?, title)
        }
        Change::Instruction { path, .. } => (propose::instruction(cx, path, sentence()?)?, brief),
        Change::Memory { global, lesson, .. } => (propose::memory(sentence()?, global, lesson), brief),
        Change::Saying(word) => (
            propose::saying(Word {
                text: text::one_line(&limits::required("text", words, instruction::LONGEST)?),
                ..word
            }),
            brief,
        ),
    })
}

/// Chats trim a message, which would join a span to the lines around it.
fn with_edges_of(original: &str, words: &str) -> String {
    let lead = if words.starts_with(char::is_whitespace) {
        ""
    } else {
        &original[..original.len() - original.trim_start().len()]
    };
    let trail = if words.ends_with(char::is_whitespace) { "" } else { &original[original.trim_end().len()..] };
    [lead, words, trail].concat()
}

/// A rejection by button has no reason, so one can follow it.
pub fn explain_rejection(cx: Cx, id: &str, reason: &str) -> Result<Proposal> {
    let _lock = lock::take(cx)?;
    let mut proposal = Proposal::by_id(cx.db, id)?;
    ensure!(
        proposal.status == Status::Rejected && proposal.history.reason.is_none(),
        "{id} is {} already",
        proposal.status
    );
    proposal.history.reason = Some(limits::required("reason", reason, LINE)?);
    proposal.save(cx).map(|()| proposal)
}

/// The notes that still wait for a new draft, oldest first.
pub fn sent_back(cx: Cx) -> Result<Vec<SentBack>> {
    let waiting = with_notes(cx)?.into_iter().filter(|(_, redraft)| redraft.is_none());
    let describe = |(old, _): (Proposal, _)| SentBack {
        proposal: old.id(),
        next: match old.draft.change.skill() {
            Some((skill, _)) => format!("call propose_patch for the skill {skill}"),
            None if old.draft.change.is_a_saying() => "ask the owner how to word it, and call remember".to_owned(),
            None => "call propose_rule".to_owned(),
        },
        old_string: match &old.draft.change {
            Change::Patch { span, .. } => Some(span.old.clone()),
            _ => None,
        },
        draft: editable_text(&old),
        note: old.history.note.unwrap_or_default(),
    };
    Ok(waiting.map(describe).collect())
}

/// The proposals that answer a recent note.
pub fn redrafts(cx: Cx) -> Result<Vec<Proposal>> {
    Ok(with_notes(cx)?.into_iter().filter_map(|(_, redraft)| redraft).collect())
}

fn with_notes(cx: Cx) -> Result<Vec<(Proposal, Option<Proposal>)>> {
    let noted = "workspace = ? AND status = 'stale' AND history ->> 'note' IS NOT NULL AND changed > ?";
    let with_redraft = |old: Proposal| {
        let later = Proposal::select(
            cx.db,
            "workspace = ? AND number > ? AND created >= ?",
            (cx.ws.id, old.number, old.changed),
        )?;
        let redraft = later.into_iter().find(|new| answers(new, &old));
        Ok((old, redraft))
    };
    Proposal::select(cx.db, noted, (cx.ws.id, cx.now() - NOTE_LIFE))?.into_iter().map(with_redraft).collect()
}

/// A distilled proposal has a topic, and knows nothing of the note.
fn answers(new: &Proposal, old: &Proposal) -> bool {
    let same_matter = || match (&new.draft.change, &old.draft.change) {
        (Change::Rule(new), Change::Rule(old)) if new.test.is_some() && new.test == old.test => true,
        (Change::Rule(_), _) if old.draft.change.skill().is_none() => {
            let asked = format!("{} {}", editable_text(old), old.history.note.as_deref().unwrap_or_default());
            new.draft.case.evidence.iter().any(|id| old.draft.case.evidence.contains(id))
                || search_terms::likeness(&editable_text(new), &asked) >= 0.25
        }
        (new, old) => new.is_to_same_skill_as(old),
    };
    new.draft.case.topic.is_none() && !new.draft.case.is_a_copy && same_matter()
}
