//! LRN, ERR and FEAT entries in `.learnings/`: adding one, and changing one's lines in place.

mod amend;
mod labels;
mod parse;
mod render;
#[cfg(test)]
mod tests;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

pub use amend::Amendment;
pub use labels::without_marks;
pub use parse::{parse, places};
use render::render;

use super::{Content, Item, Kind, lost, mirror};
use crate::clock::Instant;
use crate::env::Cx;
use crate::files::{self, Locked};
use crate::home::Lock;
use crate::store::Sql;

/// The right to write a workspace's entries, which were up to date when it was taken.
pub struct Writer<'a> {
    cx: Cx<'a>,
    /// Files that could not be read.
    pub problems: Vec<String>,
    _lock: Lock,
}

/// The id prefix, the file and its title for each kind of entry.
fn layout(kind: Kind) -> (&'static str, &'static str, &'static str) {
    match kind {
        Kind::Error => ("ERR", "ERRORS.md", "Errors"),
        Kind::Feature => ("FEAT", "FEATURE_REQUESTS.md", "Feature Requests"),
        _ => ("LRN", "LEARNINGS.md", "Learnings"),
    }
}

impl<'a> Writer<'a> {
    pub fn open(cx: Cx<'a>) -> Result<Self> {
        let lock = cx.env.home.lock(&format!("entries-{}", cx.ws.id))?;
        Ok(Self { cx, problems: mirror::refresh_entries(cx)?, _lock: lock })
    }

    /// Appends an entry under a new id. `content` has passed the limits and is masked.
    pub fn add(&self, kind: Kind, content: &Content) -> Result<Item> {
        self.append(kind, content, self.cx.now(), || self.next_id(layout(kind).0))
    }

    /// Appends an entry that is gone from its file, as it last stood there.
    pub(super) fn put_back(&self, item: &Item, logged: Instant) -> Result<()> {
        let suggested_action = item.content.suggested_action.clone().or_else(|| item.withheld_fix.clone());
        self.append(item.kind, &Content { suggested_action, ..item.content.clone() }, logged, || {
            Ok(item.label().to_owned())
        })
        .map(drop)
    }

    /// Asks for the id only once the file is known to be readable.
    fn append(
        &self,
        kind: Kind,
        content: &Content,
        logged: Instant,
        id: impl FnOnce() -> Result<String>,
    ) -> Result<Item> {
        let cx = self.cx;
        let (_, name, title) = layout(kind);
        let path = self.path_of(name);
        let file = Locked::open(&cx.env.home, &path)?;
        let existing = file.read()?;
        let id = id()?;
        let entry = render(&id, kind, content, &cx.ws.local_time(logged));
        let block = if existing.is_empty() { format!("# {title}\n\n{entry}") } else { entry };
        let addition = files::as_next_block(&existing, &block);
        let last_read = places(&path, &files::lines(&[&existing[..], &addition].concat())).pop();
        ensure!(
            last_read.is_some_and(|found| found.id.as_ref() == Some(&id)),
            "{} ends inside a code fence or an HTML comment, which would hide the entry; close it first",
            path.display()
        );
        let mirrored = || {
            mirror::refresh_entries(cx)?;
            let item = Item::named(cx, &id)?.pop().context("the entry was removed just now")?;
            lost::note_written(cx, &item).map(|()| item)
        };
        file.rewrite_and(|now| Ok([now, &addition].concat()), mirrored)
    }

    /// Changes only the lines that the amendment concerns.
    pub fn amend(&self, item: &Item, amendment: &Amendment) -> Result<Item> {
        let cx = self.cx;
        let path = Path::new(item.file.as_deref().context("only entries can be changed this way")?);
        let amended = |bytes: &[u8]| {
            let all_found = places(path, &files::lines(bytes));
            let found = mirror::locate(cx, item, &all_found)?;
            let found = found.with_context(|| format!("{} was edited just now; try again", item.label()))?;
            Ok(amendment.apply(bytes, found.lines.clone()))
        };
        Locked::open(&cx.env.home, path)?.rewrite_and(amended, || mirror::refresh_entries(cx))?;
        Item::by_key(cx.db, item.key)
    }

    /// The user's file in whatever letter case it has, else the usual name.
    fn path_of(&self, name: &str) -> PathBuf {
        let usual = self.cx.ws.files.join(".learnings").join(name);
        let is_it = |path: &PathBuf| path.as_os_str().eq_ignore_ascii_case(&usual);
        mirror::learnings_files(self.cx).into_iter().find(is_it).unwrap_or(usual)
    }

    fn next_id(&self, prefix: &str) -> Result<String> {
        let cx = self.cx;
        let stem = format!("{prefix}-{}-", cx.today().format("%Y%m%d"));
        let used: Vec<String> = cx
            .db
            .column("SELECT id FROM items WHERE workspace = ?1 AND id > ?2 AND id < ?2 || '~'", (cx.ws.id, &stem))?;
        let highest = used.iter().filter_map(|id| id.get(stem.len()..)?.parse::<u32>().ok()).max().unwrap_or(0);
        Ok(format!("{stem}{:03}", cx.db.next_number(&format!("{}:{stem}", cx.ws.id), highest.into())?))
    }
}
