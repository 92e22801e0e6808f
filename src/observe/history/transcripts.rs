//! Reads JSONL transcripts: one thread parses while the other stores, many files to a transaction.

use std::path::{Path, PathBuf};
use std::sync::mpsc::{SyncSender, sync_channel};

use anyhow::Result;
use indicatif::ProgressBar;

use super::{Destination, EVENTS_A_COMMIT, Position, Reader, Stretch, lines, parse_record};
use crate::env::Env;
use crate::observe::Event;

/// What goes into one transaction, and the sources that could not be read any further.
#[derive(Default)]
struct Load {
    stretches: Vec<Stretch>,
    /// Events and stretches.
    size: usize,
    problems: Vec<String>,
}

pub fn read(reader: &mut Reader, paths: &[PathBuf], bar: &ProgressBar) {
    // With no queue between the threads, at most two loads are in memory.
    let (sender, loads) = sync_channel(0);
    let mut parser = Parser { env: reader.env, destination: reader.destination.clone(), load: Load::default(), sender };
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
        for Load { mut stretches, problems, .. } in loads {
            reader.totals.problems.extend(problems);
            // A source's position must not move past a stretch that was not stored.
            stretches.retain(|stretch| !failed.contains(&stretch.source));
            if reader.store(&stretches).is_ok() {
                continue;
            }
            // One bad source must not hold back the others.
            for stretch in stretches {
                if !failed.contains(&stretch.source)
                    && let Err(error) = reader.store(std::slice::from_ref(&stretch))
                {
                    reader.totals.problems.push(format!("cannot read {}: {error:#}", stretch.source));
                    failed.insert(stretch.source);
                }
            }
        }
    });
}

struct Parser<'a> {
    env: &'a Env,
    destination: Destination,
    load: Load,
    sender: SyncSender<Load>,
}

impl Parser<'_> {
    fn transcript(&mut self, path: &Path) -> Result<()> {
        let source = path.to_string_lossy();
        let stored = self.destination.position(&*self.env.store.connect()?, &source)?;
        let Some((mut lines, mut position)) = lines::resume(path, stored)? else { return Ok(()) };
        if position.thread.session.is_empty() {
            position.thread.session = path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
        }
        let (mut events, mut skipped_lines) = (Vec::new(), 0);
        let mut thread = position.thread.clone();
        while let Some(line) = lines.next()? {
            let parsed = parse_record(&line.text, &mut thread, self.env.clock.now());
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
