//! What genes are matched against: the last week's failures, bad signals and feature requests.

use anyhow::{Context, Result, ensure};
use chrono::TimeDelta;
use evolve_base::clock::Time;
use evolve_base::text::{self, pattern};
use evolve_store::Cx;
use evolve_store::ids::SessionKey;
use evolve_store::memory::signals::{self, Signal, Trigger};
use evolve_store::memory::{Item, State};
use regex::{Regex, RegexBuilder};

use crate::observe::{LOG_TOOL, ToolCall, ToolKind};

pub(super) const DAYS: i64 = 7;

/// One time that something went wrong, or was missed.
pub(super) struct Sighting {
    /// As proposals cite it.
    pub id: String,
    pub at: Time,
    /// Only of an agent's call.
    pub session: Option<SessionKey>,
    pub skill: Option<String>,
    pub pattern: Option<String>,
    said: String,
    /// Of what was said, and of our own names for it.
    words: String,
}

/// A gene's signal, ready to be matched.
pub(super) enum Sign {
    /// Any of these phrases.
    Phrases(Vec<String>),
    Regex(Regex),
}

impl Sign {
    pub fn of(signal: &str) -> Result<Self> {
        if let Some(found) = pattern!("^/(.+)/[a-z]*$").captures(signal.trim()) {
            let regex = RegexBuilder::new(&found[1]).case_insensitive(true).size_limit(1 << 20).build();
            return Ok(Self::Regex(regex.with_context(|| format!("the signal {signal} is no usable pattern"))?));
        }
        let phrases: Vec<String> = signal.split('|').map(words).filter(|phrase| !phrase.trim().is_empty()).collect();
        ensure!(!phrases.is_empty(), "the signal {signal:?} has no word to match");
        Ok(Self::Phrases(phrases))
    }

    /// Equal for two spellings of one signal.
    pub fn key(&self) -> String {
        match self {
            Self::Phrases(phrases) => phrases.join("|"),
            Self::Regex(regex) => regex.as_str().to_owned(),
        }
    }

    pub fn matches(&self, sighting: &Sighting) -> bool {
        match self {
            Self::Phrases(phrases) => phrases.iter().any(|phrase| sighting.words.contains(phrase)),
            Self::Regex(regex) => regex.is_match(&sighting.said),
        }
    }
}

/// Lower-case words with a space on each side, so that a phrase matches whole words. A CJK character is a word.
fn words(text: &str) -> String {
    let spaced = |c: char| match c {
        _ if text::is_cjk(c) => format!(" {c} "),
        _ if c.is_alphanumeric() => c.to_lowercase().to_string(),
        _ => " ".to_owned(),
    };
    format!(" {} ", text::one_line(&text.chars().map(spaced).collect::<String>()))
}

impl Sighting {
    fn new(id: String, at: Time, said: String, names: &[&str]) -> Self {
        let words = names.iter().copied().chain([said.as_str()]).map(words).collect();
        Self { id, at, session: None, skill: None, pattern: None, said, words }
    }

    fn of_call(call: ToolCall) -> Self {
        let logged = call.tool == LOG_TOOL;
        let names = [if logged { "log_error" } else { "tool_error" }, call.pattern.as_deref().unwrap_or_default()];
        let sighting = Self::new(call.id(), call.at, call.error.clone().unwrap_or_default(), &names);
        Self { session: (!logged).then_some(call.session), pattern: call.pattern, ..sighting }
    }

    fn of_signal(signal: Signal) -> Option<Self> {
        let name = name_of(&signal)?;
        let sighting = Self::new(signal.id, signal.at, signal.user_feedback.unwrap_or_default(), &[&name]);
        Some(Self { skill: Some(signal.skill), ..sighting })
    }
}

/// The skill and what went wrong with it, if anything did.
pub(super) fn name_of(signal: &Signal) -> Option<String> {
    match signal.trigger {
        Some(trigger @ (Trigger::Miss | Trigger::Needless)) => Some(format!("{} {trigger}", signal.skill)),
        _ => (signal.passed() != Some(true)).then(|| format!("{} {}", signal.skill, signal.outcome)),
    }
}

/// Oldest first. A test or a compiler that finds fault with the code is doing its job, and is left out.
pub(super) fn sightings(cx: Cx) -> Result<Vec<Sighting>> {
    let week = cx.now() - TimeDelta::days(DAYS)..cx.now() + TimeDelta::seconds(1);
    let failures = ToolCall::failures_by_pattern(cx, &week)?.into_iter().flatten().filter(|call| !call.is_red_run());
    let request = |entry: Item| {
        let at = cx.ws.start_of(entry.content.day().filter(|_| !entry.content.state().is_some_and(State::is_closed))?);
        Some(Sighting::new(entry.reference, at, String::new(), &["user_feature_request"]))
    };
    let mut all: Vec<Sighting> = failures
        .map(Sighting::of_call)
        .chain(
            Item::requests_since(cx, cx.ws.day_of(week.start))?
                .into_iter()
                .filter(|entry| !entry.from_repository)
                .filter_map(request),
        )
        .chain(signals::in_last_days(cx, DAYS)?.into_iter().filter_map(Sighting::of_signal))
        .collect();
    all.sort_by_key(|sighting| sighting.at);
    Ok(all)
}

/// How many of the latest calls, logged errors and uses of skills failed in a row.
pub(super) fn failure_streak(cx: Cx) -> Result<usize> {
    let calls = ToolCall::latest_judged(cx, cx.now() - TimeDelta::days(DAYS))?;
    let uses = signals::in_last_days(cx, DAYS)?;
    let mut outcomes: Vec<(Time, bool)> = calls
        .iter()
        .filter(|call| call.kind() != ToolKind::Ours)
        .map(|call| (call.at, call.worked()))
        .chain(uses.iter().filter_map(|signal| Some((signal.at, signal.passed()?))))
        .collect();
    outcomes.sort_by_key(|(at, _)| std::cmp::Reverse(*at));
    Ok(outcomes.iter().take_while(|(_, passed)| !passed).count())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_signal_matches_whole_words_in_any_spelling() {
        for (signal, said, expected) in [
            ("json_parse_error", "ERROR: JSON parse error at position 7", true),
            ("parse json", "JSON parse error", false),
            ("gep", "cannot open gepard.txt", false),
            ("timed out|超时", "请求超时了", true),
            (r"/status 5\d\d/", "failed with Status 502", true),
            ("error json", "JSON is broken", false),
            ("log_error", "anything", true),
        ] {
            let sighting = Sighting::new(String::new(), Time::default(), said.into(), &["log_error"]);
            assert_eq!(Sign::of(signal).map(|sign| sign.matches(&sighting)).ok(), Some(expected), "{signal}");
        }
    }
}
