//! What a gene and a capsule say, the checks that they pass before they are stored, and the change that a gene makes.

use std::fmt;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use evolve_base::text::{self, pattern};
use evolve_learn::redact;
use evolve_store::limits::{self, LINE, LIST, NAME, TEXT};
use evolve_store::{Cx, files};
use serde::{Deserialize, Serialize};

use super::trouble::Sign;
use crate::change::propose::{self, Checked};
use crate::change::rule::{Action, Requirement, Rule, Test};
use crate::change::skill::{self, Reach};
use crate::change::strategy::Purpose;
use crate::change::{instructions, rule_sets, span, validate};
use crate::observe::{Category, Host};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Gene {
    pub id: String,
    /// The title of its proposals.
    pub name: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
    pub version: String,
    pub category: Purpose,
    pub signals: Vec<String>,
    pub mutation: Mutation,
    /// Command lines.
    #[serde(default)]
    pub validation: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub forbidden_paths: Vec<String>,
}

/// A change template. `{{signal}}` and `{{skill}}` in it are filled in; a tool's output never is.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case", deny_unknown_fields)]
pub enum Mutation {
    Hint {
        template: String,
    },
    Rule {
        template: String,
        action: Action,
        tool: Option<String>,
        test: Option<Test>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        replacement: Option<String>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        requirement: Option<Requirement>,
        host: Option<Host>,
        model: Option<String>,
        task_category: Option<Category>,
    },
    Instruction {
        template: String,
    },
    /// Without `skill`, of the one that the matching signals are about. Without `old_string`, at its end.
    Patch {
        template: String,
        skill: Option<String>,
        old_string: Option<String>,
    },
    Create {
        template: String,
        skill: String,
    },
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Capsule {
    pub id: String,
    pub name: String,
    /// Their ids, in the order in which they are applied.
    pub genes: Vec<String>,
    /// What it answers beside its genes' signals.
    pub signals: Vec<String>,
    pub conditions: Conditions,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Conditions {
    pub min_failure_streak: u32,
    pub environment: Option<String>,
}

impl Gene {
    /// The gene with its texts masked, or why it could never be used.
    pub fn checked(mut self) -> Result<Self> {
        check_id(&self.id)?;
        self.name = text::one_line(&limits::required("name", &self.name, NAME)?);
        self.description = limits::optional("description", self.description.as_deref(), LINE)?;
        self.version = text::one_line(&limits::required("version", &self.version, NAME)?);
        self.forbidden_paths = limits::names("forbidden_paths", &self.forbidden_paths)?;
        self.signals = checked_signals(&self.signals)?;
        ensure!(!self.signals.is_empty(), "`signals` is empty, so the gene would never be chosen");
        self.commands()?;
        let whole = serde_json::to_string(&(&self.mutation, &self.validation))?;
        let texts = [self.mutation.template(), &whole];
        ensure!(texts.iter().all(|text| redact::mask(text) == **text), "it contains a secret, which is never stored");
        let (template, rule) = (self.mutation.template(), self.mutation.rule(""));
        limits::check("mutation", &whole, TEXT)?;
        limits::check("mutation.template", template, if rule.is_some() { LINE } else { TEXT })?;
        let deletes = matches!(self.mutation, Mutation::Patch { old_string: Some(_), .. });
        ensure!(deletes || !template.trim().is_empty(), "`mutation.template` is empty");
        rule.iter().try_for_each(Rule::check)?;
        if let Mutation::Create { skill, template } = &self.mutation {
            skill::check_new(skill, &fill(template, "a signal", Some(skill))).context("`mutation.template`")?;
        }
        Ok(self)
    }

    /// Fails if its validation could not run under the present configuration.
    pub fn check_allowed(&self, cx: Cx) -> Result<()> {
        validate::check_allowed(cx, &self.commands()?)
    }

    pub(super) fn commands(&self) -> Result<Vec<Vec<String>>> {
        ensure!(self.validation.len() <= 10, "`validation` has more than 10 commands");
        self.validation.iter().map(|line| validate::parse(line)).collect()
    }

    /// Whether it patches whichever skill is in trouble.
    pub(super) fn follows_the_skill(&self) -> bool {
        matches!(self.mutation, Mutation::Patch { skill: None, .. })
    }

    /// `signal` is the gene's own signal that matched, and `troubled` the skill that the evidence is about.
    pub(super) fn change(&self, cx: Cx, signal: &str, troubled: Option<&str>) -> Result<Checked> {
        self.check_allowed(cx)?;
        let text = |skill: Option<&str>| fill(self.mutation.template(), signal, skill);
        if let Some(rule) = self.mutation.rule(&text(troubled)) {
            self.check_path(cx, &rule_sets::list_path(cx))?;
            return propose::rule(cx, rule);
        }
        match &self.mutation {
            Mutation::Create { skill, .. } => {
                ensure!(skill::find(cx, skill, Reach::Everywhere)?.is_none(), "the skill {skill} exists already");
                self.check_path(cx, &skill::place_for(cx, skill, skill::Reach::Everywhere)?)?;
                propose::skill_change(cx, Reach::Workspace, skill, "", &text(Some(skill)))
            }
            Mutation::Patch { skill, old_string, .. } => {
                let name = skill.as_deref().or(troubled).context("the evidence is about no skill")?;
                let (name, path) =
                    skill::find(cx, name, Reach::Everywhere)?.with_context(|| format!("there is no skill {name}"))?;
                self.check_path(cx, &path)?;
                let (file, new) = (files::read(&path)?, text(Some(&name)));
                let says_it = !span::occurrences(&file, &new.replace('\n', files::line_end(&file))).is_empty();
                let shortens = old_string.as_ref().is_some_and(|old| old.contains(&new));
                ensure!(shortens || !says_it, "the skill {name} already says this");
                match old_string {
                    Some(old) => propose::patch(name, path, old, &new),
                    None => {
                        let end = unique_end(&file).context("the skill's end cannot be told from the rest")?;
                        propose::patch(name, path, end, &format!("{end}\n\n{}", new.trim_end()))
                    }
                }
            }
            _ => {
                let path = instructions::path(cx)?;
                self.check_path(cx, &path)?;
                propose::instruction(cx, path, text(troubled))
            }
        }
    }

    fn check_path(&self, cx: Cx, path: &Path) -> Result<()> {
        let inside = format!("/{}/", path.strip_prefix(&cx.ws.root).unwrap_or(path).display());
        for forbidden in &self.forbidden_paths {
            let part = format!("/{}/", forbidden.trim_start_matches("./").trim_matches('/'));
            ensure!(!inside.contains(&part), "{} is under its forbidden path {forbidden}", path.display());
        }
        Ok(())
    }
}

impl Mutation {
    pub fn template(&self) -> &str {
        let (Self::Hint { template }
        | Self::Rule { template, .. }
        | Self::Instruction { template }
        | Self::Patch { template, .. }
        | Self::Create { template, .. }) = self;
        template
    }

    fn rule(&self, message: &str) -> Option<Rule> {
        let message = text::one_line(message);
        match self.clone() {
            Self::Hint { .. } => Some(Rule::hint(message)),
            Self::Rule { action, tool, test, replacement, requirement, host, model, task_category, .. } => {
                Some(Rule { message, action, tool, test, replacement, requirement, host, model, task_category })
            }
            _ => None,
        }
    }
}

impl Capsule {
    pub fn checked(mut self) -> Result<Self> {
        check_id(&self.id)?;
        self.name = text::brief(&limits::required("name", &self.name, LINE)?, NAME);
        ensure!((1..=LIST).contains(&self.genes.len()), "`genes` must name 1 to {LIST} genes");
        self.genes.iter().try_for_each(|id| check_id(id))?;
        self.signals = checked_signals(&self.signals)?;
        self.conditions.environment = limits::name("environment", self.conditions.environment.as_deref())?;
        Ok(self)
    }
}

fn check_id(id: &str) -> Result<()> {
    ensure!(
        pattern!(r"^\w[\w.:-]{0,99}$").is_match(id),
        "the id {:?} must be 1 to 100 letters, digits and `_.:-`",
        text::brief(&redact::mask(id), 40)
    );
    Ok(())
}

/// Each signal once, so that repeating one earns no points.
fn checked_signals(signals: &[String]) -> Result<Vec<String>> {
    ensure!(signals.len() <= LIST, "`signals` has {} values; at most {LIST} are allowed", signals.len());
    let (mut kept, mut seen) = (Vec::new(), std::collections::HashSet::new());
    for signal in signals {
        let Some(signal) = limits::optional("signals", Some(signal), LINE)? else { continue };
        if seen.insert(Sign::of(&signal)?.key()) {
            kept.push(text::one_line(&signal));
        }
    }
    Ok(kept)
}

fn fill(template: &str, signal: &str, skill: Option<&str>) -> String {
    template.replace("{{skill}}", skill.unwrap_or("the skill")).replace("{{signal}}", signal)
}

/// The fewest last lines that occur only once in the file, going back no further than bytes that are not UTF-8.
fn unique_end(file: &[u8]) -> Option<&str> {
    let text = file.trim_ascii_end().utf8_chunks().last().filter(|chunk| chunk.invalid().is_empty())?.valid();
    let starts = text.rmatch_indices('\n').map(|(at, _)| at + 1).chain([0]);
    starts.map(|start| &text[start..]).find(|end| span::occurrences(file, end).len() == 1)
}

/// All that the gene would do, for whoever has to accept it.
impl fmt::Display for Gene {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        writeln!(f, "gene {} {} ({}): {}", self.id, self.version, self.category, self.name)?;
        self.description.iter().try_for_each(|description| writeln!(f, "about: {}", text::one_line(description)))?;
        writeln!(f, "signals: {}", self.signals.join("; "))?;
        self.validation.iter().try_for_each(|line| writeln!(f, "runs: {line}"))?;
        match &self.mutation {
            Mutation::Instruction { template } => write!(f, "adds the instruction: {template}"),
            Mutation::Create { skill, template } => write!(f, "creates the skill {skill}:\n{template}"),
            Mutation::Patch { skill, old_string, template } => {
                let skill = skill.as_deref().unwrap_or("in trouble");
                match old_string {
                    Some(old) => write!(f, "in the skill {skill}, replaces:\n{old}\nwith:\n{template}"),
                    None => write!(f, "adds to the skill {skill}:\n{template}"),
                }
            }
            rule => rule.rule(rule.template()).iter().try_for_each(|rule| write!(f, "adds a {}", rule.describe())),
        }
    }
}

impl fmt::Display for Capsule {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "capsule {}: {} [{}]", self.id, self.name, self.genes.join(", "))?;
        let Conditions { min_failure_streak, environment } = &self.conditions;
        if *min_failure_streak > 0 {
            write!(f, ", after {min_failure_streak} failures in a row")?;
        }
        environment.iter().try_for_each(|environment| write!(f, ", in {environment}"))?;
        if self.signals.is_empty() { Ok(()) } else { write!(f, ", also for: {}", self.signals.join("; ")) }
    }
}
