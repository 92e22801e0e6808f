//! What the agent keeps getting wrong, over all its recorded history.

use anyhow::Result;
use chrono::TimeDelta;
use evolve_learn::Cost;
use evolve_store::Cx;
use evolve_store::config::Language;
use evolve_store::memory::{language, mirror};
use evolve_store::workspace::Naming;
use serde::Serialize;

use super::findings;
use super::wording::at_most;
use crate::chat::Report;
use crate::observe::{analysis, learning};

/// Findings, and outages, that are listed unless all are asked for.
const MOST: (usize, usize) = (8, 3);

#[derive(Debug, Serialize)]
pub struct Retrospective {
    #[serde(flatten)]
    pub report: Report,
    pub sessions: usize,
    pub calls: usize,
    pub failures: usize,
    pub replay: Replay,
    /// The report's findings, all of them.
    #[serde(skip)]
    pub findings: Vec<findings::Finding>,
    #[serde(skip)]
    pub workspace: evolve_store::ids::WorkspaceId,
}

/// The history as it would have gone with evolve looking on from the start.
#[derive(Debug, Clone, Copy, Serialize)]
pub struct Replay {
    /// Mistakes that were made again on a later occasion, and what those cost.
    pub repeats: usize,
    pub calls: u32,
    pub minutes: u32,
    /// Those for which a lesson was ready by then.
    pub known: usize,
}

impl Replay {
    pub fn describe(self, lang: Language) -> String {
        let Self { repeats, calls, minutes, known } = self;
        if repeats == 0 {
            return lang.pick("No mistake was repeated.", "没有重复犯过的错误。").to_owned();
        }
        let [counted, cost, time] =
            [(repeats, "repeated mistake"), (calls as usize, "call"), (minutes as usize, "minute")]
                .map(|(count, what)| lang.count(count, what, ""));
        lang.pick(
            format!("{counted} cost about {cost} and {time}. evolve would have known {known} of them beforehand."),
            format!(
                "{repeats} 次重复犯错，约浪费 {calls} 次调用和 {minutes} 分钟。其中 {known} 次 evolve 本可以事先知道。"
            ),
        )
    }
}

/// `None` without calls.
pub fn of(cx: Cx, in_full: bool) -> Result<Option<Retrospective>> {
    let Some(period) = analysis::whole_history(cx)? else { return Ok(None) };
    mirror::refresh_entries(cx)?;
    let (lang, naming, analysis, repeats) =
        (language(cx)?, Naming::of(cx)?, analysis::of(cx, &period)?, learning::repeats(cx)?);
    let cost: Cost = repeats.iter().map(|repeat| repeat.cost).sum();
    let replay = Replay {
        repeats: repeats.len(),
        calls: cost.calls.round() as u32,
        minutes: cost.minutes.round() as u32,
        known: repeats.iter().filter(|repeat| repeat.was_known).count(),
    };
    let (first, last) = (cx.ws.day_of(period.start), cx.ws.day_of(period.end - TimeDelta::seconds(1)));
    let mut report = Report {
        title: format!("{} · {} · {first} – {last}", lang.pick("Retrospective", "回顾"), naming.title(cx.ws)),
        headline: [findings::headline(lang, &analysis), vec![replay.describe(lang)]].concat().join("\n"),
        ..Report::default()
    };
    let (found, opens) = (findings::findings(lang, &analysis), naming.command("retrospective --full"));
    let most = if in_full { (usize::MAX, usize::MAX) } else { MOST };
    let graded = found.iter().map(|finding| findings::graded(lang, finding));
    report.add(super::points::Topic::Findings.heading(lang), at_most(lang, most.0, graded, &opens));
    report.add(
        super::points::Topic::Outages.heading(lang),
        at_most(lang, most.1, findings::outages(lang, &analysis), &opens),
    );
    findings::add_error_counts(lang, &mut report, &analysis);
    let analysis::Analysis { sessions, calls, failures, .. } = analysis;
    Ok(Some(Retrospective { report, sessions, calls, failures, replay, findings: found, workspace: cx.ws.id }))
}
