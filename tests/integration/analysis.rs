//! Session scores, errors, waste and the repeat rate in the review.

use serde_json::{Value, json};

use crate::support::{Transcript, World, assert_has, column, items};

const START: &str = "2026-03-25T09:00:00Z";
const LOCKED: &str = "fatal: Unable to create '/a/.git/index.lock': File exists.";

fn analysis(world: &World) -> Value {
    world.json(&["review"])["analysis"].take()
}

fn tallies(list: &Value) -> Vec<String> {
    items(list).iter().map(|one| format!("{} {}", one["what"].as_str().unwrap(), one["times"])).collect()
}

#[test]
fn scores_follow_the_formula() {
    let world = World::new();
    let session = |id, minute| Transcript::new(id, &format!("2026-03-25T09:0{minute}:00Z")).user("Hello");
    session("done", 0).works("ls").answer().ingest(&world);
    session("talked", 1).answer().user("And more").answer().ingest(&world);
    session("stopped", 2).works("ls").user("[Request interrupted by user]").ingest(&world);
    session("gave up", 3).fails("git gc", LOCKED).answer().ingest(&world);
    (0..16).fold(session("long", 4), |long, _| long.works("ls")).answer().ingest(&world);
    let scores: Vec<f64> =
        items(&analysis(&world)["scores"]).iter().map(|one| one["quality"].as_f64().unwrap()).collect();
    assert_eq!(scores, [0.975, 0.9375, 0.775, 0.575, 0.7941]);
}

#[test]
fn ideals_come_from_the_workspaces_own_history() {
    let world = World::new();
    let ideal_after = |number: usize| {
        let start = format!("2026-03-25T09:0{number}:00Z");
        Transcript::new(&number.to_string(), &start)
            .user("Fix the bug")
            .works("ls")
            .works("pwd")
            .answer()
            .ingest(&world);
        analysis(&world)["scores"][0]["ideal_rounds"].as_u64().unwrap()
    };
    assert_eq!([1, 2, 3, 4, 5].map(ideal_after), [20, 20, 20, 20, 3]);
}

#[test]
fn errors_and_waste_are_counted() {
    let world = World::new();
    let read = |transcript: Transcript, text| transcript.call("Read", json!({"file_path": "/a/b.rs"}), Ok(text));
    let search = |transcript: Transcript| transcript.call("Grep", json!({"pattern": "main"}), Ok("b.rs"));
    let transcript = Transcript::new("a", START)
        .user("Commit it")
        .fails("git add .", LOCKED)
        .fails("git add .", LOCKED)
        .fails("git push", "error: src refspec x does not match any")
        .fails("grep todo b.rs", "Exit code 1")
        .user("No, use the other branch")
        .user("不对，是另一个");
    search(search(read(read(read(transcript, "one"), "one"), "two")))
        .record(json!({"type": "assistant", "isApiErrorMessage": true, "message": {"content": "API Error: 529"}}))
        .ingest(&world);
    let review = world.json(&["review"]);
    let (errors, waste) = (&review["analysis"]["errors"], &review["analysis"]["waste"]);
    assert_eq!(tallies(&errors["by_tool"]), ["Bash 3"]);
    assert_eq!([tallies(&errors["retries"]), tallies(&errors["chains"])], [["git add . 1"], ["`git add .` 2"]]);
    assert_eq!(["corrections", "api_errors", "unfinished"].map(|key| items(&errors[key]).len()), [2, 1, 0]);
    assert_eq!([tallies(&waste["rereads"]), tallies(&waste["repeated_searches"])], [["Read b.rs 1"], ["Grep main 1"]]);
    assert_eq!(column(&review["findings"], "grade")[..3], ["medium", "medium", "low"]);
}

#[test]
fn the_repeat_rate_counts_failures_known_from_earlier_sessions() {
    let world = World::new();
    for (id, start) in [("a", "2026-03-17T09:00:00Z"), ("b", START)] {
        Transcript::new(id, start)
            .fails("git add .", LOCKED)
            .fails("git add .", LOCKED)
            .works("ls")
            .works("pwd")
            .ingest(&world);
    }
    assert_has(&world.run(&["retrospective"]).success(), &["0.0 → 50.0 per 100 calls", "[high] 4× in 2 sessions"]);
    assert_eq!(column(&analysis(&world)["repeat_rate"], "monday"), ["2026-03-16", "2026-03-23"]);
}
