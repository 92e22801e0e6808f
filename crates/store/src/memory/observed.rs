//! Entries that were written from what an agent did, and how those of the first learner are judged.

use evolve_learn::{Book, Call, Mark, Report, Standing, Trail, Verdict};

use super::{Content, Item};

/// Their Source.
pub const OBSERVED: &str = "observed";
/// The tag of one whose fix gets around a safeguard.
pub const BYPASS: &str = "bypass";

/// Whether the text is still as the learner of format 1 worded it.
fn has_first_wording(content: &Content, fix: &str) -> bool {
    let is_about_a_step =
        ["The same command worked after `", "The same call worked with "].iter().any(|start| fix.starts_with(start));
    let is_one_sentence = fix.ends_with('.') && !fix.split('`').step_by(2).any(|prose| prose.contains(". "));
    content.summary.ends_with(" keeps failing the same way")
        && is_one_sentence
        && (is_about_a_step || pair_in(content, fix).is_some())
}

/// The commands in "Add `x`: `worked` worked where `failed` failed."
fn pair_in<'a>(content: &Content, fix: &'a str) -> Option<(&'a str, &'a str)> {
    let (rest, failed) = fix.strip_suffix("` failed.")?.rsplit_once("` worked where `")?;
    let (change, worked) = rest.split_once(": `")?;
    let is_of_them = change
        .split('`')
        .skip(1)
        .step_by(2)
        .flat_map(str::split_whitespace)
        .all(|word| worked.contains(word) || failed.contains(word));
    let is_ours = evolve_base::text::starts_with_any(change, &["Add `", "Leave out `", "Use `", "Reorder it"]);
    (is_ours && is_of_them && content.command.as_deref() == Some(failed)).then_some((failed, worked))
}

fn fix_of(entry: &Item) -> &str {
    entry.content.suggested_action.as_deref().or(entry.withheld_fix.as_deref()).unwrap_or_default()
}

pub fn is_first_learners(entry: &Item) -> bool {
    entry.is_observed() && has_first_wording(&entry.content, fix_of(entry))
}

/// An entry of the first learner's that the user has since put in their own words.
pub fn is_edited_by_hand(entry: &Item) -> bool {
    entry.is_observed() && entry.content.pattern_key.is_none() && !is_first_learners(entry)
}

/// An entry of the first learner's whose own two calls do not make a lesson.
///
/// If the stored calls support it, it is worded anew and no longer counts as that learner's.
pub fn is_unsupported(entry: &Item) -> bool {
    if !is_first_learners(entry) {
        return false;
    }
    let Some((failed, worked)) = pair_in(&entry.content, fix_of(entry)) else { return true };
    let (mut trail, mut book, input) = (Trail::default(), Book::default(), serde_json::Map::new());
    let error = entry.content.error.as_deref().unwrap_or_default();
    for (number, (command, report, output)) in (1..).zip([(failed, Report::Error, error), (worked, Report::Ok, "")]) {
        let call =
            Call::new("Bash", command, &input, report, output).placed(Mark { call: number, ..Mark::default() }, "", "");
        let verdict = Verdict::of(&call);
        book.take(&call, &verdict, &trail.follow(&call, &verdict));
    }
    !book
        .lessons()
        .filter_map(|lesson| lesson.read())
        .any(|reading| reading.standing == Standing::Confirmed && reading.finding.is_some())
}
