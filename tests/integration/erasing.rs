//! What is forgotten or erased is in no byte of the home, and does not come back.

use serde_json::{Value, json};

use crate::support::{Client, Transcript, World, assert_has, assert_lacks, column, items, text};

const SECRET: &str = "Zanzibar-7391";

/// Calls one of our tools, and lets the hook record that as a host would.
fn call(world: &World, tool: &str, input: Value) -> String {
    let id = text(&world.mcp().call(tool, input.clone())["id"]).to_owned();
    world
        .session("one")
        .event("PostToolUse", json!({"tool_name": format!("mcp__evolve__{tool}"), "tool_input": input}));
    id
}

/// Has the day reviewed and backed up.
fn night(world: &World, day: u32) {
    world.set_time(&format!("2026-03-{day}T23:00:30Z")).json(&["tick"]);
}

fn calls(world: &World) -> u32 {
    world.database().query_row("SELECT count(*) FROM calls", [], |row| row.get(0)).unwrap()
}

#[test]
fn a_forgotten_entry_note_or_memory_leaves_its_file_its_copies_and_the_backups() {
    for world in [World::new(), World::new().with_variable("EVOLVE_WORKSPACE", "")] {
        let long = format!("The vault opens with {SECRET}, {}", "and the rest is padding. ".repeat(20));
        let entry = json!({"type": "learning", "summary": format!("The gate code is {SECRET}"), "details": long, "suggested_action": format!("Type {SECRET} slowly"), "priority": "high"});
        call(&world, "self_improvement_log", json!({"type": "learning", "summary": "Warm the pot"}));
        let ids = [
            call(&world, "self_improvement_log", entry),
            call(&world, "remember", json!({"text": format!("Note that {SECRET} is the code")})),
            call(&world, "remember", json!({"text": format!("Also: {long}"), "kind": "fact"})),
        ];
        world.json(&["approve", text(&world.json(&["promote", &ids[0]])["id"]), "--yes"]);
        night(&world, 25);
        for id in &ids {
            assert_eq!(world.json(&["update", id, "--forget"])["warnings"], json!([]));
        }
        world.assert_nowhere("Zanzibar");
        night(&world, 26);
        assert_eq!(world.json(&["recover"])["recovered"], json!([]));
        world.json(&["restore"]);
        world.assert_nowhere("Zanzibar");
        assert_eq!(column(&world.json(&["list"])["entries"], "summary"), ["Warm the pot"]);
    }
}

#[test]
fn the_review_does_not_write_back_an_entry_that_was_deleted_by_hand() {
    let world = World::new();
    let id = text(&world.json(&["log", "--summary", &format!("The gate code is {SECRET}")])["id"]).to_owned();
    world.write(".learnings/LEARNINGS.md", "# Learnings\n");
    assert_has(text(&world.json(&["review"])["text"]), &[&id, "evolve recover"]);
    assert_lacks(&world.read("memory/2026-03-25.md"), &[SECRET]);
    world.json(&["update", &id, "--forget"]);
    world.assert_nowhere("Zanzibar");
}

fn troubled(session: &str, start: &str, word: &str) -> Transcript {
    Transcript::new(session, start)
        .user(&format!("Open the gate with {word} please"))
        .fails(&format!("python gate.py {word}"), "Exit code 127\nbash: python: command not found")
        .works(&format!("python3 gate.py {word}"))
        .fails(&format!("gatectl open {word}"), &format!("Exit code 1\nError: unknown gate {word}"))
        .answer()
}

#[test]
fn an_erased_text_leaves_everything_and_is_not_read_in_again() {
    let world = World::new();
    troubled("one", "2026-03-24T09:00:00Z", SECRET).ingest(&world);
    troubled("two", "2026-03-25T09:00:00Z", SECRET).ingest(&world);
    world.log_error("The gate is stuck", &format!("Error: unknown gate {SECRET}"), "Oil it");
    call(&world, "remember", json!({"text": format!("The code is {SECRET}"), "kind": "fact"}));
    world.write("memory/2026-03-20.md", [b"- caf\xe9 code ", SECRET.as_bytes(), b"\r\n"].concat());
    night(&world, 25);
    let outside = world.home.join("backup.jsonl");
    world.json(&["backup", outside.to_str().unwrap()]);

    let asked = world.run_with_stdin(&["erase", SECRET], "n\n");
    assert_has(&asked.stdout, &["recorded calls", "ERRORS.md", "2026-03-20.md", "-daily.db"]);
    assert_has(&asked.failure(), &["nothing was erased"]);
    assert_has(&world.read(".learnings/ERRORS.md"), &[SECRET]);

    assert_has(&world.json(&["erase", SECRET, "--yes"])["warnings"].to_string(), &["backup.jsonl"]);
    world.assert_nowhere("Zanzibar");
    assert_eq!(world.bytes("memory/2026-03-20.md"), b"- caf\xe9 code [ERASED]\r\n");
    world.session("three").works(&format!("evolve erase {SECRET} --yes"));
    troubled("four", "2026-03-26T09:00:00Z", SECRET).ingest(&world);
    world.json(&["relearn"]);
    night(&world, 26);
    world.assert_nowhere("Zanzibar");
    world.json(&["restore", outside.to_str().unwrap()]);
    world.assert_nowhere("Zanzibar");
    assert_has(&world.session("five").start(), &["python3"]);
    assert_eq!(world.json(&["verify"])["ok"], true);
    assert_has(&world.run(&["erase", "ab", "--yes"]).failure(), &["4 characters"]);
}

