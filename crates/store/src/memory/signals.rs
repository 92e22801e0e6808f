//! Signals: how one use of a skill went.

use std::collections::BTreeMap;
use std::ops::Range;

use anyhow::Result;
use chrono::TimeDelta;
use evolve_base::choice::choice;
use evolve_base::clock::Time;
use rusqlite::Params;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Cx;
use crate::database::{self, Json, Sql};

choice!(Outcome { Pass = "pass", MultiIteration = "multi_iteration", UserCorrected = "user_corrected", Rejected = "rejected", NotUsed = "not_used" });
choice!(Trigger { Hit = "hit", Miss = "miss", Needless = "false_trigger" });

/// So many alike signals within [`CLUSTER_DAYS`] make a skill a failing one.
pub const CLUSTER_SIZE: usize = 3;
pub const CLUSTER_DAYS: i64 = 7;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Signal {
    pub id: String,
    pub skill: String,
    pub at: Time,
    pub outcome: Outcome,
    pub trigger: Option<Trigger>,
    pub iterations: Option<u32>,
    pub corrections: Option<u32>,
    pub user_feedback: Option<String>,
    pub duration_s: Option<f64>,
    /// Tool calls, or whatever unit the reporter uses throughout.
    pub cost: Option<f64>,
    pub task_summary: Option<String>,
    pub session: Option<String>,
    /// Read from a transcript, not reported by the agent.
    pub inferred: bool,
}

impl Signal {
    pub fn is_of(&self, skill: &str) -> bool {
        self.skill.eq_ignore_ascii_case(skill)
    }

    /// `None` if the skill was not used, which is neither a pass nor a failure.
    pub fn passed(&self) -> Option<bool> {
        (self.outcome != Outcome::NotUsed).then_some(self.outcome == Outcome::Pass)
    }

    /// What went wrong, if anything did. A wrong trigger comes first, since it explains the outcome.
    fn trouble(&self) -> Option<&'static str> {
        match self.trigger {
            Some(trigger @ (Trigger::Miss | Trigger::Needless)) => Some(trigger.as_str()),
            _ => (self.outcome != Outcome::Pass).then_some(self.outcome.as_str()),
        }
    }
}

/// In any workspace.
pub fn is_taken(cx: Cx, id: &str) -> Result<bool> {
    Ok(cx.db.count("SELECT count(*) FROM signals WHERE id = ?", [id])? > 0)
}

pub fn free_id(cx: Cx) -> Result<String> {
    loop {
        let id = format!("s_{}", evolve_base::text::random_hex(8));
        if !is_taken(cx, &id)? {
            return Ok(id);
        }
    }
}

/// Stores the signal, in place of one with the same id.
pub fn record(cx: Cx, signal: &Signal) -> Result<()> {
    let sql = "INSERT OR REPLACE INTO signals VALUES (?, ?, ?, ?, ?, ?, ?)";
    cx.db
        .run(sql, (&signal.id, cx.ws.id, &signal.skill, signal.at, &signal.session, signal.inferred, Json(signal)))
        .map(drop)
}

/// The workspace's signals in a period, oldest first.
pub fn during(cx: Cx, period: Range<Time>) -> Result<Vec<Signal>> {
    select(cx, "workspace = ? AND at >= ? AND at < ?", (cx.ws.id, period.start, period.end))
}

pub fn by_id(cx: Cx, id: &str) -> Result<Option<Signal>> {
    cx.db.row("SELECT content FROM signals WHERE id = ? AND workspace = ?", (id, cx.ws.id), |row| {
        database::json(row, "content")
    })
}

/// One skill's signals up to now, oldest first.
pub fn of_skill(cx: Cx, skill: &str) -> Result<Vec<Signal>> {
    select(cx, "workspace = ? AND skill = ?", (cx.ws.id, skill))
}

/// The workspaces in which a skill of this name was used.
pub fn users_of(cx: Cx, skill: &str) -> Result<Vec<crate::ids::WorkspaceId>> {
    cx.db.column("SELECT DISTINCT workspace FROM signals WHERE skill = ?", [skill])
}

