//! Words a day for a phone: short lines, and what needs the owner first.

use anyhow::Result;
use evolve_base::text;
use evolve_store::Cx;
use evolve_store::config::Language;
use evolve_store::memory::signals::{self, Cluster};
use evolve_store::memory::{Item, Kind, Priority, language};

use super::day::{Day, PENDING_DAYS, Repeat};
use super::findings::{self, Finding};
use super::{Figures, Review, unlogged};
use crate::change::{Proposal, Status};
use crate::chat::Report;

/// Findings that a digest has room for.
pub(super) const FINDINGS: usize = 4;

/// One line that takes about `width` columns. A CJK character takes two.
pub(super) fn phrase(words: &str, width: usize) -> String {
    let items: Vec<&str> = words
        .lines()
        .filter(|line| evolve_entries::markdown::fence(line).is_none())
        .map(|line| evolve_entries::markdown::bullet(line).unwrap_or(line))
        .collect();
    let line = text::one_line(&items.join(" ").replace("**", ""));
    let mut used = 0;
    let fitting = line.chars().take_while(|c| {
        used += if text::is_cjk(*c) { 2 } else { 1 };
        used <= width
    });
    let cut: String = fitting.collect();
    if cut.len() == line.len() {
        return line;
    }
    let at_a_gap = cut.rfind([' ', '，', '；', '。']).filter(|gap| *gap > cut.len() * 3 / 4);
    format!("{}…", cut[..at_a_gap.unwrap_or(cut.len())].trim_end_matches([',', ';', ':']))
}

/// The first `most` points, and how many more there are.
pub(super) fn at_most(lang: Language, most: usize, points: impl IntoIterator<Item = String>) -> Vec<String> {
    let mut points: Vec<String> = points.into_iter().collect();
    if points.len() > most + 1 {
        let more = points.split_off(most).len();
        points.push(lang.pick(format!("and {more} more"), format!("另有 {more} 条")));
    }
    points
}

pub(super) fn counted(lang: Language, count: usize, english: &str, chinese: &str) -> String {
    lang.pick(format!("{count} {english}{}", if count == 1 { "" } else { "s" }), format!("{count} {chinese}"))
}

pub fn report(cx: Cx, day: &Day, figures: &Figures, found: &[Finding], problems: &[String]) -> Result<Report> {
    let lang = language(cx)?;
    let title = format!("{} · {} · {}", lang.pick("Daily review", "每日复盘"), cx.ws.name, day.date);
    let mut report = Report { title, headline: headline(lang, day, figures), sections: Vec::new() };

    let said_again = day.instructions.repeated.iter().map(|repeated| repeated.describe(lang));
    report.add(lang.pick("Said twice", "说了不止一次"), at_most(lang, 3, said_again));
    report.add(
        lang.pick("Repeated mistakes", "重复犯的错误"),
        at_most(lang, 5, day.repeats.iter().map(|repeat| repeated(lang, repeat))),
    );
    let waiting = day.waiting.iter().map(decision);
    report.add(lang.pick("Waiting for your decision", "等你决定"), at_most(lang, 5, waiting));
    report.add(lang.pick("Keep as instructions?", "要设为常驻指令吗？"), day.instructions.candidate_points(lang));
    report.add(lang.pick("New instructions", "新的常驻指令"), day.instructions.new_points(lang));
    report.add(lang.pick("Changes", "改动"), day.changes.clone());
    report.add(
        lang.pick("Findings", "发现"),
        found.iter().take(FINDINGS).map(|finding| findings::graded(lang, finding)).collect(),
    );
    report.add(lang.pick("Lessons to check", "需要核实的经验"), at_most(lang, 3, day.doubtful_lessons.clone()));
    report.add(
        lang.pick("Failing skills", "表现不佳的技能"),
        at_most(lang, 4, day.failing_skills.iter().map(|cluster| failing(lang, cluster))),
    );

    let (wishes, lessons): (Vec<&Item>, Vec<&Item>) =
        day.first_time_entries().partition(|entry| entry.kind == Kind::Feature);
    report.add(
        lang.pick("Learned", "今日所学"),
        at_most(lang, 6, lessons.iter().enumerate().map(|(at, entry)| learned(lang, entry, at < 3))),
    );
    report.add(
        lang.pick("Feature requests", "功能请求"),
        at_most(lang, 2, wishes.iter().map(|entry| learned(lang, entry, false))),
    );
    if day.entries.is_empty() {
        report.add(
            lang.pick("Notes", "笔记"),
            at_most(lang, 3, day.notes.iter().map(|note| phrase(&note.content.summary, 140))),
        );
    }
    report.add(lang.pick("Gaps", "遗漏"), [problems.to_vec(), gaps(cx, lang, day)?].concat());
    let overdue = day.overdue.iter().map(|entry| {
        let days = entry.content.logged.map_or(0, |logged| (day.date - logged).num_days());
        format!("{} ({}, {days} {})", phrase(&entry.content.summary, 90), entry.label(), lang.pick("days", "天"))
    });
    report.add(
        lang.pick(format!("Pending for over {PENDING_DAYS} days"), format!("超过 {PENDING_DAYS} 天未处理")),
        at_most(lang, 2, overdue),
    );
    Ok(report)
}

fn decision(proposal: &Proposal) -> String {
    let (id, title) = (proposal.id(), phrase(&proposal.draft.case.title, 120));
    match (proposal.status, &proposal.history.reason) {
        (Status::Trial, Some(reason)) => {
            format!("{title}\n{}\nevolve keep {id} / evolve rollback {id}", phrase(reason, 160))
        }
        _ => format!("{title}\nevolve approve {id}"),
    }
}

