//! The commands that look after the home: tokens, workspaces, indexes, jobs and the ledger.

use std::path::Path;
use std::time::Duration;

use anyhow::{Result, ensure};
use clap::CommandFactory;
use evolve_base::paths;
use evolve_store::access::bearer;
use evolve_store::workspace::Workspace;
use evolve_store::{ledger, limits};
use serde_json::json;

use super::Shell;
use super::args::{Cli, TokenAction, WorkspaceAction};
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

pub fn workspace(shell: &Shell, action: WorkspaceAction) -> Result<()> {
    let store = &shell.app.store;
    let describe = |ws: &Workspace| json!({"name": ws.name, "path": ws.root, "files": ws.files, "daily_files": ws.notes().join("memory"), "trusted": ws.is_trusted, "timezone": ws.zone, "exists": ws.root.is_dir()});
    match action {
        WorkspaceAction::List => {
            let all = Workspace::all(store)?;
            let rows = all.iter().map(|ws| {
                format!("{:<20} {}{}", ws.name, ws.root.display(), if ws.root.is_dir() { "" } else { " (gone)" })
            });
            shell.out.print(&json!({"workspaces": all.iter().map(describe).collect::<Vec<_>>()}), |_| {
                lines_or(rows, "No workspaces yet.")
            })
        }
        WorkspaceAction::Trust { name } => {
            // A clone need not have been used yet.
            name.iter()
                .map(|name| paths::resolve(Path::new(name)))
                .filter(|folder| folder.join(".learnings").is_dir() || folder.join(".git").exists())
                .try_for_each(|folder| Workspace::around(store, &folder).map(drop))?;
            let ws = Workspace { is_trusted: true, ..the_workspace(shell, name)? };
            shell.call_in(ws.id, |op| {
                ws.trust(op.cx.db)?;
                ledger::record(op.cx, op.door, ledger::Act::Trusted, &ws.name, json!({}))
            })?;
            shell.out.print(&describe(&ws), |_| {
                format!("The entries, notes and hints in {} now count as yours.", ws.root.display())
            })
        }
        WorkspaceAction::Forget { name } => {
            let ws = &the_workspace(shell, name)?;
            ensure!(
                store.config().for_workspace(&ws.root).is_none(),
                "remove {} from [[workspaces]] in config.toml first",
                ws.root.display()
            );
            ws.forget(&*store.connect()?)?;
            shell.out.print(&describe(ws), |_| format!("Forgot {}. Its files stay in {}.", ws.name, ws.files.display()))
        }
    }
}

/// By its name or folder, or else the current one.
fn the_workspace(shell: &Shell, name: Option<String>) -> Result<Workspace> {
    let Some(folder) = name.as_deref().map(Path::new).map(paths::resolve) else { return shell.workspace() };
    let mut all = Workspace::all(&shell.app.store)?;
    all.retain(|ws| ws.root == folder || Some(&ws.name) == name.as_ref());
    ensure!(all.len() == 1, "{} workspaces match; give a folder from `evolve workspace list`", all.len());
    Ok(all.remove(0))
}

pub fn reindex(shell: &Shell) -> Result<()> {
    shell.workspace()?;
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
    let mut events = shell.call(|op| ledger::after(op.cx, 0))?;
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
        events = shell.call(|op| ledger::after(op.cx, last))?;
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
