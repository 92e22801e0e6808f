//! The second step: patches, skills, rules and memories from the recommendations. Each is a proposal like any other.

use anyhow::{Context, Result, bail, ensure};
use evolve_base::text;
use evolve_learn::{guard, redact};
use evolve_store::Cx;
use evolve_store::config::{Language, Task};
use evolve_store::ledger::Door;
use evolve_store::limits::{self, LINE, NAME};
use evolve_store::memory::{Item, language};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::records;
use super::sieve::{self, Sieve, cites};
use crate::change::propose::{self, Checked, Promotion};
use crate::change::rule::{Action, Operator, Rule, Test};
use crate::change::skill::{self, Reach};
use crate::change::strategy::Mix;
use crate::change::{Case, Proposal};
use crate::llm::{self, Prompt, Unchecked};
use crate::review::Day;
use crate::review::reflection::{Claim, Reflection};

/// The owner has to read each one.
const MOST_PROPOSALS: usize = 5;
const SKILL_CHARS: usize = 20_000;

#[derive(Deserialize, JsonSchema)]
#[schemars(deny_unknown_fields)]
pub struct Drafts {
    patches: Vec<Unchecked<Patch>>,
    skills: Vec<Unchecked<NewSkill>>,
    rules: Vec<Unchecked<NewRule>>,
    memories: Vec<Unchecked<NewMemory>>,
}

#[derive(Deserialize, JsonSchema)]
#[schemars(deny_unknown_fields)]
struct Patch {
    skill: String,
    old_string: String,
    new_string: String,
    rationale: String,
    evidence: Vec<String>,
}

#[derive(Deserialize, JsonSchema)]
#[schemars(deny_unknown_fields)]
struct NewSkill {
    name: String,
    description: String,
    instructions: String,
    rationale: String,
    evidence: Vec<String>,
}

#[derive(Deserialize, JsonSchema)]
#[schemars(deny_unknown_fields)]
struct NewRule {
    action: Action,
    tool: String,
    pattern: String,
    message: String,
    rationale: String,
    evidence: Vec<String>,
}

#[derive(Deserialize, JsonSchema)]
#[schemars(deny_unknown_fields)]
struct NewMemory {
    text: String,
    rationale: String,
    evidence: Vec<String>,
}

cites!(Patch, NewSkill, NewRule, NewMemory);

/// A change that has passed its checks, and what it is about.
struct Drafted {
    change: Checked,
    title: String,
    /// The skill, or the kind of change.
    target: String,
}

pub fn prompt(cx: Cx, lang: Language, day: &Day, troubles: Vec<Value>, advice: &[Claim]) -> Result<Prompt<Drafts>> {
    let [turned_down, proposed] = records::proposals(cx)?;
    let mut records = records::in_turns(vec![turned_down, records::skills(cx, day)?, troubles, proposed]);
    records.extend(records::notes(cx, &day.notes)?);
    let advice =
        advice.iter().map(|claim| json!({"kind": "recommendation", "ids": claim.evidence, "text": claim.text}));
    let instructions = super::instructions(include_str!("prompts/draft.md"), lang);
    Ok(Prompt::new(Task::Draft, instructions, records).carrying(advice.collect()))
}

pub fn propose(cx: Cx, door: Door, prompt: &Prompt<Drafts>, reflection: &mut Reflection) -> Result<()> {
    let Some(answer) = llm::ask(cx, prompt, &mut reflection.notes)? else { return Ok(()) };
    let (lang, model) = (language(cx)?, &answer.model);
    let mut submit = |Drafted { change, title, target }, rationale: &str, mut evidence: Vec<String>| {
        ensure!(reflection.proposals.len() < MOST_PROPOSALS, "a reflection makes {MOST_PROPOSALS} proposals at most");
        evidence.sort();
        // Asked again, a model words the same change differently.
        let topic = format!("reflect {target} {}", evidence.join(" "));
        if let Some(earlier) = Proposal::about(cx, &topic)? {
            bail!("{} was drafted from the same evidence, and is {}", earlier.id(), earlier.status);
        }
        let risk = lang.pick(
            format!("A model ({model}) wrote this from excerpts of transcripts, which can mislead it."),
            format!("由模型（{model}）根据会话摘录起草，摘录内容可能误导模型。"),
        );
        let case = Case {
            title: text::brief(&title, 120),
            rationale: sieve::words("rationale", rationale, LINE)?,
            evidence,
            risk: Some(risk),
            topic: Some(topic),
            ..Case::default()
        };
        Mix::now(cx)?.admit(cx, door, change.change(), &case)?;
        reflection.proposals.push(propose::submit(cx, door, change, case)?.id());
        Ok(())
    };
    let (mut sieve, drafts) = (Sieve::new(&answer.records, &mut reflection.dropped), answer.value);
    sieve.keep("patch", drafts.patches, |it| submit(it.check(cx)?, &it.rationale, it.evidence));
    sieve.keep("skill", drafts.skills, |it| submit(it.check(cx)?, &it.rationale, it.evidence));
    sieve.keep("rule", drafts.rules, |it| submit(it.check(cx)?, &it.rationale, it.evidence));
    sieve.keep("memory", drafts.memories, |it| submit(it.check(cx)?, &it.rationale, it.evidence));
    Ok(())
}

