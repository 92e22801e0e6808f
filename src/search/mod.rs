//! Finds items by keywords and by meaning. Both indexes can be deleted at any time and are rebuilt unasked.

mod backlog;
mod filter;
pub mod keyword;
mod model;
mod rank;
mod vectors;

use anyhow::Result;

pub use backlog::{discard_vectors, embed_backlog, pending, tidy_vectors};
pub use filter::Filter;
pub use model::{Models, Patience};
pub use rank::Hit;
pub use vectors::foreign::read_foreign_table;

use crate::choice::choice;
use crate::env::Cx;
use crate::memory::Item;
use crate::text;
use vectors::Vectors;

choice!(Mode { Hybrid = "hybrid", Keyword = "keyword", Semantic = "semantic" });

/// Candidates taken from each index before they are fused.
const CANDIDATES: usize = 50;

pub struct Query<'a> {
    pub text: &'a str,
    pub filter: &'a Filter,
    pub mode: Mode,
    pub limit: usize,
}

pub struct Results {
    pub hits: Vec<Hit>,
    /// The mode that was really used.
    pub mode: Mode,
    /// Why meaning was not used, or not for everything.
    pub notice: Option<String>,
}

pub fn search(cx: Cx, models: &Models, query: &Query) -> Result<Results> {
    let wanted = CANDIDATES.max(2 * query.limit);
    let (mode, by_meaning, notice) = match (query.mode != Mode::Keyword).then(|| by_meaning(cx, models, query, wanted))
    {
        None => (Mode::Keyword, Vec::new(), None),
        Some(Ok(found)) => {
            let waiting = pending(cx.db)?;
            (
                query.mode,
                found,
                (waiting > 0).then(|| format!("{waiting} items are not embedded yet and are found by keyword only")),
            )
        }
        Some(Err(error)) => (Mode::Keyword, Vec::new(), Some(format!("searched by keyword only: {error:#}"))),
    };
    let mut by_keyword = keyword::search(cx.db, query.text, query.filter, wanted)?;
    if mode == Mode::Semantic {
        by_keyword.retain(|(item, _)| !item.embedded);
    }
    let mut hits = rank::fuse(by_keyword, by_meaning, mode, models.relevance(cx.env).related);
    hits.truncate(query.limit);
    Ok(Results { hits, mode, notice })
}

/// The nearest items that pass the filter, each with its cosine.
fn by_meaning(cx: Cx, models: &Models, query: &Query, wanted: usize) -> Result<Vec<(Item, f64)>> {
    let embedder = models.embedder(cx.env, models.patience)?;
    let vector = embedder.embed(&[text::clip(query.text, 2_000)])?.remove(0);
    // An attempt that meets a damaged index marks it, and the next one rebuilds it.
    let attempt = || nearest_items(cx, models, &vector, query.filter, wanted);
    attempt().or_else(|_| attempt())
}

fn nearest_items(cx: Cx, models: &Models, vector: &[f32], filter: &Filter, wanted: usize) -> Result<Vec<(Item, f64)>> {
    let vectors = Vectors::of(cx.env);
    backlog::top_up(cx.env, models)?;
    let mut fetch = wanted;
    loop {
        let nearest = vectors.nearest(vector, filter, fetch).inspect_err(|_| backlog::suspect_vectors(cx.db))?;
        let found = filter.items_with_vectors(cx.db, &nearest)?;
        // Status and the like change without the text, so only SQLite knows them. Ask for more until enough pass.
        if found.len() >= wanted || nearest.len() < fetch {
            return Ok(found);
        }
        fetch *= 8;
    }
}
