//! Work and memory grow with what is new, and not with what is stored.

use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use serde_json::json;

use crate::support::{Transcript, World, assert_has, column, items};

fn count(world: &World, rows: &str) -> u32 {
    world.database().query_row(&format!("SELECT count(*) FROM {rows}"), [], |row| row.get(0)).unwrap()
}

#[test]
fn catching_up_reviews_only_the_last_week_and_the_days_on_which_something_happened() {
    let world = World::new();
    world.json(&["log", "--summary", "Warm the pot"]);
    world.set_time("2028-03-14T23:00:30Z").json(&["tick"]);
    assert_eq!((count(&world, "reviews"), std::fs::read_dir(world.path("memory")).unwrap().count()), (8, 8));
    assert_has(&world.read("memory/2026-03-25.md"), &["Warm the pot"]);
}

#[test]
fn a_client_that_does_not_read_is_made_to_wait_and_then_gets_every_answer() {
    const REQUESTS: u32 = 1_500;
    let world = World::new();
    let id = world.json(&["log", "--summary", "Long", "--details", &"tea ".repeat(10_000)])["id"].take();
    let mut server = world.command(&["serve"]).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let (mut input, output, sent) = (server.stdin.take().unwrap(), server.stdout.take().unwrap(), AtomicU32::new(0));
    std::thread::scope(|scope| {
        scope.spawn(|| {
            let hello = json!({"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "deaf", "version": "1"}});
            writeln!(input, "{}", json!({"jsonrpc": "2.0", "id": 0, "method": "initialize", "params": hello})).unwrap();
            for number in 1..=REQUESTS {
                let params = json!({"name": "search_learnings", "arguments": {"query": id}});
                writeln!(input, "{}{:500}", json!({"jsonrpc": "2.0", "id": number, "method": "tools/call", "params": params}), "").unwrap();
                sent.store(number, Ordering::Relaxed);
            }
        });
        let mut seen = u32::MAX;
        while std::mem::replace(&mut seen, sent.load(Ordering::Relaxed)) != seen || seen == 0 {
            std::thread::sleep(Duration::from_millis(500));
        }
        let answers = BufReader::new(output)
            .lines()
            .take(1 + REQUESTS as usize)
            .flatten()
            .filter(|line| line.contains("tea tea"))
            .count();
        assert!(
            seen < REQUESTS / 2 && answers == REQUESTS as usize,
            "{seen} were taken unread, and {answers} answered"
        );
    });
    drop(input);
    server.wait().unwrap();
}

#[test]
fn a_prompt_hook_indexes_only_what_it_may_recall() {
    let world = World::new();
    let other = world.folder("other");
    for folder in [other.as_str(), world.workspace.to_str().unwrap()] {
        world.write(
            format!("{folder}/.learnings/LEARNINGS.md"),
            "## [LRN-20260325-001] Deploy the billing service with care\n",
        );
        world.write(format!("{folder}/memory/2026-03-25.md"), "- A note\n");
        world.json(&["show", "LRN-20260325-001", "--workspace", folder]);
    }
    assert_has(&world.session("one").prompt("deploy the billing service"), &["with care"]);
    assert_eq!((count(&world, "items WHERE indexed"), count(&world, "items")), (1, 4));
}

#[test]
fn distill_reads_a_session_once_and_still_adds_up_all_of_them() {
    let world = World::new();
    let routine = |session: &str| {
        let steps = ["./scripts/bundle.sh", "./scripts/sign.sh", "./scripts/upload.sh"];
        steps
            .iter()
            .fold(Transcript::new(session, &format!("2026-03-2{}T09:00:00Z", session.len())), |so_far, step| {
                so_far.works(step)
            })
            .ingest(&world);
    };
    ["a", "bb"].into_iter().for_each(routine);
    assert!(items(&world.json(&["distill"])["proposals"]).is_empty());
    // If these were read again, they would no longer count.
    world.database().execute("UPDATE calls SET target = 'ls'", []).unwrap();
    routine("cccc");
    assert_has(column(&world.json(&["distill"])["proposals"], "title")[0], &["routine", "sign.sh"]);
}
