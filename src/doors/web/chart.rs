//! Charts as inline SVG. They are laid out in percent, so their text keeps its size at any width.

use std::ops::RangeInclusive;

use chrono::NaiveDate;
use maud::{Markup, html};

use super::parts::{counted, percent, score};
use crate::app::browse::glance::Trends;

struct Point {
    date: NaiveDate,
    value: f64,
    /// What it was measured on.
    basis: String,
}

struct Series {
    title: &'static str,
    step: &'static str,
    unit: &'static str,
    class: &'static str,
    /// The top of the scale, which starts at zero.
    top: f64,
    show: fn(f64) -> String,
    points: Vec<Point>,
}

pub fn trends(Trends { weeks, days }: &Trends) -> Markup {
    let repeats = weeks.iter().map(|week| Point {
        date: week.monday,
        value: week.per_100_calls,
        basis: format!("{} in {}", counted(week.repeats, "repeat"), counted(week.calls, "call")),
    });
    let quality = days.iter().filter_map(|day| {
        Some(Point { date: day.date, value: day.mean_score?, basis: counted(day.sessions, "session") })
    });
    let success = days.iter().filter_map(|day| {
        Some(Point { date: day.date, value: day.success_rate()?, basis: counted(day.worked + day.failed, "call") })
    });
    let all = [
        Series {
            title: "Repeat rate",
            step: "week",
            unit: "old errors per 100 calls",
            class: "repeats",
            top: 2.0 * (weeks.iter().map(|week| week.per_100_calls).fold(1.0, f64::max) / 2.0).ceil(),
            show: |rate| format!("{rate:.1}"),
            points: repeats.collect(),
        },
        Series {
            title: "Session quality",
            step: "day",
            unit: "mean score",
            class: "quality",
            top: 1.0,
            show: |mean| score(Some(mean)),
            points: quality.collect(),
        },
        Series {
            title: "Tool success",
            step: "day",
            unit: "of calls worked",
            class: "success",
            top: 1.0,
            show: |rate| percent(Some(rate)),
            points: success.collect(),
        },
    ];
    html! { div.charts { @for series in &all { (series.card()) } } }
}

impl Series {
    fn card(&self) -> Markup {
        html! {
            section class={ "card chart " (self.class) } {
                h2 { (self.title) small { "by active " (self.step) } }
                p.figure { b { (self.points.last().map_or("–".into(), |last| (self.show)(last.value))) } small { (self.unit) ", latest " (self.step) } }
                @if let (Some(first), Some(last)) = (self.points.first(), self.points.last()) {
                    div.plot {
                        div.scale aria-hidden="true" { @for share in [1.0, 0.5, 0.0] { span { ((self.show)(share * self.top)) } } }
                        (self.line())
                        div.span aria-hidden="true" { span { (first.date) } @if last.date != first.date { span { (last.date) } } }
                    }
                }
            }
        }
    }

    fn line(&self) -> Markup {
        let steps = self.points.len() - 1;
        let place = |(at, point): (usize, &Point)| {
            (if steps == 0 { 50.0 } else { 100.0 * at as f64 / steps as f64 }, 100.0 - 100.0 * point.value / self.top)
        };
        let places: Vec<(f64, f64)> = self.points.iter().enumerate().map(place).collect();
        let path: String = places.iter().map(|(x, y)| format!("{x:.1},{y:.1} ")).collect();
        let said = |point: &Point| format!("{}: {} ({})", point.date, (self.show)(point.value), point.basis);
        html! {
            svg role="img" aria-label={ (self.title) ". " (self.points.iter().map(said).collect::<Vec<_>>().join("; ")) } {
                @for y in ["0%", "50%", "100%"] { line.rule x1="0" x2="100%" y1=(y) y2=(y) {} }
                @if steps > 0 {
                    svg viewBox="0 0 100 100" preserveAspectRatio="none" {
                        polygon points={ "0,100 " (path) "100,100" } {}
                        polyline points=(path) {}
                    }
                }
                @for (point, (x, y)) in self.points.iter().zip(&places) {
                    circle cx=(format!("{x:.1}%")) cy=(format!("{y:.1}%")) r="3" { title { (said(point)) } }
                }
            }
        }
    }
}

/// A share from 0 to 1.
pub fn bar(share: f64) -> Markup {
    html! { svg.bar aria-hidden="true" { rect.track width="100%" height="100%" rx="4" {} rect width=(length(share)) height="100%" rx="4" {} } }
}

/// A measured rate as a dot, on the band in which the true one plausibly lies.
pub fn band(rate: Option<f64>, plausible: &RangeInclusive<f64>) -> Markup {
    html! {
        svg.band aria-hidden="true" {
            line.rule x1="0" x2="100%" y1="50%" y2="50%" {}
            @for x in ["0%", "50%", "100%"] { line.rule x1=(x) x2=(x) y1="0" y2="100%" {} }
            rect x=(length(*plausible.start())) width=(length(plausible.end() - plausible.start())) y="20%" height="60%" rx="6" {}
            @if let Some(rate) = rate { circle cx=(length(rate)) cy="50%" r="5" {} }
        }
    }
}

fn length(share: f64) -> String {
    format!("{:.1}%", 100.0 * share)
}
