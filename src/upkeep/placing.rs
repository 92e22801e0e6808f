//! Finds the project to which the history of a folder belongs that was gone before evolve saw it.
//!
//! A wrong merge cannot be undone, so whatever is not clear is left to `evolve workspace merge`.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};

use anyhow::Result;
use chrono::TimeDelta;
use evolve_store::Store;
use evolve_store::ledger::Door;
use evolve_store::workspace::{self, Workspace};

use super::merge::merge;
use crate::observe::footprint::Footprint;

/// Between the last call before a rename and the first after it.
const LONGEST_BREAK: TimeDelta = TimeDelta::days(14);

/// What the layout of a tool that makes a worktree for each task says of a folder.
#[derive(Debug, PartialEq)]
enum Layout {
    /// It was a worktree of the project at this path.
    Of(PathBuf),
    /// This folder held the worktrees of one project, and has its name.
    Among(PathBuf),
    /// It had its project's name.
    Named,
}

fn layout_of(root: &Path) -> Option<Layout> {
    let name = |folder: &Path| folder.file_name().unwrap_or_default().to_string_lossy().into_owned();
    let (parent, above) = (root.parent()?, root.parent()?.parent()?);
    let holds_worktrees = |folder: &Path| name(folder).trim_start_matches('.') == "worktrees";
    let is_a_tools = |folder: &Path| name(folder).starts_with('.');
    if let Some(project) = ["__worktrees", ".worktrees"].iter().find_map(|end| {
        Some(name(parent).strip_suffix(end)?.to_owned()).filter(|project| !project.is_empty() && !is_a_tools(parent))
    }) {
        return Some(Layout::Of(above.join(project)));
    }
    let in_a_project = match () {
        () if holds_worktrees(parent) && is_a_tools(parent) => Some(above),
        () if holds_worktrees(parent) && is_a_tools(above) => above.parent(),
        () if name(parent) == ".conductor" => Some(above),
        () => None,
    };
    if let Some(project) = in_a_project {
        // In the user's home, these hold the worktrees of all projects.
        let is_a_home =
            project.components().count() <= 3 || evolve_base::paths::user_home().is_ok_and(|home| home == project);
        return (!is_a_home).then(|| Layout::Of(project.to_owned()));
    }
    let is_an_id = name(parent).len() >= 4 && name(parent).bytes().all(|byte| byte.is_ascii_hexdigit());
    match () {
        () if holds_worktrees(above) && is_an_id => Some(Layout::Named),
        () if above.ends_with("conductor/workspaces")
            || (name(above).ends_with("worktrees") && above.ancestors().take(2).any(is_a_tools)) =>
        {
            Some(Layout::Among(parent.to_owned()))
        }
        () => None,
    }
}

pub fn place_what_is_gone(store: &Store) -> Result<()> {
    let candidates = || {
        let db = store.connect()?;
        let mut all = Workspace::included(store)?;
        all.retain(|ws| ws.has_a_token(&db).is_ok_and(|has| !has));
        anyhow::Ok(all)
    };
    let all = candidates()?;
    if !all.iter().any(|ws| ws.is_hearsay) {
        return Ok(());
    }
    let on_record =
        |ws: &'_ Workspace| workspace::listed_worktrees(&ws.root).into_iter().zip(std::iter::repeat(ws.root.clone()));
    let on_record: BTreeMap<PathBuf, PathBuf> = all.iter().flat_map(on_record).collect();
    for gone in all.iter().filter(|ws| ws.is_hearsay) {
        let project = on_record.get(&gone.root).cloned().or_else(|| match layout_of(&gone.root)? {
            Layout::Of(project) | Layout::Among(project) => Some(project),
            Layout::Named => None,
        });
        if let Some(project) = project.filter(|project| !store.config().excludes(project)) {
            let into = Workspace::around(store, &project)?;
            // The folder of a project's worktrees may lie in another repository, such as a home under git.
            let is_the_project = into.root == project || !project.starts_with(&into.root);
            if into.id != gone.id && is_the_project && !into.has_a_token(&*store.connect()?)? {
                merge(store, Door::Scheduler, gone, &into)?;
            }
        }
    }
    for evidence in [was_seen_as_part_of, is_a_worktree_of, was_renamed_to] {
        while let Some((gone, into)) = only_match(store, &candidates()?, evidence)? {
            merge(store, Door::Scheduler, &gone, &into)?;
        }
    }
    Ok(())
}

type Evidence = fn(&Store, &Workspace, &Workspace) -> Result<bool>;

