//! How surely one line of a failure's output names the mistake.
//!
//! Every line of every failure comes through here, so what is common is plain code and compiles no pattern.

use crate::text::{after_any, has_any, is_number, is_word_char, pattern, runs, starts_with_any};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Weight {
    Plain,
    Hinted,
    Marked,
    Exception,
}

/// Exit codes, warnings, stack frames, quoted source, and closing lines that every failure of a tool prints.
pub fn is_noise(line: &str) -> bool {
    let line = line.to_ascii_lowercase();
    is_exit_code(&line) || is_frame_or_source(&line) || is_closing(&line) || is_remark(&line) || is_tally(&line)
}

/// Such as `exit code 1` or `(command failed with exit status: -2)`.
pub fn is_exit_code(line: &str) -> bool {
    fn skip<'a>(text: &'a str, optional: &[&str]) -> &'a str {
        after_any(text, optional).unwrap_or(text)
    }
    let code = || {
        let rest = skip(skip(skip(line, &["(", "["]), &["error: "]), &["command ", "process "]);
        let rest = after_any(rest, &["exit ", "exited ", "failed "])?;
        let rest = skip(skip(rest, &["with "]), &["exit "]);
        let code = skip(after_any(rest, &["code ", "code: ", "status ", "status: "])?, &["-"]);
        Some(code.strip_suffix(['.', ')', ']']).unwrap_or(code))
    };
    code().is_some_and(is_number)
}

fn is_frame_or_source(line: &str) -> bool {
    const FRAMES: [&str; 5] = ["at ", "file \"", "traceback (", "during handling", "the above exception"];
    const SOURCE: [&str; 11] =
        ["-->", "> ", "$ ", "+ ", "^", "raise ", "throw ", "except ", "return ", "import ", "def "];
    let in_a_gutter = line.trim_start_matches(|c: char| c.is_ascii_digit()).trim_start_matches(' ').starts_with('|');
    let is_a_rule = line.bytes().take_while(|byte| b"=_-".contains(byte)).count() >= 3;
    starts_with_any(line, &FRAMES) || starts_with_any(line, &SOURCE) || in_a_gutter || is_a_rule
}

fn is_closing(line: &str) -> bool {
    const ANYWHERE: [&str; 10] = [
        "could not compile",
        "aborting due to",
        "for more information",
        "elifecycle",
        "debugger attached",
        "debugger to disconnect",
        "could not read from remote",
        "linker command failed",
        "failed to push some refs",
        "subprocess-exited-with-error",
    ];
    const STARTS: [&str; 6] = [
        "compilation terminated",
        "error command failed",
        "error: command failed",
        "[error] ->",
        "[error] to see ",
        "[error] re-run ",
    ];
    const NPM_FIELDS: [&str; 9] =
        ["code ", "errno ", "syscall ", "path ", "command ", "workspace ", "location ", "lifecycle ", "a complete log"];
    let from_npm = after_any(line, &["npm err!", "npm error"]).map(|rest| rest.trim_start_matches(' '));
    has_any(line, &ANYWHERE)
        || starts_with_any(line, &STARTS)
        || from_npm.is_some_and(|rest| rest.is_empty() || starts_with_any(rest, &NPM_FIELDS))
        || pattern!(
            r"(?x-u) ^make(\[\d+\])?:\ \*\*\*\ \[ | ^node\.js\ v\d | ld\ returned\ \d
              | ^(failure:\ )?build\ failed(\ in\ |\ with\ an\ exception|\.?$)",
            needs ["*** [", "node.js v", "ld returned", "build failed"]
        )
        .is_match(line)
}

fn is_remark(line: &str) -> bool {
    pattern!(
        r"(?x-u) ^(\[[\ -\\^-~]*\]\ *)?(npm\ |\(node:\d+\)\ |\w+:\ )?(warn(ing)?|notice|hint|note|help|info|debug)\b
          | \w+warning: | :\ (warning|note|help): | level=(info|debug|warn) | \[(info|debug|warn|warning)\] | --help'?\.?$",
        needs ["warn", "notice", "hint", "note", "help", "info", "debug"]
    )
    .is_match(line)
}

/// How many tests passed, or how many errors there were.
fn is_tally(line: &str) -> bool {
    let counts_first = |line: &str, what: &[&str]| {
        line.split_once(' ').is_some_and(|(count, rest)| is_number(count) && starts_with_any(rest, what))
    };
    counts_first(line, &["error", "failed"])
        || line.strip_prefix("found ").is_some_and(|rest| counts_first(rest, &["error"]))
        || pattern!(r"(?-u)\d passed\b|\bpassed( +\[|$)", needs["passed"]).is_match(line)
}

pub fn weigh(line: &str) -> Weight {
    let lower = line.to_ascii_lowercase();
    if is_exception(line) {
        Weight::Exception
    } else if is_marked(&lower) {
        Weight::Marked
    } else if is_hinted(&lower) {
        Weight::Hinted
    } else {
        Weight::Plain
    }
}

