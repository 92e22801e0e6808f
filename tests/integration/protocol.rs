//! MCP itself: both generations on every transport, and how a server ends.

use serde_json::json;

use crate::support::{Client, Generation, HttpServer, Mcp, World, column};

const GENERATIONS: [Generation; 2] = [Generation::Initialize, Generation::Discover];

fn logs_and_finds(client: &mut impl Client, word: &str) {
    assert!(client.handshake().to_string().contains(r#""name":"evolve""#));
    let logged =
        client.call("self_improvement_log", json!({"type": "learning", "summary": format!("Mind the {word}")}));
    assert_eq!(column(&client.call("search_learnings", json!({"query": word}))["results"], "id"), [&logged["id"]]);
}

#[test]
fn both_generations_work_on_stdio() {
    for generation in GENERATIONS {
        let world = World::new();
        logs_and_finds(&mut Mcp::without_handshake(&mut world.command(&["serve"]), generation), "gap");
    }
}

#[test]
fn both_generations_and_legacy_sse_work_over_http() {
    let world = World::new();
    let server = HttpServer::start(&world, &["--no-auth"]);
    logs_and_finds(&mut server.streamable(None, Generation::Initialize), "gap");
    logs_and_finds(&mut server.streamable(None, Generation::Discover), "step");
    logs_and_finds(&mut server.sse(None), "door");
}
