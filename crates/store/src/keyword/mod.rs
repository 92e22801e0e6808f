//! Search by keyword, in two steps: the rarer terms pick the candidates, and all terms score them with BM25F.

mod dates;
mod index;
mod likeness;
mod postings;
mod profile;
mod words;

use std::collections::HashMap;
use std::rc::Rc;

use anyhow::Result;
use rusqlite::Connection;

pub use index::{add, catch_up, catch_up_lessons, reset};
pub use likeness::likeness;
pub use profile::Terms;

use crate::Filter;
use crate::database::Sql;
use crate::ids::ItemKey;
use crate::memory::{Item, Kind};
use index::Posting;
use postings::List;
use profile::{Profile, Use};
use words::Role;

const MOST_QUERY_TERMS: usize = 96;
const POSTINGS_A_CANDIDATE: usize = 250;
/// BM25's k1 and b.
const SATURATION: f64 = 1.2;
const LENGTH_EFFECT: f64 = 0.75;
/// An identifier's parts are terms too, so the whole only adds to them.
const IDENTIFIER_WEIGHT: f64 = 0.5;
/// A note often leans on those around it. This is how much their words count for it, the nearest first.
const BEFORE: [f64; 2] = [0.4, 0.2];
const AFTER: [f64; 2] = [0.2, 0.1];
/// About what a term adds to the score by standing in the summary rather than in the body.
const PROMINENCE: f32 = 0.4;
const TOPIC_BONUS: f64 = 1.5;
/// The notes around this many of the best candidates are candidates too.
const BEST_WITH_NEIGHBOURS: usize = 10;

/// The best matches with their scores, best first. Nothing in `text` is an operator.
pub fn search(db: &Connection, text: &str, filter: &Filter, limit: usize) -> Result<Vec<(Item, f64)>> {
    catch_up(db)?;
    search_as_indexed(db, text, filter, limit)
}

/// Like [`search`], but it never writes, so it misses what is not indexed yet.
pub fn search_as_indexed(db: &Connection, text: &str, filter: &Filter, limit: usize) -> Result<Vec<(Item, f64)>> {
    let mut found = db.in_one_snapshot(|| {
        let mut lookup = Lookup::new(db, text, filter, limit + limit / 2)?;
        let mut found = Vec::new();
        for item in lookup.candidates()? {
            let fit = lookup.fit(&item)?;
            found.extend((fit.coverage > 0.0).then_some((item, fit.score)));
        }
        Ok(found)
    })?;
    found.sort_by(|(a, a_score), (b, b_score)| b_score.total_cmp(a_score).then(b.key.cmp(&a.key)));
    found.truncate(limit);
    Ok(found)
}

/// How well an item fits a query's words.
#[derive(Debug, Clone, Copy, Default)]
pub struct Fit {
    pub score: f64,
    /// The share of the query that the item has itself, with rare terms counting more.
    pub coverage: f64,
}

/// One query against the index.
pub struct Lookup<'a> {
    db: &'a Connection,
    filter: &'a Filter,
    wanted: usize,
    terms: Vec<Term>,
    /// In the filter's workspaces.
    pub items: usize,
    mean_length: f64,
    profiles: HashMap<ItemKey, Rc<Profile>>,
}

struct Term {
    hash: [u8; 4],
    weight: f64,
    list: List,
    /// The items that have it and are not in the list yet.
    recent: Vec<Posting>,
    /// Those in which it is prominent. Only read for a query's rarest terms.
    prominent: Vec<Posting>,
}

impl Term {
    fn count(&self) -> usize {
        self.list.count + self.recent.len()
    }
}

