//! Reads hosts' and people's wording: who stopped a call, what is a correction, what a task is about.

use super::{MARK, Report};
use crate::choice::choice;
use crate::text::{self, pattern};

choice! {
    Category {
        Debugging = "debugging", Testing = "testing", Refactoring = "refactoring", Documentation = "documentation",
        Operations = "operations", Research = "research", Coding = "coding", General = "general",
    }
}

const CANCELLED: [&str; 7] = [
    "doesn't want to take this action right now",
    "sibling tool call",
    "cancelled: parallel tool call",
    "[request interrupted by user",
    "skipped due to queued user message",
    "tool execution was aborted",
    "[tool execution cancelled",
];
const REFUSED: [&str; 13] = [
    "doesn't want to proceed with this tool use",
    "user rejected",
    "user denied",
    "denied by user",
    "haven't granted it yet",
    "requires approval",
    "require approval",
    "was blocked. for security",
    "permission to use",
    "permission for this",
    "exec denied",
    "hook error",
    "blocked by hook",
];

/// What a result that the host flagged as an error really was.
pub fn report_of(output: &str) -> Report {
    let output = output.trim();
    if output.ends_with("Command aborted") || output.ends_with("[Command interrupted]") {
        return Report::Cancelled;
    }
    // After an exit code comes the command's own output, whatever that says.
    if output.starts_with("Exit code")
        || output.lines().next_back().is_some_and(|last| last.contains("exited with code"))
    {
        return Report::Error;
    }
    let start = text::clip(output, 300).to_lowercase();
    // A rule's block follows our tag on the same line, and a recalled lesson does not.
    let blocked_by_us = start.split_once(MARK.0).is_some_and(|(_, said)| !said.starts_with('\n'));
    if CANCELLED.iter().any(|sign| start.contains(sign)) {
        Report::Cancelled
    } else if blocked_by_us || REFUSED.iter().any(|sign| start.contains(sign)) || is_a_person_talking(output) {
        Report::Refused
    } else {
        Report::Error
    }
}

/// Some Claude Code versions give the words of a person who declines as the call's whole error.
fn is_a_person_talking(output: &str) -> bool {
    const OPENINGS: &str =
        "please|wait|so|no,|nope|don't|stop|actually|hold on|hmm|let's|can you|could you|why|instead|i|i'd|we|ok";
    let opens_with = |opening: &str| {
        output
            .split_at_checked(opening.len())
            .is_some_and(|(start, rest)| start.eq_ignore_ascii_case(opening) && rest.starts_with([' ', ',', '.', '!']))
    };
    (OPENINGS.split('|').any(opens_with) || text::starts_with_any(output, &["不要", "不用", "等等", "等一下", "先别"]))
        && output.lines().count() <= 3
        && !pattern!("(?i-u)error|please (run|provide|specify|install|try|enter|set|log)").is_match(output)
}

/// The person's own words in a refusal.
pub fn reason_given(output: &str) -> Option<&str> {
    let after = |lead: &str| output.split_once(lead).map(|(_, reason)| reason.trim());
    after("reason for the rejection:")
        .or_else(|| after("the user said:"))
        .or_else(|| is_a_person_talking(output.trim()).then(|| output.trim()))
}

/// A user message without what hosts wrap around it or send in the user's name.
pub fn own_words(message: &str) -> String {
    let mut words = message.trim();
    // What follows its tags is the host's too.
    if words.starts_with("<task-notification") {
        return String::new();
    }
    while let Some((tag, rest)) = words.strip_prefix('<').and_then(|rest| rest.split_once('>'))
        && tag.contains(['_', '-'])
        && tag.bytes().all(|byte| byte.is_ascii_lowercase() || b"_-".contains(&byte))
        && let Some((_, rest)) = rest.split_once(&format!("</{tag}>"))
    {
        words = rest.trim_start();
    }
    if words.contains("(untrusted metadata)") {
        words = words.rsplit("```").next().unwrap_or(words).trim_start();
    }
    let from_the_host =
        ["This session is being continued", "Caveat: The messages below", "Read HEARTBEAT.md", "Warmup"]
            .iter()
            .any(|start| words.starts_with(start));
    if from_the_host || pattern!("^/[a-z-]*$", when | text | text.starts_with('/')).is_match(words) {
        String::new()
    } else {
        words.to_owned()
    }
}

pub fn is_correction(prompt: &str) -> bool {
    const OPENINGS: [&str; 6] = ["actually,", "don't ", "do not ", "that's not", "not that", "not like"];
    const CHINESE: &str = "不对 不對 错了 錯了 搞错 不是这样 不是這樣 不是这个 我说的是 我说过 我是说 你忘了 重新来 重做 还是不行 还是不对 又错";
    let prompt = prompt.to_ascii_lowercase();
    let objects = pattern!(
        r"(?x-u) \b(that'?s|that\ is|this\ is|it'?s|you'?re|you\ are)\ (wrong|incorrect|not\ (right|correct|it|what))
          | \bi\ (said|told\ you|asked\ (you|for)|meant|undid)\b | \byou\ (forgot|missed|broke|ignored|misunderstood|didn't|shouldn't|were\ supposed)
          | \bstill\ (doesn't|does\ not|not|broken|fails|failing|wrong|looks\ the\ same)
          | \btry\ again\b | \b(undo|revert)\ (that|this|it)\b | \bwhy\ did\ you\b",
        needs ["wrong", "incorrect", "s not ", "re not ", "i ", "you", "still ", "try again", "undo ", "revert "]
    );
    text::after_any(&prompt, &["nope", "no", "wrong", "stop", "wait", "oh no"])
        .is_some_and(|rest| rest.starts_with([',', '.', '!']))
        || text::starts_with_any(&prompt, &OPENINGS)
        || text::starts_with_any(&prompt, &["不是，", "不是,", "不要", "别"])
        || CHINESE.split(' ').any(|sign| prompt.contains(sign))
        || objects.is_match(&prompt)
}

pub fn category_of(prompt: &str) -> Category {
    const SIGNS: [(Category, &[&str]); 7] = [
        (Category::Debugging, &["fix", "bug", "debug", "error", "broken", "fail", "crash", "修复", "报错", "调试"]),
        (Category::Refactoring, &["refactor", "rename", "cleanup", "migrat", "simplif", "重构"]),
        (Category::Testing, &["test", "coverage", "测试"]),
        (Category::Documentation, &["readme", "docs", "document", "changelog", "文档"]),
        (Category::Operations, &["deploy", "install", "release", "cron", "config", "docker", "部署", "安装", "配置"]),
        (Category::Coding, &["add", "implement", "create", "build", "write", "make", "实现", "添加", "编写"]),
        (
            Category::Research,
            &["explain", "search", "find", "review", "what", "why", "how", "summar", "搜索", "解释", "调研"],
        ),
    ];
    let terms = crate::terms::all(prompt);
    let fits = |signs: &[&str]| terms.iter().any(|term| signs.iter().any(|sign| term.starts_with(sign)));
    SIGNS.iter().find(|(_, signs)| fits(signs)).map_or(Category::General, |(category, _)| *category)
}
