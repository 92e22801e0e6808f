//! Reads which items have each term of a query, within a budget, so that the cost does not grow with the index.

use std::collections::HashMap;
use std::sync::{LazyLock, Mutex, PoisonError};
use std::time::{Duration, Instant};

use anyhow::Result;
use rusqlite::Connection;

use super::index::{Posting, token};
use crate::database::Sql;
use crate::ids::WorkspaceId;

/// These many of a query's rarest terms are read whatever they cost.
pub const ALWAYS_READ: usize = 3;
const COUNTS_KEPT: usize = 20_000;
const COUNTS_LAST: Duration = Duration::from_secs(600);

/// The items that have one term.
pub struct List {
    expression: String,
    pub count: usize,
    /// `None` for a term that was too common to read.
    pub postings: Option<Vec<Posting>>,
}

struct Counted {
    count: usize,
    among: usize,
    at: Instant,
}

/// Counting a common term costs half as much as reading it, and the count hardly changes.
static COUNTS: LazyLock<Mutex<HashMap<String, Counted>>> = LazyLock::new(Mutex::default);

/// One list for each term. `items` is how many the workspaces hold, and `budget` how many postings to read.
pub fn read(
    db: &Connection,
    terms: &[&str],
    workspaces: &[WorkspaceId],
    items: usize,
    budget: usize,
) -> Result<Vec<List>> {
    let share = budget / terms.len().max(1);
    let mut lists =
        terms.iter().map(|term| List::open(db, term, workspaces, items, share)).collect::<Result<Vec<_>>>()?;
    let mut rarest_first: Vec<&mut List> = lists.iter_mut().filter(|list| list.count > 0).collect();
    rarest_first.sort_by_key(|list| list.count);
    let mut spent = 0;
    for (at, list) in rarest_first.into_iter().enumerate() {
        spent += list.count;
        if at < ALWAYS_READ || spent <= budget {
            list.complete(db)?;
        }
    }
    Ok(lists)
}

/// Every item that has the term.
pub fn all(db: &Connection, term: &str, workspaces: &[WorkspaceId]) -> Result<Vec<Posting>> {
    List::unread(term, workspaces).first(db, usize::MAX)
}

impl List {
    fn unread(term: &str, workspaces: &[WorkspaceId]) -> Self {
        // A term holds no quote, so nothing in it is an operator.
        let tokens: Vec<String> =
            workspaces.iter().map(|workspace| format!("\"{}\"", token(*workspace, term))).collect();
        Self { expression: tokens.join(" OR "), count: 0, postings: None }
    }

    /// Reads the list if it is short, and else only learns its length.
    fn open(db: &Connection, term: &str, workspaces: &[WorkspaceId], items: usize, short: usize) -> Result<Self> {
        let mut list = Self::unread(term, workspaces);
        let counts = || COUNTS.lock().unwrap_or_else(PoisonError::into_inner);
        let holds = |old: &&Counted| old.among.abs_diff(items) <= items / 16 && old.at.elapsed() < COUNTS_LAST;
        if let Some(old) = counts().get(&list.expression).filter(holds).filter(|old| old.count > short) {
            return Ok(Self { count: old.count, ..list });
        }
        let first = list.first(db, short + 1)?;
        if first.len() <= short {
            return Ok(Self { count: first.len(), postings: Some(first), ..list });
        }
        list.count = db.count("SELECT count(*) FROM keywords WHERE keywords MATCH ?", [&list.expression])? as usize;
        let mut counts = counts();
        if counts.len() >= COUNTS_KEPT {
            counts.clear();
        }
        counts.insert(list.expression.clone(), Counted { count: list.count, among: items, at: Instant::now() });
        Ok(list)
    }

    pub fn complete(&mut self, db: &Connection) -> Result<()> {
        if self.postings.is_none() {
            self.postings = Some(self.first(db, usize::MAX)?);
        }
        Ok(())
    }

    /// The limit is not in the SQL, where each new value would have the statement compiled again.
    fn first(&self, db: &Connection, limit: usize) -> Result<Vec<Posting>> {
        let mut statement = db.prepare_cached("SELECT rowid FROM keywords WHERE keywords MATCH ?")?;
        let rows = statement.query_map([&self.expression], |row| row.get(0).map(Posting))?;
        Ok(rows.take(limit).collect::<Result<_, _>>()?)
    }
}
