//! The LanceDB table: keys, two filter columns and vectors. Only this module names LanceDB and Arrow.

pub mod foreign;

use std::panic::AssertUnwindSafe;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow};
use arrow_array::cast::AsArray;
use arrow_array::types::Float32Type;
use arrow_array::{ArrayRef, FixedSizeListArray, Int64Array, RecordBatch, StringArray};
use futures::{FutureExt, TryStreamExt};
use lancedb::query::{ExecutableQuery, QueryBase, Select};
use lancedb::table::{CompactionOptions, OptimizeAction};
use lancedb::{DistanceType, Table};

use super::Filter;
use crate::env::Env;
use crate::memory::Item;
use crate::{net, text};

/// The configured model's table. Callers hold the `vectors` lock to write.
pub struct Vectors {
    pub folder: PathBuf,
    pub name: String,
}

impl Vectors {
    pub fn of(env: &Env) -> Self {
        let embedding = &env.config().embedding;
        let model = text::key_of(&[
            embedding.provider.as_str(),
            &embedding.model,
            embedding.base_url.as_deref().unwrap_or_default(),
        ]);
        Self { folder: env.home.path("vectors"), name: format!("model_{}", &model[..12]) }
    }

    pub fn exists(&self) -> bool {
        self.folder.join(format!("{}.lance", self.name)).is_dir()
    }

    async fn connect(&self) -> Result<lancedb::Connection> {
        Ok(lancedb::connect(&self.folder.to_string_lossy()).execute().await?)
    }

    /// Opened anew each time, so that it is the latest version whoever wrote it.
    async fn open(&self) -> Result<Table> {
        Ok(self.connect().await?.open_table(&self.name).execute().await?)
    }

    pub fn add(&self, items: &[Item], vectors: &[Vec<f32>]) -> Result<()> {
        let width = vectors.first().map_or(0, Vec::len) as i32;
        let rows = vectors.iter().map(|vector| Some(vector.iter().copied().map(Some)));
        let batch = RecordBatch::try_from_iter([
            ("key", Arc::new(StringArray::from_iter_values(items.iter().map(|item| &item.vector_key))) as ArrayRef),
            ("workspace", Arc::new(Int64Array::from_iter_values(items.iter().map(|item| item.workspace)))),
            ("kind", Arc::new(StringArray::from_iter_values(items.iter().map(|item| item.kind.as_str())))),
            ("vector", Arc::new(FixedSizeListArray::from_iter_primitive::<Float32Type, _, _>(rows, width))),
        ])?;
        wait_for(async {
            if self.exists() {
                self.open().await?.add(batch).execute().await?;
            } else {
                self.connect().await?.create_table(&self.name, batch).execute().await?;
            }
            Ok(())
        })
    }

    /// The keys of the nearest vectors with their cosines, nearest first.
    pub fn nearest(&self, vector: &[f32], filter: &Filter, limit: usize) -> Result<Vec<(String, f64)>> {
        if !self.exists() {
            return Ok(Vec::new());
        }
        let mut condition =
            format!("workspace IN ({})", filter.workspaces.iter().map(i64::to_string).collect::<Vec<_>>().join(", "));
        if !filter.kinds.is_empty() {
            condition += &format!(" AND kind IN ({})", quoted(filter.kinds.iter().map(|kind| kind.as_str())));
        }
        let attempt = || {
            wait_for(async {
                let query = self.open().await?.query().nearest_to(vector)?.distance_type(DistanceType::Dot);
                let query = query.only_if(&condition).select(Select::columns(&["key", "_distance"])).limit(limit);
                anyhow::Ok(query.execute().await?.try_collect::<Vec<RecordBatch>>().await?)
            })
        };
        // The version that was opened may be pruned while it is read.
        let batches = attempt().or_else(|_| attempt()).context("the vector index is unreadable and will be rebuilt")?;
        let distances = batches
            .iter()
            .filter_map(|batch| batch.column_by_name("_distance"))
            .flat_map(|column| column.as_primitive::<Float32Type>().values());
        Ok(keys_in(&batches).zip(distances.map(|distance| 1.0 - f64::from(*distance))).collect())
    }

    /// The keys that are stored: all of them, or those among `wanted`.
    pub fn keys(&self, wanted: Option<&[&str]>) -> Result<Vec<String>> {
        if !self.exists() {
            return Ok(Vec::new());
        }
        wait_for(async {
            let mut query = self.open().await?.query().select(Select::columns(&["key"]));
            if let Some(wanted) = wanted {
                query = query.only_if(format!("key IN ({})", quoted(wanted.iter().copied())));
            }
            Ok(keys_in(&query.execute().await?.try_collect::<Vec<RecordBatch>>().await?).collect())
        })
    }

    /// Removes the given keys, merges small fragments and drops every older version.
    pub fn compact_without(&self, keys: &[String]) -> Result<()> {
        wait_for(async {
            let table = self.open().await?;
            for some in keys.chunks(1_000) {
                table.delete(&format!("key IN ({})", quoted(some.iter().map(String::as_str)))).await?;
            }
            let options = CompactionOptions { materialize_deletions_threshold: 0.0, ..CompactionOptions::default() };
            table.optimize(OptimizeAction::Compact { options, remap_options: None }).await?;
            let older_than = Some(chrono::TimeDelta::zero());
            table
                .optimize(OptimizeAction::Prune {
                    older_than,
                    delete_unverified: Some(true),
                    error_if_tagged_old_versions: None,
                })
                .await?;
            Ok(())
        })
    }
}

/// LanceDB panics on some damaged files, and a damaged index must only cost a rebuild.
fn wait_for<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    net::block_on(AssertUnwindSafe(work).catch_unwind()).unwrap_or_else(|_| Err(anyhow!("LanceDB met a damaged file")))
}

fn keys_in(batches: &[RecordBatch]) -> impl Iterator<Item = String> {
    let columns = batches.iter().filter_map(|batch| batch.column_by_name("key"));
    columns.flat_map(|column| column.as_string::<i32>().iter().flatten().map(str::to_owned))
}

/// Only hashes and fixed words come here, never a user's text.
fn quoted<'a>(words: impl Iterator<Item = &'a str>) -> String {
    words.map(|word| format!("'{word}'")).collect::<Vec<_>>().join(", ")
}
