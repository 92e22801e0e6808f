//! Follows a session's calls, to know whether the command that a rule requires has worked when it had to.

use std::path::Path;

use evolve_base::text;
use evolve_learn::Shape;
use evolve_learn::shell::{self, Part, Role};
use serde_json::{Value, json};

use super::rule::{Matcher, Moment, Requirement, Setting};
use crate::observe::{Outcome, Session, ToolCall, ToolKind};

pub struct Watch<'a> {
    matcher: &'a Matcher<'a>,
    requirement: &'a Requirement,
    session: &'a Session,
    commands: Vec<Shape>,
    /// Those of the commands that are still to work.
    missing: Vec<usize>,
}

/// Each must work. What only arranges the shell or filters the output is no part of it.
pub(super) fn commands_in(requires: &str) -> Vec<Shape> {
    let counts = |part: &&Part| !part.nested && !part.fed && part.role() != Role::Arranges;
    let shape = |part: &Part| Shape::of(&part.words.iter().map(|word| word.text.clone()).collect::<Vec<_>>());
    shell::parse(requires).iter().filter(counts).map(|part| shape(&plainly(part))).collect()
}

/// The command without the runner and the folder by which it is started.
fn plainly(part: &Part) -> Part {
    let mut plain = part.clone();
    loop {
        match plain.texts()[..] {
            ["uv" | "poetry" | "pipenv", "run", next, ..]
            | ["pnpm" | "bundle", "exec", next, ..]
            | ["python" | "python3", "-m", next, ..]
                if !next.starts_with('-') =>
            {
                plain.words.drain(..2);
            }
            ["npx" | "bunx" | "bash" | "sh", next, ..] if !next.starts_with('-') => drop(plain.words.remove(0)),
            ["npm" | "pnpm" | "yarn", "run", _, ..] => drop(plain.words.remove(1)),
            _ => break,
        }
    }
    plain.words[0].text = plain.program().to_owned();
    plain
}

impl<'a> Watch<'a> {
    /// `None` if the rule requires nothing.
    pub fn new(matcher: &'a Matcher<'a>, session: &'a Session) -> Option<Self> {
        let requirement = matcher.rule.requirement.as_ref()?;
        let commands = commands_in(&requirement.requires);
        let mut watch = Self { matcher, requirement, session, commands, missing: Vec::new() };
        if requirement.moment == Moment::Call {
            watch.start_over();
        }
        Some(watch)
    }

    pub fn is_met(&self) -> bool {
        self.missing.is_empty()
    }

    /// Whether a rule for the end of the turn is set off by the call. Without a condition of its own, each edit does that.
    pub fn is_set_off_by(&self, call: &ToolCall) -> bool {
        let has_run = match call.outcome {
            None | Some(Outcome::Refused | Outcome::Cancelled) => false,
            // A line that fails may have made its edit first.
            _ => !call.failed() || (call.kind() == ToolKind::Shell && self.matcher.rule.test.is_none()),
        };
        has_run
            && match (&self.matcher.rule.tool, &self.matcher.rule.test) {
                (None, None) => self.matcher.rule.applies_in(Setting::of(self.session)) && self.is_an_edit(call),
                _ => self.matches(&call.tool, &call.input.clone().into()),
            }
    }

    /// Takes note of a call that has ended.
    pub fn follow(&mut self, call: &ToolCall) {
        let is_set_off = self.requirement.moment == Moment::Finish && self.is_set_off_by(call);
        if is_set_off || (call.kind() == ToolKind::Write && self.edits_undo_it() && self.is_an_edit(call)) {
            self.start_over();
        }
        let names_one = self.commands.iter().any(|command| call.target.contains(&command.words[0]));
        if call.kind() == ToolKind::Shell && (names_one || may_edit(&call.target)) {
            let parts = shell::parse(&call.target);
            let first = match is_set_off {
                true => self.matching_part(&call.tool, &call.target, &parts).map_or(0, |at| at + 1),
                false => 0,
            };
            parts[first..]
                .iter()
                .for_each(|part| self.step(&call.target, part, call.worked() && !part.is_silenced(), is_set_off));
        }
    }

