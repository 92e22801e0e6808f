//! A rule: conditions on a tool call, and what a hook does when they hold.

use anyhow::{Context, Result, ensure};
use evolve_base::choice::choice;
use evolve_base::text;
use evolve_learn::{Shape, written};
use regex::{NoExpand, Regex, RegexBuilder};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::observe::{Attempt, Category, Host, Session, ToolKind, field_text};

choice!(Action { Hint = "hint", Warn = "warn", Block = "block", Rewrite = "rewrite", Require = "require" });
choice!(Moment { Call = "call", Finish = "finish" });
choice!(Operator { RegexMatch = "regex_match", Contains = "contains", Equals = "equals", NotContains = "not_contains", Runs = "runs" });

impl Action {
    /// A call that worked speaks against such a rule.
    pub fn stops_or_changes(self) -> bool {
        !matches!(self, Self::Hint | Self::Warn)
    }
}

/// Every hook compiles the active patterns, so each must be small.
const COMPILED_BYTES: usize = 1 << 20;
/// The field that stands for the text which a call writes, whatever its tool calls that.
const WRITTEN: &str = "written";

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Rule {
    /// The reason, and what to do instead.
    pub message: String,
    pub action: Action,
    /// Names joined by `|`.
    pub tool: Option<String>,
    pub test: Option<Test>,
    /// For a rewrite: what takes the place of the matching part.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub replacement: Option<String>,
    #[serde(flatten)]
    pub requirement: Option<Requirement>,
    pub host: Option<Host>,
    /// Part of the model's name.
    pub model: Option<String>,
    pub task_category: Option<Category>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Test {
    /// `None` for what the call is about: its command, file or query.
    pub field: Option<String>,
    pub operator: Operator,
    pub pattern: String,
}

/// A command that must have worked before a matching call, or after it and before the turn ends.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Requirement {
    pub requires: String,
    pub moment: Moment,
    /// It sets something up, which an edit does not undo.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub outlasts_edits: bool,
}

/// Who is working, and on what. What is not known matches no condition on it.
#[derive(Debug, Clone, Copy, Default)]
pub struct Setting<'a> {
    pub host: Option<Host>,
    pub model: Option<&'a str>,
    pub category: Option<Category>,
}

impl<'a> Setting<'a> {
    pub fn of(session: &'a Session) -> Self {
        Self { host: session.host, model: session.model.as_deref(), category: Some(session.category) }
    }
}

/// A rule that is ready to be matched.
pub struct Matcher<'a> {
    pub(super) rule: &'a Rule,
    regex: Option<Regex>,
}

impl Rule {
    pub fn hint(message: String) -> Self {
        Self {
            message,
            action: Action::Hint,
            tool: None,
            test: None,
            replacement: None,
            requirement: None,
            host: None,
            model: None,
            task_category: None,
        }
    }

    /// Without a condition on the call, it is given once at a session's start.
    pub fn is_standing(&self) -> bool {
        self.tool.is_none() && self.test.is_none() && self.moment() != Some(Moment::Finish)
    }

    pub fn moment(&self) -> Option<Moment> {
        Some(self.requirement.as_ref()?.moment)
    }

    fn reads_what_is_written(&self) -> bool {
        self.test.as_ref().is_some_and(|test| test.field.as_deref() == Some(WRITTEN))
    }

    pub fn check(&self) -> Result<()> {
        let matcher = self.matcher()?;
        ensure!(
            self.action == Action::Hint || !self.is_standing(),
            "`action` {} needs a `tool` or a `pattern`; without one it would hit every call",
            self.action
        );
        let rewrites = self.action == Action::Rewrite;
        ensure!(rewrites == self.replacement.is_some(), "`replacement` and `action` rewrite go together");
        ensure!(!rewrites || !self.reads_what_is_written(), "`action` rewrite needs a `field` of the call's own");
        ensure!(
            (self.action == Action::Require) == self.requirement.is_some(),
            "`requires` and `action` require go together"
        );
        if let Some(Requirement { requires, .. }) = &self.requirement {
            ensure!(
                !super::requirement::commands_in(requires).is_empty(),
                "`requires` must be a command, such as `npm test`"
            );
        }
        let operator = self.test.as_ref().map(|test| test.operator);
        ensure!(
            !rewrites || operator.is_some_and(|operator| operator != Operator::NotContains),
            "`action` rewrite needs a `pattern` that matches the part to change"
        );
        let is_blank = |text: &String| text.trim().is_empty();
        ensure!(
            operator != Some(Operator::Runs)
                || !(self.test.iter().any(|test| Shape::parse(&test.pattern).words.is_empty())
                    || self.replacement.iter().any(is_blank)),
            "`operator` runs needs a program at the start of `pattern`, and of `replacement`"
        );
        ensure!(!rewrites || !self.test.iter().any(|test| test.pattern.is_empty()), "`pattern` is empty");
        let matches_anything =
            matcher.regex.is_some_and(|regex| ["ls", "Z 9", "中"].iter().all(|sample| regex.is_match(sample)));
        ensure!(!matches_anything, "`pattern` matches everything; make it match only the calls that go wrong");
        Ok(())
    }

