//! Copies of a change's target and the identity files from just before it, and the integrity gate.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use evolve_store::Cx;
use serde_json::json;

use crate::audit::protected;
use crate::safety;

const KEPT: usize = 30;

pub struct Snapshot {
    folder: PathBuf,
    protected: BTreeMap<PathBuf, String>,
}

fn protected_hashes(cx: Cx) -> Result<BTreeMap<PathBuf, String>> {
    Ok(protected::all(cx)?
        .into_iter()
        .map(|path| (protected::hash(&path), path))
        .filter(|(hash, _)| !hash.is_empty())
        .map(|(hash, path)| (path, hash))
        .collect())
}

impl Snapshot {
    pub fn take(cx: Cx, id: &str, target: Option<&Path>) -> Result<Self> {
        let mut older: Vec<PathBuf> =
            fs::read_dir(cx.store.home.folder("snapshots")?)?.flatten().map(|found| found.path()).collect();
        older.retain(|path| path.is_dir());
        older.sort();
        older.iter().rev().skip(KEPT - 1).try_for_each(fs::remove_dir_all)?;

        let folder = cx.store.home.folder(&format!("snapshots/{}-{id}", cx.now().format("%Y%m%dT%H%M%S%.3f")))?;
        let mut manifest = Vec::new();
        let copied =
            target.map(Path::to_owned).into_iter().chain(protected::identity_files(cx)).filter(|path| path.is_file());
        for (number, path) in copied.enumerate() {
            let copy = format!("{number}-{}", path.file_name().unwrap_or_default().to_string_lossy());
            fs::copy(&path, folder.join(&copy))?;
            manifest.push(json!({"path": path, "sha256": protected::hash(&folder.join(&copy)), "copy": copy}));
        }
        let settings = protected::settings_files(cx)?.into_iter().filter(|path| path.is_file());
        manifest.extend(settings.map(|path| json!({"sha256": protected::hash(&path), "path": path})));
        fs::write(folder.join("manifest.json"), format!("{:#}\n", json!(manifest)))?;
        Ok(Self { folder, protected: protected_hashes(cx)? })
    }

    /// Fails, and alerts the owner, if a protected file differs from the snapshot. The file itself is left alone.
    pub fn check_protected(&self, cx: Cx) -> Result<()> {
        let now = protected_hashes(cx)?;
        let differs = |path: &&PathBuf| now.get(*path) != self.protected.get(*path);
        let Some(path) = self.protected.keys().chain(now.keys()).find(differs) else { return Ok(()) };
        let message = format!(
            "the protected file {} changed during a change; the snapshot from before is in {}",
            path.display(),
            self.folder.display()
        );
        safety::alert(cx.store, cx.db, &format!("A change is being rolled back: {message}."))?;
        bail!(message)
    }
}
