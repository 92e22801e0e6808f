//! The bytes of an entry that is being appended, and what they say when they are read back by themselves.

use std::path::PathBuf;
use std::sync::OnceLock;

use evolve_entries::markdown;

use super::{Found, entry, item};
use crate::files;

pub struct Addition {
    pub(super) path: PathBuf,
    pub(super) bytes: Vec<u8>,
    read: OnceLock<ReadBack>,
}

pub(super) struct ReadBack {
    /// Masked, with lines counted from the addition's start, and each with its error's fingerprints.
    pub found: Vec<(Found, Vec<String>)>,
    /// `None` if they leave a code fence or a comment open.
    pub lines: Option<u32>,
}

impl Addition {
    pub(super) fn new(path: PathBuf, bytes: Vec<u8>) -> Self {
        Self { path, bytes, read: OnceLock::new() }
    }

    /// For another thread, to spare the writer this work.
    pub fn read_ahead(&self) {
        self.read_back();
    }

    pub(super) fn read_back(&self) -> &ReadBack {
        self.read.get_or_init(|| {
            let lines = files::lines(&self.bytes);
            let finished = |found: Found| {
                let content = found.content.masked();
                let patterns = item::patterns_of(&content);
                (Found { content, ..found }, patterns)
            };
            ReadBack {
                found: entry::parse(&self.path, &lines, |_| true).into_iter().map(finished).collect(),
                lines: (!markdown::is_left_open(&lines)).then_some(lines.len() as u32),
            }
        })
    }
}
