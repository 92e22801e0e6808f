//! Every column that holds anyone's words, in the database and in its backups.

use anyhow::Result;
use evolve_store::database::{DROP_KEYWORDS, Json, Sql};
use evolve_store::erased::ERASED;
use evolve_store::memory::{GLOBAL, Item};
use rusqlite::Connection;
use rusqlite::functions::FunctionFlags;

use super::{Extent, Job};

struct Table {
    name: &'static str,
    /// What the owner calls its rows.
    holds: &'static str,
    text: &'static str,
    json: &'static str,
    /// Those of its rows that can hold a copy of an item or a session's words.
    copies: &'static str,
}

const fn table(
    name: &'static str,
    holds: &'static str,
    text: &'static str,
    json: &'static str,
    copies: &'static str,
) -> Table {
    Table { name, holds, text, json, copies }
}

/// The calls by which an agent hands us a text, or writes it into our files.
const CALLS_TO_US: &str =
    "instr(tool, 'evolve') OR instr(target, 'evolve ') OR instr(target, '.learnings') OR instr(target, 'memory/')";

const TABLES: [Table; 28] = [
    table("items", "entries, notes and memories", "pattern_key accepted", "content", "NOT present"),
    table("item_patterns", "fingerprints", "pattern", "", "false"),
    table("drafted_patterns", "fingerprints", "pattern", "", "false"),
    table("calls", "recorded calls", "target output error pattern folder", "input", CALLS_TO_US),
    table("turns", "prompts", "text", "", "true"),
    table("sayings", "prompts", "text", "", "true"),
    table("sessions", "prompts", "asked", "", "true"),
    table("lessons", "lessons", "key pattern", "card body", "false"),
    table("lesson_entries", "lessons", "key summary fix", "", "false"),
    table("muted_lessons", "lessons", "key", "", "false"),
    table("baselines", "lessons", "key", "", "false"),
    table("lesson_terms", "fingerprints", "term", "", "false"),
    table("trails", "recorded calls", "", "state", "true"),
    table("habits", "recorded calls", "what", "", "false"),
    table("showings", "lessons", "subject", "", "false"),
    table("notes_due", "lessons", "text", "", "true"),
    table("signals", "signals", "", "content", "true"),
    table("proposals", "proposals", "", "draft history", "true"),
    table("reviews", "reviews", "markdown", "", "true"),
    table("reflections", "reviews", "", "report", "true"),
    table("outbox", "messages", "body error", "", "true"),
    table("cards", "messages", "", "face", "true"),
    table("orders", "messages", "words", "", "true"),
    table("quarantine", "imports", "", "asset", "true"),
    table("genes", "genes", "", "content", "false"),
    table("hub_shares", "shared lessons", "", "source offer", "true"),
    table("hub_records", "shared lessons", "", "says", "true"),
    table("hub_arrivals", "shared lessons", "", "arrival", "true"),
];

/// Changes the rows, unless the job is dry. Returns how many of each kind it concerns.
pub fn blot(db: &Connection, job: &Job) -> Result<Vec<(&'static str, usize)>> {
    for (name, is_json) in [("blotted", false), ("blotted_json", true)] {
        let blot = job.blot.clone();
        db.create_scalar_function(name, 1, FunctionFlags::SQLITE_UTF8, move |call| {
            Ok(call.get_raw(0).as_str().ok().and_then(|text| if is_json { blot.json(text) } else { blot.text(text) }))
        })?;
    }
    let mut found = Vec::new();
    for table in &TABLES {
        found.extend(Some((table.holds, blot_table(db, table, job)?)).filter(|(_, rows)| *rows > 0));
    }
    Ok(found)
}

