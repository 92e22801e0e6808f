//! LRN, ERR and FEAT entries in `.learnings/`: adding one, and changing one's lines in place.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use evolve_base::clock::Time;
use evolve_entries::entry::render;
pub use evolve_entries::entry::{Amendment, parse, places, without, without_marks};
use evolve_entries::{Verdicts, merge};

use super::{Addition, Content, Item, Kind, long_term, lost, mirror, numbering};
use crate::Cx;
use crate::database::Sql;
use crate::files::{self, Locked};
use crate::home::Lock;
use crate::workspace::is_in_a_repository;

/// The right to write a workspace's entries, which were up to date when it was taken.
pub struct Writer<'a> {
    cx: Cx<'a>,
    /// Files that could not be read.
    pub problems: Vec<String>,
    listed: Vec<PathBuf>,
    _lock: Lock,
}

/// An entry that has its id and holds its file, but is not written yet.
pub struct Draft<'a> {
    writer: &'a Writer<'a>,
    file: Locked,
    id: String,
    pub addition: Arc<Addition>,
}

impl Draft<'_> {
    /// What `also` stores is committed with the entry's mirror. If that fails, the entry is taken out again.
    pub fn append_and(self, also: impl FnOnce(&Item) -> Result<()>) -> Result<Item> {
        let cx = self.writer.cx;
        self.file.append_and(&self.addition.bytes, |appended| {
            cx.db.atomically(|| {
                mirror::follow_append(cx, &self.addition, appended)?;
                let item = self.writer.written(&self.id)?;
                also(&item).map(|()| item)
            })
        })
    }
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
        let lock = cx.store.home.lock(&format!("entries-{}", cx.ws.id))?;
        let listed = mirror::learnings_files(cx);
        Ok(Self { cx, problems: mirror::refresh_listed_entries(cx, &listed)?, listed, _lock: lock })
    }

    /// Appends an entry under a new id. `content` has passed the limits and is masked.
    pub fn add(&self, kind: Kind, content: &Content) -> Result<Item> {
        self.draft(kind, content, self.cx.now())?.append_and(|_| Ok(()))
    }

    /// The first half of [`Self::add`], for what happened at any time.
    pub fn draft(&self, kind: Kind, content: &Content, at: Time) -> Result<Draft<'_>> {
        self.draft_in(self.file_for(kind)?, kind, content, at)
    }

    /// For an entry that is not the project's own, and stays out of its folder.
    pub fn add_in_the_home(&self, file: &str, kind: Kind, content: &Content) -> Result<Item> {
        let path = self.cx.ws.shelf.join(".learnings").join(file);
        let file = Locked::open(&self.cx.store.home, &path)?;
        self.draft_in((path, file), kind, content, self.cx.now())?.append_and(|_| Ok(()))
    }

    fn draft_in(&self, (path, file): (PathBuf, Locked), kind: Kind, content: &Content, at: Time) -> Result<Draft<'_>> {
        let cx = self.cx;
        // Taking the file completes a torn append, whose id must be seen first.
        if !mirror::ends_cleanly(cx, &path)? {
            mirror::refresh_entries(cx)?;
        }
        let id = numbering::next(cx, layout(kind).0, cx.ws.day_of(at))?;
        let bytes = self.addition(&path, &file, &id, kind, &render(&id, kind, content, &cx.ws.local_time(at)))?;
        Ok(Draft { writer: self, file, id, addition: Arc::new(Addition::new(path, bytes)) })
    }

    /// Appends an entry that is gone from its file, as it last stood there.
    pub(super) fn put_back(&self, item: &Item, logged: Time) -> Result<()> {
        let suggested_action = item.content.suggested_action.clone().or_else(|| item.withheld_fix.clone());
        let content = Content { suggested_action, ..item.content.clone() };
        let (path, file) = self.file_for(item.kind)?;
        let entry = render(item.label(), item.kind, &content, &self.cx.ws.local_time(logged));
        let addition = self.addition(&path, &file, item.label(), item.kind, &entry)?;
        // Reading the whole file pairs the entry with its history.
        file.append_and(&addition, |_| {
            mirror::refresh_entries(self.cx).and_then(|_| self.written(item.label())).map(drop)
        })
    }

    fn file_for(&self, kind: Kind) -> Result<(PathBuf, Locked)> {
        let path = self.path_of(layout(kind).1);
        Locked::open(&self.cx.store.home, &path).map(|file| (path, file))
    }

    /// The entry as it must be appended to its file.
    fn addition(&self, path: &Path, file: &Locked, id: &str, kind: Kind, entry: &str) -> Result<Vec<u8>> {
        let is_merged_by_git = !path.starts_with(&self.cx.ws.shelf) && is_in_a_repository(&self.cx.ws.root);
        let entry = &if is_merged_by_git { merge::marked(entry) } else { entry.to_owned() };
        if mirror::ends_cleanly(self.cx, path)? {
            return Ok(files::as_next_block(&file.ending()?, entry));
        }
        let existing = file.read()?;
        let block = if existing.is_empty() { format!("# {}\n\n{entry}", layout(kind).2) } else { entry.to_owned() };
        let addition = files::as_next_block(&existing, &block);
        let last_read = places(path, &files::lines(&[&existing[..], &addition].concat()))
            .into_iter()
            .max_by_key(|found| found.lines.start);
        ensure!(
            last_read.is_some_and(|found| found.id.as_deref() == Some(id)),
            "{} ends inside a code fence or an HTML comment, which would hide the entry; close it first",
            path.display()
        );
        Ok(addition)
    }

    fn written(&self, id: &str) -> Result<Item> {
        let found = Item::select(self.cx.db, "workspace = ? AND id = ? AND present", (self.cx.ws.id, id))?;
        let last = found.into_iter().max_by(|a, b| (&a.file, a.line).cmp(&(&b.file, b.line)));
        let item = last.context("the entry was removed just now")?;
        item.vouch(self.cx.db)?;
        lost::note_written(self.cx, &item).map(|()| Item { from_repository: false, ..item })
    }

    /// Changes only the lines that the amendment concerns.
    pub fn amend(&self, item: &Item, amendment: &Amendment) -> Result<Item> {
        let (db, is_ours) = (self.cx.db, item.is_vouched_for(self.cx.db)?);
        self.edit(
            item,
            amendment.summary.as_deref(),
            |bytes, lines| amendment.apply(bytes, lines),
            || if is_ours { item.vouch(db) } else { Ok(()) },
        )?;
        Item::by_key(db, item.key)
    }

    /// Takes an entry out of its file.
    pub fn remove(&self, item: &Item) -> Result<()> {
        self.edit(item, None, without, || Ok(()))
    }

    fn edit(
        &self,
        item: &Item,
        new_summary: Option<&str>,
        change: impl Fn(&[u8], std::ops::Range<usize>) -> Vec<u8>,
        then: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        let cx = self.cx;
        let path = Path::new(item.file.as_deref().context("only entries can be changed this way")?);
        let changed = |bytes: &[u8]| {
            let bytes = merge::mended(bytes).unwrap_or_else(|| bytes.to_vec());
            let all_found = places(path, &files::lines(&bytes));
            let found = mirror::locate(cx, item, &all_found)?;
            let found = found.with_context(|| format!("{} was edited just now; try again", item.label()))?;
            ensure!(
                found.scattered.is_empty(),
                "{} has conflict markers from a git merge; resolve them first",
                path.display()
            );
            Ok(change(&bytes, found.lines.clone()))
        };
        let mirrored = || {
            cx.db.atomically(|| {
                // An entry without an id of its own is known again by its summary.
                let sql = "UPDATE items SET content = json_set(content, '$.summary', ?) WHERE key = ?";
                new_summary.iter().try_for_each(|summary| cx.db.run(sql, (summary, item.key)).map(drop))?;
                mirror::refresh_entries(cx)?;
                then()?;
                long_term::follow(cx, &[item.key])
            })
        };
        Locked::open(&cx.store.home, path)?.rewrite_and(changed, mirrored)
    }

    /// Makes the entries whole again that a git merge has woven together.
    pub fn mend(&self) -> Result<()> {
        for path in mirror::learnings_files(self.cx) {
            // One that cannot be read is among `problems`.
            if files::read(&path).is_ok_and(|bytes| merge::mended(&bytes).is_some()) {
                Locked::open(&self.cx.store.home, &path)?
                    .rewrite(|bytes| Ok(merge::mended(bytes).unwrap_or_else(|| bytes.to_vec())))?;
            }
        }
        mirror::refresh_entries(self.cx).map(drop)
    }

    /// Writes the verdicts into the file once one says wrong, so that whoever shares the file has them too.
    pub fn publish_verdicts(&self, entry: &Item) -> Result<()> {
        let verdicts = Some(Verdicts { helped: entry.helped, wrong: entry.wrong });
        if entry.kind.is_entry() && entry.present && entry.wrong > 0 && entry.content.verdicts != verdicts {
            self.amend(entry, &Amendment { verdicts, ..Amendment::default() })?;
        }
        Ok(())
    }

    /// The user's file in whatever letter case it has, else the usual name.
    fn path_of(&self, name: &str) -> PathBuf {
        let usual = self.cx.ws.file(Path::new(".learnings").join(name));
        let is_it = |path: &&PathBuf| path.as_os_str().eq_ignore_ascii_case(&usual);
        self.listed.iter().find(is_it).cloned().unwrap_or(usual)
    }
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;

    #[test]
    fn an_id_that_reaches_the_file_after_the_writer_was_opened_is_not_used_again() -> Result<()> {
        crate::cx::in_a_new_home(|cx| {
            let (writer, content) =
                (Writer::open(cx)?, Content { summary: "Oil the hinge".into(), ..Content::default() });
            let first = writer.add(Kind::Learning, &content)?;
            // As when a torn append is completed.
            let late = render(&first.label().replace("-001", "-002"), Kind::Learning, &content, &cx.local_time());
            write!(std::fs::File::options().append(true).open(first.file.context("no file")?)?, "\n{late}")?;
            assert!(writer.add(Kind::Learning, &content)?.label().ends_with("-003"));
            Ok(())
        })
    }
}
