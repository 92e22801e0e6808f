//! The rules in force, their numbered versions, and `PERFORMANCE.md`, which lists them.

use std::path::PathBuf;

use anyhow::Result;
use evolve_base::clock::Time;
use evolve_entries::markdown;
use evolve_learn::redact;
use evolve_store::Cx;
use evolve_store::database::{self, Json, Sql};
use evolve_store::files::{self, Locked};
use serde::Serialize;

use super::rule::Rule;
use super::{Change, Proposal, block, follow};
use crate::audit::{protected, witness};
use crate::observe::{Session, score};

#[derive(Debug, Serialize)]
pub struct Version {
    pub version: u32,
    pub since: Time,
    pub until: Option<Time>,
    pub proposals: Vec<String>,
    pub sessions: usize,
    pub mean_score: Option<f64>,
}

/// Each rule in force, with its proposal.
fn in_force(cx: Cx) -> Result<Vec<(Proposal, Rule)>> {
    let rules = "workspace = ? AND status IN ('trial', 'kept') AND draft ->> '$.change.kind' = 'rule'";
    let with_rule = |proposal: Proposal| match proposal.draft.change.clone() {
        Change::Rule(rule) => Some((proposal, rule)),
        _ => None,
    };
    Ok(Proposal::select(cx.db, rules, [cx.ws.id])?.into_iter().filter_map(with_rule).collect())
}

/// Each rule in force, with its proposal's id.
pub fn active(cx: Cx) -> Result<Vec<(String, Rule)>> {
    Ok(in_force(cx)?.into_iter().map(|(proposal, rule)| (proposal.id(), rule)).collect())
}

/// The rules that a hook applies to a call. One whose lesson has lapsed is about to be withdrawn, and is left out.
pub fn matching(cx: Cx, matches: impl Fn(&Rule) -> bool) -> Result<Vec<(String, Rule)>> {
    let mut found = Vec::new();
    for (proposal, rule) in in_force(cx)?.into_iter().filter(|(_, rule)| matches(rule)) {
        found.extend(follow::still_holds(cx, &proposal)?.then(|| (proposal.id(), rule)));
    }
    Ok(found)
}

pub fn list_path(cx: Cx) -> PathBuf {
    cx.ws.file("PERFORMANCE.md")
}

/// The bullets in `PERFORMANCE.md` outside our block. They are the owner's only if [`hints_are_the_owners`].
pub fn written_hints(cx: Cx) -> Result<Vec<String>> {
    let lines = files::lines(&files::read(&list_path(cx))?);
    let ours = block::range(&lines).unwrap_or_default();
    Ok(lines
        .iter()
        .enumerate()
        .filter(|(at, _)| !ours.contains(at))
        .filter_map(|(_, line)| markdown::bullet(line))
        .map(redact::mask)
        .collect())
}

pub fn hints_are_the_owners(cx: Cx) -> bool {
    cx.ws.is_trusted || list_path(cx).starts_with(&cx.ws.shelf)
}

/// Brings the list and the versions up to date with the rules in force. It does nothing if they are.
pub fn publish(cx: Cx) -> Result<()> {
    let rules = active(cx)?;
    let ids: Vec<&String> = rules.iter().map(|(id, _)| id).collect();
    let latest: Option<Json<Vec<String>>> =
        cx.db.value("SELECT proposals FROM rule_sets WHERE workspace = ? ORDER BY version DESC", [cx.ws.id])?;
    if latest.map(|Json(ids)| ids).unwrap_or_default().iter().eq(ids.iter().copied()) {
        return Ok(());
    }
    let path = list_path(cx);
    block::check_target(&path)?;
    let lines: Vec<String> = rules.iter().map(|(_, rule)| block::line(&rule.describe())).collect();
    let before = protected::hash(&path);
    Locked::open(&cx.store.home, &path)?.rewrite(|old| Ok(block::with_lines(old, &lines)))?;
    let sql =
        "INSERT INTO rule_sets SELECT ?1, coalesce(max(version), 0) + 1, ?2, ?3 FROM rule_sets WHERE workspace = ?1";
    cx.db.run(sql, (cx.ws.id, cx.now(), Json(ids)))?;
    if protected::hash(&path) == before { Ok(()) } else { witness::written_by_us(cx, &path) }
}

/// Oldest first, each with the mean score of the sessions that began under it.
pub fn versions(cx: Cx) -> Result<Vec<Version>> {
    let sql = "SELECT version, since, lead(since) OVER (ORDER BY version), proposals FROM rule_sets WHERE workspace = ? ORDER BY version";
    let rows = cx
        .db
        .rows(sql, [cx.ws.id], |row| Ok((row.get(0)?, row.get(1)?, row.get(2)?, database::json(row, "proposals")?)))?;
    let version = |(version, since, until, proposals): (u32, Time, Option<Time>, Vec<String>)| {
        let mut sessions = Session::during(cx, &(since..until.unwrap_or(cx.now())))?;
        sessions.retain(|session| session.started >= since);
        Ok(Version {
            version,
            since,
            until,
            proposals,
            sessions: sessions.len(),
            mean_score: score::mean(&score::scores(cx, &sessions)?),
        })
    };
    rows.into_iter().map(version).collect()
}
