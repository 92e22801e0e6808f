//! What the ids that a proposal cites stand for: lessons, signals and recorded calls.

use anyhow::Result;
use evolve_base::clock::Time;
use evolve_store::Cx;
use evolve_store::ids::CallKey;
use evolve_store::memory::signals::{self, Signal};
use evolve_store::memory::{Item, recurrence};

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
