//! `evolve reflect`.

use anyhow::Result;
use evolve_store::config::Task;
use evolve_store::memory::language;
use serde_json::json;

use super::Shell;
use super::output::lines_or;
use crate::app::{Operation, parse_day};
use crate::llm::Outgoing;
use crate::reflect::{self, Planned};

pub fn reflect(shell: &Shell, date: &str, dry_run: bool) -> Result<()> {
    if dry_run {
        let planned =
            shell.read(false, |op| parse_day(op.cx, "--date", date).and_then(|date| reflect::plan(op.cx, date)))?;
        let requests = Vec::from_iter(planned.all().into_iter().flatten());
        let date = shell.call_anywhere(|op| parse_day(op.cx, "--date", date))?;
        let nothing = match reflect::is_set_up(&shell.app.store.config()) {
            true => format!("Nothing would be sent for {date}."),
            false => "Nothing would be sent: config.toml has no [[models]] for it.".to_owned(),
        };
        let result = json!({"date": date, "requests": requests});
        return shell.out.print(&result, |_| lines_or(requests.iter().map(describe), &nothing));
    }
    shell.call(|Operation { cx, door, .. }| {
        let date = parse_day(cx, "--date", date)?;
        let (reflection, lang) = (reflect::run(cx, door, date)?, language(cx)?);
        shell.out.print(&reflection, |reflection| reflection.report(lang, &cx.ws.name).to_text())
    })
}

fn describe(Planned { task, model, fallback, outgoing }: &Planned) -> String {
    let when = if *fallback { ", if those before it fail" } else { "" };
    let more =
        if *task == Task::Draft { "\nThe recommendations from `reflect` are added as the last records." } else { "" };
    let sent = match outgoing {
        Outgoing::Post { url, body } => format!("POST {url}\n{body:#}"),
        Outgoing::Run { command, stdin } => format!("{:#}\n{stdin}", json!(command)),
    };
    format!("== {task}: {model}{when}{more}\n{sent}\n")
}
