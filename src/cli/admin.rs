//! The commands that look after the home: tokens, workspaces, indexes, jobs and the ledger.

use std::path::Path;
use std::time::Duration;

use anyhow::{Result, ensure};
use clap::CommandFactory;
use serde_json::json;

use super::Shell;
use super::args::{Cli, TokenAction, WorkspaceAction};
use super::output::{self, Output, lines_or};
use crate::config::Provider;
use crate::memory::mirror;
use crate::store::Sql;
use crate::workspace::Workspace;
use crate::{home, ledger, limits, mcp, schedule, search, tokens};

pub fn token(shell: &Shell, action: TokenAction) -> Result<()> {
    let db = shell.app.env.store.connect()?;
    match action {
        TokenAction::Create { name, global } => shell.call(|call| {
            let (id, token) = tokens::create(call.cx, limits::name("--name", name.as_deref())?.as_deref(), global)?;
            shell.out.warn(&[format!(
                "{id} reaches {} {}. The token is not shown again.",
                call.cx.ws.root.display(),
                if global { "and may write global memories" } else { "only" }
            )]);
            shell.out.print(&json!({"id": id, "token": token, "workspace": call.cx.ws.root, "global": global}), |_| {
                token.clone()
            })
        }),
        TokenAction::List => {
            let tokens = tokens::list(&db)?;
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
            tokens::revoke(&shell.app.env.home, &db, &id)?;
            shell.out.print(&json!({"revoked": true}), |_| "Revoked.".into())
        }
    }
}

pub fn workspace(shell: &Shell, action: WorkspaceAction) -> Result<()> {
    let env = &shell.app.env;
    let describe = |ws: &Workspace| json!({"name": ws.name, "path": ws.root, "files": ws.files, "daily_files": ws.notes().join("memory"), "trusted": ws.is_trusted, "timezone": ws.zone, "exists": ws.root.is_dir()});
    match action {
        WorkspaceAction::List => {
            let all = Workspace::all(env)?;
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
                .map(|name| home::resolve(Path::new(name)))
                .filter(|folder| folder.join(".learnings").is_dir() || folder.join(".git").exists())
                .try_for_each(|folder| Workspace::around(env, &folder).map(drop))?;
            let ws = Workspace { is_trusted: true, ..the_workspace(shell, name)? };
            shell.call_in(ws.id, |call| {
                ws.trust(call.cx.db)?;
                ledger::record(call.cx, call.door, ledger::Act::Trusted, &ws.name, json!({}))
            })?;
            shell.out.print(&describe(&ws), |_| {
                format!("The entries, notes and hints in {} now count as yours.", ws.root.display())
            })
        }
        WorkspaceAction::Forget { name } => {
            let ws = &the_workspace(shell, name)?;
            ensure!(
                env.config().for_workspace(&ws.root).is_none(),
                "remove {} from [[workspaces]] in config.toml first",
                ws.root.display()
            );
            ws.forget(&*env.store.connect()?)?;
            shell.out.print(&describe(ws), |_| format!("Forgot {}. Its files stay in {}.", ws.name, ws.files.display()))
        }
    }
}

/// By its name or folder, or else the current one.
fn the_workspace(shell: &Shell, name: Option<String>) -> Result<Workspace> {
    let Some(folder) = name.as_deref().map(Path::new).map(home::resolve) else { return shell.workspace() };
    let mut all = Workspace::all(&shell.app.env)?;
    all.retain(|ws| ws.root == folder || Some(&ws.name) == name.as_ref());
    ensure!(all.len() == 1, "{} workspaces match; give a folder from `evolve workspace list`", all.len());
    Ok(all.remove(0))
}

pub fn reindex(shell: &Shell) -> Result<()> {
    let env = &shell.app.env;
    shell.workspace()?;
    let warnings = shell.call_each(true, |call| mirror::refresh(call.cx))?.concat();
    let db = env.store.connect()?;
    search::keyword::reset(&db)?;
    search::keyword::catch_up(&db)?;
    search::discard_vectors(env)?;
    if env.config().embedding.provider != Provider::None {
        search::embed_backlog(env, &shell.app.models)?;
        search::tidy_vectors(env)?;
    }
    let items = db.count("SELECT count(*) FROM items WHERE present", [])?;
    let embedded = items.saturating_sub(search::pending(&db)?);
    shell.out.warn(&warnings);
    shell.out.print(&json!({"items": items, "embedded": embedded, "warnings": warnings}), |_| {
        format!("Indexed {items} items, {embedded} with vectors.")
    })
}

pub fn tick(shell: &Shell) -> Result<()> {
    if shell.workspace.is_some() || home::path_variable("EVOLVE_WORKSPACE").is_some() {
        shell.workspace()?;
    }
    let mut tick = schedule::tick(&shell.app)?;
    schedule::run_reflections(&shell.app.env, &mut tick)?;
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
    let mut events = shell.call(|call| ledger::after(call.cx, 0))?;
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
        events = shell.call(|call| ledger::after(call.cx, last))?;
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
