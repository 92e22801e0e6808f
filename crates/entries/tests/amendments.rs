//! Rewording, closing and reopening an entry as people write them.

#![allow(clippy::unwrap_used, reason = "a panic is how a test fails")]

use std::path::Path;

use evolve_base::lines;
use evolve_entries::entry::{self, Amendment};
use evolve_entries::{Content, Found};

fn read(bytes: &[u8]) -> Vec<Found> {
    entry::parse(Path::new("ERRORS.md"), &lines::lines(bytes), |_| true)
}

fn amended(file: &str, amendment: Amendment) -> String {
    String::from_utf8(amendment.apply(file.as_bytes(), read(file.as_bytes())[0].lines.clone())).unwrap()
}

fn content(file: &str) -> Content {
    read(file.as_bytes()).remove(0).content
}

#[test]
fn every_form_takes_new_words_and_keeps_its_other_entries() {
    let (summary, action) = ("New words | **Status**: done", "Do this\n## then that");
    let forms = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests/data/forms")).unwrap();
    for form in forms.map(|form| form.unwrap().path()) {
        let bytes = std::fs::read(&form).unwrap();
        let before = read(&bytes);
        for (at, found) in before.iter().enumerate() {
            let amendment =
                Amendment { summary: Some(summary.into()), action: Some(action.into()), ..Amendment::default() };
            let mut after = read(&amendment.apply(&bytes, found.lines.clone()));
            let new = after.remove(at).content;
            assert_eq!((new.summary.as_str(), &new.status), (summary, &found.content.status), "{form:?}");
            assert_eq!(new.suggested_action.unwrap().replace('\n', " "), action.replace('\n', " "), "{form:?}");
            let others = before.iter().filter(|other| other.lines != found.lines);
            assert!(others.map(|other| &other.content).eq(after.iter().map(|other| &other.content)), "{form:?}");
        }
    }
}

#[test]
fn a_new_fix_leaves_what_stands_between_two_old_ones() {
    let file = "## [ERR-20260101-001] a\n### Fix\nOne\n### Metadata\n- Tags: tea\n### Workaround\nTwo\n";
    let new = content(&amended(file, Amendment { action: Some("Three".into()), ..Amendment::default() }));
    assert_eq!((new.suggested_action.unwrap(), new.tags), ("Three".to_owned(), vec!["tea".to_owned()]));
}

#[test]
fn closing_and_reopening_keeps_the_remark_and_leaves_no_trace() {
    let close = || Amendment {
        status: Some("resolved".into()),
        resolved: Some("2026-03-25T12:00:00+00:00".into()),
        ..Amendment::default()
    };
    for status in ["pending", "pending (waits for 2.0)", "pending — asked upstream", "pending（等上游）"] {
        for file in [
            format!("## [ERR-20260101-001] a\n\n**Status**: {status}\n\n### Summary\nDrips\n\n---\n"),
            format!("## [ERR-20260101-001] a\n**Status**: {status}\n### Resolution\nTape helps\n"),
        ] {
            let closed = amended(&amended(&file, close()), close());
            assert!(
                closed.contains(&status.replace("pending", "resolved")) && closed.matches("**Resolved**").count() == 1,
                "{closed}"
            );
            assert_eq!(amended(&closed, Amendment { status: Some("pending".into()), ..Amendment::default() }), file);
        }
    }
}

#[test]
fn a_count_is_read_under_any_heading_of_the_authors_and_a_note_is_none() {
    let file = "## [ERR-20260717-001] a\n### Summary\nDrips\n### Recurrence\n- **Last-Seen**: 2026-07-18\n- **Recurrence-Count**: 27\n";
    assert_eq!((content(file).count(), content(file).last_seen), (27, "2026-07-18".parse().ok()));
    assert_eq!(
        amended(file, Amendment { recurrence_count: Some(28), ..Amendment::default() }),
        file.replace("27", "28")
    );
    for note in ["Recurrence-Count: 99", "x: y | **Recurrence-Count**: 99"] {
        assert_eq!(content(&amended(file, Amendment { note: Some(note.into()), ..Amendment::default() })).count(), 27);
    }
}

#[test]
fn an_entry_without_a_date_has_that_of_its_id() {
    for head in ["[ERR-20260717-001] a\n**Logged**: $NOW", "[ERR-2026-07-17-1] a", "[ERR-001] seen on 2026-07-17"] {
        assert_eq!(content(&format!("## {head}\nDrips\n")).day(), "2026-07-17".parse().ok(), "{head}");
    }
}