impl Patch {
    fn check(&self, cx: Cx) -> Result<Drafted> {
        let name = sieve::line("skill", &self.skill, NAME)?;
        ensure!(!self.old_string.is_empty(), "`old_string` is empty");
        limits::check("old_string", &self.old_string, SKILL_CHARS)?;
        // Its white space is part of a patch, so the checked copy, which is trimmed, is not the one that is used.
        if !self.new_string.trim().is_empty() {
            sieve::words("new_string", &self.new_string, SKILL_CHARS)?;
        }
        let new = redact::mask(&self.new_string);
        new.lines().filter(|line| !self.old_string.contains(line)).try_for_each(sieve::check_advice)?;
        Ok(Drafted {
            change: propose::skill_change(cx, Reach::Everywhere, &name, &self.old_string, &new)?,
            title: format!("{name}: {}", sieve::line("rationale", &self.rationale, LINE)?),
            target: format!("{name} {}", &text::key_of(&[&self.old_string])[..8]),
        })
    }
}

impl NewSkill {
    fn check(&self, cx: Cx) -> Result<Drafted> {
        let name = sieve::line("name", &self.name, NAME)?;
        ensure!(skill::find(cx, &name, Reach::Everywhere)?.is_none(), "the skill {name} exists");
        let description = sieve::line("description", &self.description, LINE)?;
        let instructions = sieve::words("instructions", &self.instructions, SKILL_CHARS)?;
        sieve::check_advice(&format!("{description}\n{instructions}"))?;
        // The front matter is ours, so that a model cannot grant its skill any tools.
        let front_matter = serde_yaml_ng::to_string(&json!({"name": name, "description": description}))?;
        let content = format!("---\n{front_matter}---\n\n{instructions}\n");
        Ok(Drafted {
            change: propose::skill_change(cx, Reach::Everywhere, &name, "", &content)?,
            title: format!("{name}: {description}"),
            target: "new skill".into(),
        })
    }
}

impl NewRule {
    fn check(&self, cx: Cx) -> Result<Drafted> {
        limits::check("pattern", &self.pattern, 1_000)?;
        ensure!(redact::mask(&self.pattern) == self.pattern, "`pattern` contains a secret");
        let rule = Rule {
            action: self.action,
            tool: limits::name("tool", Some(&self.tool))?,
            test: text::non_empty(&self.pattern).map(|pattern| Test {
                field: None,
                operator: Operator::RegexMatch,
                pattern,
            }),
            ..Rule::hint(sieve::line("message", &self.message, 1_000)?)
        };
        // A rule that stops a bypass has to name it.
        if self.action == Action::Hint || !guard::bypasses(&self.pattern) {
            sieve::check_advice(&rule.message)?;
        }
        let change = propose::rule(cx, rule.clone())?;
        let (backtest, _) = crate::change::backtest::replay(cx, &rule)?;
        ensure!(
            rule.is_standing() || backtest.failures_matched + backtest.successes_matched > 0,
            "it matches no recorded call"
        );
        Ok(Drafted { change, title: format!("{}: {}", rule.action, rule.message), target: "rule".into() })
    }
}

impl NewMemory {
    fn check(&self, cx: Cx) -> Result<Drafted> {
        let text = sieve::line("text", &self.text, 200)?;
        sieve::check_advice(&text)?;
        let source = self.evidence.iter().find_map(|id| Item::only(cx, "evidence", id).ok());
        let mut source = source.context("a memory must cite a lesson or a note")?;
        source.content.summary.clone_from(&text);
        Ok(Drafted {
            change: propose::promotion(cx, &source, None, Promotion::Memory)?,
            title: text,
            target: "memory".into(),
        })
    }
}
