//! Agents whose mistakes fade by themselves, and lessons whose true effect is known.

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use super::*;
use crate::observe::holdout::Draw;

const RUNS: u64 = 400;
const LESSONS: usize = 8;
/// Contexts in a run, and the share that is held out.
const SETTINGS: [(usize, f64); 4] = [(100, 0.2), (100, 0.5), (300, 0.1), (300, 0.3)];

/// The figures, and how many mistakes were truly prevented. A lesson that is told leaves `left` of its mistakes.
fn run(seed: u64, (contexts, share): (usize, f64), left: f64) -> (Figures, f64) {
    let mut rng = StdRng::seed_from_u64(seed);
    // For each: how often its job comes up, and how often it then goes wrong at first.
    let kinds: Vec<(f64, f64)> =
        (0..LESSONS).map(|_| (rng.random_range(0.1..0.7), rng.random_range(0.1..0.6))).collect();
    let record = || Record { before: Tally::default(), chances: Vec::new(), cost: Cost { calls: 2.0, minutes: 0.5 } };
    let (mut records, mut prevented): (Vec<Record>, f64) = ((0..LESSONS).map(|_| record()).collect(), 0.0);
    for context in 0..contexts {
        let faded = 0.25_f64.powf(context as f64 / contexts as f64);
        let (carelessness, is_held_out) = (rng.random_range(0.4..1.6), rng.random_bool(share));
        for (record, (comes_up, at_first)) in records.iter_mut().zip(&kinds) {
            if !rng.random_bool(*comes_up) {
                continue;
            }
            let (rate, is_learned) = (at_first * faded * carelessness, record.before.mistakes >= 2);
            let was_told = is_learned && !is_held_out;
            let made = rng.random_bool(if was_told { rate * left } else { rate });
            prevented += if was_told { rate * (1.0 - left) } else { 0.0 };
            if !is_learned {
                record.before = [record.before, Tally::of(made)].into_iter().sum();
            }
            let draw = is_learned.then_some(Draw { is_held_out, share });
            record.chances.push(Chance { at: Time::default(), context, made, was_told, draw });
        }
    }
    (figures(&records, Some(share), FEWEST.1), prevented)
}

fn share_of_runs(setting: (usize, f64), left: f64, holds: impl Fn(&Figures, f64) -> bool) -> f64 {
    let runs = (0..RUNS).map(|seed| run(seed, setting, left));
    runs.filter(|(figures, truth)| holds(figures, *truth)).count() as f64 / RUNS as f64
}

fn holdout_claims(figures: &Figures, _: f64) -> bool {
    figures.holdout.is_some_and(|holdout| holdout.verdict == Verdict::Saved)
}

#[test]
fn a_holdout_seldom_takes_fading_for_a_saving() {
    for setting in SETTINGS {
        let claimed = share_of_runs(setting, 1.0, holdout_claims);
        let without = share_of_runs(setting, 1.0, |figures, _| figures.before_and_since.verdict == Verdict::Saved);
        println!(
            "{setting:?}: the holdout claims a saving in {claimed:.3} of runs, and before and since in {without:.3}"
        );
        assert!(claimed <= 0.10 && without > claimed, "{setting:?}: {claimed}, {without}");
    }
}

#[test]
fn a_holdouts_interval_covers_a_halving() {
    for setting in SETTINGS {
        let covered = share_of_runs(setting, 0.5, |figures, truth| {
            let saved = figures.holdout.and_then(|holdout| holdout.saved);
            saved.is_some_and(|saved| (saved.mistakes.low..=saved.mistakes.high).contains(&truth))
        });
        let found = share_of_runs(setting, 0.5, holdout_claims);
        println!(
            "{setting:?}: the interval covers the truth in {covered:.3} of runs, and shows a saving in {found:.3}"
        );
        assert!(covered >= 0.85 && found > 0.25, "{setting:?}: {covered}, {found}");
    }
}
