//! Lessons from a team's hub: when each is told, and how the other machines' experience ranks it.

use std::fmt;

use anyhow::Result;
use evolve_base::text;
use evolve_learn::need;
use evolve_store::Cx;
use evolve_store::config::Language;
use evolve_store::database::{Json, Sql};
use evolve_store::ids::ItemKey;
use evolve_store::memory::Item;
use rusqlite::{Connection, Params};
use serde::{Deserialize, Serialize};

use super::advice::{self, Advice};

/// The evidence that a teammate's instruction counts for.
const INSTRUCTION: f64 = 6.0;
/// The owner's choice to share it stands for a lesson's age only this far.
const OLDEST_DAYS: i64 = 90;

/// On how many of the other members' machines.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize)]
pub struct Tally {
    pub helped: u32,
    pub contradicted: u32,
}

#[derive(Serialize, Deserialize)]
pub struct Teams {
    /// By its author.
    pub seen: u32,
    /// That of the same lesson if it is learned here too.
    pub stamp: Option<String>,
    pub is_an_instruction: bool,
}

impl Tally {
    pub fn describe(self, lang: Language) -> String {
        let Self { helped, contradicted } = self;
        match (helped, contradicted) {
            (0, 0) => lang.pick("no other machine has reported on it", "还没有其他机器的反馈").to_owned(),
            (_, 0) => lang.pick(
                format!("helped on {}", lang.count(helped as usize, "machine", "")),
                format!("在 {helped} 台机器上起了作用"),
            ),
            _ => lang.pick(
                format!("helped on {}, contradicted on {contradicted}", lang.count(helped as usize, "machine", "")),
                format!("在 {helped} 台机器上起了作用，在 {contradicted} 台上不成立"),
            ),
        }
    }

    pub fn of(db: &Connection, item: ItemKey) -> Result<Option<Self>> {
        db.row("SELECT helped, contradicted FROM team_lessons WHERE item = ?", [item], |row| {
            Ok(Self { helped: row.get(0)?, contradicted: row.get(1)? })
        })
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.describe(Language::En))
    }
}

/// Errors and cues are pieces of recorded calls, so they travel as hashes.
pub fn hashed(term: &str) -> String {
    text::sha256(term)[..16].to_owned()
}

pub fn hashes_of_a_failure(patterns: &[String], sign: Option<&str>) -> Vec<String> {
    patterns.iter().map(String::as_str).chain(sign).map(hashed).collect()
}

pub fn add(cx: Cx, item: ItemKey, gist: &str, teams: &Teams, hashes: &[&String]) -> Result<()> {
    cx.db.atomically(|| {
        let sql = "INSERT OR IGNORE INTO team_lessons (item, workspace, gist, facts) VALUES (?, ?, ?, ?)";
        cx.db.run(sql, (item, cx.ws.id, gist, Json(teams)))?;
        hashes
            .iter()
            .try_for_each(|hash| cx.db.run("INSERT OR IGNORE INTO team_terms VALUES (?, ?)", (hash, item)).map(drop))
    })
}

/// Unless it `holds` here, it is told only at its error.
pub fn judge(cx: Cx, gist: &str, tally: Tally, holds: bool) -> Result<()> {
    let sql = "UPDATE team_lessons SET helped = ?1, contradicted = ?2, holds = ?3 WHERE workspace = ?4 AND gist = ?5 AND (helped, contradicted, holds) != (?1, ?2, ?3)";
    cx.db.run(sql, (tally.helped, tally.contradicted, holds, cx.ws.id, gist)).map(drop)
}

pub fn forget(cx: Cx, gist: &str) -> Result<()> {
    cx.db.run("DELETE FROM team_lessons WHERE workspace = ? AND gist = ?", (cx.ws.id, gist)).map(drop)
}

fn select(cx: Cx, lang: Language, condition: &str, params: impl Params) -> Result<Vec<Advice>> {
    let sql = format!(
        "SELECT item, facts, helped, contradicted, holds FROM team_lessons WHERE {condition}
         ORDER BY facts ->> 'is_an_instruction' DESC, helped - 2 * contradicted DESC, facts ->> 'seen' DESC LIMIT 48"
    );
    let mut all = Vec::new();
    for (key, Json(teams), helped, contradicted, holds) in
        cx.db.rows(&sql, params, |row| <(ItemKey, Json<Teams>, u32, u32, bool)>::try_from(row))?
    {
        let Some(item) = Item::find(cx.db, key)?.filter(|item| item.present && advice::may_be_told(item)) else {
            continue;
        };
        let days = item.content.day().map_or(0, |day| (cx.today() - day).num_days().min(OLDEST_DAYS));
        let own =
            if teams.is_an_instruction { INSTRUCTION } else { need(f64::from(teams.seen.clamp(1, 4)) / 2.0, days) };
        let advice = Advice::as_written(cx, &item, lang);
        all.push(Advice {
            need: (own + f64::from(helped.min(6))) / f64::from(1 + contradicted),
            // Its author is one machine on which it holds.
            is_timely: advice.is_timely && holds && contradicted <= 1 + helped,
            stamp: teams.stamp.unwrap_or(advice.stamp.clone()),
            ..advice
        });
    }
    Ok(all)
}

pub(super) fn for_briefing(cx: Cx, lang: Language) -> Result<Vec<Advice>> {
    select(cx, lang, "workspace = ? AND holds", [cx.ws.id])
}

pub(super) fn of_item(cx: Cx, item: ItemKey, lang: Language) -> Result<Option<Advice>> {
    Ok(select(cx, lang, "item = ?", [item])?.pop())
}

pub(super) fn has_any(cx: Cx) -> Result<bool> {
    Ok(cx.db.value::<bool>("SELECT 1 FROM team_lessons WHERE workspace = ? LIMIT 1", [cx.ws.id])?.is_some())
}

/// The best first.
pub fn filed_under(cx: Cx, hashes: &[String], lang: Language) -> Result<Vec<Advice>> {
    let condition =
        "+workspace = ? AND item IN (SELECT item FROM team_terms WHERE hash IN (SELECT value FROM json_each(?)))";
    select(cx, lang, condition, (cx.ws.id, Json(hashes)))
}
