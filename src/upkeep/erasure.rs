//! `evolve erase`: a text or a session leaves all that evolve keeps.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use chrono::NaiveDate;
use evolve_base::clock::Time;
use evolve_base::text;
use evolve_store::database::Sql;
use evolve_store::erased::{Blot, Needle, traces};
use evolve_store::ledger::{self, Act, Door};
use evolve_store::memory::{Item, daily, mirror};
use evolve_store::workspace::Workspace;
use evolve_store::{Cx, Store, files, limits};
use rusqlite::Connection;
use serde_json::json;

use crate::observe::learning::Card;
use crate::observe::record::Totals;
use crate::observe::{Session, catch_up, spool};
use crate::review;
use crate::upkeep::erase::{self, Extent, Found, Job, tables};
use crate::upkeep::forget;

/// In bytes.
const SHORTEST_TEXT: usize = 4;
/// A shorter text, such as "go on", is no session's own.
const SHORTEST_OWN: usize = 12;

pub fn text(store: &Store, door: Door, text: &str, is_dry: bool) -> Result<Found> {
    limits::check("TEXT", text, limits::TEXT)?;
    let needle = Needle::new(text, SHORTEST_TEXT)
        .context("TEXT is so short that it would be found all over; give 4 characters or more")?;
    let db = store.connect()?;
    Workspace::active(store)?.iter().try_for_each(|ws| mirror::refresh(Cx { store, db: &db, ws }).map(drop))?;
    if !is_dry {
        traces::of_text(&db, &needle)?;
        ledger::record_for_home(store, &db, door, Act::Erased, "", json!({}))?;
    }
    // A fingerprint has only its words.
    let words: Vec<&str> = text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).collect();
    let as_words = Some(words.join(" ")).filter(|joined| words.len() > 1 && joined.len() >= 2 * SHORTEST_TEXT);
    let forms: Vec<&str> = as_words.as_deref().into_iter().chain([text]).collect();
    let job = Job { is_dry, ..Job::new(Blot::of_texts(&forms, SHORTEST_TEXT), Extent::Everything) };
    let mut found = job.run(store)?;
    let records: Vec<String> = db.column("SELECT subject || ' ' || detail FROM ledger", [])?;
    if records.iter().any(|record| job.blot.text(record).is_some()) {
        found.warnings.push("the ledger holds the text as part of a name or a path, and cannot be changed".into());
    }
    Ok(found)
}

pub fn session(store: &Store, door: Door, id: &str, is_dry: bool) -> Result<Found> {
    spool::drain(store, usize::MAX, &mut Totals::default())?;
    let db = store.connect()?;
    let sessions = Session::with_id(&db, id)?;
    ensure!(
        !sessions.is_empty(),
        "no recorded session has the id {:?}; if it has expired, `evolve erase TEXT` still takes its words out of the daily files",
        text::brief(id, 80)
    );
    let mut all = Found::default();
    let marks: Vec<Marks> = sessions.iter().map(|session| Marks::of(store, &db, session)).collect::<Result<_>>()?;
    for marks in &marks {
        *all.places.entry("recorded calls and prompts".into()).or_default() += marks.times.len();
        all.places.extend(marks.entries.iter().map(|entry| (format!("the entry {}", entry.reference), 1)));
    }
    if !is_dry {
        traces::of_session(
            &db,
            id,
            sessions.iter().map(|session| session.last_active).fold(store.clock.now(), Time::max),
        )?;
        ledger::record_for_home(store, &db, door, Act::Erased, "", json!({}))?;
    }
    for marks in &marks {
        let found = marks.erase(Cx { store, db: &db, ws: &marks.ws }, id, is_dry)?;
        all.places.extend(found.places.into_iter().filter(|(place, _)| place != "prompts"));
        all.warnings.extend(found.warnings);
    }
    Ok(all)
}

/// What a session has left outside its own rows.
struct Marks {
    ws: Workspace,
    /// Of its calls and turns.
    times: Vec<Time>,
    prompts: Vec<String>,
    /// Those of its prompts, failed calls and errors that no other session had.
    own_words: Vec<String>,
    /// The learner's entries that rest on it. Each is written anew if the other sessions support it.
    entries: Vec<Item>,
    host: String,
}

