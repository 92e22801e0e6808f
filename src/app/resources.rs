//! Entries, daily files and reviews as documents with addresses.

use std::path::Path;

use anyhow::Result;

use crate::env::Cx;
use crate::memory::{Item, daily, entry, mirror};
use crate::{files, redact, review, text};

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
    let entries = Item::entries(cx)?.into_iter().map(|item| {
        ("entries", item.reference.clone(), format!("{} {}", item.label(), text::brief(&item.content.summary, 80)))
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
            Item::named(cx, key)?.iter().map(|item| as_written(cx, item)).collect::<Result<_>>()?
        }
        ("daily", Ok(day)) => {
            let paths = mirror::daily_files(cx).into_iter().filter(|path| daily::day_of_file(path) == Some(day));
            paths.map(|path| Ok(redact::mask(&files::lines(&files::read(&path)?).join("\n")))).collect::<Result<_>>()?
        }
        ("reviews", Ok(day)) => Vec::from_iter(review::stored(cx, day)?),
        _ => Vec::new(),
    };
    Ok((!parts.is_empty()).then(|| parts.join("\n\n")))
}

/// An entry as it stands in its file, or the text of a note or a memory.
pub fn as_written(cx: Cx, item: &Item) -> Result<String> {
    if let Some(path) = item.file.as_deref().map(Path::new).filter(|_| item.kind.is_entry()) {
        let lines = files::lines(&files::read(path)?);
        if let Some(found) = mirror::locate(cx, item, &entry::places(path, &lines))? {
            return Ok(redact::mask(&lines[found.lines.clone()].join("\n")));
        }
    }
    Ok(item.content.details.clone().unwrap_or_else(|| item.content.summary.clone()))
}
