//! Picks from a review what fits a phone's screen, and what the agent is to read in its daily file.

use anyhow::Result;
use chrono::{NaiveDate, TimeDelta};
use evolve_base::clock::Time;
use evolve_store::Cx;
use evolve_store::config::Language;
use evolve_store::database::Sql;
use evolve_store::memory::language;
use evolve_store::workspace::Naming;
use serde::{Deserialize, Serialize};

use super::points::{self, Point, Topic, Worth};
use super::wording::phrase;
use super::{Review, impact};
use crate::chat::Report;

/// About a phone's screen: so many lines of so many columns for the points, beside their headings.
const SCREEN: (usize, usize) = (24, 45);
const WEEK: TimeDelta = TimeDelta::days(7);
/// A proposal that has waited this long is no longer a reason to write on an idle day.
const LONGEST_NAGGING: TimeDelta = TimeDelta::days(30);

/// The parts of a digest: the heading in each language, its topics, and how many points it takes at most.
const PARTS: [([&str; 2], &[Topic], usize); 8] = [
    (
        ["Needs you", "需要你处理"],
        &[Topic::Urgent, Topic::SaidTwice, Topic::Waiting, Topic::Candidates, Topic::Doubtful],
        3,
    ),
    (["Learned", "今日所学"], &[Topic::Learned, Topic::Features], 3),
    (["Repeated mistakes", "重复犯的错误"], &[Topic::Repeated], 2),
    (["Changes", "改动"], &[Topic::Changes], 2),
    (["Cost most", "代价最大"], &[Topic::FailingSkills, Topic::Findings], 2),
    (["A model's reflection on the day before", "模型对前一天的反思"], &[Topic::Reflection], 1),
    (["Outages, not the agent's doing", "外部故障（与智能体无关）"], &[Topic::Outages], 1),
    (["Notes", "笔记"], &[Topic::Notes], 2),
];

/// What the scheduled digests have told the owner so far.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Told {
    until: Option<Time>,
    reminded: Option<NaiveDate>,
    impact: Option<NaiveDate>,
}

impl Told {
    fn load(cx: Cx) -> Result<Self> {
        Ok(cx
            .db
            .setting(&format!("digest.{}", cx.ws.id))?
            .map(|told| serde_json::from_str(&told))
            .transpose()?
            .unwrap_or_default())
    }

    /// Together with the digest that it belongs to.
    pub fn save(&self, cx: Cx) -> Result<()> {
        cx.db.set_setting(&format!("digest.{}", cx.ws.id), &serde_json::to_string(self)?)
    }
}

/// The digest that someone has asked for. It leaves nothing out for having been said before.
pub fn on_request(cx: Cx, review: &Review) -> Result<Report> {
    let news: Vec<&Point> = review.points.iter().filter(|point| point.worth != Worth::Detail).collect();
    for_a_phone(cx, review, &news, Vec::new())
}

/// One digest for the days that were reviewed, if there is anything to say: the latest busy day, and the others in a line each.
pub fn scheduled(cx: Cx, reviews: &[Review]) -> Result<Option<(Report, Told)>> {
    let Some(last) = reviews.last() else { return Ok(None) };
    let (lang, mut told, today) = (language(cx)?, Told::load(cx)?, last.day.date);
    let busy = reviews.iter().rfind(|review| review.was_busy());
    let main = busy.unwrap_or(last);
    // What needs the owner is as it stands now, whichever day is shown.
    let is_a_state =
        |point: &&Point| matches!(point.topic, Topic::Urgent | Topic::Waiting | Topic::Changes | Topic::Record);
    let earlier_changes = reviews.iter().rev().skip(1).flat_map(|review| &review.points);
    let earlier_changes = earlier_changes.filter(|point| point.topic == Topic::Changes && point.worth == Worth::News);
    let all: Vec<&Point> = last
        .points
        .iter()
        .filter(is_a_state)
        .chain(earlier_changes)
        .chain(main.points.iter().filter(|point| !is_a_state(point)))
        .collect();

    let end = cx.now().min(cx.ws.span_of(today).end);
    let is_new = |point: &Point| match point.worth {
        Worth::Since(since) => Some(since) > told.until,
        worth => worth == Worth::News,
    };
    let is_old = |point: &Point| match point.worth {
        Worth::Since(since) => !is_new(point) && today - cx.ws.day_of(since) >= WEEK,
        worth => worth == Worth::Weekly,
    };
    let is_due = |last: Option<NaiveDate>| last.is_none_or(|last| today - last >= WEEK);
    let reminds = is_due(told.reminded) && all.iter().any(|point| is_old(point));
    let shown: Vec<&Point> = all.into_iter().filter(|point| is_new(point) || (reminds && is_old(point))).collect();
    let is_a_reason = |point: &&Point| match (point.topic, point.worth) {
        (_, Worth::Since(since)) => is_new(point) || end - since <= LONGEST_NAGGING,
        (topic, worth) => {
            (topic == Topic::Changes && worth == Worth::News) || (topic == Topic::Urgent && !last.day.lost.is_empty())
        }
    };
    if busy.is_none() && !shown.iter().any(is_a_reason) {
        return Ok(None);
    }

    let mut extras = Vec::new();
    if busy.is_some()
        && is_due(told.impact)
        && let Some(line) = impact::weekly_line(cx, lang)?
    {
        extras.push((lang.pick("What the lessons have saved", "经验带来的节省"), vec![line]));
        told.impact = Some(today);
    }
    let gist = |review: &Review| {
        let main = review.points.iter().find(|point| matches!(point.topic, Topic::Learned | Topic::Repeated));
        main.map_or_else(|| figures(lang, review), |point| phrase(&point.text, 70))
    };
    let others = reviews.iter().rev().filter(|review| review.was_busy() && review.day.date != main.day.date);
    let others: Vec<String> = others.map(|review| format!("{}: {}", review.day.date, gist(review))).collect();
    extras
        .push((lang.pick("Earlier days", "更早的日子"), super::wording::at_most(lang, 3, others, "evolve dashboard")));
    told.reminded = if reminds { Some(today) } else { told.reminded };
    told.until = told.until.max(Some(end));
    Ok(Some((for_a_phone(cx, main, &shown, extras)?, told)))
}

