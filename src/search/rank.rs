//! Fuses the keyword and the vector ranking by adding their scaled scores.

use std::collections::{BTreeMap, HashSet};

use super::Mode;
use crate::memory::Item;

pub struct Hit {
    pub item: Item,
    /// From 0 to 1, relative to the other candidates of the same search.
    pub score: f64,
    pub cosine: Option<f64>,
}

/// An item that shares no word with the query needs a cosine of at least `floor`.
pub fn fuse(by_keyword: Vec<(Item, f64)>, by_meaning: Vec<(Item, f64)>, mode: Mode, floor: f64) -> Vec<Hit> {
    let best_keyword = by_keyword.iter().map(|(_, score)| *score).fold(f64::MIN_POSITIVE, f64::max);
    let cosines = || by_meaning.iter().map(|(_, cosine)| *cosine);
    let best_cosine = cosines().fold(floor, f64::max);
    // With few candidates the worst one says nothing about what a poor match is.
    let worst_cosine = cosines().fold(best_cosine - 0.1, f64::min);
    let meaning_weight = if mode == Mode::Semantic { 1.0 } else { 0.5 };

    let mut hits: BTreeMap<i64, Hit> = BTreeMap::new();
    for (item, score) in by_keyword {
        let weight = if mode == Mode::Hybrid && item.embedded { 1.0 - meaning_weight } else { 1.0 };
        hits.insert(item.key, Hit { item, score: weight * score / best_keyword, cosine: None });
    }
    for (item, cosine) in by_meaning {
        if cosine >= floor || hits.contains_key(&item.key) {
            let hit = hits.entry(item.key).or_insert(Hit { item, score: 0.0, cosine: None });
            hit.score = (hit.score + meaning_weight * (cosine - worst_cosine) / (best_cosine - worst_cosine)).min(1.0);
            hit.cosine = Some(cosine);
        }
    }

    // A memory made from a lesson would only say the same again.
    let found: HashSet<i64> = hits.keys().copied().collect();
    let mut hits: Vec<Hit> =
        hits.into_values().rev().filter(|hit| hit.item.origin.is_none_or(|lesson| !found.contains(&lesson))).collect();
    for hit in hits.iter_mut().filter(|hit| hit.item.is_discredited() || hit.item.is_unhelpful()) {
        hit.score *= 0.5;
    }
    hits.sort_by(|a, b| b.score.total_cmp(&a.score));
    hits
}
