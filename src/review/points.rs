//! Words a day point by point. The review lists them all, and the digest picks from them.

use anyhow::Result;
use chrono::TimeDelta;
use evolve_store::Cx;
use evolve_store::config::Language;
use evolve_store::memory::signals::{self, Cluster};
use evolve_store::memory::{Item, Kind, Priority};
use evolve_store::workspace::Naming;

use super::attention::Matter;
use super::day::{Day, PENDING_DAYS, Repeat};
use super::findings::{self, Finding, Grade};
use super::lessons::Sighted;
use super::wording::{at_most, phrase};
use super::{Figures, custody, reflection, unlogged};
use crate::change::{Proposal, Status};
use crate::chat::Report;

/// Old entries can run into the hundreds.
const MOST_OVERDUE: usize = 5;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Topic {
    Urgent,
    SaidTwice,
    Waiting,
    Candidates,
    Doubtful,
    Learned,
    Repeated,
    Changes,
    Findings,
    FailingSkills,
    Outages,
    Reflection,
    Features,
    Notes,
    Gaps,
    Overdue,
    Record,
}

/// Whether a point is worth a place on a phone.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Worth {
    News,
    /// It has been so for a while.
    Weekly,
    /// It has waited for the owner since then.
    Since(evolve_base::clock::Time),
    Detail,
}

#[derive(Debug, Clone)]
pub struct Point {
    pub topic: Topic,
    pub worth: Worth,
    pub text: String,
}

impl Topic {
    pub fn heading(self, lang: Language) -> String {
        let (english, chinese) = match self {
            Self::Urgent => ("Needs attention", "需要注意"),
            Self::SaidTwice => ("Said twice", "说了不止一次"),
            Self::Waiting => ("Waiting for your decision", "等你决定"),
            Self::Candidates => ("Keep as instructions?", "要设为常驻指令吗？"),
            Self::Doubtful => ("Lessons to check", "需要核实的经验"),
            Self::Learned => ("Learned", "今日所学"),
            Self::Repeated => ("Repeated mistakes", "重复犯的错误"),
            Self::Changes => ("Changes", "改动"),
            Self::Findings => ("Findings", "发现"),
            Self::FailingSkills => ("Failing skills", "表现不佳的技能"),
            Self::Outages => ("Outages, not the agent's doing", "外部故障（与智能体无关）"),
            Self::Reflection => ("A model's reflection on the day before", "模型对前一天的反思"),
            Self::Features => ("Feature requests", "功能请求"),
            Self::Notes => ("Notes", "笔记"),
            Self::Gaps => ("Gaps", "遗漏"),
            Self::Overdue => {
                return lang
                    .pick(format!("Pending for over {PENDING_DAYS} days"), format!("超过 {PENDING_DAYS} 天未处理"));
            }
            Self::Record => ("For the record", "备查"),
        };
        lang.pick(english, chinese).to_owned()
    }
}

