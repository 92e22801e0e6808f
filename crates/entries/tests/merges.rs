//! Entries that two clones appended survive git's own merge, in each of its styles.

#![allow(clippy::unwrap_used, reason = "a panic is how a test fails")]

use std::path::Path;
use std::process::Command;

use evolve_base::lines::lines;
use evolve_entries::entry::{Amendment, parse, render};
use evolve_entries::{Content, Kind, merge};
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

const BASE: &str = "# Errors\n\n## [ERR-20260101-001] old\n### Summary\nFrom before\n\n---\n";

fn merged(style: &str, ours: &str, theirs: &str) -> String {
    let folder = tempfile::tempdir().unwrap();
    for (name, added) in [("ours", ours), ("base", ""), ("theirs", theirs)] {
        std::fs::write(folder.path().join(name), format!("{BASE}{added}")).unwrap();
    }
    let git = Command::new("git")
        .args(["merge-file", "-p", style, "ours", "base", "theirs"])
        .current_dir(folder.path())
        .output();
    String::from_utf8(git.unwrap().stdout).unwrap()
}

/// In the order of their summaries.
fn read(file: &str) -> Vec<Content> {
    let mut all: Vec<Content> = parse(Path::new("ERRORS.md"), &lines(file.as_bytes()), |_| true)
        .into_iter()
        .map(|found| found.content)
        .collect();
    all.sort_by(|a, b| a.summary.cmp(&b.summary));
    all
}

/// One to three entries, which have many lines in common with any others.
fn appended(rng: &mut StdRng, clone: &str, finish: fn(&str) -> String) -> String {
    let entry = |number| {
        let mut text = |most| {
            let pieces = ["Traceback:", "  at main", "  at run", "exit 1", clone];
            Some((0..rng.random_range(0..most)).map(|_| *pieces.choose(rng).unwrap()).collect::<Vec<_>>().join("\n"))
                .filter(|text| !text.is_empty())
        };
        let content = Content {
            summary: format!("{clone} {number}"),
            error: text(7),
            command: text(2),
            suggested_action: text(4),
            category: Some(["error", clone].choose(rng).unwrap().to_string()),
            priority: Some("medium".into()),
            status: Some("pending".into()),
            area: Some("config".into()),
            recurrence_count: Some(1),
            ..Content::default()
        };
        format!(
            "\n{}",
            finish(&render(&format!("ERR-20260325-00{number}"), Kind::Error, &content, "2026-03-25T12:00:00Z"))
        )
    };
    (1..=1 + clone.len() % 3).map(entry).collect()
}

#[test]
fn marked_entries_survive_any_merge_whole() {
    let mut rng = StdRng::seed_from_u64(3);
    for (one, other) in [("red", "tan"), ("blue", "green"), ("red", "green")].repeat(15) {
        let (ours, theirs) = (appended(&mut rng, one, merge::marked), appended(&mut rng, other, merge::marked));
        let expected = read(&format!("{BASE}{ours}{theirs}"));
        let by_hand: String = merged("--quiet", &ours, &theirs)
            .split_inclusive('\n')
            .filter(|line| merge::conflict_marker(line.trim_end()).is_none())
            .collect();
        for file in
            ["--union", "--quiet", "--diff3"].map(|style| merged(style, &ours, &theirs)).into_iter().chain([by_hand])
        {
            assert_eq!(read(&file), expected, "{file}");
            if let Some(mended) = merge::mended(file.as_bytes()) {
                assert_eq!(
                    (read(str::from_utf8(&mended).unwrap()), merge::mended(&mended)),
                    (expected.clone(), None),
                    "{file}"
                );
            }
        }
    }
}

#[test]
fn both_sides_of_a_conflict_are_read_without_marks_too() {
    let mut rng = StdRng::seed_from_u64(4);
    for _ in 0..30 {
        let (ours, theirs) = (appended(&mut rng, "red", str::to_owned), appended(&mut rng, "blue", str::to_owned));
        let file = merged("--quiet", &ours, &theirs);
        assert_eq!(read(&file), read(&format!("{BASE}{ours}{theirs}")), "{file}");
    }
}

#[test]
fn two_entries_without_marks_survive_a_union() {
    let entry = |name: &str, sections: usize, second: u32| {
        let text = |what: &str, place| (place < sections).then(|| format!("{what} of {name}"));
        let content = Content {
            summary: format!("{name} failed"),
            suggested_action: text("fix", 0),
            error: text("error", 1),
            details: text("details", 2),
            category: Some("error".into()),
            priority: Some("medium".into()),
            status: Some("pending".into()),
            area: Some("config".into()),
            recurrence_count: Some(1),
            ..Content::default()
        };
        format!("\n{}", render("ERR-20260325-001", Kind::Error, &content, &format!("2026-03-25T12:00:0{second}Z")))
    };
    for (sections, second) in [(0, 1), (1, 1), (2, 1), (3, 1), (2, 0), (3, 0)] {
        let (ours, theirs) = (entry("red", sections, 0), entry("tan", sections, second));
        let (file, apart) = (merged("--union", &ours, &theirs), format!("{BASE}{ours}{theirs}"));
        assert_eq!(read(&file), read(&apart), "{file}");
        assert_eq!(merge::mended(file.as_bytes()), Some(apart.into_bytes()), "{file}");
    }
}

#[test]
fn what_was_changed_before_the_merge_stays_with_its_entry() {
    let mut rng = StdRng::seed_from_u64(5);
    let amended = |file: &str| {
        let closing =
            Amendment { status: Some("resolved".into()), resolved: Some("today".into()), ..Amendment::default() };
        let entry = parse(Path::new("ERRORS.md"), &lines(file.as_bytes()), |_| true).remove(0);
        String::from_utf8(closing.apply(file.as_bytes(), entry.lines)).unwrap()
    };
    for _ in 0..20 {
        let (ours, theirs) = (appended(&mut rng, "red", merge::marked), appended(&mut rng, "tan", merge::marked));
        for ours in [amended(&ours), ours.replace("red 1", "red, in my own words")] {
            let file = merged("--union", &ours, &theirs);
            assert_eq!(read(&file), read(&format!("{BASE}{ours}{theirs}")), "{file}");
        }
    }
}

#[test]
fn a_conflict_that_an_entry_quotes_is_its_text() {
    let quoted = "<<<<<<< HEAD\na\n=======\nb\n>>>>>>> topic";
    let file = format!("## [ERR-20260101-001] a\n### Error\n```\n{quoted}\n```\n");
    assert_eq!(read(&file).into_iter().map(|content| content.error).collect::<Vec<_>>(), [Some(quoted.to_owned())]);
}
