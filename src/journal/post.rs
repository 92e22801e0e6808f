//! What the journal says of one day. By default that is its figures, and the lessons that someone put into words.

use anyhow::Result;
use chrono::NaiveDate;
use evolve_base::clock::Time;
use evolve_base::text;
use evolve_store::Cx;
use evolve_store::memory::{Item, Kind, language, mirror};

use crate::chat::Report;
use crate::observe::Session;
use crate::observe::learning::advice::may_be_told;
use crate::review::{self, Day};

const MOST_DAYS: usize = 366;
/// So many words in a row make a quotation.
const QUOTATION: usize = 6;

pub struct Post {
    pub file: String,
    pub at: Time,
    pub report: Report,
}

/// One for each reviewed day on which something happened.
pub fn all(cx: Cx, details: bool) -> Result<Vec<Post>> {
    mirror::refresh(cx)?;
    let mut posts = Vec::new();
    for date in review::stored_days(cx)?.into_iter().take(MOST_DAYS) {
        if Day::has_records(cx, date)? {
            let report = if details { Some(review::preview(cx, date)?.report) } else { for_anyone(cx, date)? };
            posts.extend(report.map(|report| Post {
                file: format!("{date}-{}.html", cx.ws.id),
                at: cx.ws.start_of(date),
                report,
            }));
        }
    }
    Ok(posts)
}

fn for_anyone(cx: Cx, date: NaiveDate) -> Result<Option<Report>> {
    let (day, lang) = (Day::gather(cx, date)?, language(cx)?);
    let mut private: Vec<String> = day.notes.iter().map(|note| note.content.summary.clone()).collect();
    for session in Session::during(cx, &cx.ws.span_of(date))? {
        private.extend(session.turns(cx.db)?.into_iter().filter(|turn| turn.is_from_user()).map(|turn| turn.text));
    }
    // The learner quotes calls, a model quotes notes, and the rest is other people's.
    let is_written_here = |entry: &&Item| {
        let source = entry.content.source.as_deref().unwrap_or_default();
        entry.kind != Kind::Feature
            && may_be_told(entry)
            && !entry.from_repository
            && !text::among("observed model imported hub", source)
    };
    let point = |entry: &Item| {
        let fix = entry.content.fix().map(|fix| format!("\n→ {}", text::brief(fix, 600))).unwrap_or_default();
        let said = format!("{}{fix}", text::brief(&entry.content.summary, 400));
        (!private.iter().chain(&entry.content.error).any(|source| quotes(&said, source))).then_some(said)
    };
    let lessons: Vec<String> = day.entries.iter().filter(is_written_here).filter_map(point).collect();
    let figures = [
        (day.analysis.sessions, "session", "个会话"),
        (day.analysis.calls, "call", "次调用"),
        (day.analysis.failures, "failure", "次失败"),
        (day.repeated_mistakes(), "repeated mistake", "次重复犯错"),
        (
            day.first_time_entries().count() + day.lessons.sighted.iter().filter(|lesson| lesson.is_new).count(),
            "new lesson",
            "条新经验",
        ),
    ];
    let figures: Vec<String> = figures
        .iter()
        .filter(|figure| figure.0 > 0)
        .map(|(count, english, chinese)| lang.count(*count, english, chinese))
        .collect();
    let mut report =
        Report { title: format!("{} · {date}", cx.ws.name), headline: figures.join(" · "), ..Report::default() };
    report.add(lang.pick("Learned", "所学"), lessons);
    Ok((!figures.is_empty()).then_some(report))
}

/// Whether the text has a run of the source's words, or all of a short source's.
fn quotes(said: &str, source: &str) -> bool {
    let words = |text: &str| -> Vec<String> {
        let spaced: String =
            text.chars().flat_map(|c| if text::is_cjk(c) { vec![' ', c, ' '] } else { vec![c] }).collect();
        spaced.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).map(str::to_lowercase).collect()
    };
    let (said, source) = (words(said), words(source));
    let run = QUOTATION.min(source.len());
    run >= 3 && source.windows(run).any(|part| said.windows(run).any(|own| own == part))
}
