//! What set-up did to each of a host's files, kept in the home so that it can be undone.

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use evolve_base::{paths, text};
use evolve_hosts::setup::edit::Made;
use evolve_store::files::{self, Locked};
use evolve_store::home::Home;
use serde::{Deserialize, Serialize};
use similar::{DiffTag, TextDiff};

use crate::observe::Host;

pub struct Receipt {
    path: PathBuf,
    pub files: BTreeMap<PathBuf, Record>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Record {
    /// Of the file as it was written.
    pub hash: String,
    /// The outermost part of its path that did not exist: the file itself, or a folder.
    pub created: Option<PathBuf>,
    /// Empty for a file that is ours altogether.
    pub made: Vec<Made>,
    /// Only the lines that differ, so that the home gets no copy of the file's secrets.
    original_lines: Vec<(Range<usize>, String)>,
}

impl Receipt {
    /// A host may have several folders, such as one for work. Each has its own receipt.
    pub fn load(home: &Home, host: Host, folder: &Path) -> Result<Self> {
        let key = text::key_of(&[&paths::resolve(folder).to_string_lossy()]);
        let path = home.path("setup").join(format!("{host}-{}.json", &key[..8]));
        let files = match &files::read(&path)?[..] {
            [] => BTreeMap::new(),
            bytes => serde_json::from_slice(bytes)
                .with_context(|| format!("{} is damaged; delete it and try again", path.display()))?,
        };
        Ok(Self { path, files })
    }

    pub fn save(&self, home: &Home) -> Result<()> {
        home.folder("setup")?;
        let file = Locked::open(home, &self.path)?;
        match self.files.is_empty() {
            true if self.path.exists() => file.remove(),
            true => Ok(()),
            false => file.rewrite(|_| Ok(serde_json::to_vec_pretty(&self.files)?)),
        }
    }
}

impl Record {
    pub fn of_own_file(written: &str) -> Self {
        Self { hash: text::sha256(written), ..Self::default() }
    }

    pub fn of_settings(original: &str, written: &str, made: Vec<Made>) -> Self {
        let (from, to) = (lines(written), lines(original));
        let diff = TextDiff::from_slices(&from, &to);
        let changes = diff.ops().iter().filter(|change| change.tag() != DiffTag::Equal);
        let original_lines = changes.map(|change| (change.old_range(), to[change.new_range()].concat())).collect();
        Self { made, original_lines, ..Self::of_own_file(written) }
    }

    pub fn with_created(self, created: Option<PathBuf>) -> Self {
        Self { created, ..self }
    }

    /// The file as it was before set-up, if nothing has changed it since.
    pub fn original(&self, current: &str) -> Option<String> {
        if text::sha256(current) != self.hash {
            return None;
        }
        let mut lines = lines(current);
        for (range, original) in self.original_lines.iter().rev() {
            lines.splice(range.clone(), [original.as_str()]);
        }
        Some(lines.concat())
    }
}

fn lines(text: &str) -> Vec<&str> {
    text.split_inclusive('\n').collect()
}