    pub fn matcher(&self) -> Result<Matcher<'_>> {
        let source = self.test.as_ref().filter(|test| test.operator == Operator::RegexMatch);
        let regex = source.map(|test| RegexBuilder::new(&test.pattern).size_limit(COMPILED_BYTES).build()).transpose();
        Ok(Matcher {
            rule: self,
            regex: regex.context("`pattern` is not a usable regular expression (Rust syntax, no look-around)")?,
        })
    }

    pub fn applies_in(&self, setting: Setting) -> bool {
        let model_fits =
            |wanted: &String| setting.model.is_some_and(|model| model.to_lowercase().contains(&wanted.to_lowercase()));
        self.host.is_none_or(|host| setting.host == Some(host))
            && self.model.as_ref().is_none_or(model_fits)
            && self.task_category.is_none_or(|category| setting.category == Some(category))
    }

    /// Hosts name their shell and file tools differently, and a rule is for all of them.
    pub fn covers_tool(&self, tool: &str) -> bool {
        let kind = ToolKind::of(tool);
        let is_one_of_a_kind = matches!(kind, ToolKind::Shell | ToolKind::Read)
            || (kind == ToolKind::Write && (self.requirement.is_some() || self.reads_what_is_written()));
        let alike = |name: &str| name.eq_ignore_ascii_case(tool) || (is_one_of_a_kind && ToolKind::of(name) == kind);
        match &self.tool {
            Some(names) => names.split('|').map(str::trim).any(alike),
            None => kind != ToolKind::Ours,
        }
    }

    /// One line, for `PERFORMANCE.md`.
    pub fn describe(&self) -> String {
        let test = self.test.as_ref().map(|test| {
            format!(
                "{} {} `` {} ``",
                test.field.as_deref().unwrap_or("input"),
                test.operator,
                test.pattern.replace('\n', "\\n")
            )
        });
        let conditions = [
            self.tool.clone(),
            test,
            self.replacement.as_ref().map(|new| format!("becomes `` {} ``", new.replace('\n', "\\n"))),
            self.requirement.as_ref().map(|Requirement { requires, moment, .. }| {
                let when = if *moment == Moment::Call { "first" } else { "before the turn ends" };
                format!("`` {} `` {when}", text::one_line(requires))
            }),
            self.host.map(|host| format!("on {host}")),
            self.model.as_ref().map(|model| format!("model {model}")),
            self.task_category.map(|category| format!("{category} tasks")),
        ];
        let conditions = text::non_empty(&conditions.into_iter().flatten().collect::<Vec<_>>().join(", "));
        format!(
            "{}{}: {}",
            self.action,
            conditions.map(|conditions| format!(" ({conditions})")).unwrap_or_default(),
            text::one_line(&self.message)
        )
    }
}

impl Matcher<'_> {
    /// The field's text with the replacement for each matching part. The replacement is plain text.
    pub fn rewrite(&self, value: &str) -> Option<String> {
        let (test, new) = self.rule.test.as_ref().zip(self.rule.replacement.as_deref())?;
        match test.operator {
            Operator::Runs => Shape::parse(&test.pattern).rewrite(value, new),
            Operator::RegexMatch => Some(self.regex.as_ref()?.replace_all(value, NoExpand(new)).into_owned()),
            Operator::Contains => Some(value.replace(&test.pattern, new)),
            Operator::Equals => (value.trim() == test.pattern.trim()).then(|| new.to_owned()),
            Operator::NotContains => None,
        }
    }

    pub fn matches(&self, setting: Setting, tool: &str, input: &Value) -> bool {
        self.rule.applies_in(setting) && self.matches_call(tool, input)
    }

    /// Whoever makes it.
    pub fn matches_call(&self, tool: &str, input: &Value) -> bool {
        let passes = |test: &Test| {
            field_of(tool, input, test.field.as_deref()).is_some_and(|value| match test.operator {
                Operator::RegexMatch => self.regex.as_ref().is_some_and(|regex| regex.is_match(&value)),
                Operator::Contains => value.contains(&test.pattern),
                Operator::Equals => value.trim() == test.pattern.trim(),
                Operator::NotContains => !value.contains(&test.pattern),
                Operator::Runs => ToolKind::of(tool) == ToolKind::Shell && Shape::parse(&test.pattern).is_in(&value),
            })
        };
        !self.rule.is_standing() && self.rule.covers_tool(tool) && self.rule.test.as_ref().is_none_or(passes)
    }
}

/// The text of a named field of a call, or of its main one.
pub fn field_of(tool: &str, input: &Value, name: Option<&str>) -> Option<String> {
    match input.get(name.or_else(|| Attempt::target_key(input))?) {
        Some(value) => Some(field_text(value).into_owned()),
        None => (name == Some(WRITTEN)).then(|| written::by(ToolKind::of(tool), input))?,
    }
}
