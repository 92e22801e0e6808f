//! Brings each workspace in step with what others offer for its project.

use std::collections::{BTreeMap, HashMap, HashSet};

use anyhow::Result;
use chrono::TimeDelta;
use evolve_base::text;
use evolve_store::database::{Json, Sql};
use evolve_store::ledger::{self, Act, Door};
use evolve_store::memory::entry::Writer;
use evolve_store::memory::{Content, FROM_THE_HUB, Item, Kind, Priority, mirror, vetting};
use evolve_store::workspace::{Project, Workspace};
use evolve_store::{Cx, Store};
use rusqlite::Connection;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::backtest::{self, Counts};
use super::record::{Lesson, Offer, Says, Shared, Sort};
use super::records::{self, Membership};
use super::sync::Depth;
use crate::change::genes::library::{self, Library};
use crate::change::{Case, Proposal, follow, propose};
use crate::exchange::quarantine::{self, Asset, Batch};
use crate::observe::learning::Card;
use crate::observe::learning::team::{self, Tally, Teams};

const BETWEEN_BACKTESTS: TimeDelta = TimeDelta::hours(12);

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Arrival {
    pub gist: String,
    #[serde(flatten)]
    pub shared: Shared,
}

#[derive(Debug, Default, Serialize)]
pub struct Arrived {
    pub taken: usize,
    pub quarantined: usize,
    pub proposed: usize,
    pub withdrawn: usize,
    pub for_other_projects: usize,
}

/// Returns what went wrong in single workspaces, which does not hold up the others.
pub fn settle(
    store: &Store,
    db: &Connection,
    door: Door,
    membership: &Membership,
    depth: Depth,
    arrived: &mut Arrived,
) -> Result<Vec<String>> {
    let (offers, workspaces) = (records::offered(db)?, Workspace::active(store)?);
    let projects: Vec<Project> = workspaces.iter().take_while(|_| !offers.is_empty()).map(Project::of).collect();
    let mut wanted: Vec<Vec<Arrival>> = vec![Vec::new(); workspaces.len()];
    arrived.for_other_projects = 0;
    for (gist, Offer { project, shared }) in &offers {
        let places = places_of(project.as_ref(), &projects);
        arrived.for_other_projects += usize::from(places.is_empty());
        places.into_iter().for_each(|at| wanted[at].push(Arrival { gist: gist.clone(), shared: shared.clone() }));
    }
    let (mut problems, mut counts) = (Vec::new(), BTreeMap::<String, Counts>::new());
    for (ws, wanted) in workspaces.iter().zip(&wanted) {
        let cx = Cx { store, db, ws };
        let settled = take_out(cx, door, &offers, arrived)
            .and_then(|()| take_in(cx, door, wanted, arrived, &mut problems))
            .and_then(|()| test(cx, depth, &mut counts));
        problems.extend(settled.err().map(|error| format!("{}: {error:#}", ws.name)));
    }
    db.atomically(|| {
        for (about, Counts { met, contradicted }) in counts {
            membership.say(
                db,
                &text::key_of(&["report", &about])[..16],
                Says::Report { about, helped: met, contradicted },
            )?;
        }
        let tallies = records::tallies(db)?;
        workspaces.iter().try_for_each(|ws| rank(Cx { store, db, ws }, &tallies))
    })?;
    Ok(problems)
}

/// What belongs to no repository and to no workspace of that name goes to all that have no repository either.
fn places_of(project: Option<&Project>, projects: &[Project]) -> Vec<usize> {
    let those =
        |fits: &dyn Fn(&Project) -> bool| (0..projects.len()).filter(|at| fits(&projects[*at])).collect::<Vec<_>>();
    match project.map(|project| (project, those(&|own| own.is(project)))) {
        None => (0..projects.len().min(1)).collect(),
        Some((project, same)) if same.is_empty() && project.has_no_repository() => those(&Project::has_no_repository),
        Some((_, same)) => same,
    }
}

/// With its counts, unless it is due for a backtest.
fn known(cx: Cx) -> Result<Vec<(Arrival, Option<Counts>)>> {
    let sql = "SELECT arrival, met, contradicted, coalesce(tested > ?, false) FROM hub_arrivals WHERE workspace = ? ORDER BY gist";
    cx.db.rows(sql, (cx.now() - BETWEEN_BACKTESTS, cx.ws.id), |row| {
        let (Json(arrival), met, contradicted, is_fresh): (_, _, _, bool) = row.try_into()?;
        Ok((arrival, is_fresh.then_some(Counts { met, contradicted })))
    })
}

