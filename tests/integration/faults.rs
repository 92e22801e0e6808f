//! Faults that must not switch evolve off unnoticed.

use std::fs;

use serde_json::json;

use crate::guards::{NEW, propose, skill_path, skill_text};
use crate::support::{Client, Transcript, World, assert_has, assert_lacks, text};

const ERROR: &str = "Error: the kettle refused the widget";

#[test]
fn hooks_outlive_a_broken_configuration_and_tell_the_owner_once() {
    for (broken, has_a_last_good) in
        [("[telegram]\nchatid = 1001", true), ("[telegram]\nchatid = 1001", false), ("language = zh", true)]
    {
        let world = World::new();
        world.log_error("The kettle refuses", ERROR, "Descale it");
        let rule = json!({"action": "block", "tool": "Bash", "operator": "contains", "pattern": "boil", "message": "Not now", "rationale": "Loud"});
        world.json(&["approve", text(&world.mcp().call("propose_rule", rule)["id"]), "--yes"]);
        world.configure(broken);
        if !has_a_last_good {
            fs::remove_file(world.evolve_home.join("config.last-good.toml")).unwrap();
        }
        let notice =
            |session: &str| world.session(session).event("SessionStart", json!({}))["systemMessage"].to_string();
        assert_has(&notice("one"), &["config.toml", "line "]);
        assert_lacks(&notice("two"), &["config.toml"]);
        assert_has(&world.session("one").fails("kettle", ERROR), &["Descale it"]);
        assert_eq!(world.session("one").tries("boil water")["permissionDecision"], "deny");
    }
}

#[test]
fn a_broken_configuration_never_excludes_less() {
    for (good, broken) in [
        ("exclude = ['~/agent']", "oops ="),
        ("", "exlude = ['~/agent']"),
        ("", "exclude = '~/agent'"),
        ("", "exclude = ['~/agent']\noops = 1"),
    ] {
        let world = World::new();
        world.configure(good);
        world.json(&["workspace", "list"]);
        world.configure(broken);
        world.session("one").prompt("Zanzibar is private");
        world.assert_nowhere("Zanzibar");
    }
}

#[test]
fn half_an_emoji_costs_neither_the_event_nor_the_line() {
    let world = World::new();
    world.log_error("The kettle refuses", ERROR, "Descale it");
    let event = json!({"hook_event_name": "PostToolUseFailure", "session_id": "one", "tool_name": "Bash", "tool_input": {"command": "kettle"}, "error": format!("{ERROR}\nHALF")});
    assert_has(
        &world.run_with_stdin(&["hook", "claude-code"], event.to_string().replace("HALF", r"\ud83d")).success(),
        &["Descale it"],
    );
    let mut transcript = Transcript::new("two", "2026-03-25T09:00:00Z").fails("kettle HALF", "Error: cut at HALF");
    transcript.lines = transcript.lines.replace("HALF", r"\ud83d");
    let read = transcript.ingest(&world);
    assert_eq!([&read["failures"], &read["skipped_lines"]], [1, 0]);
}

#[test]
fn a_transcript_that_gives_nothing_is_named_with_the_cause_each_time() {
    let world = World::new();
    for (content, cause) in [
        (&b"\x1f\x8b\x08\x00\x01\n\x02"[..], "compressed"),
        (b"[\n  {\n    \"type\": \"user\"\n  }\n]\n", "one JSON document"),
        (b"User: hello\nAgent: hi\n", "none of its lines is a JSON object"),
        (b"{\"role\": \"user\", \"content\": \"hi\"}\n", "none of its records"),
        (b"{\"type\": \"user\", \"mess", "EOF while parsing"),
    ] {
        world.write("chat.jsonl", content);
        for _ in 0..2 {
            assert_has(&world.run(&["ingest", "chat.jsonl"]).failure(), &["chat.jsonl", cause]);
        }
    }
}

fn applied(world: &World) -> String {
    let id = propose(world, "job");
    world.json(&["approve", &id, "--yes"]);
    id
}

#[test]
fn a_rollback_on_a_branch_without_the_patch_is_refused() {
    let world = World::in_a_clone();
    world.write(skill_path("job"), skill_text("job"));
    world.commit();
    world.git(&["switch", "-c", "topic"]);
    let id = applied(&world);
    world.commit();
    world.git(&["switch", "main"]);
    assert_has(&world.run(&["rollback", &id]).failure(), &["it is on topic", "stays in force"]);
    world.git(&["switch", "topic"]);
    assert_eq!(world.json(&["rollback", &id])["status"], "reverted");
    assert_eq!(world.read(skill_path("job")), skill_text("job"));
}

#[test]
fn a_rollback_finds_a_skill_whose_folder_was_renamed() {
    let world = World::new();
    let id = applied(&world);
    fs::rename(world.path("skills/job"), world.path("skills/chore")).unwrap();
    world.json(&["rollback", &id]);
    assert_eq!(world.read(skill_path("chore")), skill_text("job"));
}

#[test]
fn a_patch_that_was_away_at_its_rollback_is_taken_out_when_it_returns() {
    let world = World::new();
    let id = applied(&world);
    fs::rename(world.path("skills"), world.home.join("away")).unwrap();
    assert_has(text(&world.json(&["rollback", &id])["reason"]), &["taken out if it comes back"]);
    fs::rename(world.home.join("away"), world.path("skills")).unwrap();
    world.json(&["tick"]);
    assert_lacks(&world.read(skill_path("job")), &[NEW]);
}

#[test]
fn a_patch_is_taken_out_of_another_branch_and_of_a_copy_of_its_skill() {
    let world = World::in_a_clone();
    let id = applied(&world);
    world.commit();
    world.git(&["branch", "release"]);
    world.json(&["rollback", &id]);
    world.commit();
    world.git(&["switch", "release"]);
    world.json(&["tick"]);
    assert_lacks(&world.read(skill_path("job")), &[NEW]);

    let world = World::new();
    let id = applied(&world);
    world.write(skill_path("chore"), world.read(skill_path("job")));
    world.write(skill_path("job"), skill_text("job"));
    world.json(&["rollback", &id]);
    assert_lacks(&world.read(skill_path("chore")), &[NEW]);
}

#[test]
fn a_configuration_that_cannot_be_read_excludes_what_it_did() {
    let world = World::new();
    world.configure("exclude = ['~/agent']");
    world.json(&["workspace", "list"]);
    let path = world.evolve_home.join("config.toml");
    fs::remove_file(&path).unwrap();
    std::os::unix::fs::symlink("moved.toml", &path).unwrap();
    world.session("one").prompt("Zanzibar is private");
    world.assert_nowhere("Zanzibar");
    assert_has(&world.run(&["list"]).failure(), &["config.toml is a link to a file that is gone"]);
}
