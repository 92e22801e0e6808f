//! A change on trial: its frozen baseline, its uses since, and its pauses.

use std::fmt;
use std::ops::Range;

use anyhow::Result;
use chrono::TimeDelta;
use evolve_base::clock::Time;
use evolve_store::Cx;
use evolve_store::memory::signals;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::gate::{self, Comparison, MOST_USES, Shift, Use, Votes};
use super::{Proposal, Status};
use crate::observe::{Ending, Session, ToolCall};

pub const LONGEST: TimeDelta = TimeDelta::days(14);

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Trial {
    pub started: Time,
    pub ended: Option<Time>,
    baseline: Vec<Use>,
    pub votes: Votes,
    /// Uses in these periods ran without the change.
    pauses: Vec<Range<Time>>,
    /// When the file was last looked at.
    checked: Time,
    /// When the change was first missed, if it is absent now.
    pub absent_since: Option<Time>,
    /// The trial can go no further, and the owner has been asked.
    pub awaits_owner: bool,
}

#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct Standing {
    pub started: Time,
    #[serde(flatten)]
    pub comparison: Comparison,
    pub votes: Votes,
    pub paused: bool,
    pub awaits_owner: bool,
}

struct Observed {
    id: String,
    at: Time,
    one: Use,
}

impl Trial {
    pub(super) fn open(cx: Cx, proposal: &Proposal) -> Result<Self> {
        let now = cx.now();
        let before = observed(cx, proposal, None)?;
        let cited: Vec<bool> = before.iter().map(|used| proposal.draft.case.evidence.contains(&used.id)).collect();
        let baseline = gate::baseline(before.iter().map(|used| used.one).collect(), &cited);
        Ok(Self {
            started: now,
            ended: None,
            baseline,
            votes: Votes::default(),
            pauses: Vec::new(),
            checked: now,
            absent_since: None,
            awaits_owner: false,
        })
    }

    /// The time since the last look counts as a pause if the change is absent now. Returns whether that is news.
    pub(super) fn note_presence(&mut self, present: bool, now: Time) -> bool {
        let was_present = self.absent_since.is_none();
        match (present, self.pauses.last_mut()) {
            (true, _) => self.absent_since = None,
            (false, Some(pause)) if !was_present => pause.end = now,
            (false, _) => {
                self.pauses.push(self.checked..now);
                self.absent_since = Some(now);
            }
        }
        self.checked = now;
        present != was_present
    }

    pub fn is_out_of_time(&self, now: Time) -> bool {
        now - self.started - self.pauses.iter().map(|pause| pause.end - pause.start).sum::<TimeDelta>() >= LONGEST
    }

    fn counts(&self, at: Time) -> bool {
        self.ended.is_none_or(|ended| at <= ended) && !self.pauses.iter().any(|pause| pause.contains(&at))
    }
}

pub fn standing(cx: Cx, proposal: &Proposal) -> Result<Option<Standing>> {
    let Some(trial) = &proposal.history.trial else { return Ok(None) };
    let after =
        observed(cx, proposal, Some(trial.started))?.into_iter().filter(|used| trial.counts(used.at)).take(MOST_USES);
    let comparison = Comparison::of(&trial.baseline, &after.map(|used| used.one).collect::<Vec<_>>());
    let running = proposal.status == Status::Trial;
    Ok(Some(Standing {
        started: trial.started,
        comparison,
        votes: trial.votes,
        paused: running && trial.absent_since.is_some(),
        awaits_owner: running && trial.awaits_owner,
    }))
}

/// The uses since a time, or else those up to now, oldest first.
///
/// A skill's use is a signal. For any other change it is a session, which passes if the watched failure
/// stayed away or, where none is watched, if it completed.
fn observed(cx: Cx, proposal: &Proposal, since: Option<Time>) -> Result<Vec<Observed>> {
    let in_period = |at: Time| since.map_or(at <= cx.now(), |since| at > since);
    if let Some((skill, _)) = proposal.draft.change.skill() {
        let signals = signals::of_skill(cx, skill)?.into_iter().filter(|signal| in_period(signal.at));
        // The user's next words may still turn an inferred pass into a correction.
        let settled = |signal: &signals::Signal| {
            !signal.inferred || signal.passed() != Some(true) || cx.now() - signal.at > TimeDelta::minutes(10)
        };
        let used = |signal: signals::Signal| {
            Some(Observed {
                one: Use { passed: signal.passed()?, duration: signal.duration_s, cost: signal.cost },
                id: signal.id,
                at: signal.at,
            })
        };
        return Ok(signals.filter(settled).filter_map(used).collect());
    }
    let sessions = Session::for_a_trial(cx, since)?;
    let mut uses = Vec::new();
    for session in
        sessions.iter().filter(|session| in_period(session.started) && (since.is_none() || session.is_over(cx.now())))
    {
        let calls = ToolCall::of_session(cx.db, session.key)?;
        let relapse = calls.iter().rfind(|call| call.pattern.is_some() && call.pattern == proposal.draft.case.pattern);
        let passed =
            if proposal.draft.case.pattern.is_some() { relapse.is_none() } else { session.ending == Ending::Completed };
        let seconds = calls.iter().filter_map(|call| call.duration_ms).map(f64::from).sum::<f64>() / 1e3;
        let one = Use { passed, duration: Some(seconds), cost: Some(calls.len() as f64) };
        uses.extend((!calls.is_empty()).then(|| Observed {
            id: relapse.map(ToolCall::id).unwrap_or_default(),
            at: session.started,
            one,
        }));
    }
    Ok(uses)
}

impl fmt::Display for Standing {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Comparison { uses_before, passes_before, uses_after, passes_after, time, cost, .. } = self.comparison;
        write!(f, "passed {passes_before} of {uses_before} before and {passes_after} of {uses_after} after")?;
        for (name, shift) in [("time", time), ("cost", cost)] {
            shift.iter().try_for_each(|Shift { ratio, .. }| write!(f, ", {name} ×{ratio:.2}"))?;
        }
        let Votes { good, bad, neutral } = self.votes;
        if good + bad + neutral > 0 {
            write!(f, "; votes {good} good, {neutral} neutral, {bad} bad")?;
        }
        f.write_str(if self.paused { "; paused while the change is absent from its file" } else { "" })
    }
}