fn blot_table(db: &Connection, table: &Table, job: &Job) -> Result<usize> {
    // A backup may be of an earlier format.
    let (name, known) = (table.name, db.column::<String>("SELECT name FROM pragma_table_info(?)", [table.name])?);
    let has = |column: &str| known.iter().any(|known| known == column);
    let columns = [("blotted", table.text), ("blotted_json", table.json)].into_iter();
    let columns: Vec<(&str, &str)> = columns
        .flat_map(|(blot, columns)| columns.split(' ').map(move |column| (blot, column)))
        .filter(|(_, column)| has(column))
        .collect();
    if columns.is_empty() {
        return Ok(0);
    }
    let within = match job.extent {
        Extent::Copies(Some(id)) if has("workspace") => format!("workspace = {id} AND ({})", table.copies),
        Extent::Copies(Some(id)) if has("session") => {
            format!("session IN (SELECT key FROM sessions WHERE workspace = {id}) AND {}", table.copies)
        }
        Extent::Copies(_) => table.copies.to_owned(),
        Extent::Everything | Extent::Ours => "true".to_owned(),
    };
    let any = columns.iter().map(|(blot, column)| format!("{blot}({column}) NOTNULL")).collect::<Vec<_>>().join(" OR ");
    let mut condition = format!("({within}) AND ({any})");
    // The long search is made while others can still write.
    let rows: Vec<i64> =
        db.column(&format!("SELECT {} FROM {name} WHERE {condition}", if name == "calls" { "key" } else { "0" }), [])?;
    if job.is_dry || rows.is_empty() {
        return Ok(rows.len());
    }
    let mut changes: Vec<String> =
        columns.iter().map(|(blot, column)| format!("{column} = coalesce({blot}({column}), {column})")).collect();
    match name {
        "calls" => condition = format!("key IN ({})", rows.iter().map(i64::to_string).collect::<Vec<_>>().join(", ")),
        "items" => changes.push("embedded = 0, vector_key = lower(hex(randomblob(16))), source_hash = iif(kind = 'memory', '', source_hash)".into()),
        _ => {}
    }
    db.execute(&format!("UPDATE OR REPLACE {name} SET {} WHERE {condition}", changes.join(", ")), [])?;
    Ok(rows.len())
}

/// Takes what was changed off the disk: the keyword index, free pages and the write-ahead log hold it.
/// False if a reader kept the log from being emptied.
pub fn wipe(db: &Connection) -> Result<bool> {
    db.execute_batch(DROP_KEYWORDS)?;
    db.execute_batch("VACUUM")?;
    Ok(db.count("PRAGMA wal_checkpoint(TRUNCATE)", [])? == 0)
}

/// Leaves of each item only that its id is taken.
pub fn blank_items(db: &Connection, handles: &[String]) -> Result<usize> {
    let these = "SELECT key FROM items WHERE handle IN (SELECT value FROM json_each(?))";
    db.run(&format!("DELETE FROM item_patterns WHERE item IN ({these})"), [Json(handles)])?;
    db.run(&format!("DELETE FROM written WHERE item IN ({these})"), [Json(handles)])?;
    if db.table_exists(None::<&str>, "lesson_entries")? {
        db.run(&format!("DELETE FROM lessons WHERE (workspace, key) IN (SELECT workspace, key FROM lesson_entries WHERE item IN ({these}))"), [Json(handles)])?;
        db.run(
            &format!("UPDATE lesson_entries SET summary = '', fix = NULL WHERE item IN ({these})"),
            [Json(handles)],
        )?;
    }
    let blank = "content = json_object('status', 'forgotten', 'logged', day), source_hash = '', state = NULL, pattern_key = NULL, accepted = NULL, present = 0, indexed = 0";
    db.run(&format!("UPDATE items SET {blank} WHERE key IN ({these})"), [Json(handles)])
}

/// Blanks the calls by which an agent logged or updated an item. They hold more than its long texts, which were found by then.
pub fn blank_calls_about(db: &Connection, item: &Item) -> Result<usize> {
    let names = [&item.content.summary, &item.reference, &item.handle, ERASED];
    let sql = "UPDATE calls SET input = '{}', target = ?3 WHERE (workspace = ?1 OR ?1 = ?4) AND EXISTS (
        SELECT 1 FROM json_each(?2) AS name WHERE CASE WHEN instr(tool, 'evolve')
            THEN target = name.value OR instr(input, json_quote(name.value))
            ELSE (target GLOB '*evolve log *' OR target GLOB '*evolve remember *' OR target GLOB '*evolve update *')
                AND instr(target, name.value) END)";
    db.run(sql, (item.workspace, Json(names), ERASED, GLOBAL))
}
