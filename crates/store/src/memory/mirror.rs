//! Keeps the `items` table in step with the user's files, which are the truth.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};

use anyhow::Result;
use evolve_base::text;
use evolve_entries::markdown;

use super::item::{NewItem, patterns_of};
use super::{Addition, Content, Found, Item, daily, entry, long_term, numbering};
use crate::Cx;
use crate::database::Sql;
use crate::files::{self, Appended};
use crate::ids::ItemKey;

#[derive(Clone, Copy, PartialEq)]
enum Shelf {
    Learnings,
    Daily,
}

impl Shelf {
    fn folder(self) -> &'static str {
        match self {
            Self::Learnings => ".learnings",
            Self::Daily => "memory",
        }
    }

    fn holds(self, path: &Path) -> bool {
        let visible = path.file_name().is_some_and(|name| !name.to_string_lossy().starts_with('.'));
        let markdown = path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("md"));
        visible && markdown && (self == Self::Learnings || daily::day_of_file(path).is_some())
    }

    fn paths(self, cx: Cx) -> Vec<PathBuf> {
        let ws = cx.ws;
        // A `.learnings/` that appears in the project later is read too.
        let bases =
            std::iter::once(&ws.shelf).chain((self == Self::Learnings || ws.files == ws.root).then_some(&ws.root));
        let folders = bases
            .map(|base| base.join(self.folder()))
            .filter_map(|folder| std::fs::read_dir(&folder).ok().filter(|_| ws.check_link(&folder).is_ok()));
        let stays_inside = |found: &std::fs::DirEntry| {
            found.file_type().is_ok_and(|kind| !kind.is_symlink()) || ws.check_link(&found.path()).is_ok()
        };
        let mut paths: Vec<PathBuf> = folders
            .flatten()
            .flatten()
            .filter(stays_inside)
            .map(|found| found.path())
            .filter(|path| self.holds(path))
            .collect();
        paths.sort();
        paths
    }
}

pub fn learnings_files(cx: Cx) -> Vec<PathBuf> {
    Shelf::Learnings.paths(cx)
}

pub fn daily_files(cx: Cx) -> Vec<PathBuf> {
    Shelf::Daily.paths(cx)
}

/// Reads the learnings files that changed. Returns a message for each one that cannot be read.
pub fn refresh_entries(cx: Cx) -> Result<Vec<String>> {
    refresh_listed_entries(cx, &learnings_files(cx))
}

/// The same, for a caller that has just listed them.
pub(super) fn refresh_listed_entries(cx: Cx, listed: &[PathBuf]) -> Result<Vec<String>> {
    refresh_shelf(cx, Shelf::Learnings, listed)
}

/// Reads the learnings files that changed in the project's other clones.
pub fn refresh_clones(cx: Cx) -> Result<()> {
    cx.ws.clones(cx.store, cx.db)?.iter().try_for_each(|ws| refresh_entries(Cx { ws, ..cx }).map(drop))
}

/// Like [`refresh_entries`], for the daily files too.
pub fn refresh(cx: Cx) -> Result<Vec<String>> {
    Ok([refresh_entries(cx)?, refresh_shelf(cx, Shelf::Daily, &daily_files(cx))?].concat())
}

fn changed_files(cx: Cx, shelf: Shelf, listed: &[PathBuf]) -> Result<Vec<PathBuf>> {
    let known = cx.db.rows("SELECT path, stamp FROM mirrored_files WHERE workspace = ?", [cx.ws.id], |row| {
        Ok((PathBuf::from(row.get::<_, String>(0)?), row.get::<_, Option<String>>(1)?))
    })?;
    let mut stamps: BTreeMap<_, _> = known
        .into_iter()
        .filter(|(path, _)| path.parent().is_some_and(|folder| folder.ends_with(shelf.folder())))
        .collect();
    let mut changed = listed.to_vec();
    changed.retain(|path| stamps.remove(path).flatten().is_none_or(|stamp| !files::is_unchanged(path, &stamp)));
    // What is left was deleted.
    changed.extend(stamps.into_keys());
    Ok(changed)
}

fn refresh_shelf(cx: Cx, shelf: Shelf, listed: &[PathBuf]) -> Result<Vec<String>> {
    if changed_files(cx, shelf, listed)?.is_empty() {
        return Ok(Vec::new());
    }
    // Reading inside the transaction keeps a slower process from storing an older state last.
    cx.db.atomically(|| {
        let (mut problems, mut read) = (Vec::new(), Vec::new());
        for path in &changed_files(cx, shelf, &shelf.paths(cx))? {
            match read_if_changed(cx, shelf, path) {
                Ok(found) => read.extend(found.map(|found| (path.to_string_lossy().into_owned(), found))),
                Err(error) => problems.push(format!("{error:#}")),
            }
        }
        store(cx, shelf, &read)?;
        Ok(problems)
    })
}

