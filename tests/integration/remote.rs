//! Hooks and tools that use a shared server.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use crate::support::{Client, HttpServer, World, assert_has, assert_lacks, items, text};

const SECRET: &str = "ghp_0123456789abcdefghijABCDEFGHIJ012345";
const LOCKED: &str = "Error: the ledger of the tea room is locked";

/// Stands between the machines and the server. It sees all that is sent, and can lose the requests or the answers.
#[derive(Default)]
struct Wire {
    sent: Mutex<Vec<u8>>,
    is_cut: AtomicBool,
    loses_answers: AtomicBool,
}

struct Office {
    world: World,
    wire: Arc<Wire>,
    url: String,
    _server: HttpServer,
}

impl Office {
    fn open() -> Self {
        let (world, wire) = (World::new(), Arc::new(Wire::default()));
        let (server, listener) = (HttpServer::start(&world, &[]), TcpListener::bind("127.0.0.1:0").unwrap());
        let (url, behind, own) =
            (format!("http://{}", listener.local_addr().unwrap()), server.url.replace("http://", ""), wire.clone());
        std::thread::spawn(move || {
            for mut client in listener.incoming().flatten().filter(|_| !own.is_cut.load(Ordering::SeqCst)) {
                let Ok(mut server) = TcpStream::connect(&behind) else { continue };
                let (mut answers, mut back, own) =
                    (server.try_clone().unwrap(), client.try_clone().unwrap(), own.clone());
                if !own.loses_answers.load(Ordering::SeqCst) {
                    std::thread::spawn(move || std::io::copy(&mut answers, &mut back));
                }
                std::thread::spawn(move || {
                    let mut buffer = [0; 8_192];
                    while let Ok(count @ 1..) = client.read(&mut buffer) {
                        own.sent.lock().unwrap().extend(&buffer[..count]);
                        server.write_all(&buffer[..count]).unwrap();
                    }
                });
            }
        });
        Self { world, wire, url, _server: server }
    }

    fn token(&self) -> String {
        text(&self.world.json(&["token", "create"])["token"]).to_owned()
    }

    fn laptop(&self) -> World {
        let laptop = World::new().with_variable("EVOLVE_SERVER_TOKEN", self.token());
        assert_eq!(
            laptop.json(&["init", "--server", &self.url, "--host", "claude-code"])["server"]["workspace"],
            "agent"
        );
        laptop
    }

    fn approve(&self, rule: Value) {
        let proposed = self.world.mcp().call("propose_rule", rule);
        self.world.json(&["approve", text(&proposed["id"]), "--yes"]);
    }

    fn count(&self, table: &str) -> u32 {
        self.world.database().query_row(&format!("SELECT count(*) FROM {table}"), [], |row| row.get(0)).unwrap()
    }
}

/// Unlike a session's steps, it lets the hook log a fault.
fn hook(laptop: &World, name: &str, mut event: Value) -> String {
    (event["hook_event_name"], event["session_id"]) = (name.into(), "offline".into());
    laptop.run_with_stdin(&["hook", "claude-code"], event.to_string()).success()
}

fn command(line: &str) -> Value {
    json!({"tool_name": "Bash", "tool_input": {"command": line}})
}

#[test]
fn one_machines_lesson_reaches_another_and_no_secret_leaves() {
    let office = Office::open();
    let (one, two) = (office.laptop(), office.laptop());
    let lesson = json!({"type": "error", "summary": "The ledger locks", "error": LOCKED, "suggested_action": format!("Unlock it with {SECRET}")});
    assert_eq!(one.mcp().call("self_improvement_log", lesson)["id"], "ERR-20260325-001");
    two.session("a").prompt(&format!("Use {SECRET} for the tea room"));
    assert_has(
        &two.session("a").fails(&format!("GH_TOKEN={SECRET} make tea"), &format!("{LOCKED}\n{SECRET}")),
        &["ERR-20260325-001", "Unlock it"],
    );
    assert_has(
        &two.mcp().result("resources/read", json!({"uri": "evolve://entries/ERR-20260325-001"})).to_string(),
        &["The ledger locks"],
    );

    two.session("a").prompt("Never commit the TODO file.");
    let rule =
        json!({"text": "Never commit the TODO file.", "kind": "preference", "quote": "Never commit the TODO file."});
    assert_eq!(two.mcp().call("remember", rule)["standing"], true);
    assert_has(&one.session("b").start(), &["Never commit the TODO file"]);

    let sent = String::from_utf8_lossy(&office.wire.sent.lock().unwrap()).into_owned();
    assert_has(&sent, &["make tea", "Unlock it with [REDACTED]"]);
    assert_lacks(&sent, &[SECRET]);
    assert!(!one.path(".learnings").exists() && !two.path("memory").exists());
    let checks = two.json(&["doctor"]);
    assert!(
        items(&checks["checks"]).iter().any(|check| check["name"] == "shared server" && check["status"] == "ok"),
        "{checks}"
    );
    two.json(&["init", "--undo"]);
    assert_lacks(&two.read(two.evolve_home.join("config.toml")), &["server", "token"]);
}

