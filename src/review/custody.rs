//! The review's lines about the files and the ledger themselves.

use anyhow::Result;
use chrono::NaiveDate;
use evolve_base::clock::Time;
use evolve_store::config::Language;
use evolve_store::database::{Sql, damage};
use evolve_store::{Cx, job_runs, ledger};

use super::Day;
use super::digest::{at_most, phrase};
use crate::audit::{passport, witness};
use crate::chat::Report;
use crate::safety;

pub fn add_to(report: &mut Report, cx: Cx, lang: Language, day: &Day) -> Result<()> {
    let status = safety::status(cx.store, cx.db)?;
    let stopped = status.stops_something().then(|| format!("evolve is {status}\nevolve resume"));
    let mut urgent: Vec<String> = stopped.into_iter().chain(damage::notice(&cx.store.home)).collect();
    urgent.extend(passport::check(cx).err().map(|problem| format!("{problem:#}")));
    if !day.lost.is_empty() {
        // By id alone, since the text may be a secret that was deleted on purpose.
        let names = at_most(lang, 5, day.lost.iter().map(|item| item.label().to_owned()));
        let lead = lang.pick(
            "What evolve wrote is gone from its file, perhaps overwritten:",
            "evolve 写入的内容从文件中消失了，可能被覆盖：",
        );
        urgent.push(format!("{lead}\n{}\n{}evolve recover", names.join(", "), lang.pick("To put it back: ", "恢复：")));
    }
    if !urgent.is_empty() {
        report.add(lang.pick("Needs attention", "需要注意"), urgent);
        report.sections.rotate_right(1);
    }
    let edited = witness::edited_outside(cx, &(told_until(cx, day)?..cx.ws.span_of(day.date).end))?;
    let edited = (!edited.is_empty()).then(|| {
        format!("{}{}", lang.pick("Edited outside evolve: ", "在 evolve 之外被编辑："), phrase(&edited.join(", "), 160))
    });
    let tip = ledger::tip(cx.db)?.get(..16).map(|tip| format!("{}{tip}", lang.pick("Ledger tip: ", "账本末端：")));
    report.add(lang.pick("For the record", "备查"), edited.into_iter().chain(tip).collect());
    Ok(())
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
