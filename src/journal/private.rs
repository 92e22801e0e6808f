//! What the journal must not quote: every recorded prompt, note and output of a workspace.

use std::collections::HashSet;
use std::hash::{BuildHasher, RandomState};

use anyhow::Result;
use chrono::NaiveDate;
use evolve_base::clock::Time;
use evolve_base::text;
use evolve_store::Cx;
use evolve_store::memory::Item;

use crate::observe::{Session, learning};

/// So many words in a row make a quotation, and so do all the words of a shorter text that has at least three.
const RUN: std::ops::RangeInclusive<usize> = 3..=6;

#[derive(Default)]
pub struct Private {
    hasher: RandomState,
    runs: HashSet<u64>,
}

fn words_of(text: &str) -> Vec<String> {
    let spaced: String = text.chars().flat_map(|c| if text::is_cjk(c) { vec![' ', c, ' '] } else { vec![c] }).collect();
    spaced.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).map(str::to_lowercase).collect()
}

impl Private {
    pub fn of(cx: Cx) -> Result<Self> {
        let mut private = Self::default();
        let notes = Item::notes(cx, NaiveDate::default()..=cx.today())?.into_iter().map(|note| note.content.summary);
        notes
            .chain(Item::entries(cx)?.into_iter().filter_map(|entry| entry.content.error))
            .for_each(|text| private.add(&text));
        for session in Session::during(cx, &(Time::UNIX_EPOCH..cx.now() + chrono::TimeDelta::days(1)))? {
            session.turns(cx.db)?.iter().filter(|turn| turn.is_from_user()).for_each(|turn| private.add(&turn.text));
        }
        learning::each_call(cx, |_, call| private.add(call.output))?;
        Ok(private)
    }

    fn add(&mut self, text: &str) {
        let words = words_of(text);
        let length = words.len().clamp(*RUN.start(), *RUN.end());
        self.runs.extend(words.windows(length).map(|run| self.hasher.hash_one(run)));
    }

    pub fn is_quoted_in(&self, text: &str) -> bool {
        let words = words_of(text);
        RUN.flat_map(|length| words.windows(length)).any(|run| self.runs.contains(&self.hasher.hash_one(run)))
    }
}
