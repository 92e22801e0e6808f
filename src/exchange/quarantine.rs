//! What came from others waits here, where no search, hook or selection looks, until the owner decides.

use std::fmt;

use anyhow::{Context, Result};
use evolve_base::text::{self, pattern};
use evolve_store::Cx;
use evolve_store::database::{self, Json, Sql};
use evolve_store::ids::WorkspaceId;
use evolve_store::ledger::{self, Act, Door};
use evolve_store::memory::entry::Writer;
use rusqlite::Connection;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::hub::{self, Arrival, Shared};
use super::lesson::Lesson;
use crate::change::content;
use crate::change::genes::library::{self, Library};
use crate::change::genes::{Capsule, Gene, PastRun};
use crate::observe::learning::team::Tally;

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Asset {
    Gene(Gene),
    Capsule(Capsule),
    PastRun(PastRun),
    Lesson(Lesson),
    /// From a hub.
    Shared(Arrival),
}

/// One thing that waits. Its id is its import's and its own number, such as `Q-1.3`.
#[derive(Debug, Serialize)]
pub struct Held {
    pub id: String,
    pub source: String,
    #[serde(flatten)]
    pub asset: Asset,
    /// Accepting it overwrites a gene or a capsule with the same id.
    pub replaces: bool,
    /// What the checks of a proposal's text flag in it.
    pub findings: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub machines: Option<Tally>,
    #[serde(skip)]
    key: i64,
}

/// What one import puts in quarantine.
pub(super) struct Batch {
    source: String,
    number: Option<i64>,
    size: i64,
}

impl Batch {
    pub fn from(source: &str) -> Self {
        Self { source: source.to_owned(), number: None, size: 0 }
    }

    pub fn id(&self) -> Option<String> {
        self.number.map(|number| format!("Q-{number}"))
    }

    /// False if the same thing is waiting already.
    pub fn hold(&mut self, cx: Cx, asset: &Asset) -> Result<bool> {
        let hash = asset.hash()?;
        if cx.db.count("SELECT count(*) FROM quarantine WHERE workspace = ? AND hash = ?", (cx.ws.id, &hash))? > 0 {
            return Ok(false);
        }
        let number = self.number.map_or_else(|| cx.db.next_number("quarantine", 0), Ok)?;
        (self.number, self.size) = (Some(number), self.size + 1);
        let sql = "INSERT INTO quarantine (workspace, batch, position, source, hash, asset) VALUES (?, ?, ?, ?, ?, ?)";
        cx.db.run(sql, (cx.ws.id, number, self.size, &self.source, hash, Json(asset))).map(|_| true)
    }
}

impl Asset {
    pub(super) fn is_known(&self, cx: Cx, library: &Library) -> Result<bool> {
        Ok(match self {
            Self::Gene(gene) => library.gene(&gene.id) == Some(gene),
            Self::Capsule(capsule) => library.capsules.contains(capsule),
            Self::PastRun(run) => library.past_runs.contains(run),
            Self::Lesson(lesson) => lesson.is_known(cx)?,
            Self::Shared(_) => false,
        })
    }

    fn findings(&self) -> Vec<String> {
        content::findings(&format!("\n\n+{}", self.to_string().replace("[REDACTED]", "…").replace('\n', "\n+")))
    }

    fn hash(&self) -> Result<String> {
        Ok(text::sha256(serde_json::to_string(self)?))
    }
}

/// The import's number and, if one thing is meant, its position. `None` for any other kind of id.
fn parse(id: &str) -> Option<(i64, Option<i64>)> {
    let found = pattern!(r"^[Qq]-([0-9]{1,15})(?:\.([0-9]{1,15}))?$").captures(id.trim())?;
    Some((found[1].parse().ok()?, found.get(2).and_then(|position| position.as_str().parse().ok())))
}

pub fn is_id(id: &str) -> bool {
    parse(id).is_some()
}

/// Ids are unique in a home, so the owner can decide from any folder.
pub fn workspace_of(db: &Connection, id: &str) -> Result<WorkspaceId> {
    let sql = "SELECT workspace FROM quarantine WHERE batch = ?1 AND position = coalesce(?2, position)";
    db.value(sql, parse(id).unwrap_or_default())?
        .with_context(|| format!("nothing waits as {id}; `evolve quarantine` lists what does"))
}

