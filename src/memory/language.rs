//! The language in which a workspace is written to.

use anyhow::Result;

use crate::config::Language;
use crate::env::Cx;
use crate::store::Sql;

/// The configured language, else that of most recent entries.
pub fn language(cx: Cx) -> Result<Language> {
    if let Some(language) = cx.ws.language {
        return Ok(language);
    }
    let sql = "SELECT content ->> 'summary' FROM items WHERE workspace = ? AND present AND content ->> 'source' IS NOT 'observed' AND content ->> 'source' IS NOT 'session' ORDER BY kind IN ('note', 'memory'), day DESC LIMIT 40";
    let summaries: Vec<String> = cx.db.column(sql, [cx.ws.id])?;
    // Japanese has Han characters too, but hardly a sentence without kana.
    let is_chinese = |summary: &&String| {
        summary.matches(|c| matches!(c, '\u{4e00}'..='\u{9fff}')).count() > 3
            && !summary.contains(|c| matches!(c, '\u{3040}'..='\u{30ff}'))
    };
    let chinese = summaries.iter().filter(is_chinese).count();
    Ok(if chinese * 2 > summaries.len() { Language::Zh } else { Language::En })
}
