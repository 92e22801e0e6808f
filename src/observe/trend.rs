//! Session quality and tool success, day by day.

use anyhow::Result;
use chrono::NaiveDate;
use evolve_base::clock::Time;
use evolve_store::Cx;
use evolve_store::database::Sql;

use super::call::LOG_TOOL;
use super::{Session, score};

pub struct DayFigures {
    pub date: NaiveDate,
    pub sessions: usize,
    pub mean_score: Option<f64>,
    pub worked: u32,
    pub failed: u32,
}

impl DayFigures {
    /// Refused and cancelled calls do not count.
    pub fn success_rate(&self) -> Option<f64> {
        (self.worked + self.failed > 0).then(|| f64::from(self.worked) / f64::from(self.worked + self.failed))
    }
}

/// The last `most` days with calls before `end`, oldest first.
pub fn days(cx: Cx, mut end: Time, most: usize) -> Result<Vec<DayFigures>> {
    let own = "FROM calls WHERE workspace = ?1 AND tool != ?2 AND at < ?3";
    let mut days = Vec::new();
    while days.len() < most
        && let Some(last) =
            cx.db.value(&format!("SELECT at {own} ORDER BY at DESC LIMIT 1"), (cx.ws.id, LOG_TOOL, end))?
    {
        let date = cx.ws.day_of(last);
        let span = cx.ws.start_of(date)..end.min(cx.ws.span_of(date).end);
        let calls = |outcomes: &str| {
            let sql = format!("SELECT count(*) {own} AND at >= ?4 AND outcome IN ({outcomes})");
            cx.db.count(&sql, (cx.ws.id, LOG_TOOL, span.end, span.start))
        };
        let scores = score::scores(cx, &Session::during(cx, &span)?)?;
        days.push(DayFigures {
            date,
            sessions: scores.len(),
            mean_score: score::mean(&scores),
            worked: calls("'ok'")?,
            failed: calls("'failed', 'hidden'")?,
        });
        end = span.start;
    }
    days.reverse();
    Ok(days)
}