impl<'a> Lookup<'a> {
    pub fn new(db: &'a Connection, text: &str, filter: &'a Filter, wanted: usize) -> Result<Self> {
        let (mut workspaces, mut recent, mut items, mut length) = (Vec::new(), Vec::new(), 0, 0);
        for workspace in &filter.workspaces {
            let sql = "SELECT items, length FROM keyword_totals WHERE workspace = ? AND items > 0";
            if let Some(own) = db.row(sql, [workspace], |row| Ok((row.get::<_, u32>(0)?, row.get::<_, i64>(1)?)))? {
                workspaces.push(*workspace);
                recent.extend(index::recent(db, *workspace)?);
                (items, length) = (items + own.0 as usize, length + own.1);
            }
        }
        let asked = if items == 0 { Vec::new() } else { weighed_terms(text) };
        let names: Vec<&str> = asked.iter().map(|(term, _)| term.as_str()).collect();
        let lists = postings::read(db, &names, &workspaces, items, POSTINGS_A_CANDIDATE * wanted)?;
        let having = |hash, counts: fn(Use) -> bool| {
            recent.iter().filter(move |(_, profile)| counts(profile.use_of(hash))).map(|(posting, _)| *posting)
        };
        let term = |((name, weight), list): (&(String, f64), List)| {
            let hash = profile::hash(name);
            let recent: Vec<Posting> = having(hash, |used| used.weight() > 0.0).collect();
            // A word that no item has is no more telling than one that a single item has.
            let count = (list.count + recent.len()).max(1);
            let rarity = (items.saturating_sub(count) as f64 + 0.5) / (count as f64 + 0.5);
            Term { hash, weight: weight * rarity.ln_1p(), list, recent, prominent: Vec::new() }
        };
        let mut terms: Vec<Term> = asked.iter().zip(lists).map(term).collect();
        let mut rarest: Vec<_> = names.iter().zip(&mut terms).filter(|(_, term)| term.count() > 0).collect();
        rarest.sort_by_key(|(_, term)| term.count());
        for (name, term) in rarest.into_iter().take(postings::ALWAYS_READ) {
            term.prominent = postings::all(db, &profile::prominent(name), &workspaces)?;
            term.prominent.extend(having(term.hash, Use::is_prominent));
        }
        let mean_length = (length as f64 / items.max(1) as f64).max(1.0);
        Ok(Self { db, filter, wanted, terms, items, mean_length, profiles: HashMap::new() })
    }

    /// The items that pass the filter and are worth scoring.
    pub fn candidates(&mut self) -> Result<Vec<Item>> {
        let mut found = self.best_by_postings()?;
        if found.len() < self.wanted && self.terms.iter().any(|term| term.list.postings.is_none()) {
            self.terms.iter_mut().try_for_each(|term| term.list.complete(self.db))?;
            found = self.best_by_postings()?;
        }
        let mut around = Vec::new();
        for item in found.iter().take(BEST_WITH_NEIGHBOURS) {
            around.extend(self.neighbours(item)?.into_iter().map(|(key, _)| key));
        }
        around.sort_unstable();
        around.dedup();
        around.retain(|key| found.iter().all(|item| item.key != *key));
        found.extend(self.filter.items_among(self.db, &around)?);
        Ok(found)
    }

    fn best_by_postings(&self) -> Result<Vec<Item>> {
        let postings = |term: &'_ Term| -> Vec<_> {
            let read = term.list.postings.iter().flat_map(|listed| listed.iter().chain(&term.recent));
            let weight = term.weight as f32;
            let more = term.prominent.iter().map(|posting| (*posting, PROMINENCE * weight));
            read.map(|posting| (*posting, weight)).chain(more).collect()
        };
        let mut all = self.terms.iter().map(postings).collect::<Vec<_>>().concat();
        all.sort_by_key(|(posting, _)| *posting);
        let rough = |same: &[(Posting, f32)]| {
            let sum: f32 = same.iter().map(|(_, weight)| weight).sum();
            (f64::from(sum) * saturated(1.5 / self.length_norm(same[0].0.rough_length())), same[0].0.item())
        };
        let mut ranked: Vec<(f64, ItemKey)> = all.chunk_by(|a, b| a.0 == b.0).map(rough).collect();
        let best_first = |a: &(f64, ItemKey), b: &(f64, ItemKey)| b.0.total_cmp(&a.0).then(b.1.cmp(&a.1));

