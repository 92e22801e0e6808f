//! `record_signal`: how one use of a skill went.

use anyhow::{Result, ensure};
use chrono::TimeDelta;
use evolve_base::{clock, text};
use evolve_store::limits::{self, LINE, NAME};
use evolve_store::memory::signals::{self, CLUSTER_DAYS, CLUSTER_SIZE, Outcome, Signal, Trigger};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Operation;
use crate::change::solidify;

#[derive(Debug, Deserialize, JsonSchema)]
pub struct Args {
    pub skill: String,
    pub outcome: Outcome,
    /// Whether the skill was picked when it should have been
    pub trigger: Option<Trigger>,
    pub iterations: Option<u32>,
    pub corrections: Option<u32>,
    /// The user's own words
    pub user_feedback: Option<String>,
    #[schemars(range(min = 0))]
    pub duration_s: Option<f64>,
    /// Tool calls that it took
    #[schemars(range(min = 0))]
    pub cost: Option<f64>,
    pub task_summary: Option<String>,
    pub session_id: Option<String>,
    /// RFC 3339; default now
    pub ts: Option<String>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Recorded {
    pub id: String,
    pub skill: String,
    /// From 0 to 1, over the skill's uses in the last 30 days.
    pub pass_rate: Option<f64>,
    pub signals: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next: Option<String>,
}

pub fn record(Operation { cx, door, .. }: Operation, args: Args) -> Result<Recorded> {
    let at = args.ts.map_or(Ok(cx.now()), |ts| clock::parse_time("ts", &ts))?;
    ensure!(at <= cx.now() + TimeDelta::days(1), "`ts` is in the future; give the time of the use, or leave it out");
    let amount = |name, value: Option<f64>| value.map(|value| limits::within(name, value, 0.0, 1e9)).transpose();
    let signal = Signal {
        id: signals::free_id(cx)?,
        skill: text::one_line(&limits::required("skill", &args.skill, NAME)?),
        at,
        outcome: args.outcome,
        trigger: args.trigger,
        iterations: args.iterations,
        corrections: args.corrections,
        user_feedback: limits::optional("user_feedback", args.user_feedback.as_deref(), LINE)?,
        duration_s: amount("duration_s", args.duration_s)?,
        cost: amount("cost", args.cost)?,
        task_summary: limits::optional("task_summary", args.task_summary.as_deref(), LINE)?,
        session: limits::name("session_id", args.session_id.as_deref())?,
        inferred: false,
    };
    signals::record(cx, &signal)?;
    solidify::watch(cx, door)?;
    let own = |days| {
        Ok::<Vec<Signal>, anyhow::Error>(
            signals::in_last_days(cx, days)?.into_iter().filter(|other| other.is_of(&signal.skill)).collect(),
        )
    };
    let recent = own(30)?;
    let next = signals::clusters(&own(CLUSTER_DAYS)?, CLUSTER_SIZE).first().map(|cluster| {
        format!(
            "{} {} signals in {CLUSTER_DAYS} days. evolution_status with this skill gives what a patch needs.",
            cluster.count, cluster.trouble
        )
    });
    Ok(Recorded {
        pass_rate: signals::pass_rate(&recent),
        signals: recent.len(),
        next,
        id: signal.id,
        skill: signal.skill,
    })
}
