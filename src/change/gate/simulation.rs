//! Seeded trials through the real gate, judged after every use. `--nocapture` prints the figures.

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use rand_distr::{Distribution, StandardNormal};

use super::*;

const RUNS: usize = 1_000;

struct Case {
    before: f64,
    after: f64,
    slowdown: f64,
    /// The change is proposed at the moment that so many failures have come in a row.
    after_failures: usize,
}

fn case(before: f64, after: f64) -> Case {
    Case { before, after, slowdown: 1.0, after_failures: 0 }
}

fn draw(rng: &mut StdRng, rate: f64, slowdown: f64) -> Use {
    let mut log_normal = || Some((0.5 * Distribution::<f64>::sample(&StandardNormal, rng)).exp());
    let (duration, cost) = (log_normal().map(|value| value * slowdown), log_normal());
    Use { passed: rng.random_bool(rate), duration, cost }
}

/// The shares of runs that were kept and reverted.
fn simulate(case: Case) -> (f64, f64) {
    let mut rng = StdRng::seed_from_u64(2026);
    let (mut kept, mut reverted) = (0.0, 0.0);
    for _ in 0..RUNS {
        let mut history = Vec::new();
        while history.len() < 40 || history.iter().rev().take(case.after_failures).any(|one: &Use| one.passed) {
            history.push(draw(&mut rng, case.before, 1.0));
        }
        let before = baseline(history.split_off(history.len() - 40), &[]).0;
        let after: Vec<Use> = (0..MOST_USES).map(|_| draw(&mut rng, case.after, case.slowdown)).collect();
        match (1..=MOST_USES)
            .map(|uses| Comparison::of(&before, &after[..uses]).verdict(false))
            .find(|verdict| *verdict != Verdict::TooEarly)
        {
            Some(Verdict::Gain(_)) => kept += 1.0,
            Some(Verdict::Loss(_)) => reverted += 1.0,
            _ => {}
        }
    }
    let (kept, reverted) = (100.0 * kept / RUNS as f64, 100.0 * reverted / RUNS as f64);
    let Case { before, after, slowdown, after_failures } = case;
    println!(
        "{before} to {after}, duration x{slowdown}, after {after_failures} failures: kept {kept}%, reverted {reverted}%"
    );
    (kept, reverted)
}

#[test]
fn a_harmful_change_is_reverted() {
    for (kept, reverted) in [case(0.8, 0.5), case(0.95, 0.7)].map(simulate) {
        assert!(reverted >= 95.0 && kept <= 1.0);
    }
}

#[test]
fn a_helpful_change_is_kept() {
    for (kept, reverted) in [case(0.5, 0.8), case(0.2, 0.5)].map(simulate) {
        assert!(kept >= 85.0 && reverted <= 5.0);
    }
}

#[test]
fn no_change_is_seldom_called_a_gain_even_after_bad_luck() {
    for (kept, reverted) in [0, 3, 5].map(|after_failures| simulate(Case { after_failures, ..case(0.7, 0.7) })) {
        assert!(kept <= 10.0 && reverted <= 25.0);
    }
}

#[test]
fn a_change_that_doubles_the_time_is_reverted() {
    for (_, reverted) in [case(0.7, 0.7), case(0.5, 0.8)].map(|case| simulate(Case { slowdown: 2.0, ..case })) {
        assert!(reverted >= 90.0);
    }
}

#[test]
fn votes_settle_at_the_stated_means() {
    let verdicts = [(2, 0, 0), (3, 0, 0), (2, 0, 1), (2, 1, 0), (0, 0, 3), (1, 2, 0), (0, 1, 2)]
        .map(|(good, bad, neutral)| Votes { good, bad, neutral }.verdict());
    assert_eq!(verdicts, [None, Some(true), Some(true), None, None, Some(false), Some(false)]);
}
