use std::path::Path;

use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

use super::{Amendment, parse, render};
use crate::lines::lines;
use crate::{Content, Kind, text};

const AWKWARD: [&str; 25] = [
    "## [LRN-20260101-001] fake",
    "### Metadata",
    "### Summary",
    "---",
    "```",
    "```rust",
    "````",
    "~~~",
    "<!--",
    "-->",
    "**Status**: resolved",
    "- Pattern-Key: fake",
    "- [2026-01-01] dated",
    "\\## escaped",
    "\\\\---",
    "Command:",
    "",
    "    indented",
    "  # near",
    "<<<<<<< HEAD",
    ">>>>>>> theirs",
    "<!-- evolve:entry 1 -->",
    "中文 text",
    "a\\nb",
    "# 2026-01-01",
];

#[test]
fn any_text_reads_back_as_given() {
    let mut rng = StdRng::seed_from_u64(1);
    for _ in 0..400 {
        let mut text = |most: usize| {
            let lines: Vec<&str> =
                (0..rng.random_range(0..=most)).filter_map(|_| AWKWARD.choose(&mut rng).copied()).collect();
            text::non_empty(lines.join("\n").trim_matches('\n'))
        };
        let content = Content {
            summary: text(1).unwrap_or("plain".into()).trim().to_owned(),
            category: Some("correction".into()),
            details: text(6),
            error: text(4),
            command: text(2),
            suggested_action: text(4),
            status: Some("pending".into()),
            logged: "2026-03-04".parse().ok(),
            logged_at: Some("2026-03-04T10:00:00Z".into()),
            ..Content::default()
        };
        let file = [Kind::Learning, Kind::Error, Kind::Feature]
            .map(|kind| render("ERR-20260304-001", kind, &content, "2026-03-04T10:00:00Z"))
            .join("\n");
        let read: Vec<Content> = parse(Path::new("ERRORS.md"), &lines(file.as_bytes()), |_| true)
            .into_iter()
            .map(|found| found.content)
            .collect();
        assert_eq!(read, [content.clone(), content.clone(), content], "{file}");
    }
}

#[test]
fn a_forgotten_fence_does_not_hide_later_entries() {
    let file =
        "## [ERR-20260101-001] a\n### Error\n```\nboom\n\n## [ERR-20260101-002] b\n### Error\n```text\nbang\n```\n";
    let errors: Vec<_> = parse(Path::new("ERRORS.md"), &lines(file.as_bytes()), |_| true)
        .into_iter()
        .map(|found| found.content.error)
        .collect();
    assert_eq!(errors, [Some("```\nboom".to_owned()), Some("bang".to_owned())]);
}

#[test]
fn an_amendment_keeps_the_invalid_bytes_on_its_own_line() {
    let file = b"## [LRN-20260101-001] a\r\n**Area**: \xb2\xe8 | **Status**: open | **Priority**: \xd2\r\n";
    let amended = Amendment { status: Some("fixed".into()), ..Amendment::default() }.apply(file, 0..2);
    assert_eq!(amended, b"## [LRN-20260101-001] a\r\n**Area**: \xb2\xe8 | **Status**: fixed | **Priority**: \xd2\r\n");
}
