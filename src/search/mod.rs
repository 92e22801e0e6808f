//! Finds items by keywords and by meaning. Both indexes can be deleted at any time and are rebuilt unasked.

mod backlog;
mod filter;
pub mod keyword;
mod meaning;
mod model;
mod rank;
mod resident;
mod simd;
mod vectors;

use std::collections::HashSet;

use anyhow::Result;
use rusqlite::Connection;

pub use backlog::{discard_vectors, embed_backlog, pending, tidy_vectors};
pub use filter::Filter;
pub use model::{Models, Patience};
pub use rank::Hit;
pub use vectors::foreign::read_foreign_table;

use crate::choice::choice;
use crate::env::Cx;
use keyword::Lookup;
use meaning::Meaning;
use rank::{Candidate, Candidates};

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
    let (meaning, notice) = match (query.mode != Mode::Keyword).then(|| Meaning::of(cx, models, query.text)) {
        None => (None, None),
        Some(Ok(meaning)) => {
            let waiting = pending(cx.db)?;
            let notice = || format!("{waiting} items are not embedded yet and are found by keyword only");
            (Some(meaning), (waiting > 0).then(notice))
        }
        Some(Err(error)) => (None, Some(format!("searched by keyword only: {error:#}"))),
    };
    let mode = if meaning.is_some() { query.mode } else { Mode::Keyword };

    keyword::catch_up(cx.db)?;
    let candidates = in_one_snapshot(cx.db, || {
        let mut lookup = Lookup::new(cx.db, query.text, query.filter, wanted)?;
        let mut items = meaning.as_ref().map_or(Ok(Vec::new()), |meaning| meaning.nearest(cx, query.filter, wanted))?;
        let nearest: HashSet<i64> = items.iter().map(|item| item.key).collect();
        items.extend(lookup.candidates()?.into_iter().filter(|item| !nearest.contains(&item.key)));
        let cosines = meaning.as_ref().map_or(Ok(vec![None; items.len()]), |meaning| meaning.cosines(&items))?;
        let poor = cosines[..nearest.len()].last().copied().flatten().unwrap_or(0.0);
        let candidate = |(item, cosine)| Ok(Candidate { fit: lookup.fit(&item)?, item, cosine });
        let all = items.into_iter().zip(cosines).map(candidate).collect::<Result<_>>()?;
        Ok(Candidates { all, poor_cosine: poor, among: lookup.items })
    })?;
    let mut hits = rank::fuse(candidates, mode, models.relevance(cx.env));
    hits.truncate(query.limit);
    Ok(Results { hits, mode, notice })
}

/// Many small reads in one transaction see one state, and take SQLite's locks once.
fn in_one_snapshot<T>(db: &Connection, read: impl FnOnce() -> Result<T>) -> Result<T> {
    let _snapshot = db.is_autocommit().then(|| db.unchecked_transaction()).transpose()?;
    read()
}
