//! Works out what set-up or its undoing makes of one file. Nothing here writes.

use std::path::Path;

use anyhow::Result;
use evolve_base::text;
use evolve_hosts::setup::edit::{Edit, Made};
use evolve_hosts::setup::settings::Settings;

use super::receipt::Record;

/// What a file should hold.
pub enum Target {
    /// The host's file, with our edits in it.
    Settings(Vec<Edit>),
    /// A file that is ours altogether.
    Own(String),
}

#[derive(Default)]
pub struct Outcome {
    /// `None` leaves the file as it is.
    pub content: Option<String>,
    /// What the receipt says of the file from now on.
    pub record: Option<Record>,
    pub changes: Vec<String>,
    pub notes: Vec<String>,
}

impl Target {
    pub fn install(&self, path: &Path, current: &[u8], record: Option<&Record>) -> Result<Outcome> {
        let unchanged = Outcome { record: record.cloned(), ..Outcome::default() };
        match self {
            Self::Settings(edits) => install_edits(path, current, edits, unchanged),
            Self::Own(content) if current == content.as_bytes() => Ok(unchanged),
            Self::Own(content) if current.is_empty() || is_as_written(current, record) => Ok(Outcome {
                content: Some(content.clone()),
                record: Some(Record::of_own_file(content)),
                changes: vec![if current.is_empty() { "create" } else { "update" }.to_owned()],
                notes: Vec::new(),
            }),
            Self::Own(_) => Ok(Outcome { notes: vec![edited(path)], ..unchanged }),
        }
    }

    /// With `guess`, a file without a record loses whatever is exactly as set-up would write it.
    pub fn undo(&self, path: &Path, current: &[u8], record: Option<&Record>, guess: bool) -> Result<Outcome> {
        match self {
            _ if current.is_empty() => Ok(Outcome::default()),
            Self::Settings(edits) => {
                let mut settings = Settings::parse(path, current)?;
                let guessed = edits.iter().filter(|edit| guess && edit.holds(&settings)).map(Edit::assumed_made);
                let made = record.map_or_else(|| guessed.collect(), |record| record.made.clone());
                let exact = record.and_then(|record| record.original(&settings.to_text()));
                let changes = take_back(&made, &mut settings)?;
                let content = (!changes.is_empty()).then(|| exact.unwrap_or_else(|| settings.to_text()));
                Ok(Outcome { content, changes, ..Outcome::default() })
            }
            Self::Own(content) if current == content.as_bytes() || is_as_written(current, record) => {
                Ok(Outcome { content: Some(String::new()), changes: vec!["delete".to_owned()], ..Outcome::default() })
            }
            Self::Own(_) => Ok(Outcome { notes: vec![edited(path)], ..Outcome::default() }),
        }
    }
}

fn is_as_written(current: &[u8], record: Option<&Record>) -> bool {
    record.is_some_and(|record| record.hash == text::sha256(current))
}

fn edited(path: &Path) -> String {
    format!("{} is not as evolve wrote it, so it stays as it is.", path.display())
}

fn install_edits(path: &Path, current: &[u8], edits: &[Edit], mut outcome: Outcome) -> Result<Outcome> {
    let mut settings = Settings::parse(path, current)?;
    let before = settings.to_text();
    let earlier = outcome.record.as_ref().map_or(&[][..], |record| &record.made);
    let (mut made, mut needed) = (earlier.to_vec(), Vec::new());
    for edit in edits {
        let ours = made.iter_mut().find(|made| made.edit.has_same_target(edit));
        let is_current = ours.as_ref().is_none_or(|ours| ours.edit.includes(edit));
        if edit.holds(&settings) || (is_current && edit.is_covered(&settings)) {
            if ours.is_none() && !edit.holds(&settings) {
                outcome.notes.push(format!("{} in {} already has evolve, so it stays.", edit.name(), path.display()));
            }
            continue;
        }
        match ours {
            Some(ours) => ours.renew(edit, &mut settings)?,
            None => made.push(edit.make(&mut settings)?),
        }
        needed.push(edit);
    }
    if needed.is_empty() {
        return Ok(outcome);
    }
    outcome.changes = Edit::describe(&needed);
    let original = match outcome.record.as_ref().and_then(|record| record.original(&before)) {
        Some(original) => original,
        None => {
            let mut theirs = Settings::parse(path, current)?;
            take_back(earlier, &mut theirs)?;
            theirs.to_text()
        }
    };
    let content = settings.to_text();
    Ok(Outcome { record: Some(Record::of_settings(&original, &content, made)), content: Some(content), ..outcome })
}

/// Last made, first taken back, so that the edit that created a table finds it empty.
fn take_back(made: &[Made], settings: &mut Settings) -> Result<Vec<String>> {
    let mut changes = Vec::new();
    for made in made.iter().rev() {
        if made.take_back(settings)? {
            changes.insert(0, made.describe_taking_back());
        }
    }
    Ok(changes)
}
