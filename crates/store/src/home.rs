//! The folder that all processes share, and the OS locks inside it.

use std::fs::{self, DirBuilder, File, Permissions, TryLockError};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use evolve_base::paths::{path_variable, resolve, user_home};

/// How the names of what we keep in the home begin. The folder may hold other things too, which are left alone.
const OURS: &str = "evolve.db config. hook.log dashboard. service. paused backups hub locks machine setup snapshots spool vectors workspaces";
const STICKY: u32 = 0o1000;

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

    /// The path by which hosts and service managers start evolve.
    pub fn program(&self) -> Result<PathBuf> {
        evolve_base::program::lasting(&self.root)
    }

    /// A folder inside the home, created private if it is missing.
    pub fn folder(&self, name: &str) -> Result<PathBuf> {
        let folder = self.root.join(name);
        let created = DirBuilder::new().recursive(true).mode(0o700).create(&folder);
        created.with_context(|| format!("cannot create {}", folder.display()))?;
        Ok(folder)
    }

    pub fn holds(&self, resolved: &Path) -> bool {
        resolved.starts_with(resolve(&self.root))
    }

    /// A file in the home to append to, created private if it is missing.
    pub fn append_to(&self, name: &str) -> Result<File> {
        let path = self.folder("")?.join(name);
        let file = File::options().append(true).create(true).mode(0o600).open(&path);
        file.with_context(|| format!("cannot open {}", path.display()))
    }

    /// Takes away what the group and others may do. Unless it is `thorough`, a folder that is private already is not entered.
    pub fn make_private(&self, thorough: bool) {
        // What is another user's or read-only cannot be changed, and a folder such as `/tmp` is not ours to close.
        let close = |path: &Path, metadata: fs::Metadata| {
            let mode = metadata.permissions().mode();
            let is_open = mode & 0o077 != 0 && mode & STICKY == 0 && !metadata.is_symlink();
            is_open && fs::set_permissions(path, Permissions::from_mode(mode & !0o077)).is_ok()
        };
        let thorough = self.root.metadata().is_ok_and(|metadata| close(&self.root, metadata)) || thorough;
        let is_ours = |found: &fs::DirEntry| {
            OURS.split(' ').any(|start| found.file_name().as_encoded_bytes().starts_with(start.as_bytes()))
        };
        for found in fs::read_dir(&self.root).into_iter().flatten().flatten().filter(is_ours) {
            if found.metadata().is_ok_and(|metadata| close(&found.path(), metadata)) || thorough {
                for inner in
                    walkdir::WalkDir::new(found.path()).follow_root_links(false).min_depth(1).into_iter().flatten()
                {
                    inner.metadata().into_iter().for_each(|metadata| _ = close(inner.path(), metadata));
                }
            }
        }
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
        let file = File::options().read(true).write(true).create(true).truncate(false).mode(0o600).open(&path);
        file.with_context(|| format!("cannot open {}", path.display()))
    }
}
