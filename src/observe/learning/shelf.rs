//! The `lessons` table and its index of terms.

use std::collections::BTreeSet;

use anyhow::{Context, Result};
use evolve_base::clock::Time;
use evolve_base::text;
use evolve_learn::{Cause, Lesson, Mark, Standing, Trigger, Words, terms};
use evolve_store::Cx;
use evolve_store::config::Language;
use evolve_store::database::{Json, Sql, Word};
use evolve_store::ids::{ItemKey, MachineId, WorkspaceId};
use evolve_store::memory::Item;
use rusqlite::{Connection, Params};
use serde::{Deserialize, Serialize};

/// Lessons that one call can change. A common word may be the anchor of very many.
const MOST_CONCERNED: u32 = 24;

const IS_MUTED: &str = "EXISTS (SELECT 1 FROM muted_lessons AS muted WHERE muted.workspace = lessons.workspace AND muted.key = lessons.key)";

fn name_of(workspace: WorkspaceId, key: &str) -> String {
    format!("L-{}", &text::key_of(&[&workspace.to_string(), key])[..7])
}

/// All that it takes to tell a lesson, without its episodes.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Card {
    #[serde(skip)]
    pub id: i64,
    #[serde(skip)]
    pub workspace: WorkspaceId,
    #[serde(skip)]
    pub key: String,
    #[serde(skip)]
    pub entry: Option<Written>,
    /// The owner has muted it while it had no entry.
    #[serde(skip)]
    pub is_muted: bool,
    pub standing: Standing,
    pub is_timely: bool,
    pub evidence: f64,
    pub occasions: usize,
    /// When the mistake was last made, and when it or its remedy was last seen.
    pub last_made: Mark,
    pub last: Time,
    pub is_a_bypass: bool,
    /// Set if it holds on that machine only.
    pub machine: Option<MachineId>,
    /// The fingerprint of its error, unless that is the same for other mistakes.
    pub pattern: Option<String>,
    /// Changes with what the lesson teaches, and not with its wording.
    pub stamp: String,
    english: Words,
    chinese: Words,
}

/// What we last wrote into a lesson's entry.
#[derive(Debug, Clone)]
pub struct Written {
    pub item: ItemKey,
    pub words: Words,
    pub retired: bool,
}

impl Card {
    pub(super) fn select(db: &Connection, condition: &str, params: impl Params) -> Result<Vec<Self>> {
        let sql = format!(
            "SELECT id, workspace, key, card, item, summary, fix, retired, {IS_MUTED}
             FROM lessons LEFT JOIN lesson_entries USING (workspace, key) WHERE {condition}"
        );
        let cards = db.rows(&sql, params, |row| {
            let written = |item| {
                Ok::<_, rusqlite::Error>(Written {
                    item,
                    words: Words { mistake: row.get(5)?, remedy: row.get(6)? },
                    retired: row.get(7)?,
                })
            };
            let (id, workspace, key, entry) =
                (row.get(0)?, row.get(1)?, row.get(2)?, row.get::<_, Option<ItemKey>>(4)?.map(written).transpose()?);
            let is_muted = row.get(8)?;
            // One that another version of the learner wrote is about to be derived again.
            Ok(row.get::<_, Json<Self>>(3).ok().map(|Json(card)| Self { id, workspace, key, entry, is_muted, ..card }))
        })?;
        Ok(cards.into_iter().flatten().collect())
    }

    /// The most needed first.
    pub fn confirmed(cx: Cx) -> Result<Vec<Self>> {
        Self::select(cx.db, "workspace = ? AND standing = 'confirmed' ORDER BY rank DESC", [cx.ws.id])
    }

    pub fn with_entries(db: &Connection, workspace: WorkspaceId) -> Result<Vec<Self>> {
        Self::select(db, "workspace = ? AND item IS NOT NULL", [workspace])
    }