fn headline(lang: Language, day: &Day, figures: &Figures) -> String {
    let counts = [
        (figures.repeated_mistakes, "repeated mistake", "个重复错误"),
        (figures.errors, "error", "个错误"),
        (figures.learnings, "learning", "条经验"),
        (figures.features, "feature request", "个功能请求"),
        (figures.notes, "note", "条笔记"),
        (figures.signals, "skill use", "次技能使用"),
    ];
    let mut parts: Vec<String> =
        counts.iter().filter(|(count, ..)| *count > 0).map(|(count, en, zh)| counted(lang, *count, en, zh)).collect();
    if let Some(rate) = signals::pass_rate(&day.signals) {
        parts.push(lang.pick(format!("{:.0}% passed", 100.0 * rate), format!("通过率 {:.0}%", 100.0 * rate)));
    }
    if figures.remembered > 0 {
        parts.push(lang.pick(
            format!("{} kept in long-term memory", figures.remembered),
            format!("{} 条存入长期记忆", figures.remembered),
        ));
    }
    let mut lines = findings::headline(lang, &day.analysis);
    if !parts.is_empty() || lines.is_empty() {
        lines.push(
            text::non_empty(&parts.join(" · "))
                .unwrap_or_else(|| lang.pick("Nothing was logged.", "没有任何记录。").to_owned()),
        );
    }
    lines.join("\n")
}

fn repeated(lang: Language, Repeat { latest, times, earlier_fix }: &Repeat) -> String {
    let fix = match earlier_fix {
        Some((id, fix)) if id == latest.label() => {
            format!("{}{}", lang.pick("Recorded fix: ", "已记录的做法："), phrase(fix, 180))
        }
        Some((id, fix)) => format!(
            "{}{}",
            lang.pick(format!("Earlier fix ({id}): "), format!("上次的做法（{id}）：")),
            phrase(fix, 180)
        ),
        None => lang.pick("No fix is recorded yet.", "还没有记录解决办法。").to_owned(),
    };
    format!("{times}× {} ({})\n{fix}", phrase(&latest.content.summary, 150), latest.label())
}

fn learned(lang: Language, entry: &Item, with_fix: bool) -> String {
    let content = &entry.content;
    let mut marks = vec![entry.label().to_owned()];
    if content.rank() >= Priority::High && content.state().is_some_and(|state| !state.is_closed()) {
        marks.push(lang.pick("still open", "未解决").to_owned());
    }
    if content.count() > 1 {
        marks.push(
            lang.pick(format!("topic seen {}×", content.count()), format!("该主题第 {} 次出现", content.count())),
        );
    }
    let fix = content.fix().filter(|_| with_fix).map(|fix| format!("\n→ {}", phrase(fix, 160)));
    format!("{} ({}){}", phrase(&content.summary, 150), marks.join(", "), fix.unwrap_or_default())
}

fn failing(lang: Language, cluster: &Cluster) -> String {
    let Cluster { skill, count, trouble, .. } = cluster;
    let said = cluster.feedback.first().map(|feedback| format!("\n“{}”", phrase(feedback, 120))).unwrap_or_default();
    lang.pick(
        format!("{skill}: {count}× {trouble} in 7 days{said}"),
        format!("{skill}：7 天内 {count} 次 {trouble}{said}"),
    )
}

fn gaps(cx: Cx, lang: Language, day: &Day) -> Result<Vec<String>> {
    let mut gaps = Vec::new();
    if day.had_activity() && day.notes.is_empty() && !day.has_session_records {
        gaps.push(
            lang.pick("The daily file is empty, though there was activity.", "当天有活动，但每日记忆文件是空的。")
                .to_owned(),
        );
    }
    let without_fix: Vec<&str> = day
        .first_time_entries()
        .filter(|entry| entry.kind == Kind::Error && entry.content.fix().is_none() && !entry.is_observed())
        .map(Item::label)
        .collect();
    if !without_fix.is_empty() {
        gaps.push(format!(
            "{}{}",
            lang.pick("No fix recorded: ", "未记录解决办法："),
            phrase(&without_fix.join(", "), 90)
        ));
    }
    for note in unlogged(cx, &day.notes)?.iter().take(2) {
        gaps.push(format!(
            "{}{}",
            lang.pick("Reads like a lesson, but has no entry: ", "像是经验，但没有登记："),
            phrase(&note.content.summary, 110)
        ));
    }
    Ok(gaps)
}

/// One report for several days: the latest with news in full, and the others in a few lines each.
pub fn catch_up(cx: Cx, mut reviews: Vec<Review>) -> Result<Option<Report>> {
    let latest = reviews
        .iter()
        .rposition(|review| review.day.had_activity())
        .or_else(|| reviews.iter().rposition(|review| review.day.has_news()));
    let Some(latest) = latest else { return Ok(None) };
    let mut report = reviews.remove(latest).digest;
    let lang = language(cx)?;
    let earlier = reviews.iter().rev().filter(|review| review.day.had_activity()).map(|review| {
        let main = review.day.repeats.first().map(|repeat| &repeat.latest).or(review.day.entries.first());
        let main = main.map(|entry| format!("\n{}", phrase(&entry.content.summary, 120))).unwrap_or_default();
        format!("{}: {}{main}", review.day.date, review.digest.headline.lines().next_back().unwrap_or_default())
    });
    report.add(
        lang.pick("Earlier days, each reviewed in its daily file", "更早的日子（复盘已写入各自的每日文件）"),
        at_most(lang, 7, earlier),
    );
    Ok(Some(report))
}
