//! LanceDB's own index, for a table that is too large to copy and scan.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError, RwLock};

use anyhow::{Context, Result};
use arrow_array::RecordBatch;
use arrow_array::cast::AsArray;
use arrow_array::types::UInt64Type;
use futures::TryStreamExt;
use lancedb::index::vector::IvfRqIndexBuilder;
use lancedb::query::{ExecutableQuery, QueryBase, Select};
use lancedb::table::{OptimizeAction, OptimizeOptions};
use lancedb::{DistanceType, Session, Table};

use super::by_key::{self, ByKey};
use super::{Omitted, Vectors, wait_for};

const ROWS_A_PARTITION: usize = 2_000;
/// How many of the partitions a search reads.
const PROBES: usize = 40;
/// Enough for the index of a million rows. A larger one is read again as needed.
const INDEX_CACHE_BYTES: usize = 128 << 20;
const METADATA_CACHE_BYTES: usize = 16 << 20;

/// One version of the table, open for searching.
pub struct Index {
    table: Table,
    /// The index answers with a fragment and a place in it. These are each fragment's keys.
    keys: RwLock<HashMap<u32, Vec<i64>>>,
    by_key: Mutex<ByKey>,
}

/// A key, and the cosine of its stored vector with the query's.
pub type Near = (String, f32);

impl Vectors {
    pub fn count(&self) -> Result<usize> {
        if self.exists() { wait_for(async { Ok(self.open().await?.count_rows(None).await?) }) } else { Ok(0) }
    }

    /// Comes before the index takes in the batches after this one.
    pub fn prepare_index(&self, batch: i64) -> Result<()> {
        let mut by_key = ByKey::open(&self.by_key_path())?;
        self.read_after(batch, &Omitted::default(), &mut |rows| by_key.add(rows))?;
        by_key.settle()
    }

    /// Replaces any earlier index. It takes a minute or two for a million rows.
    pub fn train_index(&self) -> Result<()> {
        wait_for(async {
            let table = self.open().await?;
            // One bit a dimension only picks the candidates, whose own vectors then rank them.
            let by_vector = IvfRqIndexBuilder::default()
                .distance_type(DistanceType::L2)
                .num_partitions(table.count_rows(None).await?.div_ceil(ROWS_A_PARTITION) as u32)
                .num_bits(1)
                .sample_rate(64)
                .max_iterations(12);
            table.create_index(&["vector"], lancedb::index::Index::IvfRq(by_vector)).execute().await?;
            Ok(table.create_index(&["key"], lancedb::index::Index::BTree(Default::default())).execute().await?)
        })
    }

    /// Adds the rows that came after the index was made.
    pub fn extend_index(&self) -> Result<()> {
        wait_for(async {
            Ok(self.open().await?.optimize(OptimizeAction::Index(OptimizeOptions::merge(1))).await.map(drop)?)
        })
    }

    pub fn open_index(&self) -> Result<Index> {
        anyhow::ensure!(self.by_key_path().exists(), "a part of the vector index is gone");
        let table = wait_for(async {
            let session = Arc::new(Session::new(INDEX_CACHE_BYTES, METADATA_CACHE_BYTES, Arc::default()));
            let connection = lancedb::connect(&self.folder.to_string_lossy()).session(session).execute().await?;
            Ok(connection.open_table(&self.name).execute().await?)
        })?;

        Ok(Index { keys: RwLock::new(keys_of(&table)?), table, by_key: Mutex::new(ByKey::open(&self.by_key_path())?) })
    }
}

impl Index {
    /// About the nearest of the indexed rows, in no order.
    pub fn nearest(&self, vector: &[f32], limit: usize) -> Result<Vec<Near>> {
        let query = self.table.query().nearest_to(vector)?.nprobes(PROBES)?.limit(limit).fast_search();
        let query = query.select(Select::columns(&["_distance"])).with_row_id();
        let keys = self.keys.read().unwrap_or_else(PoisonError::into_inner);
        let found: Vec<RecordBatch> = wait_for(async { Ok(query.execute().await?.try_collect().await?) })?;
        let shorts = found
            .iter()
            .flat_map(places_in)
            .flatten()
            .filter_map(|(fragment, place)| keys.get(&fragment)?.get(place).copied());
        self.by_key.lock().unwrap_or_else(PoisonError::into_inner).cosines(vector, shorts)
    }

    /// Those of the keys that it has.
    pub fn cosines(&self, vector: &[f32], keys: &[&str]) -> Result<Vec<Near>> {
        self.by_key
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .cosines(vector, keys.iter().map(|key| by_key::short(key)))
    }

    /// A compaction moves rows, and removes the files of the version that was open.
    pub fn follow(&self) -> Result<()> {
        let mut keys = self.keys.write().unwrap_or_else(PoisonError::into_inner);
        wait_for(async { Ok(self.table.checkout_latest().await?) })?;
        keys_of(&self.table).map(|now| *keys = now)
    }
}

fn places_in(rows: &RecordBatch) -> Option<impl Iterator<Item = (u32, usize)>> {
    let ids = rows.column_by_name("_rowid")?.as_primitive_opt::<UInt64Type>()?.values();
    Some(ids.iter().map(|id| ((id >> 32) as u32, *id as u32 as usize)))
}

fn keys_of(table: &Table) -> Result<HashMap<u32, Vec<i64>>> {
    wait_for(async {
        let (mut stream, mut all) =
            (table.query().select(Select::columns(&["key"])).with_row_id().execute().await?, HashMap::new());
        while let Some(rows) = stream.try_next().await? {
            let keys = rows.column_by_name("key").and_then(|keys| keys.as_string_opt::<i32>());
            let (keys, places) = keys.zip(places_in(&rows)).context("its columns are not the expected ones")?;
            for (key, (fragment, place)) in keys.iter().zip(places) {
                let own: &mut Vec<i64> = all.entry(fragment).or_default();
                own.resize(own.len().max(place + 1), 0);
                own[place] = by_key::short(key.unwrap_or_default());
            }
        }
        Ok(all)
    })
}
