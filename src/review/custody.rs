//! The review's lines about the files and the ledger themselves.

use anyhow::Result;
use chrono::NaiveDate;
use evolve_base::clock::Time;
use evolve_store::config::Language;
use evolve_store::database::{Sql, damage};
use evolve_store::{Cx, job_runs, ledger};

use super::Day;
use super::wording::{at_most, phrase};
use crate::audit::witness;
use crate::safety;
use evolve_store::workspace::Naming;

/// What stops evolve, and what is lost.
pub fn urgent(cx: Cx, lang: Language, day: &Day) -> Result<Vec<String>> {
    let stopped = safety::stoppages(cx, lang)?;
    let mut urgent: Vec<String> =
        stopped.iter().map(ToString::to_string).chain(damage::notice(&cx.store.home)).collect();
    if !day.lost.is_empty() {
        let recover = Naming::of(cx)?.command("recover");
        // By id alone, since the text may be a secret that was deleted on purpose.
        let names = at_most(lang, 5, day.lost.iter().map(|item| item.label().to_owned()), &recover);
        let lead = lang.pick(
            "What evolve wrote is gone from its file, perhaps overwritten:",
            "evolve 写入的内容从文件中消失了，可能被覆盖：",
        );
        urgent.push(format!("{lead}\n{}\n{}{recover}", names.join(", "), lang.pick("To put it back: ", "恢复：")));
    }
    Ok(urgent)
}

/// The files that were edited outside evolve, and the ledger's tip.
pub fn record(cx: Cx, lang: Language, day: &Day) -> Result<Vec<String>> {
    let edited = witness::edited_outside(cx, &(told_until(cx, day)?..cx.ws.span_of(day.date).end))?;
    let edited = (!edited.is_empty()).then(|| {
        format!("{}{}", lang.pick("Edited outside evolve: ", "在 evolve 之外被编辑："), phrase(&edited.join(", "), 160))
    });
    let tip = ledger::tip(cx.db)?.get(..16).map(|tip| format!("{}{tip}", lang.pick("Ledger tip: ", "账本末端：")));
    Ok(edited.into_iter().chain(tip).collect())
}

/// Where the previous review left off. A quiet day sends no digest, so the next busy one tells its edits.
fn told_until(cx: Cx, day: &Day) -> Result<Time> {
    let sql = "SELECT max(day) FROM reviews WHERE workspace = ? AND day < ? AND (activity OR NOT ?)";
    let Some(previous) = cx.db.value::<NaiveDate>(sql, (cx.ws.id, day.date, day.had_activity()))? else {
        return Ok(cx.ws.registered.min(cx.ws.start_of(day.date)));
    };
    let span = cx.ws.span_of(previous);
    let finished = job_runs::last_finished(cx, "review", Some(&span))?;
    Ok(finished.map_or(span.end, |finished| finished.min(span.end)))
}
