//! Reduces an error's output to the line that names the mistake, without what varies between runs.

mod normalise;
mod weight;

use crate::text::{self, pattern};
pub(crate) use normalise::normalise;
use weight::{Weight, is_noise, weigh};
pub(crate) use weight::{is_exception, is_exit_code};

/// Lines read from each end of a long output.
const EDGE_LINES: usize = 200;
const LINE_CHARS: usize = 400;
const MOST_PRINTS: usize = 6;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Print {
    /// Equal for the same mistake.
    pub pattern: String,
    /// The line as it was printed.
    pub line: String,
}

/// The output's fingerprints, the main one first. None if it names no mistake, like a bare exit code.
pub fn of(output: &str) -> Vec<Print> {
    let output = without_colour(output);
    // An editing tool quotes the text that it could not place, and that is no part of the error.
    let own_words = output.split("\nString: ").next().unwrap_or_default();
    let all: Vec<&str> = own_words.split(['\n', '\r']).filter(|line| !line.trim().is_empty()).collect();
    let edges = all.iter().enumerate().filter(|(at, _)| *at < EDGE_LINES || at + EDGE_LINES >= all.len());
    let lines: Vec<String> =
        edges.map(|(_, line)| text::clip(line.trim(), LINE_CHARS)).filter(|line| !is_noise(line)).collect();

    let mut weighed: Vec<(Weight, usize)> = lines.iter().enumerate().map(|(at, line)| (weigh(line), at)).collect();
    // Python prints the exception that ended the program last; other tools print the cause first.
    let python = output.contains("Traceback (most recent call last)");
    weighed.sort_by_key(|&(weight, at)| {
        let last_first = weight == Weight::Plain || (python && weight == Weight::Exception);
        (std::cmp::Reverse(weight), if last_first { usize::MAX - at } else { at })
    });

    let mut prints: Vec<Print> = Vec::new();
    for (weight, at) in weighed.into_iter().take(4 * MOST_PRINTS) {
        let unmarked_in_long_output = weight == Weight::Plain && lines.len() > 3;
        if unmarked_in_long_output || prints.len() >= MOST_PRINTS || (!prints.is_empty() && weight < Weight::Marked) {
            break;
        }
        let line = with_its_subject(&lines, if weight == Weight::Plain { 0 } else { at }, weight, &output);
        let whole = normalise(&line);
        let cause = prints.is_empty().then(|| wrapped_cause(&line, &whole)).flatten();
        for pattern in std::iter::once(whole).chain(cause) {
            if names_a_mistake(&pattern) && prints.iter().all(|print| print.pattern != pattern) {
                prints.push(Print { pattern, line: line.clone() });
            }
        }
    }
    prints
}

/// Tools pass a cause on behind words of their own. One that is long enough is a fingerprint by itself.
fn wrapped_cause(line: &str, whole: &str) -> Option<String> {
    let after_a_break = |(at, _)| text::after_any(&line[at..], &[": ", "] ", "："]);
    let tails: Vec<&str> = line.match_indices([':', ']', '：']).filter_map(after_a_break).take(4).collect();
    let is_long = |tail: &str| tail.split(' ').filter(|word| *word != "§").count() >= 6;
    tails.into_iter().rev().map(normalise).find(|tail| tail != whole && is_long(tail))
}

/// Whether one line of a log, by itself, reports an error.
pub fn is_error_line(line: &str) -> bool {
    let line = without_colour(line);
    !is_noise(line.trim())
        && (weigh(line.trim()) >= Weight::Marked
            || pattern!(r"(?-u:\b)(ERROR|FATAL|CRITICAL)(?-u:\b)|(?i-u:\berror at\b)").is_match(&line))
}

/// Whether a line has any word that an error would use.
pub(crate) fn sounds_wrong(line: &str) -> bool {
    weigh(line) > Weight::Plain
}

pub fn without_colour(output: &str) -> String {
    let untagged = output.replace("<tool_use_error>", "").replace("</tool_use_error>", "");
    if !untagged.contains('\x1b') {
        return untagged;
    }
    pattern!(r"\x1b\[[0-9;?]*[A-Za-z]|\x1b\][^\x07\x1b]*(\x07|\x1b\\)").replace_all(&untagged, "").into_owned()
}

/// A heading needs the line after it, and a failed assertion the name of its test, to say what went wrong.
fn with_its_subject(lines: &[String], at: usize, weight: Weight, output: &str) -> String {
    let line = &lines[at];
    if weight == Weight::Plain {
        return lines.join(" ");
    }
    if (line.contains("AssertionError") || line.contains("  assert "))
        && let Some(test) = pattern!(r"(?m-u)^(?:FAILED [!-~]*::|FAIL: |_+ )([\w.]+)").captures(output)
    {
        return format!("{}: {line}", &test[1]);
    }
    match lines.get(at + 1) {
        // A list of files says only where.
        Some(next) if line.ends_with([':', '：']) && !(line.contains("following") && line.contains(" files")) => {
            format!("{line} {next}")
        }
        _ => line.clone(),
    }
}

fn names_a_mistake(pattern: &str) -> bool {
    const VAGUE: [&str; 22] = [
        "§", "an", "aborted", "build", "code", "command", "error", "errors", "exit", "exited", "fail", "failed",
        "failure", "failures", "non", "occurred", "status", "test", "tests", "unknown", "with", "zero",
    ];
    let chinese = pattern!(
        "命令|脚本|进程|构建|测试|执行|运行|发生|未知|失败|错误|退出|返回|状态|代?码|[已以为]",
        when | text | !text.is_ascii()
    );
    chinese.replace_all(pattern, " ").split(' ').any(|word| !VAGUE.contains(&word) && word.len() > 2)
}

#[cfg(test)]
mod tests {
    #[test]
    fn no_guard_turns_away_a_line_of_the_error_pairs() -> anyhow::Result<()> {
        for pairs in [
            include_str!("../../tests/data/error-pairs.json"),
            include_str!("../../tests/data/error-pairs-tools.json"),
            include_str!("../../tests/data/error-pairs-held-out.json"),
        ] {
            let pairs: Vec<serde_json::Value> = serde_json::from_str(pairs)?;
            let errors = pairs.iter().flat_map(|pair| ["first_error", "later_error"].map(|key| pair[key].as_str()));
            let named = errors.flatten().flat_map(str::lines).filter(|line| !super::of(line).is_empty());
            assert!(named.count() >= pairs.len());
        }
        Ok(())
    }
}
