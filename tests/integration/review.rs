//! The daily review: the facts that it reports, and what it writes.

use serde_json::json;

use crate::support::{Client, World, assert_has, assert_lacks, column, items, text};

const TODAY: &str = "memory/2026-03-25.md";

fn log(world: &World, kind: &str, summary: &str, flags: &[&str]) {
    world.json(&[&["log", "--type", kind, "--summary", summary], flags].concat());
}

#[test]
fn a_busy_day_leads_with_what_needs_the_owner_and_what_was_learned() {
    let world = World::new();
    world.write("skills/brew/SKILL.md", "---\nname: brew\ndescription: Make tea.\n---\nSteep for two minutes.\n");
    world.set_time("2026-03-10T12:00:00Z");
    log(&world, "error", "The kettle ran dry", &["--pattern-key", "kettle", "--suggested-action", "Fill it first"]);
    world.set_time("2026-03-25T12:00:00Z");
    log(&world, "learning", "Green tea wants cooler water", &[]);
    log(&world, "error", "The kettle scorched", &["--pattern-key", "kettle"]);
    let mut mcp = world.mcp();
    for ts in ["2026-03-20T09:00:00Z", "2026-03-23T09:00:00Z", "2026-03-25T09:00:00Z"] {
        mcp.call("record_signal", json!({"skill": "brew", "outcome": "user_corrected", "ts": ts}));
    }
    let patch = json!({"skill": "brew", "old_string": "two", "new_string": "four", "rationale": "Too weak"});
    let proposal = mcp.call("propose_patch", patch)["id"].take();

    let review = mcp.call("daily_review", json!({}));
    for figure in [
        "learnings",
        "errors",
        "signals",
        "repeated_mistakes",
        "pending_too_long",
        "failing_skills",
        "proposals_waiting",
    ] {
        assert_eq!(review[figure], 1, "{figure} in {review}");
    }
    assert_eq!([&review["date"], &review["delivery"]["status"]], ["2026-03-25", "not_requested"]);
    let digest = text(&review["text"]);
    assert_has(digest, &["scorched", "Fill it first", "cooler water", "brew", text(&proposal), "ran dry", "empty"]);
    assert!([text(&proposal), "cooler water", "scorched"].map(|words| digest.find(words)).is_sorted(), "{digest}");
}

#[test]
fn a_skill_fails_only_with_three_alike_in_seven_days() {
    let world = World::new();
    let mut mcp = world.mcp();
    let mut rate = json!(null);
    for (day, outcome) in [(17, "rejected"), (24, "rejected"), (25, "rejected"), (25, "pass")] {
        let signal = json!({"skill": "brew", "outcome": outcome, "ts": format!("2026-03-{day}T09:00:00Z")});
        rate = mcp.call("record_signal", signal)["pass_rate"].take();
    }
    assert_eq!(rate, 0.25);
    assert_eq!(mcp.call("daily_review", json!({}))["failing_skills"], 0);
}

#[test]
fn only_errors_and_corrections_count_as_repeated_mistakes() {
    for (category, repeats) in [("insight", 0), ("correction", 1)] {
        let world = World::new();
        for summary in ["Oolong takes a second steep", "Sencha turns bitter"] {
            log(&world, "learning", summary, &["--pattern-key", "tea", "--category", category]);
        }
        assert_eq!(world.json(&["review"])["repeated_mistakes"], repeats);
    }
}

#[test]
fn running_it_again_replaces_only_the_review_and_duplicates_nothing() {
    let world = World::new();
    let before = b"# Wednesday\r\n\r\n- caf\xe9 opens at nine\r\n";
    world.write(TODAY, before);
    log(&world, "learning", "Descale the kettle", &["--priority", "high", "--suggested-action", "Use vinegar"]);
    world.json(&["review"]);
    let first = world.bytes(TODAY);
    world.json(&["review"]);
    assert_eq!(world.bytes(TODAY), first);

    let after = b"\r\nWritten by the host \xff later\r\n";
    world.write(TODAY, [&first[..], after].concat());
    log(&world, "learning", "<!-- /evolve:review --> Warm the pot", &[]);
    assert_eq!(world.json(&["review"])["notes"], 2);
    world.json(&["review"]);
    assert!(world.bytes(TODAY).starts_with(before) && world.bytes(TODAY).ends_with(after));
    assert_eq!(["Descale", "Warm the pot"].map(|lesson| world.read(TODAY).matches(lesson).count()), [1, 1]);
    let memories = world.json(&["search", "kettle pot", "--kind", "memory"])["results"].take();
    assert_eq!(items(&memories).len(), 1);
    assert_has(text(&memories[0]["summary"]), &["Descale the kettle", "Use vinegar"]);
}

#[test]
fn notes_that_read_like_lessons_are_returned_until_they_are_logged() {
    let world = World::new();
    let lesson = "Turns out the export is in UTC, so convert it first";
    world.write(TODAY, format!("- Moved the briefing to Friday\n- {lesson}\n"));
    let review = world.mcp().call("daily_review", json!({}));
    assert_eq!(column(&review["unlogged"], "text"), [lesson]);
    assert_has(text(&review["next"]), &["self_improvement_log"]);
    log(&world, "learning", "The export is in UTC", &["--suggested-action", "Convert it first"]);
    assert_eq!(world.json(&["review"])["unlogged"], json!([]));
}

#[test]
fn the_language_is_that_of_the_entries_unless_it_is_set() {
    let world = World::new();
    log(&world, "learning", "部署之前必须先备份数据库", &[]);
    assert_has(text(&world.json(&["review"])["text"]), &["复盘"]);
    world.configure("language = 'en'");
    assert_lacks(text(&world.json(&["review"])["text"]), &["复盘"]);
}

#[test]
fn an_earlier_date_is_reviewed_into_its_own_file() {
    let world = World::new();
    log(world.set_time("2026-03-24T12:00:00Z"), "learning", "Warm the pot", &[]);
    log(world.set_time("2026-03-25T12:00:00Z"), "learning", "Rinse the cup", &[]);
    assert_eq!(world.json(&["review", "--date", "2026-03-24"])["learnings"], 1);
    assert_has(&world.read("memory/2026-03-24.md"), &["Warm the pot"]);
    assert_lacks(&world.read("memory/2026-03-24.md"), &["Rinse the cup"]);
}
