//! The opt-in safety tag and commit. Nothing here resets, stashes, or stages any other file.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Result, ensure};
use evolve_base::{paths, text};
use evolve_store::Cx;

use super::Proposal;
use crate::system::process;

/// A file that had no uncommitted work of the user's before the change.
pub struct Commit {
    file: PathBuf,
}

/// Tags the repository's present commit. `None` if the setting is off, or the file cannot be committed by itself.
pub fn prepare(cx: Cx, proposal: &Proposal, target: Option<&Path>) -> Option<Commit> {
    let commit = Commit { file: paths::resolve(target.filter(|_| cx.store.config().safety.git)?) };
    let state = commit.git(&["status", "--porcelain", "--ignored", "--"], true).ok()?;
    let moment = if proposal.status.is_in_force() { "revert" } else { "apply" };
    // A tag from an interrupted attempt is as good.
    let _ =
        commit.git(&["-c", "tag.gpgSign=false", "tag", &format!("evolve/before-{moment}-{}", proposal.id())], false);
    if !state.is_empty() {
        tracing::warn!("{} is ignored or has uncommitted work, so the change is not committed", commit.file.display());
    }
    state.is_empty().then_some(commit)
}

/// A branch or a stash in which the file holds the text, if the one that is checked out never had it.
pub fn other_branch_with(file: &Path, text: &str) -> Option<String> {
    let commit = Commit { file: paths::resolve(file) };
    let has_it = |revision: &str| commit.holds(revision, text);
    let others = commit
        .git(&["for-each-ref", "--no-merged=HEAD", "--format=%(refname:short)", "refs/heads", "refs/stash"], false)
        .ok()?;
    let since_the_fork =
        |branch: &&str| commit.git(&["merge-base", "HEAD", branch], false).map_or(true, |fork| !has_it(fork.trim()));
    others.lines().filter(|branch| has_it(branch)).find(since_the_fork).filter(|_| !has_it("HEAD")).map(str::to_owned)
}

/// Whether any branch has the text in the file.
pub fn is_on_a_branch(file: &Path, text: &str) -> bool {
    let commit = Commit { file: paths::resolve(file) };
    let branches = commit.git(&["for-each-ref", "--format=%(refname)", "refs/heads"], false).unwrap_or_default();
    branches.lines().any(|branch| commit.holds(branch, text))
}

impl Commit {
    /// The nearest that exists.
    fn folder(&self) -> &Path {
        self.file.ancestors().skip(1).find(|folder| folder.is_dir()).unwrap_or(&self.file)
    }

    fn holds(&self, revision: &str, text: &str) -> bool {
        let name = self.file.strip_prefix(self.folder()).unwrap_or(&self.file).display();
        self.git(&["cat-file", "blob", &format!("{revision}:./{name}")], false).is_ok_and(|blob| blob.contains(text))
    }

    /// The change stands whether or not git takes it.
    pub fn make(&self, message: &str) {
        let announced =
            if self.file.exists() { self.git(&["add", "--intent-to-add", "--"], true).map(drop) } else { Ok(()) };
        if let Err(error) = announced
            .and_then(|()| self.git(&["commit", "--only", "--message", &text::brief(message, 100), "--"], true))
        {
            tracing::warn!("the change is not committed: {error:#}");
        }
    }

    fn git(&self, arguments: &[&str], on_the_file: bool) -> Result<String> {
        let mut git = Command::new("git");
        // Hooks stash and stage other files, and would run after the integrity gate.
        git.args(["-c", "core.hooksPath=/dev/null"]);
        git.current_dir(self.folder())
            .arg("--literal-pathspecs")
            .args(arguments)
            .args(on_the_file.then_some(&self.file));
        let finished = process::run(&mut git, Stdio::null(), Duration::from_secs(60))?;
        ensure!(finished.status.success(), "git {}: {}", arguments[0], text::brief(&finished.stderr, 200));
        Ok(finished.stdout)
    }
}
