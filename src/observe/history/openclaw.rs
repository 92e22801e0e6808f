//! OpenClaw's events as rows of `transcript_events`. No other table of its database is read.

use std::io::Read;
use std::path::Path;

use anyhow::Result;
use rusqlite::Connection;

use super::{Position, ROWS_A_COMMIT, Reader, parse_record};
use crate::store::Sql;

const EVENT_BYTES: u64 = 64 << 20;

pub(super) fn read_database(reader: &mut Reader, theirs: &Connection, path: &Path) -> Result<()> {
    let sessions =
        theirs.rows("SELECT session_id, max(seq) FROM transcript_events GROUP BY session_id", [], |row| {
            Ok((row.get::<_, String>(0)?, row.get::<_, i64>(1)?))
        })?;
    for (session, last) in sessions {
        let source = format!("{}#{session}", path.display());
        let mut position: Position = reader.destination.position(reader.db, &source)?;
        while (position.next as i64) <= last {
            let sql = "SELECT seq, event_json, event_zstd FROM transcript_events WHERE session_id = ? AND seq >= ? ORDER BY seq LIMIT ?";
            let rows = theirs.rows(sql, (&session, position.next as i64, ROWS_A_COMMIT), |row| {
                Ok((row.get::<_, i64>(0)?, row.get::<_, Option<String>>(1)?, row.get::<_, Option<Vec<u8>>>(2)?))
            })?;
            position.next = rows.last().map_or(last, |(seq, ..)| *seq) as u64 + 1;
            let mut events = Vec::new();
            for (_, json, compressed) in rows {
                let parsed = json
                    .or_else(|| decompress(&compressed?))
                    .and_then(|json| parse_record(&json, &mut position.thread, reader.env.clock.now()));
                reader.totals.skipped_lines += u32::from(parsed.is_none());
                events.extend(parsed.into_iter().flatten());
            }
            position.thread.session.clone_from(&session);
            reader.commit(&source, &position, events)?;
        }
    }
    Ok(())
}

fn decompress(bytes: &[u8]) -> Option<String> {
    std::io::read_to_string(zstd::Decoder::new(bytes).ok()?.take(EVENT_BYTES)).ok()
}
