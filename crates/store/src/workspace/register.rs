//! Which workspace a folder belongs to, and how a new one gets its row.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use evolve_base::paths::{self, Place};
use evolve_base::text;
use rusqlite::Connection;

use super::identity::{self, Marks};
use super::repository::Repository;
use super::{Workspace, is_an_agents, is_the_owners_place, shelf_name};
use crate::Store;
use crate::database::Sql;
use crate::ids::WorkspaceId;

/// In the column `forgotten`: it was only ever read, and is on no list.
const UNLISTED: u8 = 2;

impl Workspace {
    /// The workspace at a folder that the user named. Naming its `.learnings/` means the same.
    pub fn named(store: &Store, folder: &Path) -> Result<Self> {
        let folder = paths::expand(folder);
        ensure!(folder.is_dir(), "the workspace {} is not a folder", folder.display());
        let root = paths::resolve(&if folder.ends_with(".learnings") { folder.with_file_name("") } else { folder });
        Self::register(store, &root, true)
    }

    pub fn of(store: &Store, place: &Place) -> Result<Self> {
        match place {
            Place::Named(folder) => Self::named(store, folder),
            Place::Around(folder) => Self::around(store, folder),
        }
    }

    /// The workspace that contains `folder`.
    pub fn around(store: &Store, folder: &Path) -> Result<Self> {
        Self::register(store, &Self::root_around(store, folder)?, false)
    }

    /// Like [`Self::around`], but it registers nothing. `None` for a folder that is in no workspace or project.
    pub fn visit(store: &Store, folder: &Path) -> Result<Option<Self>> {
        let (db, project) = (store.connect()?, project_around(store, folder)?);
        let root = project.clone().unwrap_or_else(|| paths::resolve(folder));
        if store.config().for_workspace(&root).is_some() {
            return Self::named(store, &root).map(Some);
        }
        match project {
            Some(root) => Self::unlisted(store, &db, &root).map(Some),
            None => identity::recognise(store, &db, &root, false)?.map(|id| Self::by_id(store, &db, id)).transpose(),
        }
    }

    /// An empty workspace, for what concerns the whole home.
    pub fn stand_in(store: &Store) -> Result<Self> {
        Self::unlisted(store, &*store.connect()?, &paths::resolve(&store.home.folder("")?))
    }

    /// The folder that [`Self::around`] would register.
    pub fn root_around(store: &Store, folder: &Path) -> Result<PathBuf> {
        Ok(project_around(store, folder)?.unwrap_or_else(|| paths::resolve(folder)))
    }

    fn unlisted(store: &Store, db: &Connection, root: &Path) -> Result<Self> {
        Self::by_id(store, db, row_for(store, db, root, false)?)
    }

    fn register(store: &Store, root: &Path, named: bool) -> Result<Self> {
        let (db, marks) = (store.connect()?, Marks::of(root));
        let named = named || store.config().for_workspace(root).is_some();
        let trusted = named || is_the_owners_place(store, root);
        let as_it_is = "root = ? AND folder_mark IS ? AND git_mark IS ? AND takes_notes >= ? AND (trusted = 1 OR NOT ?) AND NOT forgotten";
        let wanted = (root.to_string_lossy(), marks.folder, marks.git, named, trusted);
        if let Some(known) = Self::all_where(store, &db, as_it_is, wanted)?.pop() {
            return Ok(known);
        }
        let ws = Self::by_id(store, &db, row_for(store, &db, root, named)?)?;
        // What is said of this folder does not hold for another that stands for it.
        let (named, trusted) = (named && ws.root == root, trusted && ws.root == root);
        let is_current =
            "SELECT NOT forgotten AND takes_notes >= ? AND (trusted = 1 OR NOT ?) FROM workspaces WHERE id = ?";
        if db.value(is_current, (named, trusted, ws.id))? == Some(true) {
            return Ok(ws);
        }
        let in_place = named || is_marked(store, &ws.root);
        db.run(
            "UPDATE workspaces SET named = max(named, ?2), takes_notes = max(takes_notes, ?2), trusted = iif(?3, 1, trusted),
                 home_folder = iif(forgotten = ?6, coalesce(shelf, home_folder), home_folder),
                 shelf = iif(forgotten = ?6 AND ?5, NULL, shelf), registered = iif(forgotten, ?4, registered), forgotten = 0
             WHERE id = ?1",
            (ws.id, named, trusted, store.clock.now(), in_place, UNLISTED),
        )?;
        Self::by_id(store, &db, ws.id)
    }
}

/// Whether the folder keeps its own entries even if nobody names it.
fn is_marked(store: &Store, root: &Path) -> bool {
    root.join(".learnings").is_dir() || is_an_agents(store, root)
}

/// A new row is unlisted.
fn row_for(store: &Store, db: &Connection, root: &Path, exactly: bool) -> Result<WorkspaceId> {
    let root_text = root.to_str().with_context(|| format!("the path {} is not valid UTF-8", root.display()))?;
    if let Some(id) = identity::recognise(store, db, root, exactly)? {
        return Ok(id);
    }
    let id = db.atomically(|| {
        // A workspace that was at this path before has taken its folder in the home along.
        let is_taken =
            db.count("SELECT count(*) FROM workspaces WHERE ? IN (shelf, home_folder)", [shelf_name(root)])? > 0;
        let name = shelf_name(root) + &if is_taken { format!("-{}", text::random_hex(4)) } else { String::new() };
        db.run(
            "INSERT INTO workspaces (root, shelf, home_folder, named, trusted, registered, forgotten)
             VALUES (?1, iif(?2, NULL, ?3), ?3, 0, ?4, ?5, ?6) ON CONFLICT DO NOTHING",
            (root_text, is_marked(store, root), name, is_the_owners_place(store, root), store.clock.now(), UNLISTED),
        )?;
        db.value("SELECT id FROM workspaces WHERE root = ?", [root_text])?.context("the workspace was not registered")
    })?;
    identity::introduce(db, id, root).map(|()| id)
}

/// The nearest folder at or above this one that is named, an agent's, or a project.
fn project_around(store: &Store, folder: &Path) -> Result<Option<PathBuf>> {
    let (db, config, folder) = (store.connect()?, store.config(), paths::resolve(folder));
    // A project that is gone did not belong to a home that is under git.
    let home = paths::user_home().ok().filter(|_| !folder.exists());
    for candidate in folder.ancestors().take_while(|candidate| Some(*candidate) != home.as_deref()) {
        let sql = "SELECT named FROM workspaces WHERE root = ? AND (NOT forgotten OR merged_into NOTNULL)";
        if db.value(sql, [candidate.to_string_lossy()])? == Some(true) || config.for_workspace(candidate).is_some() {
            return Ok(Some(candidate.to_owned()));
        }
        if let Some(main) = Repository::at(candidate).as_ref().and_then(Repository::main_checkout) {
            return Ok(Some(main));
        }
        let is_an_agents = (store.agent_folders.by_place)(candidate) || (store.agent_folders.by_files)(candidate);
        if candidate.join(".learnings").is_dir() || candidate.join(".git").exists() || is_an_agents {
            return Ok(Some(candidate.to_owned()));
        }
    }
    Ok(None)
}
