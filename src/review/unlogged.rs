//! Finds daily notes that read like lessons but have no entry.

use anyhow::Result;
use evolve_base::search_terms;
use evolve_base::text::pattern;
use evolve_store::memory::{Item, Kind};
use evolve_store::{Cx, Filter, keyword};

pub fn unlogged<'a>(cx: Cx, notes: &'a [Item]) -> Result<Vec<&'a Item>> {
    let mut found = Vec::new();
    for note in notes.iter().filter(|note| reads_like_a_lesson(note)) {
        if !is_logged(cx, &note.content.summary)? {
            found.push(note);
        }
    }
    Ok(found)
}

pub fn reads_like_a_lesson(note: &Item) -> bool {
    let cue = pattern!(
        r"(?ix) \b(lessons?|learn(ed|t|ings?)|mistakes?|gotchas?|pitfalls?|root\ cause|turn(s|ed)\ out|next\ time|from\ now\ on|should\ have|forgot
            |workaround|corrected|remember\ to|note\ to\ self|(the\ )?fix\ (was|is)|fixed\ (it\ )?by|(failed|fails|broke)\b.*\b(because|until|since))\b
          | (^|[:;.]\ )(never|always|don't|do\ not)\b
          | 教训|教訓|经验|踩坑|下次|以后要|记得|根因|原因是|纠正|不要再|解决办法|才发现|失败.*因为|因为.*失败"
    );
    cue.is_match(&note.content.summary) || note.content.category.as_deref().is_some_and(|heading| cue.is_match(heading))
}

/// The note names an entry, or an entry holds most of its words.
pub fn is_logged(cx: Cx, note: &str) -> Result<bool> {
    if pattern!(r"\b(LRN|ERR|FEAT)-[0-9]").is_match(note) {
        return Ok(true);
    }
    let words = search_terms::stems(note);
    let entries = Filter { kinds: vec![Kind::Learning, Kind::Error, Kind::Feature], ..Filter::visible(cx)? };
    Ok(keyword::search(cx.db, note, &entries, 3)?.iter().any(|(entry, _)| {
        let said =
            search_terms::stems(&format!("{} {}", entry.content.summary, entry.content.fix().unwrap_or_default()));
        words.intersection(&said).count() * 5 >= words.len() * 3
    }))
}
