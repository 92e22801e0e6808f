//! A LanceDB table of vectors, behind a few blocking functions. Only this crate names LanceDB and Arrow.

mod by_key;
mod foreign;
mod index;

use std::panic::AssertUnwindSafe;
use std::path::PathBuf;
use std::sync::{Arc, LazyLock};

use anyhow::{Context, Result, anyhow};
use arrow_array::cast::AsArray;
use arrow_array::types::{Float32Type, Int64Type};
use arrow_array::{ArrayRef, FixedSizeListArray, Int64Array, RecordBatch, StringArray};
use futures::{FutureExt, TryStreamExt};
use lancedb::Table;
use lancedb::query::{ExecutableQuery, QueryBase, Select};
use lancedb::table::{CompactionOptions, OptimizeAction};
use tokio::runtime::{Builder, Runtime};

pub use foreign::read_foreign_table;
pub use index::{Index, Near};

/// Compaction leaves fragments of this size alone, so its cost does not grow with the table.
const FRAGMENT_ROWS: usize = 8_192;

pub struct Row<'a> {
    /// A hash, never a user's text.
    pub key: &'a str,
    pub workspace: i64,
    pub kind: &'a str,
    pub vector: &'a [f32],
}

/// The rows of these workspaces and kinds, up to a batch.
#[derive(Default)]
pub struct Omitted<'a> {
    pub until: i64,
    pub groups: Vec<(i64, &'a str)>,
}

/// Callers take turns to write.
pub struct Vectors {
    pub folder: PathBuf,
    pub name: String,
}

impl Vectors {
    pub fn exists(&self) -> bool {
        self.folder.join(format!("{}.lance", self.name)).is_dir()
    }

    fn by_key_path(&self) -> PathBuf {
        self.folder.join(format!("{}.sqlite", self.name))
    }

    async fn connect(&self) -> Result<lancedb::Connection> {
        Ok(lancedb::connect(&self.folder.to_string_lossy()).execute().await?)
    }

    /// Opened anew each time, so that it is the latest version whoever wrote it.
    async fn open(&self) -> Result<Table> {
        Ok(self.connect().await?.open_table(&self.name).execute().await?)
    }

