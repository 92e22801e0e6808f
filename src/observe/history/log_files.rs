//! The error lines of plain `*.log` files in a workspace's `memory/`. Each day of a file counts as a session.

use std::path::Path;

use anyhow::Result;
use chrono::NaiveDateTime;
use evolve_base::clock::Time;
use evolve_base::text::{self, pattern};
use evolve_learn::fingerprint;
use evolve_store::Cx;
use evolve_store::database::Sql;
use serde_json::json;

use super::{lines, position, save_position};
use crate::observe::call::LOG_TOOL;
use crate::observe::record::{self, Batch, Totals};
use crate::observe::{Attempt, Event, Finish, What};

pub fn read_log_files(cx: Cx, totals: &mut Totals) {
    // A log that a clone ships is not the owner's history.
    let listed = std::iter::once(&cx.ws.shelf)
        .chain(cx.ws.is_trusted.then_some(&cx.ws.root))
        .flat_map(|base| std::fs::read_dir(base.join("memory")))
        .flatten()
        .flatten()
        .map(|file| file.path());
    for path in listed.filter(|path| {
        path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("log")) && path.is_file()
    }) {
        if let Err(error) = read(cx, &path, totals) {
            totals.problems.push(format!("cannot read {}: {error:#}", path.display()));
        }
    }
}

fn read(cx: Cx, path: &Path, totals: &mut Totals) -> Result<()> {
    let (source, name) = (path.to_string_lossy(), path.file_name().unwrap_or_default().to_string_lossy());
    let Some((mut lines, mut position)) = lines::resume(path, position(cx.db, &source)?)? else { return Ok(()) };
    let mut at = cx.now();
    let mut more = true;
    while more {
        cx.db.atomically(|| {
            for _ in 0..2_000 {
                let Some(line) = lines.next()? else {
                    more = false;
                    break;
                };
                let (start, text) = (
                    std::mem::replace(&mut position.next, line.end),
                    text::clip(line.text.trim_start_matches('\u{feff}').trim(), 2_000),
                );
                at = time_in(cx, &text).unwrap_or(at);
                if !fingerprint::is_error_line(&text) {
                    continue;
                }
                let attempt =
                    Attempt::new(&text::key_of(&[&start.to_string(), &text]), LOG_TOOL, &json!({"path": name}), None);
                let events = vec![Event { at, what: What::Call(attempt, Some(Finish::failed(&text))) }];
                record::record(
                    cx,
                    &Batch {
                        host: None,
                        session: format!("{name} {}", cx.ws.day_of(at)),
                        model: None,
                        live: false,
                        folder: None,
                        agent: None,
                        in_group: false,
                        delivery: None,
                        events,
                    },
                    totals,
                )?;
            }
            save_position(cx.db, &source, &position)
        })?;
    }
    Ok(())
}

/// A time stamp near the line's start. One without an offset is in the workspace's zone.
fn time_in(cx: Cx, line: &str) -> Option<Time> {
    let found = pattern!(r"^.{0,20}?(2[0-9]{3}-[0-9]{2}-[0-9]{2})[T\s]([0-9]{2}:[0-9]{2})(:[0-9]{2})?(?:[.,][0-9]+)?(Z|[+-][0-9]{2}:[0-9]{2})?").captures(line)?;
    let local = format!("{}T{}{}", &found[1], &found[2], found.get(3).map_or(":00", |seconds| seconds.as_str()));
    match found.get(4) {
        Some(offset) => format!("{local}{}", offset.as_str()).parse().ok(),
        None => Some(local.parse::<NaiveDateTime>().ok()?.and_local_timezone(cx.ws.zone).earliest()?.to_utc()),
    }
}
