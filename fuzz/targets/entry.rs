#![no_main]

use std::path::Path;

use evolve_entries::entry::{self, Amendment};
use evolve_base::lines::lines;
use evolve_entries::{merge, notes};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let file = lines(bytes);
    notes::parse(Path::new("2026-01-01.md"), &file);
    if let Some(mended) = merge::mended(bytes) {
        let kept = lines(&mended);
        assert!(file.iter().all(|line| line.is_empty() || kept.contains(line)), "mending lost a line");
    }
    let word = || Some("resolved".to_owned());
    let (status, see_also, resolved, note, summary, action) = (word(), word(), word(), word(), word(), word());
    let amendment = Amendment {
        status,
        see_also,
        resolved,
        note,
        summary,
        action,
        recurrence_count: Some(2),
        ..Amendment::default()
    };
    if let Some(found) = entry::parse(Path::new("ERRORS.md"), &file, |_| true).pop() {
        found.text(&file);
        if found.scattered.is_empty() {
            amendment.apply(bytes, found.lines.clone());
            entry::without(bytes, found.lines);
        }
    }
});