    pub fn add(&self, batch: i64, rows: &[Row]) -> Result<()> {
        let width = rows.first().map_or(0, |row| row.vector.len()) as i32;
        let vectors = rows.iter().map(|row| Some(row.vector.iter().copied().map(Some)));
        let batch = RecordBatch::try_from_iter([
            ("key", Arc::new(StringArray::from_iter_values(rows.iter().map(|row| row.key))) as ArrayRef),
            ("workspace", Arc::new(Int64Array::from_iter_values(rows.iter().map(|row| row.workspace)))),
            ("kind", Arc::new(StringArray::from_iter_values(rows.iter().map(|row| row.kind)))),
            ("batch", Arc::new(Int64Array::from_value(batch, rows.len()))),
            ("vector", Arc::new(FixedSizeListArray::from_iter_primitive::<Float32Type, _, _>(vectors, width))),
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

    /// Hands over the rows of the later batches, some at a time.
    pub fn read_after(&self, batch: i64, omitted: &Omitted, take: &mut dyn FnMut(&[Row]) -> Result<()>) -> Result<()> {
        if !self.exists() {
            return Ok(());
        }
        let groups = omitted.groups.iter().filter(|_| batch < omitted.until);
        let outside = groups.map(|(workspace, kind)| {
            format!("(batch > {} OR workspace != {workspace} OR kind != '{kind}')", omitted.until)
        });
        let conditions: Vec<String> =
            (batch > 0).then(|| format!("batch > {batch}")).into_iter().chain(outside).collect();
        let mut attempt = || {
            wait_for(async {
                let mut query = self.open().await?.query();
                if !conditions.is_empty() {
                    query = query.only_if(conditions.join(" AND "));
                }
                let mut stream = query.execute().await?;
                while let Some(rows) = stream.try_next().await? {
                    take(&stored_in(&rows).context("its columns are not the expected ones")?)?;
                }
                Ok(())
            })
        };
        // The version that was opened may be pruned while it is read.
        attempt().or_else(|_| attempt()).context("the vector index is unreadable and will be rebuilt")
    }

    /// Those of the keys that are stored.
    pub fn keys_among(&self, wanted: &[&str]) -> Result<Vec<String>> {
        if !self.exists() {
            return Ok(Vec::new());
        }
        wait_for(async {
            let query = self.open().await?.query().select(Select::columns(&["key"]));
            let query = query.only_if(format!("key IN ({})", quoted(wanted.iter().copied())));
            Ok(keys_in(&query.execute().await?.try_collect::<Vec<RecordBatch>>().await?).collect())
        })
    }

    /// Hands over every key, some at a time.
    pub fn each_key(&self, take: &mut dyn FnMut(Vec<String>) -> Result<()>) -> Result<()> {
        wait_for(async {
            let mut stream = self.open().await?.query().select(Select::columns(&["key"])).execute().await?;
            while let Some(rows) = stream.try_next().await? {
                take(keys_in(&[rows]).collect())?;
            }
            Ok(())
        })
    }

    /// Removes the given keys, merges small fragments and drops every older version.
    pub fn compact_without(&self, keys: &[String]) -> Result<()> {
        if !keys.is_empty() && self.by_key_path().exists() {
            by_key::ByKey::open(&self.by_key_path())?.remove(keys)?;
        }
        wait_for(async {
            let table = self.open().await?;
            for some in keys.chunks(1_000) {
                table.delete(&format!("key IN ({})", quoted(some.iter().map(String::as_str)))).await?;
            }
            let options = CompactionOptions {
                target_rows_per_fragment: FRAGMENT_ROWS,
                materialize_deletions_threshold: 0.0,
                ..CompactionOptions::default()
            };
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
    static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| {
        // LanceDB's query planner recurses deeply.
        let mut builder = Builder::new_multi_thread();
        builder.worker_threads(2).thread_stack_size(8 << 20).enable_all().build().expect("the system can start threads")
    });
    RUNTIME
        .block_on(AssertUnwindSafe(work).catch_unwind())
        .unwrap_or_else(|_| Err(anyhow!("LanceDB met a damaged file")))
}

fn stored_in(rows: &RecordBatch) -> Option<Vec<Row<'_>>> {
    let column = |name| rows.column_by_name(name);
    let (keys, kinds) = (column("key")?.as_string_opt::<i32>()?, column("kind")?.as_string_opt::<i32>()?);
    let workspaces = column("workspace")?.as_primitive_opt::<Int64Type>()?;

    let row =
        |(at, vector)| Row { key: keys.value(at), workspace: workspaces.value(at), kind: kinds.value(at), vector };
    Some(vectors_in(rows)?.enumerate().map(row).collect())
}

fn vectors_in(rows: &RecordBatch) -> Option<impl Iterator<Item = &[f32]>> {
    let vectors = rows.column_by_name("vector")?.as_fixed_size_list_opt()?;
    let values = vectors.values().as_primitive_opt::<Float32Type>()?.values();
    Some(values.chunks_exact(vectors.value_length() as usize).take(rows.num_rows()))
}

fn keys_in(batches: &[RecordBatch]) -> impl Iterator<Item = String> {
    let columns = batches.iter().filter_map(|batch| batch.column_by_name("key"));
    columns.flat_map(|column| column.as_string::<i32>().iter().flatten().map(str::to_owned))
}

/// Only hashes and fixed words come here, never a user's text.
fn quoted<'a>(words: impl Iterator<Item = &'a str>) -> String {
    words.map(|word| format!("'{word}'")).collect::<Vec<_>>().join(", ")
}
