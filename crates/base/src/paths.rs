//! Paths as people and hosts write them.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

/// Where something happened: in the workspace at this very folder, or in the one around it.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Place {
    Named(PathBuf),
    Around(PathBuf),
}

impl Place {
    pub fn folder(&self) -> &PathBuf {
        let (Self::Named(folder) | Self::Around(folder)) = self;
        folder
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
