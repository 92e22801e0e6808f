//! What the lessons have saved, in words.

use anyhow::Result;
use chrono::TimeDelta;
use evolve_base::clock::Time;
use evolve_store::Cx;
use evolve_store::config::Language;
use evolve_store::memory::{Item, language, mirror};
use evolve_store::workspace::Naming;
use serde::Serialize;

use super::wording::phrase;
use crate::change::follow;
use crate::chat::Report;
use crate::observe::impact::{self, Comparison, Figures, Interval, Saved, Tally, Verdict};
use crate::observe::learning::advice::Advice;

#[derive(Debug, Serialize)]
pub struct Impact {
    pub workspace: String,
    pub days: Option<u32>,
    pub summary: String,
    #[serde(flatten)]
    pub figures: Figures,
    /// The one that has saved most comes first.
    pub lessons: Vec<Lesson>,
    #[serde(skip)]
    pub language: Language,
}

#[derive(Debug, Serialize)]
pub struct Lesson {
    pub id: String,
    pub text: String,
    #[serde(flatten)]
    pub figures: Figures,
}

/// Over the last `days`, or all that is on record. The time before a lesson was told always counts whole.
pub fn of(cx: Cx, days: Option<u32>) -> Result<Impact> {
    mirror::refresh_entries(cx)?;
    let since = days.map_or(Time::UNIX_EPOCH, |days| cx.now() - TimeDelta::days(days.into()));
    let (lang, measured) = (language(cx)?, impact::measure(cx, since, &follow::seen_to(cx, true)?)?);
    let mut lessons = Vec::new();
    for (card, figures) in measured.lessons {
        let advice = Advice::of_card(cx, &card, lang)?;
        let entry = advice.as_ref().and_then(|advice| advice.item).or(card.entry.as_ref().map(|written| written.item));
        let entry = entry.map(|key| Item::by_key(cx.db, key)).transpose()?.filter(|entry| entry.present);
        // A way around a safeguard is not spelled out where an agent may read it.
        let text = advice.as_ref().map_or(card.words(lang).mistake.as_str(), Advice::text).to_owned();
        if advice.is_some() || figures.before_and_since.told.chances > 0 {
            lessons.push(Lesson { id: entry.map_or_else(|| card.name(), |entry| entry.reference), text, figures });
        }
    }
    let worth = |lesson: &Lesson| {
        let best = best(&lesson.figures).1;
        (best.saved.map_or(f64::MIN, |saved| saved.calls.estimate), best.told.chances)
    };
    lessons.sort_by(|a, b| worth(b).partial_cmp(&worth(a)).unwrap_or(std::cmp::Ordering::Equal));
    Ok(Impact {
        workspace: cx.ws.name.clone(),
        days,
        summary: summary(lang, &measured.in_all),
        figures: measured.in_all,
        lessons,
        language: lang,
    })
}

/// `None` until a lesson has been told ahead of a chance to make its mistake.
pub(super) fn weekly_line(cx: Cx, lang: Language) -> Result<Option<String>> {
    let impact = of(cx, None)?;
    let (is_holdout, comparison) = best(&impact.figures);
    let line =
        format!("{} {}\n{}", impact.summary, rates(lang, is_holdout, comparison), Naming::of(cx)?.command("impact"));
    Ok((impact.figures.before_and_since.told.chances > 0).then_some(line))
}

/// The holdout once it says anything, since fading does not fool it. With it, whether it is the holdout.
pub fn best(figures: &Figures) -> (bool, &Comparison) {
    figures
        .holdout
        .as_ref()
        .filter(|holdout| holdout.saved.is_some())
        .map_or((false, &figures.before_and_since), |holdout| (true, holdout))
}

fn summary(lang: Language, figures: &Figures) -> String {
    let (is_holdout, comparison) = best(figures);
    let basis = match is_holdout {
        true => lang.pick("By the holdout", "按对照估计"),
        false => lang.pick("By an estimate", "据估计"),
    };
    let amounts = comparison.saved.map(|saved| amounts(lang, &saved)).unwrap_or_default();
    match comparison.verdict {
        Verdict::TooEarly => lang
            .pick("It is too early to tell what the lessons have saved.", "现在判断经验省下了多少还为时过早。")
            .to_owned(),
        Verdict::Saved => {
            lang.pick(format!("{basis}, the lessons saved {amounts}."), format!("{basis}，经验省下了{amounts}。"))
        }
        Verdict::Unclear => lang.pick(
            format!("No saving is clear yet. {basis} it is {amounts}."),
            format!("还看不出明确的节省。{basis}为{amounts}。"),
        ),
        Verdict::Worse => lang.pick(
            format!("The mistakes are commoner where the lessons were told. {basis} the saving is {amounts}."),
            format!("告知经验后错误反而更多。{basis}，节省为{amounts}。"),
        ),
    }
}

