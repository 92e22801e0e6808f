//! Notes in which sessions the error of each entry has come up.

use anyhow::Result;
use evolve_base::clock::Time;
use evolve_store::Cx;
use evolve_store::database::Sql;
use evolve_store::memory::{Item, queries, recurrence};

use super::Card;

/// Looks at the errors that have come since it last ran.
pub(super) fn note(cx: Cx) -> Result<()> {
    let cursor = format!("sighted.{}", cx.ws.id);
    let seen: i64 = cx.db.setting(&cursor)?.and_then(|key| key.parse().ok()).unwrap_or(0);
    let Some(newest) = cx.db.value::<i64>("SELECT max(key) FROM calls", [])?.filter(|newest| *newest != seen) else {
        return Ok(());
    };
    // Any missing file has the same fingerprint, and a red test is no mistake.
    let counts = "cause NOT IN ('no_path', 'findings')";
    let sql = "SELECT DISTINCT pattern FROM calls INDEXED BY calls_pattern WHERE workspace = ? AND pattern IS NOT NULL AND key > ?";
    let mut patterns: Vec<String> = cx.db.column(sql, (cx.ws.id, seen))?;
    let logged = queries::logged_among(cx.db, &patterns.iter().collect::<Vec<_>>())?;
    patterns.retain(|pattern| logged.contains(pattern));
    let mut sighted: Vec<(Item, Vec<(String, Time)>)> = Vec::new();
    for pattern in patterns {
        let entries = recurrence::with_error(cx, std::slice::from_ref(&pattern))?;
        let Some(entry) = entries.into_iter().rfind(|entry| entry.workspace == cx.ws.id && !entry.is_observed()) else {
            continue;
        };
        let sql = format!(
            "SELECT sessions.id, min(at) FROM (SELECT session, at FROM calls WHERE workspace = ? AND pattern = ? AND {counts} ORDER BY at DESC LIMIT 500)
             JOIN sessions ON sessions.key = session GROUP BY session"
        );
        let sessions = cx.db.rows(&sql, (cx.ws.id, &pattern), |row| row.try_into())?;
        sighted.extend((sessions.len() >= 2).then_some((entry, sessions)));
    }
    let lately = "workspace = ? AND item IS NOT NULL AND body ->> '$.episodes[#-1].mark.call' > ?";
    let cards = Card::select(cx.db, lately, (cx.ws.id, seen))?;
    cx.db.atomically(|| {
        for (entry, sessions) in &sighted {
            sessions.iter().try_for_each(|(session, at)| {
                recurrence::record_occurrence(cx, entry, Some(session), cx.ws.day_of(*at))
            })?;
        }
        cards.iter().try_for_each(|card| of_lesson(cx, card))?;
        cx.db.set_setting(&cursor, &newest.to_string())
    })
}

/// Credits a lesson's entry with the sessions of its episodes.
pub(super) fn of_lesson(cx: Cx, card: &Card) -> Result<()> {
    let Some(written) = &card.entry else { return Ok(()) };
    let entry = Item::by_key(cx.db, written.item)?;
    for episode in card.lesson(cx.db)?.episodes {
        if let Some(session) = cx.db.value::<String>("SELECT id FROM sessions WHERE key = ?", [episode.mark.session])? {
            recurrence::record_occurrence(cx, &entry, Some(&session), cx.ws.day_of(episode.mark.at))?;
        }
    }
    Ok(())
}
