//! Which failures are the same mistake. The pairs are model-labelled.

use evolve_learn::fingerprint::{self, Print};
use serde_json::Value;

/// The later errors of the pairs that are judged wrongly.
fn wrong_in(pairs: &str) -> Vec<String> {
    let pairs: Vec<Value> = serde_json::from_str(pairs).unwrap_or_default();
    assert!(pairs.len() > 10);
    let error = |pair: &Value, which: &str| pair[which].as_str().unwrap_or_default().to_owned();
    let is_wrong = |pair: &&Value| {
        let [first, later] = ["first_error", "later_error"].map(|which| fingerprint::of(&error(pair, which)));
        let has_the_main_one = |all: &[Print], other: &[Print]| {
            other.first().is_some_and(|main| all.iter().any(|print| print.pattern == main.pattern))
        };
        pair["same"] != (has_the_main_one(&first, &later) || has_the_main_one(&later, &first))
    };
    pairs.iter().filter(is_wrong).map(|pair| error(pair, "later_error")).collect()
}

#[test]
fn the_basic_pairs_are_all_right() {
    assert_eq!(wrong_in(include_str!("../data/error-pairs.json")), [""; 0]);
}

#[test]
fn pairs_from_many_tools_are_right_unless_the_tool_rewords_its_message() {
    let wrong = wrong_in(include_str!("../data/error-pairs-tools.json"));
    assert!(wrong.iter().all(|error| error.contains("any parent up to mount point")), "{wrong:#?}");
}

#[test]
fn pairs_that_no_rule_was_written_for_meet_the_goal() {
    let wrong = wrong_in(include_str!("../data/error-pairs-held-out.json"));
    let known_misses = ["Redis at cache:6380", "jq: error (at <stdin>"];
    assert!(wrong.iter().all(|error| known_misses.iter().any(|miss| error.contains(miss))), "{wrong:#?}");
}