pub fn is_exception(line: &str) -> bool {
    if let Some(rest) = line.strip_prefix("Exception in thread ") {
        // The thread's name may hold spaces.
        let in_ascii = rest.bytes().take_while(|byte| (b' '..=b'~').contains(byte)).enumerate().skip(1);
        return in_ascii.filter(|(_, byte)| *byte == b' ').any(|(at, _)| starts_with_a_class(&rest[at + 1..]));
    }
    let from_pytest = line.strip_prefix("E ").map(|rest| rest.trim_start_matches(' '));
    starts_with_a_class(from_pytest.or(after_any(line, &["Uncaught ", "Caused by: "])).unwrap_or(line))
}

/// Such as `java.io.IOException:` or `TypeError [ERR_INVALID_ARG]:`.
fn starts_with_a_class(text: &str) -> bool {
    let rest = text.trim_start_matches(|c| is_word_char(c) || matches!(c, '$' | '.'));
    let mut path = text[..text.len() - rest.len()].rsplit('.');
    let name = path.next().and_then(|name| name.strip_prefix(|c: char| c.is_ascii_uppercase())).unwrap_or_default();
    let rest = rest.strip_prefix(' ').and_then(after_a_bracketed_code).unwrap_or(rest);
    ["Error", "Exception", "Interrupt", "Violation"].iter().any(|end| name.ends_with(end))
        && !name.contains('$')
        && path.all(|part| !part.is_empty())
        && (rest.is_empty() || rest.starts_with(':'))
}

/// What follows a leading code such as `[E0308]`.
fn after_a_bracketed_code(text: &str) -> Option<&str> {
    after_some(text.strip_prefix('[')?, is_word_char)?.strip_prefix(']')
}

/// What follows one or more leading characters of a class.
fn after_some(text: &str, class: fn(char) -> bool) -> Option<&str> {
    Some(text.strip_prefix(class)?.trim_start_matches(class))
}

fn is_marked(line: &str) -> bool {
    const STARTS: [&str; 7] = ["error ", "err! ", "npm error ", "npm err! ", "failed ", "e ", "e: "];
    const ANYWHERE: [&str; 13] = [
        "panicked at",
        "[rejected]",
        "[remote rejected]",
        "[emerg]",
        "[crit]",
        "not found",
        "not recognized",
        "no such ",
        "permission denied",
        "connection refused",
        "错误",
        "异常",
        "×",
    ];
    starts_with_any(line, &STARTS) || has_any(line, &ANYWHERE) || runs(line, is_word_char).any(is_a_label)
}

/// Such as `fatal:`, `[error]`, `error[e0308]:` or `error ts2304:`.
fn is_a_label((word, rest): (&str, &str)) -> bool {
    let after_a_code = || {
        let letters = after_some(rest.strip_prefix(' ')?, |c| c.is_ascii_lowercase())?;
        after_some(letters, |c| c.is_ascii_digit())
    };
    matches!(word, "error" | "fatal" | "panic" | "exception")
        && starts_with_any(after_a_bracketed_code(rest).or_else(after_a_code).unwrap_or(rest), &[":", "]", " :", " ]"])
}

fn is_hinted(line: &str) -> bool {
    const SIGNS: &str = "error|fail|cannot|undefined|unsupported|expired|unable|invalid|illegal|denied|refused|unknown|unrecognized|\
        unexpected|missing|timeout|time out|timedout|timed out|must |already|conflict|forbidden|unauthori|exceeded|killed|\
        失败|无法|超时|找不到|未找到|不存在|没有|不是|不够|不足|拒绝";
    let denies = |(word, rest): (&str, &str)| {
        let is_a_contraction = || rest.strip_prefix("'t").is_some_and(|rest| !rest.starts_with(is_word_char));
        word == "not"
            || (word == "no" && rest.starts_with(' '))
            || word.starts_with("fault")
            || (word.ends_with('n') && is_a_contraction())
    };
    SIGNS.split('|').any(|sign| line.contains(sign)) || runs(line, is_word_char).any(denies)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lines_are_weighed_by_their_form() {
        for (line, weight) in [
            ("E   app.models.ValueError: bad", Weight::Exception),
            ("TypeError [ERR_INVALID_ARG]: bad", Weight::Exception),
            ("Exception in thread \"main loop\" java.io.IOException", Weight::Exception),
            ("Error: bad", Weight::Marked),
            ("a.ts(1,2): error TS2304: bad", Weight::Marked),
            ("error[E0308]: bad", Weight::Marked),
            ("terror: bad", Weight::Hinted),
            ("ValueError is raised", Weight::Hinted),
            ("it didn't start", Weight::Hinted),
            ("the default knot", Weight::Plain),
        ] {
            assert_eq!(weigh(line), weight, "{line}");
        }
    }

    #[test]
    fn noise_is_told_from_a_cause() {
        for line in ["Exit code 1", "(Command failed with exit status: -2)", "12 | let a", "Found 3 errors", "npm ERR!"]
        {
            assert!(is_noise(line), "{line}");
        }
        for line in ["Exit code 1: no disk", "npm ERR! missing script: a", "Found 3 copies", "attempt failed"] {
            assert!(!is_noise(line), "{line}");
        }
    }
}