    pub fn by_row(db: &Connection, id: i64) -> Result<Option<Self>> {
        Ok(Self::select(db, "id = ?", [id])?.pop())
    }

    pub fn by_key(cx: Cx, key: &str) -> Result<Option<Self>> {
        Ok(Self::select(cx.db, "workspace = ? AND key = ?", (cx.ws.id, key))?.pop())
    }

    /// The lesson that an entry was written for.
    pub fn behind(db: &Connection, entry: ItemKey) -> Result<Option<Self>> {
        Ok(Self::select(db, "(workspace, key) = (SELECT workspace, key FROM lesson_entries WHERE item = ?)", [entry])?
            .pop())
    }

    /// Those that have something to say, the most needed first.
    pub fn holding(cx: Cx) -> Result<Vec<Self>> {
        Self::select(cx.db, "workspace = ? AND standing IN ('tentative', 'confirmed') ORDER BY rank DESC", [cx.ws.id])
    }

    /// Of the lessons that are told in time, and of those that have proved to be over.
    pub fn settled_keys(cx: Cx) -> Result<Vec<String>> {
        cx.db.column("SELECT key FROM lessons WHERE workspace = ? AND (timely OR standing = 'retired')", [cx.ws.id])
    }

    /// Those whose mistake was last made at this time or later.
    pub fn made_since(cx: Cx, since: Time) -> Result<Vec<Self>> {
        let condition = "workspace = ? AND unixepoch(card ->> '$.last_made.at') >= ? ORDER BY rank DESC";
        Self::select(cx.db, condition, (cx.ws.id, since.timestamp()))
    }

    pub(in crate::observe) fn worth_measuring(cx: Cx) -> Result<Vec<Self>> {
        let condition =
            "workspace = ?1 AND (timely OR key IN (SELECT key FROM baselines WHERE workspace = ?1)) ORDER BY rank DESC";
        Self::select(cx.db, condition, [cx.ws.id])
    }

    /// The lessons that an entry stands for: the one that it was written for, or else those about its error.
    pub fn of_entry(db: &Connection, entry: &Item) -> Result<Vec<Self>> {
        if let Some(own) = Self::behind(db, entry.key)? {
            return Ok(vec![own]);
        }
        let prints = entry.content.error.as_deref().map(evolve_learn::fingerprint::of).unwrap_or_default();
        let main = prints.first().map(|print| &print.pattern);
        Self::select(db, "workspace = ? AND pattern = ? AND item IS NULL ORDER BY rank DESC", (entry.workspace, main))
    }

    /// Its id, which no other workspace has. One that has an entry goes by that entry's id too.
    pub fn name(&self) -> String {
        name_of(self.workspace, &self.key)
    }

    pub fn is_a_name(name: &str) -> bool {
        name.strip_prefix(['L', 'l']).is_some_and(|rest| rest.len() == 8 && rest.starts_with('-'))
    }

    /// In whichever workspace.
    pub fn by_name(db: &Connection, name: &str) -> Result<Option<Self>> {
        let all =
            db.rows("SELECT id, workspace, key FROM lessons", [], |row| <(i64, WorkspaceId, String)>::try_from(row))?;
        let found = all.iter().find(|(_, workspace, key)| name_of(*workspace, key).eq_ignore_ascii_case(name));
        found.map_or(Ok(None), |(id, ..)| Self::by_row(db, *id))
    }

    pub fn is_about_another_machine(&self, cx: Cx) -> bool {
        self.machine.is_some_and(|own| own != cx.ws.asked_from)
    }

    /// A rule or an instruction that was made of it would reach the workspace's other machines too.
    pub fn would_mislead_others(&self, cx: Cx) -> Result<bool> {
        Ok(self.machine.is_some() && cx.ws.has_a_token(cx.db)?)
    }

    /// What a context's showings call it.
    pub fn subject(&self) -> String {
        format!("lesson {}", self.key)
    }

