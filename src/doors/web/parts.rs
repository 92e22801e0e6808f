//! Small pieces that several pages use. Whatever text they are given stays text.

use std::fmt::Display;

use evolve_base::text::{self, pattern};
use maud::{Markup, html};

use crate::change::Status;

#[derive(Clone, Copy)]
pub enum Tone {
    Plain,
    Good,
    Warn,
    Bad,
    Info,
}

pub fn badge(tone: Tone, label: impl Display) -> Markup {
    let class = match tone {
        Tone::Plain => "badge",
        Tone::Good => "badge good",
        Tone::Warn => "badge warn",
        Tone::Bad => "badge bad",
        Tone::Info => "badge info",
    };
    html! { span class=(class) { (label) } }
}

pub fn status_badge(status: Status) -> Markup {
    let tone = match status {
        Status::Pending => Tone::Warn,
        Status::Approved | Status::Trial => Tone::Info,
        Status::Kept => Tone::Good,
        Status::Reverted | Status::Failed => Tone::Bad,
        Status::Rejected | Status::Stale => Tone::Plain,
    };
    badge(tone, status)
}

/// Text with its `code` and **bold** spans set off, and its hidden characters spelled out. No other Markdown counts.
pub fn prose(words: &str) -> Markup {
    let words = text::printable(words);
    let mut shown = 0;
    html! {
        @for found in pattern!(r"`+([^`\n]+)`+|\B\*\*([^*`/\s][^*`\n]*)\*\*\B").captures_iter(&words) {
            (words[std::mem::replace(&mut shown, found.get_match().end())..found.get_match().start()])
            @if let Some(code) = found.get(1) { code { (code.as_str()) } }
            @if let Some(bold) = found.get(2) { strong { (bold.as_str()) } }
        }
        (words[shown..])
    }
}

/// The start of a text as one line, without its first bullet.
pub fn excerpt(words: &str, most: usize) -> Markup {
    let line = text::brief(words, most);
    prose(evolve_entries::markdown::bullet(&line).unwrap_or(&line))
}

/// Text exactly as it is.
pub fn verbatim(words: &str) -> Markup {
    html! { pre { (text::printable(words)) } }
}

pub fn heading(title: &str, under: Markup) -> Markup {
    html! { div.heading { h1.long[title.chars().count() > 90] { (prose(title)) } div.meta { (under) } } }
}

pub fn card(title: &str, body: Markup) -> Markup {
    html! { section.card { h2 { (title) } (body) } }
}

pub fn empty(title: &str, what_to_do: &str) -> Markup {
    html! { div.empty { h2 { (title) } p { (prose(what_to_do)) } } }
}

pub fn stat(label: &str, value: impl Display, note: &str) -> Markup {
    html! { div.stat { span { (label) } b { (value) } small { (note) } } }
}

/// Scrolls sideways by itself, so that the page never has to.
pub fn table(label: &str, columns: &[&str], rows: Markup) -> Markup {
    html! {
        div.scroll tabindex="0" role="region" aria-label=(label) {
            table { thead { tr { @for column in columns { th scope="col" { (column) } } } } tbody { (rows) } }
        }
    }
}

pub fn percent(rate: Option<f64>) -> String {
    rate.map_or("–".into(), |rate| format!("{:.0}%", 100.0 * rate))
}

pub fn score(score: Option<f64>) -> String {
    score.map_or("–".into(), |score| format!("{score:.2}"))
}

pub fn counted<N: Display + PartialEq + From<u8>>(count: N, thing: &str) -> String {
    format!("{count} {thing}{}", if count == 1.into() { "" } else { "s" })
}

/// Links to the pages before and after `page`, counted from 1. `path` ends where another parameter may follow.
pub fn pager(path: &str, page: usize, pages: usize) -> Markup {
    html! {
        @if pages > 1 {
            div.pager {
                @if page > 1 { a.button href={ (path) "page=" (page - 1) } rel="prev" { "Previous" } }
                span { "Page " (page) " of " (pages) }
                @if page < pages { a.button href={ (path) "page=" (page + 1) } rel="next" { "Next" } }
            }
        }
    }
}

/// The wanted page of a long list, its number, and the number of pages.
pub fn page_of<T>(all: &[T], wanted: Option<usize>) -> (&[T], usize, usize) {
    const SIZE: usize = 25;
    let pages = all.len().div_ceil(SIZE).max(1);
    let page = wanted.unwrap_or(1).clamp(1, pages);
    (all.chunks(SIZE).nth(page - 1).unwrap_or_default(), page, pages)
}
