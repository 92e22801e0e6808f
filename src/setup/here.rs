//! Moves a workspace's files from the home into its own folder.

use std::fs;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use evolve_base::paths;
use evolve_store::Cx;
use evolve_store::database::Sql;
use evolve_store::files::{self, Locked, joined};
use evolve_store::memory::entry::Writer;
use evolve_store::memory::mirror;
use serde::Serialize;
use walkdir::WalkDir;

#[derive(Serialize)]
pub struct Move {
    pub from: PathBuf,
    pub to: PathBuf,
    /// The folder has such a file already, and this one is added to its end.
    pub appended: bool,
}

/// Fails if any of the files could not be moved.
pub fn plan(cx: Cx) -> Result<Vec<Move>> {
    let (shelf, mut moves) = (&cx.ws.shelf, Vec::new());
    for found in WalkDir::new(shelf).sort_by_file_name().into_iter().filter(|_| shelf.is_dir()) {
        let from = found?.into_path();
        if from.is_file() && (cx.ws.takes_notes || !from.starts_with(shelf.join("memory"))) {
            let to = cx.ws.root.join(from.strip_prefix(shelf)?);
            let is_link = paths::resolve(&to) == paths::resolve(&from);
            ensure!(!is_link, "{} leads to {} through a link; remove the link first", to.display(), from.display());
            cx.ws.check_link(&to)?;
            joined(&to, &files::read(&to)?, &files::read(&from)?)?;
            moves.push(Move { appended: to.exists(), from, to });
        }
    }
    Ok(moves)
}

/// Each file is in its new place before it leaves the old one, so a move that is cut off can be run again.
pub fn carry_out(cx: Cx) -> Result<()> {
    let _no_new_entries = Writer::open(cx)?;
    mirror::refresh(cx)?;
    move_files(cx)?;
    // It marks the folder as a workspace for the commands that run below it.
    fs::create_dir_all(cx.ws.root.join(".learnings"))?;
    let ws = cx.ws.keep_files_in_folder(cx.db)?;
    // Until now, a daily note could still go to the old place.
    move_files(cx)?;
    mirror::refresh(Cx { ws: &ws, ..cx })?;
    for folder in WalkDir::new(&cx.ws.shelf).contents_first(true).into_iter().flatten() {
        let _ = fs::remove_dir(folder.path());
    }
    Ok(())
}

fn move_files(cx: Cx) -> Result<()> {
    for Move { from, to, .. } in plan(cx)? {
        let (source, target) = (Locked::open(&cx.store.home, &from)?, Locked::open(&cx.store.home, &to)?);
        // Within one transaction no process sees an entry in both places, so each keeps its ref.
        cx.db.atomically(|| {
            let ours = source.read()?;
            target.rewrite(|theirs| joined(&to, theirs, &ours))?;
            source.remove()?;
            mirror::refresh_entries(cx)
        })?;
    }
    Ok(())
}
