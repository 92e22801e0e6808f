//! Decides from observed uses whether a change helped, allowing for noise. Pure arithmetic.

#[cfg(test)]
mod simulation;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use statrs::distribution::{ContinuousCDF, StudentsT};
use statrs::function::beta::ln_beta;

/// A trial ends at this many uses.
pub const MOST_USES: usize = 40;
/// No verdict comes sooner, so that one unlucky use decides nothing.
const FEWEST_USES: usize = 5;
const BASELINE_USES: usize = 100;
/// The failures that prompted a change are at most this many.
const PROMPTING_FAILURES: usize = 5;
/// A change in time or cost below this factor is not worth acting on, however sure.
const NOTICEABLE: f64 = 1.1;

/// The chances at which a verdict falls. The early ones are strict since they are tried after every use.
struct Thresholds {
    keep: f64,
    revert: f64,
    effort: f64,
}

const EARLY: Thresholds = Thresholds { keep: 0.985, revert: 0.03, effort: 0.9995 };
const FINAL: Thresholds = Thresholds { keep: 0.95, revert: 0.15, effort: 0.995 };

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Use {
    pub passed: bool,
    pub duration: Option<f64>,
    pub cost: Option<f64>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Measure {
    Precision,
    Time,
    Cost,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Verdict {
    Gain(Measure),
    Loss(Measure),
    NoEffect,
    TooEarly,
}

#[derive(Debug, Clone, Copy, Serialize, JsonSchema)]
pub struct Comparison {
    pub uses_before: usize,
    pub passes_before: usize,
    pub uses_after: usize,
    pub passes_after: usize,
    /// The chance that the true pass rate is higher after the change.
    pub chance_better: f64,
    pub time: Option<Shift>,
    pub cost: Option<Shift>,
}

#[derive(Debug, Clone, Copy, Serialize, JsonSchema)]
pub struct Shift {
    /// The typical value after the change, over that before.
    pub ratio: f64,
    pub chance_higher: f64,
}

/// The uses before a change that prompted it, and that it is not compared with.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct LeftOut {
    pub passes: usize,
    pub failures: usize,
}

/// The uses before a change, oldest first, without the failures that prompted it.
///
/// Changes are proposed after bad luck, and keeping it would make any change look like a gain.
/// `cited` tells which uses the proposal gave as evidence.
pub fn baseline(mut uses: Vec<Use>, cited: &[bool]) -> (Vec<Use>, LeftOut) {
    let count = |uses: &[Use], passed| uses.iter().filter(|one| one.passed == passed).count();
    let (passes, failures) = (count(&uses, true), count(&uses, false));
    let run = uses.iter().rev().take_while(|one| !one.passed).count();
    if run >= 3 {
        // The pass that ends a short run was selected just as much as the run was.
        uses.truncate(uses.len().saturating_sub((run + 1).min(PROMPTING_FAILURES)));
    } else {
        let prompting: Vec<usize> =
            (0..uses.len()).rev().filter(|at| !uses[*at].passed && cited.get(*at) == Some(&true)).take(3).collect();
        for at in prompting {
            uses.remove(at);
        }
    }
    let left_out = LeftOut { passes: passes - count(&uses, true), failures: failures - count(&uses, false) };
    (uses.split_off(uses.len().saturating_sub(BASELINE_USES)), left_out)
}

impl Comparison {
    pub fn of(before: &[Use], after: &[Use]) -> Self {
        let passes = |uses: &[Use]| uses.iter().filter(|one| one.passed).count();
        let shift = |value: fn(&Use) -> Option<f64>| {
            // Durations and costs spread by factors, so their logarithms are compared.
            let [before, after] = [before, after].map(|uses| {
                uses.iter().filter_map(value).filter(|value| *value > 0.0).map(f64::ln).collect::<Vec<_>>()
            });
            let enough = before.len().min(after.len()) >= FEWEST_USES;
            enough.then(|| Shift {
                ratio: (mean(&after) - mean(&before)).exp(),
                chance_higher: chance_of_higher_mean(&before, &after, 0.05),
            })
        };
        let (passes_before, passes_after) = (passes(before), passes(after));
        Self {
            uses_before: before.len(),
            passes_before,
            uses_after: after.len(),
            passes_after,
            chance_better: chance_of_higher_rate(
                (passes_before, before.len() - passes_before),
                (passes_after, after.len() - passes_after),
            ),
            time: shift(|one| one.duration),
            cost: shift(|one| one.cost),
        }
    }

    /// The ratchet: any credible loss reverts, and a gain counts only without one.
    pub fn verdict(&self, out_of_time: bool) -> Verdict {
        let ended = out_of_time || self.uses_after >= MOST_USES;
        let undecided = if ended { Verdict::NoEffect } else { Verdict::TooEarly };
        if self.uses_after < FEWEST_USES {
            return undecided;
        }
        let limit = if self.uses_after >= MOST_USES { FINAL } else { EARLY };
        let efforts = || {
            [(Measure::Time, self.time), (Measure::Cost, self.cost)]
                .into_iter()
                .filter_map(|(measure, shift)| Some((measure, shift?)))
        };
        let worse = |chance: f64| {
            efforts()
                .find(|(_, shift)| shift.chance_higher > chance && shift.ratio > NOTICEABLE)
                .map(|(measure, _)| measure)
        };
        // With no uses before, the comparison is only with a guess.
        let has_baseline = self.uses_before > 0;
        if self.chance_better < limit.revert {
            Verdict::Loss(Measure::Precision)
        } else if let Some(measure) = worse(limit.effort) {
            Verdict::Loss(measure)
        } else if has_baseline && self.chance_better > limit.keep && (ended || worse(0.95).is_none()) {
            Verdict::Gain(Measure::Precision)
        } else if let Some((measure, _)) = efforts()
            .find(|(_, shift)| ended && shift.chance_higher < 1.0 - EARLY.effort && shift.ratio < NOTICEABLE.recip())
        {
            Verdict::Gain(measure)
        } else {
            undecided
        }
    }
}

/// P(after > before) for two Beta posteriors from uniform priors, each given as passes and failures.
fn chance_of_higher_rate(before: (usize, usize), after: (usize, usize)) -> f64 {
    let (alpha, beta, beta_after) = (before.0 as f64 + 1.0, before.1 as f64 + 1.0, after.1 as f64 + 1.0);
    let mut term = (ln_beta(alpha, beta + beta_after) - ln_beta(alpha, beta)).exp();
    let mut sum = 0.0;
    for i in (0..=after.0).map(|i| i as f64) {
        sum += term;
        term *= (alpha + i) / (alpha + i + beta + beta_after) * (beta_after + i) / (i + 1.0);
    }
    sum
}

pub fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len() as f64
}