pub fn whole(value: f64) -> String {
    (value.round() as i64).to_string().replace('-', "−")
}

/// As in "12 (3 to 21)".
pub fn interval(lang: Language, Interval { estimate, low, high }: Interval, unit: &str) -> String {
    let [estimate, low, high] = [estimate, low, high].map(whole);
    lang.pick(format!("{estimate}{unit} ({low} to {high})"), format!("{estimate}{unit}（{low} 至 {high}）"))
}

fn amounts(lang: Language, saved: &Saved) -> String {
    let (calls, minutes) = (
        interval(lang, saved.calls, lang.pick(" calls", " 次调用")),
        interval(lang, saved.minutes, lang.pick(" minutes", " 分钟")),
    );
    lang.pick(format!("{calls} and {minutes}"), format!(" {calls}和 {minutes}"))
}

/// As in "3 of 40 (8%)".
pub fn rate(lang: Language, Tally { chances, mistakes }: Tally) -> String {
    let share = (chances > 0).then(|| format!(" ({:.0}%)", 100.0 * f64::from(mistakes) / f64::from(chances)));
    format!("{mistakes}{}{chances}{}", lang.pick(" of ", "/"), share.unwrap_or_default())
}

pub fn rates(lang: Language, is_holdout: bool, comparison: &Comparison) -> String {
    let (untold, told) = (rate(lang, comparison.untold), rate(lang, comparison.told));
    match is_holdout {
        false if comparison.told.chances == 0 => lang.pick(
            format!("Mistakes for each chance: {untold}, and no chance since being told."),
            format!("每次机会的犯错率：{untold}，告知后还没有遇到过。"),
        ),
        true => lang.pick(
            format!("Mistakes for each chance: {untold} held out, {told} briefed."),
            format!("每次机会的犯错率：对照组 {untold}，告知组 {told}。"),
        ),
        false => lang.pick(
            format!("Mistakes for each chance: {untold} before being told, {told} since."),
            format!("每次机会的犯错率：告知前 {untold}，告知后 {told}。"),
        ),
    }
}

impl Impact {
    /// How far the figures can be trusted.
    pub fn caveat(&self) -> &'static str {
        match best(&self.figures).0 {
            true => self.language.pick(
                "Chance decided which contexts were briefed. A range holds the truth nine times in ten.",
                "哪些上下文得到简报是随机决定的。区间有九成把握包含真实值。",
            ),
            false => self.language.pick(
                "Mistakes also fade by themselves, which this estimate counts as saved. `observe.holdout` in config.toml tells the two apart.",
                "错误也会自行减少，这个估计会把它算作节省。在 config.toml 中设置 `observe.holdout` 可以区分两者。",
            ),
        }
    }

    pub fn report(&self) -> Report {
        let lang = self.language;
        let all_rates = |figures: &Figures| {
            let holdout = figures.holdout.iter().map(|holdout| rates(lang, true, holdout));
            std::iter::once(rates(lang, false, &figures.before_and_since)).chain(holdout).collect::<Vec<_>>().join("\n")
        };
        let period = self.days.map(|days| lang.pick(format!(" · last {days} days"), format!(" · 最近 {days} 天")));
        let mut report = Report {
            title: format!("{} · {}{}", lang.pick("Impact", "成效"), self.workspace, period.unwrap_or_default()),
            headline: self.summary.clone(),
            ..Report::default()
        };
        if self.lessons.is_empty() {
            report.footer = lang
                .pick("No lesson has been learned from the agent's calls yet.", "还没有从调用中学到经验。")
                .to_owned();
            return report;
        }
        report.headline += &format!("\n{}", all_rates(&self.figures));
        let point = |Lesson { id, text, figures }: &Lesson| {
            let comparison = best(figures).1;
            let amounts = comparison.saved.map(|saved| amounts(lang, &saved)).unwrap_or_default();
            let saved = match comparison.verdict {
                Verdict::TooEarly => lang.pick("Too early to tell.", "为时过早。").to_owned(),
                Verdict::Saved => {
                    lang.pick(format!("Saved, by an estimate: {amounts}."), format!("估计节省{amounts}。"))
                }
                Verdict::Unclear => {
                    lang.pick(format!("No clear saving: {amounts}."), format!("节省不明确：{amounts}。"))
                }
                Verdict::Worse => lang
                    .pick(
                        "It has not helped: the mistake is commoner where it was told.",
                        "没有起作用：告知后这个错误反而更多。",
                    )
                    .to_owned(),
            };
            format!("{} ({id})\n{}\n{saved}", phrase(text, 160), all_rates(figures))
        };
        report.add(lang.pick("Lessons", "经验"), self.lessons.iter().map(point).collect());
        Report { footer: self.caveat().to_owned(), ..report }
    }
}
