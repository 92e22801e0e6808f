//! A promoted lesson goes where it hides none of the project's own instructions, and reaches every host.

use serde_json::json;

use crate::support::{World, assert_has, assert_lacks};

const FIX: &str = "Use python3";
const RULES: &str = ".claude/rules/evolve.md";

fn hermes_is_told(world: &World, session: &str) -> String {
    let extra = json!({"user_message": "Hello"});
    let event =
        json!({"hook_event_name": "pre_llm_call", "session_id": session, "cwd": world.workspace, "extra": extra});
    world.answer("hermes", &event)["context"].as_str().unwrap_or_default().to_owned()
}

fn promote(world: &World) {
    world.json(&["promote", &world.log_error("No python", "bash: python: command not found", FIX)]);
    world.json(&["approve", "P-1", "--yes"]);
}

fn files_with_the_block(world: &World) -> Vec<String> {
    let in_the_project = |file: String| Some(file.strip_prefix("agent/")?.to_owned());
    let mut files: Vec<String> = world.files_with(FIX).into_iter().filter_map(in_the_project).collect();
    files.retain(|file| !file.starts_with(".learnings") && !file.starts_with("memory"));
    files
}

#[test]
fn a_promotion_hides_no_file_from_any_host() {
    for (works_with_hermes, existing, expected) in [
        (false, &["AGENTS.md"][..], RULES),
        (false, &["packages/apps/web/AGENTS.md"], RULES),
        (false, &["CLAUDE.md", "AGENTS.md"], "CLAUDE.local.md"),
        (true, &["CLAUDE.md"], "CLAUDE.md"),
        (true, &["HERMES.md"], "HERMES.md"),
        (true, &[], "AGENTS.md"),
        (true, &[".cursor/rules/style.mdc"], ".cursorrules"),
    ] {
        let world = World::new();
        existing.iter().for_each(|file| world.write(file, "# The team's\n"));
        _ = if works_with_hermes { hermes_is_told(&world, "s") } else { world.session("s").prompt("Hello") };
        promote(&world);
        assert_eq!(files_with_the_block(&world), [expected], "{existing:?}");
    }
}

#[test]
fn a_host_that_does_not_read_the_file_gets_the_line_from_its_hook() {
    let world = World::new();
    world.session("s").prompt("Hello");
    promote(&world);
    assert_lacks(&world.session("next").start(), &[FIX]);
    assert_has(&hermes_is_told(&world, "other"), &[FIX]);
}

#[test]
fn a_block_that_has_come_to_hide_a_file_is_moved_and_can_still_be_rolled_back() {
    let world = World::new();
    world.session("s").prompt("Hello");
    promote(&world);
    assert_eq!(files_with_the_block(&world), ["CLAUDE.local.md"]);
    world.write("AGENTS.md", "# The team's\n");
    world.git(&["init"]);
    world.session("next").start();
    assert_lacks(&world.git(&["status", "--short"]), &[".claude"]);
    assert_eq!(files_with_the_block(&world), [RULES]);
    assert!(!world.path("CLAUDE.local.md").exists());
    world.json(&["rollback", "P-1"]);
    assert!(!world.path(RULES).exists());
}
