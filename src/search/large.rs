//! Decides which vectors are searched through LanceDB's index, and keeps that index up to date.
//!
//! The index cannot pick a few rows out of many, so it serves only a kind of item that a workspace has very many of.

use anyhow::Result;
use evolve_store::database::Sql;
use evolve_store::ids::WorkspaceId;
use evolve_store::memory::{Kind, embedded};
use evolve_store::{Filter, Store};
use evolve_vectors::Omitted;
use rusqlite::Connection;
use serde::{Deserialize, Serialize};

use super::{backlog, vectors};

pub(super) const SETTING: &str = "vectors.index";
/// The batch at which the table was last looked at.
const LOOKED_AT: &str = "vectors.index.looked_at";

/// What the index stands for.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Indexed {
    /// Later batches are not in it.
    batch: i64,
    rows: usize,
    /// How many rows there were when its partitions were chosen.
    trained_on: usize,
    groups: Vec<Group>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
struct Group {
    workspace: i64,
    kind: Kind,
    rows: usize,
}

impl Indexed {
    pub fn load(db: &Connection) -> Result<Self> {
        Ok(db.setting(SETTING)?.map(|stored| serde_json::from_str(&stored)).transpose()?.unwrap_or_default())
    }

    pub fn is_in_use(&self) -> bool {
        !self.groups.is_empty()
    }

    pub fn serves(&self, workspace: WorkspaceId, kind: Kind) -> bool {
        self.groups.iter().any(|group| group.workspace == workspace.0 && group.kind == kind)
    }

    /// The rows that a process need not copy.
    pub fn omitted(&self) -> Omitted<'_> {
        Omitted {
            until: self.batch,
            groups: self.groups.iter().map(|group| (group.workspace, group.kind.as_str())).collect(),
        }
    }

    /// How many rows to take from the index for each one that the filter wants of it. `None` if it wants none.
    pub fn dilution(&self, filter: &Filter) -> Option<f64> {
        let wanted = self.groups.iter().filter(|group| filter.covers(WorkspaceId(group.workspace), group.kind));
        let wanted: usize = wanted.map(|group| group.rows).sum();
        (wanted > 0).then(|| (self.rows as f64 / wanted as f64).max(1.0))
    }
}

/// It does nothing until the table has grown by a tenth of `embedding.index_from`.
pub fn keep_index_up(store: &Store) -> Result<()> {
    let (db, least) = (store.connect()?, store.config().embedding.index_from);
    let state = || Ok::<_, anyhow::Error>(format!("{} {least}", backlog::version(&db)?.batch));
    if db.setting(LOOKED_AT)? == Some(state()?) {
        return Ok(());
    }
    let _lock = store.home.lock("vectors")?;
    let (table, old) = (vectors::table(store), Indexed::load(&db)?);
    let rows = table.count()?;
    if rows >= least.max(old.rows + least / 10) {
        let groups = embedded::groups_of_at_least(&db, least)?.into_iter();
        let groups = groups.map(|(workspace, kind, rows)| Group { workspace: workspace.0, kind, rows }).collect();
        let mut new = Indexed { batch: backlog::version(&db)?.batch, rows, groups, trained_on: old.trained_on };
        if new.is_in_use() {
            table.prepare_index(if old.is_in_use() { old.batch } else { 0 })?;
        }
        if new.is_in_use() && rows >= 2 * new.trained_on {
            table.train_index()?;
            new.trained_on = rows;
        } else if new.is_in_use() {
            table.extend_index()?;
        }
        db.set_setting(SETTING, &serde_json::to_string(&new)?)?;
        super::model::give_back_free_memory();
    }
    db.set_setting(LOOKED_AT, &state()?)
}
