//! Describes a failure: its cause, its line, and what is to blame.

use super::Fault;
use super::blame::{blamed_in, complaint, culprit, listed_below};
use super::lines::{is_about_the_setup, is_red, last_finding, lines, most_telling};
use crate::call::Call;
use crate::cause::Cause;
use crate::output::{echoes_a_bad_status, failed_count, is_an_echo, message, reports_failure, speaker};
use crate::shell::{Part, Role, is_viewer};
use crate::text::{self, has_any};
use crate::{fingerprint, token};

pub(super) fn flagged_fault(call: &Call) -> Fault {
    let prints = fingerprint::of(call.output);
    let patterns = prints.iter().map(|print| print.pattern.clone()).collect();
    let parts = call.parts();
    let decides = |part: &Part| !part.masked || parts.iter().all(|part| part.masked || part.role().is_idle());
    if let Some((line, part)) = complaint(call).filter(|(_, part)| part.is_none_or(|at| decides(&parts[at]))) {
        return fault(call, line, part, patterns);
    }
    let main = prints.iter().map(|print| print.line.as_str()).find(|line| !is_an_echo(line));
    let checks = parts.iter().any(|part| part.role() == Role::Checks || part.texts().contains(&"commit"));
    let only_looks = parts.iter().all(|part| is_viewer(part.program()) || part.role() == Role::Arranges);
    let line = most_telling(call)
        .filter(|_| !only_looks)
        .or_else(|| last_finding(call).filter(|_| checks && !call.output.contains("Traceback (")))
        .or(main.filter(|line| {
            !only_looks
                || Cause::of(line) != Cause::Other
                || speaker(line).is_some_and(|(name, _)| parts.iter().any(|part| part.program() == name))
        }))
        .or_else(|| last_finding(call).filter(|_| !only_looks))
        .or_else(|| lines(call).find(|line| !only_looks && reports_failure(line) && !echoes_a_bad_status(line)))
        .unwrap_or_default();
    // A guard that stops a whole line names the command that it minds.
    let stopped = line.split([' ', ':']).find_map(|word| parts.iter().position(|part| part.program() == word));
    let names_a_word = |part: &Part| {
        Cause::of(line) != Cause::Other
            && !is_viewer(part.program())
            && blamed_in(part, line, Cause::of(line)).is_some()
    };
    let part = (stopped.filter(|_| Cause::of(line) == Cause::Guard))
        .or_else(|| parts.iter().position(names_a_word))
        .or_else(|| culprit(call, line, |part| !part.masked && !part.role().is_idle()))
        .or_else(|| culprit(call, line, |part| !part.role().is_idle()))
        .or_else(|| culprit(call, line, |part| !part.fed && !is_viewer(part.program()) && part.role() == Role::Looks));
    fault(call, line, part, if line.is_empty() { Vec::new() } else { patterns })
}

pub(super) fn fault(call: &Call, line: &str, part: Option<usize>, mut patterns: Vec<String>) -> Fault {
    let (failed, line) = (part.map(|at| &call.parts()[at]), message(line));
    let mut cause = if line.is_empty() { Cause::Other } else { Cause::of(line) };
    let blamed =
        failed.filter(|_| cause != Cause::Guard).and_then(|part| match line.contains("not a git repository") {
            true => Some(
                part.texts()
                    .windows(2)
                    .find(|pair| pair[0] == "-C")
                    .map_or(".git".to_owned(), |pair| format!("{}/.git", pair[1].trim_end_matches('/'))),
            ),
            false => blamed_in(part, line, cause).or_else(|| listed_below(call, part, line)),
        });
    let checks = match failed {
        Some(part) => matches!(part.role(), Role::Checks | Role::Tidies),
        None => call.parts().iter().any(|part| part.role() == Role::Checks),
    };
    let hook_found_fault = (is_red(call)
        || has_any(call.output, &["script failed (code", "hook failed", "- hook id:"]))
        && failed.is_none_or(|part| part.texts().contains(&"commit") || part.texts().contains(&"push"));
    let about_the_setup = match cause {
        Cause::NoProgram | Cause::NoDependency | Cause::Shell => true,
        Cause::Usage | Cause::NoPath => {
            blamed.is_some() || !lines(call).any(|line| failed_count(line).is_some()) && lines(call).count() < 12
        }
        Cause::Unavailable if is_about_the_setup(line) => true,
        Cause::Guard | Cause::Unavailable | Cause::Outage => !lines(call).any(|line| failed_count(line).is_some()),
        Cause::Other => {
            !is_red(call)
                && lines(call).count() < 12
                && ["config", "directory", "option", "argument", "plugin", "workspace"]
                    .iter()
                    .any(|word| token::mentions(line, word))
        }
        Cause::EditCheck | Cause::Findings => false,
    };
    if (checks || hook_found_fault || line.contains("Code style issues")) && !about_the_setup {
        cause = Cause::Findings;
    } else if cause == Cause::NoProgram && blamed.is_none() {
        // A script that was called rightly lacks a program of its own.
        cause = Cause::NoDependency;
    } else if cause == Cause::Guard
        && failed.is_some_and(|part| {
            line.ends_with(&format!("{}: Permission denied", part.words[0].text))
                || line.ends_with(&format!("permission denied: {}", part.words[0].text))
        })
    {
        // A script that is not marked as a program is guarded by nobody.
        cause = Cause::Other;
    } else if cause == Cause::EditCheck {
        cause = Cause::Other;
    }
    if patterns.is_empty() {
        patterns = fingerprint::of(line).into_iter().map(|print| print.pattern).collect();
    }
    Fault {
        cause,
        line: text::clip(line, 400),
        patterns,
        part,
        blamed: blamed.filter(|_| cause != Cause::Findings),
        is_the_tools: false,
    }
}

pub(super) fn tool_fault(call: &Call) -> Fault {
    let prints = fingerprint::of(call.output);
    let first = || lines(call).next().unwrap_or_default();
    let line = message(prints.first().map_or_else(first, |print| print.line.as_str()));
    let cause = match Cause::of(line) {
        Cause::Other => Cause::of(&text::clip(call.output, 200)),
        cause => cause,
    };
    let cause = match cause {
        Cause::NoPath if call.path().is_none() => Cause::Other,
        Cause::NoProgram | Cause::NoDependency => Cause::Unavailable,
        Cause::Shell | Cause::Findings => Cause::Other,
        cause => cause,
    };
    let named = call.input.values().filter_map(|value| value.as_str()).find(|value| {
        (3..=60).contains(&value.len()) && !value.contains(' ') && token::in_error(line).any(|token| token == *value)
    });
    let blamed = if cause == Cause::NoPath { call.path() } else { named }.map(str::to_owned);
    let patterns = prints.iter().map(|print| print.pattern.clone()).collect();
    Fault { cause, line: text::clip(line, 400), patterns, part: None, blamed, is_the_tools: true }
}
