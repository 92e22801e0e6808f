//! A workspace is one agent or one checkout of a project, and says where its files live.

mod identity;
mod project;
mod register;
mod repository;
mod tag;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use chrono::{NaiveDate, NaiveTime, TimeDelta};
use chrono_tz::Tz;
use evolve_base::clock::Time;
use evolve_base::{paths, text};
use rusqlite::{Connection, Params, Row};

pub use identity::survey;
pub use project::Project;
pub use repository::{listed_worktrees, remote_name};
pub use tag::Naming;

use crate::Store;
use crate::config::{Chat, Config, Language};
use crate::database::Sql;
use crate::ids::{MachineId, WorkspaceId};

#[derive(Debug, Clone)]
pub struct Workspace {
    pub id: WorkspaceId,
    pub name: String,
    /// The agent's or project's own folder.
    pub root: PathBuf,
    /// Its folder in the home.
    pub shelf: PathBuf,
    /// Where `.learnings/` and `PERFORMANCE.md` are written: `root` or `shelf`.
    pub files: PathBuf,
    /// Its own folder may hold daily files, which quote the owner's prompts.
    pub takes_notes: bool,
    /// The text in its folder is the owner's, and its links may be followed.
    pub is_trusted: bool,
    pub zone: Tz,
    pub language: Option<Language>,
    pub chats: Vec<Chat>,
    pub registered: Time,
    /// Its folder was never seen: it is known only from a host's history.
    pub is_hearsay: bool,
    /// Where the agent is that it has been opened for.
    pub asked_from: MachineId,
    /// The same for the clones of one project.
    project: Option<i64>,
}

impl Workspace {
    /// The workspace at exactly this folder, if it is registered.
    pub fn registered_at(store: &Store, db: &Connection, folder: &Path) -> Result<Option<Self>> {
        let condition = "id = (SELECT coalesce(merged_into, id) FROM workspaces WHERE root = ?) AND NOT forgotten";
        Ok(Self::all_where(store, db, condition, [paths::resolve(folder).to_string_lossy()])?.pop())
    }

    /// One that has been merged gives the one that it is part of.
    pub fn by_id(store: &Store, db: &Connection, id: WorkspaceId) -> Result<Self> {
        let condition = "id = (SELECT coalesce(merged_into, id) FROM workspaces WHERE id = ?)";
        Self::all_where(store, db, condition, [id])?.pop().with_context(|| format!("no workspace has the number {id}"))
    }

    /// The other clones of its project. They share their lessons with it, and nothing else.
    pub fn clones(&self, store: &Store, db: &Connection) -> Result<Vec<Self>> {
        if self.project.is_none() || self.has_a_token(db)? {
            return Ok(Vec::new());
        }
        let shared = "project = (SELECT project FROM workspaces WHERE id = ?1) AND id != ?1 AND NOT forgotten
            AND id NOT IN (SELECT workspace FROM tokens)";
        let mut clones = Self::all_where(store, db, shared, [self.id])?;
        let changed: Vec<bool> =
            clones.iter().chain([self]).map(|ws| identity::follow_origin(db, ws)).collect::<Result<_>>()?;
        if changed.contains(&true) {
            clones = Self::all_where(store, db, shared, [self.id])?;
        }
        clones.retain(|clone| !store.config().excludes(&clone.root));
        Ok(clones)
    }

    /// Then it may be somebody else's.
    pub fn has_a_token(&self, db: &Connection) -> Result<bool> {
        Ok(db.count("SELECT count(*) FROM tokens WHERE workspace = ?", [self.id])? > 0)
    }

    /// Every workspace that is registered or configured, also those whose folder is gone.
    pub fn all(store: &Store) -> Result<Vec<Self>> {
        let config = store.config();
        for settings in config.workspaces.iter().filter(|settings| paths::expand(&settings.path).is_dir()) {
            Self::named(store, &settings.path)?;
        }
        Self::registered(store, &*store.connect()?)
    }

    pub fn registered(store: &Store, db: &Connection) -> Result<Vec<Self>> {
        Self::all_where(store, db, "NOT forgotten", [])
    }

