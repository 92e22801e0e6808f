//! The entries that may record the same trouble as a new one. They are found by keyword, since logging never waits for a model.

use std::collections::BTreeSet;

use anyhow::Result;
use evolve_base::search_terms::{likeness_of_stems, stems};
use evolve_base::text;
use evolve_store::memory::{Content, Item, Kind};
use evolve_store::{Cx, Filter, keyword};
use schemars::JsonSchema;
use serde::Serialize;

/// How alike two summaries must be to be offered as similar.
const SIMILAR: f64 = 0.3;

#[derive(Debug, Serialize, JsonSchema)]
pub struct Similar {
    pub id: Option<String>,
    #[serde(rename = "ref")]
    pub reference: String,
    pub summary: String,
    pub suggested_action: Option<String>,
}

impl Similar {
    pub fn of(other: Item) -> Self {
        Self {
            suggested_action: other.content.fix().map(|fix| text::clip(fix, 400)),
            summary: other.attributed(text::clip(&other.content.summary, 400)),
            id: other.id,
            reference: other.reference,
        }
    }
}

/// All that can be made ready before the keyword index is up to date.
pub struct Search<'a> {
    cx: Cx<'a>,
    own: &'a Content,
    entries: Filter,
    summary_stems: BTreeSet<String>,
    gist_stems: BTreeSet<String>,
}

impl<'a> Search<'a> {
    pub fn new(cx: Cx<'a>, own: &'a Content) -> Result<Self> {
        let entries = Filter { kinds: vec![Kind::Learning, Kind::Error, Kind::Feature], ..Filter::visible(cx)? };
        Ok(Self { cx, own, entries, summary_stems: stems(&own.summary), gist_stems: stems(&gist(own)) })
    }

    /// Best first.
    pub fn run(&self) -> Result<Vec<Item>> {
        let found = keyword::search_as_indexed(self.cx.db, &gist(self.own), &self.entries, 10)?;
        Ok(found.into_iter().map(|(other, _)| other).filter(|other| self.accepts(other)).collect())
    }

    fn accepts(&self, other: &Item) -> bool {
        let is_like = |own, text: &str| likeness_of_stems(own, &stems(text)) >= SIMILAR;
        let has_error = self.own.error.is_some() || other.content.error.is_some();
        !other.is_suspect()
            && (is_like(&self.summary_stems, &other.content.summary)
                || (has_error && is_like(&self.gist_stems, &gist(&other.content))))
    }
}

fn gist(content: &Content) -> String {
    format!("{} {}", content.summary, text::clip(content.error.as_deref().unwrap_or_default(), 300))
}
