//! The built-in evaluator: a skill's cases on a model, with and without a patch.

use serde_json::{Value, json};

use crate::support::llm::{Asked, Llm, Says};
use crate::support::{Client, World, assert_has};

const SKILL: &str =
    "---\nname: brew\ndescription: Make tea for a guest.\n---\n\nBoil the water.\nSteep for two minutes.\n";
const CASES: &str = "\u{feff}[[cases]]\r\nprompt = 'How long?'\r\ncontains = ['FOUR  minutes']\r\n\r\n\
    [[cases]]\r\nprompt = 'What first?'\r\nmatches = 'Boil the \\w+'\r\nnot_contains = ['milk']\r\n";

/// Answers with the skill's own text.
fn parrot(asked: &Asked) -> Says {
    Says::Text(format!("<think>milk?</think>{}", asked.system()))
}

fn proposing(config: &str, cases: &str, old: &str, new: &str) -> World {
    let world = World::new();
    world.configure(&format!("[evolution]\nevaluator_runs = 2\n{config}"));
    world.write("skills/brew/SKILL.md", SKILL);
    world.write("skills/brew/cases.toml", cases);
    world
        .mcp()
        .call("propose_patch", json!({"skill": "brew", "old_string": old, "new_string": new, "rationale": "Taste."}));
    world
}

fn approve(world: &World) -> Value {
    world.json(&["approve", "P-1", "--yes"])
}

#[test]
fn the_cases_give_precision_time_and_cost_with_and_without_the_patch() {
    let llm = Llm::start(parrot);
    let approved = approve(&proposing(&llm.config("m"), CASES, "two", "four"));
    let (before, after) = (&approved["evaluation"]["before"], &approved["evaluation"]["after"]);
    assert_eq!([&before["precision"], &after["precision"], &after["cost"]], [0.5, 1.0, 1000.0]);
    assert!(after["time_s"].is_number());
    assert_eq!((&approved["status"], llm.asked().len()), (&json!("trial"), 8));
}

#[test]
fn a_patch_that_fails_more_cases_is_rejected() {
    let llm = Llm::start(parrot);
    let world = proposing(&llm.config("m"), CASES, "the water", "the milk");
    assert_has(&world.run(&["approve", "P-1", "--yes"]).failure(), &["rejected", "precision 0.50 → 0.00"]);
    assert_eq!(world.read("skills/brew/SKILL.md"), SKILL);
}

#[test]
fn after_a_model_fails_the_next_one_runs_both_sides_afresh() {
    let llm =
        Llm::start(|asked| if [3, 4].contains(&asked.number) { Says::Status(429, "Busy") } else { parrot(asked) });
    approve(&proposing(&(llm.config("a") + &llm.config("b")), CASES, "two", "four"));
    assert_eq!(llm.models_asked(), "a a a a a b b b b b b b b");
}

#[test]
fn broken_cases_or_a_failing_model_leave_the_proposal_pending() {
    let llm = Llm::start(|_| Says::Status(500, "Out of memory"));
    for (cases, cause) in [
        (CASES, &["nothing was applied", "Out of memory"]),
        ("[[cases]]\nprompt = 'Why?'", &["cases.toml", "case 1 needs"]),
        ("[[cases]]\nprompt = 'Why?'\nmatches = '('", &["cases.toml", "unclosed group"]),
        ("[[cases]]\nprompt = 'Why?'\nhas = ['x']", &["line 3", "unknown field"]),
    ] {
        let world = proposing(&llm.config("m"), cases, "two", "four");
        assert_has(&world.run(&["approve", "P-1", "--yes"]).failure(), cause);
        assert_eq!(world.json(&["show", "P-1"])["status"], "pending");
    }
}

#[test]
fn without_a_model_the_cases_are_not_run() {
    let approved = approve(&proposing("", CASES, "two", "four"));
    assert_eq!((&approved["status"], approved.get("evaluation")), (&json!("trial"), None));
}

#[test]
fn the_skill_of_an_excluded_workspace_is_sent_to_no_model() {
    let llm = Llm::start(parrot);
    let world = proposing("", CASES, "two", "four");
    world.configure(&format!("exclude = [{}]\n{}", json!(world.workspace), llm.config("m")));
    assert_eq!((&approve(&world)["status"], llm.asked().len()), (&json!("trial"), 0));
}
