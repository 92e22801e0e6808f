//! Numbers new entries. Each day's counter stays above every id that was ever seen in the files.

use anyhow::Result;

use super::Found;
use crate::Cx;
use crate::database::Sql;

/// It is taken once the entry is mirrored, so the caller holds the workspace's entries lock until then.
pub fn next(cx: Cx, prefix: &str, day: chrono::NaiveDate) -> Result<String> {
    let stem = format!("{prefix}-{}", day.format("%Y%m%d"));
    Ok(format!("{stem}-{:03}", cx.db.last_number(&counter(cx, &stem))? + 1))
}

pub fn note_used(cx: Cx, found: &Found) -> Result<()> {
    let parts = found.id.as_deref().filter(|_| found.kind.is_entry()).and_then(|id| id.rsplit_once('-'));
    if let Some((stem, Ok(number))) = parts.map(|(stem, number)| (stem, number.parse::<i64>()))
        && number < i64::MAX / 2
    {
        let sql = "INSERT INTO counters VALUES (?, ?) ON CONFLICT DO UPDATE SET last = max(last, excluded.last)";
        cx.db.run(sql, (counter(cx, stem), number))?;
    }
    Ok(())
}

fn counter(cx: Cx, stem: &str) -> String {
    format!("{}:{stem}-", cx.ws.id)
}
