//! The stress program. Its short seeded form runs with the tests; variables make it long (`docs/reference/durability.md`).

use std::collections::BTreeSet;
use std::io::{BufRead, BufReader, Read, Write};
use std::process::{Child, Stdio};
use std::sync::atomic::{AtomicI64, Ordering};
use std::time::Duration;

use chrono::{NaiveDate, TimeDelta};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use serde_json::{Value, json};

use crate::guards::{NEW, OLD, propose, skill_path, skill_text};
use crate::support::{Telegram, World, assert_lacks, column, items, text};

const WRITERS: u64 = 8;

fn size(variable: &str, short: i64) -> i64 {
    std::env::var(variable).map_or(short, |value| value.parse().unwrap())
}

/// What a server answered with success, before it was killed.
#[derive(Default)]
struct Acknowledged {
    entries: Vec<(String, String)>,
    notes: Vec<String>,
    memories: Vec<String>,
    resolved: Vec<String>,
}

fn spawn(world: &World, arguments: &[&str]) -> Child {
    world.command(arguments).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap()
}

/// Writes through a server as fast as it answers, and kills it some time after its first answer.
fn write_until_killed(world: &World, rng: &mut StdRng, done: &mut Acknowledged) {
    let mut server = spawn(world, &["serve"]);
    let (mut input, mut answers) =
        (server.stdin.take().unwrap(), BufReader::new(server.stdout.take().unwrap()).lines());
    let mut ask = |method: &str, params: Value| {
        writeln!(input, "{}", json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params})).ok()?;
        serde_json::from_str::<Value>(&answers.next()?.ok()?).ok()
    };
    ask(
        "initialize",
        json!({"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "stress", "version": "1"}}),
    )
    .unwrap();
    let life = Duration::from_millis(rng.random_range(0..900));
    std::thread::scope(|scope| {
        scope.spawn(|| {
            std::thread::sleep(life);
            server.kill().unwrap();
            server.wait().unwrap();
        });
        let mut call = |tool: &str, arguments: Value| {
            let answer = ask("tools/call", json!({"name": tool, "arguments": arguments}))?;
            assert!(answer["result"]["structuredContent"].is_object(), "{answer}");
            Some(answer["result"]["structuredContent"].clone())
        };
        let mut write = || {
            let word = format!("w{:016x}", rng.random::<u64>());
            match (rng.random_range(0..5), done.entries.last().cloned()) {
                (0, _) => call("remember", json!({"text": word})).map(|_| done.notes.push(word)),
                (1, _) => call("remember", json!({"text": word, "kind": "fact"})).map(|_| done.memories.push(word)),
                (2, Some((id, _))) => {
                    call("update_learning", json!({"id": id, "status": "resolved"})).map(|_| done.resolved.push(id))
                }
                (kind, _) => {
                    let entry = json!({"type": if kind == 3 { "error" } else { "learning" }, "summary": word, "suggested_action": format!("end of {word}")});
                    call("self_improvement_log", entry)
                        .map(|logged| done.entries.push((text(&logged["id"]).to_owned(), word)))
                }
            }
        };
        while write().is_some() {}
    });
}

/// Takes one skill's next step: approve, or roll back. Returns whether the kill came before the command ended.
fn change_until_killed(world: &World, rng: &mut StdRng, skill: &str, id: &mut String, took: &mut Duration) -> bool {
    let (before, after) = (skill_text(skill), skill_text(skill).replace(OLD, NEW));
    let file = world.read(skill_path(skill));
    assert!(file == before || file == after, "{skill} is neither before nor after its change: {file}");
    let status = world.json(&["show", id])["status"].clone();
    let arguments = match text(&status) {
        "pending" => vec!["approve", id, "--yes"],
        "approved" => vec!["solidify"],
        "trial" => vec!["rollback", id],
        "reverted" => {
            // Read again, since `show` may have finished an interrupted rollback.
            assert_eq!(world.read(skill_path(skill)), before);
            // As stale, it no longer keeps the same patch from being proposed again.
            let db = world.database();
            db.busy_timeout(Duration::from_secs(60)).unwrap();
            db.execute("UPDATE proposals SET status = 'stale' WHERE 'P-' || number = ?", [&*id]).unwrap();
            *id = propose(world, skill);
            return false;
        }
        other => panic!("{id} is {other}"),
    };
    let mut command = spawn(world, &arguments);
    std::thread::sleep(took.mul_f64(rng.random_range(0.2..1.2)));
    command.kill().unwrap();
    command.stdout.take().unwrap().read_to_end(&mut Vec::new()).unwrap();
    let exit = command.wait().unwrap().code();
    // Any process may finish an interrupted rollback, and then a second one is refused.
    let was_done = || arguments[0] == "rollback" && world.json(&["show", id])["status"] == "reverted";
    assert!(exit.is_none_or(|code| code == 0) || was_done(), "{arguments:?} failed");
    // The delay follows the command's running time, so that kills land all over it.
    *took = took.mul_f64(if exit.is_none() { 1.1 } else { 0.8 });
    exit.is_none()
}

#[test]
fn kills_at_random_moments_lose_nothing_that_was_acknowledged() {
    let (world, kills) = (World::new(), size("EVOLVE_STRESS_KILLS", 32));
    let left = AtomicI64::new(kills);
    let mut changes: Vec<(String, String)> =
        ["one", "two"].iter().map(|skill| (skill.to_string(), propose(&world, skill))).collect();
    let acknowledged: Vec<Acknowledged> = std::thread::scope(|scope| {
        let mut changes = changes.iter_mut();
        let writer = |seed| {
            let (world, left, mut change) = (&world, &left, changes.next());
            scope.spawn(move || {
                let (mut rng, mut done, mut took) =
                    (StdRng::seed_from_u64(seed), Acknowledged::default(), Duration::from_millis(200));
                while left.fetch_sub(1, Ordering::Relaxed) > 0 {
                    match &mut change {
                        Some((skill, id)) => while !change_until_killed(world, &mut rng, skill, id, &mut took) {},
                        None => write_until_killed(world, &mut rng, &mut done),
                    }
                }
                done
            })
        };
        (0..WRITERS).map(writer).collect::<Vec<_>>().into_iter().map(|thread| thread.join().unwrap()).collect()
    });

    let listed = world.json(&["list"]);
    let entries = items(&listed["entries"]);
    assert_eq!(column(&listed["entries"], "id").into_iter().collect::<BTreeSet<_>>().len(), entries.len());
    for entry in entries {
        assert_eq!(
            (text(&entry["suggested_action"]), &entry["recurrence_count"]),
            (format!("end of {}", text(&entry["summary"])).as_str(), &json!(1))
        );
    }
    let (daily, db) = (world.read("memory/2026-03-25.md"), world.database());
    let memories = |word: &String| {
        db.query_row("SELECT count(*) FROM items WHERE kind = 'memory' AND content ->> 'summary' = ?", [word], |row| {
            row.get::<_, u32>(0)
        })
        .unwrap()
    };
    let mut writes = 0;
    for done in &acknowledged {
        for (id, word) in &done.entries {
            let copies: Vec<&Value> = entries.iter().filter(|entry| entry["summary"] == **word).collect();
            assert!(copies.len() == 1 && copies[0]["id"] == **id, "{id}: {copies:?}");
            assert!(copies[0]["status"] == "resolved" || !done.resolved.contains(id), "{id} is not resolved");
        }
        assert!(done.notes.iter().all(|word| daily.matches(&format!("- {word}\n")).count() == 1));
        assert!(done.memories.iter().all(|word| memories(word) == 1));
        writes += done.entries.len() + done.notes.len() + done.memories.len() + done.resolved.len();
    }
    for (skill, id) in &changes {
        let applied = world.json(&["show", id])["status"] == "trial";
        assert_eq!(world.read(skill_path(skill)), skill_text(skill).replace(OLD, if applied { NEW } else { OLD }));
    }
    assert_eq!(db.query_row("PRAGMA integrity_check", [], |row| row.get::<_, String>(0)).unwrap(), "ok");
    let verified = world.json(&["verify"]);
    assert_eq!((&verified["ok"], &verified["changed_outside"]), (&json!(true), &json!([])));
    let steps =
        |event| column(&world.json(&["events"])["events"], "event").iter().filter(|name| **name == event).count();
    println!(
        "{kills} kills, {writes} acknowledged writes, {} changes applied and {} reverted",
        steps("applied"),
        steps("reverted")
    );
    assert!(writes > 0);
}

fn bytes_in(folder: &std::path::Path) -> u64 {
    walkdir::WalkDir::new(folder)
        .into_iter()
        .flatten()
        .filter(|file| file.path().is_file())
        .map(|file| file.metadata().unwrap().len())
        .sum()
}

#[test]
fn a_long_run_of_nights_runs_each_job_once_with_no_alarm_and_no_growth_of_its_own() {
    let (world, telegram, days) = (World::new(), Telegram::start(), size("EVOLVE_STRESS_DAYS", 28));
    world.configure(&format!("timezone = \"Europe/Berlin\"\n{}", telegram.config()));
    let first = NaiveDate::from_ymd_opt(2026, 3, 20).unwrap();
    let (mut reviews, mut sizes) = (Vec::new(), Vec::new());
    // The agent works in the first half and is silent in the second.
    for (number, day) in (0..days).map(|number| (number, first + TimeDelta::days(number))) {
        if number < days / 2 {
            world.set_time(&format!("{day}T10:00:00Z")).json(&["log", "--summary", &format!("Lesson number {number}")]);
        }
        let night = day.and_hms_opt(23, 0, 30).unwrap().and_local_timezone(chrono_tz::Europe::Berlin).unwrap();
        for time in [night, night + TimeDelta::minutes(6)] {
            let tick = world.set_time(&time.to_rfc3339()).json(&["tick"]);
            reviews.extend(
                items(&tick["jobs"])
                    .iter()
                    .filter(|run| run["job"] == "review")
                    .map(|run| text(&run["date"]).to_owned()),
            );
        }
        sizes.push(bytes_in(&world.evolve_home));
    }
    assert_eq!(reviews, (0..days).map(|number| (first + TimeDelta::days(number)).to_string()).collect::<Vec<_>>());
    let messages = telegram.messages();
    assert_eq!(messages.len() as i64, days / 2);
    messages.iter().for_each(|message| assert_lacks(&message.text, &["safety", "Needs attention", "Edited outside"]));
    assert_eq!(
        (world.json(&["status"])["safety"]["level"].clone(), world.json(&["verify"])["ok"].clone()),
        (json!("normal"), json!(true))
    );

    let backups = std::fs::read_dir(world.evolve_home.join("backups")).unwrap().count();
    // By then every rolling backup holds all the content.
    let settled = days as usize / 2 + backups;
    let (at_rest, at_end) = (sizes[settled], sizes[sizes.len() - 1]);
    let silent_growth = at_end.saturating_sub(at_rest) / (sizes.len() - 1 - settled) as u64;
    println!("{days} nights: {at_rest} bytes after the last lesson, {at_end} at the end, {silent_growth} a silent day");
    // A silent day's content is its review and its heartbeats, in the database and in each backup.
    assert!(backups == 5 && silent_growth < 6 * 2_048, "{sizes:?}");
}
