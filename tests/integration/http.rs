//! The guards of the HTTP server, and what a token reaches.

use serde_json::json;

use crate::support::{Client, Generation, HttpServer, World, assert_has, assert_lacks, column, eventually, text};

const PING: &str = r#"{"jsonrpc":"2.0","id":1,"method":"ping"}"#;
const ROUTES: [(&str, &str); 3] = [("POST", "/mcp"), ("GET", "/sse"), ("POST", "/messages?sessionId=1")];

fn token_for(world: &World, workspace: &str) -> String {
    text(&world.json(&["token", "create", "--workspace", &world.folder(workspace)])["token"]).to_owned()
}

#[test]
fn every_route_needs_a_token_that_is_not_revoked() {
    let world = World::new();
    let token = token_for(&world, "agent");
    let (server, bearer) = (HttpServer::start(&world, &[]), format!("Bearer {token}"));
    assert_eq!(server.send("POST", "/mcp", &[("authorization", &bearer)], PING).0, 200);
    assert_eq!(world.files_with(&token), [""; 0]);
    let tokens = world.json(&["token", "list"]);
    world.json(&["token", "revoke", text(&tokens["tokens"][0]["id"])]);
    for (method, path) in ROUTES {
        for headers in [&[][..], &[("authorization", "Bearer wrong")], &[("authorization", &bearer)]] {
            assert_eq!(server.send(method, path, headers, PING).0, 401, "{path} {headers:?}");
        }
    }
}

#[test]
fn host_and_origin_are_checked() {
    let world = World::new();
    world.configure("[http]\nallowed_hosts = ['nas.example']\nallowed_origins = ['https://app.example']");
    let server = HttpServer::start(&world, &["--no-auth"]);
    for header in [
        ("host", "other.example"),
        ("host", "localhost.other.example"),
        ("origin", "http://other.example"),
        ("origin", "http://127.0.0.1.other.example"),
        ("origin", "null"),
    ] {
        for (method, path) in ROUTES {
            assert_eq!(server.send(method, path, &[header], PING).0, 403, "{path} {header:?}");
        }
    }
    for header in [("host", "nas.example:8765"), ("origin", "https://app.example"), ("origin", "http://localhost:3000")]
    {
        assert_eq!(server.send("POST", "/mcp", &[header], PING).0, 200, "{header:?}");
    }
}

#[test]
fn a_body_that_is_too_large_or_no_json_is_refused() {
    let world = World::new();
    let server = HttpServer::start(&world, &["--no-auth"]);
    let mut sse = server.sse(None);
    sse.handshake();
    let padded = |length: usize| " ".repeat(length - PING.len()) + PING;
    for path in ["/mcp", &sse.endpoint] {
        assert_eq!(server.send("POST", path, &[], &padded((4 << 20) + 1)).0, 413, "{path}");
        assert!((400..500).contains(&server.send("POST", path, &[], "{").0), "{path}");
    }
    assert_eq!(server.send("POST", "/mcp", &[], &padded(4 << 20)).0, 200);
    sse.result("ping", json!({}));
}

#[test]
fn no_auth_is_for_loopback_only() {
    assert_has(&World::new().run(&["serve", "--http", "0.0.0.0:0", "--no-auth"]).failure(), &["loopback"]);
}

fn sees_only_its_own(client: &mut impl Client) {
    client.handshake();
    let found = client.call("search_learnings", json!({"query": "kettle", "scope": "all"}));
    let mut summaries = column(&found["results"], "summary");
    summaries.sort();
    assert_eq!(summaries, ["Global kettle", "Own kettle"]);
    for id in ["ERR-20260325-001", "MEM-20260325-002"] {
        assert_lacks(&client.call("search_learnings", json!({"query": id, "scope": "all"})).to_string(), &["Private"]);
        assert_has(&client.refusal("update_learning", json!({"id": id, "verdict": "wrong"})), &["nothing has the id"]);
        assert!(
            client.request("resources/read", json!({"uri": format!("evolve://entries/{id}")}))["error"].is_object()
        );
    }
    for tool in ["daily_review", "session_context", "evolution_status"] {
        assert_lacks(&client.call(tool, json!({})).to_string(), &["Private"]);
    }
    let patch = json!({"skill": "brew", "old_string": "two", "new_string": "four", "rationale": "Weak"});
    assert_has(&client.refusal("propose_patch", patch), &["no skill"]);
}

