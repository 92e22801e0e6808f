//! The card that tells the owner of a verdict, and what binds any card to its proposal.

use anyhow::Result;
use evolve_base::text;
use evolve_store::Cx;
use evolve_store::memory::language;

use super::{Proposal, Status};
use crate::chat::card::{Action, Face, Purpose, Subject};
use crate::chat::outbox;

pub fn subject(proposal: &Proposal) -> Subject {
    Subject {
        proposal: proposal.number,
        status: proposal.status.to_string(),
        diff_sha256: text::sha256(&proposal.draft.diff),
    }
}

/// A change that is in force can be rolled back from its notice.
pub(super) fn post(cx: Cx, proposal: &Proposal, title: &str, commands: &str) -> Result<()> {
    let actions = match proposal.status {
        Status::Trial if proposal.needs_the_owner() => vec![Action::Keep, Action::Rollback],
        Status::Trial | Status::Kept => vec![Action::Rollback],
        _ => Vec::new(),
    };
    let name = format!("{} {}", proposal.id(), proposal.draft.case.title);
    let face = Face {
        language: language(cx)?,
        title: format!("{title} · {}", cx.ws.name),
        facts: [name].into_iter().chain(proposal.history.reason.clone()).collect(),
        diff: None,
        actions,
        footer: commands.to_owned(),
    };
    outbox::post_card(cx, Purpose::Verdict, &subject(proposal), face)
}
