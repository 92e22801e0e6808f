//! `evolve sync`: reads the hub, takes in what is new, and pushes our own files. It can be cut off anywhere.

use std::collections::HashSet;
use std::fmt;
use std::time::Duration;

use anyhow::{Result, ensure};
use evolve_base::text;
use evolve_store::Store;
use evolve_store::config::Language;
use evolve_store::database::Sql;
use evolve_store::ledger::Door;
use rusqlite::Connection;
use serde::Serialize;

use super::arrivals::{self, Arrived};
use super::git::{Copy, File, Tip};
use super::record::{self, LARGEST_FILE, Record, Says};
use super::records::Membership;
use super::shares;

const MOST_FILES: usize = 100_000;
const FILES_A_READ: usize = 500;
/// How often a push is tried while others push too, and while nobody does.
const TRIES: (u32, u32) = (40, 3);

/// Whether what has arrived is backtested again at once, or only twice a day.
#[derive(Clone, Copy, PartialEq)]
pub enum Depth {
    Thorough,
    Routine,
}

#[derive(Debug, Default, Serialize)]
pub struct Synced {
    /// What we share, or take back.
    pub sent: usize,
    pub reports: usize,
    #[serde(flatten)]
    pub arrived: Arrived,
    pub warnings: Vec<String>,
}

fn copy_of(store: &Store, membership: &Membership) -> Result<Copy> {
    Ok(Copy::new(store.home.folder("hub")?.join(&membership.hub), &membership.url))
}

pub fn check(store: &Store) -> Result<String> {
    let membership = Membership::of(store, &*store.connect()?)?;
    copy_of(store, &membership)?.reach().map(|()| format!("git reaches {}", membership.url))
}

pub fn sync(store: &Store, door: Door, depth: Depth) -> Result<Synced> {
    let (_only_one, db) = (store.home.lock("hub")?, store.connect()?);
    let membership = Membership::of(store, &db)?;
    let copy = copy_of(store, &membership)?;
    let mut run = Run { store, db: &db, door, depth, membership, copy: &copy, synced: Synced::default() };
    let (mut tip, mut in_vain) = (copy.fetch()?, 0);
    for attempt in 1.. {
        let commit = run.prepare(&tip).or_else(|_| {
            tip = copy.discard().and_then(|()| copy.fetch())?;
            run.prepare(&tip)
        })?;
        let Some(commit) = commit else { break };
        let Err(refusal) = copy.push(&tip, &commit) else {
            db.set_setting(&run.last_tip(), &commit)?;
            break;
        };
        std::thread::sleep(Duration::from_millis(rand::random_range(0..50 * u64::from(attempt.min(10)))));
        let before = std::mem::replace(&mut tip, copy.fetch()?);
        in_vain = if tip == before { in_vain + 1 } else { 0 };
        ensure!(
            attempt < TRIES.0 && in_vain < TRIES.1,
            "the hub refused the push, and what you share waits for the next `evolve sync`; what others shared has been read. Git said: {refusal:#}"
        );
    }
    let mut seen = HashSet::new();
    run.synced.warnings.retain(|warning| seen.insert(warning.clone()));
    Ok(run.synced)
}

struct Run<'a> {
    store: &'a Store,
    db: &'a Connection,
    door: Door,
    depth: Depth,
    membership: Membership,
    copy: &'a Copy,
    synced: Synced,
}

