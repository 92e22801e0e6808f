//! The configured model's table of vectors. Callers hold the `vectors` lock to write.

use evolve_base::text;
use evolve_store::Store;
use evolve_store::memory::Item;
use evolve_vectors::{Row, Vectors};

use super::large::Indexed;

/// How far the table has come. The epoch changes when it is started afresh.
#[derive(Debug, Default)]
pub struct Version {
    pub epoch: Option<String>,
    pub batch: i64,
    pub indexed: Indexed,
}

pub fn table(store: &Store) -> Vectors {
    let embedding = &store.config().embedding;
    let model = text::key_of(&[
        embedding.provider.as_str(),
        &embedding.model,
        embedding.base_url.as_deref().unwrap_or_default(),
    ]);
    Vectors { folder: store.home.path("vectors"), name: format!("model_{}", &model[..12]) }
}

pub fn rows<'a>(items: &'a [Item], vectors: &'a [Vec<f32>]) -> Vec<Row<'a>> {
    let row = |(item, vector): (&'a Item, &'a Vec<f32>)| Row {
        key: &item.vector_key,
        workspace: item.workspace.0,
        kind: item.kind.as_str(),
        vector,
    };
    items.iter().zip(vectors).map(row).collect()
}
