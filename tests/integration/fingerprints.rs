//! A failure is known again by its error, through the hook and through a new entry.

use crate::support::{World, assert_has};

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
