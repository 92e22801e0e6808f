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
use std::panic::resume_unwind;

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
    keyword::catch_up(cx.db)?;
    let env = cx.env;
    // The query is embedded while its words are looked up.
    let (meaning, by_keyword) = std::thread::scope(|scope| {
        let meaning = (query.mode != Mode::Keyword).then(|| scope.spawn(|| Meaning::of(env, models, query.text)));
        let by_keyword = in_one_snapshot(cx.db, || {
            let mut lookup = Lookup::new(cx.db, query.text, query.filter, wanted)?;
            let items = lookup.candidates()?;
            let fits = items.iter().map(|item| lookup.fit(item)).collect::<Result<Vec<_>>>()?;
            Ok((lookup, items, fits))
        });
        (meaning.map(|thread| thread.join().unwrap_or_else(|panic| resume_unwind(panic))), by_keyword)
    });
    let (mut lookup, mut items, mut fits) = by_keyword?;
    let (meaning, notice) = match meaning.map(|meaning| meaning?.caught_up(cx, models)) {
        None => (None, None),
        Some(Ok(meaning)) => {
            let waiting = meaning.waiting;
            let notice = || format!("{waiting} items are not embedded yet and are found by keyword only");
            (Some(meaning), (waiting > 0).then(notice))
        }
        Some(Err(error)) => (None, Some(format!("searched by keyword only: {error:#}"))),
    };
    let mode = if meaning.is_some() { query.mode } else { Mode::Keyword };

    let (mut cosines, mut poor_cosine) = (vec![None; items.len()], 0.0);
    if let Some(meaning) = &meaning {
        in_one_snapshot(cx.db, || {
            let nearest = meaning.nearest(cx, query.filter, wanted)?;
            let farthest = &nearest[nearest.len().saturating_sub(1)..];
            poor_cosine = meaning.cosines(farthest)?.pop().flatten().unwrap_or(0.0);
            let known: HashSet<i64> = items.iter().map(|item| item.key).collect();
            for item in nearest.into_iter().filter(|item| !known.contains(&item.key)) {
                fits.push(lookup.fit(&item)?);
                items.push(item);
            }
            Ok(())
        })?;
        cosines = meaning.cosines(&items)?;
    }
    let candidate = |((item, fit), cosine)| Candidate { item, fit, cosine };
    let all = items.into_iter().zip(fits).zip(cosines).map(candidate).collect();
    let candidates = Candidates { all, poor_cosine, among: lookup.items };
    let mut hits = rank::fuse(candidates, mode, models.relevance(cx.env));
    hits.truncate(query.limit);
    Ok(Results { hits, mode, notice })
}

/// Many small reads in one transaction see one state, and take SQLite's locks once.
fn in_one_snapshot<T>(db: &Connection, read: impl FnOnce() -> Result<T>) -> Result<T> {
    let _snapshot = db.is_autocommit().then(|| db.unchecked_transaction()).transpose()?;
    read()
}