/// Topic by topic, and in each the most important first. `problems` are files that could not be read.
pub fn of(cx: Cx, lang: Language, day: &Day, found: &[Finding], problems: &[String]) -> Result<Vec<Point>> {
    let words = Words { lang, naming: Naming::of(cx)? };
    let mut points = Vec::new();
    let mut add = |topic, all: Vec<(Worth, String)>| {
        points.extend(all.into_iter().map(|(worth, text)| Point { topic, worth, text }))
    };
    let all = |worth: Worth, texts: Vec<String>| texts.into_iter().map(|text| (worth, text)).collect();
    let matters = |matters: &[Matter]| {
        matters
            .iter()
            .map(|matter| (if matter.is_news { Worth::News } else { Worth::Weekly }, matter.text.clone()))
            .collect()
    };
    let (new, known): (Vec<&Sighted>, Vec<&Sighted>) = day.lessons.sighted.iter().partition(|lesson| lesson.is_new);
    let (wishes, logged): (Vec<&Item>, Vec<&Item>) =
        day.first_time_entries().partition(|entry| entry.kind == Kind::Feature);

    add(Topic::Urgent, all(Worth::News, [custody::urgent(cx, lang, day)?, problems.to_vec()].concat()));
    add(Topic::SaidTwice, all(Worth::News, day.instructions.repeated.iter().map(|said| said.describe(lang)).collect()));
    add(
        Topic::Waiting,
        day.waiting.iter().map(|proposal| (Worth::Since(proposal.changed), decision(proposal))).collect(),
    );
    add(Topic::Candidates, all(Worth::News, day.instructions.candidate_points(lang)));
    add(Topic::Doubtful, matters(&day.doubtful_lessons));
    add(Topic::Learned, all(Worth::News, day.instructions.new_points(lang)));
    add(Topic::Learned, all(Worth::News, new.iter().map(|lesson| words.lesson(lesson)).collect()));
    add(Topic::Learned, all(Worth::News, logged.iter().map(|entry| words.entry(entry)).collect()));
    add(Topic::Repeated, all(Worth::News, day.repeats.iter().map(|repeat| words.repeat(repeat)).collect()));
    add(Topic::Repeated, all(Worth::News, known.iter().map(|lesson| words.lesson(lesson)).collect()));
    add(Topic::Changes, matters(&day.changes));
    let worth_of = |finding: &Finding| {
        if finding.grade == Grade::Low || finding.is_answered { Worth::Detail } else { Worth::News }
    };
    add(Topic::Findings, found.iter().map(|finding| (worth_of(finding), findings::graded(lang, finding))).collect());
    let failed_today = |cluster: &Cluster| day.signals.iter().any(|signal| cluster.signals.contains(&signal.id));
    let failing = |cluster| (if failed_today(cluster) { Worth::News } else { Worth::Detail }, words.failing(cluster));
    add(Topic::FailingSkills, day.failing_skills.iter().map(failing).collect());
    add(Topic::Outages, all(Worth::News, findings::outages(lang, &day.analysis)));
    add(Topic::Reflection, all(Worth::News, reflection::of_last_night(cx, day.date)?));
    add(Topic::Features, all(Worth::News, wishes.iter().map(|entry| words.entry(entry)).collect()));
    let notes = day.notes.iter().filter(|_| day.entries.is_empty()).map(|note| phrase(&note.content.summary, 140));
    add(Topic::Notes, all(Worth::News, notes.collect()));
    add(Topic::Gaps, all(Worth::Detail, words.gaps(cx, day)?));
    let overdue = day.overdue.iter().map(|entry| {
        let days = entry.content.day().map_or(TimeDelta::zero(), |logged| day.date - logged).num_days();
        format!("{} ({}, {days} {})", phrase(&entry.content.summary, 90), words.id(entry), lang.pick("days", "天"))
    });
    add(Topic::Overdue, all(Worth::Detail, at_most(lang, MOST_OVERDUE, overdue, &words.naming.command("list"))));
    add(Topic::Record, all(Worth::News, custody::record(cx, lang, day)?));
    Ok(points)
}

/// Every point under its heading.
pub fn report(cx: Cx, lang: Language, day: &Day, figures: &Figures, points: &[Point]) -> Result<Report> {
    let title = format!("{} · {} · {}", lang.pick("Daily review", "每日复盘"), Naming::of(cx)?.title(cx.ws), day.date);
    let mut headline = findings::headline(lang, &day.analysis);
    let logged = what_was_logged(lang, day, figures).join(" · ");
    headline.extend((!logged.is_empty()).then_some(logged));
    if headline.is_empty() {
        headline.push(lang.pick("Nothing was logged.", "没有任何记录。").to_owned());
    }
    let mut report = Report { title, headline: headline.join("\n"), ..Default::default() };
    for alike in points.chunk_by(|a, b| a.topic == b.topic) {
        report.add(alike[0].topic.heading(lang), alike.iter().map(|point| point.text.clone()).collect());
    }
    Ok(report)
}

