//! What a model is told of a day: short excerpts, each with the ids by which it can be cited.

use std::collections::HashSet;

use anyhow::Result;
use chrono::TimeDelta;
use evolve_base::text;
use evolve_learn::redact;
use evolve_store::memory::{Item, Kind, signals};
use evolve_store::{Cx, files};
use serde_json::{Value, json};

use crate::change::skill::{self, Reach};
use crate::change::{Proposal, Status, cases};
use crate::observe::waste::Repeated;
use crate::observe::{Ending, Session, ToolCall, TurnKind};
use crate::review::Day;

/// Records of one kind, and ids in one record.
const MOST: usize = 20;
const MOST_IDS: usize = 3;
/// A call that takes less is not worth a model's attention.
const SLOW_SECONDS: f64 = 30.0;
/// Characters of a skill in one record.
const SKILL_PART: usize = 1_200;
/// This much of the start of a case's prompt gives it away.
const TELLING_CHARS: usize = 40;

/// Masks before it cuts, since half a secret is not recognised.
fn excerpt(text: &str, max: usize) -> String {
    text::brief(&redact::mask(text), max)
}

fn few(ids: &[String]) -> &[String] {
    &ids[..ids.len().min(MOST_IDS)]
}

/// The first of each group, then the second of each, so that a small context still gets something of every kind.
pub fn in_turns(groups: Vec<Vec<Value>>) -> Vec<Value> {
    let mut ranked: Vec<(usize, Value)> = groups.into_iter().flat_map(|group| group.into_iter().enumerate()).collect();
    ranked.sort_by_key(|(rank, _)| *rank);
    ranked.into_iter().map(|(_, record)| record).collect()
}

/// The day's figures, errors and waste. Empty if nothing went wrong.
pub fn troubles(cx: Cx, day: &Day) -> Result<Vec<Value>> {
    let (analysis, errors, waste) = (&day.analysis, &day.analysis.errors, &day.analysis.waste);
    let repeated = |kind: &str, found: &[Repeated]| -> Vec<Value> {
        found
            .iter()
            .map(|one| json!({"kind": kind, "ids": few(&one.evidence), "what": one.what, "times": one.times}))
            .collect()
    };
    let patterns = errors.patterns.iter().map(|pattern| {
        json!({"kind": "error", "ids": few(&pattern.evidence), "call": pattern.call, "error": pattern.error,
            "times": pattern.times, "seen_in_earlier_session": pattern.repeats > 0, "known_fix": pattern.fix})
    });
    let skills = signals::clusters(&day.signals, 1).into_iter().map(|cluster| {
        let said: Vec<String> = cluster.feedback.iter().take(2).map(|said| excerpt(said, 160)).collect();
        json!({"kind": "skill_trouble", "ids": few(&cluster.signals), "skill": cluster.skill, "outcome": cluster.trouble,
            "times": cluster.count, "user_said": said, "task": cluster.tasks.first().map(|task| excerpt(task, 120))})
    });
    let repeats = day.repeats.iter().map(|repeat| &repeat.latest);
    let lessons = repeats.chain(day.first_time_entries()).filter(|entry| {
        entry.kind != Kind::Feature && !entry.is_discredited() && !entry.is_retired() && !super::is_model_written(entry)
    });
    let slow = waste.slowest.iter().filter(|slow| slow.seconds >= SLOW_SECONDS);
    let [corrections, sessions] = sessions(cx, day)?;
    let mut groups = vec![
        patterns.collect(),
        skills.collect(),
        corrections,
        lessons.map(lesson).collect(),
        repeated("retried_unchanged", &errors.retries),
        repeated("set_off_more_failures", &errors.chains),
        repeated("read_again_unchanged", &waste.rereads),
        repeated("searched_again", &waste.repeated_searches),
        repeated("could_be_one_call", &waste.chains),
        slow.map(|slow| json!({"kind": "slow_call", "ids": [slow.id], "call": slow.call, "seconds": slow.seconds}))
            .collect(),
        sessions,
        repeated("failures_of_tool", &errors.by_tool),
    ];
    groups.iter_mut().for_each(|group| group.truncate(MOST));
    let mut records = without_cases(cx, in_turns(groups))?;
    if !records.is_empty() {
        let rounded = |score: Option<f64>| score.map(|score| (score * 100.0).round() / 100.0);
        let figures = json!({"kind": "day", "sessions": analysis.sessions, "calls": analysis.calls, "failures": analysis.failures,
            "mean_score": rounded(analysis.mean_score), "mean_score_of_week_before": rounded(analysis.earlier_mean_score)});
        records.insert(0, figures);
    }
    Ok(records)
}

/// The user's corrections, and the sessions that were far too long or did not complete. Each is cited by its last call.
fn sessions(cx: Cx, day: &Day) -> Result<[Vec<Value>; 2]> {
    let (period, analysis) = (cx.ws.span_of(day.date), &day.analysis);
    let (mut corrections, mut poor) = (Vec::new(), Vec::new());
    for (session, score) in Session::during(cx, &period)?
        .iter()
        .filter_map(|session| Some((session, analysis.scores.iter().find(|score| score.session == session.id)?)))
    {
        let calls = ToolCall::of_session(cx.db, session.key)?;
        let last_before = |time| calls.iter().rfind(|call| call.at < time);
        for turn in
            session.turns(cx.db)?.iter().filter(|turn| turn.kind == TurnKind::Correction && period.contains(&turn.at))
        {
            let call = last_before(turn.at + TimeDelta::milliseconds(1));
            corrections.push(json!({"kind": "correction", "ids": call.map(|call| [call.id()]),
                "after": call.map(|call| call.describe(70)), "user_said": excerpt(&turn.text, 200)}));
        }
        let too_long = analysis.waste.long_sessions.iter().any(|long| long.session == session.id);
        let unfinished = session.ending != Ending::Completed && session.is_over(cx.now());
        if let Some(call) = last_before(period.end).filter(|_| too_long || unfinished) {
            let request = session.last_request(cx.db)?.map(|request| excerpt(&request, 160));
            poor.push(json!({"kind": "session", "ids": [call.id()], "request": request, "ending": score.ending,
                "score": score.quality, "rounds": score.rounds, "usual_rounds": score.ideal_rounds}));
        }
    }
    Ok([corrections, poor])
}

