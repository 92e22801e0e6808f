//! Reads another program's LanceDB table.

use std::path::Path;

use anyhow::Result;
use futures::TryStreamExt;
use lancedb::arrow::arrow::json::ArrayWriter;
use serde_json::Value;

use super::wait_for;

/// Each row as an object of those `columns` that the table has.
///
/// It opens the dataset itself and no connection to its database, so that nothing there is ever written.
pub fn read_foreign_table(table: &Path, columns: &[&str]) -> Result<Vec<Value>> {
    let folder = table.canonicalize()?;
    wait_for(async {
        let dataset = lance::Dataset::open(&folder.to_string_lossy()).await?;
        let present: Vec<&str> =
            columns.iter().copied().filter(|name| dataset.schema().field(name).is_some()).collect();
        let mut batches = dataset.scan().project(&present)?.try_into_stream().await?;
        let mut json = ArrayWriter::new(Vec::new());
        while let Some(batch) = batches.try_next().await? {
            json.write(&batch)?;
        }
        json.finish()?;
        Ok(serde_json::from_slice(&json.into_inner())?)
    })
}
