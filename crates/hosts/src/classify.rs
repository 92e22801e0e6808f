//! Reads people's wording: what is a correction, and what a task is about.

use evolve_base::choice::choice;
use evolve_base::search_terms;
use evolve_base::text::{self, pattern};

choice! {
    Category {
        Debugging = "debugging", Testing = "testing", Refactoring = "refactoring", Documentation = "documentation",
        Operations = "operations", Research = "research", Coding = "coding", General = "general",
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
    let terms = search_terms::all(prompt);
    let fits = |signs: &[&str]| terms.iter().any(|term| signs.iter().any(|sign| term.starts_with(sign)));
    SIGNS.iter().find(|(_, signs)| fits(signs)).map_or(Category::General, |(category, _)| *category)
}