    /// Also those that are forgotten.
    pub fn ever(store: &Store, db: &Connection) -> Result<Vec<Self>> {
        Self::all_where(store, db, "merged_into IS NULL", [])
    }

    /// Those that have become part of another. Their folders keep the files that they had.
    pub fn merged(store: &Store, db: &Connection) -> Result<Vec<Self>> {
        Self::all_where(store, db, "merged_into NOTNULL", [])
    }

    fn all_where(store: &Store, db: &Connection, condition: &str, params: impl Params) -> Result<Vec<Self>> {
        let (config, sql) = (store.config(), format!("SELECT * FROM workspaces WHERE {condition} ORDER BY id"));
        let found =
            db.rows(&sql, params, |row| Ok((Self::read(store, &config, row)?, row.get::<_, i64>("trusted")?)))?;
        let checked = |(mut ws, trusted): (Self, i64)| {
            if trusted > 1 && birth_of(&ws.root).is_some_and(|birth| birth != trusted) {
                ws.is_trusted = db.run("UPDATE workspaces SET trusted = 0 WHERE id = ?", [ws.id]).map(|_| false)?;
            }
            Ok(ws)
        };
        found.into_iter().map(checked).collect()
    }

    /// Like [`Self::all`], without those that are excluded.
    pub fn included(store: &Store) -> Result<Vec<Self>> {
        let config = store.config();
        Ok(Self::all(store)?.into_iter().filter(|ws| !config.excludes(&ws.root)).collect())
    }

    /// The workspaces on the schedule: their folder exists and is not excluded.
    pub fn active(store: &Store) -> Result<Vec<Self>> {
        Ok(Self::included(store)?.into_iter().filter(|ws| ws.root.is_dir()).collect())
    }

    /// Takes the workspace off the schedule and out of searches. Its files and history stay.
    pub fn forget(&self, db: &Connection) -> Result<()> {
        db.run("UPDATE workspaces SET forgotten = 1, named = 0, takes_notes = 0, trusted = 0 WHERE id = ?", [self.id])
            .map(drop)
    }

    /// The trust is in this folder, and not in the next clone at its path. So the column holds when the folder was made.
    pub fn trust(&self, db: &Connection) -> Result<()> {
        let sql = "UPDATE workspaces SET trusted = coalesce(?, 1) WHERE id = ? AND trusted != 1";
        db.run(sql, (birth_of(&self.root), self.id)).map(drop)
    }

    /// The folder whose `memory/` gets the daily files.
    pub fn notes(&self) -> &Path {
        if self.takes_notes { &self.files } else { &self.shelf }
    }

    /// Fails for a path in its folder that a link leads out of it or into git's own files, unless it is trusted.
    pub fn check_link(&self, path: &Path) -> Result<()> {
        if self.is_trusted || !path.starts_with(&self.root) || path.starts_with(&self.shelf) {
            return Ok(());
        }
        let dangles =
            path.ancestors().take_while(|part| *part != self.root).any(|part| part.is_symlink() && !part.exists());
        let real = paths::resolve(path);
        ensure!(
            !dangles && real.starts_with(&self.root) && !real.starts_with(self.root.join(".git")),
            "{} leads out of the workspace through a link, which is not followed until `evolve workspace trust`",
            path.display()
        );
        Ok(())
    }

    /// Where a file of ours is written. One that a link would lead elsewhere stays in the home.
    pub fn file(&self, name: impl AsRef<Path>) -> PathBuf {
        Some(self.files.join(&name))
            .filter(|path| self.check_link(path).is_ok())
            .unwrap_or_else(|| self.shelf.join(name))
    }

    /// From now on its entries are written in its own folder. The caller moves those that exist.
    pub fn keep_files_in_folder(&self, db: &Connection) -> Result<Self> {
        db.run(
            "UPDATE workspaces SET home_folder = coalesce(shelf, home_folder), shelf = NULL WHERE id = ?",
            [self.id],
        )?;
        Ok(Self { files: self.root.clone(), ..self.clone() })
    }

