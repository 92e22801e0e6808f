//! The FTS5 index. It holds terms only, never the text.

use anyhow::Result;
use rusqlite::Connection;

use super::filter::{Filter, borrowed};
use crate::memory::{Item, Kind};
use crate::store::Sql;
use crate::terms;
use crate::text::is_cjk;

const MOST_QUERY_TERMS: usize = 64;

/// The best matches with their BM25 scores, best first. Nothing in `text` is an operator.
pub fn search(db: &Connection, text: &str, filter: &Filter, limit: usize) -> Result<Vec<(Item, f64)>> {
    catch_up(db)?;
    search_as_indexed(db, text, filter, limit)
}

/// Like [`search`], but it never writes, so it misses what is not indexed yet.
pub fn search_as_indexed(db: &Connection, text: &str, filter: &Filter, limit: usize) -> Result<Vec<(Item, f64)>> {
    let Some(expression) = expression(text) else { return Ok(Vec::new()) };
    let (condition, mut parameters) = filter.sql();
    parameters.push((":terms", Box::new(expression)));
    parameters.push((":limit", Box::new(limit as u32)));
    let sql = format!(
        "SELECT key, -bm25(keywords, 2.0, 1.5, 1.0) AS score FROM keywords CROSS JOIN items ON key = keywords.rowid
         WHERE keywords MATCH :terms AND {condition} ORDER BY score DESC, key DESC LIMIT :limit"
    );
    let scored = db.rows(&sql, &borrowed(&parameters)[..], |row| Ok((row.get(0)?, row.get(1)?)))?;
    scored.into_iter().map(|(key, score)| Ok((Item::by_key(db, key)?, score))).collect()
}

fn expression(text: &str) -> Option<String> {
    let telling = terms::telling(text);
    let terms = if telling.is_empty() { terms::all(text) } else { telling };
    // Most characters are indexed only as the start of a bigram.
    let quoted = |term: &String| {
        format!("\"{term}\"{}", if term.chars().count() == 1 && term.chars().all(is_cjk) { "*" } else { "" })
    };
    (!terms.is_empty()).then(|| terms.iter().take(MOST_QUERY_TERMS).map(quoted).collect::<Vec<_>>().join(" OR "))
}

/// Indexes what changed since the last search, and creates the index if it is missing.
pub fn catch_up(db: &Connection) -> Result<()> {
    let exists =
        || Ok::<_, anyhow::Error>(db.count("SELECT count(*) FROM sqlite_schema WHERE name = 'keywords'", [])? > 0);
    if !exists()? {
        db.atomically(|| if exists()? { Ok(()) } else { reset(db) })?;
    }
    while db.value::<i64>("SELECT key FROM items WHERE NOT indexed LIMIT 1", [])?.is_some() {
        db.atomically(|| Item::select(db, "NOT indexed LIMIT 2000", [])?.iter().try_for_each(|item| index(db, item)))?;
    }
    Ok(())
}

/// Takes the words of erased text off the disk: old index segments and the write-ahead log hold them.
/// False if a reader kept the log from being emptied.
pub fn purge(db: &Connection) -> Result<bool> {
    catch_up(db)?;
    db.execute_batch("INSERT INTO keywords (keywords) VALUES ('optimize');")?;
    Ok(db.count("PRAGMA wal_checkpoint(TRUNCATE)", [])? == 0)
}

/// Empties the index and queues every item for it.
pub fn reset(db: &Connection) -> Result<()> {
    db.atomically(|| {
        Ok(db.execute_batch(
            "DROP TABLE IF EXISTS keywords;
             CREATE VIRTUAL TABLE keywords USING fts5(summary, labels, body, content = '', contentless_delete = 1,
                 tokenize = 'porter unicode61 remove_diacritics 2');
             UPDATE items SET indexed = 0;",
        )?)
    })
}

fn index(db: &Connection, item: &Item) -> Result<()> {
    db.run("DELETE FROM keywords WHERE rowid = ?", [item.key])?;
    if item.present {
        let content = &item.content;
        // A note's or a memory's details only repeat its summary with the line breaks.
        let body = if matches!(item.kind, Kind::Note | Kind::Memory) { String::new() } else { content.body() };
        let [summary, labels, body] =
            [&content.summary, &content.labels(), &body].map(|text| indexed_terms(text).join(" "));
        db.run(
            "INSERT INTO keywords (rowid, summary, labels, body) VALUES (?, ?, ?, ?)",
            (item.key, summary, labels, body),
        )?;
    }
    db.run("UPDATE items SET indexed = 1 WHERE key = ?", [item.key]).map(drop)
}

/// The last character of a run of bigrams starts none, so it is added for a query of that character alone.
fn indexed_terms(text: &str) -> Vec<String> {
    let mut terms = terms::all(text);
    let run_end = |(at, term): (usize, &String)| {
        let last = term.chars().nth(1).filter(|last| is_cjk(*last))?;
        terms.get(at + 1).is_none_or(|next| !next.starts_with(last)).then(|| last.to_string())
    };
    let ends: Vec<String> = terms.iter().enumerate().filter_map(run_end).collect();
    terms.extend(ends);
    terms
}
