//! The commands that show what an agent is told, what that has saved, and what keeps going wrong.

use anyhow::Result;
use evolve_store::workspace::Naming;
use serde_json::json;

use super::Shell;
use super::output::lines_or;
use crate::app::{self, Operation, briefing};
use crate::review::{impact, retrospective};

/// Of the lessons that are not in a briefing.
const MOST_OTHERS: usize = 3;

pub fn briefing(shell: &Shell, args: briefing::Args, in_full: bool) -> Result<()> {
    let (is_outside, most) = (shell.visited()?.is_none(), if in_full { usize::MAX } else { MOST_OTHERS });
    let of = |op: Operation| {
        let briefing = briefing::briefing(op, args.clone())?;
        let text = briefing.report(most, &Naming::of(op.cx)?.command("briefing --full")).to_text();
        Ok(Described { value: briefing, text })
    };
    let all = shell.read(false, of)?.all();
    shell.out.print_each(is_outside, &all, |one| one.text.clone())?;
    if !shell.out.json && all.iter().any(|one| one.value.moments.iter().any(|moment| moment.chars > 0)) {
        shell.out.tell(all[0].value.language.pick("\n`evolve show ID` gives the evidence. `evolve update ID` takes --summary, --suggested-action, --mute and --forget.",
"\n`evolve show ID` 查看依据。`evolve update ID` 可加 --summary、--suggested-action、--mute 或 --forget。"))?;
    }
    Ok(())
}

#[derive(serde::Serialize)]
struct Described<T> {
    #[serde(flatten)]
    value: T,
    #[serde(skip)]
    text: String,
}

pub fn impact(shell: &Shell, days: Option<u32>, all: bool) -> Result<()> {
    let all = all || shell.visited()?.is_none();
    shell.out.print_each(all, &shell.read(all, |op| impact::of(op.cx, days))?.all(), |impact| impact.report().to_text())
}

pub fn retrospective(shell: &Shell, all: bool, in_full: bool) -> Result<()> {
    let found = match all || shell.visited()?.is_none() {
        true => app::ingest::retrospective(&shell.app, in_full)?,
        false => Vec::from_iter(shell.call_anywhere(|op| retrospective::of(op.cx, in_full))?),
    };
    shell.out.print(&json!({"retrospectives": found}), |_| {
        let texts = found.iter().map(|one| one.report.to_text() + "\n");
        lines_or(texts, "No calls are recorded yet. `evolve ingest` reads your agents' history.")
    })
}
