//! The checks that every item of an answer passes. What fails is dropped and counted.

use std::collections::HashSet;

use anyhow::{Result, ensure};
use evolve_base::text;
use evolve_learn::{guard, redact};
use evolve_store::limits;
use serde_json::Value;

use crate::change::{content, reserved};
use crate::llm::Unchecked;
use crate::review::reflection::Dropped;

/// Items that are kept of one list.
const MOST: usize = 5;

pub struct Sieve<'a> {
    /// The ids that the model was shown, all of which exist. It could only guess any other.
    shown: HashSet<&'a str>,
    dropped: &'a mut Vec<Dropped>,
}

/// An item of an answer.
pub trait Cites {
    fn evidence(&mut self) -> &mut Vec<String>;
}

macro_rules! cites {
    ($($item:ty),+) => {$(
        impl $crate::reflect::sieve::Cites for $item {
            fn evidence(&mut self) -> &mut Vec<String> {
                &mut self.evidence
            }
        }
    )+};
}
pub(super) use cites;

impl<'a> Sieve<'a> {
    pub fn new(records: &'a [Value], dropped: &'a mut Vec<Dropped>) -> Self {
        let ids = records.iter().filter_map(|record| record["ids"].as_array()).flatten();
        Self { shown: ids.filter_map(Value::as_str).collect(), dropped }
    }

    /// What `accept` makes of each item that has the right shape and real evidence.
    pub fn keep<T: Cites, K>(
        &mut self,
        what: &str,
        items: Vec<Unchecked<T>>,
        mut accept: impl FnMut(T) -> Result<K>,
    ) -> Vec<K> {
        let mut kept = Vec::new();
        for Unchecked(item) in items {
            let checked = item.and_then(|mut item| {
                ensure!(kept.len() < MOST, "only {MOST} of a kind are kept");
                self.check(item.evidence())?;
                accept(item)
            });
            match checked {
                Ok(item) => kept.push(item),
                Err(error) => {
                    let why = text::brief(&redact::mask(&format!("{error:#}")), 200);
                    self.dropped.push(Dropped { what: what.to_owned(), why });
                }
            }
        }
        kept
    }

    fn check(&self, evidence: &mut Vec<String>) -> Result<()> {
        ensure!(!evidence.is_empty(), "it cites no evidence");
        for id in evidence.iter() {
            ensure!(
                self.shown.contains(id.as_str()),
                "it cites {:?}, which is not in the evidence",
                text::brief(id, 40)
            );
        }
        let mut seen = HashSet::new();
        evidence.retain(|id| seen.insert(id.clone()));
        Ok(())
    }
}

/// A model's text, masked and within its limit.
pub fn words(name: &str, value: &str, max: usize) -> Result<String> {
    let words = limits::required(name, value, max)?;
    ensure!(words.contains(char::is_alphanumeric), "`{name}` says nothing");
    ensure!(!reserved::makes_an_owners_decision(&words), "`{name}` calls for a decision that is the owner's");
    Ok(words)
}

/// A line that agents will read with no approval, so what would be a warning on a card drops it.
pub fn unapproved_line(name: &str, value: &str, max: usize) -> Result<String> {
    let line = line(name, value, max)?;
    let findings = content::findings(&format!("\n\n+{}", line.replace("[REDACTED]", "…")));
    // The findings quote the text, and the report of what was dropped is read too.
    let kinds: Vec<_> = findings.iter().filter_map(|finding| finding.split(" (").next()).collect();
    ensure!(kinds.is_empty(), "`{name}` has {}", kinds.join(" and "));
    Ok(line)
}

/// A model does not get to recommend what an agent's own observed fix is withheld for.
pub fn check_advice(advice: &str) -> Result<()> {
    ensure!(!guard::bypasses(advice), "it gets around a safeguard");
    Ok(())
}

/// The same as [`words`], on one line.
pub fn line(name: &str, value: &str, max: usize) -> Result<String> {
    words(name, &text::one_line(value), max)
}