fn take_out(cx: Cx, door: Door, offers: &BTreeMap<String, Offer>, arrived: &mut Arrived) -> Result<()> {
    mirror::refresh_entries(cx)?;
    for (Arrival { gist, shared }, _) in
        known(cx)?.into_iter().filter(|(arrival, _)| !offers.contains_key(&arrival.gist))
    {
        let was_in_use = match &shared {
            Shared::Lesson(_) => !entries_of(cx, &gist)?.is_empty(),
            Shared::Gene(gene) if Library::load(cx)?.own.contains(gene) => {
                library::withdraw(cx.db, &gene.id).map(|()| true)?
            }
            Shared::Gene(_) => false,
            Shared::Rule(_) => {
                follow::withdraw_if_waiting(cx, door, &topic_of(&gist), "its author has withdrawn it from the hub")?
            }
        };
        cx.db.atomically(|| {
            match quarantine::drop_arrival(cx, &gist)? || was_in_use {
                true => arrived.withdrawn += 1,
                false => cx.db.set_setting(&refusal_of(cx, &gist), "")?,
            }
            team::forget(cx, &gist)?;
            cx.db.run("DELETE FROM hub_arrivals WHERE workspace = ? AND gist = ?", (cx.ws.id, &gist))
        })?;
    }
    // By the file, which a restore leaves as it is.
    let topics: HashSet<String> = offers.keys().map(|gist| topic_of(gist)).collect();
    for entry in Item::from_the_hub(cx)?
        .iter()
        .filter(|entry| entry.content.pattern_key.as_ref().is_some_and(|key| !topics.contains(key)))
    {
        Writer::open(cx)?.remove(entry)?;
    }
    Ok(())
}

fn take_in(cx: Cx, door: Door, wanted: &[Arrival], arrived: &mut Arrived, problems: &mut Vec<String>) -> Result<()> {
    let (mut batch, mut new) = (Batch::from("the hub"), 0);
    for arrival in wanted {
        let is_for_the_home = matches!(arrival.shared, Shared::Gene(_));
        let sql = "SELECT count(*) FROM hub_arrivals WHERE gist = ? AND (workspace = ? OR ?)";
        if cx.db.count(sql, (&arrival.gist, cx.ws.id, is_for_the_home))? > 0
            || cx.db.setting(&refusal_of(cx, &arrival.gist))?.is_some()
        {
            continue;
        }
        let note = || {
            cx.db.run(
                "INSERT INTO hub_arrivals (workspace, gist, arrival) VALUES (?, ?, ?)",
                (cx.ws.id, &arrival.gist, Json(arrival)),
            )
        };
        let replaces_a_gene =
            matches!(&arrival.shared, Shared::Gene(gene) if Library::load(cx)?.gene(&gene.id).is_some());
        // Trust in the team is no reason to pass on what one of its agents was talked into.
        if !cx.store.config().hub.trust || replaces_a_gene || !vetting::passes(&arrival.shared.to_string()) {
            cx.db.atomically(|| batch.hold(cx, &Asset::Shared(arrival.clone())).and_then(|_| note()))?;
            arrived.quarantined += 1;
        } else if let Err(error) = take(cx, door, &Writer::open(cx)?, arrival) {
            problems.push(format!(
                "{}: not taken in, {}: {error:#}",
                cx.ws.name,
                text::brief(&arrival.shared.to_string(), 80)
            ));
            continue;
        } else {
            note()?;
            *(if matches!(arrival.shared, Shared::Rule(_)) { &mut arrived.proposed } else { &mut arrived.taken }) += 1;
        }
        new += 1;
    }
    (new > 0).then(|| ledger::record(cx, door, Act::Imported, "hub", json!({"arrived": new}))).transpose().map(drop)
}

/// Puts it to use. Doing so twice changes nothing, and a rule only ever becomes a proposal.
pub fn take(cx: Cx, door: Door, writer: &Writer, Arrival { gist, shared }: &Arrival) -> Result<()> {
    match shared {
        Shared::Lesson(lesson) => {
            let entry =
                entries_of(cx, gist)?.pop().map_or_else(|| write(cx, writer, gist, lesson), |entry| Ok(Some(entry)))?;
            let hashes: Vec<&String> = lesson.errors.iter().chain(&lesson.cues).collect();
            let Lesson { sort, seen, stamp, .. } = lesson.clone();
            entry.iter().try_for_each(|entry| {
                team::add(
                    cx,
                    entry.key,
                    gist,
                    &Teams { seen, stamp: stamp.clone(), is_an_instruction: sort == Sort::Instruction },
                    &hashes,
                )
            })?;
            rank(cx, &records::tallies(cx.db)?)
        }
        Shared::Gene(gene) => gene.check_allowed(cx).and_then(|()| library::put_gene(cx.db, gene)),
        Shared::Rule(rule) => {
            let has_it = |known: &Proposal| {
                known.draft.change == crate::change::Change::Rule(rule.clone()) && !known.history.withdrawn
            };
            let case = Case {
                title: format!("{}: {}", rule.action, text::brief(&rule.message, 100)),
                rationale: "A member of your hub has this rule in force for the same project.".to_owned(),
                topic: Some(topic_of(gist)),
                ..Case::default()
            };
            (!Proposal::all(cx)?.iter().any(has_it))
                .then(|| propose::submit(cx, door, propose::rule(cx, rule.clone())?, case))
                .transpose()
                .map(drop)
        }
    }
}

