//! MCP itself: both generations on every transport, tools, resources, the prompt, and how a server ends.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use serde_json::{Value, json};

use crate::support::{Client, Generation, HttpServer, Mcp, World, assert_has, column, in_repository, items, text};

fn serves_everything(client: &mut impl Client, word: &str) {
    assert_has(&client.handshake().to_string(), &[r#""name":"evolve""#]);
    assert!(!items(&client.result("tools/list", json!({}))["tools"]).is_empty());
    let id = client.call("self_improvement_log", json!({"type": "learning", "summary": word}))["id"].take();
    assert_eq!(column(&client.call("search_learnings", json!({"query": word}))["results"], "id"), [&id]);
    let entry = client.result("resources/read", json!({"uri": format!("evolve://entries/{}", text(&id))}));
    assert_has(text(&entry["contents"][0]["text"]), &[word]);
    let prompt = client.result("prompts/get", json!({"name": "retrospective"}));
    assert_has(text(&prompt["messages"][0]["content"]["text"]), &["daily_review", "2026-03-25"]);
}

#[test]
fn both_generations_work_on_stdio() {
    for generation in [Generation::Initialize, Generation::Discover] {
        let world = World::new();
        serves_everything(&mut Mcp::without_handshake(&mut world.command(&["serve"]), generation), "gap");
    }
}

#[test]
fn both_generations_and_legacy_sse_work_over_http() {
    let world = World::new();
    let server = HttpServer::start(&world, &["--no-auth"]);
    serves_everything(&mut server.streamable(None, Generation::Initialize), "gap");
    serves_everything(&mut server.streamable(None, Generation::Discover), "step");
    serves_everything(&mut server.sse(None), "door");
}

#[test]
fn an_older_client_gets_its_own_version() {
    let world = World::new();
    for version in ["2024-11-05", "2025-03-26", "2025-06-18"] {
        let hello =
            json!({"protocolVersion": version, "capabilities": {}, "clientInfo": {"name": "old", "version": "1"}});
        let mut mcp = Mcp::without_handshake(&mut world.command(&["serve"]), Generation::Initialize);
        assert_eq!(mcp.result("initialize", hello)["protocolVersion"], version);
    }
}

#[test]
fn a_server_ends_cleanly_on_a_signal_or_when_stdin_closes() {
    let world = World::new();
    for signal in ["INT", "TERM", "HUP"] {
        assert!(world.mcp().signal(signal).success(), "{signal}");
    }
    assert!(world.mcp().close().success());
    assert_eq!(world.run(&["serve"]).success(), "");
    let server = HttpServer::start(&world, &["--no-auth"]);
    assert!(server.signal("TERM").success());
}

#[test]
fn a_request_that_came_before_stdin_closed_is_carried_out() {
    let world = World::new();
    let mut mcp = world.mcp();
    let params = json!({"name": "remember", "arguments": {"text": "Last words"}});
    mcp.send_line(&json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}).to_string());
    assert!(mcp.close().success());
    assert_has(&world.read("memory/2026-03-25.md"), &["Last words"]);
}

#[test]
fn a_server_that_is_killed_while_it_logs_leaves_whole_entries() {
    let world = World::new();
    for round in 0..4 {
        let mut mcp = world.mcp();
        for n in 0..8 {
            let arguments =
                json!({"type": "learning", "summary": format!("Lesson {round}-{n}"), "suggested_action": "End"});
            let params = json!({"name": "self_improvement_log", "arguments": arguments});
            mcp.send_line(&json!({"jsonrpc": "2.0", "id": n, "method": "tools/call", "params": params}).to_string());
        }
        let answered = mcp.next_message()["result"]["structuredContent"]["id"].take();
        drop(mcp);
        world.json(&["show", text(&answered)]);
    }
    world.json(&["log", "--summary", "Afterwards", "--suggested-action", "End"]);
    let entries = world.json(&["list"])["entries"].take();
    assert!(column(&entries, "suggested_action").iter().all(|action| *action == "End"));
    assert_eq!(column(&entries, "ref"), column(&entries, "id"));
}

