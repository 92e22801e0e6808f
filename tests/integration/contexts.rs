//! Each context is told what it does not know yet, whatever its session has seen.

use serde_json::{Value, json};

use crate::support::{World, assert_has, assert_lacks};

const ERROR: &str = "Error: the signing key has expired";
const FIX: &str = "Renew it with keytool";
const BRIEFED: &str = "`python3";

/// It has a lesson for the briefing, and an entry for an error.
fn world() -> World {
    let world = World::new();
    let earlier = world.session("earlier");
    earlier.fails("python report.py", "bash: python: command not found");
    earlier.works("python3 report.py");
    world.log_error("The release fails", ERROR, FIX);
    world
}

fn context(answer: &Value) -> &str {
    answer["context"].as_str().unwrap_or_default()
}

#[test]
fn a_subagent_is_told_what_its_parent_and_its_sibling_were() {
    let world = world();
    let session = world.session("s");
    assert_has(&session.start(), &[BRIEFED]);
    assert_has(&session.fails("sh release.sh", ERROR), &[FIX]);
    for agent in ["first", "second"] {
        assert_has(&session.context("SubagentStart", json!({"agent_id": agent})), &[BRIEFED]);
        let failure =
            json!({"agent_id": agent, "tool_name": "Bash", "tool_input": {"command": "sh release.sh"}, "error": ERROR});
        assert_has(&session.context("PostToolUseFailure", failure), &[FIX]);
    }
    let blamed = "SELECT count(*) FROM items WHERE present AND content ->> '$.verdicts.failed' > 0";
    assert_eq!(world.database().query_row(blamed, [], |row| row.get(0)), Ok(0));
}

#[test]
fn a_context_that_compacts_in_the_middle_of_a_turn_is_briefed_with_its_next_result() {
    let world = world();
    let session = world.session("s");
    session.event("PreCompact", json!({}));
    assert_has(&session.works("ls"), &[BRIEFED]);
    assert_eq!(session.works("ls"), "");
}

fn openclaw(world: &World, key: &str, mut event: Value) -> Value {
    (event["sessionId"], event["sessionKey"]) = ("s".into(), key.into());
    event["workspaceDir"] = json!(world.workspace);
    world.answer("openclaw", &event)
}

fn openclaw_fails(command: &str) -> Value {
    let result =
        json!({"content": [{"type": "text", "text": ERROR}], "details": {"status": "completed", "exitCode": 1}});
    json!({"event": "after_tool_call", "toolName": "exec", "params": {"command": command}, "result": result})
}

#[test]
fn openclaw_is_briefed_in_each_turn_and_forgets_the_rest_at_a_reset() {
    let world = world();
    let says = |event: Value| context(&openclaw(&world, "agent:main:main", event)).to_owned();
    for _turn in 0..2 {
        assert_has(&says(json!({"event": "before_prompt_build", "prompt": "Good morning"})), &[BRIEFED]);
        says(json!({"event": "agent_end"}));
    }
    assert_has(&says(openclaw_fails("sh release.sh")), &[FIX]);
    assert_lacks(&says(openclaw_fails("sh release.sh")), &[FIX]);
    says(json!({"event": "before_reset"}));
    assert_has(&says(openclaw_fails("sh release.sh")), &[FIX]);
}

#[test]
fn an_incognito_thread_leaves_no_trace() {
    let world = world();
    let key = "agent:main:dashboard:incognito-7";
    openclaw(&world, key, json!({"event": "before_prompt_build", "prompt": "No, never mention Zanzibar"}));
    openclaw(
        &world,
        key,
        json!({"event": "before_tool_call", "toolName": "exec", "params": {"command": "ping zanzibar"}}),
    );
    openclaw(&world, key, openclaw_fails("ping zanzibar"));
    let is_blocked = |tool: &str, command: &str| {
        openclaw(&world, key, json!({"event": "before_tool_call", "toolName": tool, "params": {"command": command}}))["block"]
            == true
    };
    assert!(is_blocked("evolve__remember", "") && is_blocked("exec", "evolve log --summary Zanzibar"));
    assert!(!is_blocked("evolve__search_learnings", ""));
    openclaw(&world, key, json!({"event": "session_end"}));
    world.assert_nowhere("Zanzibar");
    assert_eq!(world.database().query_row("SELECT count(*) FROM sessions", [], |row| row.get(0)), Ok(1));
}

#[test]
fn hermes_is_briefed_again_once_it_has_dropped_the_briefing() {
    let world = world();
    let turn = |still_there: &[&str]| {
        let extra = json!({"user_message": "Go on", "evolve_in_context": still_there});
        let event =
            json!({"hook_event_name": "pre_llm_call", "session_id": "s", "cwd": world.workspace, "extra": extra});
        context(&world.answer("hermes", &event)).to_owned()
    };
    let briefing = turn(&[]);
    assert_has(&briefing, &[BRIEFED]);
    assert_eq!(turn(&[&briefing]), "");
    assert_has(&turn(&["Another block of ours"]), &[BRIEFED]);
}