#[test]
fn erasing_one_of_our_own_words_breaks_nothing() {
    let world = World::new();
    troubled("one", "2026-03-25T09:00:00Z", "north").ingest(&world);
    let id = crate::guards::propose(&world, "job");
    world.json(&["approve", &id, "--yes"]);
    for word in ["patch", "2026", "trial", "error", "ERASED", "skills", "twice"] {
        world.json(&["erase", word, "--yes"]);
    }
    night(&world, 25);
    world.json(&["rollback", &id]);
    assert_eq!(world.read(crate::guards::skill_path("job")), crate::guards::skill_text("job"));
}

#[test]
fn an_erased_session_leaves_everything_and_the_others_stay() {
    let world = World::new();
    troubled("one", "2026-03-25T08:00:00Z", "Timbuktu-1").ingest(&world);
    let private = troubled("two", "2026-03-25T10:00:00Z", SECRET);
    private.ingest(&world);
    night(&world, 25);
    world.json(&["erase", "--session", "two", "--yes"]);
    world.assert_nowhere("Zanzibar");
    assert_has(&world.read("memory/2026-03-25.md"), &["Timbuktu-1 please", "evolve:review"]);
    world.write("../copy.jsonl", &private.lines);
    world.json(&["ingest", "../copy.jsonl"]);
    night(&world, 26);
    world.assert_nowhere("Zanzibar");
    assert_eq!((calls(&world), world.json(&["recover"])["recovered"].take()), (3, json!([])));
    assert_has(&world.run(&["erase", "--session", "two", "--yes"]).failure(), &["no recorded session"]);
}

#[test]
fn excluded_and_forgotten_workspaces_leave_the_retrospective_and_their_calls_expire() {
    let world = World::new();
    for name in ["excluded", "forgotten"] {
        let path = troubled(name, "2026-03-25T08:00:00Z", "north").write(&world);
        world.json(&["ingest", path.to_str().unwrap(), "--workspace", &world.folder(name)]);
    }
    let shown = || items(&world.json(&["retrospective", "--all"])["retrospectives"]).len();
    assert_eq!(shown(), 2);
    world.configure("exclude = ['~/excluded']");
    world.json(&["workspace", "forget", "forgotten"]);
    assert_eq!((shown(), calls(&world)), (0, 6));
    world.set_time("2026-07-01T12:00:00Z").json(&["tick"]);
    assert_eq!(calls(&world), 0);
}

#[test]
fn forgetting_blanks_short_texts_labels_and_notes_in_the_recorded_calls_and_outlasts_a_restore() {
    let world = World::new();
    let short = call(&world, "remember", json!({"text": "PIN 90x", "kind": "fact"}));
    let entry = json!({"type": "learning", "summary": "Warm the teapot", "tags": ["zanzibar"], "area": "zanzibar"});
    let entry = call(&world, "self_improvement_log", entry);
    call(&world, "update_learning", json!({"id": entry, "status": "resolved", "note": "zanzibar"}));
    world.json(&["backup", "../saved.db"]);
    [short, entry].iter().for_each(|id| drop(world.json(&["update", id, "--forget"])));
    for word in ["PIN 90x", "zanzibar"] {
        assert_eq!(world.files_with(word), ["saved.db"]);
    }
    world.json(&["restore", "../saved.db"]);
    assert_eq!(world.json(&["recover"])["recovered"], json!([]));
}

#[test]
fn an_erased_text_leaves_the_fingerprints_that_were_made_of_it() {
    let world = World::new();
    for session in ["one", "two", "three"].map(|id| world.session(id)) {
        session.fails("frob Hunter-Zq81", "Error: login Hunter-Zq81 rejected by frob");
        session.event("PostToolUse", json!({"tool_name": "Bash", "tool_input": {"command": "frob --v2 Hunter-Zq81"}}));
    }
    night(&world, 25);
    world.json(&["erase", "Hunter-Zq81", "--yes"]);
    world.assert_nowhere("zq81");
}
