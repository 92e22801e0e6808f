//! Scores each gene against the trouble that nothing answers yet.

use std::collections::{BTreeMap, HashSet};

use anyhow::Result;
use chrono::TimeDelta;
use evolve_store::Cx;
use evolve_store::config::Language;
use serde::Serialize;

use super::Gene;
use super::library::Library;
use super::record::Use;
use super::trouble::{self, Sighting, Sign};
use crate::change::{Proposal, Status};
use crate::observe::learning::Card;

const POINTS_FOR_A_SIGNAL: f64 = 10.0;
/// Fewer sightings than this are no pattern yet.
const ENOUGH: usize = 3;

/// All that a choice is made from.
pub(super) struct Situation<'a> {
    cx: Cx<'a>,
    pub library: Library,
    /// In every workspace.
    uses: Vec<Use>,
    unanswered: Vec<Sighting>,
    /// The errors for which a lesson has this workspace's own fix.
    learned: HashSet<String>,
}

/// How well a gene fits.
pub(super) struct Fit<'a> {
    pub gene: &'a Gene,
    pub score: Score,
    pub sightings: Vec<&'a Sighting>,
    pub skill: Option<String>,
}

#[derive(Debug, Clone, Serialize)]
pub struct Score {
    pub score: f64,
    pub matched: Vec<String>,
    pub successes: usize,
    pub failures: usize,
    pub used_in_24_hours: bool,
}

impl<'a> Situation<'a> {
    pub fn of(cx: Cx<'a>) -> Result<Self> {
        let mut unanswered = trouble::sightings(cx)?;
        let answers = "workspace = ? AND status IN ('pending', 'approved', 'trial', 'kept')";
        for proposal in Proposal::select(cx.db, answers, [cx.ws.id])? {
            let case = &proposal.draft.case;
            let origin = case.gene.as_ref();
            let signs = signs(origin.iter().flat_map(|origin| &origin.signals))?;
            let is_about = |seen: &Sighting| {
                let same_skill = origin.is_none_or(|origin| origin.skill.is_none() || origin.skill == seen.skill);
                case.evidence.contains(&seen.id)
                    || (case.pattern.is_some() && case.pattern == seen.pattern)
                    || (same_skill && signs.iter().any(|(_, sign)| sign.matches(seen)))
            };
            // What comes back after a change was kept is open to another fix.
            unanswered.retain(|seen| !is_about(seen) || (!proposal.status.is_open() && seen.at > proposal.changed));
        }
        let learned = Card::confirmed(cx)?.into_iter().filter_map(|card| card.pattern).collect();
        Ok(Self { cx, library: Library::load(cx)?, uses: Use::all(cx.db)?, unanswered, learned })
    }

    pub fn uses_here(&self) -> impl Iterator<Item = &Use> {
        self.uses.iter().filter(|used| used.proposal.workspace == self.cx.ws.id)
    }

    /// The gene's proposals in this workspace, for this skill if it follows the skill.
    fn uses_of<'s>(&'s self, gene: &'s Gene, skill: Option<&'s str>) -> impl Iterator<Item = &'s Use> {
        self.uses_here().filter(move |Use { origin, .. }| {
            origin.id == gene.id && (!gene.follows_the_skill() || origin.skill.as_deref() == skill)
        })
    }

    /// The proposal because of which the gene is not offered: it is open or kept, or this version was rejected.
    pub fn settled_by<'s>(&'s self, gene: &'s Gene, skill: Option<&'s str>) -> Option<&'s Proposal> {
        let settles = |used: &&Use| match used.proposal.status {
            Status::Rejected => used.origin.version == gene.version,
            status => status.is_open() || status == Status::Kept,
        };
        self.uses_of(gene, skill).find(settles).map(|used| &used.proposal)
    }

    /// `further` are signals that count as the gene's own.
    pub fn fit<'s>(&'s self, gene: &'s Gene, further: &[String]) -> Result<Fit<'s>> {
        let signs = signs(gene.signals.iter().chain(further.iter().filter(|signal| !gene.signals.contains(signal))))?;
        let mut sightings: Vec<&Sighting> =
            self.unanswered.iter().filter(|seen| signs.iter().any(|(_, sign)| sign.matches(seen))).collect();
        if self.library.built_in.contains(gene) {
            sightings.retain(|seen| seen.pattern.as_ref().is_none_or(|pattern| !self.learned.contains(pattern)));
        }
        // A fix that was undone is tried again only on new evidence.
        let undone: Vec<&Use> = self
            .uses_here()
            .filter(|used| used.origin.id == gene.id && used.origin.version == gene.version)
            .filter(|used| used.succeeded() == Some(false))
            .collect();
        sightings.retain(|seen| undone.iter().all(|used| seen.at > used.proposal.changed));
        let mut skill = None;
        if gene.follows_the_skill() {
            let skills = sightings.iter().filter_map(|seen| seen.skill.as_deref());
            skill = commonest(skills.filter(|skill| self.settled_by(gene, Some(skill)).is_none())).map(str::to_owned);
            sightings.retain(|seen| seen.skill.is_some() && seen.skill == skill);
        }
        let matched = signs.iter().filter(|(_, sign)| sightings.iter().any(|seen| sign.matches(seen)));
        let score = self.score(gene, matched.map(|(signal, _)| (*signal).clone()).collect());
        Ok(Fit { gene, score, sightings, skill })
    }

    fn score(&self, gene: &Gene, matched: Vec<String>) -> Score {
        let uses = || self.uses.iter().filter(|used| used.origin.id == gene.id);
        let past = self.library.past_runs.iter().filter(|run| run.gene == gene.id).map(|run| run.succeeded);
        let outcomes: Vec<bool> = uses().filter_map(Use::succeeded).chain(past).collect();
        let successes = outcomes.iter().filter(|succeeded| **succeeded).count();
        let used_in_24_hours = uses().filter(|used| used.succeeded().is_some()).any(|used| {
            let applied = used.proposal.history.trial.as_ref().map_or(used.proposal.changed, |trial| trial.started);
            self.cx.now() - applied < TimeDelta::hours(24)
        });
        let mut score =
            Score { score: 0.0, matched, successes, failures: outcomes.len() - successes, used_in_24_hours };
        score.score = POINTS_FOR_A_SIGNAL * score.matched.len() as f64 * score.success_rate();
        score.score /= if used_in_24_hours { 2.0 } else { 1.0 };
        score
    }
}

