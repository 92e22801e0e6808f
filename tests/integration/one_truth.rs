//! What is told follows the entry in its file.

use serde_json::json;

use crate::support::{Client, World, assert_has, assert_lacks, column, text};

const FILE: &str = ".learnings/LEARNINGS.md";
const PROMPT: &str = "deploy the billing service to staging";
const ERROR: &str = "Error: the kettle refused the widget";

fn told(world: &World, session: &str) -> String {
    let context = world.mcp().call("session_context", json!({}));
    let found = world.json(&["search", PROMPT]);
    format!(
        "{}{}{context}{found}",
        world.session(session).prompt(PROMPT),
        world.session(&format!("{session} too")).start()
    )
}

fn with_a_reviewed_lesson() -> (World, String) {
    let world = World::new();
    let summary = "Deploy the billing service to staging with care";
    let id =
        world.json(&["log", "--summary", summary, "--suggested-action", "Use the blue pipeline", "--priority", "high"])
            ["id"]
            .take();
    assert_eq!(world.json(&["review"])["remembered"], 1);
    world.set_time("2026-04-12T12:00:00Z");
    (world, text(&id).to_owned())
}

#[test]
fn the_copy_in_long_term_memory_follows_a_correction_a_deletion_and_a_return() {
    let (world, _) = with_a_reviewed_lesson();
    let corrected = world.read(FILE).replace("blue", "green");
    world.write(FILE, &corrected);
    assert_lacks(&told(&world, "one"), &["blue"]);
    let copy = || world.json(&["search", "billing", "--kind", "memory"])["results"].to_string();
    assert_has(&copy(), &["green"]);
    world.write(FILE, "# Learnings\n");
    assert_lacks(&told(&world, "two"), &["pipeline"]);
    world.write(FILE, corrected);
    assert_has(&copy(), &["green"]);
}

#[test]
fn an_approved_memory_rests_while_its_entry_says_something_else() {
    let (world, id) = with_a_reviewed_lesson();
    world.json(&["approve", text(&world.json(&["promote", &id, "--to", "global"])["id"]), "--yes"]);
    let elsewhere = || world.json(&["search", "billing", "--workspace", &world.folder("other")])["results"].to_string();
    assert_has(&elsewhere(), &["blue"]);
    for file in [world.read(FILE).replace("blue", "green"), String::new()] {
        world.write(FILE, file);
        assert_lacks(&(told(&world, "one") + &elsewhere()), &["blue"]);
    }
}

#[test]
fn a_fix_that_was_replaced_ranks_below_the_newer_one() {
    let world = World::new();
    let log = |summary: &str, fix: &str, priority: &str| {
        let arguments = [
            "log",
            "--type",
            "error",
            "--summary",
            summary,
            "--error",
            ERROR,
            "--suggested-action",
            fix,
            "--priority",
            priority,
        ];
        text(&world.json(&arguments)["id"]).to_owned()
    };
    let old = log("Deploy the billing service to staging fails", "Use the blue pipeline", "critical");
    world.json(&["update", &old, "--verdict", "helped"]);
    world.json(&["review"]);
    world.set_time("2026-03-28T12:00:00Z");
    let new = log("The kettle again", "Use the green pipeline", "low");
    assert_eq!(column(&world.json(&["search", PROMPT])["results"], "id")[..2], [&new, &old]);
    for said in
        [world.session("a").start(), world.session("b").prompt(PROMPT), world.session("c").fails("kettle", ERROR)]
    {
        assert!(said.contains("green") && !said.contains("blue"), "{said}");
    }
}

#[test]
fn a_wrong_verdict_travels_with_the_file() {
    let (world, id) = with_a_reviewed_lesson();
    world.json(&["update", &id, "--verdict", "wrong"]);
    assert_has(&world.read(FILE), &["- Verdict: wrong\n"]);
    let teammate = World::new();
    teammate.write(FILE, world.read(FILE));
    assert_eq!(teammate.session("one").prompt(PROMPT), "");
    assert_eq!(teammate.json(&["search", PROMPT])["results"][0]["marked_wrong"], true);
    world.write(FILE, world.read(FILE).replace("- Verdict: wrong\n", ""));
    assert_has(&world.session("one").prompt(PROMPT), &["blue"]);
}

#[test]
fn another_workspace_is_told_what_the_file_says_now() {
    let world = World::new();
    let other = world.folder("other");
    world.json(&[
        "log",
        "--type",
        "error",
        "--summary",
        "Kettle",
        "--error",
        ERROR,
        "--suggested-action",
        "Use blue",
        "--workspace",
        &other,
    ]);
    let file = format!("{other}/.learnings/ERRORS.md");
    world.write(&file, world.read(&file).replace("blue", "green"));
    assert_has(&world.session("one").fails("kettle", ERROR), &["Use green"]);
    std::fs::remove_dir_all(other).unwrap();
    assert_eq!(world.session("two").fails("kettle", ERROR), "");
}
