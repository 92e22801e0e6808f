//! What really became of a call, whatever its exit status says, and which of its commands is to blame.

use serde::{Deserialize, Serialize};

use crate::call::{Call, Report, ToolKind};
use crate::cause::Cause;
use crate::output::{
    complains, echoes_a_bad_status, failed_count, finding, is_an_echo, is_an_error_reply, is_shell, message,
    reports_failure, speaker, unlabelled,
};
use crate::shell::{Part, Role, base_name, is_viewer};
use crate::text::{self, among, has_any};
use crate::{fingerprint, token};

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
    exit_code(call).is_none() && (call.target.is_empty() || call.input.keys().any(is_named))
}

fn runs_masked(part: &Part) -> bool {
    part.masked && !part.role().is_idle() && part.role() != Role::Edits
}

fn is_left_running(call: &Call) -> bool {
    call.target.trim_end().ends_with('&') && call.parts().last().is_some_and(|part| part.detached)
}

fn lines<'a>(call: &'a Call) -> impl Iterator<Item = &'a str> {
    call.output.lines().map(|line| unlabelled(line.trim())).filter(|line| !line.is_empty())
}

/// The exit code that a host adds to a failed command's output.
fn exit_code(call: &Call) -> Option<u32> {
    lines(call).find_map(|line| {
        let code =
            line.strip_prefix("Exit code ").or(line.split_once("Command exited with code ").map(|(_, code)| code));
        code?.trim_end_matches(')').parse().ok()
    })
}

/// A search, a comparison or a test of a condition answers "no" with exit code 1.
fn found_nothing(call: &Call) -> bool {
    let asks = |part: &Part| {
        among("grep egrep rg ugrep ag diff cmp test [ [[ which pgrep lsof command type", part.program())
            || matches!(part.gist().as_str(), "git grep" | "git diff" | "git check-ignore")
    };
    let deciding = || call.parts().iter().filter(|part| !part.masked);
    let is_quiet = || lines(call).all(|line| fingerprint::is_exit_code(&line.to_ascii_lowercase()));
    exit_code(call).is_none_or(|code| code == 1)
        && deciding().any(asks)
        && complaint(call).is_none()
        && !lines(call).take(2).any(|line| Cause::of(line) == Cause::NoProgram && !line.contains("not found"))
        && (call.parts().iter().all(|part| part.role().is_idle())
            || (deciding().all(|part| part.role().is_idle()) && !lines(call).any(reports_failure))
            || (is_quiet() && deciding().next_back().is_some_and(asks)))
}

/// A line in which the shell, or one of the commands under its own name, reports an error.
fn complaint<'a>(call: &'a Call) -> Option<(&'a str, Option<usize>)> {
    let parts = call.parts();
    lines(call).find_map(|line| {
        let (name, said) = speaker(line).filter(|(name, said)| *name == "fatal" || complains(said))?;
        if name == "fatal" {
            // That is how git signs.
            let is_git = |part: &Part| part.texts().iter().take(2).any(|word| *word == "git");
            let named = parts.iter().position(|part| is_git(part) && blamed_in(part, line, Cause::of(line)).is_some());
            let mut gits = (0..parts.len()).filter(|at| is_git(&parts[*at]));
            let only = gits.next().filter(|_| gits.next().is_none() || line.contains("not a git repository"));
            let may_be_quoted = parts.iter().any(|part| {
                !part.fed && (among("cat tail head grep sed", part.program()) || part.gist() == "git show")
            });
            return named.or(only.filter(|_| !may_be_quoted)).map(|part| (line, Some(part)));
        }
        if !is_shell(name) {
            let own = |part: &Part| {
                part.program() == name
                    || (!is_viewer(part.program())
                        && part.words.iter().take(3).any(|word| base_name(&word.text) == name))
            };
            let named = parts.iter().position(|part| own(part) && blamed_in(part, line, Cause::of(line)).is_some());
            return Some((line, Some(named.or(parts.iter().position(own))?)));
        }
        let is_named = |part: &Part| {
            token::in_error(line).any(|token| token == part.words[0].text)
                || part.words[1..].iter().any(|word| word.text.len() > 2 && said.ends_with(&word.text))
        };
        let part = parts.iter().position(is_named).or_else(|| culprit(call, line, |part| !part.role().is_idle()));
        // Else the line stands in a file that is being shown.
        (part.is_some() || parts.iter().any(|part| !part.role().is_idle())).then_some((line, part))
    })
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
            && part.role() == Role::Looks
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

/// A run of checks stops at the one that fails, so its finding is the first in the last stage that has any.
fn last_finding<'a>(call: &'a Call) -> Option<&'a str> {
    let all: Vec<&str> = lines(call).collect();
    let mut stages = all.rsplit(|line| text::starts_with_any(line, &["> ", "$ ", "✖ "]) && !is_an_echo(line));
    stages.find_map(|stage| stage.iter().find_map(|line| finding(line)))
}

fn is_red(call: &Call) -> bool {
    lines(call).filter_map(failed_count).any(|count| count > 0)
}

