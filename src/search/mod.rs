//! Finds items by keywords and by meaning. Both indexes can be deleted at any time and are rebuilt unasked.

mod backlog;
mod filter;
mod gather;
pub mod keyword;
mod kinship;
mod meaning;
mod model;
mod rank;
mod resident;
mod simd;
mod vectors;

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
use gather::Gathering;
use meaning::Meaning;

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
        let by_keyword = Gathering::by_keyword(cx.db, query.text, query.filter, wanted);
        (meaning.map(|thread| thread.join().unwrap_or_else(|panic| resume_unwind(panic))), by_keyword)
    });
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

    let (candidates, relevance) = (by_keyword?.and_by(meaning.as_ref())?, models.relevance(env));
    // Whether the subject is known does not depend on the filter, or a filter would cost results that pass it.
    let known_beyond_the_filter = || {
        let whole = Filter { workspaces: query.filter.workspaces.clone(), ..Filter::default() };
        let gather = || Gathering::by_keyword(cx.db, query.text, &whole, wanted)?.and_by(meaning.as_ref());
        anyhow::Ok(whole != *query.filter && gather()?.know_the_subject(&relevance))
    };
    let known = candidates.know_the_subject(&relevance) || known_beyond_the_filter()?;
    let mut hits = if known { rank::fuse(candidates, mode, &relevance) } else { Vec::new() };
    // Also when the model is missing. A single mode gives its own ranking and nothing else.
    if query.mode == Mode::Hybrid {
        in_one_snapshot(cx.db, || kinship::lift(cx.db, &mut hits))?;
    }
    hits.truncate(query.limit);
    in_one_snapshot(cx.db, || kinship::put_replacements_first(cx.db, &mut hits, query.filter))?;
    hits.truncate(query.limit);
    Ok(Results { hits, mode, notice })
}

/// Many small reads in one transaction see one state, and take SQLite's locks once.
fn in_one_snapshot<T>(db: &Connection, read: impl FnOnce() -> Result<T>) -> Result<T> {
    let _snapshot = db.is_autocommit().then(|| db.unchecked_transaction()).transpose()?;
    read()
}
