//! Words an analysis: its headline, its findings graded by what they cost, and the figures behind them.

use evolve_base::choice::choice;
use evolve_store::config::Language;
use schemars::JsonSchema;
use serde::Serialize;

use super::wording::phrase;
use crate::chat::Report;
use crate::observe::analysis::{Analysis, Pattern};
use crate::observe::waste::Repeated;

choice!(Grade { High = "high", Medium = "medium", Low = "low" });

/// A minute of waiting costs as much as one wasted call, and a person's correction as much as three.
const SECONDS_A_CALL: f64 = 60.0;
const CALLS_A_CORRECTION: usize = 3;
/// For each grade above low: how many findings can have it, their least cost, and that as a share of the period's calls.
const GRADES: [(Grade, usize, usize, f64); 2] = [(Grade::High, 2, 8, 0.01), (Grade::Medium, 6, 4, 0.003)];

#[derive(Debug, Serialize, JsonSchema)]
pub struct Finding {
    pub grade: Grade,
    /// In wasted calls.
    pub cost: usize,
    pub text: String,
    /// A lesson or an entry has its fix.
    #[serde(skip)]
    pub is_answered: bool,
}

/// Most costly first.
pub fn findings(lang: Language, analysis: &Analysis) -> Vec<Finding> {
    let (errors, waste) = (&analysis.errors, &analysis.waste);
    // A failure costs itself and the attempt after it, and one more if an earlier session had met it.
    let recurring = errors.patterns.iter().filter(|pattern| pattern.times > 1 || pattern.repeats > 0);
    let mut found: Vec<Finding> = recurring
        .map(|pattern| Finding {
            grade: Grade::Low,
            cost: 2 * pattern.times + pattern.repeats,
            text: failure(lang, pattern),
            is_answered: pattern.fix.is_some(),
        })
        .collect();
    let mut costs: Vec<(usize, String)> = Vec::new();
    // A look costs little, and so counts as a part of a call.
    let mut add_sum = |all: &[Repeated], to_a_call: usize, english: &str, chinese: &str| {
        if let Some(worst) = all.first() {
            let total: usize = all.iter().map(|repeated| repeated.times).sum();
            costs.push((
                total.div_ceil(to_a_call),
                lang.pick(
                    format!("{total}× {english}{}{}", if all.len() > 1 { ", most often " } else { ": " }, worst.what),
                    format!("{total} 次{chinese}{}{}", if all.len() > 1 { "，最多的是 " } else { "：" }, worst.what),
                ),
            ));
        }
    };
    add_sum(&errors.retries, 1, "a failing call retried unchanged", "原样重试失败的调用");
    add_sum(&errors.chains, 1, "a failure that followed from another", "由别的失败引起的失败");
    add_sum(&waste.rereads, 4, "a file read again unchanged", "重复读取未改动的文件");
    add_sum(&waste.repeated_searches, 4, "a search repeated", "重复搜索");
    costs.extend(waste.chains.first().map(|chain| {
        (
            chain.times.div_ceil(4),
            lang.pick(
                format!("{}× {}, which could be one call", chain.times, chain.what),
                format!("{} 次 {}，可以合成一次调用", chain.times, chain.what),
            ),
        )
    }));
    let mut add_list = |texts: &[String], each: usize, english: &str, chinese: &str| {
        costs.extend(texts.last().map(|last| {
            (each * texts.len(), format!("{}\n“{}”", lang.count(texts.len(), english, chinese), phrase(last, 110)))
        }));
    };
    add_list(&errors.corrections, CALLS_A_CORRECTION, "user correction", "次用户纠正");
    add_list(&errors.unfinished, CALLS_A_CORRECTION, "unfinished session", "个未完成的会话");
    // A long session may just have had much to do.
    costs.extend(waste.long_sessions.iter().max_by_key(|session| session.rounds).map(|longest| {
        let (count, rounds, ideal) = (waste.long_sessions.len(), longest.rounds, longest.ideal_rounds);
        let english = format!(
            "{}, the longest with {rounds} rounds where {ideal} are usual",
            lang.count(count, "long session", "")
        );
        (count.min(3), lang.pick(english, format!("{count} 个会话偏长，最长的用了 {rounds} 轮，通常是 {ideal} 轮")))
    }));
    let slowest = waste.slowest.first().filter(|slow| slow.seconds >= 2.0 * SECONDS_A_CALL);
    costs.extend(slowest.map(|slow| {
        (
            ((slow.seconds / SECONDS_A_CALL) as usize).min(7),
            format!("{}{} ({:.0} s)", lang.pick("Slowest call: ", "最慢的调用："), slow.call, slow.seconds),
        )
    }));

    found.extend(costs.into_iter().map(|(cost, text)| Finding { grade: Grade::Low, cost, text, is_answered: false }));
    found.sort_by_key(|finding| std::cmp::Reverse(finding.cost));
    for (rank, finding) in found.iter_mut().enumerate() {
        let share = finding.cost as f64 / analysis.calls.max(1) as f64;
        let reached =
            GRADES.iter().find(|(_, most, cost, least)| rank < *most && finding.cost >= *cost && share >= *least);
        finding.grade = reached.map_or(Grade::Low, |(grade, ..)| *grade);
    }
    found
}

