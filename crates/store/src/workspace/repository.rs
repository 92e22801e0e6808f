//! What git's own files say about a checkout.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use evolve_base::{paths, text};
use serde::{Deserialize, Serialize};

/// How far back a history is sampled.
const DEPTH: &str = "--max-count=513";

pub struct Repository {
    /// Where this checkout's HEAD is.
    own: PathBuf,
    /// Where the objects are, which all its worktrees share.
    pub common: PathBuf,
    /// The repository has this checkout on record. Any folder can hold a `.git` that points at someone else's.
    pub acknowledges_it: bool,
}

/// What tells a repository's history from another's. An address may hold a password, so only hashes are kept.
#[derive(Debug, Default, Clone, PartialEq, Serialize, Deserialize)]
pub struct Lineage {
    pub origin: Option<String>,
    /// HEAD, and some of its ancestors.
    pub commits: Vec<String>,
    /// Of the first line of HEAD's log, which a copy of the folder has and a clone does not.
    pub beginning: Option<String>,
}

fn path_in(file: &Path, lead: &str) -> Option<PathBuf> {
    let written = String::from_utf8(evolve_base::file::read(file).ok()?).ok()?;
    Some(paths::resolve(&file.with_file_name("").join(text::non_empty(written.strip_prefix(lead)?.trim())?)))
}

impl Repository {
    /// The repository that is checked out at exactly this folder.
    pub fn at(folder: &Path) -> Option<Self> {
        let entry = folder.join(".git");
        let kind = entry.symlink_metadata().ok()?.file_type();
        if kind.is_dir() {
            return Some(Self { own: entry.clone(), common: entry, acknowledges_it: true });
        }
        let own = if entry.is_dir() { paths::resolve(&entry) } else { path_in(&entry, "gitdir:")? };
        let Some(common) = path_in(&own.join("commondir"), "") else {
            let checkout = setting(&own, "core", "worktree").map(|checkout| paths::resolve(&own.join(checkout)));
            let acknowledges_it = own.starts_with(folder) || checkout.as_deref() == Some(folder);
            return Some(Self { common: own.clone(), own, acknowledges_it });
        };
        // A worktree that was moved by hand is on record elsewhere, but git made its `.git` between these two files.
        let births = || [own.join("gitdir"), entry.clone(), own.join("commondir")].map(|file| super::birth_of(&file));
        let is_on_record = path_in(&own.join("gitdir"), "").is_some_and(|recorded| {
            recorded == entry || (!recorded.exists() && births()[0].is_some() && births().is_sorted())
        });
        Some(Self { acknowledges_it: own.parent() == Some(&common.join("worktrees")) && is_on_record, own, common })
    }

    /// For a linked worktree, the checkout that holds the repository. For a bare one, that of its default branch.
    pub fn main_checkout(&self) -> Option<PathBuf> {
        if !self.acknowledges_it || self.own == self.common {
            return None;
        }
        if self.common.ends_with(".git") {
            return self.common.parent().map(Path::to_owned);
        }
        let head = |folder: &Path| evolve_base::file::read(&folder.join("HEAD")).ok();
        let mut records = fs::read_dir(self.common.join("worktrees")).ok()?.flatten().map(|record| record.path());
        let record = records.find(|record| head(record) == head(&self.common))?;
        let folder = path_in(&record.join("gitdir"), "")?.parent()?.to_owned();
        // A stranger's repository can put any folder on record.
        Self::at(&folder).filter(|there| there.common == self.common).map(|_| folder)
    }

    /// The name that its clones have as their origin, if it has none itself.
    pub fn address(&self) -> String {
        text::key_of(&[&self.common.to_string_lossy()])
    }

    pub fn origin(&self) -> Option<String> {
        let url = origin_url(&self.common)?;
        let local = Path::new(url.strip_prefix("file://").unwrap_or(&url));
        if url.contains(':') && !local.is_absolute() {
            return Some(remote_name(&url));
        }
        let source = paths::resolve(&self.common.with_file_name("").join(local));
        let common = Self::at(&source).map_or(source, |source| source.common);
        let further = origin_url(&common).filter(|url| url.contains(':') && !url.starts_with("file://"));
        Some(further.map_or_else(|| text::key_of(&[&common.to_string_lossy()]), |url| remote_name(&url)))
    }

