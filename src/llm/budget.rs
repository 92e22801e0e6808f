//! Each model's tokens for a day, shared by all workspaces and processes.

use anyhow::Result;
use chrono::NaiveDate;
use evolve_store::Cx;
use evolve_store::config::Model;
use evolve_store::database::Sql;

/// Counted before a call, so that neither calls at the same time nor a crash get around the budget.
pub struct Reserved {
    pub tokens: u32,
    day: NaiveDate,
    model: String,
}

/// `None` if that much is not left today.
pub fn reserve(cx: Cx, model: &Model, tokens: u32) -> Result<Option<Reserved>> {
    let day = cx.now().with_timezone(&cx.store.config().zone()).date_naive();
    let reserved = Reserved { tokens, day, model: format!("{} {}", model.provider, model.name()) };
    cx.db.atomically(|| {
        cx.db.run("INSERT OR IGNORE INTO model_usage VALUES (?, ?, 0)", (day, &reserved.model))?;
        let sql = "UPDATE model_usage SET tokens = tokens + ?3 WHERE day = ?1 AND model = ?2 AND tokens + ?3 <= ?4";
        let granted = cx.db.run(sql, (day, &reserved.model, tokens, model.daily_tokens))? > 0;
        Ok(granted.then_some(reserved))
    })
}

impl Reserved {
    pub fn settle(self, cx: Cx, used: u32) -> Result<()> {
        let sql = "UPDATE model_usage SET tokens = tokens - ? + ? WHERE day = ? AND model = ?";
        cx.db.run(sql, (self.tokens, used, self.day, self.model)).map(drop)
    }
}
