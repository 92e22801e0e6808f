//! The path by which others are to start this program, today and after a package manager has tidied up.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::paths;

/// `npx` and `uvx` run a package from a cache that they may empty at any time.
fn is_in_a_package(program: &Path) -> bool {
    program
        .iter()
        .any(|part| ["node_modules", "site-packages", "dist-packages", "evolve_mcp"].iter().any(|name| part == *name))
}

fn running() -> Result<PathBuf> {
    Ok(paths::resolve(&std::env::current_exe().context("cannot find the evolve program")?))
}

/// The copy in evolve's home that [`settle`] makes, if this program needs one.
pub fn copy_in(home: &Path) -> Result<Option<PathBuf>> {
    Ok(is_in_a_package(&running()?).then(|| home.join("bin/evolve")))
}

pub fn lasting(home: &Path) -> Result<PathBuf> {
    let (running, folders) = (running()?, std::env::var_os("PATH").unwrap_or_default());
    // A package manager's link on the PATH outlives the versioned file behind it.
    let mut links = std::env::split_paths(&folders).map(|folder| folder.join("evolve"));
    let link = || links.find(|link| link.is_absolute() && paths::resolve(link) == running);
    Ok(copy_in(home)?.or_else(link).unwrap_or(running))
}

/// Makes sure that [`lasting`] leads to this very program. One that is running from there is not disturbed.
pub fn settle(home: &Path) -> Result<()> {
    let (running, Some(copy)) = (running()?, copy_in(home)?) else { return Ok(()) };
    let draft = copy.with_extension(format!("{}.new", std::process::id()));
    let copied = fs::create_dir_all(home.join("bin"))
        .and_then(|()| fs::copy(&running, &draft))
        .and_then(|_| fs::File::open(&draft)?.sync_all())
        .and_then(|()| fs::rename(&draft, &copy));
    copied
        .inspect_err(|_| _ = fs::remove_file(&draft))
        .with_context(|| format!("cannot copy evolve to {}", copy.display()))
}
