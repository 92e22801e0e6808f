//! Rules that are drafted from lessons, and rules that rewrite a call.

use serde_json::{Value, json};

use crate::support::{Client, World, assert_has, column, text};

const ENTRY: &str = "ERR-20260325-001";

fn thrice(failed: &str, error: &str, worked: &str) -> World {
    let world = World::new();
    for id in ["a", "b", "c"] {
        world.session(id).fails(failed, error);
        world.session(id).works(worked);
    }
    world
}

fn no_python() -> World {
    thrice("python a.py", "bash: python: command not found", "python3 a.py")
}

fn distill(world: &World) -> Value {
    world.json(&["distill"])["proposals"].take()
}

fn statuses(world: &World) -> Vec<String> {
    column(&world.json(&["proposals"])["proposals"], "status").into_iter().map(str::to_owned).collect()
}

#[test]
fn a_mechanical_remedy_is_proposed_once_and_rewrites_commands_but_not_text() {
    let world = no_python();
    let proposals = distill(&world);
    assert_eq!(column(&proposals, "title"), ["Run `python3` in place of `python`"]);
    assert_eq!((&proposals[0]["backtest"]["failures_matched"], distill(&world)), (&json!(3), json!([])));
    assert_eq!(world.session("n").tries("python b.py"), Value::Null);
    world.json(&["approve", "P-1", "--yes"]);

    let input = json!({"command": "cd a\nDEBUG=1 python x.py | grep python", "timeout": 5});
    let changed = json!({"command": "cd a\nDEBUG=1 python3 x.py | grep python", "timeout": 5});
    let claude =
        world.session("n").event("PreToolUse", json!({"tool_name": "Bash", "tool_input": input}))["hookSpecificOutput"]
            .take();
    assert_eq!((&claude["updatedInput"], &claude["permissionDecision"]), (&changed, &Value::Null));
    assert_has(text(&claude["additionalContext"]), &["P-1", "`python` to `python3`"]);
    let openclaw = world.answer("openclaw", &json!({"event": "before_tool_call", "toolName": "exec", "params": input}));
    assert_eq!(openclaw["params"], changed);
    let after = json!({"event": "after_tool_call", "toolName": "exec", "params": changed});
    assert_has(text(&world.answer("openclaw", &after)["context"]), &["`python` to `python3`"]);
    let hermes = world
        .answer("hermes", &json!({"hook_event_name": "pre_tool_call", "tool_name": "terminal", "tool_input": input}));
    assert_has(text(&hermes["reason"]), &["python3 x.py"]);
    for command in ["git commit -m \"python is gone\"", "cat <<E\npython x\nE", "grep 'python ' a", "python3 a.py"] {
        assert_eq!(world.session("n").tries(command), Value::Null, "{command}");
    }
}

#[test]
fn another_remedy_is_proposed_as_a_block_and_a_rejection_is_final() {
    let world = thrice("npm run typecheck", "npm error Missing script: \"typecheck\"", "npx tsc --noEmit");
    assert_has(text(&distill(&world)[0]["diff"]), &["block", "npx tsc --noEmit"]);
    world.json(&["reject", "P-1"]);
    for id in ["d", "e", "f", "g"] {
        world.session(id).fails("npm run typecheck", "npm error Missing script: \"typecheck\"");
    }
    assert_eq!(distill(&world), json!([]));
}

#[test]
fn a_proposal_follows_its_lesson() {
    let edit = |world: &World| {
        world.write(
            ".learnings/ERRORS.md",
            world.read(".learnings/ERRORS.md").replace("`python3 PATH` works.", "Use uv."),
        )
    };
    let wrong = |world: &World| drop(world.json(&["update", ENTRY, "--verdict", "wrong"]));
    let retire = |world: &World| drop(world.session("z").works("python a.py"));
    for (lapse, comes_again) in [(&edit as &dyn Fn(&World), true), (&wrong, false), (&retire, false)] {
        let (waiting, in_force) = (no_python(), no_python());
        [&waiting, &in_force].into_iter().for_each(|world| drop(distill(world)));
        in_force.json(&["approve", "P-1", "--yes"]);
        [&waiting, &in_force].into_iter().for_each(lapse);
        assert_has(&waiting.run(&["approve", "P-1", "--yes"]).failure(), &["stale, since its lesson"]);
        assert_eq!(in_force.session("n").tries("python a.py"), Value::Null);
        assert_eq!(distill(&in_force).to_string().contains("Use uv."), comes_again);
        assert_eq!(statuses(&in_force)[0], "reverted");
    }
}

#[test]
fn an_agents_rewrite_is_checked_and_leads_around_no_block() {
    let world = World::new();
    let rule = |action: &str, pattern: &str, replacement: Value| json!({"message": "Use the other.", "rationale": "It fails.", "action": action, "pattern": pattern, "replacement": replacement});
    let mut mcp = world.mcp();
    assert_has(&mcp.refusal("propose_rule", rule("rewrite", "^npm ", Value::Null)), &["`replacement`"]);
    for (rule, id) in
        [(rule("rewrite", "^npm ", "pnpm $1".into()), "P-1"), (rule("block", "^pnpm .*publish", Value::Null), "P-2")]
    {
        mcp.call("propose_rule", rule);
        world.json(&["approve", id, "--yes"]);
    }
    assert_eq!(world.session("a").tries("npm ci")["updatedInput"]["command"], "pnpm $1ci");
    let stopped = world.session("a").tries("npm publish");
    assert_eq!((&stopped["permissionDecision"], &stopped["updatedInput"]), (&json!("deny"), &Value::Null));
}

#[test]
fn everyday_commands_make_no_skill() {
    let world = World::new();
    for id in ["a", "b", "c", "d"] {
        for command in ["npm test", "git add -A", "git commit -m x", "git push"] {
            world.session(id).works(command);
        }
    }
    assert_eq!(distill(&world), json!([]));
}
