//! Small pieces that several pages use. Whatever text they are given stays text.

use std::fmt::Display;

use evolve_base::text::{self, pattern};
use maud::{Markup, html};

use crate::change::Status;
use crate::observe::learning::episodes::Shown;
use evolve_base::clock::Time;
use evolve_store::config::Language;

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
    marked_up(words, &|plain| html! { (plain) })
}

/// The same, with `show` for each stretch of text.
pub fn marked_up(words: &str, show: &dyn Fn(&str) -> Markup) -> Markup {
    let words = text::printable(words);
    let mut shown = 0;
    html! {
        @for found in pattern!(r"`+([^`\n]+)`+|\B\*\*([^*`/\s][^*`\n]*)\*\*\B").captures_iter(&words) {
            (show(&words[std::mem::replace(&mut shown, found.get_match().end())..found.get_match().start()]))
            @if let Some(code) = found.get(1) { code { (show(code.as_str())) } }
            @if let Some(bold) = found.get(2) { strong { (show(bold.as_str())) } }
        }
        (show(&words[shown..]))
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

/// On a phone each row becomes a block, and its cells show their columns' names.
pub fn table<const N: usize>(label: &str, columns: [&str; N], rows: impl IntoIterator<Item = [Markup; N]>) -> Markup {
    html! {
        table aria-label=(label) {
            thead { tr { @for column in columns { th scope="col" { (column) } } } }
            tbody { @for row in rows { tr { @for (cell, column) in row.iter().zip(columns) { td data-label=(column) { div { (cell) } } } } } }
        }
    }
}

/// A lesson's episodes: the call that failed, its error, and what worked.
pub fn episodes(all: &[Shown], time: impl Fn(Time) -> Markup) -> Markup {
    const FIRST: usize = 3;
    let list = |some: &[Shown]| {
        html! {
            ul.rows { @for episode in some { li { div.grow {
                div.meta { (time(episode.at)) }
                dl.episode { @for (label, words) in episode.lines(Language::En, 400) { dt { (label) } dd { (prose(&words)) } } }
            } } } }
        }
    };
    let (first, rest) = all.split_at(all.len().min(FIRST));
    html! { (list(first)) @if !rest.is_empty() { details { summary { (rest.len()) " more" } (list(rest)) } } }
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
