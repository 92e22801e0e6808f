//! Which items a search may return.

use std::collections::HashMap;

use anyhow::Result;
use chrono::NaiveDate;
use rusqlite::{Connection, ToSql};

use crate::env::Cx;
use crate::memory::{GLOBAL, Item, Kind, State};
use crate::store::Json;

type Parameter<'a> = (&'static str, Box<dyn ToSql + 'a>);

#[derive(Debug, Clone, Default)]
pub struct Filter {
    pub workspaces: Vec<i64>,
    /// Empty for every kind.
    pub kinds: Vec<Kind>,
    pub status: Option<String>,
    pub area: Option<String>,
    pub pattern_key: Option<String>,
    pub since: Option<NaiveDate>,
}

impl Filter {
    /// The workspace's own items and the global memories.
    pub fn visible(cx: Cx) -> Self {
        Self { workspaces: vec![cx.ws.id, GLOBAL], ..Self::default() }
    }

    /// A condition on `items`, and its named parameters.
    pub(super) fn sql(&self) -> (&'static str, Vec<Parameter<'_>>) {
        let condition = "present AND +workspace IN (SELECT value FROM json_each(:workspaces))
            AND (:kinds = '[]' OR kind IN (SELECT value FROM json_each(:kinds)))
            AND (:status IS NULL OR content ->> 'status' = lower(:status) OR (kind != 'memory' AND state = :state))
            AND (:area IS NULL OR instr('|' || replace(replace(lower(content ->> 'area'), ',', '|'), ' ', '') || '|', '|' || replace(lower(:area), ' ', '') || '|'))
            AND (:pattern_key IS NULL OR pattern_key = :pattern_key)
            AND (:since IS NULL OR day >= :since)";
        let parameters: Vec<(_, Box<dyn ToSql>)> = vec![
            (":workspaces", Box::new(Json(&self.workspaces))),
            (":kinds", Box::new(Json(&self.kinds))),
            (":status", Box::new(&self.status)),
            (":state", Box::new(self.status.as_deref().and_then(State::of))),
            (":area", Box::new(&self.area)),
            (":pattern_key", Box::new(&self.pattern_key)),
            (":since", Box::new(self.since)),
        ];
        (condition, parameters)
    }

    /// The items that pass and still have one of these vectors, each with the vector's score.
    pub(super) fn items_with_vectors(&self, db: &Connection, scored: &[(String, f64)]) -> Result<Vec<(Item, f64)>> {
        let scores: HashMap<&str, f64> = scored.iter().map(|(key, score)| (key.as_str(), *score)).collect();
        let (condition, mut parameters) = self.sql();
        parameters.push((":keys", Box::new(Json(scores.keys().collect::<Vec<_>>()))));
        let condition = format!("vector_key IN (SELECT value FROM json_each(:keys)) AND {condition}");
        let items = Item::select(db, &condition, &borrowed(&parameters)[..])?;
        Ok(items
            .into_iter()
            .filter_map(|item| scores.get(item.vector_key.as_str()).map(|score| (item, *score)))
            .collect())
    }
}

pub(super) fn borrowed<'a>(parameters: &'a [Parameter<'a>]) -> Vec<(&'static str, &'a dyn ToSql)> {
    parameters.iter().map(|(name, value)| (*name, value.as_ref())).collect()
}