    pub fn set_muted(&self, db: &Connection, muted: bool) -> Result<()> {
        let sql = match muted {
            true => "INSERT OR IGNORE INTO muted_lessons VALUES (?, ?)",
            false => "DELETE FROM muted_lessons WHERE workspace = ? AND key = ?",
        };
        db.run(sql, (self.workspace, &self.key)).map(drop)
    }

    pub fn words(&self, lang: Language) -> &Words {
        lang.pick(&self.english, &self.chinese)
    }

    pub fn lesson(&self, db: &Connection) -> Result<Lesson> {
        Ok(db
            .value::<Json<Lesson>>("SELECT body FROM lessons WHERE id = ?", [self.id])?
            .context("the lesson was derived again just now")?
            .0)
    }
}

fn readable(body: &str) -> Option<Lesson> {
    serde_json::from_str(body).ok()
}

pub fn all(cx: Cx) -> Result<Vec<Lesson>> {
    let bodies: Vec<String> = cx.db.column("SELECT body FROM lessons WHERE workspace = ?", [cx.ws.id])?;
    Ok(bodies.iter().filter_map(|body| readable(body)).collect())
}

/// The project's other clones, as a list for SQL.
pub fn clone_ids(cx: Cx) -> Result<String> {
    Ok(cx.ws.clones(cx.store, cx.db)?.iter().map(|clone| clone.id.to_string()).collect::<Vec<_>>().join(", "))
}

/// Other clones' lessons, and other workspaces' about the machine, with their ids.
type Elsewhere = Vec<(i64, Lesson)>;

/// The lessons under any of the terms, the workspace's own first.
pub fn concerned(cx: Cx, terms: &[String]) -> Result<(Vec<Lesson>, Elsewhere)> {
    let (mut own, mut elsewhere) = (Vec::new(), Vec::new());
    if terms.is_empty() {
        return Ok((own, elsewhere));
    }
    let clones = clone_ids(cx)?;
    let sql = format!(
        "SELECT id, workspace, body FROM lessons WHERE id IN (
             SELECT lessons.id FROM json_each(?2) AS asked CROSS JOIN lesson_terms ON term = asked.value CROSS JOIN lessons ON lessons.id = lesson
             WHERE workspace = ?1 OR machine OR workspace IN ({clones}) ORDER BY term LIKE 'key %' DESC, rank DESC LIMIT {MOST_CONCERNED})"
    );
    for (id, workspace, body) in
        cx.db.rows(&sql, (cx.ws.id, Json(terms)), |row| <(i64, WorkspaceId, String)>::try_from(row))?
    {
        match readable(&body) {
            Some(lesson) if workspace == cx.ws.id => own.push(lesson),
            lesson => elsewhere.extend(lesson.map(|lesson| (id, lesson))),
        }
    }
    Ok((own, elsewhere))
}

