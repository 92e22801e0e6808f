//! Picks the next change to try by Thompson sampling, which favours strong cases without starving the others.

use anyhow::Result;
use evolve_store::Cx;
use rand::Rng;
use rand_distr::{Beta, Distribution};
use serde::Serialize;

use super::strategy::{self, Mix, Purpose};
use super::{Proposal, Status, evidence, queue};

/// More evidence than this adds nothing, so that a long list cannot buy the draw.
const MOST_EVIDENCE: usize = 10;

#[derive(Debug, Serialize)]
pub struct Draw {
    pub id: String,
    pub title: String,
    pub purpose: Purpose,
    pub alpha: f64,
    pub beta: f64,
    pub draw: f64,
}

/// One draw for each pending proposal that could start now. The strategy draws which purpose comes first, and within
/// a purpose the highest draw does.
pub fn draw(cx: Cx, rng: &mut impl Rng) -> Result<Vec<Draw>> {
    let all = Proposal::all(cx)?;
    let mut draws = Vec::new();
    for candidate in all.iter().filter(|proposal| proposal.status == Status::Pending) {
        let (change, case) = (&candidate.draft.change, &candidate.draft.case);
        if queue::on_trial_for_same_skill(cx, candidate)?.is_some()
            || strategy::repair_loop(cx, change, case)?.is_some()
        {
            continue;
        }
        let fared = |status| {
            all.iter()
                .filter(|other| other.status == status && other.draft.change.kind() == candidate.draft.change.kind())
                .count() as f64
        };
        let (caught, disturbed) =
            case.backtest.as_ref().map_or((0, 0), |backtest| (backtest.failures_matched, backtest.successes_matched));
        let against = disturbed + evidence::marked_wrong(cx, &case.evidence)?.len();
        let support = evidence::find_all(cx, &case.evidence)?.len().max(caught);
        let alpha = 1.0 + support.min(MOST_EVIDENCE) as f64 / 2.0 + fared(Status::Kept);
        let beta =
            1.0 + against.min(MOST_EVIDENCE) as f64 / 2.0 + fared(Status::Reverted) + fared(Status::Rejected) / 2.0;
        draws.push(Draw {
            id: candidate.id(),
            title: case.title.clone(),
            purpose: Purpose::of(change, case),
            alpha,
            beta,
            draw: Beta::new(alpha, beta)?.sample(rng),
        });
    }
    draws.sort_by(|a, b| b.draw.total_cmp(&a.draw));
    let order = Mix::now(cx)?.draw_order(rng);
    draws.retain(|draw| order.contains(&draw.purpose));
    draws.sort_by_key(|draw| order.iter().position(|purpose| *purpose == draw.purpose));
    Ok(draws)
}
