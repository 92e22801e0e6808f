//! `evolution_status`: how each skill is doing, what is waiting, and what an agent needs to draft a patch.

use std::collections::BTreeMap;

use anyhow::Result;
use evolve_base::text;
use evolve_learn::redact;
use evolve_store::memory::mirror;
use evolve_store::memory::signals::{self, CLUSTER_SIZE, Cluster, Signal};
use evolve_store::{Cx, files, limits};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Operation;
use crate::change::modify::{self, SentBack};
use crate::change::skill::{self, Reach};
use crate::change::{Proposal, Status, Summary, distill};
use crate::chat::outbox;
use crate::observe::analysis::{self, Week};

/// Decided proposals that are listed beside the open ones.
const RECENT_PROPOSALS: usize = 10;
const SKILL_CHARS: usize = 40_000;

#[derive(Debug, Clone, Default, Deserialize, JsonSchema, clap::Args)]
pub struct Args {
    /// One skill, with what is needed to draft a patch for it
    #[arg(long)]
    pub skill: Option<String>,
    /// The period for pass rates; default 30
    #[schemars(range(min = 1, max = 3650))]
    #[arg(long)]
    pub days: Option<u32>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Overview {
    pub workspace: String,
    pub skills: Vec<SkillFigures>,
    /// Three or more alike signals in seven days that no change has answered.
    pub failure_patterns: Vec<Trouble>,
    pub proposals: Vec<Summary>,
    /// The owner asks for a new draft of these.
    pub sent_back: Vec<SentBack>,
    pub trials: Vec<Summary>,
    pub repeat_rate: Vec<Week>,
    pub safety: Safety,
    /// Left out for a bearer token, since all workspaces share it.
    pub outbox: Option<outbox::Backlog>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct SkillFigures {
    pub skill: String,
    pub signals_7d: usize,
    pub signals_30d: usize,
    /// Of those in 30 days, the ones read from transcripts.
    pub inferred: usize,
    pub pass_rate: Option<f64>,
    pub candidates: usize,
    pub on_trial: usize,
    pub kept: usize,
    pub next: String,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Trouble {
    #[serde(flatten)]
    pub cluster: Cluster,
    /// The part of the skill to change: its description or its instructions.
    pub points_at: &'static str,
    /// For the largest cluster of the skill that was asked for, or else of all.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub skill_text: Option<String>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Safety {
    #[serde(flatten)]
    pub switch: crate::safety::Status,
    /// Changes in force that were approved without a terminal, perhaps by an agent's shell.
    pub approved_without_terminal: Vec<String>,
    /// Why no change is made, though the switch is off.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ledger_problem: Option<String>,
    /// Open or kept changes whose evidence has been marked wrong.
    pub built_on_wrong_lessons: Vec<String>,
}

pub fn status(Operation { cx, reach, .. }: Operation, args: Args) -> Result<Overview> {
    let days = limits::within("days", args.days.unwrap_or(30), 1, 3_650)?;
    let only = limits::name("skill", args.skill.as_deref())?;
    let wanted = |skill: Option<&str>| {
        only.as_deref().is_none_or(|only| skill.is_some_and(|skill| skill.eq_ignore_ascii_case(only)))
    };
    mirror::refresh_entries(cx)?;

    let mut proposals = Proposal::all(cx)?;
    proposals.retain(|proposal| wanted(proposal.draft.change.skill().map(|(name, _)| name)));
    let summaries = proposals
        .iter()
        .map(|proposal| Ok(Summary { diff: None, ..Summary::of(cx, proposal)? }))
        .collect::<Result<Vec<_>>>()?;
    let mut clusters = distill::open_clusters(cx, CLUSTER_SIZE)?;
    clusters.retain(|cluster| wanted(Some(&cluster.skill)));

    let [week, month, period] = [7, 30, days.into()].map(|days| signals::in_last_days(cx, days));
    let (week, month, period) = (week?, month?, period?);
    let installed = skill::all(cx, Reach::Workspace)?.into_iter().map(|(name, _)| name);
    let used = month.iter().chain(&period).map(|signal| signal.skill.clone());
    let names: BTreeMap<String, String> = used
        .chain(summaries.iter().filter_map(|summary| summary.skill.clone()))
        .chain(installed)
        .map(|name| (name.to_lowercase(), name))
        .collect();
    let figures = |skill: String| {
        let own =
            |signals: &'_ [Signal]| signals.iter().filter(|signal| signal.is_of(&skill)).cloned().collect::<Vec<_>>();
        let changes: Vec<&Summary> = summaries
            .iter()
            .filter(|summary| summary.skill.as_ref().is_some_and(|name| name.eq_ignore_ascii_case(&skill)))
            .collect();
        let with = |status| changes.iter().filter(|change| change.status == status).count();
        SkillFigures {
            signals_7d: own(&week).len(),
            signals_30d: own(&month).len(),
            inferred: own(&month).iter().filter(|signal| signal.inferred).count(),
            pass_rate: signals::pass_rate(&own(&period)),
            candidates: with(Status::Pending) + with(Status::Approved),
            on_trial: with(Status::Trial),
            kept: with(Status::Kept),
            next: next_step(&changes, clusters.iter().find(|cluster| cluster.skill.eq_ignore_ascii_case(&skill))),
            skill,
        }
    };
    let ids = |wanted: fn(&Summary) -> bool| {
        summaries.iter().filter(|summary| wanted(summary)).map(|summary| summary.id.clone()).collect()
    };
    let first_recent = summaries.len().saturating_sub(RECENT_PROPOSALS);
    Ok(Overview {
        workspace: cx.ws.name.clone(),
        skills: names.into_values().filter(|name| wanted(Some(name))).map(figures).collect(),
        failure_patterns: troubles(cx, reach, clusters)?,
        proposals: summaries
            .iter()
            .enumerate()
            .filter(|(at, summary)| summary.status.is_open() || *at >= first_recent)
            .map(|(_, summary)| summary.clone())
            .collect(),
        sent_back: modify::sent_back(cx)?,
        trials: summaries.iter().filter(|summary| summary.status == Status::Trial).cloned().collect(),
        repeat_rate: analysis::repeat_rate(cx, cx.now())?,
        safety: Safety {
            switch: crate::safety::status(cx.store, cx.db)?,
            ledger_problem: crate::audit::passport::check(cx).err().map(|problem| problem.to_string()),
            approved_without_terminal: ids(|summary| summary.status.is_in_force() && summary.approved_without_terminal),
            built_on_wrong_lessons: ids(|summary| {
                (summary.status.is_open() || summary.status == Status::Kept) && !summary.built_on_wrong.is_empty()
            }),
        },
        outbox: (reach == Reach::Everywhere).then(|| outbox::backlog(cx.db)).transpose()?,
    })
}

pub fn troubles(cx: Cx, reach: Reach, clusters: Vec<Cluster>) -> Result<Vec<Trouble>> {
    let trouble = |(rank, cluster): (usize, Cluster)| {
        let file = (rank == 0).then(|| skill::find(cx, &cluster.skill, reach).ok().flatten()).flatten();
        let bytes = file.and_then(|(_, path)| files::read(&path).ok());
        let skill_text = bytes.map(|bytes| text::clip(&redact::mask(&files::lines(&bytes).join("\n")), SKILL_CHARS));
        Ok(Trouble {
            points_at: if cluster.is_about_the_description() { "description" } else { "instructions" },
            skill_text,
            cluster,
        })
    };
    clusters.into_iter().enumerate().map(trouble).collect()
}

fn next_step(changes: &[&Summary], cluster: Option<&Cluster>) -> String {
    let first = |status| changes.iter().find(|change| change.status == status);
    match (
        first(Status::Trial).and_then(|change| Some((&change.id, change.trial.as_ref()?))),
        first(Status::Pending),
        cluster,
    ) {
        (Some((id, trial)), ..) if trial.awaits_owner => {
            format!("the owner decides: evolve keep {id}, or evolve rollback {id}")
        }
        (Some((id, trial)), ..) if trial.paused => format!("{id} is absent from the file, so its trial is paused"),
        (Some((id, trial)), ..) => format!("keep using it: {id} has had {} of 40 uses", trial.comparison.uses_after),
        (_, Some(pending), _) => format!("the owner decides: evolve approve {}", pending.id),
        (.., Some(cluster)) => {
            format!("draft a patch for {} {} signals: propose_patch, or evolve distill", cluster.count, cluster.trouble)
        }
        _ => "nothing".to_owned(),
    }
}
