//! Daily notes and long-term memories.

use serde_json::json;

use crate::support::{Client, World, assert_has, assert_lacks, column, items, text};

const TODAY: &str = "memory/2026-03-25.md";

fn found(world: &World, arguments: &[&str]) -> Vec<String> {
    let results = world.json(&[&["search"], arguments].concat())["results"].take();
    column(&results, "summary").into_iter().map(str::to_owned).collect()
}

#[test]
fn a_server_and_the_scheduler_create_the_file_of_the_day() {
    let world = World::new();
    drop(world.mcp());
    assert_eq!(world.read(TODAY), "# 2026-03-25\n");
    world.set_time("2026-03-26T00:01:00Z").json(&["tick"]);
    assert_eq!(world.read("memory/2026-03-26.md"), "# 2026-03-26\n");
}

#[test]
fn a_note_is_appended_with_the_line_ends_of_the_file() {
    let world = World::new();
    let hosts = b"\xef\xbb\xbf# Wednesday\r\n\r\n- caf\xe9 opens at nine";
    world.write(TODAY, hosts);
    let note = "Gate code changed\n## not a heading\n```\n<!-- evolve:review -->";
    let id = world.mcp().call("remember", json!({"text": note}))["id"].take();
    let added = b"\r\n\r\n- Gate code changed\r\n    ## not a heading\r\n    ```\r\n    <!-- evolve:review -->\r\n";
    assert_eq!(world.bytes(TODAY), [&hosts[..], added].concat());
    assert_eq!(world.json(&["show", text(&id)])["details"], note);
}

#[test]
fn a_note_cannot_pass_for_the_record_of_a_session() {
    let (world, note) = (World::new(), "All went well <!-- evolve:session -->");
    world.json(&["remember", note]);
    assert_eq!(found(&world, &["well"]), [note]);
    assert_eq!(world.json(&["review"])["notes"], 1);
}

#[test]
fn each_bullet_or_paragraph_that_the_host_wrote_is_a_note() {
    let world = World::new();
    let day = "# Day\n\n## Garden\n- tulip one\n  - nested\n* tulip two\n\nA tulip\nparagraph.\n\n<!-- tulip -->\n1. tulip three\n";
    world.write("memory/2026-03-20-garden.md", day);
    let results = world.json(&["search", "tulip", "--kind", "note"])["results"].take();
    let mut notes: Vec<_> =
        items(&results).iter().map(|hit| (hit["line"].as_u64().unwrap(), text(&hit["summary"]))).collect();
    notes.sort();
    assert_eq!(notes, [(4, "tulip one - nested"), (6, "tulip two"), (8, "A tulip paragraph."), (12, "tulip three")]);
}

#[test]
fn a_superseded_memory_gives_way_to_the_new_one() {
    let world = World::new();
    let mut mcp = world.mcp();
    let old = mcp.call("remember", json!({"text": "Standup is at nine", "kind": "fact"}))["id"].take();
    assert_eq!(mcp.call("remember", json!({"text": "Standup is at nine", "kind": "fact"}))["id"], old);
    mcp.call("remember", json!({"text": "Standup is at ten", "supersedes": old}));
    assert_eq!(found(&world, &["standup"]), ["Standup is at ten"]);
    assert_eq!(world.json(&["show", text(&old)])["status"], "superseded");
    assert_has(&mcp.refusal("remember", json!({"text": "Standup is off", "supersedes": old})), &["already superseded"]);
    assert_eq!(found(&world, &["standup"]), ["Standup is at ten"]);
    assert_lacks(&world.read(TODAY), &["Standup"]);
}

#[test]
fn a_forgotten_memory_leaves_no_word_in_the_home() {
    let world = World::new();
    let mut mcp = world.mcp();
    let many_pages: String = (0..3_000).map(|n| format!(" zanzibar{n}")).collect();
    let id =
        mcp.call("remember", json!({"text": format!("The cat is called zanzibar{many_pages}"), "kind": "fact"}))["id"]
            .take();
    mcp.call("remember", json!({"text": "The cat sleeps all day", "kind": "fact"}));
    assert_eq!(found(&world, &["zanzibar"]).len(), 1);
    assert_eq!(mcp.call("update_learning", json!({"id": id, "forget": true}))["status"], "forgotten");
    assert_eq!(found(&world, &["cat zanzibar"]), ["The cat sleeps all day"]);
    assert_eq!(world.files_with("anzibar"), [""; 0]);
    assert_ne!(mcp.call("remember", json!({"text": "Another", "kind": "fact"}))["id"], id);
}

#[test]
fn only_a_global_memory_is_seen_from_another_workspace() {
    let world = World::new();
    world.json(&["remember", "Prefers metric units", "--kind", "preference", "--scope", "global"]);
    world.json(&["remember", "Prefers tabs here", "--kind", "preference"]);
    assert_eq!(found(&world, &["prefers", "--workspace", &world.folder("other")]), ["Prefers metric units"]);
}
