//! The stored report of a day's reflection, and how it is worded. `reflect` writes it.

use anyhow::Result;
use chrono::{NaiveDate, TimeDelta};
use evolve_store::Cx;
use evolve_store::config::Language;
use evolve_store::database::{Json, Sql};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::wording::phrase;
use super::{Day, findings};
use crate::chat::Report;

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Reflection {
    pub date: NaiveDate,
    /// The model that made the claims. `None` if there are none.
    pub model: Option<String>,
    pub error_causes: Vec<Claim>,
    pub waste_causes: Vec<Claim>,
    pub worst_patterns: Vec<Claim>,
    pub recommendations: Vec<Claim>,
    /// The plain analysis, which needs no model.
    pub findings: Vec<String>,
    pub proposals: Vec<String>,
    pub lessons: Vec<String>,
    pub dropped: Vec<Dropped>,
    /// Each failed attempt, and why a step was left out.
    pub notes: Vec<String>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[schemars(deny_unknown_fields)]
pub struct Claim {
    pub text: String,
    pub evidence: Vec<String>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Dropped {
    pub what: String,
    pub why: String,
}

impl Reflection {
    pub fn plain(lang: Language, day: &Day) -> Self {
        let findings = findings::findings(lang, &day.analysis);
        let findings = findings.iter().map(|finding| findings::graded(lang, finding)).collect();
        Self { date: day.date, findings, ..Self::default() }
    }

    pub fn has_claims(&self) -> bool {
        self.claims(Language::En).iter().any(|(_, claims)| !claims.is_empty())
    }

    /// The plain analysis never replaces a model's report.
    pub fn store(&self, cx: Cx) -> Result<()> {
        let sql = "INSERT INTO reflections VALUES (?1, ?2, ?3)
                   ON CONFLICT DO UPDATE SET report = ?3 WHERE ?3 ->> 'model' IS NOT NULL OR report ->> 'model' IS NULL";
        cx.db.run(sql, (cx.ws.id, self.date, Json(self))).map(drop)
    }

    pub fn stored(cx: Cx, date: NaiveDate) -> Result<Option<Self>> {
        let found = cx.db.value("SELECT report FROM reflections WHERE workspace = ? AND day = ?", (cx.ws.id, date))?;
        Ok(found.map(|Json(reflection)| reflection))
    }

    pub fn report(&self, lang: Language, workspace: &str) -> Report {
        let (proposals, lessons, dropped) = (self.proposals.len(), self.lessons.len(), self.dropped.len());
        let mut report = Report {
            title: format!("{} · {workspace} · {}", lang.pick("Reflection", "深度反思"), self.date),
            headline: lang.pick(
                format!("Proposals: {proposals} · Lessons: {lessons} · Dropped: {dropped}"),
                format!("提案：{proposals} · 经验：{lessons} · 已丢弃：{dropped}"),
            ),
            ..Default::default()
        };
        self.add_claims(lang, &mut report);
        if self.model.is_none() {
            report.add(lang.pick("Findings", "发现"), self.findings.clone());
        }
        report.add(
            lang.pick("Proposed", "新提案"),
            self.proposals.iter().map(|id| format!("evolve show {id}")).collect(),
        );
        report.add(lang.pick("Model-written lessons", "模型写下的经验"), self.lessons.clone());
        let dropped = self.dropped.iter().map(|Dropped { what, why }| format!("{what}: {why}"));
        report.add(lang.pick("Dropped", "已丢弃"), dropped.collect());
        report.add(lang.pick("Notes", "说明"), self.notes.clone());
        report
    }

    fn claims(&self, lang: Language) -> [(&'static str, &[Claim]); 4] {
        [
            (lang.pick("Root causes of errors", "错误的根因"), &self.error_causes),
            (lang.pick("Root causes of waste", "浪费的根因"), &self.waste_causes),
            (lang.pick("Worst patterns", "最差的模式"), &self.worst_patterns),
            (lang.pick("Recommendations", "建议"), &self.recommendations),
        ]
    }

    pub(super) fn add_claims(&self, lang: Language, report: &mut Report) {
        let Some(model) = &self.model else { return };
        for (heading, claims) in self.claims(lang) {
            let points = claims.iter().map(|claim| format!("{} ({})", claim.text, claim.evidence.join(", ")));
            report.add(lang.pick(format!("{heading}, by {model}"), format!("{heading}（{model}）")), points.collect());
        }
    }
}

/// The night's reflection comes after a day's digest, so the next digest tells of it.
pub(super) fn of_last_night(cx: Cx, date: NaiveDate) -> Result<Vec<String>> {
    let Some(night) = Reflection::stored(cx, date - TimeDelta::days(1))? else { return Ok(Vec::new()) };
    Ok(match night.model {
        Some(_) => night.recommendations.iter().take(3).map(|claim| phrase(&claim.text, 200)).collect(),
        // Only a failed attempt makes a second note, and the owner should hear that a model is down.
        None if night.notes.len() > 1 => night.notes.iter().take(2).map(|note| phrase(note, 160)).collect(),
        None => Vec::new(),
    })
}
