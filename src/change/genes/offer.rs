//! Proposes the next step of each capsule under way, and the gene or capsule that fits best.

use anyhow::{Context, Result, bail};
use chrono::TimeDelta;
use evolve_store::Cx;
use evolve_store::config::Language;
use evolve_store::database::Sql;
use evolve_store::ledger::{self, Act, Door};
use serde_json::json;

use super::record::{self, Origin, Step};
use super::select::{Fit, Situation, commonest};
use super::{Capsule, Gene, trouble};
use crate::change::distill::Distilled;
use crate::change::strategy::Mix;
use crate::change::{Case, Proposal, Status, propose};

/// While so many of these proposals are pending, no further gene is chosen.
const MOST_PENDING: usize = 2;
/// How long after a capsule's last step the next may still follow.
const CAPSULE_PATIENCE: TimeDelta = TimeDelta::days(trouble::DAYS);

struct Offerer<'a> {
    cx: Cx<'a>,
    door: Door,
    lang: Language,
    mix: Mix,
    situation: &'a Situation<'a>,
    distilled: &'a mut Distilled,
}

/// What a proposal rests on. The steps of a capsule share it.
struct Grounds {
    rationale: String,
    evidence: Vec<String>,
    pattern: Option<String>,
    signals: Vec<String>,
    skill: Option<String>,
}

pub fn offer(cx: Cx, door: Door, lang: Language, mix: Mix, distilled: &mut Distilled) -> Result<()> {
    let (situation, before) = (Situation::of(cx)?, distilled.proposals.len());
    let mut offerer = Offerer { cx, door, lang, mix, situation: &situation, distilled };
    offerer.continue_capsules();
    let pending = situation.uses_here().filter(|used| used.proposal.status == Status::Pending).count();
    if pending < MOST_PENDING && offerer.distilled.proposals.len() == before {
        offerer.choose()?;
    }
    Ok(())
}

