//! `evolve workspace`.

use std::path::Path;

use anyhow::{Result, ensure};
use evolve_base::paths;
use evolve_store::ledger;
use evolve_store::workspace::Workspace;
use serde_json::json;

use super::Shell;
use super::args::WorkspaceAction;
use super::output::lines_or;
use crate::observe::catch_up;
use crate::observe::record::Totals;
use crate::upkeep::merge::merge;

pub fn workspace(shell: &Shell, action: WorkspaceAction) -> Result<()> {
    let store = &shell.app.store;
    let db = store.connect()?;
    let clones = |ws: &Workspace| Vec::from_iter(ws.clones(store, &db).into_iter().flatten().map(|clone| clone.root));
    let describe = |ws: &Workspace| json!({"clones": clones(ws), "name": ws.name, "tag": ws.tag(store, &db).ok(), "path": ws.root, "files": ws.files, "daily_files": ws.notes().join("memory"), "trusted": ws.is_trusted, "timezone": ws.zone, "exists": ws.root.is_dir()});
    match action {
        WorkspaceAction::List => {
            // The folder may have been renamed just now.
            Workspace::visit(store, Path::new(".")).ok();
            let all = Workspace::all(store)?;
            let rows = all.iter().map(|ws| {
                let shares = clones(ws).first().map(|clone| format!(" (shares its lessons with {})", clone.display()));
                let gone = if ws.root.is_dir() { "" } else { " (gone)" };
                format!(
                    "{:<20} {}{gone}{}",
                    ws.tag(store, &db).unwrap_or_default(),
                    ws.root.display(),
                    shares.unwrap_or_default()
                )
            });
            shell.out.print(&json!({"workspaces": all.iter().map(describe).collect::<Vec<_>>()}), |_| {
                lines_or(rows, "No workspaces yet.")
            })
        }
        WorkspaceAction::Trust { name } => {
            let mut ws = the_workspace(shell, name)?;
            ws.is_trusted = true;
            shell.call_in(ws.id, |op| {
                ws.trust(op.cx.db)?;
                ledger::record(op.cx, op.door, ledger::Act::Trusted, &ws.name, json!({}))
            })?;
            shell.out.print(&describe(&ws), |_| {
                format!("The entries, notes and hints in {} now count as yours.", ws.root.display())
            })
        }
        WorkspaceAction::Merge { from, into } => {
            let (from, into) = (the_workspace(shell, Some(from))?, the_workspace(shell, Some(into))?);
            ensure!(
                store.config().for_workspace(&from.root).is_none(),
                "remove {} from [[workspaces]] in config.toml first",
                from.root.display()
            );
            merge(store, shell.door(), &from, &into)?;
            shell.call_in(into.id, |op| catch_up::learn(op.cx, &mut Totals::default()))?;
            shell.out.print(&describe(&into), |_| {
                format!(
                    "The lessons, notes and history of {} now belong to {}.",
                    from.root.display(),
                    into.root.display()
                )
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
    if let Some(tag) = name.as_deref().and_then(|name| name.strip_prefix('@')) {
        return Workspace::by_tag(&shell.app.store, &*shell.app.store.connect()?, tag);
    }
    let Some(folder) = name.as_deref().map(Path::new).map(paths::resolve) else { return shell.workspace() };
    let mut all = Workspace::all(&shell.app.store)?;
    all.retain(|ws| ws.root == folder || Some(&ws.name) == name.as_ref());
    // A clone need not have been used yet.
    if all.is_empty() && (folder.join(".learnings").is_dir() || folder.join(".git").exists()) {
        return Workspace::around(&shell.app.store, &folder);
    }
    ensure!(
        all.len() == 1,
        "{} workspaces match {:?}; give a folder from `evolve workspace list`",
        all.len(),
        name.unwrap_or_default()
    );
    Ok(all.remove(0))
}
