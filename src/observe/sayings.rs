//! The sentences that the owner typed: for a day to check a quote, and for longer if they may state a rule.

use std::ops::Range;

use anyhow::Result;
use chrono::TimeDelta;
use evolve_base::clock::Time;
use evolve_learn::owner::{self, Gist, Lasting};
use evolve_store::Cx;
use evolve_store::database::Sql;
use evolve_store::ids::{ItemKey, SessionKey};
use evolve_store::memory::instruction;
use rusqlite::{Connection, Params};

/// For this long, a sentence can be quoted.
const RECENT: TimeDelta = TimeDelta::days(1);
/// Within this, a transcript shows what a hook saw, or the owner sends the same message again.
const SAME_OCCASION: TimeDelta = TimeDelta::hours(1);
/// The latest ones that are looked through for rules.
const MOST: u32 = 2_000;
/// By their number in the table, less one.
const LEVELS: [Lasting; 4] = [Lasting::Faintly, Lasting::Perhaps, Lasting::Likely, Lasting::Clearly];

/// A sentence that may state a rule.
#[derive(Debug, Clone)]
pub struct Saying {
    pub id: i64,
    pub session: SessionKey,
    pub at: Time,
    pub text: String,
    pub lasting: Lasting,
    /// The standing instruction that it says again.
    pub repeats: Option<ItemKey>,
}

/// A quote, as the owner typed it.
pub struct Quoted {
    /// The whole sentences that it touches.
    pub said: String,
    pub at: Time,
    /// Of the first of them.
    id: i64,
    pub message: String,
}

/// Stores a message that a hook has seen being sent, and returns those of its sentences that may state a rule.
pub(super) fn record_hooked(cx: Cx, session: SessionKey, at: Time, sentences: &[String]) -> Result<Vec<Saying>> {
    forget_passing(cx)?;
    let mut found = Vec::new();
    for text in sentences {
        found.extend(insert(cx, session, at, text, Lasting::of(text), true)?);
    }
    for instruction in if found.is_empty() { Vec::new() } else { instruction::standing(cx)? } {
        for saying in found.iter_mut().filter(|saying| instruction.is_said_by(&Gist::of(&saying.text))) {
            saying.note_repeat(cx.db, instruction.item.key)?;
        }
    }
    Ok(found)
}

/// Stores what may state a rule, unless it is known. A resumed session repeats its parent's prompts with their times.
pub(super) fn record_read(cx: Cx, session: SessionKey, at: Time, sentences: &[String]) -> Result<()> {
    let known = "SELECT (SELECT in_group FROM sessions WHERE key = ?3) OR EXISTS (SELECT 1 FROM sayings
        WHERE workspace = ?1 AND lasting AND text = ?2 AND (at = ?4 OR session = ?3 AND at BETWEEN ?5 AND ?6))";
    for (text, lasting) in sentences.iter().filter_map(|text| Some((text, Lasting::of(text)?))) {
        if cx.db.value(known, (cx.ws.id, text, session, at, at - SAME_OCCASION, at + SAME_OCCASION))? != Some(true) {
            insert(cx, session, at, text, Some(lasting), false)?;
        }
    }
    Ok(())
}

fn insert(
    cx: Cx,
    session: SessionKey,
    at: Time,
    text: &str,
    lasting: Option<Lasting>,
    hooked: bool,
) -> Result<Option<Saying>> {
    let level = LEVELS.iter().zip(1..).find(|(level, _)| Some(**level) == lasting).map_or(0, |(_, number)| number);
    let sql =
        "INSERT INTO sayings (session, workspace, at, text, lasting, hooked, stored) VALUES (?, ?, ?, ?, ?, ?, ?)";
    cx.db.run(sql, (session, cx.ws.id, at, text, level, hooked, cx.now()))?;
    let id = cx.db.last_insert_rowid();
    Ok(lasting.map(|lasting| Saying { id, session, at, text: text.to_owned(), lasting, repeats: None }))
}

pub(super) fn expire(cx: Cx, oldest: Time) -> Result<()> {
    cx.db.run("DELETE FROM sayings WHERE workspace = ?1 AND at < ?2 AND stored < ?2", (cx.ws.id, oldest))?;
    forget_passing(cx)
}

