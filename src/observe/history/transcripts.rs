//! Reads JSONL transcripts: one thread parses while the other stores, many files to a transaction.

use std::path::{Path, PathBuf};
use std::sync::mpsc::{SyncSender, sync_channel};

use anyhow::Result;
use evolve_store::Store;
use indicatif::ProgressBar;

use super::{Destination, EVENTS_A_COMMIT, Position, Reader, Stretch, lines, parse_record};
use crate::observe::Event;

/// What goes into one transaction, and the sources that could not be read any further.
#[derive(Default)]
struct Load {
    stretches: Vec<Stretch>,
    /// Events and stretches.
    size: usize,
    problems: Vec<String>,
    /// Why a source gave nothing, and whether it holds JSON records all the same.
    empty: Vec<(String, bool)>,
}

pub fn read(reader: &mut Reader, paths: &[PathBuf], bar: &ProgressBar) {
    // With no queue between the threads, at most two loads are in memory.
    let (sender, loads) = sync_channel(0);
    let mut parser =
        Parser { store: reader.store, destination: reader.destination.clone(), load: Load::default(), sender };
    std::thread::scope(|scope| {
        scope.spawn(move || {
            for path in paths {
                if let Err(error) = parser.transcript(path) {
                    parser.load.problems.push(format!("cannot read {}: {error:#}", path.display()));
                }
                bar.inc(path.metadata().map_or(0, |metadata| metadata.len()));
            }
            parser.hand_over();
        });
        let mut failed = std::collections::HashSet::new();
        for Load { mut stretches, problems, empty, .. } in loads {
            for (why, has_records) in empty {
                if has_records { &mut reader.totals.without_messages } else { &mut reader.totals.warnings }.push(why);
            }
            reader.totals.problems.extend(problems);
            // A source's position must not move past a stretch that was not stored.
            stretches.retain(|stretch| !failed.contains(&stretch.source));
            if reader.keep(&stretches).is_ok() {
                continue;
            }
            // One bad source must not hold back the others.
            for stretch in stretches {
                if !failed.contains(&stretch.source)
                    && let Err(error) = reader.keep(std::slice::from_ref(&stretch))
                {
                    reader.totals.problems.push(format!("cannot read {}: {error:#}", stretch.source));
                    failed.insert(stretch.source);
                }
            }
        }
    });
}

fn why_nothing(first_line: &str, has_records: bool) -> String {
    match evolve_base::json::parse::<serde::de::IgnoredAny>(first_line) {
        _ if first_line.contains(|c: char| c.is_control() && !c.is_whitespace()) => {
            "it is not UTF-8 text; if it is compressed, unpack it first".into()
        }
        _ if first_line == lines::OVERSIZED => "its first line is longer than 64 MiB".into(),
        _ if first_line == "{" || first_line.starts_with('[') => {
            "it is one JSON document, and a transcript has one JSON object on each line".into()
        }
        Err(error) if !has_records => format!("none of its lines is a JSON object; the first has this fault: {error}"),
        _ => "none of its records is a message of a host that evolve knows".into(),
    }
}

struct Parser<'a> {
    store: &'a Store,
    destination: Destination,
    load: Load,
    sender: SyncSender<Load>,
}

impl Parser<'_> {
    fn transcript(&mut self, path: &Path) -> Result<()> {
        let source = path.to_string_lossy();
        let stored = self.destination.position(&*self.store.connect()?, &source)?;
        let Some((mut lines, mut position)) = lines::resume(path, stored)? else { return Ok(()) };
        if position.thread.session.is_empty() {
            position.thread.session = path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
        }
        let (mut events, mut skipped_lines) = (Vec::new(), 0);
        let mut thread = position.thread.clone();
        let (is_new, mut has_records, mut first_line) = (position.next == 0, false, String::new());
        while let Some(line) = lines.next()? {
            let parsed = parse_record(&line.text, &mut thread, self.store.clock.now());
            has_records |= parsed.is_some();
            if is_new && first_line.is_empty() {
                first_line = evolve_base::text::clip(line.text.trim(), 4_000);
            }
            if parsed.is_none() && !line.complete {
                break;
            }
            let is_full = self.load.size + events.len() >= EVENTS_A_COMMIT;
            if (is_full || thread.session != position.thread.session) && !events.is_empty() {
                self.add(&source, position.clone(), std::mem::take(&mut events), std::mem::take(&mut skipped_lines));
            }
            skipped_lines += u32::from(parsed.is_none() && !line.text.trim().is_empty());
            events.extend(parsed.into_iter().flatten());
            position.next = line.end;
            if position.thread != thread {
                position.thread.clone_from(&thread);
            }
        }
        position.next = lines.end(position.next);
        if thread.host.is_none() && !first_line.is_empty() {
            // In a host's own folder, half a line is usual and a file is named once. Asked again by hand, it is named again.
            let was_named = matches!(self.destination, Destination::Only(_) | Destination::OwnOr(_));
            if was_named || skipped_lines > 0 {
                self.load.empty.push((
                    format!("nothing could be read from {source}: {}", why_nothing(&first_line, has_records)),
                    has_records,
                ));
            }
            position.next *= u64::from(!was_named);
        }
        self.add(&source, position, events, skipped_lines);
        Ok(())
    }

    fn add(&mut self, source: &str, position: Position, events: Vec<Event>, skipped_lines: u32) {
        self.load.size += events.len() + 1;
        self.load.stretches.push(Stretch { skipped_lines, ..Stretch::new(source, position, events) });
        if self.load.size >= EVENTS_A_COMMIT {
            self.hand_over();
        }
    }

    fn hand_over(&mut self) {
        // The receiver is gone only after a panic, which the scope passes on.
        let _ = self.sender.send(std::mem::take(&mut self.load));
    }
}
