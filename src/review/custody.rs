//! The review's lines about the files and the ledger themselves.

use anyhow::Result;

use super::Day;
use super::digest::{at_most, phrase};
use crate::audit::witness;
use crate::chat::Report;
use crate::config::Language;
use crate::env::Cx;
use crate::ledger;
use crate::safety;
use crate::store::damage;

pub fn add_to(report: &mut Report, cx: Cx, lang: Language, day: &Day) -> Result<()> {
    let status = safety::status(cx.env, cx.db)?;
    let stopped = status.stops_something().then(|| format!("evolve is {status}\nevolve resume"));
    let mut urgent: Vec<String> = stopped.into_iter().chain(damage::notice(&cx.env.home)).collect();
    if !day.lost.is_empty() {
        let names = at_most(
            lang,
            3,
            day.lost.iter().map(|item| format!("{} ({})", phrase(&item.content.summary, 60), item.label())),
        );
        let lead = lang.pick(
            "What evolve wrote is gone from its file, perhaps overwritten:",
            "evolve 写入的内容从文件中消失了，可能被覆盖：",
        );
        urgent.push(format!("{lead}\n{}\n{}evolve recover", names.join("\n"), lang.pick("To put it back: ", "恢复：")));
    }
    if !urgent.is_empty() {
        report.add(lang.pick("Needs attention", "需要注意"), urgent);
        report.sections.rotate_right(1);
    }
    let edited = witness::edited_outside(cx, &cx.ws.span_of(day.date))?;
    let edited = (!edited.is_empty()).then(|| {
        format!("{}{}", lang.pick("Edited outside evolve: ", "在 evolve 之外被编辑："), phrase(&edited.join(", "), 160))
    });
    let tip = ledger::tip(cx.db)?.get(..16).map(|tip| format!("{}{tip}", lang.pick("Ledger tip: ", "账本末端：")));
    report.add(lang.pick("For the record", "备查"), edited.into_iter().chain(tip).collect());
    Ok(())
}
