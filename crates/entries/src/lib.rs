//! The Markdown of entries and daily notes. It is pure: bytes in, bytes out.

mod content;
pub mod entry;
pub mod markdown;
pub mod merge;
pub mod notes;

pub use content::{Content, Kind, Priority, State, Verdicts};
use evolve_base::{choice, lines, text};

/// An entry or a note as it stands in a file.
#[derive(Debug, Clone, PartialEq)]
pub struct Found {
    pub id: Option<String>,
    pub kind: Kind,
    pub content: Content,
    /// Counted from 0.
    pub lines: std::ops::Range<usize>,
    /// Of the lines as written.
    pub hash: String,
    /// Its own among `lines`, in a file that a merge has left tangled. Else empty.
    pub scattered: Vec<usize>,
}

impl Found {
    pub fn text(&self, file: &[String]) -> String {
        if self.scattered.is_empty() {
            file[self.lines.clone()].join("\n")
        } else {
            merge::pick(file, &self.scattered).join("\n")
        }
    }
}
