//! Rules that require a command, and rules on the text that a call writes.

use serde_json::{Value, json};

use crate::support::{Client, World, assert_has, column, text};

const COMMIT: &str = "git commit -m work";

/// Returns the proposal.
fn approve(world: &World, mut rule: Value) -> Value {
    (rule["message"], rule["rationale"]) = ("Check it.".into(), "A drill".into());
    let proposal = world.mcp().call("propose_rule", rule);
    assert_eq!(world.json(&["approve", text(&proposal["id"]), "--yes"])["status"], "trial");
    proposal
}

fn tests_first() -> Value {
    json!({"action": "require", "requires": "npm test", "operator": "runs", "pattern": "git commit"})
}

fn tests_last() -> Value {
    json!({"action": "require", "requires": "npm test", "moment": "finish"})
}

#[test]
fn a_call_is_stopped_until_the_command_has_worked_since_the_last_edit() {
    let world = World::new();
    let past = world.session("past");
    let _ = [past.works(COMMIT), past.works("npm test"), past.works(COMMIT)];
    assert_eq!(approve(&world, tests_first())["backtest"]["successes_matched"], 1);
    let session = world.session("a");
    let is_stopped = |command: &str| {
        session.prompt("Go on");
        session.tries(command)["permissionDecision"] == "deny"
    };
    assert_has(text(&session.tries(COMMIT)["permissionDecisionReason"]), &["P-1", "`npm test`", "Check it."]);
    session.fails("npm test", "Exit code 1\n1 failing");
    session.works("echo npm test");
    session.works("npm test >/dev/null 2>&1; echo $?");
    assert!(is_stopped(COMMIT));
    session.works("cd web && npm run test -- --silent");
    session.works("git diff > /tmp/changes");
    assert!(!is_stopped(COMMIT) && !is_stopped("git commit -m work > log.txt"));
    assert!(is_stopped("echo x >> a.js && git commit -am work"));
    session.edits("a.js");
    for command in [
        COMMIT,
        "git -C web commit -m work",
        "bash -c 'git commit -m work'",
        "git commit -m work && npm test",
        "npm test; git commit -m work",
        "npm test | tail && git commit -m work",
    ] {
        assert!(is_stopped(command), "{command}");
    }
    assert!(!is_stopped("npm test && git commit -m work; git status") && !is_stopped("git status"));
    session.works("npm test");
    session.works("sed -i s/a/b/ a.js");
    assert!(is_stopped(COMMIT));
}

#[test]
fn a_command_that_cannot_work_holds_nobody_in_a_loop() {
    let world = World::new();
    approve(&world, tests_first());
    let session = world.session("a");
    let answer = || session.event("PreToolUse", json!({"tool_name": "Bash", "tool_input": {"command": COMMIT}}));
    let answers = [(); 4].map(|()| answer());
    assert_eq!(
        answers.each_ref().map(|answer| answer["hookSpecificOutput"]["permissionDecision"] == "deny"),
        [true, true, true, false]
    );
    assert_has(text(&answers[3]["systemMessage"]), &["P-1 let a call through"]);
    session.prompt("Try again");
    assert_eq!(answer()["hookSpecificOutput"]["permissionDecision"], "deny");
}

#[test]
fn a_finish_rule_sends_the_agent_back_once_in_a_turn() {
    let world = World::new();
    let past = world.session("past");
    let _ = [
        past.prompt("One"),
        past.edits("a.js"),
        past.prompt("Two"),
        past.edits("a.js"),
        past.works("npm test"),
        past.prompt("Three"),
    ];
    assert_eq!(approve(&world, tests_last())["backtest"]["turns"], json!([1, 2]));
    let session = world.session("a");
    let stop = || session.event("Stop", json!({}));
    assert_eq!((session.start(), session.works("ls"), stop()), (String::new(), String::new(), Value::Null));
    session.edits("a.js");
    let sent_back = stop();
    assert_eq!(sent_back["decision"], "block");
    assert_has(text(&sent_back["reason"]), &["`npm test`"]);
    session.prompt(&format!("Stop hook feedback:\n{}", text(&sent_back["reason"])));
    session.edits("a.js");
    assert_eq!([stop(), stop()], [Value::Null, Value::Null]);

    let _ = [session.prompt("Next"), session.edits("a.js"), session.works("npm test")];
    assert_eq!(stop(), Value::Null);
    let _ = [
        session.prompt("/tidy"),
        session.works("npm test"),
        session.fails("sed -i s/a/b/ a.js && npm test", "1 failing"),
    ];
    assert_eq!(stop()["decision"], "block");
}

#[test]
fn a_host_that_cannot_send_back_tells_with_the_next_prompt() {
    let world = World::new();
    approve(&world, tests_last());
    let event = |event: Value| world.answer("opencode", &event);
    event(json!({"event": "after_call", "tool": "write", "args": {"filePath": "a.js"}}));
    assert_eq!(event(json!({"event": "idle"})), Value::Null);
    assert_has(text(&event(json!({"event": "prompt", "prompt": "Go on"}))["context"]), &["`npm test`"]);
}

#[test]
fn a_rule_can_match_what_a_call_writes() {
    let world = World::new();
    approve(&world, json!({"action": "block", "field": "written", "pattern": r"SHOP-\d+"}));
    let is_stopped = |tool: &str, input: Value| {
        let answer = world.session("a").event("PreToolUse", json!({"tool_name": tool, "tool_input": input}));
        answer["hookSpecificOutput"]["permissionDecision"] == "deny"
    };
    assert!(is_stopped("Bash", json!({"command": "git commit -m 'Fix SHOP-12'"})));
    assert!(is_stopped("Write", json!({"file_path": "a", "content": format!("{}SHOP-12", "line\n".repeat(500))})));
    assert!(!is_stopped("Bash", json!({"command": "git switch SHOP-12 && git commit -m Fix"})));
    assert!(!is_stopped("Edit", json!({"file_path": "a", "old_string": "SHOP-12", "new_string": "it"})));
}

#[test]
fn a_requirement_that_is_not_whole_is_refused() {
    let world = World::new();
    let mut mcp = world.mcp();
    for (mut rule, why) in [
        (json!({"action": "require", "pattern": "git push"}), "`requires`"),
        (json!({"action": "block", "pattern": "git push", "requires": "npm test"}), "go together"),
        (json!({"action": "require", "requires": "npm test"}), "`tool` or a `pattern`"),
        (json!({"action": "require", "pattern": "git push", "requires": "cd web"}), "must be a command"),
    ] {
        (rule["message"], rule["rationale"]) = ("m".into(), "r".into());
        assert_has(&mcp.refusal("propose_rule", rule), &[why]);
    }
}

#[test]
fn a_step_first_is_proposed_as_a_requirement() {
    let world = World::new();
    for id in ["a", "b", "c"] {
        let session = world.session(id);
        session.edits("a.js");
        session.fails("npm run lint", "Exit code 1\nerror: Formatter would have printed the following content");
        session.works("npm run format");
        session.works("npm run lint");
    }
    assert_eq!(
        column(&world.json(&["distill"])["proposals"], "title"),
        ["Require `npm run format` before `npm run lint`"]
    );
    world.json(&["approve", "P-1", "--yes"]);
    assert_eq!(world.session("d").tries("npm run lint")["permissionDecision"], "deny");
}