#[test]
fn a_line_that_is_no_request_leaves_the_server_running() {
    let world = World::new();
    let mut mcp = world.mcp();
    for line in ["not json", "", "[]", r#"{"jsonrpc":"2.0","id":"x"}"#, &"x".repeat(5 << 20)] {
        mcp.send_line(line);
        assert_eq!(mcp.result("ping", json!({})), json!({}));
    }
    assert_eq!(mcp.request("tools/call", json!({"name": "approve"}))["error"]["code"], -32602);
    assert_eq!(mcp.request("no/such", json!({}))["error"]["code"], -32601);
}

#[test]
fn tools_have_annotations_and_flat_schemas_and_none_decides() {
    let tools = World::new().mcp().result("tools/list", json!({}))["tools"].take();
    let names = column(&tools, "name");
    let fixed = "self_improvement_log search_learnings record_signal propose_patch daily_review remember update_learning \
                 session_context evolution_status";
    assert!(fixed.split(' ').all(|name| names.contains(&name)), "{names:?}");
    for tool in items(&tools) {
        let name = text(&tool["name"]);
        assert!(!["approve", "reject", "rollback", "vote"].iter().any(|verb| name.contains(verb)));
        assert!((1..2_000).contains(&text(&tool["description"]).len()), "{name}");
        let reads = ["search_learnings", "session_context", "evolution_status"].contains(&name);
        assert_eq!(tool["annotations"]["readOnlyHint"], reads, "{name}");
        for (argument, schema) in tool["inputSchema"]["properties"].as_object().unwrap() {
            assert!(*argument == argument.to_lowercase() && text(&schema["type"]) != "object", "{name} {argument}");
        }
    }
}

#[test]
fn a_result_is_repeated_as_indented_text() {
    let result = World::new().mcp().result("tools/call", json!({"name": "remember", "arguments": {"text": "Hello"}}));
    assert_eq!(result["content"][0]["text"], format!("{:#}", result["structuredContent"]));
}

#[test]
fn the_committed_schemas_are_those_of_the_types() {
    let read = |folder: &Path| -> BTreeMap<_, Value> {
        let files = fs::read_dir(folder).unwrap().map(Result::unwrap);
        files.map(|file| (file.file_name(), serde_json::from_slice(&fs::read(file.path()).unwrap()).unwrap())).collect()
    };
    let world = World::new();
    world.json(&["schemas", "generated"]);
    assert!(read(&world.path("generated")) == read(&in_repository("schemas")), "run `cargo run -- schemas schemas`");
}

#[test]
fn entries_daily_files_and_reviews_are_resources() {
    let world = World::new();
    let many: String = (1..=250).map(|n| format!("## [LRN-20260101-{n:03}] Lesson {n}\n")).collect();
    world.write(".learnings/LEARNINGS.md", many);
    world.write("memory/2026-03-25.md", "- Warm the pot\n");
    world.json(&["review"]);
    let mut mcp = world.mcp();
    let first = mcp.result("resources/list", json!({}));
    let second = mcp.result("resources/list", json!({"cursor": first["nextCursor"]}));
    let uris = [column(&first["resources"], "uri"), column(&second["resources"], "uri")].concat();
    assert_eq!(
        uris[249..],
        ["evolve://entries/LRN-20260101-250", "evolve://daily/2026-03-25", "evolve://reviews/2026-03-25"]
    );
    for (uri, content) in uris[249..].iter().zip(["Lesson 250", "- Warm the pot", "2026-03-25"]) {
        assert_has(text(&mcp.result("resources/read", json!({"uri": uri}))["contents"][0]["text"]), &[content]);
    }
    for uri in ["evolve://daily/../../.evolve/config.toml", "evolve://entries/LRN-1", "evolve://reviews/2020-01-01"] {
        assert_has(text(&mcp.request("resources/read", json!({"uri": uri}))["error"]["message"]), &["there is no"]);
    }
}
