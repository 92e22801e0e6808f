//! The mix of repairs, optimisations and new things among proposals, and the fixes that have been tried often enough.

use std::fmt;

use anyhow::{Context, Result, bail, ensure};
use chrono::TimeDelta;
use evolve_base::choice::choice;
use evolve_store::Cx;
use evolve_store::config::Strategy;
use evolve_store::database::Sql;
use evolve_store::ledger::{self, Act, Door};
use evolve_store::memory::{language, signals};
use rand::{Rng, RngExt};
use serde::Serialize;
use serde_json::json;

use super::proposal::Draft;
use super::{Case, Change, Proposal, Status, solidify};
use crate::observe::ToolCall;

choice!(Purpose { Repair = "repair", Optimize = "optimize", Innovate = "innovate" });

/// A rate over fewer outcomes than this says nothing.
const FEWEST_OUTCOMES: usize = 5;
/// The places for pending proposals, which the purposes share.
const QUEUE: u32 = 30;
/// A fix that was undone so often within [`LOOP_WINDOW`] is in a loop.
const LOOP_TRIES: usize = 3;
const LOOP_WINDOW: TimeDelta = TimeDelta::days(30);

impl Purpose {
    pub fn of(change: &Change, case: &Case) -> Self {
        match (&case.gene, change) {
            (Some(origin), _) => origin.category,
            (_, Change::Create { .. }) => Self::Innovate,
            (_, Change::Patch { .. }) => Self::Repair,
            (_, Change::Rule(rule)) if !rule.is_standing() => Self::Repair,
            _ if case.pattern.is_some() => Self::Repair,
            _ => Self::Optimize,
        }
    }
}

/// The strategy that holds now.
#[derive(Debug, Clone, Copy, Serialize)]
pub struct Mix {
    pub configured: Strategy,
    pub in_force: Strategy,
    /// Over the last 24 hours.
    pub failure_rate: Option<f64>,
}

impl Mix {
    pub fn now(cx: Cx) -> Result<Self> {
        let (configured, failure_rate) = (configured(cx)?, failure_rate(cx)?);
        let in_force = match (configured, failure_rate) {
            (Strategy::Adaptive, Some(rate)) if rate > 0.5 => Strategy::RepairOnly,
            (Strategy::Adaptive, Some(rate)) if rate > 0.3 => Strategy::Harden,
            (Strategy::Adaptive, _) => Strategy::Balanced,
            (fixed, _) => fixed,
        };
        Ok(Self { configured, in_force, failure_rate })
    }

    /// In per cent.
    pub fn share(self, purpose: Purpose) -> u32 {
        let [repair, optimize, innovate] = match self.in_force {
            Strategy::Adaptive | Strategy::Balanced => [20, 30, 50],
            Strategy::Innovate => [5, 15, 80],
            Strategy::Harden => [40, 40, 20],
            Strategy::RepairOnly => [80, 20, 0],
        };
        match purpose {
            Purpose::Repair => repair,
            Purpose::Optimize => optimize,
            Purpose::Innovate => innovate,
        }
    }

    /// The purposes that have a share, in a random order in which each comes first as often as its share says.
    pub fn draw_order(self, rng: &mut impl Rng) -> Vec<Purpose> {
        let mut keyed: Vec<(f64, Purpose)> = [Purpose::Repair, Purpose::Optimize, Purpose::Innovate]
            .into_iter()
            .filter(|purpose| self.share(*purpose) > 0)
            .map(|purpose| (rng.random::<f64>().ln() / f64::from(self.share(purpose)), purpose))
            .collect();
        keyed.sort_by(|a, b| b.0.total_cmp(&a.0));
        keyed.into_iter().map(|(_, purpose)| purpose).collect()
    }

    /// Fails, saying why, if the change is not to be proposed unasked now.
    pub fn admit(self, cx: Cx, door: Door, change: &Change, case: &Case) -> Result<()> {
        if let Some(tries) = repair_loop(cx, change, case)? {
            report_loop(cx, door, &tries)?;
            bail!("stopped as a repair loop: {} had to be undone", ids(&tries));
        }
        let purpose = Purpose::of(change, case);
        let places = (QUEUE * self.share(purpose)).div_ceil(100) as usize;
        ensure!(places > 0, "held back: the strategy is {self}, which has no share for `{purpose}`");
        let is_alike =
            |Draft { change, case, .. }: &Draft| !change.is_a_saying() && Purpose::of(change, case) == purpose;
        let pending = Proposal::with_status(cx, Status::Pending)?.iter().filter(|other| is_alike(&other.draft)).count();
        ensure!(pending < places, "held back: {pending} `{purpose}` proposals are pending, all that {self} allows");
        Ok(())
    }
}

