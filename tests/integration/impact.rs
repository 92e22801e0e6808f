//! What the lessons have saved, by the time before them and by a holdout.

use serde_json::{Value, json};

use crate::support::{Transcript, World, assert_has, text};

const ERROR: &str = "Exit code 127\nbash: python: command not found";

/// Twelve sessions from before evolve. Two did not run Python, two ran it rightly, and the rest got it wrong first.
fn with_a_history() -> World {
    let world = World::new();
    for day in 1..=12 {
        let session =
            Transcript::new(&format!("old-{day}"), &format!("2026-03-{day:02}T09:00:00Z")).user("Run the report");
        let session = match day {
            1 | 2 => session.works("ls"),
            3 | 4 => session.works("python3 report.py"),
            _ => session.fails("python report.py", ERROR).works("which python3").works("python3 report.py"),
        };
        session.write(&world);
    }
    world.json(&["ingest", world.home.join("transcripts").to_str().unwrap()]);
    world
}

/// An agent that does as it is told, and else makes the mistake. Returns whether it was told.
fn works_as_told(world: &World, id: &str) -> bool {
    let session = world.session(id);
    let was_told = session.start().contains("python3");
    if !was_told {
        assert_has(&session.fails("python report.py", ERROR), &["python3"]);
    }
    session.works("python3 report.py");
    was_told
}

fn tallies(comparison: &Value) -> [[u64; 2]; 2] {
    ["untold", "told"].map(|side| ["mistakes", "chances"].map(|count| comparison[side][count].as_u64().unwrap()))
}

#[test]
fn the_replay_counts_repeats_their_cost_and_those_that_were_known() {
    let replay = with_a_history().json(&["retrospective"])["retrospectives"][0]["replay"].take();
    assert_eq!(replay, json!({"repeats": 7, "calls": 14, "minutes": 0, "known": 7}));
}

#[test]
fn it_is_too_early_until_there_have_been_chances_and_the_time_before_outlasts_its_calls() {
    let world = with_a_history();
    assert!((0..4).all(|number| works_as_told(&world, &format!("new-{number}"))));
    let early = world.json(&["impact"]);
    assert_eq!(tallies(&early["before_and_since"]), [[8, 10], [0, 4]]);
    assert_has(text(&early["summary"]), &["too early to tell"]);

    world.database().execute_batch("DELETE FROM calls WHERE at < '2026-03-20'").unwrap();
    assert!((4..9).all(|number| works_as_told(&world, &format!("new-{number}"))));
    let lesson = world.json(&["impact"])["lessons"][0]["before_and_since"].take();
    assert_eq!((tallies(&lesson), text(&lesson["verdict"])), ([[8, 10], [0, 9]], "saved"));
    // Seven in nine, without the mistake that made the lesson, and each costs two calls.
    assert_eq!([&lesson["saved"]["mistakes"]["estimate"], &lesson["saved"]["calls"]["estimate"]], [7.0, 14.0]);
    assert_has(&world.run(&["impact"]).success(), &["8 of 10 (80%) before", "fade by themselves"]);
    let lately = world.set_time("2026-03-29T12:00:00Z").json(&["impact", "--days", "2"]);
    assert_eq!(tallies(&lately["before_and_since"]), [[8, 10], [0, 0]]);
}

#[test]
fn held_out_contexts_hear_only_at_the_error_and_are_compared_with_the_others() {
    let world = with_a_history();
    world.configure("[observe]\nholdout = 0.5");
    let (mut told, mut held_out) = (0, 0);
    while told < 10 || held_out < 10 {
        let was_told = works_as_told(&world, &format!("new-{}", told + held_out));
        (told, held_out) = (told + u64::from(was_told), held_out + u64::from(!was_told));
    }
    let impact = world.json(&["impact"]);
    assert_eq!(tallies(&impact["holdout"]), [[held_out, held_out], [0, told]]);
    assert_has(text(&impact["summary"]), &["By the holdout, the lessons saved"]);
}

#[test]
fn a_holdout_keeps_back_no_instruction_and_is_a_share() {
    let world = with_a_history();
    world.configure("[observe]\nholdout = 1");
    world.session("first").prompt("Never commit the TODO file.");
    world.json(&["remember", "Never commit the TODO file.", "--quote", "Never commit the TODO file."]);
    let session = world.session("second");
    let told = session.start() + &session.prompt("Run the report with python");
    assert!(told.contains("TODO file") && !told.contains("python3"), "{told}");
    assert_has(&world.run(&["briefing"]).success(), &["python3", "100% of contexts"]);
    world.configure("[observe]\nholdout = 20");
    assert_has(&world.run(&["impact"]).failure(), &["observe.holdout", "from 0 to 1"]);
}

#[test]
fn a_mistake_is_counted_beyond_the_episodes_that_are_kept_and_the_days_add_up() {
    let world = World::new();
    for number in 0..30 {
        let start = format!("2026-03-{}T{:02}:00:00Z", 20 + number / 15, number % 15);
        crate::support::Transcript::new(&format!("s{number}"), &start)
            .fails("python a.py", "Exit code 127\nbash: python: command not found")
            .works("python3 a.py")
            .write(&world);
    }
    world.json(&["ingest", &world.folder("transcripts")]);
    assert_has(&world.run(&["briefing"]).success(), &["made 30 times"]);
    let days = ["2026-03-20", "2026-03-21"].map(|day| world.json(&["review", "--date", day]));
    assert_eq!(days.each_ref().map(|day| day["repeated_mistakes"].as_u64()), [Some(14), Some(15)]);
    assert_has(&days[0]["text"].to_string(), &["python3"]);
    world.json(&["update", "ERR-20260321-001", "--mute"]);
    assert_eq!(world.json(&["distill"])["proposals"], serde_json::json!([]));
}
