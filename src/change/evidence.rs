//! What the ids that a proposal cites stand for: lessons, signals and recorded calls.

use anyhow::Result;
use evolve_base::clock::Time;
use evolve_base::text;
use evolve_store::Cx;
use evolve_store::config::Language;
use evolve_store::ids::CallKey;
use evolve_store::memory::signals::{self, Signal};
use evolve_store::memory::{Item, recurrence};
use evolve_store::workspace::Naming;

use super::Case;
use super::follow::Source;
use crate::observe::learning::Card;
use crate::observe::learning::episodes::Shown;
use crate::observe::{Session, ToolCall};

pub enum Evidence {
    Lesson(Box<Item>),
    Signal(Signal),
    Call(ToolCall),
}

/// `None` if the workspace has nothing with that id.
pub fn find(cx: Cx, id: &str) -> Result<Option<Evidence>> {
    if let Some(key) = id.strip_prefix("call-") {
        let call = key.parse().ok().map(|key| ToolCall::by_key(cx, CallKey(key))).transpose()?;
        return Ok(call.flatten().map(Evidence::Call));
    }
    match signals::by_id(cx, id)? {
        Some(signal) => Ok(Some(Evidence::Signal(signal))),
        None => Ok(Item::named(cx, id)?.pop().map(|item| Evidence::Lesson(Box::new(item)))),
    }
}

pub fn find_all(cx: Cx, ids: &[String]) -> Result<Vec<Evidence>> {
    ids.iter().filter_map(|id| find(cx, id).transpose()).collect()
}

/// The episodes behind a proposal that was made from a lesson, newest first.
pub fn episodes(cx: Cx, case: &Case) -> Result<Vec<Shown>> {
    let cards = match case.basis.as_ref().map(|basis| &basis.source) {
        Some(Source::Lesson(key)) => Vec::from_iter(Card::by_key(cx, key)?),
        Some(Source::Entry(key)) => {
            Item::find(cx.db, *key)?.map(|entry| Card::of_entry(cx.db, &entry)).transpose()?.unwrap_or_default()
        }
        None => Vec::new(),
    };
    Ok(cards.iter().map(|card| card.episodes(cx)).collect::<Result<Vec<_>>>()?.concat())
}

/// A few pieces of a proposal's evidence, each as one line that can be judged without looking anything up.
pub fn in_words(cx: Cx, lang: Language, case: &Case) -> Result<Vec<String>> {
    const MOST: usize = 3;
    let episode = |episode: &Shown| {
        let [(_, failed), (_, error), (label, worked)] = episode.lines(lang, 100);
        format!("{} {failed} → {error} → {label}: {worked}", cx.ws.day_of(episode.at))
    };
    let mut pieces: Vec<String> = episodes(cx, case)?.iter().map(episode).collect();
    if pieces.is_empty() {
        let naming = Naming::of(cx)?;
        let piece = |evidence: Evidence| match evidence {
            Evidence::Lesson(item) => {
                format!("{} ({})", item.attributed(text::brief(&item.content.summary, 160)), naming.id(&item.reference))
            }
            Evidence::Signal(signal) => {
                let said =
                    signal.user_feedback.or(signal.task_summary).map(|said| format!(": “{}”", text::brief(&said, 120)));
                format!(
                    "{} {}, {}{}",
                    cx.ws.day_of(signal.at),
                    signal.skill,
                    signals::in_words(lang, signal.outcome.as_str()),
                    said.unwrap_or_default()
                )
            }
            Evidence::Call(call) => {
                let error = call.error.as_ref().map(|error| format!(" → {}", text::brief(error, 100)));
                format!("{} `{}`{}", cx.ws.day_of(call.at), call.describe(100), error.unwrap_or_default())
            }
        };
        pieces.extend(find_all(cx, &case.evidence)?.into_iter().map(piece));
    }
    if pieces.len() > MOST {
        let all = pieces.len();
        pieces.truncate(MOST);
        pieces.push(lang.pick(format!("{all} in all, on the dashboard"), format!("共 {all} 条，见仪表盘")));
    }
    Ok(pieces)
}

pub fn marked_wrong(cx: Cx, ids: &[String]) -> Result<Vec<String>> {
    let wrong = |evidence| match evidence {
        Evidence::Lesson(lesson) if lesson.is_discredited() => Some(lesson.label().to_owned()),
        _ => None,
    };
    Ok(find_all(cx, ids)?.into_iter().filter_map(wrong).collect())
}

/// How much of the evidence arose after `decided`, when `known` was what had been cited.
pub fn newer_than(cx: Cx, ids: &[String], known: &[String], decided: Time) -> Result<usize> {
    let mut newer = 0;
    for id in ids {
        newer += match find(cx, id)? {
            Some(Evidence::Signal(Signal { at, .. }) | Evidence::Call(ToolCall { at, .. })) => {
                usize::from(at > decided)
            }
            // A lesson has only days, so one from that same day is new only if it was not cited.
            Some(Evidence::Lesson(lesson)) => {
                let is_new = |day| day > cx.ws.day_of(decided) || (day == cx.ws.day_of(decided) && !known.contains(id));
                recurrence::sightings(cx, &[*lesson])?.into_iter().filter(|(day, _)| is_new(*day)).count()
            }
            None => 0,
        };
    }
    Ok(newer)
}

impl Evidence {
    pub fn sessions(&self, cx: Cx) -> Result<Vec<String>> {
        Ok(match self {
            Self::Lesson(lesson) => recurrence::sightings(cx, std::slice::from_ref(lesson))?
                .into_iter()
                .filter_map(|(_, session)| session)
                .collect(),
            Self::Signal(signal) => Vec::from_iter(signal.session.clone()),
            Self::Call(call) => Session::by_key(cx.db, call.session)?.into_iter().map(|session| session.id).collect(),
        })
    }
}