impl Marks {
    fn of(store: &Store, db: &Connection, session: &Session) -> Result<Self> {
        let (ws, key) = (Workspace::by_id(store, db, session.workspace)?, [session.key]);
        let mut entries = Vec::new();
        for card in Card::with_entries(db, ws.id)? {
            let Some(written) = &card.entry else { continue };
            let entry = Item::by_key(db, written.item)?;
            let rests_on_it = card.lesson(db)?.episodes.iter().any(|episode| episode.mark.session == session.key.0);
            entries.extend((rests_on_it && entry.present && written.is_intact(&entry)).then_some(entry));
        }
        let prompts = "SELECT text FROM turns WHERE session = ?1 AND kind IN ('prompt', 'correction')";
        let words = |is: &str| {
            format!(
                "SELECT text FROM turns WHERE session {is} ?1 AND kind != 'skill' UNION SELECT target FROM calls WHERE session {is} ?1 AND pattern NOTNULL
                 UNION SELECT error FROM calls WHERE session {is} ?1 AND error NOTNULL UNION SELECT text FROM sayings WHERE session {is} ?1"
            )
        };
        Ok(Self {
            times: db.column(
                "SELECT at FROM calls WHERE session = ?1 UNION ALL SELECT at FROM turns WHERE session = ?1",
                key,
            )?,
            prompts: db.column(prompts, key)?,
            own_words: db.column(&format!("{} EXCEPT SELECT * FROM ({})", words("="), words("!=")), key)?,
            host: session.host.map(|host| host.to_string()).unwrap_or_default(),
            entries,
            ws,
        })
    }

    fn erase(&self, cx: Cx, id: &str, is_dry: bool) -> Result<Found> {
        let days: BTreeSet<NaiveDate> = self.times.iter().map(|at| cx.ws.day_of(*at)).collect();
        let reviewed = review::stored_days(cx)?;
        let handles: Vec<String> = self.entries.iter().map(|entry| entry.handle.clone()).collect();
        let is_its_record = |text: &str| self.is_its_record(text);
        let rows = |db: &Connection| {
            let sql = "SELECT handle, content ->> 'summary' FROM items WHERE workspace = ? AND kind = 'note' AND content ->> 'source' = ? AND day BETWEEN ? AND ?";
            let notes = db.rows(sql, (cx.ws.id, daily::SESSION_SOURCE, days.first(), days.last()), |row| {
                <(String, String)>::try_from(row)
            })?;
            let records = notes.into_iter().filter(|(_, record)| is_its_record(record)).map(|(handle, _)| handle);
            let deleted = erase::delete_session(db, id)?;
            if db.table_exists(None::<&str>, "lesson_entries")? {
                handles.iter().try_for_each(|handle| {
                    db.run(
                        "DELETE FROM lesson_entries WHERE item IN (SELECT key FROM items WHERE handle = ?)",
                        [handle],
                    )
                    .map(drop)
                })?;
            }
            Ok(deleted + tables::blank_items(db, &records.chain(handles.iter().cloned()).collect::<Vec<_>>())?)
        };
        let file = |path: &Path, bytes: &[u8]| match daily::day_of_file(path)
            .filter(|_| path.starts_with(&cx.ws.shelf) || path.starts_with(&cx.ws.root))
        {
            Some(day) if days.contains(&day) => {
                let lines = files::lines(bytes);
                let goes = |at: &usize| {
                    !daily::is_a_session_record(&lines[*at]) || is_its_record(&lines[*at].replace(r"\<", "<"))
                };
                let gone: Vec<usize> = daily::our_lines(&lines).into_iter().filter(goes).collect();
                let kept =
                    bytes.split_inclusive(|byte| *byte == b'\n').enumerate().filter(|(at, _)| !gone.contains(at));
                (!gone.is_empty()).then(|| kept.flat_map(|(_, line)| line).copied().collect())
            }
            _ => self.entries.iter().fold(None, |left: Option<Vec<u8>>, entry| {
                forget::without(entry, path, left.as_deref().unwrap_or(bytes)).or(left)
            }),
        };
        let words: Vec<&str> =
            self.own_words.iter().map(String::as_str).chain(self.entries.iter().flat_map(Item::texts)).collect();
        let found = Job {
            is_dry,
            rows: &rows,
            file: &file,
            blot: Blot::of_texts(&words, SHORTEST_OWN),
            extent: Extent::Copies(Some(cx.ws.id)),
        }
        .run(cx.store)?;
        if !is_dry && cx.ws.root.is_dir() {
            catch_up::learn(cx, &mut Totals::default())?;
            let stored = review::stored_days(cx)?;
            reviewed
                .into_iter()
                .filter(|day| !stored.contains(day))
                .try_for_each(|day| review::run(cx, day).map(drop))?;
        }
        Ok(found)
    }

    /// A record names its session only by its first minute, its host and its first request.
    fn is_its_record(&self, record: &str) -> bool {
        let Some((head, rest)) = record.split_once(&format!(" ({}, ", self.host)) else { return false };
        let starts_then =
            self.times.iter().any(|at| head.ends_with(&at.with_timezone(&self.ws.zone).format("%H:%M").to_string()));
        starts_then
            && (!rest.contains('“') || self.prompts.iter().any(|prompt| rest.contains(&text::brief(prompt, 140))))
    }
}