/// The stamp and the number of lines of a learnings file, if an entry that is appended can be read by itself.
fn end_of(cx: Cx, path: &Path) -> Result<Option<(String, u32)>> {
    let sql =
        "SELECT stamp, lines FROM mirrored_files WHERE workspace = ? AND path = ? AND stamp NOTNULL AND lines NOTNULL";
    cx.db.row(sql, (cx.ws.id, path.to_string_lossy()), |row| Ok((row.get(0)?, row.get(1)?)))
}

pub(super) fn ends_cleanly(cx: Cx, path: &Path) -> Result<bool> {
    Ok(end_of(cx, path)?.is_some_and(|(stamp, _)| files::is_unchanged(path, &stamp)))
}

/// Mirrors the new entry that was appended to a learnings file. It reads the file only if another program wrote too.
pub(super) fn follow_append(cx: Cx, addition: &Addition, appended: &Appended) -> Result<()> {
    let path = &addition.path;
    cx.db.atomically(|| {
        let known = end_of(cx, path)?.filter(|(stamp, _)| *stamp == appended.before);
        let (Some((_, start)), Some(stamp)) = (known, &appended.after) else {
            refresh_entries(cx)?;
            // The file is too fresh for a stamp of its own, and without one the next entry would have it read again.
            let sealed = appended.after.as_ref().filter(|stamp| files::is_unchanged(path, stamp));
            let sql = "UPDATE mirrored_files SET stamp = coalesce(?, stamp) WHERE workspace = ? AND path = ?";
            return cx.db.run(sql, (sealed, cx.ws.id, path.to_string_lossy())).map(drop);
        };
        let (read, file) = (addition.read_back(), path.to_string_lossy());
        for (found, patterns) in &read.found {
            let place = Some((&*file, start + found.lines.start as u32 + 1));
            Item::insert(cx.db, &NewItem { place, ..new_item(cx, &file, found, &found.content, patterns, true) })?;
            numbering::note_used(cx, found)?;
        }
        let sql = "UPDATE mirrored_files SET stamp = ?, hash = '', lines = lines + ? WHERE workspace = ? AND path = ?";
        cx.db.run(sql, (stamp, read.lines, cx.ws.id, file)).map(drop)
    })
}

fn read_if_changed(cx: Cx, shelf: Shelf, path: &Path) -> Result<Option<Vec<Found>>> {
    let (stamp, name) = (files::stamp(path), path.to_string_lossy());
    let is_there = cx.ws.check_link(path).is_ok() && path.exists();
    let bytes = if is_there { files::read(path)? } else { Vec::new() };
    // An append may have come between, and its writer would take the old stamp to mean that it is not mirrored yet.
    let stamp = stamp.filter(|stamp| files::is_unchanged(path, stamp));
    let hash = text::sha256(&bytes);
    let before: Option<String> =
        cx.db.value("SELECT hash FROM mirrored_files WHERE workspace = ? AND path = ?", (cx.ws.id, &name))?;
    let lines = files::lines(&bytes);
    if is_there {
        let whole_lines = (bytes.ends_with(b"\n") && !markdown::is_left_open(&lines)).then_some(lines.len() as u32);
        let sql = "INSERT OR REPLACE INTO mirrored_files VALUES (?, ?, ?, ?, ?)";
        cx.db.run(sql, (cx.ws.id, &name, stamp, &hash, whole_lines))?;
    } else {
        cx.db.run("DELETE FROM mirrored_files WHERE workspace = ? AND path = ?", (cx.ws.id, &name))?;
    }
    if before == Some(hash) {
        return Ok(None);
    }
    if shelf == Shelf::Daily {
        return Ok(Some(daily::parse(path, &lines)));
    }
    // `store` pairs entries with these rows in the same order, and needs only the content of the others.
    let mut unpaired = rows_of(cx, &name)?;
    Ok(Some(entry::parse(path, &lines, |hash| unpaired.get_mut(hash).and_then(Vec::pop).is_none())))
}

/// The key and line of each item of a file, under its hash, the first one last.
fn rows_of(cx: Cx, file: &str) -> Result<HashMap<String, Vec<(ItemKey, u32)>>> {
    let sql =
        "SELECT source_hash, key, line FROM items WHERE workspace = ? AND file = ? AND present ORDER BY line DESC";
    let mut rows: HashMap<String, Vec<_>> = HashMap::new();
    for (hash, row) in cx.db.rows(sql, (cx.ws.id, file), |row| Ok((row.get(0)?, (row.get(1)?, row.get(2)?))))? {
        rows.entry(hash).or_default().push(row);
    }
    Ok(rows)
}

