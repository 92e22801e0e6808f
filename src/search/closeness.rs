//! Whether two short texts say the same, by their meaning.

use std::collections::HashMap;

use evolve_store::Store;

use super::model::{Models, Patience};

/// The last of a list that are embedded. Any earlier ones are close to nothing.
const MOST_TEXTS: usize = 400;

pub struct Closeness {
    vectors: Vec<Vec<f32>>,
    /// For each text, which vector is its own.
    places: Vec<Option<usize>>,
    least: f64,
}

impl Closeness {
    /// It starts no download. Without a model, no two texts are close.
    pub fn of(store: &Store, models: &Models, texts: &[&str]) -> Self {
        let (mut distinct, mut places) = (Vec::new(), HashMap::new());
        for text in texts.iter().rev().filter(|text| !text.is_empty()) {
            if distinct.len() < MOST_TEXTS && !places.contains_key(text) {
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
            least: models.relevance(store).same,
        }
    }

    /// By their positions in the list.
    pub fn say_the_same(&self, a: usize, b: usize) -> bool {
        let vector = |at: usize| self.vectors.get(self.places[at]?);
        let cosine = |(a, b): (&Vec<f32>, &Vec<f32>)| a.iter().zip(b).map(|(a, b)| a * b).sum::<f32>();
        vector(a).zip(vector(b)).is_some_and(|pair| f64::from(cosine(pair)) >= self.least)
    }
}
