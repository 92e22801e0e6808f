//! How much each term weighs in one item. It is stored, so that scoring never splits a text again.

use std::collections::BTreeMap;

use chrono::NaiveDate;
use rusqlite::Connection;

use super::dates;
use super::index::token;
use super::words::{self, Role};
use crate::database::Sql;
use crate::ids::{ItemKey, WorkspaceId};
use crate::memory::{Content, Item, Kind};

/// A term's weight in each part of an item, in halves.
const SUMMARY: u16 = 4;
const LABELS: u16 = 3;
const BODY: u16 = 2;
/// A note such as `Deploy: …` is about what stands before its colon, if that is at most this many characters.
const LONGEST_TOPIC: usize = 30;

#[derive(Debug, Clone, Copy, Default)]
pub struct Use {
    halves: u16,
    pub is_topic: bool,
}

impl Use {
    /// As much as a word of the summary.
    pub fn is_prominent(self) -> bool {
        self.halves >= SUMMARY
    }

    pub fn weight(self) -> f64 {
        f64::from(self.halves) / 2.0
    }
}

#[derive(Default)]
pub struct Profile {
    /// In telling words.
    pub length: u32,
    /// Sorted. Each is a term's hash, its weight and whether it is the topic, seven bytes in all.
    pub records: Vec<u8>,
}

/// All that the index keeps of one item.
pub struct Terms {
    source: Source,
    pub(super) profile: Profile,
    /// Those that the item is found by, as one text for FTS5.
    pub(super) tokens: String,
}

/// All that an item's terms depend on.
#[derive(PartialEq)]
struct Source {
    workspace: WorkspaceId,
    summary: String,
    labels: String,
    body: String,
    is_a_note: bool,
    /// Only a note is found by its date.
    day: Option<NaiveDate>,
}

impl Source {
    fn of(workspace: WorkspaceId, kind: Kind, content: &Content) -> Self {
        let is_a_note = kind == Kind::Note;
        Self {
            workspace,
            summary: content.summary.clone(),
            labels: content.labels(),
            // A note's or a memory's details only repeat its summary with the line breaks.
            body: if kind.is_entry() { content.body() } else { String::new() },
            is_a_note,
            day: content.day().filter(|_| is_a_note),
        }
    }
}

impl Terms {
    pub fn of(workspace: WorkspaceId, kind: Kind, content: &Content) -> Self {
        let source = Source::of(workspace, kind, content);
        let (mut uses, mut length) = (BTreeMap::<String, Use>::new(), 0);
        for (text, halves) in [(&source.summary, SUMMARY), (&source.labels, LABELS), (&source.body, BODY)] {
            for (term, role) in words::of(text) {
                let used = uses.entry(term).or_default();
                used.halves = used.halves.saturating_add(halves);
                length += u32::from(role == Role::Word);
            }
        }
        if source.is_a_note {
            let lead = source.summary.split_once(": ").or(source.summary.split_once('：')).map(|(lead, _)| lead);
            let topic = words::of(lead.filter(|lead| lead.chars().count() <= LONGEST_TOPIC).unwrap_or_default());
            for (term, _) in topic.into_iter().filter(|(_, role)| *role == Role::Word) {
                uses.entry(term).or_default().is_topic = true;
            }
        }
        let date = source.day.map(dates::of_day).unwrap_or_default();
        uses.extend(date.into_iter().map(|term| (term, Use { halves: SUMMARY, is_topic: false })));
        let record = |(term, used): (&String, &Use)| {
            let ([a, b, c, d], [high, low]) = (hash(term), used.halves.to_be_bytes());
            [a, b, c, d, high, low, used.is_topic.into()]
        };
        let mut records: Vec<[u8; 7]> = uses.iter().map(record).collect();
        records.sort_unstable();
        let marked =
            uses.iter().filter(|(_, used)| used.is_prominent()).map(|(term, _)| token(workspace, &prominent(term)));
        let tokens: Vec<String> = marked.chain(uses.keys().map(|term| token(workspace, term))).collect();
        Self { source, profile: Profile { length, records: records.into_flattened() }, tokens: tokens.join(" ") }
    }

    /// An entry can read back from its file differently than it was given.
    pub(super) fn are_those_of(&self, item: &Item) -> bool {
        self.source == Source::of(item.workspace, item.kind, &item.content)
    }
}

impl Profile {
    /// Empty for an item that is not indexed.
    pub fn stored(db: &Connection, item: ItemKey) -> anyhow::Result<Self> {
        let read = |row: &rusqlite::Row| Ok(Self { length: row.get(0)?, records: row.get(1)? });
        Ok(db.row("SELECT length, records FROM keyword_profiles WHERE item = ?", [item], read)?.unwrap_or_default())
    }

    /// Each term's hash, once.
    pub fn uses(&self) -> impl Iterator<Item = ([u8; 4], Use)> {
        let distinct = self.records.as_chunks::<7>().0.chunk_by(|a, b| a[..4] == b[..4]);
        distinct.map(|same| decode(same[0]))
    }

    pub fn use_of(&self, hash: [u8; 4]) -> Use {
        let (records, _) = self.records.as_chunks::<7>();
        let number = |&[a, b, c, d, ..]: &[u8; 7]| u32::from_be_bytes([a, b, c, d]);
        records
            .binary_search_by_key(&u32::from_be_bytes(hash), number)
            .map_or(Use::default(), |at| decode(records[at]).1)
    }
}

fn decode([a, b, c, d, high, low, is_topic]: [u8; 7]) -> ([u8; 4], Use) {
    ([a, b, c, d], Use { halves: u16::from_be_bytes([high, low]), is_topic: is_topic != 0 })
}

/// The further term under which an item is listed if the term is prominent in it.
pub fn prominent(term: &str) -> String {
    format!(":{term}")
}

/// FNV-1a, since the standard library's hash may change between releases.
pub fn hash(term: &str) -> [u8; 4] {
    term.bytes().fold(0x811c_9dc5_u32, |hash, byte| (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193)).to_be_bytes()
}
