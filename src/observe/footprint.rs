//! When a workspace's agents worked, and on which of its files.

use std::collections::HashMap;
use std::ops::Range;
use std::path::Path;

use anyhow::Result;
use evolve_base::clock::Time;
use evolve_learn::ToolKind;
use evolve_store::Cx;
use evolve_store::database::Sql;

pub struct Footprint {
    /// By its path in the project: whether the first call that touched it wrote it whole.
    ///
    /// Files at the top and in hidden folders are left out, since most projects have the same.
    pub files: HashMap<String, bool>,
}

impl Footprint {
    pub fn of(cx: Cx) -> Result<Self> {
        let sql = "SELECT tool, substr(target, length(sessions.folder) + 2), input -> 'content' NOTNULL
            FROM calls JOIN sessions ON sessions.key = session
            WHERE calls.workspace = ? AND outcome = 'ok' AND instr(target, sessions.folder || '/') = 1 ORDER BY at";
        let mut files = HashMap::new();
        for (tool, file, is_whole) in cx.db.rows(sql, [cx.ws.id], |row| <(String, String, bool)>::try_from(row))? {
            if matches!(ToolKind::of(&tool), ToolKind::Read | ToolKind::Write)
                && file.contains('/')
                && !file.starts_with('.')
            {
                files.entry(file).or_insert(is_whole);
            }
        }
        Ok(Self { files })
    }

    pub fn has_a_session_in(cx: Cx, folder: &Path) -> Result<bool> {
        let sql = "SELECT count(*) FROM sessions WHERE workspace = ? AND folder = ?";
        Ok(cx.db.count(sql, (cx.ws.id, folder.to_string_lossy()))? > 0)
    }

    /// From its first call to its last.
    pub fn period(cx: Cx) -> Result<Option<Range<Time>>> {
        let at =
            |end: &str| cx.db.value::<Time>(&format!("SELECT {end}(at) FROM calls WHERE workspace = ?"), [cx.ws.id]);
        Ok(at("min")?.zip(at("max")?).map(|(first, last)| first..last))
    }
}
