//! Proposals with their evidence, and how sure a trial's figures are.

use std::ops::RangeInclusive;

use anyhow::{Result, ensure};
use evolve_store::Cx;
use statrs::distribution::{Beta, ContinuousCDF};

use crate::change::evidence::{self, Evidence};
use crate::change::{Proposal, Summary, modify};

/// The chance that a true pass rate lies in its [`plausible_rates`].
pub const CREDIBILITY: f64 = 0.9;

pub struct Dossier {
    pub summary: Summary,
    /// Each cited id, and what it stands for if that is still known.
    pub evidence: Vec<(String, Option<Evidence>)>,
    pub editable_text: String,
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
    let cited = proposal.draft.case.evidence.iter().map(|id| Ok((id.clone(), evidence::find(cx, id)?)));
    Ok(Dossier {
        summary: Summary::of(cx, &proposal)?,
        evidence: cited.collect::<Result<_>>()?,
        editable_text: modify::editable_text(&proposal),
    })
}

/// The central credible interval of a pass rate, from the uniform prior that trials are judged with.
pub fn plausible_rates(passes: usize, uses: usize) -> RangeInclusive<f64> {
    let tail = (1.0 - CREDIBILITY) / 2.0;
    Beta::new(passes as f64 + 1.0, (uses - passes) as f64 + 1.0)
        .map_or(0.0..=1.0, |posterior| posterior.inverse_cdf(tail)..=posterior.inverse_cdf(1.0 - tail))
}