#[test]
fn a_lesson_about_one_machine_is_neither_told_nor_retired_on_another() {
    let office = Office::open();
    let (one, two) = (office.laptop(), office.laptop());
    for id in ["a", "b", "c"] {
        one.session(id).learns_python3();
        one.session(id).fails("gh pr view --json merged", "Exit code 1\nUnknown JSON field: \"merged\"");
        one.session(id).works("gh pr view --json state");
    }
    for elsewhere in [&two, &office.world] {
        let briefing = elsewhere.session(&format!("{:?}", elsewhere.home)).start();
        assert_has(&briefing, &["gh pr view"]);
        assert_lacks(&briefing, &["python"]);
    }
    assert_lacks(&two.mcp().call("session_context", json!({})).to_string(), &["python"]);
    assert_lacks(&two.mcp().call("search_learnings", json!({"query": "python"})).to_string(), &["python3"]);
    two.session("d").works("python report.py");
    office.world.json(&["relearn"]);
    assert_has(&one.session("e").start(), &["python3"]);
    assert_lacks(&office.world.json(&["distill"]).to_string(), &["python"]);
}

#[test]
fn rules_see_the_whole_call_although_the_server_does_not() {
    let office = Office::open();
    let laptop = office.laptop();
    office.approve(json!({"action": "rewrite", "tool": "Bash", "operator": "runs", "pattern": "python", "replacement": "python3", "message": "Use python3", "rationale": "r"}));
    office.approve(json!({"action": "block", "tool": "Bash", "pattern": "echo ghp_", "message": "Print no token", "rationale": "r"}));
    let long = format!("deploy.py --token {SECRET} {}", "x ".repeat(900));
    assert_eq!(
        laptop.session("a").tries(&format!("python {long}"))["updatedInput"]["command"],
        format!("python3 {long}")
    );
    assert_has(
        text(&laptop.session("a").tries(&format!("echo {SECRET}"))["permissionDecisionReason"]),
        &["Print no token"],
    );
}

#[test]
fn without_the_server_a_hook_has_the_last_briefing_and_rules_and_its_events_arrive_once() {
    let office = Office::open();
    let laptop = office.laptop();
    office.world.json(&["log", "--summary", "Warm the pot first", "--priority", "high"]);
    office.approve(
        json!({"action": "block", "tool": "Bash", "pattern": "make coffee", "message": "Tea only", "rationale": "r"}),
    );
    assert_has(&laptop.session("a").start(), &["Warm the pot"]);

    office.wire.is_cut.store(true, Ordering::SeqCst);
    assert_has(
        &hook(&laptop, "SessionStart", json!({"source": "startup"})),
        &["Warm the pot", "cannot reach the server"],
    );
    assert_has(&hook(&laptop, "PreToolUse", command("make coffee")), &["deny", "Tea only"]);
    hook(&laptop, "UserPromptSubmit", json!({"prompt": "Always warm the cups too."}));
    hook(&laptop, "PostToolUse", command("make tea"));
    assert_has(&laptop.mcp().refusal("search_learnings", json!({"query": "pot"})), &["cannot reach the server"]);
    assert_has(&laptop.run(&["doctor"]).stdout, &["failed   shared server", "2 events wait"]);
    assert_eq!(office.count("calls"), 0);

    // The server takes all three, and the machine never hears of that.
    office.wire.is_cut.store(false, Ordering::SeqCst);
    office.wire.loses_answers.store(true, Ordering::SeqCst);
    hook(&laptop, "PostToolUse", command("make toast"));
    crate::support::eventually("the server has the calls", || office.count("calls") == 2);
    assert_lacks(&laptop.read(laptop.evolve_home.join("hook.log")), &["did not finish"]);
    office.wire.loses_answers.store(false, Ordering::SeqCst);
    laptop.json(&["tick"]);
    assert_eq!([office.count("calls"), office.count("turns"), office.count("sayings")], [2, 1, 1]);
    assert_eq!(laptop.files_with("make toast"), [""; 0]);
}

