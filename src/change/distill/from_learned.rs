//! A confirmed lesson whose trigger keeps firing is proposed as a rule.
//!
//! That is a requirement for a step first, a rewrite for another mechanical remedy, and else a block.

use std::ops::Range;

use anyhow::Result;
use evolve_base::clock::Time;
use evolve_base::text;
use evolve_learn::shell::Role;
use evolve_learn::{Holds, OTHER_OPTIONS, Reading, Remedy, Trigger};
use evolve_store::Cx;
use evolve_store::config::Language;
use evolve_store::memory::Item;

use super::Candidate;
use crate::change::follow::{Basis, Source};
use crate::change::rule::{Action, Moment, Operator, Requirement, Rule, Test};
use crate::change::{Case, Change, Proposal, backtest, propose};
use crate::observe::learning::Card;
use crate::observe::learning::advice::Advice;

/// On how many occasions the mistake must have been made.
const KEEPS_FIRING: usize = 3;

pub(super) fn candidates(cx: Cx, lang: Language, period: &Range<Time>) -> Result<Vec<Candidate>> {
    let mut candidates = Vec::new();
    // One mistake can have two wordings of its error, and so two lessons.
    let mut taken: Vec<Rule> = Proposal::all(cx)?
        .into_iter()
        .filter(|proposal| proposal.status.is_open() || proposal.status.is_in_force())
        .filter_map(|proposal| if let Change::Rule(rule) = proposal.draft.change { Some(rule) } else { None })
        .collect();
    for card in Card::confirmed(cx)? {
        let is_due =
            card.occasions >= KEEPS_FIRING && period.contains(&card.last_made.at) && !card.would_mislead_others(cx)?;
        let Some(advice) = is_due.then(|| Advice::of_card(cx, &card, lang)).transpose()?.flatten() else { continue };
        let lesson = card.lesson(cx.db)?;
        let Some((reading, rule)) =
            lesson.read().and_then(|reading| rule_for(&reading, &advice).map(|rule| (reading, rule)))
        else {
            continue;
        };
        let tool = &reading.example().tool;
        let what = match &rule.test {
            Some(test) if test.operator == Operator::Runs => test.pattern.clone(),
            Some(test) => format!("{tool} {}", test.pattern),
            None => tool.clone(),
        };
        let title = match (&rule.replacement, &rule.requirement) {
            (_, Some(Requirement { requires, .. })) => lang.pick(
                format!("Require `{requires}` before `{what}`"),
                format!("要求在 `{what}` 之前先运行 `{requires}`"),
            ),
            (Some(new), _) => {
                lang.pick(format!("Run `{new}` in place of `{what}`"), format!("用 `{new}` 代替 `{what}`"))
            }
            (None, None) => {
                lang.pick(format!("Stop `{what}` and say what works"), format!("拦下 `{what}` 并说明可行的做法"))
            }
        };
        let entry = advice.item.map(|key| Item::by_key(cx.db, key)).transpose()?;
        let calls = lesson.episodes.iter().rev().take(10).map(|episode| format!("call-{}", episode.mark.call));
        let times = card.occasions;
        let case = Case {
            title,
            rationale: lang.pick(
                format!("It failed the same way on {times} occasions. {}", rule.message),
                format!("它已 {times} 次以同样的方式失败。{}", rule.message),
            ),
            evidence: entry.map(|entry| entry.reference).into_iter().chain(calls).collect(),
            expected_impact: Some(lang.pick("The agent uses the fix at once.", "智能体直接采用正确做法。").to_owned()),
            risk: Some(
                lang.pick("It also meets the call once that would work again.", "即使这个调用恢复正常，规则仍会生效。")
                    .to_owned(),
            ),
            pattern: reading.example().pattern.clone(),
            topic: Some(format!("lesson {}", text::key_of(&[&card.key]))),
            basis: Some(Basis { source: Source::Lesson(card.key.clone()), stamp: advice.stamp }),
            ..Case::default()
        };
        // A stop costs a turn, as the failure does. So whatever it stops must have failed every time, for as long as we know.
        let is_new = taken.iter().all(|other| Rule { message: rule.message.clone(), ..other.clone() } != rule);
        if is_new && super::is_due(cx, &case)? && !backtest::meets_a_good_call(cx, &rule)? {
            taken.push(rule.clone());
            candidates.push(Candidate { change: propose::rule(cx, rule), case });
        }
    }
    Ok(candidates)
}

