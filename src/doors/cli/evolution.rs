//! The steps of the evolution loop, by hand, and the views of it.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use evolve_base::paths::Place;
use evolve_store::memory::signals::CLUSTER_SIZE;
use evolve_store::memory::{Item, language, mirror};
use rand::SeedableRng;
use rand::rngs::StdRng;
use serde_json::json;

use super::Shell;
use super::decisions::{self, row, row_with_reason, summaries};
use super::output::lines_or;
use crate::app::status::{Overview, Trouble};
use crate::app::{self, Operation};
use crate::change::propose::{self, Promotion};
use crate::change::{Status, Summary, blame, distill, pick, skill, solidify};
use crate::chat::outbox;
use crate::observe::Host;
use crate::observe::history::Destination;

pub fn ingest(shell: &Shell, paths: &[PathBuf]) -> Result<()> {
    let destination = || match shell.place()? {
        Place::Named(_) => shell.workspace().map(Destination::Only),
        Place::Around(folder) => Ok(Destination::OwnOr(folder)),
    };
    let totals = match paths {
        [] => shell.visited().and_then(|_| app::ingest::history(&shell.app, Host::ALL))?,
        _ => app::ingest::paths(&shell.app, paths, destination()?)?,
    };
    shell.out.warn(&totals.warnings);
    shell.out.print(&totals, |totals| {
        let mut lines = vec![
            format!(
                "New: {} sessions, {} tool calls, {} flagged errors",
                totals.sessions, totals.tool_calls, totals.flagged_errors
            ),
            format!(
                "{} failures ({} behind exit code 0), {} refusals, {} cancelled",
                totals.failures, totals.hidden_failures, totals.refusals, totals.cancelled
            ),
        ];
        lines.extend((totals.log_errors > 0).then(|| format!("Error lines in log files: {}", totals.log_errors)));
        lines.extend(
            (totals.skipped_lines > 0).then(|| format!("Skipped {} lines that are not JSON", totals.skipped_lines)),
        );
        lines.extend((!totals.entries.is_empty()).then(|| format!("Wrote {}", totals.entries.join(", "))));
        lines.join("\n")
    })?;
    ensure!(totals.problems.is_empty(), "{}", totals.problems.join("; "));
    Ok(())
}

pub fn relearn(shell: &Shell) -> Result<()> {
    let relearned = app::relearn::relearn(&shell.app)?;
    shell.out.print(&relearned, |relearned| {
        let written = (!relearned.entries.is_empty()).then(|| format!("Wrote {}", relearned.entries.join(", ")));
        let lines = relearned.workspaces.iter().map(|learned| learned.describe() + "\n").chain(written);
        lines_or(lines, "No calls are recorded yet. `evolve ingest` reads your agents' history.")
    })?;
    ensure!(relearned.problems.is_empty(), "{}", relearned.problems.join("; "));
    Ok(())
}

fn trouble(Trouble { cluster, points_at, .. }: &Trouble) -> String {
    let feedback: String =
        cluster.feedback.iter().map(|said| format!("\n    “{}”", evolve_base::text::brief(said, 160))).collect();
    format!(
        "{}: {}× {} in 7 days, which points at its {points_at}{feedback}",
        cluster.skill, cluster.count, cluster.trouble
    )
}

pub fn observe(shell: &Shell) -> Result<()> {
    let troubles = |Operation { cx, reach, .. }: Operation| {
        app::status::troubles(cx, reach, distill::open_clusters(cx, CLUSTER_SIZE)?)
    };
    let clusters: Vec<_> = shell.read(false, troubles)?.all().into_iter().flatten().collect();
    shell.out.print(&json!({"clusters": clusters}), |_| {
        lines_or(clusters.iter().map(trouble), "No skill has three alike signals in the last 7 days.")
    })
}

pub fn distill(shell: &Shell) -> Result<()> {
    shell.call(|Operation { cx, door, .. }| {
        let distilled = distill::distill(cx, door, CLUSTER_SIZE)?;
        let proposals = summaries(cx, &distilled.proposals)?;
        shell.out.warn(&distilled.skipped);
        shell.out.print(&json!({"proposals": proposals, "skipped": distilled.skipped}), |_| {
            lines_or(proposals.iter().map(row), "Nothing new to propose.")
        })
    })
}

pub fn promote(shell: &Shell, id: &str, to: Promotion) -> Result<()> {
    shell.call_about(id, |Operation { cx, door, .. }, id| {
        mirror::refresh(cx)?;
        let (item, lang) = (Item::only(cx, "ID", id)?, language(cx)?);
        ensure!(item.present, "{id} has been superseded or forgotten");
        let case =
            distill::promotion_case(lang, &item, to, lang.pick("It was asked for by hand.", "手动提出。").into());
        let proposal = propose::submit(cx, door, propose::promotion(cx, &item, item.content.fix(), to)?, case)?;
        shell.out.print(&Summary::of(cx, &proposal)?, |summary| {
            format!("{}\nTo apply it: evolve approve {}", row(summary), summary.id)
        })
    })
}

pub fn inject(shell: &Shell, yes: bool, seed: Option<u64>) -> Result<()> {
    let draws = shell.call(|op| pick::draw(op.cx, &mut StdRng::seed_from_u64(seed.unwrap_or_else(rand::random))))?;
    let Some(winner) = draws.first() else {
        return shell
            .out
            .print(&json!({"draws": draws, "proposal": null}), |_| "No pending proposal can start now.".into());
    };
    for draw in &draws {
        shell.out.tell(&format!(
            "{:<6} drew {:.3} from Beta({}, {})  {}",
            draw.id, draw.draw, draw.alpha, draw.beta, draw.title
        ))?;
    }
    shell.out.tell("")?;
    let approved = decisions::show_and_approve(shell, &winner.id, yes)?;
    shell.out.print(&json!({"draws": draws, "proposal": approved}), |_| {
        approved.as_ref().map_or(format!("{} is still pending.", winner.id), row_with_reason)
    })
}

