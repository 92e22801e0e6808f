//! A process's copy of the vectors, at a byte a dimension.
//!
//! Scanning it is faster than LanceDB's fixed cost for a query, and it misses no neighbour as an ANN index does.
//! That stops paying for the [large](super::large) groups, which it leaves to the index.

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use evolve_embed::simd::{nearest_integer, step_for, vectorised};
use evolve_store::Filter;
use evolve_store::ids::WorkspaceId;
use evolve_store::memory::Kind;
use evolve_vectors::{Index, Near, Vectors};
use rayon::prelude::*;

use super::large::Indexed;
use super::vectors::Version;

/// A scan waits for memory, and each core fetches its own share. Fewer rows are not worth waking a thread.
const ROWS_A_THREAD: usize = 12_500;

#[derive(Default)]
pub struct Resident {
    version: Version,
    /// Vectors lie close together, so their distance from a typical one is what is worth the bits.
    centre: Vec<f32>,
    codes: Vec<i8>,
    rows: Vec<Row>,
    row_of: HashMap<u128, u32>,
    index: Option<Arc<Index>>,
}

struct Row {
    key: u128,
    workspace: WorkspaceId,
    kind: Kind,
    step: f32,
}

/// A query's vector in the form in which it is multiplied.
struct Probe {
    codes: Vec<i16>,
    step: f32,
    to_centre: f32,
}

impl Resident {
    pub fn is_at(&self, version: &Version) -> bool {
        self.version.epoch == version.epoch
            && self.version.batch >= version.batch
            && self.version.indexed == version.indexed
    }

    pub fn indexed(&self) -> &Indexed {
        &self.version.indexed
    }

    pub fn index(&self) -> Option<Arc<Index>> {
        self.index.clone()
    }

    /// Reads the batches that were written since the last time.
    pub fn advance(&mut self, vectors: &Vectors, to: Version) -> Result<()> {
        if self.version.epoch != to.epoch || self.version.indexed != to.indexed {
            *self = Self::default();
            self.index = to.indexed.is_in_use().then(|| vectors.open_index().map(Arc::new)).transpose()?;
        }
        vectors.read_after(self.version.batch, &to.indexed.omitted(), &mut |stored| self.extend(stored))?;
        self.version = to;
        Ok(())
    }

    pub fn has(&self, key: &str) -> bool {
        self.row(key).is_some()
    }

    fn row(&self, key: &str) -> Option<usize> {
        self.row_of.get(&u128::from_str_radix(key, 16).ok()?).map(|row| *row as usize)
    }

    pub fn extend(&mut self, stored: &[evolve_vectors::Row]) -> Result<()> {
        if let (true, Some(first)) = (self.rows.is_empty(), stored.first()) {
            let mean = |at: usize| stored.iter().map(|one| one.vector[at]).sum::<f32>() / stored.len() as f32;
            self.centre = (0..first.vector.len()).map(mean).collect();
        }
        let mut offset = self.centre.clone();
        for &evolve_vectors::Row { key, workspace, kind, vector } in stored {
            let (key, workspace) = (u128::from_str_radix(key, 16)?, WorkspaceId(workspace));
            let kind = Kind::parse(kind).context("a vector is of an unknown kind")?;
            self.check_width(vector)?;
            if self.row_of.contains_key(&key) {
                continue;
            }
            for ((offset, value), centre) in offset.iter_mut().zip(vector).zip(&self.centre) {
                *offset = value - centre;
            }
            let step = step_for(&offset, i8::MAX.into());
            self.codes.extend(offset.iter().map(|value| nearest_integer(value / step) as i8));
            self.row_of.insert(key, self.rows.len() as u32);
            self.rows.push(Row { key, workspace, kind, step });
        }
        Ok(())
    }

    pub fn check_width(&self, vector: &[f32]) -> Result<()> {
        ensure!(self.rows.is_empty() || vector.len() == self.centre.len(), "the model's vectors changed their length");
        Ok(())
    }

    fn probe(&self, vector: &[f32]) -> Result<Probe> {
        self.check_width(vector)?;
        // As fine as the sum of the products allows.
        let most = (i32::MAX / 128 / vector.len().max(1) as i32).min(i16::MAX.into());
        let step = step_for(vector, most);
        Ok(Probe {
            codes: vector.iter().map(|value| nearest_integer(value / step) as i16).collect(),
            to_centre: vector.iter().zip(&self.centre).map(|(value, centre)| value * centre).sum(),
            step,
        })
    }