/// What went wrong with the model's provider or another service, which the agent could not help.
pub fn outages(lang: Language, analysis: &Analysis) -> Vec<String> {
    let errors = &analysis.errors;
    let of_the_model = errors.api_errors.last().map(|last| {
        format!("{}: “{}”", lang.count(errors.api_errors.len(), "model API error", "次模型 API 错误"), phrase(last, 80))
    });
    let of_a_service =
        |outage: &Pattern| format!("{}× {}: {}", outage.times, phrase(&outage.call, 50), phrase(&outage.error, 80));
    of_the_model.into_iter().chain(errors.outages.iter().map(of_a_service)).collect()
}

pub fn of_a_repeat(lang: Language, repeated: &super::Repeated) -> Finding {
    Finding {
        grade: Grade::High,
        cost: CALLS_A_CORRECTION * repeated.times,
        text: repeated.describe(lang),
        is_answered: false,
    }
}

fn failure(lang: Language, pattern: &Pattern) -> String {
    let Pattern { times, sessions, repeats, call, .. } = pattern;
    let spread = match (*sessions, *repeats) {
        (2.., _) => lang.pick(format!(" in {sessions} sessions"), format!("，{sessions} 个会话")),
        (_, 1..) => lang.pick(", seen in an earlier session too", "，以前的会话也出现过").to_owned(),
        _ => String::new(),
    };
    let fix = pattern.fix.as_ref().map(|fix| format!("\n→ {}", phrase(fix, 200))).unwrap_or_default();
    format!("{times}×{spread}: {call}\n{}{fix}", phrase(&pattern.error, 120))
}

pub fn graded(lang: Language, finding: &Finding) -> String {
    let grade = match finding.grade {
        Grade::High => lang.pick("high", "高"),
        Grade::Medium => lang.pick("medium", "中"),
        Grade::Low => lang.pick("low", "低"),
    };
    format!("[{grade}] {}", finding.text)
}

/// The repeat rate, then sessions, score and calls. Nothing if no session was seen.
pub fn headline(lang: Language, analysis: &Analysis) -> Vec<String> {
    let Some(score) = analysis.mean_score else { return Vec::new() };
    let rates: Vec<String> =
        analysis.repeat_rate.iter().rev().take(4).rev().map(|week| format!("{:.1}", week.per_100_calls)).collect();
    let trend = analysis.earlier_mean_score.map(|earlier| format!(" ({:+.2})", score - earlier)).unwrap_or_default();
    let mut overview = vec![
        lang.count(analysis.sessions, "session", "个会话"),
        format!("{} {score:.2}{trend}", lang.pick("score", "评分")),
        lang.count(analysis.calls, "call", "次调用"),
    ];
    overview.extend(
        analysis
            .success_rate
            .map(|rate| lang.pick(format!("{:.0}% worked", 100.0 * rate), format!("成功率 {:.0}%", 100.0 * rate))),
    );
    let repeat_rate = lang.pick(
        format!("Repeat rate by week: {} per 100 calls", rates.join(" → ")),
        format!("每周重复犯错率：{}（每 100 次调用）", rates.join(" → ")),
    );
    (!rates.is_empty()).then_some(repeat_rate).into_iter().chain([overview.join(" · ")]).collect()
}

pub fn add_error_counts(lang: Language, report: &mut Report, analysis: &Analysis) {
    let tally = |label: &str, all: &[Repeated]| {
        let counts: Vec<String> = all.iter().map(|repeated| format!("{} {}", repeated.what, repeated.times)).collect();
        (!all.is_empty()).then(|| format!("{label}{}", counts.join(", ")))
    };
    let errors = [
        tally(lang.pick("By tool: ", "按工具："), &analysis.errors.by_tool),
        tally(lang.pick("By kind: ", "按类型："), &analysis.errors.by_kind),
    ];
    report.add(lang.pick("Failed calls", "失败的调用"), errors.into_iter().flatten().collect());
}

/// The figures that are too long for a phone.
pub fn add_details(lang: Language, report: &mut Report, analysis: &Analysis) {
    add_error_counts(lang, report, analysis);
    let slow = analysis.waste.slowest.iter().filter(|slow| slow.seconds >= 1.0);
    report.add(
        lang.pick("Slowest calls", "最慢的调用"),
        slow.map(|slow| format!("{:.0} s {}", slow.seconds, slow.call)).collect(),
    );
}
