//! Collects a search's candidates from both indexes, each with its fit by words and by meaning.

use std::collections::HashSet;

use anyhow::Result;
use evolve_store::Filter;
use evolve_store::database::Sql;
use evolve_store::keyword::Lookup;
use rusqlite::Connection;

use super::meaning::Meaning;
use super::rank::{Candidate, Candidates};

pub struct Gathering<'a> {
    db: &'a Connection,
    filter: &'a Filter,
    /// From each index.
    wanted: usize,
    lookup: Lookup<'a>,
    found: Vec<Candidate>,
}

impl<'a> Gathering<'a> {
    pub fn by_keyword(db: &'a Connection, text: &str, filter: &'a Filter, wanted: usize) -> Result<Self> {
        db.in_one_snapshot(|| {
            let mut lookup = Lookup::new(db, text, filter, wanted)?;
            let items = lookup.candidates()?.into_iter();
            let found = items
                .map(|item| Ok(Candidate { fit: lookup.fit(&item)?, item, cosine: None }))
                .collect::<Result<_>>()?;
            Ok(Self { db, filter, wanted, lookup, found })
        })
    }

    pub fn and_by(mut self, meaning: Option<&Meaning>) -> Result<Candidates> {
        let mut poor_cosine = None;
        if let Some(meaning) = meaning {
            let nearest = meaning.nearest(self.db, self.filter, self.wanted)?;
            poor_cosine = meaning.cosines(self.db, nearest.last())?.pop().flatten();
            self.db.in_one_snapshot(|| {
                let known: HashSet<_> = self.found.iter().map(|candidate| candidate.item.key).collect();
                for item in nearest.into_iter().filter(|item| !known.contains(&item.key)) {
                    self.found.push(Candidate { fit: self.lookup.fit(&item)?, item, cosine: None });
                }
                Ok(())
            })?;
            let cosines = meaning.cosines(self.db, self.found.iter().map(|candidate| &candidate.item))?;
            self.found.iter_mut().zip(cosines).for_each(|(candidate, cosine)| candidate.cosine = cosine);
        }
        Ok(Candidates { all: self.found, poor_cosine: poor_cosine.unwrap_or(0.0), among: self.lookup.items })
    }
}
