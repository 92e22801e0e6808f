//! What the owner has shared. It leaves in the words that they saw, or later typed themselves.

use anyhow::{Context, Result, bail, ensure};
use evolve_base::text::{self, pattern};
use evolve_learn::{fingerprint, terms};
use evolve_store::config::Language;
use evolve_store::database::{Json, Sql};
use evolve_store::ids::{ItemKey, WorkspaceId};
use evolve_store::ledger::{self, Act, Door};
use evolve_store::memory::{Item, Kind, language, mirror};
use evolve_store::workspace::{Project, Workspace};
use evolve_store::{Cx, Store};
use rusqlite::Connection;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::record::{LARGEST_FILE, Lesson, Offer, Record, Says, Shared, Sort};
use super::records::{self, Membership};
use crate::app::known::Subject;
use crate::change::genes::library::Library;
use crate::change::{Change, Proposal};
use crate::observe::learning::Card;
use crate::observe::learning::advice::{self, Advice};
use crate::observe::learning::team::{self, Tally};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Source {
    Item(ItemKey),
    /// By its key.
    Learned(String),
    Gene(String),
    Rule(String),
    /// It was shared after the backup that this home was restored from.
    Unknown,
}

#[derive(Debug, Clone, Serialize)]
pub struct Share {
    pub id: String,
    /// Exactly what leaves, beside the numbers of this home and of the revision.
    pub leaves: Offer,
    #[serde(flatten)]
    pub tally: Tally,
    #[serde(skip)]
    pub workspace: WorkspaceId,
    #[serde(skip)]
    pub day: chrono::NaiveDate,
    #[serde(skip)]
    source: Source,
}

impl Source {
    fn named(cx: Cx, id: &str) -> Result<Self> {
        if pattern!("^[Pp]-[0-9]+$").is_match(id) {
            return Ok(Self::Rule(Proposal::by_id(cx.db, id)?.id()));
        }
        if Library::load(cx)?.own.iter().any(|gene| gene.id == id) {
            return Ok(Self::Gene(id.to_owned()));
        }
        Ok(match Subject::named(cx, "ID", id)? {
            Subject::Lesson(card) => Self::Learned(card.key),
            Subject::Item(item) => {
                Card::behind(cx.db, item.key)?.map_or(Self::Item(item.key), |card| Self::Learned(card.key))
            }
        })
    }

    fn series(&self, workspace: WorkspaceId, member: &str) -> Result<String> {
        let place = if matches!(self, Self::Learned(_)) { workspace.to_string() } else { String::new() };
        Ok(text::key_of(&[member, &place, &serde_json::to_string(self)?])[..16].to_owned())
    }

    /// What it says now, and the item that holds those words. `None` if it no longer holds.
    fn now(&self, cx: Cx) -> Result<Option<(Shared, Option<Item>)>> {
        Ok(match self {
            Self::Unknown => None,
            Self::Item(key) => Item::find(cx.db, *key)?
                .filter(|item| item.present && advice::may_be_told(item))
                .map(|item| (Shared::Lesson(as_written(&item)), Some(item))),
            Self::Learned(key) => Card::by_key(cx, key)?.map(|card| as_learned(cx, &card)).transpose()?.flatten(),
            Self::Gene(id) => {
                Library::load(cx)?.own.into_iter().find(|gene| gene.id == *id).map(|gene| (Shared::Gene(gene), None))
            }
            Self::Rule(id) => match Proposal::by_id(cx.db, id)
                .ok()
                .filter(|proposal| proposal.status.is_in_force())
                .map(|proposal| proposal.draft.change)
            {
                Some(Change::Rule(rule)) => Some((Shared::Rule(rule), None)),
                _ => None,
            },
        })
    }
}

/// Its details, its command, its error and the owner's quote stay here, since they may be a prompt or a call.
fn as_written(item: &Item) -> Lesson {
    let prints = item.content.error.as_deref().map(fingerprint::of).unwrap_or_default();
    Lesson {
        sort: match item.kind {
            _ if item.is_an_instruction() => Sort::Instruction,
            Kind::Error => Sort::Error,
            _ => Sort::Learning,
        },
        summary: item.content.summary.clone(),
        fix: item.content.fix().map(str::to_owned),
        seen: item.content.count(),
        errors: prints.iter().take(1).map(|print| team::hashed(&print.pattern)).collect(),
        cues: Vec::new(),
        key: None,
        stamp: None,
        always_fails: None,
        about_a_machine: false,
    }
}

