//! Finds items by keywords and by meaning. Both indexes can be deleted at any time and are rebuilt unasked.

mod backlog;
mod closeness;
mod gather;
mod kinship;
mod large;
mod meaning;
mod model;
mod rank;
mod resident;
mod vectors;

use std::panic::resume_unwind;

use anyhow::Result;
use evolve_base::choice::choice;
use evolve_store::database::Sql;
use evolve_store::{Cx, Filter, keyword};

pub use backlog::{discard_vectors, embed_backlog, tidy_vectors};
pub use closeness::Closeness;
pub use large::keep_index_up;
pub use model::{Models, Patience};
pub use rank::Hit;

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
    let store = cx.store;
    // The query is embedded while its words are looked up.
    let (meaning, by_keyword) = std::thread::scope(|scope| {
        let meaning = (query.mode != Mode::Keyword).then(|| {
            scope.spawn(|| {
                Meaning::of(store, models, query.text).map(|meaning| meaning.looking_ahead(query.filter, wanted))
            })
        });
        let by_keyword = Gathering::by_keyword(cx.db, query.text, query.filter, wanted);
        (meaning.map(|thread| thread.join().unwrap_or_else(|panic| resume_unwind(panic))), by_keyword)
    });
    let (meaning, notice) = match meaning.map(|meaning| meaning?.caught_up(cx, models, query.filter)) {
        None => (None, None),
        Some(Ok(meaning)) => {
            let waiting = meaning.waiting;
            let notice = || format!("{waiting} items are not embedded yet and are found by keyword only");
            (Some(meaning), (waiting > 0).then(notice))
        }
        Some(Err(error)) => (None, Some(format!("searched by keyword only: {error:#}"))),
    };
    let mode = if meaning.is_some() { query.mode } else { Mode::Keyword };

    let (candidates, relevance) = (by_keyword?.and_by(meaning.as_ref())?, models.relevance(store));
    // Whether the subject is known does not depend on the filter, or a filter would cost results that pass it.
    let known_beyond_the_filter = || {
        let whole = Filter {
            workspaces: query.filter.workspaces.clone(),
            clones: query.filter.clones.clone(),
            ..Filter::default()
        };
        let gather = || Gathering::by_keyword(cx.db, query.text, &whole, wanted)?.and_by(meaning.as_ref());
        anyhow::Ok(whole != *query.filter && gather()?.know_the_subject(&relevance))
    };
    let known = candidates.know_the_subject(&relevance) || known_beyond_the_filter()?;
    let mut hits = if known { rank::fuse(candidates, mode, &relevance) } else { Vec::new() };
    // Also when the model is missing. A single mode gives its own ranking and nothing else.
    if query.mode == Mode::Hybrid {
        cx.db.in_one_snapshot(|| kinship::lift(cx.db, &mut hits))?;
    }
    hits.truncate(query.limit);
    cx.db.in_one_snapshot(|| kinship::put_replacements_first(cx.db, &mut hits, query.filter))?;
    hits.truncate(query.limit);
    Ok(Results { hits, mode, notice })
}