pub fn in_last_days(cx: Cx, days: i64) -> Result<Vec<Signal>> {
    during(cx, cx.now() - TimeDelta::days(days)..cx.now() + TimeDelta::seconds(1))
}

/// What the agent reported about a session outranks what was inferred from it.
fn select(cx: Cx, condition: &str, params: impl Params) -> Result<Vec<Signal>> {
    let sql = format!(
        "SELECT content FROM signals s WHERE {condition} AND NOT (inferred AND EXISTS (
             SELECT 1 FROM signals told WHERE told.skill = s.skill AND told.workspace = s.workspace AND NOT told.inferred
                 AND (told.session = s.session OR (told.session IS NULL AND unixepoch(told.at) - unixepoch(s.at) BETWEEN 0 AND 1800))))
         ORDER BY at"
    );
    cx.db.rows(&sql, params, |row| database::json(row, "content"))
}

pub fn pass_rate<'a>(signals: impl IntoIterator<Item = &'a Signal>) -> Option<f64> {
    let uses: Vec<bool> = signals.into_iter().filter_map(Signal::passed).collect();
    (!uses.is_empty()).then(|| uses.iter().filter(|passed| **passed).count() as f64 / uses.len() as f64)
}

/// An outcome or a wrong trigger, for the owner.
pub fn in_words(lang: crate::config::Language, word: &str) -> &'static str {
    match (Outcome::parse(word), Trigger::parse(word)) {
        (Some(Outcome::Pass), _) | (_, Some(Trigger::Hit)) => lang.pick("passed", "通过"),
        (Some(Outcome::MultiIteration), _) => lang.pick("needed several tries", "反复尝试"),
        (Some(Outcome::UserCorrected), _) => lang.pick("corrected by you", "被你纠正"),
        (Some(Outcome::Rejected), _) => lang.pick("rejected", "被拒绝"),
        (_, Some(Trigger::Miss)) => lang.pick("not picked when it should have been", "该用时没有用"),
        (_, Some(Trigger::Needless)) => lang.pick("picked without need", "不该用时用了"),
        (Some(Outcome::NotUsed) | None, _) => lang.pick("not used", "未使用"),
    }
}

/// Signals of one skill that went wrong in the same way.
#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct Cluster {
    pub skill: String,
    /// The outcome, or `miss` or `false_trigger`.
    pub trouble: String,
    pub count: usize,
    pub signals: Vec<String>,
    /// What the user said, newest first.
    pub feedback: Vec<String>,
    pub tasks: Vec<String>,
}

impl Cluster {
    /// The skill was not picked, or picked wrongly, which its description decides.
    pub fn is_about_the_description(&self) -> bool {
        Trigger::parse(&self.trouble).is_some()
    }
}

/// The clusters of at least `size` signals, largest first.
pub fn clusters(signals: &[Signal], size: usize) -> Vec<Cluster> {
    let mut groups: BTreeMap<(String, &str), Vec<&Signal>> = BTreeMap::new();
    for signal in signals.iter().rev() {
        if let Some(trouble) = signal.trouble() {
            groups.entry((signal.skill.to_lowercase(), trouble)).or_default().push(signal);
        }
    }
    let cluster = |((_, trouble), group): ((String, &str), Vec<&Signal>)| {
        let distinct = |text: fn(&Signal) -> &Option<String>| {
            let mut seen = std::collections::HashSet::new();
            group
                .iter()
                .filter_map(|signal| text(signal).clone())
                .filter(|text| seen.insert(text.clone()))
                .take(5)
                .collect()
        };
        Cluster {
            skill: group[0].skill.clone(),
            trouble: trouble.to_owned(),
            count: group.len(),
            signals: group.iter().map(|signal| signal.id.clone()).collect(),
            feedback: distinct(|signal| &signal.user_feedback),
            tasks: distinct(|signal| &signal.task_summary),
        }
    };
    let mut clusters: Vec<Cluster> = groups.into_iter().filter(|(_, group)| group.len() >= size).map(cluster).collect();
    clusters.sort_by_key(|cluster| std::cmp::Reverse(cluster.count));
    clusters
}
