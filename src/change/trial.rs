//! A change on trial: its frozen baseline, its uses since, and its pauses.

use std::ops::Range;
use std::path::Path;

use anyhow::Result;
use chrono::TimeDelta;
use evolve_base::clock::Time;
use evolve_store::Cx;
use evolve_store::memory::signals;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::decide::Vote;
use super::gate::{self, Comparison, LeftOut, MOST_USES, Shift, Use, Votes};
use super::skill::{self, Reach};
use super::{Proposal, Status};
use crate::observe::{Ending, Session, ToolCall};
use evolve_base::paths;
use evolve_store::config::Language;
use evolve_store::workspace::Workspace;

pub const LONGEST: TimeDelta = TimeDelta::days(14);

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Trial {
    pub started: Time,
    pub ended: Option<Time>,
    baseline: Vec<Use>,
    #[serde(default)]
    left_out: LeftOut,
    pub votes: Votes,
    /// The last vote on the dashboard, and how many uses there had been. It can be changed until there is another.
    #[serde(default)]
    pub open_vote: Option<(Vote, usize)>,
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
    pub left_out: LeftOut,
    pub votes: Votes,
    #[serde(skip)]
    pub open_vote: Option<Vote>,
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
        let (baseline, left_out) = gate::baseline(before.iter().map(|used| used.one).collect(), &cited);
        Ok(Self {
            started: now,
            ended: None,
            baseline,
            left_out,
            votes: Votes::default(),
            open_vote: None,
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
        left_out: trial.left_out,
        votes: trial.votes,
        open_vote: trial.open_vote.filter(|(_, uses)| *uses == comparison.uses_after).map(|(vote, _)| vote),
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
    if let Some((skill, path)) = proposal.draft.change.skill() {
        let signals = signals_of(cx, skill, path)?.into_iter().filter(|signal| in_period(signal.at));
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

/// From every workspace of the owner's that uses this very file, oldest first.
fn signals_of(cx: Cx, skill: &str, path: &Path) -> Result<Vec<signals::Signal>> {
    let mut all = signals::of_skill(cx, skill)?;
    for other in signals::users_of(cx, skill)?.into_iter().filter(|other| *other != cx.ws.id) {
        let ws = Workspace::by_id(cx.store, cx.db, other)?;
        let theirs = skill::find(Cx { ws: &ws, ..cx }, skill, Reach::Everywhere).ok().flatten();
        // A new skill of the user's is gone once it is rolled back, and its uses were still its own.
        let is_the_same = theirs.map_or(!path.exists() && !path.starts_with(&cx.ws.root), |(_, file)| {
            paths::resolve(&file) == paths::resolve(path)
        });
        if is_the_same && ws.is_shared(cx.store, cx.db)? {
            all.extend(signals::of_skill(Cx { ws: &ws, ..cx }, skill)?);
        }
    }
    all.sort_by_key(|signal| signal.at);
    Ok(all)
}

impl Standing {
    /// The passes and uses before the change, with those that prompted it.
    pub fn truly_before(&self) -> (usize, usize) {
        let LeftOut { passes, failures } = self.left_out;
        (self.comparison.passes_before + passes, self.comparison.uses_before + passes + failures)
    }

    /// `None` if the comparison leaves nothing out.
    pub fn note_on_the_baseline(&self, lang: Language) -> Option<String> {
        let Comparison { uses_before, passes_before, .. } = self.comparison;
        let left_out = self.left_out.passes + self.left_out.failures;
        (left_out > 0).then(|| {
            lang.pick(
                format!(
                    "compared with {passes_before} of {uses_before}, without the {} that prompted the change",
                    lang.count(left_out, "use", "")
                ),
                format!("对比时不计促成改动的 {left_out} 次，即 {passes_before}/{uses_before}"),
            )
        })
    }

    pub fn describe(&self, lang: Language) -> String {
        let Comparison { uses_after, passes_after, time, cost, .. } = self.comparison;
        let ((passes, uses), Votes { good, bad, neutral }) = (self.truly_before(), self.votes);
        let mut rates = lang.pick(
            format!("passed {passes} of {uses} before and {passes_after} of {uses_after} after"),
            format!("改动前通过 {passes}/{uses}，改动后 {passes_after}/{uses_after}"),
        );
        for (name, shift) in [(lang.pick(", time", "，耗时"), time), (lang.pick(", cost", "，成本"), cost)] {
            rates.extend(shift.map(|Shift { ratio, .. }| format!("{name} ×{ratio:.2}")));
        }
        let votes = lang.pick(
            format!("votes {good} good, {neutral} neutral, {bad} bad"),
            format!("投票：好 {good}，一般 {neutral}，差 {bad}"),
        );
        let paused = lang.pick("paused while the change is absent from its file", "改动不在文件中，试用暂停");
        let parts = [
            Some(rates),
            self.note_on_the_baseline(lang),
            (good + bad + neutral > 0).then_some(votes),
            self.paused.then(|| paused.to_owned()),
        ];
        parts.into_iter().flatten().collect::<Vec<_>>().join(lang.pick("; ", "；"))
    }
}