        // Status and the like are known only to SQLite, so it is asked about more and more until enough pass.
        let (mut found, mut rest, mut step) = (Vec::new(), &mut ranked[..], self.wanted);
        while found.len() < self.wanted && !rest.is_empty() {
            if step < rest.len() {
                rest.select_nth_unstable_by(step, best_first);
            }
            let (next, later) = rest.split_at_mut(step.min(rest.len()));
            next.sort_unstable_by(best_first);
            found.extend(self.filter.items_among(self.db, &next.iter().map(|(_, key)| *key).collect::<Vec<_>>())?);
            (rest, step) = (later, 2 * step);
        }
        found.truncate(2 * self.wanted);
        Ok(found)
    }

    pub fn fit(&mut self, item: &Item) -> Result<Fit> {
        let own = self.profile(item.key)?;
        let mut context = Vec::new();
        for (key, share) in self.neighbours(item)? {
            let profile = self.profile(key)?;
            context.push((share / self.length_norm(profile.length.into()), profile));
        }
        let (mut fit, mut bonus) = (Fit::default(), 1.0);
        let whole: f64 = self.terms.iter().map(|term| term.weight).sum();
        for term in &self.terms {
            let used = own.use_of(term.hash);
            let around = context.iter().map(|(share, profile)| (share, profile.use_of(term.hash)));
            let borrowed: f64 =
                around.filter(|(_, used)| !used.is_topic).map(|(share, used)| share * used.weight()).sum();
            fit.score += term.weight * saturated(used.weight() / self.length_norm(own.length.into()) + borrowed);
            fit.coverage += if used.weight() > 0.0 { term.weight / whole } else { 0.0 };
            bonus = if used.is_topic { TOPIC_BONUS } else { bonus };
        }
        Ok(Fit { score: bonus * fit.score, ..fit })
    }

    fn length_norm(&self, length: f64) -> f64 {
        1.0 - LENGTH_EFFECT + LENGTH_EFFECT * length / self.mean_length
    }

    fn profile(&mut self, key: ItemKey) -> Result<Rc<Profile>> {
        if let Some(known) = self.profiles.get(&key) {
            return Ok(known.clone());
        }
        let profile = Rc::new(Profile::stored(self.db, key)?);
        self.profiles.insert(key, profile.clone());
        Ok(profile)
    }

    /// The notes around a note, each with the share at which its words count.
    fn neighbours(&self, item: &Item) -> Result<Vec<(ItemKey, f64)>> {
        let mut around = Vec::new();
        let sides = [
            (
                "SELECT key FROM items WHERE workspace = ? AND file = ? AND line < ? AND present ORDER BY line DESC LIMIT 2",
                BEFORE,
            ),
            (
                "SELECT key FROM items WHERE workspace = ? AND file = ? AND line > ? AND present ORDER BY line LIMIT 2",
                AFTER,
            ),
        ];
        for (sql, shares) in sides.into_iter().filter(|_| item.kind == Kind::Note) {
            around.extend(
                self.db.column::<ItemKey>(sql, (item.workspace, &item.file, item.line))?.into_iter().zip(shares),
            );
        }
        Ok(around)
    }
}

fn saturated(weight: f64) -> f64 {
    weight / (weight + SATURATION)
}

/// The query's distinct terms. One that it repeats weighs a little more.
fn weighed_terms(text: &str) -> Vec<(String, f64)> {
    let mut all = words::of(text);
    let has_words = all.iter().any(|(_, role)| *role == Role::Word);
    all.retain(|(_, role)| *role != Role::Character && (*role != Role::StopWord || !has_words));
    all.splice(0..0, dates::asked_in(text).into_iter().map(|term| (term, Role::Word)));
    // Of a long query, the words come first and the identifiers take the room that is left.
    all.sort_by_key(|(_, role)| *role == Role::Identifier);
    let mut terms: Vec<(String, f64)> = Vec::new();
    for (term, role) in all {
        let weight = if role == Role::Identifier { IDENTIFIER_WEIGHT } else { 1.0 };
        match terms.iter().position(|(known, _)| *known == term) {
            Some(at) => terms[at].1 = terms[at].1.hypot(weight),
            None if terms.len() < MOST_QUERY_TERMS => terms.push((term, weight)),
            None => {}
        }
    }
    terms
}