/// A workspace that the evidence ties to exactly one other.
fn only_match(store: &Store, all: &[Workspace], evidence: Evidence) -> Result<Option<(Workspace, Workspace)>> {
    for gone in all.iter().filter(|ws| ws.is_hearsay || holds_worktrees(ws)) {
        let mut fitting = Vec::new();
        for other in all.iter().filter(|other| other.id != gone.id) {
            fitting.extend(evidence(store, gone, other)?.then_some(other));
        }
        if let [only] = fitting[..] {
            return Ok(Some((gone.clone(), only.clone())));
        }
    }
    Ok(None)
}

/// Such a folder can outlast its worktrees.
fn holds_worktrees(ws: &Workspace) -> bool {
    matches!(layout_of(&ws.root.join("task")), Some(Layout::Among(_)))
        && !ws.root.join(".git").exists()
        && !ws.is_trusted
}

/// A hook saw the folder while it was still there.
fn was_seen_as_part_of(store: &Store, gone: &Workspace, project: &Workspace) -> Result<bool> {
    store.with(project, |cx| Footprint::has_a_session_in(cx, &gone.root))
}

/// It has the project's name from a tool, and its agents worked on that project's files.
fn is_a_worktree_of(store: &Store, gone: &Workspace, project: &Workspace) -> Result<bool> {
    let is_a_tools = |ws: &Workspace| holds_worktrees(ws) || layout_of(&ws.root) == Some(Layout::Named);
    if !is_a_tools(gone) || is_a_tools(project) || gone.root.file_name() != project.root.file_name() {
        return Ok(false);
    }
    let (own, theirs) = (store.with(gone, Footprint::of)?.files, store.with(project, Footprint::of)?.files);
    let shared = own.keys().filter(|file| theirs.contains_key(*file) || project.root.join(file).is_file()).count();
    let most = if theirs.is_empty() { own.len() } else { own.len().min(theirs.len()) };
    Ok(shared >= 2 && 3 * shared >= most)
}

/// The work went on in the folder beside it, which already had its files.
fn was_renamed_to(store: &Store, gone: &Workspace, next: &Workspace) -> Result<bool> {
    if gone.root.parent() != next.root.parent() && gone.root.file_name() != next.root.file_name() {
        return Ok(false);
    }
    let period = |ws| store.with(ws, Footprint::period);
    if period(gone)?
        .zip(period(next)?)
        .is_none_or(|(before, after)| !(TimeDelta::zero()..LONGEST_BREAK).contains(&(after.start - before.end)))
    {
        return Ok(false);
    }
    let (own, theirs) = (store.with(gone, Footprint::of)?.files, store.with(next, Footprint::of)?.files);
    let created: HashSet<&String> = own.iter().filter(|(_, was_created)| **was_created).map(|(file, _)| file).collect();
    let met_again = |was_created: bool| created.iter().filter(|file| theirs.get(**file) == Some(&was_created)).count();
    // Two projects from one template have some files in common, but not those that one of them added, and not this many.
    let shared = own.keys().filter(|file| theirs.get(*file) == Some(&false)).count();
    Ok((met_again(false) >= 5 || (shared >= 20 && 2 * shared >= own.len())) && met_again(false) >= 4 * met_again(true))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_tools_layout_says_whose_worktree_a_folder_was() {
        let (of, among) = (|path: &str| Some(Layout::Of(path.into())), |path: &str| Some(Layout::Among(path.into())));
        for (root, expected) in [
            ("/home/a/code/shop/.claude/worktrees/cart", of("/home/a/code/shop")),
            ("/home/a/code/shop/.worktrees/cart", of("/home/a/code/shop")),
            ("/home/a/code/shop.worktrees/cart", of("/home/a/code/shop")),
            ("/home/a/code/shop__worktrees/cart", of("/home/a/code/shop")),
            ("/home/a/conductor/workspaces/shop/oslo", among("/home/a/conductor/workspaces/shop")),
            ("/home/a/.cursor/worktrees/shop/x7k", among("/home/a/.cursor/worktrees/shop")),
            ("/home/a/.claude-worktrees/shop/calm-fox", among("/home/a/.claude-worktrees/shop")),
            ("/home/a/.codex/worktrees/3fa9/shop", Some(Layout::Named)),
            ("/home/a/.worktrees/cart", None),
            ("/home/a/worktrees/cart", None),
            ("/home/a/worktrees/clients/shop", None),
            ("/home/a/workspaces/client/shop", None),
            ("/home/a/code/shop", None),
        ] {
            assert_eq!(layout_of(Path::new(root)), expected, "{root}");
        }
    }
}
