//! The latest record of each series that this home has read or made. It outlasts a hub that loses its files.

use std::collections::{BTreeMap, HashMap, HashSet};

use std::path::Path;

use anyhow::{Context, Result, ensure};
use evolve_base::{paths, text};
use evolve_store::Store;
use evolve_store::database::{Json, Sql};
use evolve_store::workspace::remote_name;
use rusqlite::Connection;

use super::record::{Offer, Record, Says};
use crate::observe::learning::team::Tally;

/// This home's place in the configured hub.
pub struct Membership {
    pub url: String,
    /// What was shared with one hub does not go to the next.
    pub hub: String,
    pub member: String,
}

impl Membership {
    pub fn of(store: &Store, db: &Connection) -> Result<Self> {
        let url = store.config().hub.url.as_deref().and_then(text::non_empty);
        let url = url.context(
            "there is no hub; set `url` under [hub] in config.toml to a git remote that your team can push to",
        )?;
        let folder = Path::new(url.strip_prefix("file://").unwrap_or(&url));
        let is_remote = url.contains(':') && !folder.is_absolute();
        let hub =
            if is_remote { remote_name(&url) } else { text::key_of(&[&paths::resolve(folder).to_string_lossy()]) }
                [..16]
                .to_owned();
        ensure!(
            is_remote || paths::expand(folder).is_absolute(),
            "`hub.url` must be a git remote, or a path that starts with / or ~"
        );
        Ok(Self { url, hub, member: own_name(db)? })
    }

    pub fn hashes(&self, db: &Connection) -> Result<HashSet<String>> {
        Ok(db.column("SELECT hash FROM hub_records WHERE hub = ?", [&self.hub])?.into_iter().collect())
    }

    /// Keeps it unless a later one is known, and returns whether it did.
    pub fn keep(&self, db: &Connection, hash: &str, record: &Record) -> Result<bool> {
        let sql = "INSERT INTO hub_records VALUES (?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE
            SET revision = excluded.revision, hash = excluded.hash, says = excluded.says, gist = excluded.gist
            WHERE (excluded.revision, excluded.hash) > (revision, hash)";
        let gist = if let Says::Offer(offer) = &record.says { Some(offer.gist()) } else { None };
        db.run(sql, (&self.hub, &record.member, &record.series, record.revision, hash, Json(&record.says), gist))
            .map(|changed| changed > 0)
    }

    /// Makes it the next revision of one of our series, unless that says so already. Nothing needs taking back that was never said.
    pub fn say(&self, db: &Connection, series: &str, says: Says) -> Result<()> {
        let sql = "SELECT revision, hash FROM hub_records WHERE hub = ? AND member = ? AND series = ?";
        let last: Option<(u32, String)> = db.row(sql, (&self.hub, &self.member, series), |row| row.try_into())?;
        let is_nothing = matches!(says, Says::Withdrawn | Says::Report { helped: 0, contradicted: 0, .. });
        let mut record = Record::new(&self.member, series, last.as_ref().map_or(0, |last| last.0), says);
        if last.map_or(Ok(is_nothing), |(_, hash)| record.to_file().map(|file| text::sha256(file) == hash))? {
            return Ok(());
        }
        record.revision = record.revision.saturating_add(1);
        self.keep(db, &text::sha256(record.to_file()?), &record).map(drop)
    }

    /// Our files, by their hashes.
    pub fn own(&self, db: &Connection) -> Result<BTreeMap<String, Record>> {
        let sql = "SELECT hash, series, revision, says FROM hub_records WHERE hub = ? AND member = ?";
        let rows = db.rows(sql, (&self.hub, &self.member), |row| <(String, String, u32, Json<Says>)>::try_from(row))?;
        Ok(rows
            .into_iter()
            .map(|(hash, series, revision, Json(says))| (hash, Record::new(&self.member, &series, revision, says)))
            .collect())
    }
}

fn own_name(db: &Connection) -> Result<String> {
    Ok(text::key_of(&["member", &db.setting("home.id")?.unwrap_or_default()])[..16].to_owned())
}

/// What others offer and we do not, by its gist. An earlier hub's offers stay, since nobody has withdrawn them.
pub fn offered(db: &Connection) -> Result<BTreeMap<String, Offer>> {
    let sql = "SELECT member = ?, gist, says -> 'offer' FROM hub_records WHERE gist NOTNULL ORDER BY 1, member DESC";
    let mut offers = BTreeMap::new();
    for (is_ours, gist, Json(offer)) in
        db.rows(sql, [own_name(db)?], |row| <(bool, String, Json<Offer>)>::try_from(row))?
    {
        if is_ours {
            offers.remove(&gist)
        } else {
            offers.insert(gist, offer)
        };
    }
    Ok(offers)
}

/// By gist. Each member counts once, and a contradiction outweighs its other counts.
pub fn tallies(db: &Connection) -> Result<HashMap<String, Tally>> {
    let sql = "SELECT about, sum(helped AND NOT contradicted), sum(contradicted) FROM (
        SELECT says ->> '$.report.about' AS about, max(says ->> '$.report.helped') > 0 AS helped,
            max(says ->> '$.report.contradicted') > 0 AS contradicted
        FROM hub_records WHERE says -> 'report' NOTNULL GROUP BY 1, member) GROUP BY 1";
    let rows = db.rows(sql, [], |row| Ok((row.get(0)?, Tally { helped: row.get(1)?, contradicted: row.get(2)? })))?;
    Ok(rows.into_iter().collect())
}
