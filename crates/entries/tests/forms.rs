//! However a learnings file is saved or typed, it holds the same entries.

#![allow(clippy::unwrap_used, reason = "a panic is how a test fails")]

use std::path::Path;

use evolve_base::lines;
use evolve_entries::{Found, entry};
use regex::bytes::{Captures, Regex};

fn replace(bytes: &[u8], pattern: &str, with: impl regex::bytes::Replacer) -> Vec<u8> {
    Regex::new(pattern).unwrap().replace_all(bytes, with).into_owned()
}

/// Changes the case of labels, section headings, ids and the words for status and priority.
fn recased(bytes: &[u8], change: fn(&[u8]) -> Vec<u8>) -> Vec<u8> {
    let structure = r"(?m)\*\*(Status|Priority)\W+[a-z_]+|\*\*[A-Za-z -]+:?\*\*|^- [A-Za-z -]+:|^#{3,} [A-Za-z ]+\r?$|(LRN|ERR|FEAT|BUG)-[0-9A-Z-]+";
    replace(bytes, structure, |found: &Captures| change(&found[0]))
}

#[track_caller]
fn reads_the_same(saved: impl Fn(&[u8]) -> Vec<u8>) {
    let forms = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests/data/forms")).unwrap();
    let mut entries = 0;
    for form in forms.map(|form| form.unwrap().path()).filter(|form| form.extension().unwrap() == "md") {
        let name = Path::new(form.file_name().unwrap().to_str().unwrap().split_once('.').unwrap().1);
        let essentials = |Found { id, kind, content, .. }: Found| {
            let counted = (content.rank(), content.state(), content.count());
            (id, kind, counted, content.summary, content.area, content.logged, content.pattern_key, content.see_also)
        };
        let read = |bytes: &[u8]| {
            Vec::from_iter(entry::parse(name, &lines::lines(bytes), |_| true).into_iter().map(essentials))
        };
        let clean = std::fs::read(&form).unwrap();
        assert_eq!(read(&saved(&clean)), read(&clean), "{}", form.display());
        entries += read(&clean).len();
    }
    assert!(entries > 15);
}

#[test]
fn line_ends_make_no_difference() {
    reads_the_same(|bytes| replace(bytes, r"\r?\n", b"\r\n"));
}

#[test]
fn letter_case_makes_no_difference() {
    reads_the_same(|bytes| recased(bytes, <[u8]>::to_ascii_lowercase));
    reads_the_same(|bytes| recased(bytes, <[u8]>::to_ascii_uppercase));
}

#[test]
fn blank_lines_make_no_difference() {
    reads_the_same(|bytes| replace(bytes, r"\n", b"\n\n \n"));
}

#[test]
fn no_break_spaces_from_a_web_page_make_no_difference() {
    reads_the_same(|bytes| replace(bytes, r"(?m)(^#+|^-|\*\*:|^- See) ", "$1\u{a0}".as_bytes()));
}

#[test]
fn a_title_on_top_makes_no_difference() {
    for title in ["# Kept since 2026-01-01\n\n", "Exported 2026-01-01\n", "---\ntitle: Lessons\n---\n"] {
        reads_the_same(|bytes| [title.as_bytes(), bytes].concat());
    }
}
