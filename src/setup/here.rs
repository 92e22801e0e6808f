//! Moves a workspace's files from the home into its own folder.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use serde::Serialize;
use walkdir::WalkDir;

use crate::env::Cx;
use crate::files::{self, Locked};
use crate::memory::entry::Writer;
use crate::memory::mirror;
use crate::store::Sql;
use crate::{home, markdown};

#[derive(Serialize)]
pub struct Move {
    pub from: PathBuf,
    pub to: PathBuf,
    /// The folder has such a file already, and this one is added to its end.
    pub appended: bool,
}

/// Fails if any of the files could not be moved.
pub fn plan(cx: Cx) -> Result<Vec<Move>> {
    let (shelf, mut moves) = (cx.ws.shelf(&cx.env.home), Vec::new());
    for found in WalkDir::new(&shelf).sort_by_file_name().into_iter().filter(|_| shelf.is_dir()) {
        let from = found?.into_path();
        if from.is_file() {
            let to = cx.ws.root.join(from.strip_prefix(&shelf)?);
            let is_link = home::resolve(&to) == home::resolve(&from);
            ensure!(!is_link, "{} leads to {} through a link; remove the link first", to.display(), from.display());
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
    let ws = cx.ws.keep_files_in_folder(cx.db)?;
    // Until now, a daily note could still go to the old place.
    move_files(cx)?;
    mirror::refresh(Cx { ws: &ws, ..cx })?;
    for folder in WalkDir::new(cx.ws.shelf(&cx.env.home)).contents_first(true).into_iter().flatten() {
        let _ = fs::remove_dir(folder.path());
    }
    Ok(())
}

fn move_files(cx: Cx) -> Result<()> {
    for Move { from, to, .. } in plan(cx)? {
        let (source, target) = (Locked::open(&cx.env.home, &from)?, Locked::open(&cx.env.home, &to)?);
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

/// Their bytes, then ours without a second title.
fn joined(path: &Path, theirs: &[u8], ours: &[u8]) -> Result<Vec<u8>> {
    if theirs.is_empty() || theirs == ours {
        return Ok(ours.to_vec());
    }
    let is_markdown = path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("md"));
    let text = str::from_utf8(ours).ok().filter(|_| is_markdown);
    ensure!(text.is_some(), "{} exists and only UTF-8 Markdown can be added to it; rename it first", path.display());
    let (ours, their_lines) = (files::lines(ours), files::lines(theirs));
    let has_title = ours.first().and_then(|line| markdown::heading(line)).is_some_and(|(level, _)| level == 1);
    let body = ours[usize::from(has_title && ours.first() == their_lines.first())..].join("\n");
    let body = body.trim_matches('\n');
    if body.is_empty() || their_lines.join("\n").trim_end().ends_with(&format!("\n{body}")) {
        return Ok(theirs.to_vec());
    }
    let apart = [markdown::literal_lines(&their_lines), markdown::literal_lines(&ours)].concat();
    ensure!(
        markdown::literal_lines(&[their_lines, ours].concat()) == apart,
        "{} ends inside a code fence or an HTML comment, which would hide what is added; close it first",
        path.display()
    );
    Ok([theirs, &files::as_next_block(theirs, &format!("{body}\n"))].concat())
}