    #[inline(always)]
    fn cosine(&self, probe: &Probe, at: usize) -> f32 {
        let codes = &self.codes[at * probe.codes.len()..][..probe.codes.len()];
        let product = |(own, asked): (&i8, &i16)| i32::from(*own).wrapping_mul(i32::from(*asked));
        let sum = codes.iter().zip(&probe.codes).map(product).fold(0, i32::wrapping_add);
        probe.to_centre + sum as f32 * probe.step * self.rows[at].step
    }

    /// The nearest vectors in the filter's workspaces and kinds, nearest first.
    pub fn nearest(&self, vector: &[f32], filter: &Filter, limit: usize) -> Result<Vec<Near>> {
        let probe = self.probe(vector)?;
        let scan = |(part, rows): (usize, &[Row])| self.scan(&probe, filter, part * ROWS_A_THREAD, rows, limit);
        let mut best: Vec<(f32, u128)> = if self.rows.len() <= ROWS_A_THREAD {
            scan((0, &self.rows))
        } else {
            self.rows.par_chunks(ROWS_A_THREAD).enumerate().flat_map_iter(scan).collect()
        };
        keep_the_best(&mut best, limit);
        Ok(best.into_iter().map(|(cosine, key)| (format!("{key:032x}"), cosine)).collect())
    }

    /// At least the `limit` nearest of these rows, the first of which is row `first`.
    fn scan(&self, probe: &Probe, filter: &Filter, first: usize, rows: &[Row], limit: usize) -> Vec<(f32, u128)> {
        let (mut best, mut bar) = (Vec::new(), f32::MIN);
        vectorised(
            #[inline(always)]
            || {
                for (at, row) in (first..).zip(rows) {
                    if filter.covers(row.workspace, row.kind)
                        && let cosine = self.cosine(probe, at)
                        && cosine >= bar
                    {
                        best.push((cosine, row.key));
                        if best.len() == 2 * limit {
                            bar = keep_the_best(&mut best, limit);
                        }
                    }
                }
            },
        );
        best
    }

    /// The cosine of each of these keys that has a vector.
    pub fn cosines<'a>(&self, vector: &[f32], keys: impl Iterator<Item = &'a str>) -> Result<Vec<Option<f64>>> {
        let probe = self.probe(vector)?;
        Ok(keys.map(|key| Some(self.cosine(&probe, self.row(key)?).into())).collect())
    }
}

/// Sorts and cuts the list, and returns its last cosine.
fn keep_the_best(best: &mut Vec<(f32, u128)>, limit: usize) -> f32 {
    best.sort_unstable_by(|a, b| b.0.total_cmp(&a.0).then(a.1.cmp(&b.1)));
    best.truncate(limit);
    best.last().map_or(f32::MIN, |last| last.0)
}

#[cfg(test)]
mod tests {
    use rand::prelude::*;

    use super::*;

    #[test]
    fn it_finds_what_an_exact_search_finds() -> Result<()> {
        let mut random = StdRng::seed_from_u64(1);
        let mut bunched = || {
            let vector: Vec<f32> = (0..96).map(|at| random.random_range(-1.0..1.0) + (at % 3) as f32).collect();
            let length = vector.iter().map(|value| value * value).sum::<f32>().sqrt();
            vector.iter().map(|value| value / length).collect::<Vec<f32>>()
        };
        let vectors: Vec<Vec<f32>> = (0..2 * ROWS_A_THREAD + 7).map(|_| bunched()).collect();
        let keys: Vec<String> = (0..vectors.len()).map(|key| format!("{key:x}")).collect();
        let row = |at: usize| evolve_vectors::Row {
            key: &keys[at],
            workspace: at as i64 % 2,
            kind: "note",
            vector: &vectors[at],
        };
        let stored: Vec<_> = (0..vectors.len()).map(row).collect();
        let mut resident = Resident::default();
        stored.chunks(300).chain([&stored[..9]]).try_for_each(|some| resident.extend(some))?;

        let mut shared = 0;
        for query in (0..20).map(|_| bunched()) {
            let cosine = |key: usize| vectors[key].iter().zip(&query).map(|(a, b)| a * b).sum::<f32>();
            let mut exact: Vec<usize> = (1..vectors.len()).step_by(2).collect();
            exact.sort_by(|a, b| cosine(*b).total_cmp(&cosine(*a)));
            let found =
                resident.nearest(&query, &Filter { workspaces: vec![WorkspaceId(1)], ..Filter::default() }, 10)?;
            shared +=
                exact[..10].iter().filter(|key| found.iter().any(|(own, _)| *own == format!("{key:032x}"))).count();
            let own = resident.cosines(&query, ["7", "ffff"].into_iter())?;
            assert!(own[0].is_some_and(|own| (own - f64::from(cosine(7))).abs() < 2e-3) && own[1].is_none());
        }
        assert!(shared >= 195, "{shared} of 200");
        Ok(())
    }
}
