//! How alike a few items are in their words.

use std::collections::HashMap;

use anyhow::Result;
use rusqlite::Connection;

use super::profile::Profile;
use super::saturated;
use crate::ids::ItemKey;

/// The cosine of each of the others with `one`, from 0 to 1. Words that most of these items share count for little.
pub fn likeness(db: &Connection, one: ItemKey, others: &[ItemKey]) -> Result<Vec<f64>> {
    let own = Profile::stored(db, one)?;
    let others = others.iter().map(|key| Profile::stored(db, *key)).collect::<Result<Vec<_>>>()?;
    let mut holders: HashMap<[u8; 4], usize> = HashMap::new();
    for (hash, _) in others.iter().chain([&own]).flat_map(Profile::uses) {
        *holders.entry(hash).or_default() += 1;
    }
    let rarities: Vec<f64> =
        (0..=others.len() + 1).map(|held| ((others.len() + 2) as f64 / held as f64).ln()).collect();
    let product_and_square = |profile: &Profile| {
        profile.uses().fold((0.0, 0.0), |(product, square), (hash, used)| {
            let rarity = rarities[holders[&hash]];
            let value = rarity * saturated(used.weight());
            (product + value * rarity * saturated(own.use_of(hash).weight()), square + value * value)
        })
    };
    let (_, own_square) = product_and_square(&own);
    let cosine = |(product, square): (f64, f64)| product / (square * own_square).sqrt().max(f64::MIN_POSITIVE);
    Ok(others.iter().map(product_and_square).map(cosine).collect())
}
