//! Which file gets a standing instruction. Hosts read some files in place of others, so a new one must hide none.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use evolve_base::paths;
use evolve_hosts::{Exists, Host};
use evolve_store::Cx;
use evolve_store::files::{self, Locked};

use super::{Change, Proposal, block, pipeline};
use crate::audit::{protected, witness};
use crate::observe::Session;

/// The host that the workspace is for, or else the one that worked there last.
pub fn main_host(cx: Cx) -> Result<Option<Host>> {
    let owner = Host::ALL.iter().copied().find(|host| host.owns(&cx.ws.root));
    Ok(owner.or(Session::hosts(cx)?.first().copied()))
}

pub fn path(cx: Cx) -> Result<PathBuf> {
    path_among(cx, &Path::is_file)
}

fn path_among(cx: Cx, exists: Exists) -> Result<PathBuf> {
    let (root, may_write_the_teams) = (&cx.ws.root, cx.store.config().evolution.write_claude_md);
    let places = |host: Host, most: usize| {
        let how = &host.row().instructions;
        let names =
            how.teams_place.filter(|_| may_write_the_teams).into_iter().chain(how.places.iter().copied().take(most));
        names.map(move |name| (host, root.join(name)))
    };
    let suits = |(host, file): &(Host, PathBuf)| {
        let with_it = |other: &Path| other == file || exists(other);
        // A file that is only another name for a shared one belongs to that one's readers.
        (host.row().instructions.read)(root, &with_it).contains(file)
            && !hides_another(root, file, exists)
            && !file.is_symlink()
    };
    // Where the main host has no such file, another's will do: hooks give the line to whoever does not read it.
    let of_all = |most| Host::ALL.iter().flat_map(move |host| places(*host, most));
    let mut candidates =
        main_host(cx)?.into_iter().flat_map(|host| places(host, usize::MAX)).chain(of_all(1)).chain(of_all(usize::MAX));
    Ok(candidates.find(suits).context("every file for instructions would hide another, or is a link")?.1)
}

/// Whether any host would stop reading a file if this one came to those that exist.
fn hides_another(root: &Path, file: &Path, exists: Exists) -> bool {
    Host::ALL.iter().map(|host| host.row().instructions.read).any(|read| {
        let after = read(root, &|other| other == file || exists(other));
        read(root, exists).iter().any(|before| !after.contains(before))
    })
}

fn live(cx: Cx) -> Result<Vec<Proposal>> {
    let live = "workspace = ? AND status IN ('pending', 'approved', 'trial', 'kept') AND draft ->> '$.change.kind' = 'instruction'";
    Proposal::select(cx.db, live, [cx.ws.id])
}

/// The id, the file and the text of each approved instruction that is still in its file.
pub fn in_force(cx: Cx) -> Result<Vec<(String, PathBuf, String)>> {
    let of = |proposal: Proposal| match (proposal.id(), proposal.draft.change) {
        (id, Change::Instruction { path, text }) if proposal.status.is_in_force() && holds(&path, &text) => {
            Some((id, path, text))
        }
        _ => None,
    };
    Ok(live(cx)?.into_iter().filter_map(of).collect())
}

pub fn holds(file: &Path, text: &str) -> bool {
    files::read(file).is_ok_and(|bytes| block::lines(&bytes).contains(&block::line(text)))
}

/// The files that are, or would be, there only for our block, and that hide another.
pub(super) fn in_the_way(cx: Cx) -> Result<Vec<PathBuf>> {
    let mut ours: Vec<PathBuf> =
        live(cx)?.iter().filter_map(|proposal| pipeline::target(cx, &proposal.draft.change)).collect();
    if cx.ws.is_trusted {
        ours.extend(
            Host::ALL
                .iter()
                .filter_map(|host| Some(cx.ws.root.join(host.row().instructions.places.first()?)))
                .filter(|file| file.is_file()),
        );
    }
    ours.sort();
    ours.dedup();
    ours.retain(|file| {
        file.starts_with(&cx.ws.root)
            && !file.is_symlink()
            && files::read(file).is_ok_and(|bytes| !file.exists() || block::is_all(&bytes))
            && hides_another(&cx.ws.root, file, &|other| other != file && other.is_file())
    });
    Ok(ours)
}

/// Moves their blocks and proposals to a file that hides none. The caller holds the lock on changes.
pub(super) fn make_way(cx: Cx) -> Result<()> {
    for old in in_the_way(cx)? {
        let new = path_among(cx, &|other| other != old && other.is_file())?;
        cx.ws.check_link(&new)?;
        protected::check_writable(cx, &new)?;
        let (source, is_new) = (Locked::open(&cx.store.home, &old)?, !new.exists());
        let moving = block::lines(&source.read()?);
        if is_new && !moving.is_empty() && old.to_string_lossy().ends_with(".local.md") {
            keep_out_of_git(cx, &new)?;
        }
        // The old file goes last, so a move that is cut off can be run again.
        Locked::open(&cx.store.home, &new)?.rewrite(|now| {
            let mut lines = block::lines(now);
            lines.extend(moving.iter().filter(|line| !block::lines(now).contains(line)).cloned());
            Ok(block::with_lines(now, &lines))
        })?;
        for mut proposal in live(cx)? {
            if pipeline::target(cx, &proposal.draft.change).as_ref() == Some(&old) {
                proposal.move_to(new.clone());
                proposal.history.made_file = is_new && proposal.status.is_in_force();
                proposal.save(cx)?;
            }
        }
        if !moving.is_empty() {
            source.remove()?;
            [&old, &new].into_iter().try_for_each(|file| witness::written_by_us(cx, file))?;
        }
    }
    Ok(())
}

/// What was in a personal file must not turn up in the team's next commit.
fn keep_out_of_git(cx: Cx, file: &Path) -> Result<()> {
    let (git, line) = (cx.ws.root.join(".git"), format!("\n/{}\n", file.strip_prefix(&cx.ws.root)?.display()));
    let list = git.join("info/exclude");
    if git.is_dir() && paths::resolve(&list) == list {
        Locked::open(&cx.store.home, &list)?.rewrite(|now| Ok([now, line.as_bytes()].concat()))?;
    }
    Ok(())
}
