//! Seeded mutation fuzzing of the parsers that read other programs' output. `EVOLVE_FUZZ_SECONDS` makes it long.

use std::path::Path;
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::{Duration, Instant};

use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use serde_json::Value;

use crate::memory::daily;
use crate::memory::entry::{self, Amendment};
use crate::{files, hook, observe};

const SHORT_RUN: usize = 1_500;
const HANG: Duration = Duration::from_secs(60);
const PIECES: [&str; 40] = [
    "\n",
    "\r\n",
    "\r",
    "\0",
    " ",
    "\u{a0}",
    "\u{feff}",
    "中",
    "：",
    "🆕",
    "İ",
    "## ",
    "###### ",
    "- ",
    "1. ",
    "**",
    "|",
    "---",
    "```",
    "~~~",
    "<!--",
    "-->",
    "\\",
    "[LRN-20260101-001]",
    "2026-02-30",
    "**Status**:",
    "### Metadata\n",
    "- Recurrence-Count: 99999999999",
    "\"",
    "'",
    "\x1b[31m",
    "Exit code 1\n",
    "Error: ",
    "No such file or directory",
    "command not found: ",
    "<evolve-recall>",
    "<command-name>",
    "<a_b>",
    "password=",
    " && ",
];

fn mutate_bytes(rng: &mut StdRng, bytes: &mut Vec<u8>) {
    let at = rng.random_range(0..=bytes.len());
    let span = at..rng.random_range(at..=bytes.len().min(at + 40));
    let new = match rng.random_range(0..6) {
        0 => Vec::new(),
        1 => vec![rng.random()],
        2 => bytes[span.clone()].repeat(rng.random_range(2..60)),
        3 => bytes[rng.random_range(0..=bytes.len())..].iter().copied().take(80).collect(),
        _ => [PIECES.choose(rng).copied().unwrap_or_default().as_bytes(), &bytes[span.clone()]].concat(),
    };
    bytes.splice(span, new);
}

/// Changes one value somewhere inside, so that most inputs get past the JSON parser.
fn mutate_json(rng: &mut StdRng, value: &mut Value) {
    let children: Vec<&mut Value> = match value {
        Value::Object(fields) if rng.random_bool(0.95) => fields.values_mut().collect(),
        Value::Array(items) if rng.random_bool(0.95) => items.iter_mut().collect(),
        Value::String(text) if rng.random_bool(0.85) => {
            let mut bytes = std::mem::take(text).into_bytes();
            mutate_bytes(rng, &mut bytes);
            return *text = String::from_utf8_lossy(&bytes).into_owned();
        }
        other => {
            return *other = serde_json::json!([null, true, -1, 1e300, i64::MAX, "", [], {}, [[null]]])
                [rng.random_range(0..9)]
            .clone();
        }
    };
    let chosen = rng.random_range(0..children.len().max(1));
    children.into_iter().skip(chosen).take(1).for_each(|child| mutate_json(rng, child));
}

fn mutate(rng: &mut StdRng, seed: &[u8]) -> Vec<u8> {
    let mut bytes = seed.to_vec();
    for _ in 0..rng.random_range(1..7) {
        match serde_json::from_slice::<Value>(&bytes).ok().filter(|_| rng.random_bool(0.97)) {
            Some(mut value) => {
                mutate_json(rng, &mut value);
                bytes = value.to_string().into_bytes();
            }
            None => mutate_bytes(rng, &mut bytes),
        }
    }
    bytes
}

/// `parse` says whether the input still meant something, so that a fuzzer that reaches nothing fails.
fn fuzz(name: &str, seeds: Vec<Vec<u8>>, parse: fn(&[u8]) -> bool) {
    let length =
        std::env::var("EVOLVE_FUZZ_SECONDS").ok().and_then(|seconds| seconds.parse().ok()).map(Duration::from_secs);
    let (starting, started) = channel();
    let worker = std::thread::spawn(move || {
        let (mut rng, start) = (StdRng::seed_from_u64(11), Instant::now());
        let (mut runs, mut understood) = (0, 0);
        while length.map_or(runs < SHORT_RUN, |length| start.elapsed() < length) {
            let input = seeds.choose(&mut rng).cloned().map(|seed| mutate(&mut rng, &seed)).unwrap_or_default();
            let _ = starting.send(input.clone());
            understood += usize::from(parse(&input));
            runs += 1;
        }
        (runs, understood)
    });
    let mut last = Vec::new();
    let end = loop {
        match started.recv_timeout(HANG) {
            Ok(input) => last = input,
            Err(end) => break end,
        }
    };
    assert_eq!(end, RecvTimeoutError::Disconnected, "{name} hangs on {}", last.escape_ascii());
    let (runs, understood) = worker.join().unwrap_or_else(|_| panic!("{name} panics on {}", last.escape_ascii()));
    println!("{name}: {runs} inputs, {understood} understood");
    assert!(understood * 4 > runs);
}

fn files_in(folder: &str) -> Vec<Vec<u8>> {
    let found = walkdir::WalkDir::new(Path::new(env!("CARGO_MANIFEST_DIR")).join(folder))
        .sort_by_file_name()
        .into_iter()
        .flatten();
    found.filter_map(|file| std::fs::read(file.path()).ok()).collect()
}

fn lines_in(folder: &str) -> Vec<Vec<u8>> {
    files_in(folder).iter().flat_map(|file| files::lines(file)).map(String::into_bytes).collect()
}

#[test]
fn entries_and_notes() {
    fuzz("entries", files_in("tests/data/forms"), |bytes| {
        let lines = files::lines(bytes);
        daily::parse(Path::new("2026-01-01.md"), &lines);
        let found = entry::parse(Path::new("ERRORS.md"), &lines, |_| true);
        let word = || Some("resolved".to_owned());
        let amendment = Amendment {
            status: word(),
            recurrence_count: Some(2),
            see_also: word(),
            resolved: word(),
            note: word(),
            summary: word(),
            action: word(),
            ..Amendment::default()
        };
        found.last().map(|entry| amendment.apply(bytes, entry.lines.clone())).is_some()
    });
}

#[test]
fn transcripts() {
    fuzz("transcripts", lines_in("tests/data/fuzz/transcripts"), |bytes| {
        observe::history::has_events(&String::from_utf8_lossy(bytes))
    });
}

#[test]
fn hook_events() {
    fuzz("hooks", [lines_in("tests/data/hooks"), lines_in("tests/data/fuzz/hooks")].concat(), hook::is_understood);
}
