//! Entries, daily files and reviews as documents with addresses.

use std::path::Path;

use anyhow::Result;
use evolve_base::text;
use evolve_learn::redact;
use evolve_store::memory::{Item, daily, entry, mirror, vetting};
use evolve_store::{Cx, files};

use crate::review;

/// Each address pattern, with its name.
pub const TEMPLATES: [(&str, &str); 3] = [
    ("evolve://entries/{id}", "entry"),
    ("evolve://daily/{date}", "daily file"),
    ("evolve://reviews/{date}", "review"),
];

pub struct Resource {
    pub uri: String,
    pub name: String,
}

pub fn list(cx: Cx) -> Result<Vec<Resource>> {
    mirror::refresh_entries(cx)?;
    let mut days: Vec<_> = mirror::daily_files(cx).iter().rev().filter_map(|path| daily::day_of_file(path)).collect();
    days.dedup();
    let entries = Item::entries(cx)?.into_iter().filter(|item| !item.is_suspect()).map(|item| {
        (
            "entries",
            item.reference.clone(),
            format!("{} {}", item.label(), item.attributed(text::brief(&item.content.summary, 80))),
        )
    });
    let days = days.into_iter().map(|day| ("daily", day.to_string(), format!("Notes of {day}")));
    let reviews =
        review::stored_days(cx)?.into_iter().map(|day| ("reviews", day.to_string(), format!("Review of {day}")));
    Ok(entries
        .chain(days)
        .chain(reviews)
        .map(|(shelf, key, name)| Resource { uri: format!("evolve://{shelf}/{key}"), name })
        .collect())
}

/// The document's Markdown, or `None` if the address names nothing.
pub fn read(cx: Cx, uri: &str) -> Result<Option<String>> {
    let Some((shelf, key)) = uri.strip_prefix("evolve://").and_then(|rest| rest.split_once('/')) else {
        return Ok(None);
    };
    let parts = match (shelf, key.parse()) {
        ("entries", _) => {
            mirror::refresh(cx)?;
            let mut texts = Vec::new();
            for item in Item::named(cx, key)?.iter().filter(|item| !item.is_suspect()) {
                // The file may hold more than was parsed.
                let is_sound = |text: &String| !item.from_repository || vetting::attack_in(text).is_none();
                texts.extend(Some(as_written(cx, item)?).filter(is_sound));
            }
            texts
        }
        ("daily", Ok(day)) => {
            let paths = mirror::daily_files(cx).into_iter().filter(|path| daily::day_of_file(path) == Some(day));
            paths.map(|path| daily_text(cx, &path)).collect::<Result<_>>()?
        }
        ("reviews", Ok(day)) => Vec::from_iter(review::stored(cx, day)?),
        _ => Vec::new(),
    };
    Ok((!parts.is_empty()).then(|| parts.join("\n\n")))
}

/// A file with conflict markers or a repository's text is given note by note.
fn daily_text(cx: Cx, path: &Path) -> Result<String> {
    if (cx.ws.is_trusted || path.starts_with(&cx.ws.shelf)) && !mirror::is_conflicted(path) {
        return Ok(redact::mask(&files::lines(&files::read(path)?).join("\n")));
    }
    mirror::refresh(cx)?;
    let notes = Item::in_file(cx, path)?;
    Ok(notes
        .iter()
        .filter(|note| !note.is_suspect())
        .map(|note| format!("- {}\n", note.attributed(note.content.summary.clone())))
        .collect())
}

/// An entry as it stands in its file, or the text of a note or a memory.
pub fn as_written(cx: Cx, item: &Item) -> Result<String> {
    if let Some(path) = item.file.as_deref().map(Path::new).filter(|_| item.kind.is_entry()) {
        let lines = files::lines(&files::read(path)?);
        if let Some(found) = mirror::locate(cx, item, &entry::places(path, &lines))? {
            return Ok(item.attributed(redact::mask(&found.text(&lines))));
        }
    }
    Ok(item.attributed(item.content.details.clone().unwrap_or_else(|| item.content.summary.clone())))
}