    fn read(store: &Store, config: &Config, row: &Row) -> rusqlite::Result<Self> {
        let root = PathBuf::from(row.get::<_, String>("root")?);
        let settings = config.for_workspace(&root);
        let name: Option<String> = row.get("shelf")?;
        let shelf = name.clone().or(row.get("home_folder")?).unwrap_or_else(|| shelf_name(&root));
        let shelf = store.home.path("workspaces").join(shelf);
        // Format 1 also marked a folder as named at `init --here`, so there the mark counts only outside a repository.
        let takes_notes =
            row.get("takes_notes")? || is_an_agents(store, &root) || (row.get("named")? && !is_in_a_repository(&root));
        Ok(Self {
            id: row.get("id")?,
            name: settings.and_then(|s| s.name.clone()).unwrap_or_else(|| folder_name(&root)),
            files: if name.is_some() { shelf.clone() } else { root.clone() },
            shelf,
            takes_notes,
            is_trusted: row.get("trusted")?,
            zone: settings.and_then(|s| s.timezone).map_or_else(|| config.zone(), |zone| zone.0),
            language: settings.and_then(|s| s.language).or(config.language),
            chats: config.chats(settings),
            registered: row.get("registered")?,
            is_hearsay: !row.get("named")? && row.get::<_, Option<String>>("folder_mark")?.is_none() && !root.is_dir(),
            project: row.get("project")?,
            asked_from: MachineId::default(),
            root,
        })
    }

    pub fn local_time(&self, instant: Time) -> String {
        instant.with_timezone(&self.zone).format("%Y-%m-%dT%H:%M:%S%:z").to_string()
    }

    pub fn day_of(&self, instant: Time) -> NaiveDate {
        instant.with_timezone(&self.zone).date_naive()
    }

    /// The day's first instant. A clock change can skip midnight, or a whole day.
    pub fn start_of(&self, day: NaiveDate) -> Time {
        let midnight = day.and_time(NaiveTime::MIN);
        (0..=48)
            .find_map(|half_hours| {
                (midnight + TimeDelta::minutes(30 * half_hours)).and_local_timezone(self.zone).earliest()
            })
            .map_or(midnight.and_utc(), |start| start.to_utc())
    }

    pub fn span_of(&self, day: NaiveDate) -> std::ops::Range<Time> {
        self.start_of(day)..self.start_of(day + TimeDelta::days(1))
    }

    /// Whether the owner's other workspaces may recall its lessons.
    pub fn is_shared(&self, store: &Store, db: &Connection) -> Result<bool> {
        // A workspace with a bearer token may be somebody else's.
        let sql = "SELECT count(*) FROM workspaces WHERE id = ?1 AND NOT forgotten AND NOT EXISTS (SELECT 1 FROM tokens WHERE workspace = ?1)";
        Ok(db.count(sql, [self.id])? > 0 && !store.config().excludes(&self.root))
    }
}

/// In nanoseconds. Some filesystems do not keep it.
fn birth_of(folder: &Path) -> Option<i64> {
    Time::from(folder.metadata().ok()?.created().ok()?).timestamp_nanos_opt()
}

fn folder_name(root: &Path) -> String {
    root.file_name().map_or("root".into(), |name| name.to_string_lossy().into_owned())
}

fn shelf_name(root: &Path) -> String {
    format!("{}-{}", folder_name(root), &text::key_of(&[&root.to_string_lossy()])[..8])
}

/// Any repository can ship the files of an agent's workspace.
fn is_an_agents(store: &Store, folder: &Path) -> bool {
    (store.agent_folders.by_place)(folder) || ((store.agent_folders.by_files)(folder) && !is_in_a_repository(folder))
}

/// No clone or download ends up there.
pub fn is_the_owners_place(store: &Store, folder: &Path) -> bool {
    (store.agent_folders.by_place)(folder) || paths::user_home().is_ok_and(|home| folder == home)
}

pub fn is_in_a_repository(path: &Path) -> bool {
    path.ancestors().any(|folder| folder.join(".git").exists())
}
