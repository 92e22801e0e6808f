//! A lesson that keeps coming back is proposed as a standing instruction, or for every workspace.

use std::collections::HashSet;

use anyhow::Result;
use evolve_base::text;
use evolve_store::Cx;
use evolve_store::config::Language;
use evolve_store::database::Sql;
use evolve_store::memory::{Item, Kind, State, recurrence};

use super::{Candidate, WINDOW};
use crate::change::Case;
use crate::change::propose::{self, Promotion};
use crate::observe::learning::Card;

pub(super) fn candidates(cx: Cx, lang: Language) -> Result<Vec<Candidate>> {
    let since = cx.ws.day_of(cx.now() - WINDOW);
    let (mut candidates, mut covered) = (Vec::new(), HashSet::new());
    for entry in Item::lessons_seen_since(cx, since)? {
        if covered.contains(&entry.key) || entry.from_repository || entry.is_from_the_hub() {
            continue;
        }
        let mut family = recurrence::family(cx, &entry)?;
        family.retain(|member| !member.from_repository);
        covered.extend(family.iter().map(|member| member.key));
        let settled =
            family.iter().any(|member| matches!(member.content.state(), Some(State::Promoted | State::WontFix)));
        let without_fix = (entry.kind == Kind::Learning && !entry.is_discredited()).then_some((&entry, None));
        let lesson = recurrence::latest_fix(&family).map(|(lesson, fix)| (lesson, Some(fix))).or(without_fix);
        let Some((lesson, fix)) = lesson.filter(|(lesson, _)| !settled && !lesson.is_unhelpful() && !lesson.muted)
        else {
            continue;
        };
        let candidate = |to, rationale| {
            let case = Case {
                topic: Some(format!("promote {} {to}", family[0].key)),
                evidence: family.iter().rev().take(20).map(|member| member.reference.clone()).collect(),
                ..case(lang, lesson, to, rationale)
            };
            Candidate { change: propose::promotion(cx, lesson, fix, to), case }
        };

        let mut sightings = recurrence::sightings(cx, &family)?;
        sightings.retain(|(day, _)| *day >= since);
        // Where no session is known, each day counts as one.
        let sessions = sightings
            .iter()
            .map(|(day, session)| session.clone().unwrap_or(day.to_string()))
            .collect::<HashSet<_>>()
            .len();
        let all_recent = family.iter().all(|member| member.content.day() >= Some(since));
        let times = sightings.len().max(if all_recent { recurrence::times_seen(&family) as usize } else { 0 });
        // What fails every time is proposed as a rule, and once is enough.
        let card = Card::behind(cx.db, lesson.key)?;
        let is_for_a_rule =
            card.as_ref().map(|card| super::from_learned::makes_a_rule(cx, card)).transpose()? == Some(true);
        let is_local = card.as_ref().map(|card| card.would_mislead_others(cx)).transpose()? == Some(true);
        if times >= 3 && sessions >= 2 && !is_for_a_rule && !is_local {
            let why = lang.pick(
                format!("It came up {times} times in {sessions} sessions within 30 days."),
                format!("30 天内在 {sessions} 个会话中出现了 {times} 次。"),
            );
            candidates.push(candidate(Promotion::Instructions, why));
        }
        // The learner itself tells other workspaces what holds for the machine.
        if let Some(other) = elsewhere(cx, lesson)?.filter(|_| card.is_none()) {
            candidates.push(candidate(
                Promotion::Global,
                lang.pick(
                    format!("It was also recorded in another workspace, as {other}."),
                    format!("另一个工作区也记录过它（{other}）。"),
                ),
            ));
        }
    }
    for preference in Item::proven_preferences(cx, 3)? {
        let why = lang.pick(
            format!("This preference helped {} times.", preference.helped),
            format!("这条偏好起过 {} 次作用。", preference.helped),
        );
        let case = Case {
            topic: Some(format!("promote {}", preference.key)),
            ..case(lang, &preference, Promotion::Instructions, why)
        };
        candidates.push(Candidate { change: propose::promotion(cx, &preference, None, Promotion::Instructions), case });
    }
    Ok(candidates)
}

/// The case for promoting an item.
pub fn case(lang: Language, item: &Item, to: Promotion, rationale: String) -> Case {
    let (title, risk) = match to {
        Promotion::Instructions => (
            lang.pick("Make it a standing instruction: ", "设为常驻指令："),
            lang.pick("It takes up context in every session.", "每个会话都会占用上下文。"),
        ),
        Promotion::Memory => (lang.pick("Keep in long-term memory: ", "存入长期记忆："), lang.pick("Low.", "低。")),
        Promotion::Global => (
            lang.pick("Share with every workspace: ", "与所有工作区共享："),
            lang.pick("Every workspace and token can read it.", "所有工作区和令牌都能读到它。"),
        ),
    };
    Case {
        title: format!("{title}{}", text::brief(&item.content.summary, 80)),
        rationale,
        evidence: vec![item.reference.clone()],
        expected_impact: Some(
            lang.pick("The agent knows it before it goes wrong.", "智能体在出错之前就知道它。").to_owned(),
        ),
        risk: Some(risk.to_owned()),
        ..Case::default()
    }
}

/// The id under which another workspace has the same lesson, unless that one has proposed sharing it already.
fn elsewhere(cx: Cx, lesson: &Item) -> Result<Option<String>> {
    let mut twins = lesson.twins(cx.db)?;
    twins.retain(|twin| !twin.from_repository);
    for twin in &twins {
        let sql =
            "SELECT count(*) FROM proposals WHERE draft ->> '$.change.lesson' = ? AND draft ->> '$.change.global'";
        if cx.db.count(sql, [twin.key])? > 0 {
            return Ok(None);
        }
    }
    Ok(twins.first().map(|twin| twin.label().to_owned()))
}