impl fmt::Display for Mix {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}", self.in_force)?;
        match (self.configured, self.failure_rate) {
            (Strategy::Adaptive, Some(rate)) => write!(f, " (adaptive, {:.0}% failed in 24 hours)", 100.0 * rate),
            (Strategy::Adaptive, None) => f.write_str(" (adaptive)"),
            _ => Ok(()),
        }
    }
}

fn configured(cx: Cx) -> Result<Strategy> {
    match std::env::var("EVOLVE_STRATEGY").ok().filter(|word| !word.trim().is_empty()) {
        Some(word) => Strategy::parse(&word.trim().to_lowercase().replace('_', "-")).with_context(|| {
            format!("EVOLVE_STRATEGY is {word:?}; it must be adaptive, balanced, innovate, harden or repair-only")
        }),
        None => Ok(cx.store.config().evolution.strategy.unwrap_or(Strategy::Adaptive)),
    }
}

/// The worse of the calls' and the skills' rate. Pooled, the many calls would drown the few signals.
fn failure_rate(cx: Cx) -> Result<Option<f64>> {
    let day = cx.now() - TimeDelta::days(1)..cx.now() + TimeDelta::seconds(1);
    let calls = ToolCall::passes(cx, &day)?;
    let uses = signals::during(cx, day)?;
    let outcomes: [Vec<bool>; 2] = [calls, uses.iter().filter_map(signals::Signal::passed).collect()];
    let rate = |passed: &Vec<bool>| passed.iter().filter(|passed| !**passed).count() as f64 / passed.len() as f64;
    Ok(outcomes.iter().filter(|passed| passed.len() >= FEWEST_OUTCOMES).map(rate).reduce(f64::max))
}

/// The earlier tries, if this fix keeps being applied and undone.
pub(super) fn repair_loop(cx: Cx, change: &Change, case: &Case) -> Result<Option<Vec<Proposal>>> {
    let undone = "workspace = ? AND status IN ('failed', 'reverted') AND changed > ?";
    let mut tries = Proposal::select(cx.db, undone, (cx.ws.id, cx.now() - LOOP_WINDOW))?;
    tries.retain(|tried| match (&case.gene, &tried.draft.case.gene) {
        // A new version is another fix, though only its validation may differ.
        (Some(own), Some(other)) if own.version != other.version => false,
        _ => tried.draft.change == *change || (case.topic.is_some() && tried.draft.case.topic == case.topic),
    });
    Ok((tries.len() >= LOOP_TRIES).then_some(tries))
}

/// Once for each loop, in the ledger and the chat.
fn report_loop(cx: Cx, door: Door, tries: &[Proposal]) -> Result<()> {
    let last = &tries[tries.len() - 1];
    cx.db.atomically(|| {
        if ledger::after(cx, 0)?.iter().any(|known| known.event == Act::RepairLoopStopped && known.subject == last.id())
        {
            return Ok(());
        }
        ledger::record(cx, door, Act::RepairLoopStopped, &last.id(), json!({"tries": ids(tries)}))?;
        let title = language(cx)?.pick("A fix keeps failing and is no longer proposed", "一项修复反复失败，不再提出");
        solidify::tell(cx, last, title, &ids(tries))
    })
}

fn ids(proposals: &[Proposal]) -> String {
    proposals.iter().map(Proposal::id).collect::<Vec<_>>().join(", ")
}

#[cfg(test)]
mod tests {
    use rand::SeedableRng;

    use super::*;

    #[test]
    fn each_purpose_comes_first_as_often_as_its_share() {
        let mut rng = rand::rngs::StdRng::seed_from_u64(1);
        for (in_force, shares) in [
            (Strategy::Balanced, [20, 30, 50]),
            (Strategy::Innovate, [5, 15, 80]),
            (Strategy::Harden, [40, 40, 20]),
            (Strategy::RepairOnly, [80, 20, 0]),
        ] {
            let mix = Mix { configured: in_force, in_force, failure_rate: None };
            let mut firsts = [0_u32; 3];
            (0..10_000).for_each(|_| firsts[mix.draw_order(&mut rng)[0] as usize] += 1);
            assert!(firsts.iter().zip(shares).all(|(seen, share)| seen.abs_diff(100 * share) < 200), "{firsts:?}");
        }
    }
}
