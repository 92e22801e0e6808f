//! The language in which a workspace is written to.

use anyhow::Result;

use crate::config::Language;
use crate::env::Cx;
use crate::store::Sql;
use crate::text;

/// The configured language, else that of most recent entries.
pub fn language(cx: Cx) -> Result<Language> {
    if let Some(language) = cx.ws.language {
        return Ok(language);
    }
    let sql = "SELECT content ->> 'summary' FROM items WHERE workspace = ? AND present AND content ->> 'source' IS NOT 'observed' AND content ->> 'source' IS NOT 'session' ORDER BY kind IN ('note', 'memory'), day DESC LIMIT 40";
    let summaries: Vec<String> = cx.db.column(sql, [cx.ws.id])?;
    let chinese = summaries.iter().filter(|summary| summary.chars().filter(|c| text::is_cjk(*c)).count() > 3).count();
    Ok(if chinese * 2 > summaries.len() { Language::Zh } else { Language::En })
}
