//! Knows a workspace again when its folder has moved, and finds the other clones of its project.
//!
//! A move is proved by the disk, which no repository can forge, so it takes everything along. A clone has only its
//! origin and its commits to show, so it shares lessons, and neither trust nor notes.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::Result;
use rusqlite::{Connection, Params};

use super::repository::{Lineage, Repository};
use super::{Workspace, birth_of, shelf_name};
use crate::Store;
use crate::database::{self, Json, Sql};
use crate::ids::WorkspaceId;

/// The inode and the birth of a folder and of its repository. A rename keeps them, and a copy does not.
#[derive(Debug, Default, PartialEq)]
pub struct Marks {
    pub folder: Option<String>,
    pub git: Option<String>,
}

struct Known {
    id: WorkspaceId,
    root: PathBuf,
    is_named: bool,
    marks: Marks,
    lineage: Lineage,
    merged_into: Option<WorkspaceId>,
}

impl Marks {
    pub fn of(root: &Path) -> Self {
        // An inode alone is soon given to another folder.
        let mark = |folder: &Path| Some(format!("{}:{}", folder.metadata().ok()?.ino(), birth_of(folder)?));
        Self { folder: mark(root), git: Repository::at(root).and_then(|repository| mark(&repository.common)) }
    }

    fn overlap(&self, other: &Self) -> bool {
        (self.folder.is_some() && self.folder == other.folder) || (self.git.is_some() && self.git == other.git)
    }
}

impl Known {
    fn select(db: &Connection, condition: &str, params: impl Params) -> Result<Vec<Self>> {
        db.rows(&format!("SELECT * FROM workspaces WHERE {condition} ORDER BY id"), params, |row| {
            Ok(Self {
                id: row.get("id")?,
                root: row.get::<_, String>("root")?.into(),
                is_named: row.get("named")?,
                marks: Marks { folder: row.get("folder_mark")?, git: row.get("git_mark")? },
                lineage: database::json::<Option<Lineage>>(row, "lineage")?.unwrap_or_default(),
                merged_into: row.get("merged_into")?,
            })
        })
    }

    fn is_in_place(&self) -> bool {
        self.root.is_dir() && (self.marks == Marks::default() || self.marks.overlap(&Marks::of(&self.root)))
    }

    /// Whether the folder that is at its path now holds another project.
    fn is_replaced(&self, now: &Marks, has_moved_here: bool) -> bool {
        if self.marks.overlap(now) {
            return false;
        }
        let (was_a_repository, lineage) = (self.marks.git.is_some(), &self.lineage);
        let is_another = match Repository::at(&self.root) {
            _ if self.marks == Marks::default() => false,
            // A plain folder that is put back from a backup has nothing else to be known by.
            None => was_a_repository,
            Some(_) if lineage.commits.is_empty() => !self.is_named,
            Some(repository) => {
                let has_another_origin =
                    repository.origin().zip(lineage.origin.as_ref()).is_some_and(|(now, before)| now != *before);
                has_another_origin || repository.has_any(&lineage.commits) == Some(false)
            }
        };
        self.merged_into.is_some() || has_moved_here || is_another
    }

    /// The path is all that changes. A trigger takes the stored paths of its files along.
    fn set_root(&self, db: &Connection, root: &Path) -> Result<()> {
        let sql = "UPDATE workspaces SET root = ?, home_folder = coalesce(shelf, home_folder, ?) WHERE id = ?";
        db.run(sql, (root.to_string_lossy(), shelf_name(&self.root), self.id)).map(drop)
    }

    fn move_to(&self, store: &Store, db: &Connection, root: &Path, now: &Marks) -> Result<()> {
        self.set_root(db, root)?;
        if self.marks.folder != now.folder {
            db.run("UPDATE workspaces SET named = 0, takes_notes = 0, trusted = 0 WHERE id = ?", [self.id])?;
        }
        // History that names the old path may still be read.
        let sql = "INSERT INTO workspaces (root, named, registered, forgotten, merged_into) VALUES (?, 0, ?, 1, ?)";
        db.run(sql, (self.root.to_string_lossy(), store.clock.now(), self.merged_into.unwrap_or(self.id))).map(drop)
    }
}

