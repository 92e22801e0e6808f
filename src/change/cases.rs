//! A skill's own cases, in `cases.toml` beside it, and their run on a language model.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use evolve_base::text;
use evolve_store::config::Model;
use evolve_store::{Cx, files};
use regex::Regex;
use serde::Deserialize;

use super::evaluate::Figures;
use crate::llm::{self, Request};

pub const FILE: &str = "cases.toml";
const INSTRUCTIONS: &str = include_str!("cases.md");

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    #[serde(default)]
    cases: Vec<SkillCase>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SkillCase {
    pub prompt: String,
    #[serde(default)]
    contains: Vec<String>,
    #[serde(default)]
    not_contains: Vec<String>,
    matches: Option<Expression>,
}

#[derive(Deserialize)]
#[serde(try_from = "String")]
struct Expression(Regex);

impl TryFrom<String> for Expression {
    type Error = regex::Error;

    fn try_from(source: String) -> Result<Self, regex::Error> {
        Regex::new(&source).map(Self)
    }
}

/// The cases of the skill with this `SKILL.md`; none if it has no file of them.
pub fn of_skill(skill_file: &Path) -> Result<Vec<SkillCase>> {
    let path = skill_file.with_file_name(FILE);
    let read = || {
        let File { cases } = toml::from_str(&files::lines(&files::read(&path)?).join("\n"))?;
        for (number, case) in (1..).zip(&cases) {
            ensure!(!case.prompt.trim().is_empty(), "case {number} has an empty `prompt`");
            let checks = case.contains.iter().chain(&case.not_contains).map(String::as_str);
            let checks: Vec<&str> = checks.chain(case.matches.iter().map(|pattern| pattern.0.as_str())).collect();
            ensure!(
                !checks.is_empty() && checks.iter().all(|check| !check.trim().is_empty()),
                "case {number} needs `contains`, `not_contains` or `matches`, and none may be empty"
            );
        }
        Ok(cases)
    };
    read().with_context(|| format!("cannot use {}", path.display()))
}

impl SkillCase {
    fn is_passed_by(&self, answer: &str) -> bool {
        let plain = |text: &str| text::one_line(text).to_lowercase();
        let has = |part: &String| plain(answer).contains(&plain(part));
        self.contains.iter().all(has)
            && !self.not_contains.iter().any(has)
            && self.matches.as_ref().is_none_or(|pattern| pattern.0.is_match(answer))
    }
}

/// The share of cases that pass, and the seconds and tokens that one takes.
pub(super) fn run(cx: Cx, model: &Model, cases: &[SkillCase], skill: &[u8]) -> Result<Figures> {
    let instructions = format!("{INSTRUCTIONS}\n{}", files::lines(skill).join("\n"));
    let (mut passed, mut seconds, mut tokens) = (0.0, 0.0, 0.0);
    for case in cases {
        let mut notes = Vec::new();
        let request = Request::whole(model, &instructions, &case.prompt).with_context(|| model.name())?;
        let reply = llm::say(cx, model, request, &mut notes)?.with_context(|| notes.pop().unwrap_or_default())?;
        passed += f64::from(case.is_passed_by(&reply.value));
        seconds += reply.took.as_secs_f64();
        tokens += f64::from(reply.tokens);
    }
    let count = cases.len() as f64;
    Ok(Figures { precision: passed / count, time_s: Some(seconds / count), cost: Some(tokens / count) })
}