impl Run<'_> {
    fn last_tip(&self) -> String {
        format!("hub.tip.{}", self.membership.hub)
    }

    /// Takes in what the hub has at this tip, and returns the commit that it lacks.
    fn prepare(&mut self, tip: &Tip) -> Result<Option<String>> {
        if self.db.setting(&self.last_tip())?.is_some_and(|last| !self.copy.leads_to(&last, tip)) {
            let rewritten = "the hub's history was rewritten; what came from it stays here, and what you still share is pushed again";
            self.synced.warnings.push(rewritten.to_owned());
        }
        let (present, ours_there) = self.read(tip)?;
        match &tip.commit {
            Some(commit) => self.db.set_setting(&self.last_tip(), commit)?,
            None => self.db.remove_settings(&self.last_tip())?,
        }
        self.synced.warnings.extend(shares::offer(self.store, self.db, &self.membership)?);
        let depth = std::mem::replace(&mut self.depth, Depth::Routine);
        let problems =
            arrivals::settle(self.store, self.db, self.door, &self.membership, depth, &mut self.synced.arrived)?;
        self.synced.warnings.extend(problems);

        let own = self.membership.own(self.db)?;
        let removed: Vec<String> =
            ours_there.iter().filter(|hash| !own.contains_key(*hash)).map(|hash| record::path_of(hash)).collect();
        let new: Vec<(&String, &Record)> = own.iter().filter(|(hash, _)| !present.contains(*hash)).collect();
        self.synced.reports = new.iter().filter(|(_, record)| matches!(record.says, Says::Report { .. })).count();
        self.synced.sent = new.len() - self.synced.reports;
        let added = new
            .iter()
            .map(|(hash, record)| Ok((record::path_of(hash), record.to_file()?)))
            .collect::<Result<Vec<_>>>()?;
        (!added.is_empty() || !removed.is_empty())
            .then(|| self.copy.commit(tip, &self.membership.member, &added, &removed))
            .transpose()
    }

    /// Keeps the records that are new. Returns the hashes of the hub's files, and of those that are ours.
    fn read(&mut self, tip: &Tip) -> Result<(HashSet<String>, Vec<String>)> {
        let (files, known) = (self.copy.files(tip)?, self.membership.hashes(self.db)?);
        ensure!(files.len() <= MOST_FILES, "the hub has {} files, and evolve reads at most {MOST_FILES}", files.len());
        let (mut present, mut unread, mut skipped) = (HashSet::new(), Vec::new(), Vec::new());
        for file in files {
            match hash_in(&file.path) {
                _ if file.bytes > LARGEST_FILE => skipped
                    .push((file.path, format!("it has {} bytes, and a record at most {LARGEST_FILE}", file.bytes))),
                None => skipped.push((file.path, "it is not named by its hash".to_owned())),
                Some(hash) if known.contains(hash) => _ = present.insert(hash.to_owned()),
                Some(_) => unread.push(file),
            }
        }
        let mut ours: Vec<String> =
            self.membership.own(self.db)?.into_keys().filter(|hash| present.contains(hash)).collect();
        for some in unread.chunks(FILES_A_READ) {
            let contents = self.copy.read(some)?;
            self.db.atomically(|| {
                for (File { path, .. }, bytes) in some.iter().zip(contents) {
                    let hash = hash_in(path).unwrap_or_default();
                    match Record::read(hash, &bytes) {
                        Ok(record) => {
                            present.insert(hash.to_owned());
                            let is_ours = record.member == self.membership.member;
                            ours.extend(is_ours.then(|| hash.to_owned()));
                            if self.membership.keep(self.db, hash, &record)? && is_ours {
                                shares::recall(self.store, self.db, &self.membership, &record)?;
                            }
                        }
                        Err(error) => skipped.push((path.clone(), format!("{error:#}"))),
                    }
                }
                Ok(())
            })?;
        }
        let said = skipped
            .iter()
            .map(|(path, why)| format!("skipped the hub's {}: {}", text::brief(path, 120), text::brief(why, 200)));
        self.synced.warnings.extend(
            said.take(20).chain((skipped.len() > 20).then(|| format!("skipped {} more files", skipped.len() - 20))),
        );
        Ok((present, ours))
    }
}

fn hash_in(path: &str) -> Option<&str> {
    let hash = path.rsplit('/').next()?.strip_suffix(".json")?;
    (hash.len() == 64 && hash.is_ascii() && record::path_of(hash) == path).then_some(hash)
}

impl fmt::Display for Synced {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Arrived { taken, quarantined, proposed, withdrawn, for_other_projects } = &self.arrived;
        let count = |count: usize, what| Language::En.count(count, what, "");
        let lines = [
            (self.sent, format!("Sent {}.", count(self.sent, "change"))),
            (self.reports, format!("Reported on {}, in counts only.", count(self.reports, "lesson"))),
            (*taken, format!("Took in {taken}. `evolve briefing` shows what your agent is told.")),
            (*quarantined, format!("In quarantine: {quarantined}. Read them with `evolve quarantine`.")),
            (
                *proposed,
                format!("Waiting for your approval: {}. `evolve proposals` lists them.", count(*proposed, "rule")),
            ),
            (*withdrawn, format!("Taken out, since their authors have changed or withdrawn them: {withdrawn}.")),
            (*for_other_projects, format!("For projects that are not on this machine: {for_other_projects}.")),
        ];
        let lines: Vec<String> = lines.into_iter().filter(|(count, _)| *count > 0).map(|(_, line)| line).collect();
        write!(f, "{}", if lines.is_empty() { "Nothing is new.".to_owned() } else { lines.join("\n") })
    }
}
