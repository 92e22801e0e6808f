//! Picks the line of an output that says what went wrong.

use crate::call::Call;
use crate::cause::Cause;
use crate::output::{failed_count, finding, is_an_echo, reports_failure, unlabelled};
use crate::text;

pub(super) fn lines<'a>(call: &'a Call) -> impl Iterator<Item = &'a str> {
    call.output.lines().map(|line| unlabelled(line.trim())).filter(|line| !line.is_empty())
}

/// The exit code that a host adds to a failed command's output.
pub(super) fn exit_code(call: &Call) -> Option<u32> {
    lines(call).find_map(|line| {
        let code = text::after_any(line, &["Exit code ", "(Command exited with code ", "Command exited with code "]);
        code?.trim_end_matches(')').parse().ok()
    })
}

pub(super) fn is_red(call: &Call) -> bool {
    lines(call).filter_map(failed_count).any(|count| count > 0)
}

/// The first error line that names a cause, rather than one that only says that something failed.
pub(super) fn most_telling<'a>(call: &'a Call) -> Option<&'a str> {
    let says_why = |line: &&str| {
        reports_failure(line) && !is_an_echo(line) && !matches!(Cause::of(line), Cause::Other | Cause::Findings)
    };
    let is_red = is_red(call);
    // A red test prints errors of every kind on purpose, but not that its own modules are missing.
    lines(call).filter(says_why).find(|line| !is_red || is_about_the_setup(line))
}

pub(super) fn is_about_the_setup(line: &str) -> bool {
    matches!(Cause::of(line), Cause::NoDependency | Cause::NoProgram)
        || (Cause::of(line) == Cause::Unavailable && line.contains("issing "))
}

/// A run of checks stops at the one that fails, so its finding is the first in the last stage that has any.
pub(super) fn last_finding<'a>(call: &'a Call) -> Option<&'a str> {
    let all: Vec<&str> = lines(call).collect();
    let mut stages = all.rsplit(|line| text::starts_with_any(line, &["> ", "$ ", "✖ "]) && !is_an_echo(line));
    stages.find_map(|stage| stage.iter().find_map(|line| finding(line)))
}
