//! What the rules, and the owner's right to decide, make of a call.

use std::path::Path;

use anyhow::Result;
use evolve_base::paths;
use evolve_hosts::hook::{Answer, Hooked, Moment, Objection, Tool};
use evolve_store::workspace::Workspace;

use super::{Responder, topics_of};
use crate::app::recall::{self, Ground, Recall, Told};
use crate::change::rule::{self, Action, Rule};
use crate::change::{reserved, rule_sets};
use crate::observe::{Attempt, ToolKind};

fn field_of(tool: &Tool, name: Option<&str>) -> Option<String> {
    rule::field_of(&tool.name, &tool.input, name)
}

/// The call as a rule that matches it would have it, if that is another.
fn rewritten(tool: &Tool, rule: &Rule) -> Option<Tool> {
    let field = rule.test.as_ref()?.field.as_deref().or_else(|| Attempt::target_key(&tool.input))?;
    let old = tool.input.get(field)?.as_str()?;
    let new = rule.matcher().ok()?.rewrite(old).filter(|new| new != old)?;
    let mut call = tool.clone();
    call.input[field] = new.into();
    Some(call)
}

fn question_for_the_owner(tool: &Tool) -> Option<Objection> {
    let decides =
        ToolKind::of(&tool.name) == ToolKind::Shell && reserved::makes_an_owners_decision(&field_of(tool, None)?);
    let question = "This evolve command makes a decision that belongs to the owner, and needs their consent.";
    decides.then(|| Objection::Ask(question.into()))
}

fn writes_to_evolve(tool: &Tool) -> bool {
    match ToolKind::of(&tool.name) {
        ToolKind::Ours => {
            !["search_learnings", "session_context", "evolution_status"].iter().any(|reads| tool.name.ends_with(reads))
        }
        ToolKind::Shell => field_of(tool, None).is_some_and(|line| reserved::stores_a_text(&line)),
        _ => false,
    }
}

/// Needs neither the configuration nor the database, so it holds when they fail.
pub fn owners_decision(hooked: &Hooked) -> Option<Answer> {
    let Moment::BeforeCall(tool) = &hooked.moment else { return None };
    Some(Answer { objection: Some(question_for_the_owner(tool)?), ..Answer::default() })
}

/// What the rules that stop or change a call make of it.
struct Ruling {
    call: Tool,
    /// One for each change.
    notes: Vec<String>,
    /// Those that match the call as it is now.
    rules: Vec<(String, Rule)>,
    objection: Option<Objection>,
}

impl Ruling {
    fn of(hooked: &Hooked, tool: &Tool, rules_for: impl Fn(&Tool) -> Result<Vec<(String, Rule)>>) -> Result<Self> {
        let (mut call, mut rules, mut notes) = (tool.clone(), rules_for(tool)?, Vec::new());
        let mut objection = (hooked.off_the_record && writes_to_evolve(tool))
            .then(|| Objection::block("This conversation is not recorded, so evolve keeps nothing from it."));
        for (id, rule) in rules.iter().filter(|(_, rule)| rule.action == Action::Rewrite) {
            if let Some(changed) = rewritten(&call, rule) {
                let (old, new) = (
                    rule.test.as_ref().map_or("", |test| &test.pattern),
                    rule.replacement.as_deref().unwrap_or_default(),
                );
                let (old, new, message) =
                    (recall::inline(old, 100), recall::inline(new, 100), recall::inline(&rule.message, 600));
                notes.push(format!(
                    "A rule that the owner approved ({id}) changed `{old}` to `{new}` in this call: {message}"
                ));
                call = changed;
            }
        }
        let is_a_block = |(_, rule): &&(String, Rule)| rule.action == Action::Block;
        // A rewrite leads neither out of a block nor around one.
        if !notes.is_empty() && !rules.iter().any(|rule| is_a_block(&rule)) {
            rules = rules_for(&call)?;
            let is_the_owners = question_for_the_owner(&call)
                .map(|_| Objection::block("A rule would turn this call into a decision of the owner's."));
            objection = is_the_owners.or(objection);
        }
        if let Some((id, rule)) = rules.iter().find(is_a_block) {
            let message = recall::inline(&rule.message, 1_000);
            objection = Some(Objection::block(&format!("Blocked by a rule that the owner approved ({id}): {message}")));
        }
        Ok(Self { call, notes, rules, objection })
    }
}