pub(super) fn makes_a_rule(cx: Cx, card: &Card) -> Result<bool> {
    let (lesson, advice) = (card.lesson(cx.db)?, Advice::of_card(cx, card, Language::En)?);
    match lesson.read().zip(advice).and_then(|(reading, advice)| rule_for(&reading, &advice)) {
        Some(rule) if rule.requirement.is_some() => Ok(!backtest::meets_a_good_call(cx, &rule)?),
        rule => Ok(rule.is_some()),
    }
}

/// `None` unless the step is the learner's finding, and the same on any day.
fn requirement_for(reading: &Reading, advice: &Advice) -> Option<Rule> {
    let (Some(Remedy::Step(step)), Trigger::Command(shape)) = (reading.remedy(), reading.trigger()) else {
        return None;
    };
    let lasting = step.lasting();
    let is_kept =
        |word: &&String| step.head().contains(word) || (word.starts_with('-') && lasting.contains(&word.as_str()));
    let requires = shlex::try_join(step.words().iter().filter(is_kept).map(String::as_str)).ok()?;
    let outlasts_edits = step.role() == Role::Acts;
    (advice.is_learned && shape.mentions.is_none() && !step.sets_up_the_shell()).then(|| Rule {
        action: Action::Require,
        tool: Some(reading.example().tool.clone()),
        test: Some(Test { field: None, operator: Operator::Runs, pattern: shape.to_string() }),
        requirement: Some(Requirement { requires, moment: Moment::Call, outlasts_edits }),
        ..Rule::hint(advice.line.clone())
    })
}

/// `None` unless the call fails every time or lacks a step, a rule can match it, and there is something to do instead.
fn rule_for(reading: &Reading, advice: &Advice) -> Option<Rule> {
    if matches!(reading.remedy(), Some(Remedy::Step(_))) {
        return requirement_for(reading, advice);
    }
    let test = match reading.trigger() {
        _ if !reading.is_steady || (advice.is_learned && reading.finding.is_none()) => return None,
        Trigger::Command(shape) if shape.mentions.is_none() => {
            let mut shape = shape.clone();
            // Another option than the one that it lacks may do as well.
            let words = || reading.support.iter().flat_map(|episode| &episode.form).flat_map(|form| &form.0);
            if !shape.lacks.is_empty() && words().all(|word| !word.starts_with('-') || shape.words.contains(word)) {
                shape.lacks.push(OTHER_OPTIONS.to_owned());
            }
            Some(Test { field: None, operator: Operator::Runs, pattern: shape.to_string() })
        }
        Trigger::Tool(shape) if shape.lacks.is_empty() => match &shape.with {
            Some((field, Holds::Value(value))) if !field.contains('.') => {
                Some(Test { field: Some(field.clone()), operator: Operator::Equals, pattern: value.clone() })
            }
            None if reading.example().cause == evolve_learn::Cause::Unavailable => None,
            _ => return None,
        },
        _ => return None,
    };
    // A change that the user has reworded, or that gets around a guard, is the agent's to make.
    let replacement = reading.support.iter().rev().filter(|_| advice.is_learned).find_map(|episode| {
        match &episode.finding.as_ref()?.remedy {
            Remedy::Command { replacement, .. } if episode.best_trigger() == reading.trigger() => replacement.clone(),
            _ => None,
        }
    });
    let action = if replacement.is_some() { Action::Rewrite } else { Action::Block };
    Some(Rule {
        action,
        tool: Some(reading.example().tool.clone()),
        test,
        replacement,
        ..Rule::hint(advice.line.clone())
    })
}