/// Stores a lesson, or forgets one that has no episodes.
pub fn save(cx: Cx, lesson: &Lesson) -> Result<()> {
    let Some(reading) = lesson.read() else {
        return cx.db.run("DELETE FROM lessons WHERE workspace = ? AND key = ?", (cx.ws.id, &lesson.key)).map(drop);
    };
    let example = reading.example();
    let is_shared = reading.remedy().is_some_and(|remedy| remedy.is_shared());
    let taught = reading.remedy().map(|remedy| remedy.key()).unwrap_or_default();
    let card = Card {
        id: 0,
        workspace: cx.ws.id,
        key: String::new(),
        entry: None,
        is_muted: false,
        standing: reading.standing,
        is_timely: reading.is_timely(),
        evidence: reading.evidence,
        occasions: reading.occasions,
        last_made: reading.last_made,
        last: reading.last,
        is_a_bypass: reading.is_a_bypass(),
        machine: lesson.machine().map(MachineId),
        pattern: example.pattern.clone().filter(|_| example.cause != Cause::NoPath),
        stamp: text::key_of(&[
            &taught,
            &if is_shared { String::new() } else { serde_json::to_string(reading.trigger())? },
        ]),
        english: reading.words(evolve_learn::Language::English),
        chinese: reading.words(evolve_learn::Language::Chinese),
    };
    let is_machines = reading.standing == Standing::Confirmed && reading.is_about_the_machine();
    let hosts_session = matches!(reading.trigger(), Trigger::Tool(_)).then_some(example.mark.session);
    let id: Option<i64> = cx.db.value(
        "INSERT INTO lessons (workspace, key, standing, rank, timely, machine, host, pattern, card, body)
         VALUES (?, ?, ?, ?, ?, ?, (SELECT host FROM sessions WHERE key = ?), ?, ?, ?)
         ON CONFLICT DO UPDATE SET standing = excluded.standing, rank = excluded.rank, timely = excluded.timely, machine = excluded.machine,
             host = coalesce(excluded.host, host), pattern = excluded.pattern, card = excluded.card, body = excluded.body RETURNING id",
        (cx.ws.id, &lesson.key, Word(reading.standing), reading.rank(), card.is_timely, is_machines, hosts_session, &card.pattern, Json(&card), Json(lesson)),
    )?;
    let known: BTreeSet<String> =
        cx.db.column("SELECT term FROM lesson_terms WHERE lesson = ?", [id])?.into_iter().collect();
    let terms: BTreeSet<String> = terms::of(lesson).into_iter().collect();
    for term in known.difference(&terms) {
        cx.db.run("DELETE FROM lesson_terms WHERE term = ? AND lesson = ?", (term, id))?;
    }
    terms
        .difference(&known)
        .try_for_each(|term| cx.db.run("INSERT INTO lesson_terms VALUES (?, ?)", (term, id)).map(drop))
}

/// Takes what these sessions showed out of the lessons. Their cards and terms are gone until they are derived again.
pub fn forget_sessions(db: &Connection, sessions: &[i64]) -> Result<()> {
    let sql = "SELECT id, body FROM lessons WHERE workspace IN (SELECT workspace FROM sessions WHERE key IN (SELECT value FROM json_each(?)))";
    for (id, body) in db.rows(sql, [Json(sessions)], |row| <(i64, String)>::try_from(row))? {
        let Some(mut lesson) = readable(&body) else { continue };
        let before = lesson.episodes.len();
        lesson.rewind(|mark| sessions.contains(&mark.session));
        if lesson.episodes.is_empty() {
            db.run("DELETE FROM lessons WHERE id = ?", [id])?;
        } else if lesson.episodes.len() < before {
            db.run("DELETE FROM lesson_terms WHERE lesson = ?", [id])?;
            db.run("UPDATE lessons SET body = ?, card = '{}' WHERE id = ?", (Json(&lesson), id))?;
            db.run(
                "UPDATE learning SET version = 0 WHERE workspace = (SELECT workspace FROM lessons WHERE id = ?)",
                [id],
            )?;
        }
    }
    Ok(())
}

/// Forgets what is left of calls that have expired. A confirmed lesson stays, like an entry.
pub fn expire(cx: Cx, oldest: Time) -> Result<()> {
    let idle = "DELETE FROM trails WHERE session IN (SELECT key FROM sessions WHERE workspace = ? AND last_active < ?)";
    cx.db.run(idle, (cx.ws.id, oldest))?;
    let sql =
        "DELETE FROM lessons WHERE workspace = ? AND standing != 'confirmed' AND unixepoch(card ->> '$.last_made.at') < ?
        AND (workspace, key) NOT IN (SELECT workspace, key FROM lesson_entries)
        AND NOT EXISTS (SELECT 1 FROM calls WHERE calls.key = body ->> '$.episodes[#-1].mark.call')";
    cx.db.run(sql, (cx.ws.id, oldest.timestamp())).map(drop)
}