impl Offerer<'_> {
    /// A step follows once the one before it is in force, so a step that fails or is rejected ends the run.
    fn continue_capsules(&mut self) {
        let situation = self.situation;
        for run in record::runs(situation.uses_here()) {
            let (last, step) = run[run.len() - 1];
            // A step that the owner reworded left a stale proposal behind.
            let mut statuses =
                run.iter().map(|(used, _)| used.proposal.status).filter(|status| *status != Status::Stale);
            let holds = last.proposal.status.is_in_force() && statuses.all(Status::is_in_force);
            let known = situation.library.capsules.iter().any(|capsule| capsule.id == step.capsule);
            if holds && known && self.cx.now() - last.proposal.changed < CAPSULE_PATIENCE {
                let Case { evidence, pattern, .. } = last.proposal.draft.case.clone();
                let Origin { signals, skill, .. } = last.origin.clone();
                let id = last.proposal.id();
                let rationale = self.lang.pick(format!("It follows {id}."), format!("接在 {id} 之后。"));
                let grounds = Grounds { rationale, evidence, pattern, signals, skill };
                self.propose_step(Step { position: step.position + 1, ..step.clone() }, &grounds);
            }
        }
    }

    /// Tries the candidates from the highest score down, until one becomes a proposal.
    fn choose(&mut self) -> Result<()> {
        let (situation, library) = (self.situation, &self.situation.library);
        let (streak, environment) =
            (trouble::failure_streak(self.cx)?, self.cx.store.config().evolution.environment.clone());
        // The sort is stable, so a tie goes to a capsule, then to the owner's gene.
        let mut candidates: Vec<(Fit, Option<&Capsule>)> = Vec::new();
        for capsule in &library.capsules {
            let conditions = &capsule.conditions;
            let is_here = |wanted: &String| environment.as_ref().is_some_and(|own| own.eq_ignore_ascii_case(wanted));
            if streak >= conditions.min_failure_streak as usize && conditions.environment.as_ref().is_none_or(is_here) {
                for gene in capsule.genes.iter().filter_map(|id| library.gene(id)) {
                    candidates.push((situation.fit(gene, &capsule.signals)?, Some(capsule)));
                }
            }
        }
        for gene in library.genes() {
            candidates.push((situation.fit(gene, &[])?, None));
        }
        candidates.retain(|(fit, _)| {
            fit.has_enough_evidence() && situation.settled_by(fit.gene, fit.skill.as_deref()).is_none()
        });
        candidates.sort_by(|a, b| b.0.score.score.total_cmp(&a.0.score.score));
        for (fit, capsule) in candidates {
            let grounds = self.grounds(&fit);
            let proposed = match capsule {
                Some(capsule) => self.first_step(capsule, &fit).is_some_and(|step| self.propose_step(step, &grounds)),
                None => self.propose(fit.gene, None, &grounds),
            };
            if proposed {
                break;
            }
        }
        Ok(())
    }

    fn grounds(&self, Fit { score, sightings, skill, .. }: &Fit) -> Grounds {
        let (times, days) = (sightings.len(), trouble::DAYS);
        let signals = score.matched.iter().map(|signal| format!("“{}”", first_phrase(signal))).collect::<Vec<_>>();
        let seen = self.lang.pick(
            format!("A known fix for {} and the like, seen {times} times in {days} days. ", signals.join(", ")),
            format!("这是针对{}等情况的已知做法，{days} 天内出现了 {times} 次。", signals.join("、")),
        );
        Grounds {
            rationale: seen + &score.explain(self.lang),
            evidence: sightings.iter().rev().take(10).map(|seen| seen.id.clone()).collect(),
            pattern: commonest(sightings.iter().filter_map(|seen| seen.pattern.as_deref())).map(str::to_owned),
            signals: score.matched.clone(),
            skill: skill.clone(),
        }
    }

    /// `None` if a step of the capsule was undone since the evidence began, or one was rejected.
    fn first_step(&self, capsule: &Capsule, fit: &Fit) -> Option<Step> {
        let since = fit.sightings.first()?.at;
        let ended_it = |used: &record::Use| {
            used.origin.step.as_ref().is_some_and(|step| step.capsule == capsule.id)
                && (used.proposal.status == Status::Rejected
                    || (used.succeeded() == Some(false) && used.proposal.changed > since))
        };
        let is_in_force = |id: &String| {
            let settled =
                self.situation.library.gene(id).and_then(|gene| self.situation.settled_by(gene, fit.skill.as_deref()));
            settled.is_some_and(|proposal| proposal.status.is_in_force())
        };
        (!self.situation.uses_here().any(ended_it)).then(|| Step {
            capsule: capsule.id.clone(),
            name: capsule.name.clone(),
            run: self.cx.now(),
            genes: capsule.genes.iter().filter(|id| !is_in_force(id)).cloned().collect(),
            position: 0,
        })
    }

    /// Proposes the first step from this one on that can be made.
    fn propose_step(&mut self, from: Step, grounds: &Grounds) -> bool {
        let situation = self.situation;
        from.genes.iter().enumerate().skip(from.position).any(|(position, id)| match situation.library.gene(id) {
            Some(gene) => self.propose(gene, Some(Step { position, ..from.clone() }), grounds),
            None => {
                self.distilled.skipped.push(format!("{}: there is no gene {id}", from.name));
                false
            }
        })
    }

    fn propose(&mut self, gene: &Gene, step: Option<Step>, grounds: &Grounds) -> bool {
        match self.submit(gene, step, grounds) {
            Ok(proposal) => {
                self.distilled.proposals.push(proposal);
                true
            }
            Err(error) => {
                let why = format!("{}: {error:#}", gene.name);
                if !self.distilled.skipped.contains(&why) {
                    self.distilled.skipped.push(why);
                }
                false
            }
        }
    }

    fn submit(&self, gene: &Gene, step: Option<Step>, grounds: &Grounds) -> Result<Proposal> {
        let (cx, lang, skill) = (self.cx, self.lang, grounds.skill.as_deref());
        if let Some(earlier) = self.situation.settled_by(gene, skill) {
            bail!("it was proposed as {}, which is {}", earlier.id(), earlier.status);
        }
        let place = step.as_ref().map(|Step { name, genes, position, .. }| {
            let (number, steps) = (position + 1, genes.len());
            lang.pick(
                format!("Step {number} of {steps} of “{name}”."),
                format!("“{name}”的第 {number} 步，共 {steps} 步。"),
            )
        });
        let risk =
            lang.pick("It was not written for this workspace, and may not fit.", "它并非为本工作区而写，未必合适。");
        let origin = Origin {
            id: gene.id.clone(),
            version: gene.version.clone(),
            category: gene.category,
            signals: grounds.signals.clone(),
            skill: grounds.skill.clone(),
            step,
        };
        let case = Case {
            title: gene.name.clone(),
            rationale: place.into_iter().chain([grounds.rationale.clone()]).collect::<Vec<_>>().join(" "),
            evidence: grounds.evidence.clone(),
            expected_impact: gene.description.clone(),
            risk: Some(risk.to_owned()),
            pattern: grounds.pattern.clone(),
            topic: Some(format!("fix {} {}", gene.id, skill.unwrap_or_default())),
            validation: gene.commands()?,
            gene: Some(origin),
            ..Case::default()
        };
        let change = gene.change(cx, first_phrase(grounds.signals.first().context("no signal matched")?), skill)?;
        self.mix.admit(cx, self.door, change.change(), &case)?;
        cx.db.atomically(|| {
            let proposal = propose::submit(cx, self.door, change, case)?;
            ledger::record(
                cx,
                self.door,
                Act::Selected,
                &proposal.id(),
                json!({"fix": gene.id, "version": gene.version}),
            )?;
            Ok(proposal)
        })
    }
}

fn first_phrase(signal: &str) -> &str {
    signal.split('|').next().filter(|_| !signal.starts_with('/')).unwrap_or(signal)
}
