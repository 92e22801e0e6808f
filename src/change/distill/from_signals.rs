//! A cluster of signals becomes a patch made of the users' own words.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use evolve_base::text;
use evolve_store::config::Language;
use evolve_store::memory::signals::{self, CLUSTER_DAYS, Cluster, Trigger};
use evolve_store::{Cx, files};

use super::Candidate;
use crate::change::propose::{self, Checked};
use crate::change::skill::{self, Reach};
use crate::change::{Case, Proposal, span};

/// The last week's clusters, from signals that no applied change has answered or caused.
pub fn open_clusters(cx: Cx, size: usize) -> Result<Vec<Cluster>> {
    let tried = Proposal::select(cx.db, "workspace = ? AND status IN ('trial', 'kept', 'reverted')", [cx.ws.id])?;
    let mut recent = signals::in_last_days(cx, CLUSTER_DAYS)?;
    recent.retain(|signal| {
        let mut own =
            tried.iter().filter(|proposal| proposal.draft.change.skill().is_some_and(|(skill, _)| signal.is_of(skill)));
        own.all(|proposal| !proposal.status.is_open() && signal.at > proposal.changed)
    });
    Ok(signals::clusters(&recent, size))
}

pub(super) fn candidates(cx: Cx, lang: Language, size: usize) -> Result<Vec<Candidate>> {
    let candidate = |cluster: Cluster| {
        let Cluster { skill, trouble, count, .. } = &cluster;
        let change = skill::find(cx, skill, Reach::Everywhere).and_then(|found| {
            let (name, path) = found.context("the skill is not under a skill root")?;
            if cluster.is_about_the_description() {
                describe_better(lang, &cluster, name, &path)
            } else {
                add_pitfalls(lang, &cluster, name, &path)
            }
        });
        let case = Case {
            title: match cluster.is_about_the_description() {
                true => lang.pick(format!("{skill}: say better when it applies"), format!("{skill}：写清适用场景")),
                false => lang
                    .pick(format!("{skill}: add what users had to correct"), format!("{skill}：加入用户纠正过的要点")),
            },
            rationale: lang.pick(
                format!("{count} {trouble} signals in {CLUSTER_DAYS} days."),
                format!("{CLUSTER_DAYS} 天内有 {count} 个 {trouble} 信号。"),
            ),
            expected_impact: Some(lang.pick(format!("Fewer {trouble} signals."), format!("{trouble} 信号减少。"))),
            risk: Some(
                lang.pick(
                    "Low: it only adds text, but that was said about single tasks.",
                    "低：只增加文字，但这些话针对的是个别任务。",
                )
                .to_owned(),
            ),
            topic: Some(format!("skill {} {trouble}", skill.to_lowercase())),
            evidence: cluster.signals.iter().take(20).cloned().collect(),
            ..Case::default()
        };
        Candidate { change, case }
    };
    Ok(open_clusters(cx, size)?.into_iter().map(candidate).collect())
}

fn describe_better(lang: Language, cluster: &Cluster, name: String, path: &Path) -> Result<Checked> {
    let examples = if cluster.tasks.is_empty() { &cluster.feedback } else { &cluster.tasks };
    ensure!(
        !examples.is_empty(),
        "the signals name no task to draft from; an agent can draft it through evolution_status"
    );
    let (written, value) =
        skill::description(&files::read(path)?).context("the skill has no description to improve")?;
    let lead = if cluster.trouble == Trigger::Miss.as_str() {
        lang.pick("Also use for: ", "也适用于：")
    } else {
        lang.pick("Not for: ", "不适用于：")
    };
    let examples: Vec<String> = examples.iter().take(3).map(|example| text::brief(example, 80)).collect();
    // A JSON string is valid YAML, whatever the examples hold.
    let description = serde_json::to_string(&format!("{value} {lead}{}", examples.join("; ")))?;
    propose::patch(name, path.to_owned(), &written, &format!("description: {description}"))
}

fn add_pitfalls(lang: Language, cluster: &Cluster, name: String, path: &Path) -> Result<Checked> {
    let file = files::read(path)?;
    let lines = files::lines(&file);
    let bullets: Vec<String> = cluster
        .feedback
        .iter()
        .map(|said| format!("- {}", text::brief(said, 200)))
        .filter(|bullet| !lines.contains(bullet))
        .take(3)
        .collect();
    ensure!(
        !bullets.is_empty(),
        "the signals have no new feedback to draft from; an agent can draft it through evolution_status"
    );
    let heading = lang.pick("## What users had to correct", "## 用户纠正过的要点");
    let is_unique = |text: &str| span::occurrences(&file, &text.replace('\n', files::line_end(&file))).len() == 1;
    if is_unique(&format!("{heading}\n\n")) {
        return propose::patch(
            name,
            path.to_owned(),
            &format!("{heading}\n\n"),
            &format!("{heading}\n\n{}\n", bullets.join("\n")),
        );
    }
    let end = lines.iter().rposition(|line| !line.trim().is_empty()).context("the skill is empty")?;
    let tail = (0..=end)
        .rev()
        .map(|start| lines[start..=end].join("\n"))
        .find(|tail| is_unique(tail))
        .context("the skill's end cannot be told from the rest")?;
    propose::patch(name, path.to_owned(), &tail, &format!("{tail}\n\n{heading}\n\n{}", bullets.join("\n")))
}
