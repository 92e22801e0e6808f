//! Which items a search may return.

use anyhow::Result;
use chrono::NaiveDate;
use rusqlite::{Connection, ToSql};

use crate::Cx;
use crate::database::{Json, Sql};
use crate::ids::{ItemKey, WorkspaceId};
use crate::memory::{GLOBAL, Item, Kind, State};

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Filter {
    pub workspaces: Vec<WorkspaceId>,
    /// Those of the workspaces that are other clones of the first. Only entries that are the owner's pass from them.
    pub clones: Vec<WorkspaceId>,
    /// Empty for every kind.
    pub kinds: Vec<Kind>,
    pub status: Option<String>,
    pub area: Option<String>,
    pub pattern_key: Option<String>,
    pub since: Option<NaiveDate>,
    /// Logged before this day.
    pub before: Option<NaiveDate>,
    /// Whether it is an entry that nobody has closed.
    pub open: Option<bool>,
}

impl Filter {
    /// The workspace's own items, the global memories, and the entries of its project's other clones.
    pub fn visible(cx: Cx) -> Result<Self> {
        let clones: Vec<WorkspaceId> = cx.ws.clones(cx.store, cx.db)?.iter().map(|clone| clone.id).collect();
        Ok(Self { workspaces: [&[cx.ws.id, GLOBAL], &clones[..]].concat(), clones, ..Self::default() })
    }

    /// The part of the filter that the vectors can answer.
    #[inline]
    #[expect(
        clippy::manual_contains,
        reason = "`contains` is a call that is tuned for long lists, and this runs for each vector"
    )]
    pub fn covers(&self, workspace: WorkspaceId, kind: Kind) -> bool {
        self.workspaces.iter().any(|own| *own == workspace) && (self.kinds.is_empty() || self.kinds.contains(&kind))
    }

    /// Those of these items that pass, in the same order.
    pub fn items_among(&self, db: &Connection, keys: &[ItemKey]) -> Result<Vec<Item>> {
        if keys.is_empty() { Ok(Vec::new()) } else { self.items(db, "items.key", &Json(keys)) }
    }

    /// The items that pass and still have one of these vectors, in the same order.
    pub fn items_with_vectors(&self, db: &Connection, keys: &[String]) -> Result<Vec<Item>> {
        self.items(db, "vector_key", &Json(keys))
    }

    fn items(&self, db: &Connection, column: &str, values: &dyn ToSql) -> Result<Vec<Item>> {
        let sql = format!(
            "SELECT {columns} FROM json_each(:values) AS wanted CROSS JOIN items ON {column} = wanted.value
             WHERE present AND +workspace IN (SELECT value FROM json_each(:workspaces))
             AND (:kinds = '[]' OR +kind IN (SELECT value FROM json_each(:kinds)))
             AND (:status IS NULL OR content ->> 'status' = lower(:status) OR (kind != 'memory' AND state = :state))
             AND (:area IS NULL OR instr('|' || replace(replace(lower(content ->> 'area'), ',', '|'), ' ', '') || '|', '|' || replace(lower(:area), ' ', '') || '|'))
             AND (:pattern_key IS NULL OR pattern_key = :pattern_key)
             AND (:since IS NULL OR day >= :since) AND (:before IS NULL OR day < :before)
               AND (:open IS NULL OR :open = (kind NOT IN ('memory', 'note') AND coalesce(state, 'pending') IN ('pending', 'in_progress')))",
            columns = Item::COLUMNS
        );
        let parameters = rusqlite::named_params! {
            ":values": values,
            ":workspaces": Json(&self.workspaces),
            ":kinds": Json(&self.kinds),
            ":status": self.status,
            ":state": self.status.as_deref().and_then(State::of),
            ":area": self.area,
            ":pattern_key": self.pattern_key,
            ":since": self.since, ":before": self.before, ":open": self.open,
        };
        let mut passing = Vec::new();
        for item in db.rows(&sql, parameters, Item::read)? {
            let is_a_clones = self.clones.contains(&item.workspace);
            passing.extend((!is_a_clones || item.is_news_to(db, self.workspaces[0])?).then_some(item));
        }
        Ok(passing)
    }
}
