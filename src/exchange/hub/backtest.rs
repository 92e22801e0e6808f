//! How what has arrived would have fared in a workspace's own history.

use std::collections::HashSet;

use anyhow::Result;
use evolve_learn::{Episode, Outcome, Verdict};
use evolve_store::Cx;

use super::record::Shared;
use crate::change::backtest;
use crate::observe::learning::{self, team};

/// Counted in sessions for a lesson, and in calls for a rule.
#[derive(Debug, Clone, Copy, Default)]
pub struct Counts {
    /// Its mistake was made.
    pub met: u32,
    /// What it says will fail has worked, since the last time that it failed.
    pub contradicted: u32,
}

pub fn run(cx: Cx, all: &[&Shared]) -> Result<Vec<Counts>> {
    let mut sessions = vec![(HashSet::new(), HashSet::new()); all.len()];
    let lessons = all
        .iter()
        .enumerate()
        .filter_map(|(at, shared)| if let Shared::Lesson(lesson) = shared { Some((at, lesson)) } else { None });
    let lessons: Vec<_> = lessons.filter(|(_, lesson)| !lesson.errors.is_empty()).collect();
    if !lessons.is_empty() {
        learning::each_call(cx, |facts, call| {
            let fault = facts.has_failed().then(|| Verdict::of(call).fault).flatten();
            let sign = fault.as_ref().and_then(|fault| Episode::of(call, fault)).map(|episode| episode.sign);
            let errors =
                team::hashes_of_a_failure(fault.as_ref().map_or(&[], |fault| &fault.patterns), sign.as_deref());
            for (at, lesson) in &lessons {
                let (met, contradicted) = &mut sessions[*at];
                let fits = lesson.always_fails.iter().any(|trigger| trigger.is_found_in(call));
                if errors.iter().any(|error| lesson.errors.contains(error)) {
                    met.insert(call.mark.session);
                    contradicted.clear();
                } else if fits && Verdict::of(call).outcome == Outcome::Worked {
                    contradicted.insert(call.mark.session);
                }
            }
        })?;
    }
    let counts = |(shared, (met, contradicted)): (&&Shared, (HashSet<i64>, HashSet<i64>))| match shared {
        Shared::Rule(rule) if !rule.is_standing() && rule.action.stops_or_changes() => {
            let (backtest, _) = backtest::replay(cx, rule)?;
            Ok(Counts { met: backtest.failures_matched as u32, contradicted: backtest.successes_matched as u32 })
        }
        _ => Ok(Counts { met: met.len() as u32, contradicted: contradicted.len() as u32 }),
    };
    all.iter().zip(sessions).map(counts).collect()
}