/// What the owner has rejected or forgotten stays out if it is offered again.
fn refusal_of(cx: Cx, gist: &str) -> String {
    format!("hub.refused.{}.{gist}", cx.ws.id)
}

fn topic_of(gist: &str) -> String {
    format!("{FROM_THE_HUB}.{}", &gist[..12])
}

fn entries_of(cx: Cx, gist: &str) -> Result<Vec<Item>> {
    let mut entries = Item::with_pattern_key(cx, &topic_of(gist))?;
    entries.retain(Item::is_from_the_hub);
    Ok(entries)
}

/// `None` if the workspace has an entry that says the same, as when git has brought it.
fn write(cx: Cx, writer: &Writer, gist: &str, lesson: &Lesson) -> Result<Option<Item>> {
    let kind = if matches!(lesson.sort, Sort::Learned | Sort::Error) { Kind::Error } else { Kind::Learning };
    if Item::with_summary(cx, kind, &lesson.summary)?.iter().any(|own| own.content.fix() == lesson.fix.as_deref()) {
        return Ok(None);
    }
    let content = Content {
        summary: lesson.summary.clone(),
        suggested_action: lesson.fix.clone(),
        category: Some(lesson.sort.to_string()),
        source: Some(FROM_THE_HUB.to_owned()),
        pattern_key: Some(topic_of(gist)),
        priority: Some(Priority::Medium.to_string()),
        // Nothing is left to do about it here.
        status: Some("adopted".to_owned()),
        ..Content::default()
    };
    writer.add_in_the_home("HUB.md", kind, &content).map(Some)
}

/// Adds what the backtests and the verdicts on its entries have shown.
fn test(cx: Cx, depth: Depth, all: &mut BTreeMap<String, Counts>) -> Result<()> {
    let known = known(cx)?;
    let is_due = |counts: &Option<Counts>| counts.is_none() || depth == Depth::Thorough;
    let due: Vec<&Shared> =
        known.iter().filter(|(_, counts)| is_due(counts)).map(|(arrival, _)| &arrival.shared).collect();
    let mut fresh = backtest::run(cx, &due)?.into_iter();
    cx.db.atomically(|| {
        for (Arrival { gist, .. }, old) in &known {
            let Counts { met, contradicted } = if is_due(old) { fresh.next() } else { *old }.unwrap_or_default();
            if is_due(old) {
                let sql =
                    "UPDATE hub_arrivals SET met = ?, contradicted = ?, tested = ? WHERE workspace = ? AND gist = ?";
                cx.db.run(sql, (met, contradicted, cx.now(), cx.ws.id, gist))?;
            }
            let (entry, sum) = (entries_of(cx, gist)?.pop(), all.entry(gist.clone()).or_default());
            sum.met += met + entry.as_ref().map_or(0, |entry| entry.helped);
            sum.contradicted +=
                contradicted + u32::from(entry.is_some_and(|entry| entry.is_discredited() || entry.is_unhelpful()));
        }
        Ok(())
    })
}

/// What this workspace has found out by itself comes before what the team says.
fn rank(cx: Cx, tallies: &HashMap<String, Tally>) -> Result<()> {
    let sql = "SELECT arrival, met, contradicted FROM hub_arrivals WHERE workspace = ?";
    let rows = cx.db.rows(sql, [cx.ws.id], |row| <(Json<Arrival>, u32, u32)>::try_from(row))?;
    let own: Vec<String> = if rows.is_empty() {
        Vec::new()
    } else {
        Card::settled_keys(cx)?.iter().map(|key| team::hashed(key)).collect()
    };
    for (Json(Arrival { gist, shared }), met, contradicted) in rows {
        let Shared::Lesson(lesson) = shared else { continue };
        let holds = contradicted == 0
            && (met > 0 || !lesson.about_a_machine)
            && lesson.key.is_none_or(|key| !own.contains(&key));
        team::judge(cx, &gist, tallies.get(&gist).copied().unwrap_or_default(), holds)?;
    }
    Ok(())
}