impl Fit<'_> {
    /// An agent's failures must span two sessions, since one bad session is no habit.
    pub fn has_enough_evidence(&self) -> bool {
        let sessions: HashSet<_> = self.sightings.iter().map(|seen| seen.session).collect();
        self.sightings.len() >= ENOUGH && (sessions.len() >= 2 || sessions.contains(&None))
    }
}

impl Score {
    /// Laplace's rule, so that an untried gene stands at one half.
    fn success_rate(&self) -> f64 {
        (self.successes + 1) as f64 / (self.successes + self.failures + 2) as f64
    }

    pub(super) fn explain(&self, lang: Language) -> String {
        let Self { score, successes, .. } = self;
        let (signals, tries, rate) = (self.matched.len(), successes + self.failures, self.success_rate());
        let halved = lang.pick(", halved since it was used in the last 24 hours", "，24 小时内用过，减半");
        let halved = if self.used_in_24_hours { halved } else { "" };
        lang.pick(
            format!("Score {score:.1}: 10 points × {signals} matching × success rate {rate:.2} (worked {successes} of {tries} times){halved}."),
            format!("得分 {score:.1}：10 分 × {signals} 项匹配 × 成功率 {rate:.2}（{tries} 次中成功 {successes} 次）{halved}。"),
        )
    }
}

fn signs<'a>(signals: impl Iterator<Item = &'a String>) -> Result<Vec<(&'a String, Sign)>> {
    signals.map(|signal| Ok((signal, Sign::of(signal)?))).collect()
}

pub(super) fn commonest<'a>(values: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    let mut counts = BTreeMap::new();
    values.for_each(|value| *counts.entry(value).or_insert(0) += 1);
    counts.into_iter().max_by_key(|(_, count)| *count).map(|(value, _)| value)
}

/// A gene, and how it would do if one were chosen now.
#[derive(Debug, Serialize)]
pub struct Standing {
    #[serde(flatten)]
    pub gene: Gene,
    pub built_in: bool,
    #[serde(flatten)]
    pub score: Score,
    pub sightings: usize,
    /// The proposal because of which it is not offered here, with its status.
    pub settled_by: Option<String>,
}

/// Highest score first.
pub fn standings(cx: Cx) -> Result<Vec<Standing>> {
    let situation = Situation::of(cx)?;
    let standing = |gene| {
        let Fit { score, sightings, skill, .. } = situation.fit(gene, &[])?;
        let settled_by = situation.settled_by(gene, skill.as_deref());
        Ok(Standing {
            settled_by: settled_by.map(|proposal| format!("{} is {}", proposal.id(), proposal.status)),
            built_in: situation.library.built_in.contains(gene),
            gene: gene.clone(),
            sightings: sightings.len(),
            score,
        })
    };
    let mut standings = situation.library.genes().map(standing).collect::<Result<Vec<_>>>()?;
    standings.sort_by(|a, b| b.score.score.total_cmp(&a.score.score));
    Ok(standings)
}
