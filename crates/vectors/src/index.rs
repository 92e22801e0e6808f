//! LanceDB's own index, for a table that is too large to copy and scan.

use std::sync::Arc;

use anyhow::{Context, Result};
use futures::TryStreamExt;
use lancedb::index::vector::IvfRqIndexBuilder;
use lancedb::query::{ExecutableQuery, QueryBase, Select};
use lancedb::table::{OptimizeAction, OptimizeOptions};
use lancedb::{DistanceType, Session, Table};

use super::{Vectors, keys_in, quoted, vectors_in, wait_for};

const ROWS_A_PARTITION: usize = 2_000;
/// How many of the partitions a search reads.
const PROBES: usize = 48;
/// Enough for the index of a million rows. A larger one is read again as needed.
const INDEX_CACHE_BYTES: usize = 128 << 20;
const METADATA_CACHE_BYTES: usize = 16 << 20;

/// One version of the table, open for searching.
pub struct Index(Table);

/// A key, and the cosine of its stored vector with the query's.
pub type Near = (String, f32);

impl Vectors {
    pub fn count(&self) -> Result<usize> {
        if self.exists() { wait_for(async { Ok(self.open().await?.count_rows(None).await?) }) } else { Ok(0) }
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
        wait_for(async {
            let session = Arc::new(Session::new(INDEX_CACHE_BYTES, METADATA_CACHE_BYTES, Arc::default()));
            let connection = lancedb::connect(&self.folder.to_string_lossy()).session(session).execute().await?;
            Ok(Index(connection.open_table(&self.name).execute().await?))
        })
    }
}

impl Index {
    /// About the nearest of the indexed rows, in no order.
    pub fn nearest(&self, vector: &[f32], limit: usize) -> Result<Vec<Near>> {
        let query = self.0.query().nearest_to(vector)?.nprobes(PROBES)?.limit(limit);
        measured(query.fast_search(), vector)
    }

    /// Those of the keys that it has.
    pub fn cosines(&self, vector: &[f32], keys: &[&str]) -> Result<Vec<Near>> {
        measured(self.0.query().only_if(format!("key IN ({})", quoted(keys.iter().copied()))), vector)
    }

    /// A compaction removes the files of the version that was open.
    pub fn follow(&self) -> Result<()> {
        wait_for(async { Ok(self.0.checkout_latest().await?) })
    }
}

fn measured(query: impl QueryBase + ExecutableQuery, asked: &[f32]) -> Result<Vec<Near>> {
    wait_for(async {
        let (mut stream, mut found) = (query.select(Select::columns(&["key", "vector"])).execute().await?, Vec::new());
        while let Some(rows) = stream.try_next().await? {
            let vectors = vectors_in(&rows).context("its columns are not the expected ones")?;
            let cosines = vectors.map(|own| own.iter().zip(asked).map(|(a, b)| a * b).sum());
            found.extend(keys_in(std::slice::from_ref(&rows)).zip(cosines));
        }
        Ok(found)
    })
}
