//! What really became of a call, whatever its exit status says.

mod blame;
mod fault;
mod lines;

use serde::{Deserialize, Serialize};

use crate::call::{Call, Report, ToolKind};
use crate::cause::Cause;
use crate::output::{echoes_a_bad_status, failed_count, is_an_error_reply, reports_failure};
use crate::shell::{Part, Role, is_viewer};
use crate::text::{among, has_any};
use crate::{fingerprint, token};
use blame::{blamed_in, complaint, culprit};
use fault::{fault, flagged_fault, tool_fault};
use lines::{exit_code, last_finding, lines, most_telling};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    #[serde(rename = "ok")]
    Worked,
    Failed,
    /// It failed behind exit code 0.
    Hidden,
    Running,
    Refused,
    Cancelled,
    Unknown,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Verdict {
    pub outcome: Outcome,
    /// Set for every failure.
    pub fault: Option<Fault>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Fault {
    pub cause: Cause,
    /// The line that names the error. It is empty after a bare exit code.
    pub line: String,
    /// The error's fingerprints, the main one first.
    pub patterns: Vec<String>,
    /// The command that failed, if that can be told.
    pub part: Option<usize>,
    /// The word of the call that the error names.
    pub blamed: Option<String>,
    /// It is the tool's own, and no command was run.
    pub is_the_tools: bool,
}

impl Verdict {
    pub fn of(call: &Call) -> Self {
        let plain = |outcome| Self { outcome, fault: None };
        let failed = |outcome, fault| Self { outcome, fault: Some(fault) };
        match call.report {
            Report::Running => plain(Outcome::Running),
            Report::Refused => plain(Outcome::Refused),
            Report::Cancelled => plain(Outcome::Cancelled),
            Report::Error if call.kind != ToolKind::Shell || minds_an_argument(call) => {
                failed(Outcome::Failed, tool_fault(call))
            }
            Report::Error if found_nothing(call) => plain(Outcome::Worked),
            Report::Error => failed(Outcome::Failed, flagged_fault(call)),
            _ if call.kind != ToolKind::Shell => plain(Outcome::Worked),
            _ if is_left_running(call) => plain(Outcome::Running),
            Report::Unseen if call.target.contains(['|', ';', '\n']) && call.parts().iter().any(runs_masked) => {
                plain(Outcome::Unknown)
            }
            _ if call.output.is_empty() => plain(Outcome::Worked),
            _ => hidden(call),
        }
    }
}

/// A shell tool can refuse its other arguments before it runs anything.
fn minds_an_argument(call: &Call) -> bool {
    let first = lines(call).next().unwrap_or_default();
    let is_named = |name: &String| name != "command" && name != "timeout" && token::mentions(first, name);
    exit_code(call).is_none()
        && (call.target.is_empty()
            || first.ends_with(&format!("ool {} not found", call.tool))
            || call.input.keys().any(is_named))
}

fn runs_masked(part: &Part) -> bool {
    part.masked && !part.role().is_idle() && part.role() != Role::Edits
}

fn is_left_running(call: &Call) -> bool {
    call.target.trim_end().ends_with('&') && call.parts().last().is_some_and(|part| part.detached)
}

/// A search, a comparison or a test of a condition answers "no" with exit code 1.
fn found_nothing(call: &Call) -> bool {
    let asks = |part: &Part| {
        among("grep egrep rg ugrep ag diff cmp test [ [[ which pgrep lsof command type", part.program())
            || matches!(part.gist().as_str(), "git grep" | "git diff" | "git check-ignore")
    };
    let deciding = || call.parts().iter().filter(|part| !part.masked);
    let is_quiet =
        || lines(call).all(|line| line == "(no output)" || fingerprint::is_exit_code(&line.to_ascii_lowercase()));
    exit_code(call).map_or_else(is_quiet, |code| code == 1)
        && deciding().any(asks)
        && complaint(call).is_none()
        && !lines(call).take(2).any(|line| Cause::of(line) == Cause::NoProgram && !line.contains("not found"))
        && (call.parts().iter().all(|part| part.role().is_idle())
            || (deciding().all(|part| part.role().is_idle()) && !lines(call).any(reports_failure))
            || (is_quiet() && deciding().next_back().is_some_and(asks)))
}

fn hidden(call: &Call) -> Verdict {
    let (parts, worked) = (call.parts(), Verdict { outcome: Outcome::Worked, fault: None });
    let failed = |fault| Verdict { outcome: Outcome::Hidden, fault: Some(fault) };
    if let Some((line, part)) =
        complaint(call).filter(|(_, part)| part.map_or(parts.iter().any(runs_masked), |at| parts[at].masked))
    {
        return failed(fault(call, line, part, Vec::new()));
    }
    let fetches = |part: &Part| part.program() == "curl" && !part.writes;
    if let Some(reply) = lines(call).next().filter(|line| is_an_error_reply(line))
        && let Some(at) = parts.iter().position(fetches)
    {
        let mut fault = fault(call, reply, Some(at), Vec::new());
        let is_no_route = has_any(&fault.line.to_lowercase(), &["cannot get", "cannot post", "404"])
            || fault.line.eq_ignore_ascii_case("not found");
        if let Some(address) =
            parts[at].texts().into_iter().find(|word| token::route(word).is_some()).filter(|_| is_no_route)
        {
            (fault.cause, fault.blamed) = (Cause::NoPath, Some(address.to_owned()));
        }
        return failed(fault);
    }
    let asks_for_status = call.target.contains("$?");
    let is_an_error = |line: &&str| reports_failure(line) && (asks_for_status || !echoes_a_bad_status(line));
    let Some(first) = lines(call).find(is_an_error) else { return worked };
    let line = most_telling(call).unwrap_or(first);
    // A command that only looks can still be called wrongly, and says so before all else.
    let opens = |part: &Part| {
        part.masked
            && blamed_in(part, line, Cause::of(line))
                .is_some_and(|word| word.starts_with('-') || !is_viewer(part.program()))
    };
    if lines(call).next() == Some(line)
        && Cause::of(line) == Cause::Usage
        && let Some(part) = parts.iter().position(opens)
    {
        return failed(fault(call, line, Some(part), Vec::new()));
    }
    let tallies: Vec<u32> = lines(call).filter_map(failed_count).collect();
    let passed = !tallies.is_empty()
        && tallies.iter().all(|count| *count == 0)
        && !lines(call).last().is_some_and(reports_failure);
    // A wrapper can swallow the exit status too, and then says which command it was.
    let is_named =
        |part: &Part| first.strip_prefix("FAILED: ").is_some_and(|named| part.texts().join(" ").contains(named));
    let may_have_failed = |part: &Part| runs_masked(part) || is_named(part);
    if passed || !parts.iter().any(may_have_failed) {
        return worked;
    }
    let shows_files = |part: &Part| {
        !part.fed
            && !part.nested
            && (part.role() == Role::Looks || (among("curl wget ssh", part.program()) && !part.writes))
            && !among("echo printf ls pwd which wc date test [ [[", part.program())
            && !matches!(part.gist().as_str(), "git status" | "git branch")
    };
    if parts.iter().any(shows_files) && !lines(call).any(|line| asks_for_status && echoes_a_bad_status(line)) {
        return Verdict { outcome: Outcome::Unknown, fault: None };
    }
    let line = most_telling(call).or_else(|| last_finding(call)).unwrap_or(first);
    let line = if echoes_a_bad_status(line) { "" } else { line };
    failed(fault(call, line, culprit(call, line, may_have_failed), Vec::new()))
}