fn for_a_phone(cx: Cx, review: &Review, points: &[&Point], extras: Vec<(&str, Vec<String>)>) -> Result<Report> {
    let lang = language(cx)?;
    let of = |topics: &[Topic]| -> Vec<&Point> {
        topics.iter().flat_map(|topic| points.iter().copied().filter(move |point| point.topic == *topic)).collect()
    };
    let offered: Vec<Vec<&Point>> = PARTS.iter().map(|(_, topics, _)| of(topics)).collect();
    let mut taken: Vec<Vec<String>> = vec![Vec::new(); PARTS.len()];
    let mut room = SCREEN.0.saturating_sub(extras.iter().flat_map(|(_, texts)| texts).map(|text| height(text)).sum());
    // Each part gets its first point before any gets a second. What stops evolve is never left out, and neither is a part's lead.
    for rank in 0..offered.iter().map(Vec::len).max().unwrap_or(0) {
        for (at, point) in offered.iter().enumerate().filter_map(|(at, own)| Some((at, own.get(rank)?))) {
            let fits = rank < PARTS[at].2 && taken[at].len() == rank && height(&point.text) <= room;
            if fits || point.topic == Topic::Urgent || (rank == 0 && at < 4) {
                room = room.saturating_sub(height(&point.text));
                taken[at].push(point.text.clone());
            }
        }
    }
    let mut digest =
        Report { title: review.report.title.clone(), headline: figures(lang, review), ..Report::default() };
    for ((([english, chinese], ..), mut texts), offered) in PARTS.iter().zip(taken).zip(&offered) {
        let more = offered.len() - texts.len();
        if more > 0 && !texts.is_empty() {
            texts.push(lang.pick(format!("and {more} more"), format!("另有 {more} 条")));
        }
        digest.add(lang.pick(*english, chinese), texts);
    }
    extras.into_iter().for_each(|(heading, texts)| digest.add(heading, texts));
    let typed = cx.store.config().telegram.approvals.then(|| format!("/review {}", review.day.date));
    let whole = format!("{}{}", lang.pick("All of it: ", "完整复盘："), typed.unwrap_or(opening_command(cx, review)?));
    let record = of(&[Topic::Record]).into_iter().map(|point| point.text.clone());
    digest.footer = std::iter::once(whole).chain(record).collect::<Vec<_>>().join("\n");
    Ok(digest)
}

/// The agent reads this, so it has the day's lessons and nothing that is the owner's to decide.
pub fn for_the_daily_file(cx: Cx, review: &Review) -> Result<Report> {
    const MOST: usize = 3;
    let lang = language(cx)?;
    let mut block = Report { title: review.report.title.clone(), headline: figures(lang, review), ..Report::default() };
    for topic in [Topic::Repeated, Topic::Learned] {
        let own = review.points.iter().filter(|point| point.topic == topic).map(|point| phrase(&point.text, 300));
        block.add(topic.heading(lang), super::wording::at_most(lang, MOST, own, &opening_command(cx, review)?));
    }
    Ok(block)
}

fn opening_command(cx: Cx, review: &Review) -> Result<String> {
    Ok(Naming::of(cx)?.command(&format!("review --date {}", review.day.date)))
}

/// The day in one line.
fn figures(lang: Language, review: &Review) -> String {
    let analysis = &review.day.analysis;
    let mut parts = points::what_was_logged(lang, &review.day, &review.figures);
    if analysis.sessions > 0 {
        parts.truncate(usize::from(review.figures.repeated_mistakes > 0));
        parts.splice(
            ..0,
            [lang.count(analysis.sessions, "session", "个会话"), lang.count(analysis.calls, "call", "次调用")],
        );
    }
    parts.truncate(3);
    if parts.is_empty() {
        lang.pick("Nothing was logged.", "没有任何记录。").to_owned()
    } else {
        parts.join(" · ")
    }
}

/// In lines on a phone.
fn height(text: &str) -> usize {
    let columns = |line: &str| line.chars().map(|c| if evolve_base::text::is_cjk(c) { 2 } else { 1 }).sum::<usize>();
    text.lines().map(|line| columns(line).div_ceil(SCREEN.1).max(1)).sum()
}
