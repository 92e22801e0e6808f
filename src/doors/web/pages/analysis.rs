//! A period's errors and waste, in full.

use evolve_base::text;
use maud::{Markup, html};

use crate::doors::web::chart;
use crate::doors::web::parts::{Tone, badge, card, counted, excerpt};
use crate::observe::analysis::{Analysis, Errors};
use crate::observe::waste::{Repeated, Waste};

/// Rows in one list.
const ROWS: usize = 10;

pub fn section(analysis: &Analysis, prose: &dyn Fn(&str) -> Markup) -> Markup {
    let or_else = |found: Markup, none: &str| {
        if found.0.is_empty() {
            html! { p.quiet { (none) } }
        } else {
            found
        }
    };
    html! {
        h2.part { "Errors" }
        (or_else(errors(&analysis.errors, prose), "No failed call, correction or unfinished session was seen."))
        h2.part { "Waste" }
        (or_else(waste(&analysis.waste), "No slow or needless call was seen."))
    }
}

fn errors(errors: &Errors, prose: &dyn Fn(&str) -> Markup) -> Markup {
    let quotes =
        |title, texts: &[String]| list(title, texts.iter().map(|said| html! { div.grow { (excerpt(said, 300)) } }));
    let patterns = errors.patterns.iter().map(|pattern| {
        html! {
            (badge(Tone::Bad, format!("{}×", pattern.times)))
            div.grow {
                p.mono { (text::printable(&pattern.error)) }
                @if let Some(fix) = &pattern.fix { p.fix { (prose(fix)) } }
                div.meta {
                    span { (text::printable(&pattern.call)) }
                    span { (counted(pattern.sessions, "session")) }
                    @if pattern.repeats > 0 { (badge(Tone::Warn, "seen in an earlier session")) }
                    @if let Some(lesson) = &pattern.lesson { span { (prose(lesson)) } }
                }
            }
        }
    });
    html! {
        (columns([shares("Failures by tool", &errors.by_tool), shares("Failures by kind", &errors.by_kind)]))
        (list("Error patterns, most costly first", patterns))
        (columns([
            repeated("Retried unchanged", &errors.retries),
            repeated("Failures that set off others", &errors.chains),
            quotes("Corrections by the user", &errors.corrections),
            quotes("Unfinished sessions", &errors.unfinished),

        ]))
    }
}

fn waste(waste: &Waste) -> Markup {
    let slow = waste.slowest.iter().filter(|slow| slow.seconds >= 1.0);
    let long = waste.long_sessions.iter().map(|session| {
        html! { div.grow { "A " (session.category) " session took " (session.rounds) " rounds, where " (session.ideal_rounds) " are usual" } }
    });
    columns([
        list("Slowest calls", slow.map(|slow| measured(format!("{:.0} s", slow.seconds), &slow.call))),
        repeated("Files read again unchanged", &waste.rereads),
        repeated("Searches repeated", &waste.repeated_searches),
        repeated("Commands that could be one call", &waste.chains),
        list("Long sessions", long),
    ])
}

fn columns<const N: usize>(cards: [Markup; N]) -> Markup {
    html! { @if cards.iter().any(|card| !card.0.is_empty()) { div.masonry { @for card in &cards { (card) } } } }
}

fn shares(title: &str, all: &[Repeated]) -> Markup {
    let most = all.first().map_or(1, |worst| worst.times) as f64;
    let share = |one: &Repeated| {
        html! { div.grow { (one.what) } div.measure.failures { (chart::bar(one.times as f64 / most)) span { (one.times) } } }
    };
    list(title, all.iter().map(share))
}

fn repeated(title: &str, all: &[Repeated]) -> Markup {
    list(title, all.iter().map(|one| measured(format!("{}×", one.times), &one.what)))
}

fn measured(amount: String, what: &str) -> Markup {
    html! { div.grow.mono { (text::printable(what)) } (badge(Tone::Plain, amount)) }
}

/// Nothing if there are no rows.
fn list(title: &str, rows: impl Iterator<Item = Markup>) -> Markup {
    let rows: Vec<Markup> = rows.collect();
    let (first, rest) = rows.split_at(rows.len().min(ROWS));
    let items = |rows: &[Markup]| html! { ul.rows { @for row in rows { li { (row) } } } };
    html! {
        @if !rows.is_empty() {
            (card(title, html! { (items(first)) @if !rest.is_empty() { details { summary { (rest.len()) " more" } (items(rest)) } } }))
        }
    }
}
