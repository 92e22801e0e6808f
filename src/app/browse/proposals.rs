//! Proposals with their evidence, and how sure a trial's figures are.

use std::ops::RangeInclusive;

use anyhow::{Result, ensure};
use evolve_store::Cx;
use statrs::distribution::{Beta, ContinuousCDF};

use crate::change::evidence::{self, Evidence};
use crate::change::{Proposal, Status, Summary, evaluate, modify};

/// The chance that a true pass rate lies in its [`plausible_rates`].
pub const CREDIBILITY: f64 = 0.9;

pub struct Dossier {
    pub summary: Summary,
    /// Each cited id, and what it stands for if that is still known.
    pub evidence: Vec<(String, Option<Evidence>)>,
    pub editable_text: String,
    /// Those of the lesson that it was made from.
    pub episodes: Vec<crate::observe::learning::episodes::Shown>,
    /// An evaluator has yet to measure it.
    pub awaits_evaluation: bool,
}

/// Newest first.
pub fn all(cx: Cx) -> Result<Vec<Summary>> {
    Proposal::all(cx)?.iter().rev().map(|proposal| Summary::of(cx, proposal)).collect()
}

/// The proposal, which must be one of this workspace.
pub fn own(cx: Cx, id: &str) -> Result<Proposal> {
    let proposal = Proposal::by_id(cx.db, id)?;
    ensure!(proposal.workspace == cx.ws.id, "{} belongs to another workspace", proposal.id());
    Ok(proposal)
}

pub fn dossier(cx: Cx, id: &str) -> Result<Dossier> {
    let proposal = own(cx, id)?;
    let episodes = evidence::episodes(cx, &proposal.draft.case)?;
    // The episodes show those calls, and what came of them.
    let cited = proposal
        .draft
        .case
        .evidence
        .iter()
        .filter(|id| episodes.is_empty() || !id.starts_with("call-"))
        .map(|id| Ok((id.clone(), evidence::find(cx, id)?)));
    Ok(Dossier {
        summary: Summary::of(cx, &proposal)?,
        evidence: cited.collect::<Result<_>>()?,
        editable_text: modify::editable_text(&proposal),
        episodes,
        awaits_evaluation: awaits_evaluation(cx, &proposal),
    })
}

pub fn awaits_evaluation(cx: Cx, proposal: &Proposal) -> bool {
    proposal.status == Status::Pending
        && proposal.history.evaluation.is_none()
        && evaluate::applies_to(cx, &proposal.draft.change)
}

/// The central credible interval of a pass rate, from the uniform prior that trials are judged with.
pub fn plausible_rates(passes: usize, uses: usize) -> RangeInclusive<f64> {
    let tail = (1.0 - CREDIBILITY) / 2.0;
    Beta::new(passes as f64 + 1.0, (uses - passes) as f64 + 1.0)
        .map_or(0.0..=1.0, |posterior| posterior.inverse_cdf(tail)..=posterior.inverse_cdf(1.0 - tail))
}
