//! The folder that all processes share, and the OS locks inside it.

use std::fs::{DirBuilder, File, TryLockError};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

#[derive(Debug, Clone)]
pub struct Home {
    root: PathBuf,
}

/// Held until dropped, or until the process dies. The file itself is permanent.
pub struct Lock(pub File);

impl Home {
    /// `$EVOLVE_HOME`, or `~/.evolve`. Nothing is created yet.
    pub fn locate() -> Result<Self> {
        let root = match path_variable("EVOLVE_HOME") {
            Some(root) => root,
            None => user_home()?.join(".evolve"),
        };
        Ok(Self::at(std::path::absolute(root)?))
    }

    pub fn at(root: PathBuf) -> Self {
        Self { root }
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.root.join(name)
    }

    /// A folder inside the home, created private if it is missing.
    pub fn folder(&self, name: &str) -> Result<PathBuf> {
        let folder = self.root.join(name);
        let created = DirBuilder::new().recursive(true).mode(0o700).create(&folder);
        created.with_context(|| format!("cannot create {}", folder.display()))?;
        Ok(folder)
    }

    pub fn lock(&self, name: &str) -> Result<Lock> {
        let file = self.lock_file(name)?;
        file.lock().with_context(|| format!("cannot take the lock {name}"))?;
        Ok(Lock(file))
    }

    /// `None` while someone else holds it.
    pub fn try_lock(&self, name: &str) -> Result<Option<Lock>> {
        let file = self.lock_file(name)?;
        match file.try_lock() {
            Ok(()) => Ok(Some(Lock(file))),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(error).with_context(|| format!("cannot take the lock {name}")),
        }
    }

    fn lock_file(&self, name: &str) -> Result<File> {
        let path = self.folder("locks")?.join(name);
        let file = File::options().read(true).write(true).create(true).truncate(false).open(&path);
        file.with_context(|| format!("cannot open {}", path.display()))
    }
}

pub fn user_home() -> Result<PathBuf> {
    std::env::home_dir().context("cannot find your home folder; set HOME")
}

/// An environment variable that names a path. An empty one counts as unset.
pub fn path_variable(name: &str) -> Option<PathBuf> {
    std::env::var_os(name).filter(|value| !value.is_empty()).map(|value| expand(Path::new(&value)))
}

/// The path with a leading `~` replaced, since hosts start us without a shell.
pub fn expand(path: &Path) -> PathBuf {
    match (path.strip_prefix("~"), std::env::home_dir()) {
        (Ok(rest), Some(home)) => home.join(rest),
        _ => path.to_owned(),
    }
}

/// The path with `~` and links resolved, as far as it exists.
pub fn resolve(path: &Path) -> PathBuf {
    let path = expand(path);
    let path = std::path::absolute(&path).unwrap_or(path);
    path.ancestors()
        .find_map(|base| Some(base.canonicalize().ok()?.join(path.strip_prefix(base).ok()?)))
        .map_or(path.clone(), |resolved| resolved.components().collect())
}

/// The folders in which the supported hosts keep their settings.
pub fn claude_dir() -> Result<PathBuf> {
    host_dir("CLAUDE_CONFIG_DIR", ".claude")
}

pub fn openclaw_dir() -> Result<PathBuf> {
    host_dir("OPENCLAW_STATE_DIR", ".openclaw")
}

pub fn hermes_dir() -> Result<PathBuf> {
    host_dir("HERMES_HOME", ".hermes")
}

fn host_dir(variable: &str, default: &str) -> Result<PathBuf> {
    path_variable(variable).map_or_else(|| Ok(user_home()?.join(default)), Ok)
}
