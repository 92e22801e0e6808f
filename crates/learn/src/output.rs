//! Reads a call's output: which lines report an error, and what is worth keeping of it.

use crate::fingerprint::{is_exception, without_colour};
use crate::redact;
use crate::text::{after_any, has_any, is_number, starts_with_any};

/// Bytes that are kept of an output's start, of the error lines in its middle, and of its end.
const KEPT: (usize, usize, usize) = (1_200, 1_200, 1_600);
/// Bytes that are read from each end.
const EDGE: usize = 20_000;
const LINE_BYTES: usize = 400;

/// At most 4,000 bytes of an output, masked: its head, its tail, and the error lines between.
pub fn excerpt(output: &str) -> String {
    let [head, tail] = edges(output, EDGE, EDGE);
    let whole = redact::mask(&without_colour(&[head, tail].join("\n"))).replace('\0', "");
    let whole = whole.trim();
    if whole.len() <= KEPT.0 + KEPT.1 + KEPT.2 {
        return whole.to_owned();
    }
    let [head, tail] = edges(whole, KEPT.0, KEPT.2 - 2);
    let mut kept = format!("{head}\n");
    for line in whole[head.len()..whole.len() - tail.len()].lines().filter(|line| is_alarming(line)) {
        if kept.len() + line.len() < KEPT.0 + KEPT.1 {
            kept.extend([line, "\n"]);
        }
    }
    kept + tail
}

/// The start and the end of a text, in whole lines where that leaves something.
pub(crate) fn edges(text: &str, head: usize, tail: usize) -> [&str; 2] {
    if text.len() <= head + tail {
        return [text, ""];
    }
    let (head, tail) = (&text[..text.floor_char_boundary(head)], &text[text.ceil_char_boundary(text.len() - tail)..]);
    [head.rsplit_once('\n').map_or(head, |(lines, _)| lines), tail.split_once('\n').map_or(tail, |(_, lines)| lines)]
}

/// Whether an output that the host did not flag may still report a failure. Only then is it kept.
pub fn can_hold_an_error(output: &str) -> bool {
    let [head, tail] = edges(output, EDGE, EDGE);
    [head, tail].iter().any(|edge| without_colour(edge).lines().any(is_alarming))
}

fn is_alarming(line: &str) -> bool {
    let line = unlabelled(line[..line.floor_char_boundary(LINE_BYTES)].trim());
    reports_failure(line) || is_an_error_reply(line) || speaker(line).is_some_and(|(_, said)| complains(said))
}

/// The program that a line such as `ls: cannot access…` or `bash: line 1: python: …` comes from, and what it says.
pub fn speaker(line: &str) -> Option<(&str, &str)> {
    let (name, said) = line.split_once(' ').and_then(|(name, said)| Some((name.strip_suffix(':')?, said)))?;
    let name = match name.strip_prefix("(eval):").or(name.strip_prefix("zsh:")) {
        Some(_) => "zsh",
        None => name.rsplit('/').next()?,
    };
    let is_a_name =
        !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._-+".contains(&byte));
    is_a_name.then_some((name, said))
}

pub fn is_shell(program: &str) -> bool {
    matches!(program, "bash" | "zsh" | "sh" | "dash" | "-bash" | "fish")
}

/// Whether what a program says under its own name is an error.
pub fn complains(said: &str) -> bool {
    const SIGNS: [&str; 27] = [
        "error",
        "not found",
        "no such",
        "no module",
        "no matches",
        "cannot",
        "can't",
        "couldn't",
        "could not",
        "illegal",
        "invalid",
        "unrecognized",
        "unknown",
        "denied",
        "not permitted",
        "bad ",
        "failed",
        "unable",
        "is a directory",
        "missing",
        "unterminated",
        "read-only",
        "requires",
        "(7)",
        "未找到",
        "没有那个",
        "无法",
    ];
    has_any(&said.to_ascii_lowercase(), &SIGNS)
}

/// A line with which a program says that it has failed, unlike one that merely has the word "error".
pub fn reports_failure(line: &str) -> bool {
    const STARTS: [&str; 25] = [
        "error:",
        "Error:",
        "ERROR:",
        "ERROR ",
        "error[",
        "fatal:",
        "FATAL",
        "panic:",
        "npm ERR!",
        "npm error ",
        "ERR_",
        "ELIFECYCLE",
        "FAILED ",
        "FAIL ",
        "Traceback (most recent",
        "Failed: ",
        "错误",
        "--- FAIL: ",
        "FAIL\t",
        "E: ",
        "Error response from daemon",
        "Cannot connect to the Docker daemon",
        "flag provided but not defined",
        "thread 'main' panicked",
        "go: cannot ",
    ];
    const OPENINGS: [&str; 9] = [
        "Unknown ",
        "unknown ",
        "unrecognized ",
        "No tests found",
        "None of the selected",
        "The following paths are ignored",
        "hint: See PEP 668",
        "[warn] Code style issues",
        "GraphQL: ",
    ];
    const AT_A_COLON: [&str; 5] = [": error TS", ": error: ", "]: *** [", "make: *** ", ": undefined: "];
    const ANYWHERE: [&str; 6] = [
        " - error TS",
        "script failed (code",
        "command not found",
        "Command failed with exit code",
        "' is not a docker command",
        "(HTTP 4",
    ];
    let labelled = line.split_once(' ').is_some_and(|(by, said)| {
        starts_with_any(said, &["error: ", "Error: "])
            && by.starts_with(|c: char| c.is_ascii_uppercase())
            && by.bytes().all(|byte| byte.is_ascii_alphabetic())
    });
    let has_a_colon = line.contains(':');
    (starts_with_any(line, &STARTS) && !line.ends_with(" 0"))
        || (starts_with_any(line, &OPENINGS) && (line.contains([':', '"', '\'']) || !line.contains("nknown")))
        || labelled
        || has_any(line, &ANYWHERE)
        || (has_a_colon && (has_any(line, &AT_A_COLON) || is_exception(line)))
        || failed_count(line).is_some_and(|count| count > 0)
        || echoes_a_bad_status(line)
}