fn lesson(entry: &Item) -> Value {
    let content = &entry.content;
    json!({"kind": "lesson", "ids": [entry.reference], "summary": excerpt(&content.summary, 200), "times": content.count(),
        "error": content.error.as_ref().map(|error| excerpt(error, 160)), "fix": content.fix().map(|fix| excerpt(fix, 200))})
}

pub fn notes<'a>(cx: Cx, notes: impl IntoIterator<Item = &'a Item>) -> Result<Vec<Value>> {
    let record =
        |note: &Item| json!({"kind": "note", "ids": [note.reference], "text": excerpt(&note.content.summary, 600)});
    without_cases(cx, notes.into_iter().map(record).collect())
}

/// What the owner or a trial turned down and why, and what is proposed already. The latest come first.
pub fn proposals(cx: Cx) -> Result<[Vec<Value>; 2]> {
    let mut all = Proposal::all(cx)?;
    all.sort_by_key(|proposal| std::cmp::Reverse(proposal.changed));
    let records = |kind: &str, wanted: fn(&Proposal) -> bool| {
        let chosen = all.iter().filter(|proposal| wanted(proposal)).take(MOST).map(|proposal| {
            let added = proposal.draft.diff.lines().skip(2).filter_map(|line| line.strip_prefix('+'));
            json!({"kind": kind, "title": excerpt(&proposal.draft.case.title, 100), "status": proposal.status,
                "added": excerpt(&added.collect::<Vec<_>>().join(" "), 160),
                "reason": proposal.history.reason.as_ref().map(|reason| excerpt(reason, 200))})
        });
        without_cases(cx, chosen.collect())
    };
    Ok([
        records("turned_down", |it| {
            matches!(it.status, Status::Rejected | Status::Reverted | Status::Failed) || it.history.note.is_some()
        })?,
        records("already_proposed", |it| it.status.is_open() || it.status == Status::Kept)?,
    ])
}

/// The text of the skills that were used on the day, the troubled ones first, and then the names of the others.
pub fn skills(cx: Cx, day: &Day) -> Result<Vec<Value>> {
    let troubled = signals::clusters(&day.signals, 1).into_iter().map(|cluster| cluster.skill);
    let used = troubled.chain(day.signals.iter().map(|signal| signal.skill.clone()));
    let (mut records, mut shown) = (Vec::new(), HashSet::new());
    for name in used.filter(|name| shown.insert(name.to_lowercase())) {
        let Ok(Some((name, path))) = skill::find(cx, &name, Reach::Everywhere) else { continue };
        let Ok(content) = files::read(&path) else { continue };
        let content = redact::mask(&files::lines(&content).join("\n"));
        let mut parts: Vec<String> = Vec::new();
        for line in content.split_inclusive('\n') {
            match parts.last_mut().filter(|part| part.len() + line.len() <= SKILL_PART) {
                Some(part) => *part += line,
                None => parts.push(line.to_owned()),
            }
        }
        records.extend(parts.iter().map(|part| json!({"kind": "skill", "skill": name, "text": part})));
    }
    let mut others: Vec<String> = skill::all(cx, Reach::Everywhere)?.into_iter().map(|(name, _)| name).collect();
    others.retain(|name| shown.insert(name.to_lowercase()));
    records.extend(others.chunks(MOST).map(|names| json!({"kind": "other_skills", "names": names})));
    Ok(records)
}

/// Leaves out what names a file of cases or quotes a case, so that no draft is fitted to what will judge it.
fn without_cases(cx: Cx, mut records: Vec<Value>) -> Result<Vec<Value>> {
    let mut telling = vec![cases::FILE.to_owned()];
    for (_, path) in skill::all(cx, Reach::Everywhere)? {
        // A broken file judges nothing, and is reported when a patch is evaluated.
        let prompts =
            cases::of_skill(&path).unwrap_or_default().into_iter().map(|case| excerpt(&case.prompt, usize::MAX));
        telling.extend(prompts.map(|prompt| prompt.to_lowercase().chars().take(TELLING_CHARS).collect()));
    }
    fn quotes(value: &Value, telling: &[String]) -> bool {
        match value {
            Value::String(words) => telling.iter().any(|part| has_phrase(&text::one_line(words).to_lowercase(), part)),
            Value::Array(items) => items.iter().any(|item| quotes(item, telling)),
            Value::Object(fields) => fields.values().any(|field| quotes(field, telling)),
            _ => false,
        }
    }
    records.retain(|record| !quotes(record, &telling));
    Ok(records)
}

/// A prompt such as "Hi" is not quoted by "this". One that was cut may end inside a word.
fn has_phrase(text: &str, phrase: &str) -> bool {
    let in_word = |c: char| c.is_ascii_alphanumeric();
    text.match_indices(phrase).any(|(at, _)| {
        phrase.chars().count() >= TELLING_CHARS
            || !(text[..at].ends_with(in_word) && phrase.starts_with(in_word)
                || text[at + phrase.len()..].starts_with(in_word) && phrase.ends_with(in_word))
    })
}