fn as_learned(cx: Cx, card: &Card) -> Result<Option<(Shared, Option<Item>)>> {
    let (lang, lesson) = (language(cx)?, card.lesson(cx.db)?);
    let Some((advice, reading)) = Advice::of_card(cx, card, lang)?.zip(lesson.read()) else { return Ok(None) };
    let edited = advice.item.filter(|_| !advice.is_learned).map(|key| Item::by_key(cx.db, key)).transpose()?;
    let words = card.words(lang).clone();
    let (summary, fix) =
        edited.as_ref().map(as_written).map_or((words.mistake, words.remedy), |own| (own.summary, own.fix));
    let mut errors: Vec<String> = reading.support.iter().map(|episode| team::hashed(&episode.sign)).collect();
    errors.sort();
    errors.dedup();
    let shared = Lesson {
        sort: Sort::Learned,
        summary,
        fix,
        seen: card.occasions as u32,
        errors,
        cues: terms::cues_of(&lesson).iter().map(|cue| team::hashed(cue)).collect(),
        key: Some(team::hashed(&card.key)),
        stamp: Some(advice.stamp),
        always_fails: (reading.is_steady && card.machine.is_none()).then(|| reading.trigger().clone()),
        about_a_machine: card.machine.is_some(),
    };
    Ok(Some((Shared::Lesson(shared), edited)))
}

/// With the secrets masked that only the configuration knows.
fn checked(cx: Cx, shared: Shared) -> Result<Shared> {
    serde_json::from_value::<Shared>(crate::exchange::export::without_keys(
        &cx.store.config(),
        serde_json::to_value(shared)?,
    ))?
    .checked()
}

enum State {
    Holds(Box<(Shared, Option<Item>)>),
    /// It may only be away, as on another git branch, so it stays shared.
    Unseen,
    Over,
}

impl Share {
    fn workspace(&self, store: &Store, db: &Connection) -> Result<Workspace> {
        if self.source == Source::Unknown {
            Workspace::stand_in(store)
        } else {
            Workspace::by_id(store, db, self.workspace)
        }
    }

    fn state(&self, cx: Cx) -> Result<State> {
        let mut source = self.source.clone();
        // After a restore an entry is read from its file again, under a new key.
        if matches!(source, Source::Item(key) if Item::find(cx.db, key)?.is_none()) {
            source = Source::named(cx, &self.id).unwrap_or(Source::Unknown);
        }
        let entry = match &source {
            Source::Item(key) => Some(*key),
            Source::Learned(key) => Card::by_key(cx, key)?.and_then(|card| Some(card.entry?.item)),
            _ => None,
        };
        let is_away =
            |item: Item| item.kind.is_entry() && !item.present && item.content.status.as_deref() != Some("forgotten");
        if source == Source::Unknown || entry.map(|key| Item::by_key(cx.db, key)).transpose()?.is_some_and(is_away) {
            return Ok(State::Unseen);
        }
        Ok(source.now(cx)?.map_or(State::Over, |now| State::Holds(now.into())))
    }

    /// Nothing is stored.
    pub fn draft(cx: Cx, id: &str) -> Result<Self> {
        let (membership, source) = (Membership::of(cx.store, cx.db)?, Source::named(cx, id)?);
        let Some((shared, item)) = source.now(cx)? else {
            bail!(
                "{id} cannot be shared: it must be a lesson or an instruction that your own agent is told, a gene, or a rule in force"
            )
        };
        if let Some(item) = item {
            ensure!(
                !matches!(item.kind, Kind::Note | Kind::Feature),
                "{id} is a {}; lessons, instructions, memories, genes and rules are shared",
                item.kind
            );
            ensure!(!item.is_from_the_hub(), "{id} came from the hub");
        }
        let project = (!matches!(shared, Shared::Gene(_))).then(|| Project::of(cx.ws));
        let leaves = Offer { project, shared: checked(cx, shared).with_context(|| format!("{id} cannot be shared"))? };
        let size = Record::new(&membership.member, &membership.member, u32::MAX, Says::Offer(leaves.clone().into()))
            .to_file()?
            .len();
        ensure!(size <= LARGEST_FILE, "{id} has {size} bytes, and a hub takes at most {LARGEST_FILE}");
        Ok(Self { id: id.to_owned(), leaves, tally: Tally::default(), workspace: cx.ws.id, day: cx.today(), source })
    }

    /// The learned lessons that the workspace's agent is told ahead of time.
    pub fn drafts_of_all_learned(cx: Cx) -> Result<Vec<Self>> {
        let mut drafts = Vec::new();
        for card in Card::holding(cx)? {
            if Advice::of_card(cx, &card, Language::En)?.is_some_and(|advice| advice.is_timely && advice.is_learned) {
                drafts.push(Self::draft(cx, &Subject::of_lesson(cx, card)?.id())?);
            }
        }
        Ok(drafts)
    }

    pub fn save(&self, cx: Cx, door: Door) -> Result<()> {
        let Membership { hub, member, .. } = Membership::of(cx.store, cx.db)?;
        let series = self.source.series(self.workspace, &member)?;
        cx.db.atomically(|| {
            let sql = "INSERT OR REPLACE INTO hub_shares VALUES (?, ?, ?, ?, ?, ?, ?)";
            cx.db
                .run(sql, (hub, series, self.workspace, &self.id, self.day, Json(&self.source), Json(&self.leaves)))?;
            ledger::record(cx, door, Act::Shared, &self.id, json!({"gist": self.leaves.gist()}))
        })
    }
}