pub fn solidify(shell: &Shell) -> Result<()> {
    let (news, trials) = shell.call(|Operation { cx, door, .. }| {
        let news = summaries(cx, &solidify::solidify(cx, door)?)?;
        Ok((news, summaries(cx, &crate::change::Proposal::with_status(cx, Status::Trial)?)?))
    })?;
    outbox::flush(&shell.app.store)?;
    let running = trials.iter().filter(|trial| news.iter().all(|told| told.id != trial.id));
    shell.out.print(&json!({"verdicts": news, "trials": trials}), |_| {
        lines_or(news.iter().chain(running).map(row_with_reason), "No change is on trial.")
    })
}

pub fn blame(shell: &Shell, name: &str) -> Result<()> {
    let found = shell.read(false, |Operation { cx, reach, .. }| {
        mirror::refresh_entries(cx)?;
        skill::find(cx, name, reach)?.map(|(_, file)| blame::blame(cx, &file)).transpose()
    })?;
    let found: Vec<_> = found.all().into_iter().flatten().collect();
    ensure!(!found.is_empty(), "there is no skill {name}");
    let mut lines: Vec<_> = found.into_iter().flatten().collect();
    // Several workspaces can share a skill.
    let mut seen = std::collections::HashSet::new();
    lines.retain(|line| seen.insert((line.proposal.clone(), line.line)));
    let describe = |run: &[blame::Line]| {
        let first = &run[0];
        let lists = [
            ("lessons", first.lessons.clone()),
            ("marked wrong", first.wrong.clone()),
            ("sessions", first.sessions.iter().cloned().collect()),
        ];
        let origin: String = lists
            .iter()
            .filter(|(_, list)| !list.is_empty())
            .map(|(label, list)| format!("\n  {label}: {}", list.join(", ")))
            .collect();
        format!(
            "{} ({}) {}{origin}{}",
            first.proposal,
            first.status,
            first.title,
            run.iter().map(|line| format!("\n{:>6} | {}", line.line, line.text)).collect::<String>()
        )
    };
    shell.out.print(&json!({"skill": name, "lines": lines}), |_| {
        lines_or(lines.chunk_by(|a, b| a.proposal == b.proposal).map(describe), "No line of it comes from a proposal.")
    })
}

pub fn status(shell: &Shell, args: app::status::Args, all: bool) -> Result<()> {
    let all = all || shell.visited()?.is_none();
    let status = |op: Operation| op.cx.ws.root.is_dir().then(|| app::status::status(op, args.clone())).transpose();
    shell.out.print_each(all, &Vec::from_iter(shell.read(all, status)?.all().into_iter().flatten()), describe_status)
}

fn describe_status(overview: &Overview) -> String {
    let width = overview.skills.iter().map(|figures| figures.skill.len()).max().unwrap_or(0).max(5);
    let header = (!overview.skills.is_empty())
        .then(|| format!("{:<width$}  7 days  30 days  pass  candidates  on trial  kept  next", "skill"));
    let rows = overview.skills.iter().map(|skill| {
        let pass = skill.pass_rate.map_or("-".to_owned(), |rate| format!("{:.0}%", 100.0 * rate));
        format!(
            "{:<width$}  {:>6}  {:>7}  {pass:>4}  {:>10}  {:>8}  {:>4}  {}",
            skill.skill, skill.signals_7d, skill.signals_30d, skill.candidates, skill.on_trial, skill.kept, skill.next
        )
    });
    let weeks = overview
        .repeat_rate
        .iter()
        .map(|week| format!("{}: {:.1} ({} in {} calls)", week.monday, week.per_100_calls, week.repeats, week.calls));
    let flagged = |label: &str, ids: &[String]| (!ids.is_empty()).then(|| format!("{label}: {}", ids.join(", ")));
    let undelivered = overview.outbox.as_ref().filter(|outbox| outbox.waiting + outbox.given_up > 0);
    let warnings = [
        overview.safety.switch.stops_something().then(|| format!("evolve is {}", overview.safety.switch)),
        overview.safety.ledger_problem.clone(),
        flagged("Approved without a terminal", &overview.safety.approved_without_terminal),
        flagged("Built on a lesson that was marked wrong", &overview.safety.built_on_wrong_lessons),
        undelivered.map(|outbox| {
            format!(
                "Messages: {} waiting, {} given up. {}",
                outbox.waiting,
                outbox.given_up,
                outbox.last_error.as_deref().unwrap_or_default()
            )
        }),
    ];
    let sections: [(&str, Vec<String>); 5] = [
        ("Skills", header.into_iter().chain(rows).collect()),
        ("Failure patterns", overview.failure_patterns.iter().map(trouble).collect()),
        ("Proposals", overview.proposals.iter().map(row_with_reason).collect()),
        ("Repeated failures for each 100 calls, by week", weeks.collect()),
        ("To look at", warnings.into_iter().flatten().collect()),
    ];
    let filled = sections
        .iter()
        .filter(|(_, lines)| !lines.is_empty())
        .map(|(heading, lines)| format!("\n{heading}\n{}", lines.join("\n")));
    format!("Workspace {}\n{}", overview.workspace, lines_or(filled, "No signals, calls or proposals yet."))
}
