//! Everything that `init` would change for one host, worked out before any of it is written.

use std::collections::BTreeMap;
use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use evolve_hosts::setup::{Overlap, Survey};
use evolve_store::Store;
use evolve_store::files::{self, Locked};
use evolve_store::workspace::Workspace;
use serde::Serialize;

use super::receipt::{Receipt, Record};
use super::target::{Outcome, Target};
use crate::observe::{self, Host};

#[derive(Clone, Copy, PartialEq)]
pub enum Goal {
    Install { replace_older: bool },
    Undo,
}

#[derive(Serialize)]
pub struct Plan {
    pub host: Host,
    pub folder: PathBuf,
    pub files: Vec<FileChanges>,
    pub workspaces: Vec<PathBuf>,
    pub older: Vec<Overlap>,
    pub notes: Vec<String>,
    #[serde(skip)]
    goal: Goal,
    #[serde(skip)]
    targets: BTreeMap<PathBuf, Target>,
}

#[derive(Serialize)]
pub struct FileChanges {
    pub path: PathBuf,
    pub changes: Vec<String>,
}

impl Plan {
    pub fn new(store: &Store, host: Host, goal: Goal) -> Result<Self> {
        Self::from_survey(store, host, goal, host.survey(&store.home.program()?)?)
    }

    pub(super) fn from_survey(store: &Store, host: Host, goal: Goal, survey: Survey) -> Result<Self> {
        let Survey { folder, mut edits, own_files, mut workspaces, mut older, mut obstacles, reminders, .. } = survey;
        obstacles.extend(reminders);
        let receipt = Receipt::load(&store.home, host, &folder)?;
        match goal {
            Goal::Install { replace_older: true } => edits.extend(older.iter().flat_map(|older| older.edits.clone())),
            Goal::Install { replace_older: false } => {}
            Goal::Undo => (workspaces, older, obstacles) = Default::default(),
        }
        workspaces.retain(|folder| folder.is_dir());
        let mut targets: BTreeMap<_, _> = own_files.into_iter().map(|(path, text)| (path, Target::Own(text))).collect();
        for (path, edit) in edits {
            if let Target::Settings(edits) = targets.entry(path).or_insert(Target::Settings(Vec::new())) {
                edits.push(edit);
            }
        }
        for (path, record) in receipt.files.iter().filter(|_| goal == Goal::Undo) {
            let target = if record.made.is_empty() { Target::Own(String::new()) } else { Target::Settings(Vec::new()) };
            targets.entry(path.clone()).or_insert(target);
        }
        let mut plan = Self { host, folder, files: Vec::new(), workspaces, older, notes: obstacles, goal, targets };
        for (path, target) in &plan.targets {
            let outcome = plan.outcome(target, path, &files::read(path)?, &receipt)?;
            plan.notes.extend(outcome.notes);
            if !outcome.changes.is_empty() {
                plan.files.push(FileChanges { path: path.clone(), changes: outcome.changes });
            }
        }
        Ok(plan)
    }

    fn outcome(&self, target: &Target, path: &Path, current: &[u8], receipt: &Receipt) -> Result<Outcome> {
        let record = receipt.files.get(path);
        match self.goal {
            Goal::Install { .. } => target.install(path, current, record),
            Goal::Undo => target.undo(path, current, record, receipt.files.is_empty()),
        }
    }

    /// Each file is read again, since its host may have written to it while the person was deciding.
    pub fn carry_out(&self, store: &Store) -> Result<()> {
        let _only_setup = store.home.lock("setup")?;
        let before = Receipt::load(&store.home, self.host, &self.folder)?;
        let mut receipt = Receipt::load(&store.home, self.host, &self.folder)?;
        // Settings name the plugin's files, so those come first and go last.
        let mut targets: Vec<_> = self.targets.iter().collect();
        targets.sort_by_key(|(_, target)| matches!(target, Target::Own(_)) == (self.goal == Goal::Undo));
        for (path, target) in targets {
            match self.write(store, path, target, &before)? {
                Some(record) => receipt.files.insert(path.clone(), record),
                None => receipt.files.remove(path),
            };
            receipt.save(&store.home)?;
        }
        if self.goal == Goal::Undo {
            let created: Vec<&Path> = before.files.values().filter_map(|record| record.created.as_deref()).collect();
            before.files.keys().for_each(|file| remove_empty_folders(file, &created));
        }
        for folder in &self.workspaces {
            Workspace::named(store, folder)?;
        }
        observe::set_registered(&*store.connect()?, self.host, self.goal != Goal::Undo)
    }

    fn write(&self, store: &Store, path: &Path, target: &Target, receipt: &Receipt) -> Result<Option<Record>> {
        let missing = path.ancestors().take_while(|part| part.symlink_metadata().is_err()).last().map(Path::to_owned);
        let created = receipt.files.get(path).map_or(missing.clone(), |record| record.created.clone());
        let file = Locked::open(&store.home, path)?;
        let mut outcome = Outcome::default();
        file.rewrite(|current| {
            outcome = self.outcome(target, path, current, receipt)?;
            Ok(outcome.content.as_ref().map_or(current, String::as_bytes).to_vec())
        })?;
        let is_own = matches!(target, Target::Own(_));
        match outcome.content.as_deref() {
            Some("") if is_own || created.is_some() => file.remove()?,
            // Hosts put credentials into their settings, and keep the mode that they find.
            Some(_) if missing.is_some() && !is_own => fs::set_permissions(path, Permissions::from_mode(0o600))
                .with_context(|| format!("cannot make {} private", path.display()))?,
            _ => {}
        }
        Ok(outcome.record.map(|record| record.with_created(created)))
    }
}

/// The folders of `file` that set-up created. One that holds more than Python's cache of our plugin stays.
fn remove_empty_folders(file: &Path, created: &[&Path]) {
    if file.ends_with("__init__.py") {
        let _ = fs::remove_dir_all(file.with_file_name("__pycache__"));
    }
    for folder in file.ancestors().skip(1).take_while(|folder| created.iter().any(|ours| folder.starts_with(ours))) {
        let _ = fs::remove_dir(folder);
    }
}