/// The row that stands for the folder at `root`, also if that was somewhere else before.
///
/// With `exactly`, another worktree of the same repository does not stand for it.
pub(super) fn recognise(store: &Store, db: &Connection, root: &Path, exactly: bool) -> Result<Option<WorkspaceId>> {
    let now = Marks::of(root);
    let at_the_path = || Known::select(db, "root = ?", [root.to_string_lossy()]).map(|mut found| found.pop());
    let first_look = at_the_path()?;
    if let Some(known) = first_look.as_ref().filter(|known| known.marks == now || !root.is_dir()) {
        return Ok(Some(known.id));
    }
    let repository = Repository::at(root).filter(|repository| repository.acknowledges_it);
    let elsewhere = || {
        let same = "root != ? AND (folder_mark = ? OR git_mark = ?)";
        Known::select(db, same, (root.to_string_lossy(), &now.folder, repository.as_ref().and(now.git.as_ref())))
    };
    if let Some(sibling) = elsewhere()?.iter().find(|known| first_look.is_none() && known.is_in_place()) {
        return Ok((!exactly).then_some(sibling.id));
    }
    let lineage = Repository::at(root).map(|repository| repository.lineage()).unwrap_or_default();
    let found = db.atomically(|| {
        let moved = elsewhere()?.into_iter().find(|known| !known.is_in_place());
        if let Some(known) = at_the_path()? {
            if !known.is_replaced(&now, moved.is_some()) {
                return Ok(Some(known.id));
            }
            known.set_root(db, Path::new(&format!("{} (replaced {})", root.display(), known.id)))?;
        }
        // A move to another disk is a copy, and the end of the original.
        let is_its_original = |known: &Known| {
            !known.root.exists()
                && known.lineage.origin == lineage.origin
                && repository.as_ref().and_then(|own| own.has_any(&known.lineage.commits)) == Some(true)
        };
        let copied = Known::select(db, "lineage ->> 'beginning' = ? AND merged_into IS NULL", [&lineage.beginning])?;
        let moved = moved.or_else(|| copied.into_iter().find(is_its_original));
        moved.map(|known| known.move_to(store, db, root, &now).map(|()| known.id)).transpose()
    })?;
    found.iter().try_for_each(|id| take_note(db, *id, root, lineage.clone()))?;
    Ok(found)
}

/// For a folder that has just got its row.
pub(super) fn introduce(db: &Connection, id: WorkspaceId, root: &Path) -> Result<()> {
    take_note(db, id, root, Repository::at(root).map(|repository| repository.lineage()).unwrap_or_default())
}

/// Notes what the workspace's folder is now, by which it is known once it has moved or gone.
pub fn survey(store: &Store, db: &Connection, ws: &Workspace) -> Result<()> {
    if ws.root.is_dir() && recognise(store, db, &ws.root, true)? == Some(ws.id) {
        introduce(db, ws.id, &ws.root)?;
    }
    Ok(())
}

/// Returns whether its origin is no longer the one by which it was linked to its clones.
pub(super) fn follow_origin(db: &Connection, ws: &Workspace) -> Result<bool> {
    let has_changed = |known: &Known| {
        known.is_in_place() && Repository::at(&known.root).is_some_and(|now| now.origin() != known.lineage.origin)
    };
    let has_changed = Known::select(db, "id = ?", [ws.id])?.iter().any(has_changed);
    has_changed.then(|| introduce(db, ws.id, &ws.root)).transpose().map(|_| has_changed)
}

fn take_note(db: &Connection, id: WorkspaceId, root: &Path, lineage: Lineage) -> Result<()> {
    let (marks, before) = (Marks::of(root), Known::select(db, "id = ?", [id])?.pop());
    if before.as_ref().is_some_and(|before| before.marks == marks && before.lineage == lineage) {
        return Ok(());
    }
    let clones = Repository::at(root).map_or(Ok(Vec::new()), |own| clones_of(db, id, &own, &lineage))?;
    // Who gives a clone an origin of its own starts a new project.
    let has_left =
        before.is_some_and(|before| before.lineage.origin.is_some() && before.lineage.origin != lineage.origin);
    db.atomically(|| {
        let sql = "UPDATE workspaces SET folder_mark = ?, git_mark = ?, lineage = ?, project = iif(?, NULL, project) WHERE id = ?";
        db.run(sql, (&marks.folder, &marks.git, Json(&lineage), has_left, id))?;
        if !clones.is_empty() {
            let these = Json([clones, vec![id]].concat());
            let sql = "UPDATE workspaces SET project = ?1 WHERE id IN (SELECT value FROM json_each(?2))
                OR project IN (SELECT project FROM workspaces WHERE id IN (SELECT value FROM json_each(?2)))";
            db.run(sql, (db.next_number("project", 0)?, these))?;
        }
        Ok(())
    })
}

/// Those that have the same origin and a commit in common. Either alone is true of unrelated projects too.
fn clones_of(db: &Connection, id: WorkspaceId, own: &Repository, lineage: &Lineage) -> Result<Vec<WorkspaceId>> {
    let is_a_clone = |other: &Known| {
        let theirs = Repository::at(&other.root);
        let origin = theirs.as_ref().map_or(other.lineage.origin.clone(), Repository::origin);
        let is_related = (origin.is_some() && origin == lineage.origin)
            || origin == Some(own.address())
            || theirs
                .as_ref()
                .is_some_and(|theirs| lineage.origin == Some(theirs.address()) || theirs.common == own.common);
        let knows_ours = |theirs: Repository| theirs.has_any(&lineage.commits) == Some(true);
        is_related && (own.has_any(&other.lineage.commits) == Some(true) || theirs.is_some_and(knows_ours))
    };
    let unlinked = "id != ?1 AND merged_into IS NULL AND NOT coalesce(project = (SELECT project FROM workspaces
        WHERE id = ?1 AND lineage ->> 'origin' IS ?2), false)";
    let others =
        if lineage.commits.is_empty() { Vec::new() } else { Known::select(db, unlinked, (id, &lineage.origin))? };
    Ok(others.iter().filter(|other| is_a_clone(other)).map(|other| other.id).collect())
}