#[test]
fn a_token_for_one_project_leaves_the_other_folders_on_this_machine() {
    let (office, laptop) = (Office::open(), World::new().with_variable("EVOLVE_WORKSPACE", ""));
    let shop = laptop.folder("shop");
    laptop.json(&[
        "init",
        "--server",
        &office.url,
        "--token",
        &office.token(),
        "--host",
        "claude-code",
        "--workspace",
        &shop,
    ]);
    for folder in [shop, laptop.folder("diary")] {
        let mut event = command(&format!("ls {folder}"));
        event["cwd"] = folder.into();
        laptop.session("a").event("PostToolUse", event);
    }
    assert_eq!(office.count("calls"), 1);
    assert_lacks(&String::from_utf8_lossy(&office.wire.sent.lock().unwrap()), &["diary"]);
}

#[test]
fn plain_http_beyond_loopback_and_a_wrong_token_are_refused_and_change_nothing() {
    let (office, laptop) = (Office::open(), World::new());
    let init = |url: &str| {
        laptop.run(&["init", "--host", "claude-code", "--server", url, "--token", "evolve_wrong"]).failure()
    };
    assert_has(&init("http://evolve.invalid"), &["plain HTTP", "server.allow_http"]);
    assert_has(&init(&office.url), &["does not take the token"]);
    assert!(!laptop.claude_dir.exists());
    laptop.configure("[server]\nurl = 'http://evolve.invalid'\ntoken = 'a'");
    assert_has(&laptop.run(&["list"]).failure(), &["server.url", "plain HTTP"]);
}

#[test]
fn an_incognito_call_is_held_to_the_rules_and_does_not_leave() {
    let office = Office::open();
    let laptop = office.laptop();
    office.approve(
        json!({"action": "block", "tool": "Bash", "pattern": "make coffee", "message": "Tea only", "rationale": "r"}),
    );
    let event = json!({"event": "before_tool_call", "incognito": true, "sessionKey": "a", "toolName": "exec", "params": {"command": "make coffee in secret"}});
    assert_has(&laptop.answer("openclaw", &event).to_string(), &["Tea only"]);
    assert_lacks(&String::from_utf8_lossy(&office.wire.sent.lock().unwrap()), &["in secret"]);
}

#[test]
fn a_broken_configuration_keeps_the_rules_and_the_events_and_another_workspace_gets_none() {
    let office = Office::open();
    office.approve(
        json!({"action": "block", "tool": "Bash", "pattern": "make coffee", "message": "Tea only", "rationale": "r"}),
    );
    let laptop = office.laptop();
    let path = laptop.evolve_home.join("config.toml");
    let good = laptop.read(&path);
    let works_while_broken = || {
        laptop.write(&path, format!("{good}\n[hub]\nurl = unquoted"));
        assert_has(&hook(&laptop, "PreToolUse", command("make coffee")), &["Tea only"]);
        hook(&laptop, "PostToolUse", command("make tea"));
        laptop.write(&path, &good);
    };
    works_while_broken();
    laptop.json(&["tick"]);
    assert_eq!(office.count("calls"), 1);

    works_while_broken();
    let other = office.world.json(&["token", "create", "--workspace", &office.world.folder("other")]);
    laptop.json(&["init", "--server", &office.url, "--token", text(&other["token"]), "--host", "claude-code"]);
    laptop.json(&["tick"]);
    assert_eq!(office.count("calls"), 1);
}