pub fn withdraw(cx: Cx, door: Door, id: &str) -> Result<()> {
    let sql = "UPDATE hub_shares SET offer = NULL WHERE hub = ?4 AND offer NOTNULL AND (id = ?2 COLLATE NOCASE OR source = ?3)
        AND (workspace = ?1 OR source = '\"unknown\"' OR source ->> 'learned' IS NULL AND source = ?3)";
    cx.db.atomically(|| {
        let withdrawn =
            cx.db.run(sql, (cx.ws.id, id, Json(Source::named(cx, id).ok()), Membership::of(cx.store, cx.db)?.hub))?;
        ensure!(withdrawn > 0, "{id} is not shared with this hub; `evolve share` lists what is");
        ledger::record(cx, door, Act::Withdrawn, id, json!({}))
    })
}

/// What is shared with the configured hub and still holds, newest first.
pub fn list(store: &Store) -> Result<Vec<Share>> {
    let db = store.connect()?;
    let Ok(membership) = Membership::of(store, &db) else { return Ok(Vec::new()) };
    let (tallies, mut all) = (records::tallies(&db)?, Vec::new());
    for share in stored(&db, &membership)?.into_iter().filter_map(|(_, share)| share) {
        let ws = share.workspace(store, &db)?;
        if !matches!(share.state(Cx { store, db: &db, ws: &ws })?, State::Over) {
            all.push(Share { tally: tallies.get(&share.leaves.gist()).copied().unwrap_or_default(), ..share });
        }
    }
    Ok(all)
}

/// By series. One that was withdrawn is `None`.
fn stored(db: &Connection, membership: &Membership) -> Result<Vec<(String, Option<Share>)>> {
    let sql = "SELECT series, workspace, id, day, source, offer FROM hub_shares WHERE hub = ? ORDER BY day DESC, id";
    db.rows(sql, [&membership.hub], |row| {
        let (series, workspace, id, day, Json(source), Json::<Option<Offer>>(offer)) = row.try_into()?;
        Ok((series, offer.map(|leaves| Share { id, leaves, tally: Tally::default(), workspace, day, source })))
    })
}

/// The hub has a later word of ours than this home, which has been restored from a backup.
pub(super) fn recall(store: &Store, db: &Connection, membership: &Membership, record: &Record) -> Result<()> {
    let offer = match &record.says {
        Says::Offer(offer) => Some(Json(offer)),
        Says::Withdrawn => None,
        Says::Report { .. } => return Ok(()),
    };
    let sql = "INSERT INTO hub_shares VALUES (?, ?, 0, ?, ?, ?, ?) ON CONFLICT DO UPDATE SET offer = excluded.offer";
    let id = format!("S-{}", &record.series[..8]);
    db.run(sql, (&membership.hub, &record.series, id, store.clock.now().date_naive(), Json(Source::Unknown), offer))
        .map(drop)
}

/// Brings our records in step with what is shared. Returns a warning for each change that waits for the owner.
pub(super) fn offer(store: &Store, db: &Connection, membership: &Membership) -> Result<Vec<String>> {
    let mut warnings = Vec::new();
    for (series, share) in stored(db, membership)? {
        let Some(mut share) = share else {
            membership.say(db, &series, Says::Withdrawn)?;
            continue;
        };
        let ws = share.workspace(store, db)?;
        let cx = Cx { store, db, ws: &ws };
        mirror::refresh_entries(cx)?;
        match share.state(cx)? {
            State::Over => {
                membership.say(db, &series, Says::Withdrawn)?;
                continue;
            }
            State::Unseen if share.source == Source::Unknown || !ws.root.is_dir() => {}
            State::Unseen => warnings.push(format!(
                "{0} of {1} is gone from its file, and still shared; `evolve share {0} --withdraw` there takes it back",
                share.id, ws.name
            )),
            State::Holds(held) => {
                let (now, item) = *held;
                let is_the_owners = item.map(|item| item.is_in_the_owners_words(db)).transpose()? == Some(true);
                match (&mut share.leaves.shared, checked(cx, now)) {
                    (Shared::Lesson(old), Ok(Shared::Lesson(new))) if is_the_owners => {
                        (old.summary, old.fix, old.stamp) = (new.summary, new.fix, new.stamp);
                        db.run(
                            "UPDATE hub_shares SET offer = ? WHERE hub = ? AND series = ?",
                            (Json(&share.leaves), &membership.hub, &series),
                        )?;
                    }
                    (Shared::Lesson(old), Ok(Shared::Lesson(new))) if old.stamp.is_some() && old.stamp == new.stamp => {
                    }
                    (old, Ok(new)) if old.to_string() == new.to_string() => {}
                    _ => warnings.push(format!(
                        "{0} of {1} has changed since you shared it; `evolve share {0}` there sends the new words",
                        share.id, ws.name
                    )),
                }
            }
        }
        membership.say(db, &series, Says::Offer(share.leaves.into()))?;
    }
    Ok(warnings)
}
