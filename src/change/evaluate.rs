//! Measures a skill with and without a patch: by the owner's evaluator, or else by the skill's cases on a model.

use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use evolve_base::text;
use evolve_learn::redact;
use evolve_store::config::{Language, Task};
use evolve_store::{Cx, files};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::gate::{chance_of_higher_mean, mean};
use super::{Change, apply, cases};
use crate::llm;
use crate::system::process;

const RUN_LIMIT: Duration = Duration::from_secs(180);
const CREDIBLE: f64 = 0.975;
/// Fewer added tokens a case are no loss, or a short skill could never gain a sentence.
const LEAST_TOKENS: f64 = 500.0;

/// What one run measured.
#[derive(Debug, Clone, Copy, Serialize, Deserialize, JsonSchema)]
pub struct Figures {
    pub precision: f64,
    #[serde(default, alias = "time", alias = "duration_s")]
    pub time_s: Option<f64>,
    #[serde(default)]
    pub cost: Option<f64>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Evaluation {
    pub runs: usize,
    pub before: Figures,
    pub after: Figures,
    /// Those of precision, time and cost that are credibly worse with the patch.
    pub losses: Vec<String>,
}

/// `None` for anything but a patch, and if there is neither an evaluator nor a model with cases to run.
pub fn evaluate(cx: Cx, change: &Change) -> Result<Option<Evaluation>> {
    let config = cx.store.config();
    let Change::Patch { skill, path, span } = change else { return Ok(None) };
    let compare = |least_cost: f64, measure: &dyn Fn(&[u8]) -> Result<Figures>| {
        let before = files::read(path)?;
        let (after, _) = span.apply(&before).ok_or_else(|| apply::changed_since(path))?;
        // In turns, so that a machine that slows down meanwhile burdens both sides.
        let pairs = (0..config.evolution.evaluator_runs)
            .map(|_| Ok((measure(&before)?, measure(&after)?)))
            .collect::<Result<Vec<_>>>()?;
        let (before, after): (Vec<_>, Vec<_>) = pairs.into_iter().unzip();
        anyhow::Ok(Some(Evaluation::of(&before, &after, least_cost)))
    };
    if let Some(words) = config.evolution.evaluator.as_deref().and_then(shlex::split) {
        return compare(0.0, &|content| {
            let scratch = tempfile::tempdir()?;
            let copy = scratch.path().join(skill);
            copy_folder(path.parent().unwrap_or(path), &copy)?;
            std::fs::write(copy.join("SKILL.md"), content)?;
            run(cx, &words, &copy).context("the evaluator failed, so nothing was applied")
        });
    }
    let models = llm::models_for(&config, Task::Evaluate);
    let cases = cases_to_run(cx, path)?;
    if cases.is_empty() {
        return Ok(None);
    }
    // The next model starts afresh, since figures from two models cannot be compared.
    let mut failures = Vec::new();
    for model in models {
        match compare(LEAST_TOKENS, &|content| cases::run(cx, model, &cases, content)) {
            Err(error) => failures.push(format!("{error:#}")),
            evaluation => return evaluation,
        }
    }
    bail!("no model could run the cases of {skill}, so nothing was applied: {}", failures.join("; "))
}

/// Whether [`evaluate`] would measure anything.
pub fn applies_to(cx: Cx, change: &Change) -> bool {
    let Change::Patch { path, .. } = change else { return false };
    cx.store.config().evolution.evaluator.is_some() || cases_to_run(cx, path).is_ok_and(|cases| !cases.is_empty())
}

fn cases_to_run(cx: Cx, skill: &Path) -> Result<Vec<cases::SkillCase>> {
    let config = cx.store.config();
    if llm::models_for(&config, Task::Evaluate).is_empty() || config.excludes(&cx.ws.root) {
        Ok(Vec::new())
    } else {
        cases::of_skill(skill)
    }
}

fn copy_folder(from: &Path, to: &Path) -> Result<()> {
    for found in walkdir::WalkDir::new(from).into_iter().filter_entry(|found| found.file_name() != ".git") {
        let found = found?;
        let target = to.join(found.path().strip_prefix(from)?);
        if found.path().is_dir() {
            std::fs::create_dir_all(target)?;
        } else if found.path().is_file() && found.file_name() != "SKILL.md" {
            std::fs::copy(found.path(), target)?;
        }
    }
    Ok(())
}

fn run(cx: Cx, words: &[String], skill_copy: &Path) -> Result<Figures> {
    let mut command = Command::new(evolve_base::paths::expand(Path::new(&words[0])));
    let finished =
        process::run(command.args(&words[1..]).arg(skill_copy).current_dir(&cx.ws.root), Stdio::null(), RUN_LIMIT)?;
    ensure!(
        finished.status.success(),
        "it ended with {}: {}",
        finished.status,
        text::brief(&redact::mask(&finished.stderr), 300)
    );
    let last_line = finished.stdout.lines().rfind(|line| !line.trim().is_empty()).unwrap_or_default();
    let figures: Figures = serde_json::from_str(last_line)
        .context("its last line must be JSON such as {\"precision\": 0.9, \"time_s\": 12, \"cost\": 0.04}")?;
    Ok(Figures { time_s: figures.time_s.or(Some(finished.took.as_secs_f64())), ..figures })
}

impl Evaluation {
    /// `least_cost` is the smallest rise in cost that can be a loss.
    pub fn of(before: &[Figures], after: &[Figures], least_cost: f64) -> Self {
        let values = |runs: &[Figures], of: fn(&Figures) -> Option<f64>| runs.iter().filter_map(of).collect::<Vec<_>>();
        let average = |runs: &[Figures], of| {
            Some(values(runs, of)).filter(|values| !values.is_empty()).map(|values| mean(&values))
        };
        let means = |runs: &[Figures]| Figures {
            precision: average(runs, |run| Some(run.precision)).unwrap_or(0.0),
            time_s: average(runs, |run| run.time_s),
            cost: average(runs, |run| run.cost),
        };
        // Each figure as a badness, with the least rise that matters: a share of it, and an amount.
        let rose = |of: fn(&Figures) -> Option<f64>, share: f64, amount: f64| {
            let (before, after) = (values(before, of), values(after, of));
            before.len().min(after.len()) >= 2
                && mean(&after) - mean(&before) > amount.max(share * mean(&before).abs())
                && chance_of_higher_mean(&before, &after, 1e-9) > CREDIBLE
        };
        let losses = [
            ("precision", rose(|run| Some(-run.precision), 0.0, 1e-6)),
            ("time", rose(|run| run.time_s, 0.1, 0.1)),
            ("cost", rose(|run| run.cost, 0.1, least_cost)),
        ];
        Self {
            runs: before.len(),
            before: means(before),
            after: means(after),
            losses: losses.iter().filter(|(_, lost)| *lost).map(|(name, _)| name.to_string()).collect(),
        }
    }

    pub fn describe(&self, lang: Language) -> String {
        let Self { before, after, runs, losses } = self;
        let [precision, time, cost] = lang.pick(["precision", "time", "cost"], ["准确率", "耗时", "成本"]);
        let figures = [
            Some(format!("{precision} {:.2} → {:.2}", before.precision, after.precision)),
            before.time_s.zip(after.time_s).map(|(before, after)| format!("{time} {before:.1} s → {after:.1} s")),
            Some(
                before
                    .cost
                    .zip(after.cost)
                    .map_or(lang.pick("cost not reported", "未报告成本").to_owned(), |(before, after)| {
                        format!("{cost} {before:.3} → {after:.3}")
                    }),
            ),
        ];
        let worse = if losses.is_empty() { "" } else { lang.pick("; worse: ", "；变差：") };
        let each = lang.pick(format!("{runs} runs each"), format!("各 {runs} 次"));
        format!("{} ({each}{worse}{})", figures.into_iter().flatten().collect::<Vec<_>>().join(", "), losses.join(", "))
    }
}