/// The answer to a call where there is no record to look at. All of the `rules` hold in its session.
pub fn by_rules_alone(hooked: &Hooked, tool: &Tool, rules: &[(String, Rule)]) -> Result<Answer> {
    let rules_for = |call: &Tool| {
        let matches = |(_, rule): &&(String, Rule)| {
            rule.covers_tool(&call.name)
                && rule.matcher().is_ok_and(|matcher| matcher.matches_call(&call.name, &call.input))
        };
        Ok(rules.iter().filter(matches).cloned().collect())
    };
    let Ruling { call, notes, rules, objection } = Ruling::of(hooked, tool, rules_for)?;
    if objection.is_some() {
        return Ok(Answer { objection, ..Answer::default() });
    }
    let rewritten = (!notes.is_empty()).then_some(call.input);
    let warnings = rules.iter().filter(|(_, rule)| rule.action == Action::Warn).map(|(id, rule)| warning(id, rule));
    let told: Vec<Told> = notes.into_iter().chain(warnings).map(|line| Told { line, ground: Ground::Moment }).collect();
    Ok(Answer { context: recall::wrap(&told), rewritten, ..Answer::default() })
}

fn warning(id: &str, rule: &Rule) -> String {
    format!("The owner approved this warning ({id}): {}", recall::inline(&rule.message, 600))
}

impl Responder<'_> {
    fn names_a_strangers_folder(&self, tool: &Tool) -> Result<bool> {
        let line = field_of(tool, None).filter(|_| ToolKind::of(&tool.name) == ToolKind::Shell).unwrap_or_default();
        let here = self.hooked.folder.as_deref().map_or(self.cx.ws.root.as_path(), Path::new);
        for name in reserved::named_workspaces(&line) {
            if !self.is_local() {
                return Ok(true);
            }
            let folder = paths::expand(Path::new(&name.replace("$PWD", ".").replace("$HOME", "~")));
            let known = Workspace::registered_at(self.cx.store, self.cx.db, &here.join(&folder))?;
            if !known.is_some_and(|ws| ws.is_trusted && ws.takes_notes)
                || (folder.is_relative() && line.contains("cd "))
            {
                return Ok(true);
            }
        }
        Ok(false)
    }

    pub(super) fn before_call(&self, tool: &Tool, answer: &mut Answer, recall: &mut Recall) -> Result<()> {
        let advises = self.hooked.can.advise_before_a_call;
        if self.names_a_strangers_folder(tool)? {
            let question = "Naming a folder as the workspace makes evolve trust its files, which needs the owner's consent. Run evolve in the folder instead.";
            answer.objection = Some(Objection::Ask(question.into()));
        }
        let Ruling { call, notes, rules, objection } = Ruling::of(self.hooked, tool, |call| self.rules_for(call))?;
        answer.objection = objection.or(answer.objection.take());
        if answer.objection.is_none() {
            self.require(&call, &rules, answer)?;
        }
        if answer.objection.is_none() {
            for note in &notes {
                match self.context.filter(|_| !advises && self.hooked.can.rewrite_a_call) {
                    Some(context) => _ = (self.attempt)(context.owe(self.cx.db, tool.call_id.as_deref(), note)),
                    None => recall.say(note),
                }
            }
            answer.rewritten = (!notes.is_empty()).then_some(call.input);
            if advises {
                advise(recall, &rules);
                recall.cued_instructions(|| topics_of(tool))?;
            }
        }
        Ok(())
    }

    pub(super) fn rules_for(&self, tool: &Tool) -> Result<Vec<(String, Rule)>> {
        rule_sets::matching(self.cx, |rule| {
            // Another machine has the whole call, and blocks it by itself.
            (self.is_local() || rule.action != Action::Block)
                && rule.covers_tool(&tool.name)
                && rule.matcher().is_ok_and(|matcher| matcher.matches(self.setting, &tool.name, &tool.input))
        })
    }
}

/// A hint is given once in a context, a warning every time.
pub fn advise(recall: &mut Recall, rules: &[(String, Rule)]) {
    for (id, rule) in rules {
        let message = recall::inline(&rule.message, 600);
        match rule.action {
            Action::Hint => recall.say_once(
                Ground::Proposal(id.clone()),
                id,
                &format!("The owner approved this hint ({id}): {message}"),
            ),
            Action::Warn => recall.say_from(Ground::Proposal(id.clone()), &warning(id, rule)),
            Action::Block | Action::Rewrite | Action::Require => {}
        }
    }
}
