//! Proposals from evidence, the memory of those turned down, and the draw among them.

use serde_json::{Value, json};

use crate::support::{Client, Transcript, World, assert_has, brew, column, items, text};

const NO_PYTHON: &str = "bash: python: command not found";

fn distill(world: &World) -> Value {
    world.json(&["distill"])["proposals"].take()
}

fn three_sessions(world: &World, work: impl Fn(Transcript) -> Transcript) {
    for day in 22..25 {
        work(Transcript::new(&format!("s{day}"), &format!("2026-03-{day}T09:00:00Z")).user("Go"))
            .answer()
            .ingest(world);
    }
}

fn corrections(world: &World, times: usize) -> Vec<String> {
    brew::signals(world, times, json!({"outcome": "user_corrected", "user_feedback": "Warm the pot first"}))
}

#[test]
fn three_signals_make_a_patch_and_give_an_agent_what_it_needs() {
    let world = brew::world();
    corrections(&world, 2);
    assert_eq!((distill(&world), &world.json(&["observe"])["clusters"]), (json!([]), &json!([])));
    corrections(&world, 1);
    let trouble = world.mcp().call("evolution_status", json!({"skill": "brew"}))["failure_patterns"][0].to_string();
    assert_has(&trouble, &["Warm the pot first", "Steep for two minutes", "instructions"]);
    let proposal = &distill(&world)[0];
    assert_has(text(&proposal["diff"]), &["+- Warm the pot first"]);
    assert!(items(&proposal["evidence"]).len() == 3 && proposal["added_tokens"].as_i64() > Some(0), "{proposal}");
    assert_eq!((distill(&world), world.read(brew::PATH)), (json!([]), brew::TEXT.into()));
}

#[test]
fn the_slow_loop_waits_for_five() {
    let world = brew::world();
    let after = |signals, time| {
        world.configure("[schedule]\nslow_loop = \"off\"\n");
        corrections(&world, signals);
        world.configure("");
        world.set_time(time).json(&["tick"]);
        items(&world.json(&["proposals"])["proposals"]).len()
    };
    assert_eq!([after(4, "2026-03-25T13:01:00Z"), after(1, "2026-03-25T14:01:00Z")], [0, 1]);
}

#[test]
fn misses_point_at_the_description() {
    let world = brew::world();
    brew::signals(&world, 3, json!({"outcome": "not_used", "trigger": "miss", "task_summary": "matcha: whisked"}));
    assert_has(text(&distill(&world)[0]["diff"]), &["+description:", "Also use for: matcha: whisked"]);
}

#[test]
fn a_step_that_is_only_sometimes_needed_becomes_an_instruction() {
    let world = World::new();
    world.write("AGENTS.md", "# Mine\r\n");
    let error = "Error: Cannot find module 'glob'";
    three_sessions(&world, |session| session.fails("npm test", error).works("npm install").works("npm test"));
    let without = crate::support::Transcript::new("fine", "2026-03-25T11:00:00Z");
    without.works("npm test").works("npm test").works("npm test").ingest(&world);
    assert_eq!(column(&distill(&world), "kind"), ["promotion"]);
    world.json(&["approve", "P-1", "--yes"]);
    assert_has(&world.read(".claude/rules/evolve.md"), &["Run `npm install` first"]);
    assert_eq!(world.session("n").start(), "");
    world.json(&["rollback", "P-1"]);
    assert_eq!((world.read("AGENTS.md"), world.path(".claude/rules/evolve.md").exists()), ("# Mine\r\n".into(), false));
}

#[test]
fn a_teams_claude_md_needs_the_setting_and_the_block_has_a_budget() {
    let world = World::new();
    world.write("CLAUDE.md", "# Team\n");
    let id = world.log_error("No python", NO_PYTHON, "Use python3");
    let target = || {
        let proposed = world.json(&["promote", &id]);
        text(&proposed["diff"]).lines().next().unwrap().rsplit('/').next().unwrap().to_owned()
    };
    assert_eq!(target(), "CLAUDE.local.md");
    world.configure("[evolution]\ninstructions_budget = 10\n");
    assert_has(&world.run(&["promote", &id]).failure(), &["budget is 10"]);
    world.configure("[evolution]\nwrite_claude_md = true\n");
    assert_eq!(target(), "CLAUDE.md");
}

#[test]
fn a_lesson_from_two_workspaces_is_proposed_as_global() {
    let world = World::new();
    world.log_error("No python", NO_PYTHON, "Use python3");
    assert_eq!(distill(&world), json!([]));
    world.json(&[
        "log",
        "--type=error",
        "--summary=It broke",
        "--error",
        NO_PYTHON,
        "--workspace",
        &world.folder("other"),
    ]);
    assert_has(text(&distill(&world)[0]["title"]), &["every workspace"]);
}

#[test]
fn a_routine_becomes_a_skill_and_waste_a_hint() {
    let world = World::new();
    three_sessions(&world, |session| {
        let read = (0..5).fold(session, |session, _| session.call("Read", json!({"file_path": "a"}), Ok("same")));
        read.works("make site").works("git push").works("fly deploy")
    });
    assert_eq!(column(&distill(&world), "kind"), ["create", "rule"]);
    world.json(&["approve", "P-1", "--yes"]);
    assert_has(&world.files_with("name: run-site-push-deploy\n").join(" "), &["skills/run-site-push-deploy/SKILL.md"]);
}

#[test]
fn what_was_rejected_comes_back_only_with_new_evidence() {
    let world = brew::world();
    corrections(&world, 3);
    distill(&world);
    world.json(&["reject", "P-1", "--reason", "We have no pot"]);
    assert_eq!(distill(&world), json!([]));
    let mut again = brew::patch("# Brew", "# Brew\n\nWhat users had to correct: warm the pot first.");
    assert_has(&world.mcp().refusal("propose_patch", again.clone()), &["P-1", "We have no pot"]);
    again["evidence"] = corrections(&world, 1).into();
    assert_eq!(world.mcp().call("propose_patch", again)["status"], "pending");
}

#[test]
fn inject_shows_its_draw_asks_and_lets_one_change_a_skill_be_on_trial() {
    let world = brew::world();
    brew::propose(&world);
    let mut supported = brew::patch("a warm cup", "a glass");
    supported["evidence"] = corrections(&world, 4).into();
    world.mcp().call("propose_patch", supported);
    let unanswered = world.run(&["inject", "--seed", "1"]);
    assert_has(&(unanswered.stdout + &unanswered.stderr), &["Beta(1, 1)", "Beta(3, 1)", "\n+"]);
    assert_eq!(world.read(brew::PATH), brew::TEXT);

    let injected = world.json(&["inject", "--seed", "1", "--yes"]);
    let [first, second] = column(&injected["draws"], "id")[..] else { panic!("{injected}") };
    assert_eq!(injected["proposal"]["id"], first);
    assert_eq!(world.json(&["approve", second, "--yes"])["status"], "approved");
    world.json(&["keep", first]);
    assert_eq!(world.json(&["show", second])["status"], "trial");
}
