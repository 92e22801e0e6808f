//! Standing instructions: long-term memories that carry the owner's own words.

use anyhow::{Result, ensure};
use evolve_base::clock::Time;
use evolve_base::text;
use evolve_learn::owner::Gist;
use serde::{Deserialize, Serialize};

use super::long_term::{self, Memory};
use super::{Content, GLOBAL, Item};
use crate::Cx;
use crate::database::{Json, Sql};

/// Characters in an instruction.
pub const LONGEST: usize = 400;
/// The source of a memory whose quote was not borne out.
pub(super) const HEARSAY: &str = "unconfirmed quote";

/// A rule, and the owner's words for it.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Word {
    pub text: String,
    pub quote: String,
    pub said: Time,
}

pub struct Instruction {
    pub item: Item,
    pub gist: Gist,
}

impl Instruction {
    pub fn text(&self) -> &str {
        &self.item.content.summary
    }

    pub fn quote(&self) -> &str {
        self.item.content.quote.as_deref().unwrap_or_default()
    }

    /// When the owner said it.
    pub fn said(&self) -> Time {
        self.item.content.logged_at.as_deref().and_then(|at| at.parse().ok()).unwrap_or_default()
    }

    pub fn is_said_by(&self, words: &Gist) -> bool {
        words.repeats([&self.gist, &Gist::of(self.quote())])
    }
}

/// Those that hold in the workspace, newest first. Its own can set aside one for every workspace.
pub fn standing(cx: Cx) -> Result<Vec<Instruction>> {
    let condition = "key IN (SELECT key FROM items INDEXED BY items_instructions
        WHERE workspace IN (?, 0) AND kind = 'memory' AND present AND content ->> 'quote' NOTNULL) ORDER BY key DESC";
    let mut all: Vec<Instruction> = Vec::new();
    for item in Item::select(cx.db, condition, [cx.ws.id])? {
        let gist = Gist::of(&item.content.summary);
        let sets_it_aside = |newer: &Instruction| newer.item.workspace != GLOBAL && newer.gist.contradicts(&gist);
        if item.workspace != GLOBAL || !all.iter().any(sets_it_aside) {
            all.push(Instruction { item, gist });
        }
    }
    Ok(all)
}

/// Fails if the word would replace an instruction that was said later, or one that it has nothing to do with.
pub fn check_replacing(cx: Cx, word: &Word, supersedes: Option<&Item>) -> Result<()> {
    let (gist, said) = (Gist::of(&word.text), Gist::of(&word.quote));
    for old in standing(cx)? {
        let (id, is_named) = (&old.item.reference, supersedes.is_some_and(|named| named.key == old.item.key));
        let is_contradicted = gist.contradicts(&old.gist);
        ensure!(
            old.said() <= word.said || !(is_named || is_contradicted),
            "the owner has since said otherwise, in {id}"
        );
        let is_about_it =
            said.shared_with(&old.gist) + said.shared_with(&Gist::of(old.quote())) > 0 || !said.agrees_with(&old.gist);
        ensure!(!is_named || is_contradicted || is_about_it, "the quote is not about {id}, so it cannot replace that");
    }
    Ok(())
}

/// Makes the text stand in place of `supersedes`, and of those that it contradicts. Its `see_also` names them.
///
/// Returns whether it is new: one that says the very same stays as it is.
pub fn stand(cx: Cx, word: &Word, global: bool, supersedes: Option<&Item>) -> Result<(Item, bool)> {
    let Word { text, quote, said } = word;
    cx.db.atomically(|| {
        let (gist, mut others) = (Gist::of(text), standing(cx)?);
        let says_it = |other: &&Instruction| other.gist == gist && (!global || other.item.workspace == GLOBAL);
        if let Some(same) = others.iter().find(says_it).filter(|_| supersedes.is_none()) {
            return Ok((same.item.clone(), false));
        }
        let item = long_term::remember(cx, &Memory { text, kind: "preference", importance: 0.9, global }, supersedes)?;
        others.retain(|other| {
            other.item.key != item.key
                && supersedes.is_none_or(|named| named.key != other.item.key)
                && (global || other.item.workspace != GLOBAL)
                && (gist.contradicts(&other.gist) || gist == other.gist)
        });
        others.iter().try_for_each(|other| long_term::supersede(cx, &other.item, &item))?;
        let replaced = others.iter().map(|other| &other.item).chain(supersedes.filter(|named| named.key != item.key));
        let content = Content {
            quote: Some(text::clip(quote, LONGEST)),
            logged: Some(cx.today()),
            logged_at: Some(said.to_rfc3339()),
            see_also: replaced.map(|old| old.reference.clone()).collect(),
            source: None,
            ..item.content
        };
        let sql = "UPDATE items SET content = ?, day = ?, wrong = 0 WHERE key = ?";
        cx.db.run(sql, (Json(content), cx.today(), item.key))?;
        Ok((Item::by_key(cx.db, item.key)?, true))
    })
}

/// Stores a memory that can be searched for, and that no agent is told unasked.
pub fn keep_as_hearsay(cx: Cx, memory: &Memory) -> Result<Item> {
    cx.db.atomically(|| {
        if let Some(known) = memory.stored(cx)? {
            return Ok(known);
        }
        let key = long_term::remember(cx, memory, None)?.key;
        cx.db.run("UPDATE items SET content = json_set(content, '$.source', ?) WHERE key = ?", (HEARSAY, key))?;
        Item::by_key(cx.db, key)
    })
}
