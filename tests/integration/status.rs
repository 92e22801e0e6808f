//! What `status` and `blame` show.

use serde_json::json;

use crate::support::{Client, assert_has, brew};

#[test]
fn status_counts_each_skills_signals_and_changes() {
    let world = brew::world();
    brew::signals(&world, 1, json!({"outcome": "rejected", "ts": "2026-03-10T12:00:00Z"}));
    brew::uses(&world, 3, "pass");
    brew::propose(&world);
    let expected = json!([{"skill": "brew", "signals_7d": 3, "signals_30d": 4, "inferred": 0, "pass_rate": 0.75,
        "candidates": 1, "on_trial": 0, "kept": 0, "next": "the owner decides: evolve approve P-1"}]);
    assert_eq!(world.json(&["status"])["skills"], expected);
    assert_eq!(world.mcp().call("evolution_status", json!({}))["skills"], expected);
    world.json(&["approve", "P-1", "--yes"]);
    assert_has(&world.run(&["status"]).success(), &["0 of 40 uses", "Approved without a terminal: P-1"]);
}

#[test]
fn blame_traces_a_line_and_a_wrong_lesson_flags_it() {
    let world = brew::world();
    let mut mcp = world.mcp();
    mcp.call("self_improvement_log", json!({"type": "learning", "summary": "Steep longer", "session_id": "tea-time"}));
    let (lesson, mut patch) = ("LRN-20260325-001", brew::patch("two minutes", "four minutes"));
    patch["evidence"] = json!([lesson]);
    mcp.call("propose_patch", patch);
    world.json(&["approve", "P-1", "--yes"]);
    let blamed = || world.run(&["blame", "brew"]).success();
    assert_has(&blamed(), &["P-1 (trial)", lesson, "tea-time", "9 | 2. Steep for four minutes."]);
    world.json(&["update", lesson, "--verdict", "wrong"]);
    assert_has(&blamed(), &[&format!("marked wrong: {lesson}")]);
    assert_has(&world.run(&["status"]).success(), &["Built on a lesson that was marked wrong: P-1"]);
}
