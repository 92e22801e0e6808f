//! The ledger's chain, witnesses and the passport.

use serde_json::json;

use crate::guards::{propose, skill_path, skill_text};
use crate::support::{World, assert_has, assert_lacks, column, items, text};

fn with_a_change() -> World {
    let world = World::new().with_variable("USER", "owner");
    world.write("SOUL.md", "Be kind.");
    world.json(&["approve", &propose(&world, "job"), "--yes"]);
    world
}

fn tamper(world: &World, sql: &str) {
    let unlock = "DROP TRIGGER ledger_no_update; DROP TRIGGER ledger_no_delete;";
    world.database().execute_batch(&format!("{unlock}{sql}")).unwrap();
}

#[test]
fn events_say_who_did_what_through_which_door() {
    let events = &with_a_change().json(&["events"])["events"];
    let steps: Vec<_> = items(events)
        .iter()
        .filter(|event| event["subject"] == "P-1")
        .map(|event| ["who", "door", "event"].map(|field| text(&event[field])))
        .collect();
    assert_eq!(steps, [["agent", "mcp", "proposed"], ["owner", "shell", "approved"], ["owner", "shell", "applied"]]);
}

#[test]
fn verify_names_the_first_damaged_record_and_no_change_is_made_until_resume() {
    let swap = "UPDATE ledger SET seq = 0 WHERE seq = 2; UPDATE ledger SET seq = 2 WHERE seq = 3; UPDATE ledger SET seq = 3 WHERE seq = 0";
    for (sql, verdict) in [
        ("UPDATE ledger SET who = 'someone' WHERE seq = 2", "record 2 of the ledger is altered"),
        ("DELETE FROM ledger WHERE seq = 2", "record 2 of the ledger is missing"),
        ("DELETE FROM ledger WHERE seq >= 5", "record 5 of the ledger is missing"),
        (swap, "record 2 of the ledger is reordered"),
    ] {
        let world = with_a_change();
        let next = propose(&world, "other");
        assert_eq!(world.json(&["verify"])["ok"], true);
        tamper(&world, sql);
        assert_has(&world.run(&["verify"]).failure(), &[verdict]);
        assert_has(&world.run(&["approve", &next, "--yes"]).failure(), &[verdict, "evolve resume"]);
        world.json(&["resume"]);
        assert_eq!(world.json(&["approve", &next, "--yes"])["status"], "trial");
        assert_has(&world.run(&["verify"]).failure(), &[verdict]);
    }
}

#[test]
fn the_tip_in_the_digest_and_the_passport_expose_a_ledger_that_was_cut_cleanly() {
    let world = with_a_change();
    let review = world.json(&["review"]);
    let tip = &text(&review["text"]).split("Ledger tip: ").nth(1).unwrap()[..16];
    assert_eq!(world.json(&["verify", "--tip", tip])["ok"], true);

    tamper(
        &world,
        "DELETE FROM ledger WHERE seq > 1; UPDATE sqlite_sequence SET seq = 1 WHERE name = 'ledger'; DELETE FROM witnesses",
    );
    assert_eq!(world.json(&["verify"])["ok"], true);
    assert_has(&world.run(&["verify", "--tip", tip]).failure(), &["rewritten"]);
    assert_has(&world.run(&["approve", &propose(&world, "other"), "--yes"]).failure(), &["passport's tip"]);
}

#[test]
fn an_edit_between_changes_is_named_by_verify_and_is_one_quiet_line_in_one_digest() {
    let world = with_a_change();
    world.write("SOUL.md", "Be brief.");
    world.write(skill_path("job"), skill_text("job") + " Mine.");
    assert_eq!(
        world.json(&["verify"])["changed_outside"],
        json!([world.path("SOUL.md"), world.path(skill_path("job"))])
    );

    world.set_time("2026-03-26T23:00:30Z").json(&["tick"]);
    assert_has(&world.stored_review("2026-03-26"), &["Edited outside evolve: SOUL.md, skills/job/SKILL.md"]);
    assert_eq!(world.json(&["status"])["safety"]["level"], "normal");
    world.set_time("2026-03-27T23:00:30Z").json(&["tick"]);
    assert_lacks(&world.stored_review("2026-03-27"), &["Edited outside"]);
}

#[test]
fn a_witness_is_made_only_after_something_changed_and_proves_each_file() {
    let world = with_a_change();
    let witnesses_at = |time: &str| {
        world.set_time(time).json(&["tick"]);
        column(&world.json(&["events"])["events"], "event").iter().filter(|event| **event == "witnessed").count()
    };
    let first = witnesses_at("2026-03-25T12:30:05Z");
    assert_eq!(witnesses_at("2026-03-25T13:00:05Z"), first);
    let proof = world.json(&["verify", "--prove", "SOUL.md"]);
    assert_eq!((&proof["included"], &proof["tip"]), (&json!(true), &world.json(&["verify"])["tip"]));

    world.write("SOUL.md", "Be brief.");
    assert_has(&world.run(&["verify", "--prove", "SOUL.md"]).failure(), &["has changed since"]);
    assert_eq!([witnesses_at("2026-03-25T13:20:00Z"), witnesses_at("2026-03-25T13:30:05Z")], [first, first + 1]);
    assert_ne!(world.json(&["verify", "--prove", "SOUL.md"])["root"], proof["root"]);
}

#[test]
fn an_edit_after_the_nightly_review_or_on_a_quiet_day_is_in_the_next_digest() {
    let world = with_a_change();
    let busy_day = |day: u32| {
        world.set_time(&format!("2026-03-{day}T12:00:00Z")).json(&["log", "--summary", &format!("Day {day}")]);
        world.set_time(&format!("2026-03-{day}T23:00:30Z")).json(&["tick"]);
        world.stored_review(&format!("2026-03-{day}"))
    };
    busy_day(25);
    world.write("SOUL.md", "Be brief.");
    world.set_time("2026-03-25T23:30:30Z").json(&["tick"]);
    assert_has(&busy_day(26), &["Edited outside evolve: SOUL.md"]);
    world.write("USER.md", "Likes tea.");
    world.set_time("2026-03-27T23:00:30Z").json(&["tick"]);
    assert_has(&busy_day(28), &["Edited outside evolve: USER.md"]);
    assert_lacks(&busy_day(29), &["Edited outside"]);
}

#[test]
fn the_review_tells_of_a_broken_ledger_that_holds_changes_back() {
    let world = with_a_change();
    tamper(&world, "UPDATE ledger SET who = 'someone' WHERE seq = 2");
    assert_has(text(&world.json(&["review"])["text"]), &["record 2 of the ledger is altered"]);
}
