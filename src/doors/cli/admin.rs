//! The commands that look after the home: tokens, indexes, jobs and the ledger.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::Duration;

use anyhow::{Result, ensure};
use clap::CommandFactory;
use evolve_base::paths;
use evolve_store::access::bearer;
use evolve_store::{ledger, limits};
use serde_json::json;

use super::Shell;
use super::args::{Cli, TokenAction};
use super::output::{self, Output, lines_or};
use crate::doors::mcp;
use crate::{app, schedule};

pub fn token(shell: &Shell, action: TokenAction) -> Result<()> {
    let db = shell.app.store.connect()?;
    match action {
        TokenAction::Create { name, global } => shell.call(|op| {
            let (id, token) = bearer::create(op.cx, limits::name("--name", name.as_deref())?.as_deref(), global)?;
            shell.out.warn(&[format!(
                "{id} reaches {} {}. The token is not shown again.",
                op.cx.ws.root.display(),
                if global { "and may write global memories" } else { "only" }
            )]);
            shell.out.print(&json!({"id": id, "token": token, "workspace": op.cx.ws.root, "global": global}), |_| {
                token.clone()
            })
        }),
        TokenAction::List => {
            let tokens = bearer::list(&db)?;
            let rows = tokens.iter().map(|token| {
                format!(
                    "{} {} {}{} {}",
                    token.id,
                    token.created.date_naive(),
                    token.workspace,
                    if token.global { " (global)" } else { "" },
                    token.name.as_deref().unwrap_or_default()
                )
            });
            shell.out.print(&json!({"tokens": tokens}), |_| lines_or(rows, "No tokens."))
        }
        TokenAction::Revoke { id } => {
            bearer::revoke(&shell.app.store.home, &db, &id)?;
            shell.out.print(&json!({"revoked": true}), |_| "Revoked.".into())
        }
    }
}

pub fn reindex(shell: &Shell) -> Result<()> {
    shell.visited()?;
    let done = app::reindex::reindex(&shell.app).map_err(|error| shell.app.store.explain(error))?;
    shell.out.warn(&done.warnings);
    shell.out.print(&done, |done| format!("Indexed {} items, {} with vectors.", done.items, done.embedded))
}

pub fn tick(shell: &Shell) -> Result<()> {
    if shell.workspace.is_some() || paths::path_variable("EVOLVE_WORKSPACE").is_some() {
        shell.workspace()?;
    }
    let mut tick = schedule::tick(&shell.app)?;
    schedule::run_reflections(&shell.app.store, &mut tick)?;
    shell.out.print(&tick, |tick| {
        let jobs = tick.jobs.iter().map(|run| format!("Ran {} for {} ({})", run.job, run.workspace, run.date));
        let mail = (tick.sent + tick.outbox.waiting > 0)
            .then(|| format!("Sent {} messages; {} are waiting.", tick.sent, tick.outbox.waiting));
        lines_or(jobs.chain(mail), "Nothing was due.")
    })?;
    ensure!(tick.problems.is_empty(), "{}", tick.problems.join("; "));
    Ok(())
}

pub fn events(shell: &Shell, follow: bool) -> Result<()> {
    let row = |event: &ledger::Event| {
        format!(
            "{:>5} {} {:<9} {:<10} {:<14} {}",
            event.seq,
            event.at.format("%F %T"),
            event.door,
            event.who,
            event.event,
            event.subject
        )
    };
    let after = |seq| {
        let of_the_home = shell.call_anywhere(|op| ledger::after(op.cx, seq))?;
        let all = shell.read(false, |op| ledger::after(op.cx, seq))?.all().into_iter().flatten().chain(of_the_home);
        anyhow::Ok(Vec::from_iter(BTreeMap::from_iter(all.map(|event| (event.seq, event))).into_values()))
    };
    let mut events = after(0)?;
    if !follow {
        return shell
            .out
            .print(&json!({"events": events}), |_| lines_or(events.iter().map(row), "The ledger is empty."));
    }
    let mut last = 0;
    loop {
        for event in &events {
            output::line(&if shell.out.json { serde_json::to_string(event)? } else { row(event) })?;
            last = event.seq;
        }
        std::thread::sleep(Duration::from_secs(1));
        events = after(last)?;
    }
}

pub fn write_schemas(out: Output, folder: &Path) -> Result<()> {
    std::fs::create_dir_all(folder)?;
    let schemas = mcp::schemas();
    for (name, definition) in &schemas {
        std::fs::write(folder.join(format!("{name}.json")), format!("{definition:#}\n"))?;
    }
    out.print(&json!({"written": schemas.len()}), |_| format!("Wrote {} schemas.", schemas.len()))
}

pub fn completions(shell: clap_complete::Shell) -> Result<()> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "evolve", &mut script);
    output::line(String::from_utf8(script)?.trim_end())
}