/// The first error line that names a cause, rather than one that only says that something failed.
fn most_telling<'a>(call: &'a Call) -> Option<&'a str> {
    let says_why = |line: &&str| {
        reports_failure(line) && !is_an_echo(line) && !matches!(Cause::of(line), Cause::Other | Cause::Findings)
    };
    let is_red = is_red(call);
    // A red test prints errors of every kind on purpose, but not that its own modules are missing.
    lines(call).filter(says_why).find(|line| !is_red || is_about_the_setup(line))
}

fn is_about_the_setup(line: &str) -> bool {
    matches!(Cause::of(line), Cause::NoDependency | Cause::NoProgram)
        || (Cause::of(line) == Cause::Unavailable && line.contains("issing "))
}

fn flagged_fault(call: &Call) -> Fault {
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

/// Which of the commands that `may` have failed gave this error.
fn culprit(call: &Call, line: &str, may: impl Fn(&Part) -> bool) -> Option<usize> {
    let suspects: Vec<(usize, &Part)> =
        call.parts().iter().enumerate().filter(|(_, part)| !part.nested && may(part)).collect();
    let first = |is_it: &dyn Fn(&Part) -> bool| suspects.iter().find(|(_, part)| is_it(part)).map(|(at, _)| *at);
    let cause = Cause::of(line);
    let has_checks = suspects.iter().any(|(_, part)| part.role() == Role::Checks);
    let from_a_hook =
        has_any(call.output, &["husky", "pre-commit", "lefthook", "commit-msg"]) || (!has_checks && is_red(call));
    let is_git =
        |part: &Part, subcommand: &str| part.texts().windows(2).take(3).any(|pair| pair == ["git", subcommand]);
    let names_its_task = |part: &Part| {
        let task = part.gist().rsplit(' ').next().map(|task| format!("\"{task}\" exited"));
        task.is_some_and(|task| call.output.contains(&task))
    };
    first(&|part| cause != Cause::Other && blamed_in(part, line, cause).is_some())
        .or_else(|| first(&|part| from_a_hook && is_git(part, "commit")))
        .or_else(|| first(&names_its_task))
        .or_else(|| first(&|part| blamed_in(part, line, cause).is_some()))
        .or_else(|| first(&|part| line.contains("paths are ignored") && is_git(part, "add")))
        .or_else(|| first(&|part| suspects.len() == 1 || part.role() == Role::Checks))
        .or_else(|| first(&|part| suspects.iter().all(|(_, other)| other.gist() == part.gist())))
}

fn fault(call: &Call, line: &str, part: Option<usize>, mut patterns: Vec<String>) -> Fault {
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

/// The operand that an error lists below its heading.
fn listed_below(call: &Call, part: &Part, line: &str) -> Option<String> {
    let heading = line.split_inclusive(':').next()?;
    let listed = lines(call)
        .skip_while(|other| *other != heading)
        .nth(1)
        .filter(|next| heading.ends_with(':') && next.len() > 2)?;
    let is_listed = |word: &str| word.strip_prefix(listed).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'));
    part.texts()[1..].iter().map(|word| call.relative(word)).find(|word| is_listed(word)).map(str::to_owned)
}

/// The word of a command that an error line names.
fn blamed_in(part: &Part, line: &str, cause: Cause) -> Option<String> {
    let (words, line) = (
        part.texts(),
        speaker(line).filter(|(name, _)| !is_shell(name) && *name == part.program()).map_or(line, |(_, said)| said),
    );
    let is_named = |piece: &str| token::in_error(line).any(|token| token == piece);
    if cause == Cause::NoProgram {
        return is_named(words[0]).then(|| words[0].to_owned());
    }
    let letter = line.split_once("option -- ").map(|(_, letter)| letter.trim_matches(['\'', ' ']));
    if let Some(letter) = letter.filter(|letter| letter.len() == 1) {
        let holds_it = |word: &&&str| word.starts_with('-') && !word.starts_with("--") && word.contains(letter);
        return words[1..].iter().find(holds_it).map(|word| (*word).to_owned());
    }
    let pieces = || words[1..].iter().flat_map(|word| token::pieces(word));
    let is_quoted = |piece: &str| token::quoted(line).any(|quoted| quoted == piece);
    let is_path = |piece: &&str| piece.contains(['/', '.']) && piece.len() > 2;
    let found = match cause {
        Cause::NoPath | Cause::Shell => {
            (words.iter().copied()).find(|word| is_path(word) && is_named(word)).or_else(|| {
                words[1..].iter().copied().find(|word| {
                    !word.starts_with('-')
                        && (is_quoted(word)
                            || line.starts_with(&format!("{word}: "))
                            || line.ends_with(&format!(": {word}")))
                })
            })
        }
        _ => (pieces().filter(|piece| is_quoted(piece)).last())
            .or_else(|| {
                pieces().find(|piece| piece.len() > 1 && piece.starts_with('-') && *piece != "--" && is_named(piece))
            })
            .or_else(|| {
                pieces().find(|piece| cause == Cause::Usage && piece.len() > 2 && token::follows_a_colon(line, piece))
            })
            .or_else(|| {
                // A name inside a query or a filter.
                let inside = |name: &&str| {
                    name.len() > 3
                        && part.words[1..].iter().any(|word| word.quoted && token::mentions(&word.text, name))
                };
                token::quoted(line).filter(|name| cause == Cause::Usage && inside(name)).last()
            }),
    };
    found.map(str::to_owned)
}

fn tool_fault(call: &Call) -> Fault {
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
