//! The files of the home that cannot be rebuilt, as a table in a backup. A backup of format 1 has none.

use std::io::Write;
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result};
use rusqlite::Connection;

use super::Sql;
use crate::config::{Config, fallback};
use crate::home::Home;

const TABLE: &str = "home_files";
const PACKED: [&str; 4] = ["workspaces", "snapshots", "setup", "paused"];
/// Is random, and tells whether the files in `workspaces` are still those that a backup saw.
pub const LINEAGE: &str = "workspaces/.id";
pub const CONFIG: &str = "config.toml";

pub(super) fn pack(home: &Home, backup: &Connection) -> Result<()> {
    if home.path("workspaces").is_dir() && !home.path(LINEAGE).exists() {
        // Without it, a restore only keeps more than it needs to.
        let _ = home.append_to(LINEAGE).map(|mut file| file.write_all(evolve_base::text::random_hex(32).as_bytes()));
    }
    backup.atomically(|| {
        backup.execute_batch(&format!("CREATE TABLE {TABLE} (path TEXT PRIMARY KEY, bytes BLOB NOT NULL)"))?;
        for name in PACKED.into_iter().filter(|name| home.path(name).exists()) {
            for found in walkdir::WalkDir::new(home.path(name)) {
                let path = found?.into_path();
                // A draft is there for a moment only.
                if path.is_file() && path.extension().is_none_or(|extension| extension != "tmp") {
                    let bytes = std::fs::read(&path).with_context(|| format!("cannot read {}", path.display()))?;
                    // A snapshot is a copy of a file of the user's, which may hold a credential.
                    let masked =
                        str::from_utf8(&bytes).ok().filter(|_| name == "snapshots").map(evolve_learn::redact::mask);
                    let bytes = masked.map_or(bytes, String::into_bytes);
                    put(backup, path.strip_prefix(home.path(""))?, &bytes)?;
                }
            }
        }
        let source = Config::load(&home.path(CONFIG)).map_or_else(|_| fallback::last_good(home), |(_, source)| source);
        let settings = fallback::without_credentials(&source)?;
        if settings.is_empty() { Ok(()) } else { put(backup, CONFIG.as_ref(), settings.as_bytes()) }
    })
}

pub fn put(backup: &Connection, path: &Path, bytes: &[u8]) -> Result<()> {
    backup.run(&format!("INSERT OR REPLACE INTO {TABLE} VALUES (?, ?)"), (path.to_string_lossy(), bytes)).map(drop)
}

/// From the home. A path that would lead anywhere else is left out.
pub fn paths(backup: &Connection) -> Result<Vec<PathBuf>> {
    if !backup.table_exists(Some("main"), TABLE)? {
        return Ok(Vec::new());
    }
    let is_ours = |path: &PathBuf| {
        path.components().all(|part| matches!(part, Component::Normal(_)))
            && PACKED.iter().chain(&[CONFIG]).any(|name| path.starts_with(name))
    };
    let all: Vec<String> = backup.column(&format!("SELECT path FROM main.{TABLE}"), [])?;
    Ok(all.into_iter().map(PathBuf::from).filter(is_ours).collect())
}

pub fn read(backup: &Connection, path: &Path) -> Result<Vec<u8>> {
    Ok(backup
        .value(&format!("SELECT bytes FROM main.{TABLE} WHERE path = ?"), [path.to_string_lossy()])?
        .unwrap_or_default())
}

pub fn saw_these_files(backup: &Connection, home: &Home) -> Result<bool> {
    Ok(paths(backup)?.contains(&LINEAGE.into())
        && std::fs::read(home.path(LINEAGE)).ok() == Some(read(backup, LINEAGE.as_ref())?))
}

pub fn drop_all(staged: &Connection) -> Result<()> {
    Ok(staged.execute_batch(&format!("DROP TABLE IF EXISTS main.{TABLE}"))?)
}