pub fn what_was_logged(lang: Language, day: &Day, figures: &Figures) -> Vec<String> {
    let counts = [
        (figures.repeated_mistakes, "repeated mistake", "个重复错误"),
        (figures.errors, "error", "个错误"),
        (figures.learnings, "learning", "条经验"),
        (figures.features, "feature request", "个功能请求"),
        (figures.notes, "note", "条笔记"),
        (figures.signals, "skill use", "次技能使用"),
    ];
    let counts = counts
        .iter()
        .filter(|(count, ..)| *count > 0)
        .map(|(count, english, chinese)| lang.count(*count, english, chinese));
    let passed = signals::pass_rate(&day.signals).map(|rate| 100.0 * rate);
    let passed = passed.map(|rate| lang.pick(format!("{rate:.0}% passed"), format!("通过率 {rate:.0}%")));
    let kept = Some(figures.remembered).filter(|kept| *kept > 0);
    let kept = kept.map(|kept| lang.pick(format!("{kept} kept in long-term memory"), format!("{kept} 条存入长期记忆")));
    counts.chain(passed).chain(kept).collect()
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

struct Words {
    lang: Language,
    naming: Naming,
}

impl Words {
    /// Several entries can carry one id, and then only its ref names this one.
    fn id(&self, entry: &Item) -> String {
        self.naming.id(&entry.reference)
    }

    fn lesson(&self, Sighted { id, text, today, .. }: &Sighted) -> String {
        let times = if *today > 1 { format!("{today}× ") } else { String::new() };
        format!("{times}{} ({})", phrase(text, 220), self.naming.id(id))
    }

    fn repeat(&self, Repeat { latest, times, earlier_fix }: &Repeat) -> String {
        let lang = self.lang;
        let fix = match earlier_fix {
            Some((id, fix)) if *id == latest.reference => format!("→ {}", phrase(fix, 160)),
            Some((id, fix)) => format!("→ {} ({})", phrase(fix, 160), self.naming.id(id)),
            None => lang.pick("No fix is recorded yet.", "还没有记录解决办法。").to_owned(),
        };
        format!("{times}× {} ({})\n{fix}", phrase(&latest.content.summary, 130), self.id(latest))
    }

    fn entry(&self, entry: &Item) -> String {
        let (lang, content, mut marks) = (self.lang, &entry.content, vec![self.id(entry)]);
        if content.rank() >= Priority::High && content.state().is_some_and(|state| !state.is_closed()) {
            marks.push(lang.pick("still open", "未解决").to_owned());
        }
        if content.count() > 1 {
            marks.push(
                lang.pick(format!("topic seen {}×", content.count()), format!("该主题第 {} 次出现", content.count())),
            );
        }
        let fix = content.fix().map(|fix| format!("\n→ {}", phrase(fix, 130)));
        format!("{} ({}){}", phrase(&content.summary, 130), marks.join(", "), fix.unwrap_or_default())
    }

    fn failing(&self, Cluster { skill, count, trouble, feedback, .. }: &Cluster) -> String {
        let (said, trouble) =
            (feedback.first().map(|said| format!("\n“{}”", phrase(said, 120))), signals::in_words(self.lang, trouble));
        let counted = self
            .lang
            .pick(format!("{skill}: {count}× {trouble} in 7 days"), format!("{skill}：7 天内 {count} 次{trouble}"));
        counted + &said.unwrap_or_default()
    }

    fn gaps(&self, cx: Cx, day: &Day) -> Result<Vec<String>> {
        let (lang, mut gaps) = (self.lang, Vec::new());
        if day.had_activity() && day.notes.is_empty() && !day.has_session_records {
            gaps.push(
                lang.pick("The daily file is empty, though there was activity.", "当天有活动，但每日记忆文件是空的。")
                    .to_owned(),
            );
        }
        let lacks_a_fix =
            |entry: &&Item| entry.kind == Kind::Error && entry.content.fix().is_none() && !entry.is_observed();
        let without_fix: Vec<String> =
            day.first_time_entries().filter(lacks_a_fix).map(|entry| self.id(entry)).collect();
        if !without_fix.is_empty() {
            gaps.push(format!("{}{}", lang.pick("No fix recorded: ", "未记录解决办法："), without_fix.join(", ")));
        }
        let lead = lang.pick("Reads like a lesson, but has no entry: ", "像是经验，但没有登记：");
        gaps.extend(
            unlogged(cx, &day.notes)?.iter().map(|note| format!("{lead}{}", phrase(&note.content.summary, 110))),
        );
        Ok(gaps)
    }
}
