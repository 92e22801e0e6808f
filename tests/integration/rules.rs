//! Rules: checked when proposed, backtested, enforced by each host's hook, and kept in versions.

use serde_json::{Value, json};

use crate::support::{Client, Transcript, World, assert_has, assert_lacks, items, text};

fn rule(action: &str, message: &str, mut conditions: Value) -> Value {
    conditions["action"] = action.into();
    conditions["message"] = message.into();
    conditions["rationale"] = "It keeps going wrong.".into();
    conditions
}

fn no_npm() -> Value {
    rule("block", "npm breaks the lock file. Use pnpm install.", json!({"tool": "Bash", "pattern": "^npm install"}))
}

fn enforce(world: &World, rule: Value) {
    world.json(&["approve", text(&world.mcp().call("propose_rule", rule)["id"]), "--yes"]);
}

#[test]
fn a_bad_rule_is_refused_with_its_cause() {
    let world = World::new();
    let mut mcp = world.mcp();
    for (conditions, cause) in [
        (json!({"pattern": "npm ("}), "regular expression"),
        (json!({"pattern": ".*"}), "matches everything"),
        (json!({}), "every call"),
        (json!({"operator": "contains"}), "`pattern` is missing"),
    ] {
        assert_has(&mcp.refusal("propose_rule", rule("block", "No.", conditions)), &[cause]);
    }
}

#[test]
fn the_backtest_is_shown_before_approval() {
    let world = World::new();
    Transcript::new("a", "2026-03-25T09:00:00Z")
        .fails("npm install", "npm error ERESOLVE")
        .fails("make", "Exit code 2")
        .works("npm install left-pad")
        .works("ls")
        .works("pwd")
        .ingest(&world);
    world.mcp().call("propose_rule", no_npm());
    assert_has(
        &world.run(&["show", "P-1"]).success(),
        &["would have caught 1 of 2 failures and stopped 1 of 3 good calls"],
    );
    assert_eq!(world.session("b").tries("npm install"), Value::Null);
}

#[test]
fn a_block_holds_on_all_three_hosts_and_names_the_alternative() {
    let world = World::new();
    enforce(&world, no_npm());
    let input = json!({"command": "npm install"});
    let claude = world.session("a").tries("npm install");
    let openclaw = world.answer("openclaw", &json!({"event": "before_tool_call", "toolName": "exec", "params": input}));
    let hermes = world
        .answer("hermes", &json!({"hook_event_name": "pre_tool_call", "tool_name": "terminal", "tool_input": input}));
    assert_eq!(
        json!([claude["permissionDecision"], openclaw["block"], hermes["decision"]]),
        json!(["deny", true, "block"])
    );
    for answer in [claude, openclaw, hermes] {
        assert_has(&answer.to_string(), &["Use pnpm install"]);
    }
    assert_eq!(world.session("a").tries("pnpm install"), Value::Null);
}

#[test]
fn a_hint_comes_once_and_a_warning_every_time() {
    let world = World::new();
    enforce(&world, rule("hint", "Mind the cache.", json!({"operator": "equals", "pattern": "make"})));
    enforce(&world, rule("warn", "Run it in parallel.", json!({"operator": "not_contains", "pattern": "-j"})));
    let session = world.session("a");
    assert_has(text(&session.tries("make")["additionalContext"]), &["Mind the cache.", "Run it in parallel."]);
    let again = session.tries("make").to_string();
    assert_has(&again, &["Run it in parallel."]);
    assert_lacks(&again, &["Mind the cache.", "permissionDecision"]);
    assert_eq!(session.tries("make -j"), Value::Null);
}

#[test]
fn host_model_and_category_narrow_a_rule() {
    let world = World::new();
    let conditions = json!({"operator": "contains", "pattern": "rm", "host": "claude-code", "model": "small", "task_category": "debugging"});
    enforce(&world, rule("block", "Keep the evidence.", conditions));
    let blocked = |(model, prompt): (&str, &str)| {
        let session = world.session(&format!("{model} {prompt}"));
        session.event("UserPromptSubmit", json!({"prompt": prompt, "model": model}));
        !session.tries("rm core").is_null()
    };
    assert_eq!([("small-1", "Fix it"), ("large-1", "Fix it"), ("small-1", "Hello")].map(blocked), [true, false, false]);
}

#[test]
fn any_version_can_be_restored_and_the_list_follows() {
    let world = World::new();
    world.write("PERFORMANCE.md", "# Mine\n\n- Answer briefly\n");
    enforce(&world, no_npm());
    enforce(&world, rule("hint", "Tests take ten minutes.", json!({})));
    assert_has(&world.session("a").start(), &["Tests take ten minutes."]);
    assert_has(text(&world.mcp().call("session_context", json!({}))["text"]), &["Answer briefly", "Use pnpm"]);
    let versions = world.json(&["rules", "restore", "1"])["versions"].take();
    assert_eq!((items(&versions).len(), &versions[2]["proposals"]), (3, &json!(["P-1"])));
    assert_lacks(&world.read("PERFORMANCE.md"), &["ten minutes"]);
    world.json(&["rules", "restore", "0"]);
    assert_eq!(world.read("PERFORMANCE.md"), "# Mine\n\n- Answer briefly\n");
    assert_eq!(world.session("b").tries("npm install"), Value::Null);
    assert_has(&world.run(&["rules", "restore", "9"]).failure(), &["no version 9"]);
}
