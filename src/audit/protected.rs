//! The files that no change may ever write.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use evolve_base::{paths, text};
use evolve_hosts::Host;
use evolve_store::Cx;

const IDENTITY: [&str; 3] = ["SOUL.md", "IDENTITY.md", "USER.md"];

/// The agent's identity files, and those that the owner listed.
pub fn identity_files(cx: Cx) -> Vec<PathBuf> {
    let listed = cx.store.config().safety.protected.iter().map(|path| paths::expand(path)).collect::<Vec<_>>();
    let paths = IDENTITY.iter().map(PathBuf::from).chain(listed).map(|path| cx.ws.root.join(path));
    let paths = paths.filter(|path| cx.ws.check_link(path).is_ok());
    let inside = |path: PathBuf| match path.is_dir() {
        true => walkdir::WalkDir::new(&path)
            .sort_by_file_name()
            .into_iter()
            .flatten()
            .filter(|file| file.path().is_file())
            .map(walkdir::DirEntry::into_path)
            .collect(),
        false => vec![path],
    };
    paths.flat_map(inside).collect()
}

/// The hosts' settings and ours. They hold secrets, so they are hashed and never copied.
pub fn settings_files(cx: Cx) -> Result<Vec<PathBuf>> {
    let (mut own, mut shared) = (Vec::new(), Vec::new());
    for host in Host::ALL {
        let (places, folder) = (&host.row().places, host.folder()?);
        own.extend(places.project_settings.iter().map(|name| cx.ws.root.join(name)));
        shared.extend(places.settings.iter().map(|name| folder.join(name)));
    }
    own.retain(|path| cx.ws.check_link(path).is_ok());
    Ok([own, shared, vec![cx.store.home.path("config.toml")]].concat())
}

pub fn all(cx: Cx) -> Result<Vec<PathBuf>> {
    Ok([identity_files(cx), settings_files(cx)?].concat())
}

/// Refuses a path that is a protected file, by any name, link or `..`.
pub fn check_writable(cx: Cx, path: &Path) -> Result<()> {
    use std::os::unix::fs::MetadataExt;
    let inode = |path: &Path| path.metadata().ok().map(|metadata| (metadata.dev(), metadata.ino()));
    let real = paths::resolve(path);
    let listed = cx
        .store
        .config()
        .safety
        .protected
        .iter()
        .map(|listed| cx.ws.root.join(paths::expand(listed)))
        .collect::<Vec<_>>();
    let is_it = |protected: &PathBuf| {
        real.starts_with(paths::resolve(protected)) || (inode(path).is_some() && inode(path) == inode(protected))
    };
    ensure!(
        !all(cx)?.iter().chain(&listed).any(is_it),
        "{} is a protected file, which no change may write",
        path.display()
    );
    Ok(())
}

/// The SHA-256 of a file's bytes. Empty if it is missing or unreadable.
pub fn hash(path: &Path) -> String {
    path.is_file().then(|| std::fs::read(path).ok()).flatten().map(text::sha256).unwrap_or_default()
}