/// Pairs what the files hold now with the rows from before, so that each item keeps its ref.
fn store(cx: Cx, shelf: Shelf, read: &[(String, Vec<Found>)]) -> Result<()> {
    let (mut unmatched, mut changed) = (Vec::new(), Vec::new());
    for (file, all_found) in read {
        let mut rows = rows_of(cx, file)?;
        for found in all_found {
            match rows.get_mut(&found.hash).and_then(Vec::pop) {
                Some((_, line)) if line as usize == found.lines.start + 1 => {}
                Some((key, _)) => place(cx, key, file, found)?,
                None => unmatched.push((file, found, found.content.clone().masked())),
            }
        }
        changed.extend(rows.into_values().flatten().map(|(key, _)| key));
    }
    changed.iter().try_for_each(|key| Item::withdraw(cx.db, *key))?;
    if unmatched.is_empty() {
        return long_term::follow(cx, &changed);
    }

    let mut vanished = match shelf {
        Shelf::Learnings => Item::select(
            cx.db,
            "workspace = ? AND NOT present AND kind IN ('learning', 'error', 'feature') ORDER BY line",
            [cx.ws.id],
        )?,
        Shelf::Daily => Vec::new(),
    };
    let mut keys = vec![None; unmatched.len()];
    for same in SAME_ENTRY {
        for ((_, found, content), key) in unmatched.iter().zip(&mut keys).filter(|(_, key)| key.is_none()) {
            *key = vanished.iter().position(|old| same(old, &found.id, content)).map(|at| vanished.remove(at).key);
        }
    }
    let mut uses: HashMap<&str, u32> = HashMap::new();
    for id in read.iter().flat_map(|(_, all_found)| all_found).filter_map(|found| found.id.as_deref()) {
        *uses.entry(id).or_default() += 1;
    }
    for ((file, found, content), key) in unmatched.iter().zip(keys) {
        let id = found.id.as_deref();
        let patterns = patterns_of(content);
        let new = new_item(cx, file, found, content, &patterns, id.is_some_and(|id| uses[id] == 1));
        let key = match key {
            None if shelf == Shelf::Daily => {
                cx.db.value("SELECT key FROM items WHERE workspace = ? AND id = ? AND NOT present", (cx.ws.id, id))?
            }
            key => key,
        };
        match key {
            Some(key) => Item::replace(cx.db, key, &new).map(|()| changed.push(key))?,
            None => Item::insert(cx.db, &new).map(drop)?,
        }
        numbering::note_used(cx, found)?;
    }
    long_term::follow(cx, &changed)
}

fn new_item<'a>(
    cx: Cx,
    file: &'a str,
    found: &'a Found,
    content: &'a Content,
    patterns: &'a [String],
    id_is_unique: bool,
) -> NewItem<'a> {
    let (kind, id, source_hash) = (found.kind, found.id.as_deref(), &found.hash);
    let place = Some((file, found.lines.start as u32 + 1));
    NewItem {
        workspace: cx.ws.id,
        kind,
        id,
        id_is_unique,
        content,
        patterns,
        source_hash,
        place,
        is_in_the_home: Path::new(file).starts_with(&cx.ws.shelf),
    }
}

type Sameness = fn(&Item, &Option<String>, &Content) -> bool;

/// From the surest to the loosest: two of id, date and summary must agree, or the id and most of the words.
/// The last asks for the time too, since a host that overwrites a file numbers its own entries as we did.
const SAME_ENTRY: [Sameness; 4] = [
    |old, id, new| old.id == *id && old.content.logged == new.logged && old.content.summary == new.summary,
    |old, id, new| old.content.summary == new.summary && (old.id == *id || old.content.logged == new.logged),
    |old, id, new| old.id == *id && evolve_base::search_terms::likeness(&old.content.summary, &new.summary) >= 0.5,
    |old, id, new| id.is_some() && old.id == *id && old.content.logged_at == new.logged_at,
];

fn place(cx: Cx, key: ItemKey, file: &str, found: &Found) -> Result<()> {
    cx.db.run("UPDATE items SET file = ?, line = ? WHERE key = ?", (file, found.lines.start as u32 + 1, key)).map(drop)
}

/// The workspace's files that hold git's conflict markers.
pub fn conflicted_files(cx: Cx) -> Vec<PathBuf> {
    let mut all = [learnings_files(cx), daily_files(cx)].concat();
    all.retain(|path| is_conflicted(path));
    all
}

pub fn is_conflicted(path: &Path) -> bool {
    files::read(path).is_ok_and(|bytes| evolve_entries::merge::sides(&files::lines(&bytes)).is_some())
}

/// Where the item stands among what its file holds now, if it has not changed since it was mirrored.
pub fn locate<'a>(cx: Cx, item: &Item, all_found: &'a [Found]) -> Result<Option<&'a Found>> {
    let hash: Option<String> = cx.db.value("SELECT source_hash FROM items WHERE key = ?", [item.key])?;
    let unchanged = all_found.iter().filter(|found| Some(&found.hash) == hash.as_ref());
    Ok(unchanged.min_by_key(|found| (found.lines.start + 1).abs_diff(item.line.unwrap_or(0) as usize)))
}
