//! A bare copy of the hub, through the user's own `git`. It holds nothing that the hub or the database lacks.

use std::io::{Seek, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use evolve_base::{paths, text};
use evolve_learn::redact;

use super::record::FOLDER;
use crate::system::process;

const NETWORK_PATIENCE: Duration = Duration::from_secs(120);
/// Those by which a git hook that runs us would point git at the user's repository.
const REPOSITORY_VARIABLES: &str =
    "GIT_DIR GIT_WORK_TREE GIT_INDEX_FILE GIT_OBJECT_DIRECTORY GIT_COMMON_DIR GIT_NAMESPACE";

pub struct Copy {
    folder: PathBuf,
    url: String,
}

pub struct File {
    pub path: String,
    pub bytes: usize,
    object: String,
}

/// The hub's branch, and its last commit unless it has none.
#[derive(PartialEq)]
pub struct Tip {
    branch: String,
    pub commit: Option<String>,
}

impl Copy {
    pub fn new(folder: PathBuf, url: &str) -> Self {
        Self { folder, url: paths::expand(Path::new(url)).to_string_lossy().into_owned() }
    }

    fn git(&self) -> Command {
        let mut git = Command::new("git");
        REPOSITORY_VARIABLES.split(' ').for_each(|name| _ = git.env_remove(name));
        git.env("GIT_TERMINAL_PROMPT", "0").current_dir(self.folder.with_file_name(""));
        git.args(["-c", "gc.autoDetach=false", "-c", "maintenance.autoDetach=false"]);
        git
    }

    fn inside(&self, arguments: &[&str]) -> Command {
        let mut git = self.git();
        git.arg("--git-dir").arg(&self.folder).args(arguments);
        git
    }

    fn over_the_network(&self, git: &mut Command) -> Result<String> {
        let done = process::run(git, Stdio::null(), NETWORK_PATIENCE)?;
        let said: Vec<&str> =
            done.stderr.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with("hint:")).collect();
        ensure!(done.status.success(), "{}", text::brief(&redact::mask(&said.join(" ")), 500));
        Ok(done.stdout)
    }

    fn locally(&self, arguments: &[&str], input: &[u8]) -> Result<Vec<u8>> {
        let mut stdin = tempfile::tempfile()?;
        stdin.write_all(input).and_then(|()| stdin.rewind())?;
        let done = self.inside(arguments).stdin(stdin).output().context("cannot run git")?;
        ensure!(
            done.status.success(),
            "git {}: {}",
            arguments[0],
            text::brief(&String::from_utf8_lossy(&done.stderr), 300)
        );
        Ok(done.stdout)
    }

    fn line(&self, arguments: &[&str]) -> Result<String> {
        Ok(String::from_utf8(self.locally(arguments, b"")?)?.trim().to_owned())
    }

    pub fn reach(&self) -> Result<()> {
        let listed = self.over_the_network(self.git().args(["ls-remote", "--", &self.url, "HEAD"]));
        listed.map(drop).with_context(|| format!("cannot reach the hub {}", redact::mask(&self.url)))
    }

    /// A copy that a killed process has left damaged or locked is made anew.
    pub fn fetch(&self) -> Result<Tip> {
        let update = || {
            let fetch = ["fetch", "--quiet", "--prune", "--no-tags", "--", &self.url, "+refs/heads/*:refs/heads/*"];
            self.over_the_network(&mut self.inside(&fetch)).and_then(|_| self.tip())
        };
        // Only a clone learns which branch is the default one.
        if let Some(tip) = self.folder.is_dir().then(update).and_then(Result::ok).filter(|tip| tip.commit.is_some()) {
            return Ok(tip);
        }
        self.reach()?;
        let draft = tempfile::Builder::new().prefix("clone-").tempdir_in(self.folder.with_file_name(""))?;
        let clone = ["clone", "--bare", "--quiet", "--no-tags", "--no-local", "--template=", "--", &self.url];
        self.over_the_network(self.git().args(clone).arg(draft.path())).context("cannot read the hub")?;
        self.discard()?;
        std::fs::rename(draft.path(), &self.folder)?;
        self.tip()
    }

    pub fn discard(&self) -> Result<()> {
        Ok(self.folder.exists().then(|| std::fs::remove_dir_all(&self.folder)).transpose().map(drop)?)
    }

    fn tip(&self) -> Result<Tip> {
        let (default, listed) = (
            self.line(&["symbolic-ref", "HEAD"])?,
            self.line(&["for-each-ref", "--format=%(refname) %(objectname)", "refs/heads"])?,
        );
        let mut branches = listed.lines().filter_map(|line| line.split_once(' '));
        // The default may be a branch that the first member did not know of.
        let found = branches.clone().find(|(name, _)| *name == default).or(branches.next());
        Ok(Tip {
            branch: found.map_or(default, |(name, _)| name.to_owned()),
            commit: found.map(|(_, commit)| commit.to_owned()),
        })
    }

    pub fn leads_to(&self, earlier: &str, tip: &Tip) -> bool {
        tip.commit.as_ref().is_some_and(|commit| self.line(&["merge-base", "--is-ancestor", earlier, commit]).is_ok())
    }

    pub fn files(&self, tip: &Tip) -> Result<Vec<File>> {
        let Some(commit) = &tip.commit else { return Ok(Vec::new()) };
        let listed = self.locally(&["ls-tree", "-r", "-l", "-z", commit, "--", &format!("{FOLDER}/")], b"")?;
        let file = |line: &str| {
            let (facts, path) = line.split_once('\t')?;
            let [_, "blob", object, bytes] = facts.split_whitespace().collect::<Vec<_>>()[..] else { return None };
            Some(File { path: path.to_owned(), bytes: bytes.parse().ok()?, object: object.to_owned() })
        };
        Ok(String::from_utf8_lossy(&listed).split('\0').filter_map(file).collect())
    }

    pub fn read(&self, files: &[File]) -> Result<Vec<Vec<u8>>> {
        let asked: String = files.iter().map(|file| format!("{}\n", file.object)).collect();
        let all = self.locally(&["cat-file", "--batch=%(objecttype)"], asked.as_bytes())?;
        let mut rest = &all[..];
        let mut next = |file: &File| {
            let (content, after) = rest.strip_prefix(b"blob\n")?.split_at_checked(file.bytes)?;
            rest = after.get(1..)?;
            Some(content.to_vec())
        };
        files.iter().map(|file| next(file).context("the copy of the hub is damaged")).collect()
    }

    /// Returns a commit on top of the tip. It names nobody but the member.
    pub fn commit(&self, tip: &Tip, member: &str, added: &[(String, String)], removed: &[String]) -> Result<String> {
        const NEXT: &str = "refs/evolve/next";
        let message = format!("Add {} and remove {} records\n", added.len(), removed.len());
        let mut stream = format!(
            "commit {NEXT}\ncommitter evolve <{member}@evolve.invalid> {} +0000\ndata {}\n{message}",
            chrono::Utc::now().timestamp(),
            message.len()
        );
        stream.extend(tip.commit.iter().map(|parent| format!("from {parent}\n")));
        stream.extend(removed.iter().map(|path| format!("D {path}\n")));
        stream.extend(added.iter().map(|(path, text)| format!("M 100644 inline {path}\ndata {}\n{text}", text.len())));
        self.locally(&["fast-import", "--quiet", "--force", "--done"], (stream + "done\n").as_bytes())?;
        self.line(&["rev-parse", NEXT])
    }

    /// Never by force.
    pub fn push(&self, tip: &Tip, commit: &str) -> Result<()> {
        self.over_the_network(&mut self.inside(&[
            "push",
            "--quiet",
            "--",
            &self.url,
            &format!("{commit}:{}", tip.branch),
        ]))
        .map(drop)
    }
}