fn forget_passing(cx: Cx) -> Result<()> {
    cx.db.run("DELETE FROM sayings WHERE NOT lasting AND at < ?", [cx.now() - RECENT]).map(drop)
}

/// The latest message that a hook saw the owner send in this workspace, and that holds the quote.
pub fn find_quote(cx: Cx, quote: &str) -> Result<Option<Quoted>> {
    let sql = "SELECT session, at, id, text FROM sayings WHERE workspace = ? AND at >= ? AND hooked ORDER BY id";
    let rows: Vec<(SessionKey, Time, i64, String)> =
        cx.db.rows(sql, (cx.ws.id, cx.now() - RECENT), |row| row.try_into())?;
    Ok(rows.chunk_by(|a, b| (a.0, a.1) == (b.0, b.1)).rev().find_map(|message| {
        let typed: Vec<String> = message.iter().map(|(.., text)| text.clone()).collect();
        let touched = owner::find_quote(&typed, quote)?;
        let (_, at, id, _) = message[touched.start];
        Some(Quoted { said: typed[touched].join(" "), at, id, message: typed.join("\n") })
    }))
}

impl Quoted {
    pub fn note_repeat(&self, db: &Connection, instruction: ItemKey) -> Result<()> {
        db.run("UPDATE sayings SET repeats = ?, lasting = max(lasting, 1) WHERE id = ?", (instruction, self.id))
            .map(drop)
    }
}

impl Saying {
    fn select(db: &Connection, condition: &str, params: impl Params) -> Result<Vec<Self>> {
        let sql = format!("SELECT id, session, at, text, lasting, repeats FROM sayings WHERE lasting AND {condition}");
        db.rows(&sql, params, |row| {
            Ok(Self {
                id: row.get(0)?,
                session: row.get(1)?,
                at: row.get(2)?,
                text: row.get(3)?,
                lasting: LEVELS[usize::from(row.get::<_, u8>(4)? - 1).min(LEVELS.len() - 1)],
                repeats: row.get(5)?,
            })
        })
    }

    /// Oldest first.
    pub fn latest(cx: Cx) -> Result<Vec<Self>> {
        let newest_first = Self::select(cx.db, "workspace = ? ORDER BY at DESC, id DESC LIMIT ?", (cx.ws.id, MOST))?;
        Ok(newest_first.into_iter().rev().collect())
    }

    /// It grows whenever the workspace gets another.
    pub fn last_id(cx: Cx) -> Result<i64> {
        let sql = "SELECT coalesce(max(id), 0) FROM sayings WHERE workspace = ? AND lasting";
        Ok(cx.db.value(sql, [cx.ws.id])?.unwrap_or_default())
    }

    /// Those of a period that say a standing instruction again, oldest first.
    pub fn repeats(cx: Cx, period: &Range<Time>) -> Result<Vec<Self>> {
        let condition = "workspace = ? AND at >= ? AND at < ? AND repeats NOTNULL ORDER BY at, id";
        Self::select(cx.db, condition, (cx.ws.id, period.start, period.end))
    }

    /// How often these very words were typed in the workspace.
    pub fn times_typed(&self, cx: Cx) -> Result<u32> {
        cx.db.count("SELECT count(*) FROM sayings WHERE workspace = ? AND lasting AND text = ?", (cx.ws.id, &self.text))
    }

    pub fn note_repeat(&mut self, db: &Connection, instruction: ItemKey) -> Result<()> {
        self.repeats = Some(instruction);
        db.run("UPDATE sayings SET repeats = ? WHERE id = ?", (instruction, self.id)).map(drop)
    }

    /// On how many occasions they were said. They are in the order of time.
    pub fn times(all: &[&Self]) -> usize {
        let is_a_copy = |earlier: &Self, later: &Self| {
            earlier.at == later.at
                || (earlier.session == later.session
                    && earlier.text == later.text
                    && later.at - earlier.at < SAME_OCCASION)
        };
        all.chunk_by(|earlier, later| is_a_copy(earlier, later)).count()
    }
}
