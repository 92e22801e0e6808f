//! Which failures are the same mistake, asked through the hook. The pairs are model-labelled.

use serde_json::Value;

use crate::support::{World, assert_has, in_repository, items, text};

/// The later errors of the pairs that the hook gets wrong.
fn wrong_in(file: &str) -> Vec<String> {
    let pairs: Value = serde_json::from_slice(&std::fs::read(in_repository(file)).unwrap()).unwrap();
    let is_wrong = |pair: &&Value| {
        let world = World::new();
        let id = world.log_error("It failed", text(&pair["first_error"]), "Do it the other way");
        let said = world.session("later").fails(text(&pair["later_command"]), text(&pair["later_error"]));
        pair["same"] != (said.contains(&id) && said.contains("Do it the other way"))
    };
    items(&pairs).iter().filter(is_wrong).map(|pair| text(&pair["later_error"]).to_owned()).collect()
}

#[test]
fn the_basic_pairs_are_all_right() {
    assert_eq!(wrong_in("tests/data/error-pairs.json"), [""; 0]);
}

#[test]
fn pairs_from_many_tools_are_right_unless_the_tool_rewords_its_message() {
    let wrong = wrong_in("tests/data/error-pairs-tools.json");
    assert!(wrong.iter().all(|error| error.contains("any parent up to mount point")), "{wrong:#?}");
}

#[test]
fn pairs_that_no_rule_was_written_for_meet_the_goal() {
    let wrong = wrong_in("tests/data/error-pairs-held-out.json");
    let known_misses = ["Redis at cache:6380", "jq: error (at <stdin>"];
    assert!(wrong.iter().all(|error| known_misses.iter().any(|miss| error.contains(miss))), "{wrong:#?}");
}

#[test]
fn each_shell_words_a_missing_program_its_own_way() {
    let world = World::new();
    let id = world.log_error("No rg", "zsh: command not found: rg", "Use grep");
    for error in ["sh: 1: rg: not found", "bash: rg: command not found", "(eval):2: command not found: rg"] {
        assert_has(&world.session(error).fails("rg x", error), &[&id]);
    }
    assert_eq!(world.session("other").fails("jq .", "zsh: command not found: jq"), "");
}

#[test]
fn a_new_entry_without_a_key_is_linked_by_its_error() {
    let world = World::new();
    let first =
        world.log_error("The push failed", "fatal: The current branch fix-cart has no upstream branch.", "Add -u");
    let error = "fatal: The current branch feature/login has no upstream branch.";
    let again = world.json(&["log", "--type=error", "--summary=Could not publish", "--error", error]);
    assert_eq!(again["recurrence_count"], 2);
    assert_has(&again.to_string(), &[&first, "Add -u"]);
}
