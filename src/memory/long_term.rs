//! Long-term memories. Their text lives in SQLite, and they can be superseded and forgotten.

use anyhow::{Result, ensure};
use chrono::NaiveDate;

use super::item::NewItem;
use super::{Content, GLOBAL, Item, Kind};
use crate::env::Cx;
use crate::store::{Json, Sql};
use crate::text;

pub const ACTIVE: &str = "active";
const SUPERSEDED: &str = "superseded";
const FORGOTTEN: &str = "forgotten";

pub struct Memory<'a> {
    pub text: &'a str,
    pub kind: &'a str,
    pub importance: f64,
    pub global: bool,
}

/// Stores a memory. If the same text is already there, that one is returned.
pub fn remember(cx: Cx, memory: &Memory, supersedes: Option<&Item>) -> Result<Item> {
    cx.db.atomically(|| {
        let item = match memory.stored(cx)? {
            Some(item) => item,
            None => store(cx, None, memory, None)?,
        };
        if let Some(old) = supersedes.filter(|old| old.key != item.key) {
            ensure!(
                old.kind == Kind::Memory,
                "`supersedes` must name a long-term memory, and {} is a {}",
                old.label(),
                old.kind
            );
            ensure!(
                old.present,
                "`supersedes`: {} is already {}",
                old.label(),
                old.content.status.as_deref().unwrap_or(SUPERSEDED)
            );
            retire(
                cx,
                old,
                Content {
                    status: Some(SUPERSEDED.into()),
                    see_also: vec![item.reference.clone()],
                    ..old.content.clone()
                },
            )?;
        }
        Ok(item)
    })
}

/// Stores a memory that `source` made on `day`. False if the same text is already there.
pub fn import(cx: Cx, memory: &Memory, source: &str, day: NaiveDate, tags: Vec<String>) -> Result<bool> {
    cx.db.atomically(|| {
        if memory.stored(cx)?.is_some() {
            return Ok(false);
        }
        let item = store(cx, None, memory, None)?;
        let content = Content { source: Some(source.to_owned()), logged: Some(day), tags, ..item.content };
        cx.db.run("UPDATE items SET content = ?, day = ? WHERE key = ?", (Json(content), day, item.key)).map(|_| true)
    })
}

/// Keeps one memory for a lesson, and its text up to date. One that was retired stays so.
pub fn keep_lesson(cx: Cx, lesson: &Item, memory: &Memory) -> Result<Option<Item>> {
    cx.db.atomically(|| {
        match Item::select(cx.db, "origin = ? AND workspace = ?", (lesson.key, memory.workspace(cx)))?.pop() {
            Some(kept) if !kept.present => Ok(None),
            Some(kept) if kept.content.summary == text::one_line(memory.text) => Ok(Some(kept)),
            kept => store(cx, kept.as_ref(), memory, Some(lesson)).map(Some),
        }
    })
}

/// Stores a memory that the owner approved, made from `lesson`.
pub fn promote(cx: Cx, lesson: &Item, memory: &Memory) -> Result<Item> {
    cx.db.atomically(|| {
        let same = "origin = ? AND workspace = ? AND source_hash = ? AND present";
        Item::select(cx.db, same, (lesson.key, memory.workspace(cx), memory.hash()))?
            .pop()
            .map_or_else(|| store(cx, None, memory, Some(lesson)), Ok)
    })
}

/// Erases the text. The id stays, so that it is never used again.
pub fn forget(cx: Cx, memory: &Item) -> Result<()> {
    retire(cx, memory, Content { status: Some(FORGOTTEN.into()), logged: memory.content.logged, ..Content::default() })
}

/// The active memories that the workspace sees, most important first.
pub fn most_important(cx: Cx, limit: u32) -> Result<Vec<Item>> {
    let condition = "workspace IN (?, 0) AND kind = 'memory' AND present AND wrong <= helped ORDER BY content ->> 'importance' DESC, key DESC LIMIT ?";
    Item::select(cx.db, condition, (cx.ws.id, limit))
}

impl Memory<'_> {
    fn workspace(&self, cx: Cx) -> i64 {
        if self.global { GLOBAL } else { cx.ws.id }
    }

    fn stored(&self, cx: Cx) -> Result<Option<Item>> {
        let same = "workspace = ? AND kind = 'memory' AND source_hash = ? AND present";
        Ok(Item::select(cx.db, same, (self.workspace(cx), self.hash()))?.pop())
    }

    fn hash(&self) -> String {
        text::key_of(&[self.kind, self.text])
    }
}

fn store(cx: Cx, existing: Option<&Item>, memory: &Memory, lesson: Option<&Item>) -> Result<Item> {
    let content = Content {
        summary: text::one_line(memory.text),
        details: memory.text.contains('\n').then(|| memory.text.to_owned()),
        category: Some(memory.kind.to_owned()),
        status: Some(ACTIVE.to_owned()),
        logged: existing.and_then(|item| item.content.logged).or(Some(cx.today())),
        importance: Some(memory.importance),
        see_also: lesson.iter().map(|lesson| lesson.label().to_owned()).collect(),
        ..Content::default()
    };
    let stem = format!("MEM-{}-", cx.today().format("%Y%m%d"));
    let id = match existing {
        Some(item) => item.reference.clone(),
        None => format!("{stem}{:03}", cx.db.next_number(&stem, 0)?),
    };
    let new = NewItem {
        workspace: memory.workspace(cx),
        kind: Kind::Memory,
        id: Some(&id),
        id_is_unique: true,
        content: &content,
        source_hash: &memory.hash(),
        place: None,
    };
    let key = match existing {
        Some(item) => Item::replace(cx.db, item.key, &new).map(|()| item.key)?,
        None => Item::insert(cx.db, &new)?,
    };
    cx.db.run("UPDATE items SET origin = ? WHERE key = ?", (lesson.map(|lesson| lesson.key), key))?;
    Item::by_key(cx.db, key)
}

fn retire(cx: Cx, memory: &Item, content: Content) -> Result<()> {
    cx.db.atomically(|| {
        cx.db.run(
            "UPDATE items SET content = ?, source_hash = '', state = NULL WHERE key = ?",
            (Json(content), memory.key),
        )?;
        Item::withdraw(cx.db, memory.key)
    })
}