/// By Student's t with a pooled spread of at least `least_spread`. Each side needs two values.
pub fn chance_of_higher_mean(before: &[f64], after: &[f64], least_spread: f64) -> f64 {
    let squares = |values: &[f64]| {
        let centre = mean(values);
        values.iter().map(|value| (value - centre).powi(2)).sum::<f64>()
    };
    let (n, m) = (before.len() as f64, after.len() as f64);
    let spread = ((squares(before) + squares(after)) / (n + m - 2.0)).sqrt().max(least_spread);
    let t = (mean(after) - mean(before)) / (spread * (1.0 / n + 1.0 / m).sqrt());
    StudentsT::new(0.0, 1.0, n + m - 2.0).map_or(0.5, |distribution| distribution.cdf(t))
}

/// The owner's votes, as a Beta distribution that starts at α = β = 1.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Votes {
    pub good: u32,
    pub bad: u32,
    pub neutral: u32,
}

impl Votes {
    /// Whether to keep the change, once the votes settle it.
    pub fn verdict(self) -> Option<bool> {
        // Doubled, so that halves stay whole numbers.
        let (alpha, beta) = (2 + 2 * self.good + self.neutral, 2 + 2 * self.bad + self.neutral);
        match alpha + beta {
            ..10 => None,
            total if 10 * alpha >= 7 * total => Some(true),
            _ => (alpha < beta).then_some(false),
        }
    }
}