#[test]
fn a_token_reaches_its_workspace_and_the_global_memories() {
    let world = World::new();
    world.json(&["remember", "Global kettle", "--scope", "global"]);
    world.json(&["remember", "Private kettle memory", "--kind", "fact"]);
    world.json(&["log", "--type", "error", "--summary", "Private kettle"]);
    world.json(&["log", "--summary", "Own kettle", "--workspace", &world.folder("guest")]);
    world.write(
        world.claude_dir.join("skills/brew/SKILL.md"),
        "---\nname: brew\ndescription: Tea.\n---\nWait two minutes.\n",
    );
    let (token, server) = (token_for(&world, "guest"), HttpServer::start(&world, &[]));
    sees_only_its_own(&mut server.streamable(Some(&token), Generation::Initialize));
    sees_only_its_own(&mut server.streamable(Some(&token), Generation::Discover));
    sees_only_its_own(&mut server.sse(Some(&token)));
}

#[test]
fn an_sse_session_belongs_to_its_workspace_and_ends_with_its_stream() {
    let world = World::new();
    let [own, other] = ["agent", "other"].map(|workspace| token_for(&world, workspace));
    let server = HttpServer::start(&world, &[]);
    let mut sse = server.sse(Some(&own));
    sse.handshake();
    let endpoint = sse.endpoint.clone();
    let post = |token: &str| server.send("POST", &endpoint, &[("authorization", &format!("Bearer {token}"))], PING).0;
    assert_eq!([post(&other), post(&own)], [404, 202]);
    drop(sse);
    eventually("the session is gone", || post(&own) == 404);
}

#[test]
fn connections_past_the_limit_are_turned_away_until_one_closes() {
    let world = World::new();
    let server = HttpServer::start(&world, &[]);
    let open: Vec<_> =
        (0..512).map(|_| std::net::TcpStream::connect(&server.url["http://".len()..]).unwrap()).collect();
    let (status, reason) = server.send("GET", "/health", &[], "");
    assert_eq!((status, reason.contains("512 connections")), (503, true));
    drop(open);
    crate::support::eventually("there is room again", || server.send("GET", "/health", &[], "").0 == 200);
}

#[test]
fn a_hundred_clients_at_once_see_only_their_own_workspace() {
    let world = World::new();
    let teams = ["amber", "birch", "cedar", "dune"].map(|name| (name, token_for(&world, name)));
    let (server, start) = (HttpServer::start(&world, &[]), std::sync::Barrier::new(100));
    let client = |number: usize| {
        let (team, token) = &teams[number % teams.len()];
        let mut client = server.streamable(Some(token), Generation::Discover);
        start.wait();
        let summary = format!("Kettle {number} of {team}");
        let logged = client.call("self_improvement_log", json!({"type": "learning", "summary": summary}));
        let found = client.call("search_learnings", json!({"query": "kettle", "scope": "all", "limit": 100}));
        let seen = column(&found["results"], "summary");
        assert!(seen.contains(&summary.as_str()) && seen.iter().all(|other| other.ends_with(team)), "{seen:?}");
        format!("{team} {}", logged["id"])
    };
    let ids: std::collections::BTreeSet<String> = std::thread::scope(|scope| {
        let running: Vec<_> = (0..100).map(|number| scope.spawn(move || client(number))).collect();
        running.into_iter().map(|client| client.join().unwrap()).collect()
    });
    assert_eq!(ids.len(), 100);
}
