//! Long-term memories. Their text lives in SQLite, and they can be superseded and forgotten.

use anyhow::{Result, ensure};
use chrono::NaiveDate;
use evolve_base::text;

use super::item::{NewItem, patterns_of};
use super::{Content, GLOBAL, Item, Kind, State};
use crate::Cx;
use crate::database::{Json, Sql};
use crate::ids::{ItemKey, WorkspaceId};

pub const ACTIVE: &str = "active";
const SUPERSEDED: &str = "superseded";
pub const FORGOTTEN: &str = "forgotten";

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
            supersede(cx, old, &item)?;
        }
        Ok(item)
    })
}

pub(super) fn supersede(cx: Cx, old: &Item, new: &Item) -> Result<()> {
    retire(
        cx,
        old,
        Content { status: Some(SUPERSEDED.into()), see_also: vec![new.reference.clone()], ..old.content.clone() },
    )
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

/// Keeps one copy of a lesson, which [`follow`]s it from then on. False if the owner has retired that copy.
pub fn keep_lesson(cx: Cx, lesson: &Item, importance: f64) -> Result<bool> {
    cx.db.atomically(|| match Item::select(cx.db, "origin = ? AND workspace = ?", (lesson.key, cx.ws.id))?.pop() {
        Some(kept) => Ok(kept.present),
        None => copy(cx, None, lesson, importance).map(|()| true),
    })
}

fn copy(cx: Cx, existing: Option<&Item>, lesson: &Item, importance: f64) -> Result<()> {
    let fix = lesson.content.fix().map(|fix| format!(" → {}", text::brief(fix, 600)));
    let text = format!("{}{}", lesson.content.summary, fix.unwrap_or_default());
    if existing.is_some_and(|kept| kept.present && kept.content.summary == text::one_line(&text)) {
        return Ok(());
    }
    store(cx, existing, &Memory { text: &text, kind: "procedure", importance, global: false }, Some(lesson)).map(drop)
}

/// An agent can give any importance, but no origin.
pub fn is_approved(memory: &Item) -> bool {
    memory.origin.is_some() && memory.content.importance >= Some(1.0)
}

fn stamp_of(lesson: &Item) -> String {
    text::key_of(&[&lesson.content.summary, lesson.content.fix().unwrap_or_default()])
}

/// Brings the memories that were made from these items of the workspace in line with what those say now.
///
/// A copy is worded anew. What the owner approved cannot be, so it rests until its entry says the same again, as it may on
/// another git branch.
pub fn follow(cx: Cx, origins: &[ItemKey]) -> Result<()> {
    if origins.is_empty() {
        return Ok(());
    }
    let made_from_them = "origin IN (SELECT value FROM json_each(?)) AND content ->> 'status' = ?";
    for memory in Item::select(cx.db, made_from_them, (Json(origins), ACTIVE))? {
        let lesson = Item::by_key(cx.db, memory.origin.unwrap_or_default())?;
        let holds = lesson.present && !lesson.is_discredited() && lesson.content.state() != Some(State::WontFix);
        if is_approved(&memory) {
            // What the learner wrote is worded anew as evidence comes, and its proposal follows the lesson itself.
            let sql = "UPDATE items SET origin_stamp = coalesce(origin_stamp, ?2), indexed = 0, embedded = 0,
                present = ?3 AND (?4 OR coalesce(origin_stamp, ?2) = ?2) WHERE key = ?1";
            cx.db.run(sql, (memory.key, stamp_of(&lesson), holds, lesson.is_observed()))?;
        } else if holds && !lesson.from_repository {
            copy(cx, Some(&memory), &lesson, memory.content.importance.unwrap_or_default())?;
        } else {
            retire(cx, &memory, Content { summary: String::new(), details: None, ..memory.content.clone() })?;
        }
    }
    Ok(())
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

/// Gives a memory other words under the same id. Those of an instruction are then the owner's own.
pub fn reword(cx: Cx, memory: &Item, text: &str) -> Result<()> {
    let summary = text::one_line(text);
    let quote = memory.content.quote.as_ref().map(|_| summary.clone());
    let content = Content { summary, quote, details: None, ..memory.content.clone() };
    let new = NewItem {
        workspace: memory.workspace,
        kind: Kind::Memory,
        id: memory.id.as_deref(),
        id_is_unique: true,
        content: &content,
        patterns: &patterns_of(&content),
        source_hash: &text::key_of(&[content.category.as_deref().unwrap_or_default(), text]),
        place: None,
        is_in_the_home: false,
    };
    Item::replace(cx.db, memory.key, &new)
}

/// Erases the text. The id stays, so that it is never used again.
pub fn forget(cx: Cx, memory: &Item) -> Result<()> {
    retire(cx, memory, Content { status: Some(FORGOTTEN.into()), logged: memory.content.day(), ..Content::default() })
}

/// The active memories that the workspace sees, but for its instructions, most important first.
pub fn most_important(cx: Cx, limit: u32) -> Result<Vec<Item>> {
    let condition =
        "workspace IN (?, 0) AND kind = 'memory' AND present AND wrong <= helped AND content ->> 'quote' ISNULL
        ORDER BY content ->> 'importance' DESC, key DESC LIMIT ?";
    Item::select(cx.db, condition, (cx.ws.id, limit))
}

impl Memory<'_> {
    fn workspace(&self, cx: Cx) -> WorkspaceId {
        if self.global { GLOBAL } else { cx.ws.id }
    }

    pub(super) fn stored(&self, cx: Cx) -> Result<Option<Item>> {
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
        logged: existing.and_then(|item| item.content.day()).or(Some(cx.today())),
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
        patterns: &patterns_of(&content),
        source_hash: &memory.hash(),
        place: None,
        is_in_the_home: false,
    };
    let key = match existing {
        Some(item) => Item::replace(cx.db, item.key, &new).map(|()| item.key)?,
        None => Item::insert(cx.db, &new)?,
    };
    cx.db.run(
        "UPDATE items SET origin = ?, origin_stamp = ? WHERE key = ?",
        (lesson.map(|lesson| lesson.key), lesson.map(stamp_of), key),
    )?;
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