/// What waits in the workspace: everything, or what has this id.
pub fn waiting(cx: Cx, id: Option<&str>) -> Result<Vec<Held>> {
    let (batch, position) = id.map(|id| parse(id).unwrap_or_default()).unzip();
    let (library, tallies) = (Library::load(cx)?, hub::tallies(cx.db)?);
    let sql = "SELECT * FROM quarantine
               WHERE workspace = ?1 AND batch = coalesce(?2, batch) AND position = coalesce(?3, position) ORDER BY key";
    cx.db.rows(sql, (cx.ws.id, batch, position.flatten()), |row| {
        let asset: Asset = database::json(row, "asset")?;
        Ok(Held {
            id: format!("Q-{}.{}", row.get::<_, i64>("batch")?, row.get::<_, i64>("position")?),
            replaces: match &asset {
                Asset::Gene(gene) | Asset::Shared(Arrival { shared: Shared::Gene(gene), .. }) => {
                    library.gene(&gene.id).is_some()
                }
                Asset::Capsule(capsule) => library.capsules.iter().any(|own| own.id == capsule.id),
                Asset::PastRun(_) | Asset::Lesson(_) | Asset::Shared(_) => false,
            },
            findings: asset.findings(),
            machines: if let Asset::Shared(arrival) = &asset {
                Some(tallies.get(&arrival.gist).copied().unwrap_or_default())
            } else {
                None
            },
            source: row.get("source")?,
            key: row.get("key")?,
            asset,
        })
    })
}

/// Safe to run again after a crash: a lesson that was written is not written twice.
pub fn accept(cx: Cx, door: Door, id: &str) -> Result<Vec<Held>> {
    let writer = Writer::open(cx)?;
    let all = waiting(cx, Some(id))?;
    for held in &all {
        match &held.asset {
            Asset::Gene(gene) => library::put_gene(cx.db, gene),
            Asset::Capsule(capsule) => library::put_capsule(cx.db, capsule),
            Asset::PastRun(run) => library::put_past_run(cx.db, run),
            Asset::Lesson(lesson) => lesson.add(cx, &writer),
            Asset::Shared(arrival) => hub::take(cx, door, &writer, arrival),
        }
        .with_context(|| format!("{} and what follows it still wait", held.id))?;
        release(cx, door, held, Act::ImportAccepted)?;
    }
    Ok(all)
}

pub fn reject(cx: Cx, door: Door, id: &str) -> Result<Vec<Held>> {
    cx.db.atomically(|| {
        let all = waiting(cx, Some(id))?;
        all.iter().try_for_each(|held| release(cx, door, held, Act::ImportRejected))?;
        Ok(all)
    })
}

/// Its author has taken it back. Returns whether it was waiting.
pub(super) fn drop_arrival(cx: Cx, gist: &str) -> Result<bool> {
    cx.db
        .run("DELETE FROM quarantine WHERE workspace = ? AND asset ->> '$.shared.gist' = ?", (cx.ws.id, gist))
        .map(|rows| rows > 0)
}

fn release(cx: Cx, door: Door, held: &Held, event: Act) -> Result<()> {
    cx.db.atomically(|| {
        cx.db.run("DELETE FROM quarantine WHERE key = ?", [held.key])?;
        ledger::record(cx, door, event, &held.id, json!({"sha256": held.asset.hash()?}))
    })
}

impl fmt::Display for Asset {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Gene(gene) => write!(f, "{gene}"),
            Self::Capsule(capsule) => write!(f, "{capsule}"),
            Self::Lesson(lesson) => write!(f, "{lesson}"),
            Self::Shared(arrival) => write!(f, "{}", arrival.shared),
            Self::PastRun(PastRun { gene, at, succeeded }) => {
                write!(f, "event: {gene} {} at {at}", if *succeeded { "worked" } else { "failed" })
            }
        }
    }
}

impl fmt::Display for Held {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let warnings: String = self.findings.iter().map(|finding| format!("Warning, it has {finding}\n")).collect();
        let machines: String = self.machines.iter().map(|tally| format!("\n({tally})")).collect();
        let said = format!("{warnings}{}{machines}", self.asset);
        let replaces = if self.replaces { "(replaces yours) " } else { "" };
        // Indented, so that its text cannot pass for another item.
        write!(f, "{:<7} {replaces}{}", self.id, said.trim_end().replace('\n', "\n        "))
    }
}
