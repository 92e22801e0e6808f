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

/// The last day with calls before a day, and the first after it.
pub fn days_around(cx: Cx, date: NaiveDate) -> Result<Vec<NaiveDate>> {
    let span = cx.ws.span_of(date);
    let before = cx.db.value("SELECT max(at) FROM calls WHERE workspace = ? AND at < ?", (cx.ws.id, span.start))?;
    let after = cx.db.value("SELECT min(at) FROM calls WHERE workspace = ? AND at >= ?", (cx.ws.id, span.end))?;
    Ok([before, after].into_iter().flatten().map(|at| cx.ws.day_of(at)).collect())
}
