//! When each scheduled job has run.

use std::ops::Range;

use anyhow::Result;
use evolve_base::clock::Time;

use crate::Cx;
use crate::database::Sql;

pub fn record(cx: Cx, job: &str, scheduled: Time) -> Result<()> {
    cx.db.run("INSERT INTO job_runs VALUES (?, ?, ?, ?)", (cx.ws.id, job, scheduled, cx.now())).map(drop)
}

/// The latest scheduled time up to `until` that has run.
pub fn last_scheduled(cx: Cx, job: &str, until: Time) -> Result<Option<Time>> {
    let sql = "SELECT max(scheduled) FROM job_runs WHERE workspace = ? AND job = ? AND scheduled <= ?";
    cx.db.value(sql, (cx.ws.id, job, until))
}

/// When it last finished: ever, or for a time that was scheduled within a period.
pub fn last_finished(cx: Cx, job: &str, scheduled: Option<&Range<Time>>) -> Result<Option<Time>> {
    let sql = "SELECT max(finished) FROM job_runs WHERE workspace = ?1 AND job = ?2
        AND (?3 IS NULL OR scheduled >= ?3 AND scheduled < ?4)";
    cx.db.value(sql, (cx.ws.id, job, scheduled.map(|span| span.start), scheduled.map(|span| span.end)))
}

pub fn forget_before(cx: Cx, job: &str, time: Time) -> Result<()> {
    cx.db.run("DELETE FROM job_runs WHERE workspace = ? AND job = ? AND scheduled < ?", (cx.ws.id, job, time)).map(drop)
}