    /// Whether a matching call may be made now. Its own line can run the command first, if a failure would end the line.
    pub fn allows(&self, tool: &str, input: &Value) -> bool {
        let Some(line) = input["command"].as_str().filter(|_| ToolKind::of(tool) == ToolKind::Shell) else {
            return self.is_met();
        };
        let parts = shell::parse(line);
        let until = self.matching_part(tool, line, &parts).map_or(line.len(), |at| end_of(&parts[at]));
        let mut ahead = Watch { commands: self.commands.clone(), missing: self.missing.clone(), ..*self };
        let lead = shell::parse(&line[..until]);
        for (at, part) in lead.iter().enumerate() {
            // The matching command is no edit before itself, wherever its output goes.
            if at + 1 < lead.len() || !edits(line, part) {
                ahead.step(line, part, !part.masked, false);
            }
        }
        ahead.is_met()
    }

    fn step(&mut self, line: &str, part: &Part, has_worked: bool, is_set_off: bool) {
        let runs = |command: &Shape| {
            command.fits(&plainly(part)) && !part.texts().iter().any(|word| ["--help", "--version"].contains(word))
        };
        if self.commands.iter().any(runs) {
            let commands = &self.commands;
            let counts = has_worked && !part.optional && !part.detached;
            self.missing.retain(|at| !(counts && runs(&commands[*at])));
        } else if edits(line, part) && (is_set_off || self.edits_undo_it()) {
            self.start_over();
        }
    }

    fn start_over(&mut self) {
        self.missing = (0..self.commands.len()).collect();
    }

    fn edits_undo_it(&self) -> bool {
        self.requirement.moment == Moment::Call && !self.requirement.outlasts_edits
    }

    fn matches(&self, tool: &str, input: &Value) -> bool {
        self.matcher.matches(Setting::of(self.session), tool, input)
    }

    /// The first command up to which the line matches the rule's pattern.
    fn matching_part(&self, tool: &str, line: &str, parts: &[Part]) -> Option<usize> {
        self.matcher.rule.test.as_ref()?;
        parts
            .iter()
            .take(32)
            .position(|part| !part.nested && self.matches(tool, &json!({"command": &line[..end_of(part)]})))
    }

    /// A plan or a scratch file outside the project is none.
    fn is_an_edit(&self, call: &ToolCall) -> bool {
        let is_inside = self.session.folder.as_ref().is_some_and(|folder| Path::new(&call.target).starts_with(folder));
        let is_aside = call.target.starts_with('/') && (call.target.starts_with("/tmp/") || call.target.contains("/."));
        match call.kind() {
            ToolKind::Write => call.worked() && (is_inside || !is_aside || self.session.folder.is_none()),
            ToolKind::Shell => {
                may_edit(&call.target) && shell::parse(&call.target).iter().any(|part| edits(&call.target, part))
            }
            _ => false,
        }
    }
}

fn end_of(part: &Part) -> usize {
    part.words.last().map_or(0, |word| word.span.end)
}

/// Most lines need no parsing.
fn may_edit(line: &str) -> bool {
    text::has_any(&line.replace("2>", ""), &[">", "sed ", "perl ", "apply", "patch", "write"])
}

fn edits(line: &str, part: &Part) -> bool {
    let output = line[end_of(part)..].split_once('>').map(|(_, file)| file.trim_start_matches(['>', ' ', '"']));
    let is_a_script = text::starts_with_any(part.program(), &["python", "node"])
        && text::has_any(line, &[".write(", "write_text(", "writeFile"]);
    let applies_a_patch = matches!(part.texts()[..], ["git", "apply", ..] | ["patch", ..]) && !line.contains("--check");
    (part.role() == Role::Edits || is_a_script || applies_a_patch)
        && !(part.writes && output.is_some_and(|file| text::starts_with_any(file, &["/dev/", "/tmp/", ".git/"])))
}
