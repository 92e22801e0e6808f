//! Whether two short texts say the same, by their meaning.

use std::collections::HashMap;

use evolve_learn::owner::{self, Nearness};
use evolve_store::Store;

use super::model::{Models, Patience};

/// How many texts are embedded from the start of a list, and in all. The rest are taken from its end.
const MOST_TEXTS: (usize, usize) = (150, 500);
/// Within one language, two rules that differ in a single word reach 0.9.
const SAME: f64 = 0.92;

pub struct Closeness<'a> {
    texts: &'a [&'a str],
    vectors: Vec<Vec<f32>>,
    /// For each text, which vector is its own.
    places: Vec<Option<usize>>,
    translated: f64,
}

impl<'a> Closeness<'a> {
    /// It starts no download. Without a model, no two texts are close.
    pub fn of(store: &Store, models: &Models, texts: &'a [&'a str]) -> Self {
        let (mut distinct, mut places) = (Vec::new(), HashMap::new());
        for text in texts.iter().take(MOST_TEXTS.0).chain(texts.iter().rev()).filter(|text| !text.is_empty()) {
            if distinct.len() < MOST_TEXTS.1 && !places.contains_key(text) {
                places.insert(text, distinct.len());
                distinct.push((*text).to_owned());
            }
        }
        let embed = || {
            let embedder = models.embedder(store, Patience::Hurry)?;
            distinct.chunks(32).map(|some| embedder.embed(some)).collect::<anyhow::Result<Vec<_>>>()
        };
        Self {
            vectors: if distinct.len() > 1 { embed().unwrap_or_default().concat() } else { Vec::new() },
            places: texts.iter().map(|text| places.get(text).copied()).collect(),
            translated: models.relevance(store).translated,
            texts,
        }
    }

    /// By their positions in the list.
    pub fn between(&self, a: usize, b: usize) -> Nearness {
        let vector = |at: usize| self.vectors.get(self.places[at]?);
        let cosine = |(a, b): (&Vec<f32>, &Vec<f32>)| a.iter().zip(b).map(|(a, b)| a * b).sum::<f32>();
        match vector(a).zip(vector(b)).map_or(0.0, |pair| f64::from(cosine(pair))) {
            cosine if cosine < self.translated => Nearness::Far,
            cosine if cosine >= SAME || owner::is_a_translation(self.texts[a], self.texts[b]) => Nearness::Same,
            _ => Nearness::Near,
        }
    }
}
