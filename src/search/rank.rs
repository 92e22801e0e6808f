//! Fuses the keyword and the vector ranking by adding their scaled scores, and drops what is unrelated.

use std::collections::HashSet;

use evolve_store::keyword::Fit;
use evolve_store::memory::{Item, Kind};

use super::Mode;
use super::model::Relevance;

/// With few candidates the worst one says nothing about what a poor match is.
const LEAST_SPREAD: f64 = 0.15;
/// What having all of a query's words is worth, as a cosine.
const COVERAGE_AS_COSINE: f64 = 0.2;
/// An item with this much of a query's words is about it, whatever the model thinks.
const TELLING_COVERAGE: f64 = 0.45;

pub struct Candidates {
    pub all: Vec<Candidate>,
    /// That of the last of the nearest vectors.
    pub poor_cosine: f64,
    /// The number of items that were searched.
    pub among: usize,
}

pub struct Candidate {
    pub item: Item,
    pub fit: Fit,
    /// `None` without a vector.
    pub cosine: Option<f64>,
}

pub struct Hit {
    pub item: Item,
    /// From 0 to 1, relative to the other candidates of the same search.
    pub score: f64,
    pub cosine: Option<f64>,
}

impl Candidates {
    /// Whether any of them is about the query. If none is, the search has no result.
    pub fn know_the_subject(&self, relevance: &Relevance) -> bool {
        let floor = relevance.beyond_chance(self.among);
        self.all.iter().any(|&Candidate { fit: Fit { coverage, .. }, cosine, .. }| {
            coverage >= TELLING_COVERAGE
                || cosine.map_or(coverage > 0.0, |cosine| cosine + COVERAGE_AS_COSINE * coverage >= floor)
        })
    }
}

pub fn fuse(found: Candidates, mode: Mode, relevance: &Relevance) -> Vec<Hit> {
    let Candidates { all: mut candidates, poor_cosine, .. } = found;
    candidates.retain(|Candidate { fit, cosine, .. }| {
        let by_words = fit.coverage > 0.0 && (mode != Mode::Semantic || cosine.is_none());
        by_words || cosine.is_some_and(|cosine| cosine >= relevance.related)
    });
    // A memory made from a lesson would only say the same again.
    let found: HashSet<_> = candidates.iter().map(|candidate| candidate.item.key).collect();
    candidates.retain(|candidate| candidate.item.origin.is_none_or(|lesson| !found.contains(&lesson)));

    let best_words = candidates.iter().map(|candidate| candidate.fit.score).fold(f64::MIN_POSITIVE, f64::max);
    let best_cosine = candidates.iter().filter_map(|candidate| candidate.cosine).fold(relevance.related, f64::max);
    let spread = (best_cosine - poor_cosine).max(LEAST_SPREAD);
    let hit = |Candidate { item, fit, cosine }| {
        let meaning_weight = match (mode, cosine, item.kind) {
            (_, None, _) => 0.0,
            (Mode::Semantic, ..) => 1.0,
            // A note's vector knows neither its date nor the notes around it, and its keywords do.
            (_, _, Kind::Note) => 0.3,
            _ => 0.5,
        };
        let meaning = cosine.map_or(0.0, |cosine| (1.0 - (best_cosine - cosine) / spread).max(0.0));
        let trust = if item.is_distrusted() { 0.5 } else { 1.0 };
        let score = trust * (meaning_weight * meaning + (1.0 - meaning_weight) * fit.score / best_words);
        Hit { item, score, cosine }
    };
    let mut hits: Vec<Hit> = candidates.into_iter().map(hit).collect();
    let nearness = |hit: &Hit| hit.cosine.unwrap_or(0.0);
    hits.sort_by(|a, b| {
        b.score.total_cmp(&a.score).then(nearness(b).total_cmp(&nearness(a))).then(b.item.key.cmp(&a.item.key))
    });
    hits
}
