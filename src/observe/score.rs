//! A session's quality, for display and trends. It marks conversation down, so it never decides a trial.

use std::collections::BTreeMap;

use anyhow::Result;
use evolve_store::Cx;
use evolve_store::database::Sql;
use schemars::JsonSchema;
use serde::Serialize;

use super::{Category, Ending, Session};

/// Completed sessions of a category that it takes before their medians replace the defaults.
const ENOUGH_HISTORY: usize = 5;

#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct Score {
    pub session: String,
    pub category: Category,
    pub ending: Ending,
    pub user_turns: u32,
    pub rounds: u32,
    pub ideal_rounds: u32,
    pub calls: u32,
    pub expected_calls: u32,
    pub quality: f64,
}

#[derive(Debug, Clone, Copy)]
struct Effort {
    user_turns: u32,
    rounds: u32,
    calls: u32,
    out_of_budget: bool,
}

/// Rounds and calls.
fn default_ideal(category: Category) -> (u32, u32) {
    match category {
        Category::General | Category::Research => (8, 8),
        Category::Documentation | Category::Operations => (12, 12),
        Category::Testing | Category::Debugging => (20, 20),
        Category::Coding | Category::Refactoring => (25, 30),
    }
}

/// A round is one response of the model: one with tool calls, or the answer to a user's turn.
fn effort(cx: Cx, session: &Session) -> Result<Effort> {
    let sql = "SELECT count(*), count(DISTINCT coalesce(round, key)),
                   (SELECT count(*) FROM turns WHERE session = ?1 AND kind IN ('prompt', 'correction')),
                   EXISTS (SELECT 1 FROM turns WHERE session = ?1 AND kind = 'out_of_budget')
               FROM calls WHERE session = ?1";
    let found = cx.db.row(sql, [session.key], |row| {
        let user_turns: u32 = row.get(2)?;
        Ok(Effort {
            calls: row.get(0)?,
            rounds: row.get::<_, u32>(1)? + user_turns.max(1),
            user_turns,
            out_of_budget: row.get(3)?,
        })
    })?;
    found.ok_or_else(|| anyhow::anyhow!("counting returned nothing"))
}

fn ideal(cx: Cx, category: Category) -> Result<(u32, u32)> {
    let history = Session::select(
        cx.db,
        "workspace = ? AND category = ? AND ending = 'completed' ORDER BY last_active DESC LIMIT 100",
        (cx.ws.id, category),
    )?;
    if history.len() < ENOUGH_HISTORY {
        return Ok(default_ideal(category));
    }
    let efforts = history.iter().map(|session| effort(cx, session)).collect::<Result<Vec<_>>>()?;
    let median = |of: fn(&Effort) -> u32| {
        let mut values: Vec<u32> = efforts.iter().map(of).collect();
        values.sort_unstable();
        values[values.len() / 2].max(1)
    };
    Ok((median(|effort| effort.rounds), median(|effort| effort.calls)))
}

fn quality(ending: Ending, effort: Effort, (ideal_rounds, expected_calls): (u32, u32)) -> f64 {
    let completion = match ending {
        Ending::Completed => 1.0,
        Ending::Interrupted => 0.5,
        Ending::Failed => 0.0,
    };
    let capped = |ideal: u32, actual: u32| (f64::from(ideal) / f64::from(actual.max(1))).min(1.0);
    let satisfaction = if effort.user_turns > 1 { 0.75 } else { 0.9 } - if effort.out_of_budget { 0.2 } else { 0.0 };
    let quality = 0.40 * completion
        + 0.20 * capped(ideal_rounds, effort.rounds)
        + 0.15 * capped(expected_calls, effort.calls)
        + 0.25 * satisfaction;
    (quality * 1e4).round() / 1e4
}

pub fn scores(cx: Cx, sessions: &[Session]) -> Result<Vec<Score>> {
    let mut ideals = BTreeMap::new();
    let mut scores = Vec::new();
    for session in sessions {
        let Session { category, ending, .. } = *session;
        if let std::collections::btree_map::Entry::Vacant(slot) = ideals.entry(category) {
            slot.insert(ideal(cx, category)?);
        }
        let (effort, ideal) = (effort(cx, session)?, ideals[&category]);
        let Effort { user_turns, rounds, calls, .. } = effort;
        let quality = quality(ending, effort, ideal);
        scores.push(Score {
            session: session.id.clone(),
            category,
            ending,
            user_turns,
            rounds,
            ideal_rounds: ideal.0,
            calls,
            expected_calls: ideal.1,
            quality,
        });
    }
    Ok(scores)
}

pub fn mean(scores: &[Score]) -> Option<f64> {
    (!scores.is_empty()).then(|| scores.iter().map(|score| score.quality).sum::<f64>() / scores.len() as f64)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quality_follows_the_formula() {
        let effort = Effort { user_turns: 1, rounds: 4, calls: 3, out_of_budget: false };
        assert_eq!(quality(Ending::Completed, effort, (8, 8)), 0.975);
        let long = Effort { user_turns: 3, rounds: 16, calls: 32, out_of_budget: true };
        assert_eq!(quality(Ending::Interrupted, long, (8, 8)), 0.475);
    }
}
