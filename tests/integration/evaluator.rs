//! The owner's evaluator, run on copies of a skill before a patch is applied.

use crate::support::brew::{self, PATH, TEXT};
use crate::support::{Run, World, assert_has};

fn approve_with(script: &str) -> (World, Run) {
    let world = brew::world();
    world.write("evaluate.sh", script);
    world.configure("[evolution]\nevaluator = \"sh evaluate.sh\"\nevaluator_runs = 2\n");
    brew::propose(&world);
    let run = world.run(&["approve", "P-1", "--yes"]);
    (world, run)
}

/// It also wrecks its copy, which must not matter.
fn scoring_the_patch(figures: &str) -> String {
    let before = r#"{"precision": 0.8, "time_s": 10, "cost": 2}"#;
    format!("if grep -q four \"$1/SKILL.md\"; then echo '{figures}'; else echo '{before}'; fi; rm \"$1/SKILL.md\"")
}

#[test]
fn the_three_figures_are_shown() {
    let (world, run) = approve_with(&scoring_the_patch(r#"{"precision": 0.9, "time_s": 10, "cost": 2}"#));
    assert_has(&(run.stdout + &run.stderr), &["precision 0.80 → 0.90", "time 10.0 s → 10.0 s", "cost 2.000 → 2.000"]);
    assert_has(&world.read(PATH), &["four long minutes"]);
}

#[test]
fn a_loss_on_any_figure_rejects_the_patch() {
    for (figures, loss) in [
        (r#"{"precision": 0.7, "time_s": 5, "cost": 1}"#, "worse: precision"),
        (r#"{"precision": 0.9, "time_s": 20, "cost": 1}"#, "worse: time"),
        (r#"{"precision": 0.9, "time_s": 5, "cost": 3}"#, "worse: cost"),
    ] {
        let (world, run) = approve_with(&scoring_the_patch(figures));
        assert_has(&run.failure(), &["rejected", loss]);
        assert_eq!(world.read(PATH), TEXT);
    }
}

#[test]
fn a_broken_evaluator_leaves_the_proposal_pending() {
    for (script, cause) in [("echo no model >&2; exit 3", "no model"), ("echo fine", "must be JSON")] {
        let (world, run) = approve_with(script);
        assert_has(&run.failure(), &[cause]);
        assert_eq!(world.json(&["show", "P-1"])["status"], "pending");
    }
}