/// The start of a web server's answer that says no. `curl` exits with 0 after it.
pub fn is_an_error_reply(line: &str) -> bool {
    let json = line.strip_prefix('{').map(|json| json[..json.floor_char_boundary(60)].replace(' ', ""));
    let has_an_error = |json: &String| {
        starts_with_any(
            json,
            &[
                "\"error\":\"",
                "\"error\":{",
                "\"errors\":[{",
                "\"detail\":",
                "\"success\":false",
                "\"ok\":false",
                "\"message\":\"NotFound",
                "\"statusCode\":4",
            ],
        )
    };
    json.as_ref().is_some_and(has_an_error)
        || starts_with_any(line, &["Cannot GET /", "Cannot POST /", "404 page not found", "404 Not Found"])
        || line == "Not Found"
}

/// The message in a line of JSON, or else the line.
pub fn message(line: &str) -> &str {
    let value = |key: &str| {
        let value = line.split_once(key)?.1.trim_start().strip_prefix('"')?;
        let end = value.match_indices('"').map(|(at, _)| at).find(|at| !value[..*at].ends_with('\\'))?;
        Some(&value[..end]).filter(|value| !value.is_empty())
    };
    let in_json = || ["\"message\":", "\"description\":", "\"error\":", "\"detail\":"].into_iter().find_map(value);
    line.starts_with(['{', '"']).then(in_json).flatten().unwrap_or(line)
}

/// A line that only passes on that something before it has failed.
pub fn is_an_echo(line: &str) -> bool {
    has_any(
        line,
        &[
            "\" exited with code",
            "script failed (code",
            "Command failed with exit code",
            "run failed: command",
            "ELIFECYCLE",
            "*** [",
        ],
    ) || starts_with_any(
        line,
        &["FAILED: ", "Failed: ", "Traceback (", "npm error code", "npm error Lifecycle", "npm ERR! code"],
    ) || failed_count(line).is_some()
        || echoes_a_bad_status(line)
}

/// The line without the name of its package and task, which a runner of several puts before it.
pub fn unlabelled(line: &str) -> &str {
    match line.starts_with('@').then(|| line.split_once(": ")).flatten() {
        Some((label, rest)) if label.len() < 60 && label.matches([' ', ':']).count() == 1 => rest.trim_start(),
        _ => line,
    }
}

/// What a test, linter or compiler objects to in this line, without the place.
pub fn finding(line: &str) -> Option<&str> {
    let after_a_place = || {
        let (place, said) = line.split_once(" error ").filter(|(place, _)| !place.trim().contains(' '))?;
        place.trim_end().ends_with(|c: char| c.is_ascii_digit()).then(|| said.trim_start())
    };
    let is_marked = reports_failure(line) || starts_with_any(line, &["× ", "✗ ", "E  ", "(fail) "]);
    after_a_place().or(is_marked.then_some(line)).filter(|_| !is_an_echo(line) && !line.contains("were emitted"))
}

/// The number in a tally such as `3 failed, 40 passed`, `0 fail` or `✖ 2 problems (2 errors, 0 warnings)`.
pub fn failed_count(line: &str) -> Option<u32> {
    let line = line.trim_start_matches(|c: char| !c.is_alphanumeric());
    let is_a_tally = line.starts_with(|c: char| c.is_ascii_digit())
        || starts_with_any(line, &["Tests", "Test ", "test result", "Found ", "Summary"]);
    if !is_a_tally || line.len() > 120 || line.split([':', '\t', '→']).next().is_some_and(is_number) {
        return None;
    }
    let words: Vec<&str> = line.split([' ', ',', '(', ';', '.']).filter(|word| !word.is_empty()).collect();
    let count = |names: &[&str]| {
        let named = words.windows(2).filter(|pair| names.contains(&pair[1]));
        named.filter_map(|pair| pair[0].parse::<u32>().ok()).max()
    };
    count(&["fail", "failed", "failing", "error", "errors"]).or_else(|| count(&["passed", "passing"]).map(|_| 0))
}

/// What `echo "EXIT=$?"` prints after a failure.
pub fn echoes_a_bad_status(line: &str) -> bool {
    let code = || {
        let (name, code) = Some(line).filter(|line| line.len() < 40)?.rsplit_once(['=', ':'])?;
        let name = name.to_ascii_lowercase();
        (name.ends_with("exit") || after_any(&name, &["exit code", "rc"]) == Some("")).then(|| code.trim())
    };
    code().is_some_and(|code| is_number(code) && code != "0")
}
