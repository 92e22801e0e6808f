//! The reviews and the shared lessons as a static site with a feed, for anyone to read.

mod pages;
mod post;
mod private;

use std::collections::BTreeMap;
use std::fs;
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use evolve_base::{paths, text};
use evolve_store::Store;
use evolve_store::database::Sql;
use evolve_store::ids::WorkspaceId;
use evolve_store::workspace::Workspace;
use serde::{Deserialize, Serialize};

use crate::exchange::hub::shares;

/// Names the home and the workspaces, and lists the files that we wrote, so that no other is replaced or removed.
const MANIFEST: &str = ".evolve-journal";

#[derive(Default, Serialize, Deserialize)]
struct Manifest {
    site: String,
    workspaces: Vec<WorkspaceId>,
    files: Vec<String>,
}

impl Manifest {
    fn read(folder: &Path) -> Self {
        serde_json::from_slice(&fs::read(folder.join(MANIFEST)).unwrap_or_default()).unwrap_or_default()
    }
}

pub struct Written {
    pub folder: PathBuf,
    pub days: usize,
    pub shared: usize,
}

/// Those of `journal.workspaces`, or else all but the ones that have a token and may be someone else's.
pub fn workspaces(store: &Store) -> Result<Vec<Workspace>> {
    let (named, db) = (store.config().journal.workspaces.clone(), store.connect()?);
    let mut chosen = Vec::new();
    for ws in Workspace::active(store)? {
        let is_in = if named.is_empty() {
            !ws.has_a_token(&db)?
        } else {
            named.iter().any(|folder| paths::resolve(folder) == ws.root)
        };
        chosen.extend(is_in.then_some(ws));
    }
    Ok(chosen)
}

pub fn keep_current(store: &Store) -> Result<()> {
    let folder = store.config().journal.folder.clone();
    folder.map(|folder| write(store, &workspaces(store)?, &folder)).transpose().map(drop)
}

fn site_id(store: &Store) -> Result<String> {
    Ok(text::key_of(&["journal", &store.connect()?.setting("home.id")?.unwrap_or_default()]))
}

/// The workspaces that the site has already stay in it.
pub fn add(store: &Store, workspaces: &[Workspace], folder: &Path) -> Result<Written> {
    let (known, id) = (Manifest::read(&paths::resolve(folder)), site_id(store)?);
    let mut all = Workspace::included(store)?;
    all.retain(|ws| {
        known.site == id && known.workspaces.contains(&ws.id) && workspaces.iter().all(|new| new.id != ws.id)
    });
    write(store, &[workspaces, &all].concat(), folder)
}

fn write(store: &Store, workspaces: &[Workspace], folder: &Path) -> Result<Written> {
    let (config, folder) = (store.config(), paths::resolve(folder));
    let _only_one = store.home.lock("journal")?;
    let mut posts = Vec::new();
    for ws in workspaces {
        posts.extend(store.with(ws, |cx| post::all(cx, config.journal.details))?);
    }
    posts.sort_by_key(|post| std::cmp::Reverse(post.at));
    let mut shared = shares::list(store)?;
    shared.retain(|share| share.leaves.project.is_none() || workspaces.iter().any(|ws| ws.id == share.workspace));
    let site = pages::Site {
        id: site_id(store)?,
        url: config.journal.url.as_deref(),
        lang: workspaces
            .first()
            .map(|ws| store.with(ws, evolve_store::memory::language))
            .transpose()?
            .unwrap_or(evolve_store::config::Language::En),
        posts: &posts,
        shared: &shared,
    };
    let files: BTreeMap<_, _> =
        site.files().into_iter().map(|(name, content)| (name, config.mask_keys(&content))).collect();
    let manifest = Manifest {
        site: site.id,
        workspaces: workspaces.iter().map(|ws| ws.id).collect(),
        files: files.keys().cloned().collect(),
    };
    replace(&folder, &manifest, &files)
        .with_context(|| format!("cannot write the journal into {}", folder.display()))?;
    Ok(Written { folder, days: posts.len(), shared: shared.len() })
}

fn replace(folder: &Path, manifest: &Manifest, files: &BTreeMap<String, String>) -> Result<()> {
    let known = Manifest::read(folder);
    let old: Vec<&str> = known
        .files
        .iter()
        .map(String::as_str)
        .filter(|name| Path::new(name).file_name() == Some(name.as_ref()))
        .collect();
    for name in files.keys() {
        ensure!(
            old.contains(&name.as_str()) || !folder.join(name).exists(),
            "it has a {name} that evolve did not write; name another folder"
        );
    }
    fs::create_dir_all(folder)?;
    let put = |name: &str, content: &str| {
        if fs::read_to_string(folder.join(name)).is_ok_and(|known| known == content) {
            return Ok(());
        }
        let mut draft = tempfile::Builder::new().permissions(fs::Permissions::from_mode(0o666)).tempfile_in(folder)?;
        draft.write_all(content.as_bytes())?;
        anyhow::Ok(draft.persist(folder.join(name)).map(drop)?)
    };
    for gone in old.iter().filter(|name| !files.contains_key(**name) && folder.join(name).exists()) {
        fs::remove_file(folder.join(gone))?;
    }
    put(MANIFEST, &serde_json::to_string_pretty(manifest)?)?;
    files.iter().try_for_each(|(name, content)| put(name, content))
}
