//! A second pass over the best hits. When the best one is an entry, those that belong with it move up.
//!
//! A query is a line and an entry is a page, so the best entry says more about the subject than the query does.

use std::collections::HashMap;

use anyhow::Result;
use evolve_store::memory::{Item, recurrence};
use evolve_store::{Filter, keyword};
use rusqlite::Connection;

use super::rank::Hit;

const RECONSIDERED: usize = 25;
/// What having the same words as the best entry adds to a score.
const SAME_WORDS: f64 = 1.5;
/// What standing right beside it in its file adds. Entries that were written together often come from one task.
const BESIDE: f64 = 0.2;

/// `hits` are in order, and the best one keeps its place and its score.
pub fn lift(db: &Connection, hits: &mut [Hit]) -> Result<()> {
    let Some((best, others)) = hits.split_first_mut().filter(|(best, _)| best.item.kind.is_entry()) else {
        return Ok(());
    };
    let keys: Vec<_> = others.iter().take(RECONSIDERED - 1).map(|hit| hit.item.key).collect();
    let (likeness, steps) =
        (keyword::likeness(db, best.item.key, &keys)?, HashMap::<_, _>::from_iter(best.item.neighbours(db, 8)?));
    for (hit, likeness) in others.iter_mut().zip(likeness).filter(|(hit, _)| !hit.item.is_distrusted()) {
        let nearness = steps.get(&hit.item.key).map_or(0.0, |steps| 2.0 / f64::from(1 + steps));
        hit.score += SAME_WORDS * likeness + BESIDE * nearness;
    }
    others.sort_by(|a, b| b.score.total_cmp(&a.score));
    let second = others.first().map_or(0.0, |hit| hit.score);
    if second > best.score {
        others.iter_mut().for_each(|hit| hit.score *= best.score / second);
    }
    Ok(())
}

/// Puts each entry whose fix has replaced a hit's right above that hit, with its score.
pub fn put_replacements_first(db: &Connection, hits: &mut Vec<Hit>, filter: &Filter) -> Result<()> {
    let mut at = 0;
    while let Some(Hit { item, score, cosine }) = hits.get(at) {
        let origin = item.origin.map(|key| Item::by_key(db, key)).transpose()?;
        let newer = recurrence::replacement(db, origin.as_ref().unwrap_or(item))?.map(|newer| newer.key);
        let newer = newer.filter(|key| hits[..at].iter().all(|hit| hit.item.key != *key));
        if let Some(item) = filter.items_among(db, newer.as_slice())?.pop() {
            let hit = Hit { item, score: *score, cosine: *cosine };
            hits.retain(|other| other.item.key != hit.item.key);
            hits.insert(at, hit);
        }
        at += 1;
    }
    Ok(())
}