    pub fn lineage(&self) -> Lineage {
        let ancestors = self.git(&["rev-list", "--first-parent", DEPTH, "HEAD", "--"], "").unwrap_or_default();
        let ancestors: Vec<&str> = ancestors.lines().collect();
        let is_sampled = |at: &usize| *at == 0 || at.is_power_of_two() || at + 1 == ancestors.len();
        let log = evolve_base::file::read(&self.common.join("logs/HEAD")).unwrap_or_default();
        Lineage {
            origin: self.origin(),
            commits: (0..ancestors.len()).filter(is_sampled).map(|at| ancestors[at].to_owned()).collect(),
            beginning: log.split(|byte| *byte == b'\n').next().filter(|first| !first.is_empty()).map(text::sha256),
        }
    }

    pub fn first_commit(&self) -> Option<String> {
        text::non_empty(&self.git(&["rev-list", "--first-parent", "--max-parents=0", "HEAD", "--"], "")?)
    }

    /// `None` if git cannot tell.
    pub fn has_any(&self, commits: &[String]) -> Option<bool> {
        let found = self.git(&["cat-file", "--batch-check=%(objecttype)"], &(commits.join("\n") + "\n"))?;
        Some(found.lines().any(|kind| kind == "commit"))
    }

    /// The repository may be a stranger's, so git is kept from fetching, which could run a command of its choice.
    fn git(&self, arguments: &[&str], input: &str) -> Option<String> {
        let mut git = Command::new("git");
        git.env_clear().envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
        git.envs([("GIT_NO_LAZY_FETCH", "1"), ("GIT_ALLOW_PROTOCOL", "none"), ("GIT_CONFIG_NOSYSTEM", "1")]);
        git.arg("--git-dir").arg(&self.own).args(arguments);
        let mut running = git.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().ok()?;
        let written = running.stdin.take()?.write_all(input.as_bytes());
        let output = running.wait_with_output().ok().filter(|output| output.status.success() && written.is_ok())?;
        String::from_utf8(output.stdout).ok()
    }
}

/// The worktrees that the repository at `root` has on record, also those that are gone.
pub fn listed_worktrees(root: &Path) -> Vec<PathBuf> {
    let repository = Repository::at(root).filter(|repository| repository.acknowledges_it);
    let records = repository.into_iter().flat_map(|repository| fs::read_dir(repository.common.join("worktrees")));
    let folder = |record: fs::DirEntry| Some(path_in(&record.path().join("gitdir"), "")?.parent()?.to_owned());
    records.flatten().flatten().filter_map(folder).collect()
}

fn origin_url(git_folder: &Path) -> Option<String> {
    setting(git_folder, "remote \"origin\"", "url").or_else(|| setting(git_folder, "remote ", "url"))
}

/// The first value of a key in the sections that start this way. It is read as git writes it, since that needs no process.
fn setting(git_folder: &Path, section: &str, key: &str) -> Option<String> {
    let mut is_inside = false;
    for line in evolve_base::lines::lines(&evolve_base::file::read(&git_folder.join("config")).ok()?) {
        match line.trim().strip_prefix('[') {
            Some(heading) => is_inside = heading.starts_with(section),
            None if is_inside
                && let Some((name, value)) = line.split_once('=')
                && name.trim() == key =>
            {
                return Some(value.trim().trim_matches('"').to_owned());
            }
            None => {}
        }
    }
    None
}

/// The same for every way to write one address.
pub fn remote_name(url: &str) -> String {
    let (has_a_scheme, rest) = url.split_once("://").map_or((false, url), |(_, rest)| (true, rest));
    let (server, path) = rest.split_once(if has_a_scheme { '/' } else { ':' }).unwrap_or((rest, ""));
    let server = text::before(server.rsplit('@').next().unwrap_or(server), ":");
    text::key_of(&[&server.to_lowercase(), &path.trim_matches('/').trim_end_matches(".git").to_lowercase()])
}

#[cfg(test)]
mod tests {
    use super::remote_name;

    #[test]
    fn an_address_is_the_same_however_it_is_written() {
        let plain = remote_name("https://example.com/team/shop");
        for url in [
            "git@example.com:team/shop.git",
            "ssh://git@example.com:2222/team/shop.git/",
            "https://bot:secret@Example.com/Team/shop.git",
        ] {
            assert_eq!(remote_name(url), plain, "{url}");
        }
        assert_ne!(remote_name("https://example.com/fork/shop"), plain);
        assert_ne!(remote_name("https://example.org/team/shop"), plain);
    }
}
