//! The language in which a workspace is written to.

use anyhow::Result;

use crate::Cx;
use crate::config::Language;
use crate::database::Sql;

/// The configured language, else that of most recent entries.
pub fn language(cx: Cx) -> Result<Language> {
    if let Some(language) = cx.ws.language {
        return Ok(language);
    }
    // A hook asks, so only the newest few of each kind are looked at.
    let sql = "SELECT summary FROM (SELECT content ->> 'summary' AS summary, content ->> 'source' AS source FROM items
            WHERE workspace = ? AND kind = ? AND present ORDER BY day DESC LIMIT 24) WHERE source IS NOT 'observed' AND source IS NOT 'session'";
    let mut summaries: Vec<String> = Vec::new();
    for kinds in [["learning", "error", "feature"].as_slice(), &["note", "memory"]] {
        if summaries.len() < 24 {
            kinds.iter().try_for_each(|kind| {
                cx.db.column(sql, (cx.ws.id, kind)).map(|more| summaries.extend::<Vec<String>>(more))
            })?;
        }
    }
    // Japanese has Han characters too, but hardly a sentence without kana.
    let is_chinese = |summary: &&String| {
        summary.matches(|c| matches!(c, '\u{4e00}'..='\u{9fff}')).count() > 3
            && !summary.contains(|c| matches!(c, '\u{3040}'..='\u{30ff}'))
    };
    let chinese = summaries.iter().filter(is_chinese).count();
    Ok(if chinese * 2 > summaries.len() { Language::Zh } else { Language::En })
}
