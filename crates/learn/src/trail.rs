//! Follows one agent's calls, and turns its failures and what comes after them into episodes.

use chrono::TimeDelta;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::call::{Call, Mark, ToolKind};
use crate::cause::Cause;
use crate::episode::{Episode, WayOut};
use crate::form::Form;
use crate::outcome::{Fault, Outcome, Verdict};
use crate::remedy::{Finding, Proof, Remedy, command, tool};
use crate::shell::{Part, Role};
use crate::text::{self, among};
use crate::token::{self, Class};
use crate::trigger::Trigger;
use crate::{guard, output};

/// A failure is given up after this many calls, this many attempts at anything, or this long.
const MOST_CALLS: u32 = 30;
const MOST_TRIES: u32 = 10;
const LONGEST: TimeDelta = TimeDelta::hours(2);
/// A wrong guess at a name is put right at once, or not at all.
const CALLS_TO_FIND_A_NAME: u32 = 6;
const MOST_OPEN: usize = 5;
const HINT_BYTES: usize = 600;

/// What the learner has to remember of an agent's recent calls.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Trail {
    open: Vec<Open>,
    skill: Option<String>,
    /// The last failure, and how often it has come with nothing done in between.
    streak: Option<(String, u32)>,
}

/// A failure that the agent is not past yet.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Open {
    pub episode: Episode,
    pub blamed: Option<String>,
    pub role: Role,
    pub folder: String,
    /// It ran outside the root without a `cd` of its own.
    pub was_left_there: bool,
    pub target: String,
    pub input: Map<String, Value>,
    /// The error and the lines around it.
    pub hint: String,
    /// What has happened since it last failed.
    pub steps: Vec<Step>,
    pub edits: u32,
    pub tries: u32,
    /// The calls among the edits that have not ended yet.
    running: Vec<i64>,
    /// How its own line had set up the shell.
    setup: Vec<Form>,
    calls: u32,
    last: Mark,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Step {
    form: Form,
    tidies: bool,
    bypass: bool,
}

/// What a call that worked means for an open failure.
#[expect(clippy::large_enum_variant, reason = "it is only handed on, and never kept")]
pub(crate) enum Progress {
    Remedied(Finding),
    /// The same call worked, and nothing shows why.
    Passed {
        by_itself: bool,
    },
}

/// What one call has brought.
#[derive(Debug, Default)]
pub struct News {
    /// The episodes that it began or changed.
    pub episodes: Vec<Episode>,
    /// Of its failure.
    pub sign: Option<String>,
    /// How often this very call has now failed this way, with nothing done in between.
    pub streak: u32,
}

impl Trail {
    pub fn follow(&mut self, call: &Call, verdict: &Verdict) -> News {
        let mut news = News::default();
        self.open
            .retain(|open| open.calls < MOST_CALLS && open.tries < MOST_TRIES && call.mark.at - open.last.at < LONGEST);
        if !matches!(call.kind, ToolKind::Chore | ToolKind::Ours) {
            self.open.iter_mut().for_each(|open| open.calls += 1);
        }
        for open in &mut self.open {
            let before = open.running.len();
            open.running.retain(|running| *running != call.mark.call);
            open.edits -= u32::from(open.running.len() < before);
            open.running.extend((verdict.outcome == Outcome::Running).then_some(call.mark.call));
        }
        match (&verdict.fault, verdict.outcome) {
            (Some(fault), _) => self.failed(call, fault, &mut news),
            (None, Outcome::Worked) => self.worked(call, &mut news),
            // It may have changed anything.
            (None, Outcome::Running | Outcome::Unknown) => self.open.iter_mut().for_each(|open| open.edits += 1),
            (None, _) => {}
        }
        news
    }

    /// For a skill that the owner called up, which no call shows.
    pub fn use_skill(&mut self, name: &str) {
        self.skill = Some(name.to_owned());
    }

    fn failed(&mut self, call: &Call, fault: &Fault, news: &mut News) {
        let mut input = call.input.clone();
        input.shift_remove("description");
        let error = fault.patterns.first().map_or("", String::as_str);
        let this = text::clip(&format!("{} {error} {}", call.tool, Value::Object(input.clone())), 600);
        let before = self.streak.take().filter(|(last, _)| *last == this).map_or(0, |(_, times)| times);
        news.streak = before + 1;
        self.streak = Some((this, news.streak));
        let part = fault.part.map(|at| &call.parts()[at]);
        // The commands that led up to the failure with `&&` have worked.
        let led_up: Vec<&Part> = call.parts()[..fault.part.unwrap_or(0)].iter().filter(|part| !part.masked).collect();
        self.advance(call, news, |open| open.meet_commands(call, led_up.iter().copied()));
        for open in &mut self.open {
            open.tries += u32::from(call.kind == ToolKind::Shell && led_up.is_empty());
            open.edits += u32::from(part.is_some_and(|part| part.role() == Role::Tidies));
        }
        let Some(episode) = Episode::of(call, fault) else { return };
        news.sign = Some(episode.sign.clone());
        let again = self.open.iter().position(|open| open.episode.sign == episode.sign).map(|at| self.open.remove(at));
        let mut episode = Episode { skill: self.skill.clone(), ..episode };
        if let Some(again) = again {
            episode.refuted = again
                .step()
                .map(|finding| finding.remedy.key())
                .into_iter()
                .chain(again.episode.refuted)
                .take(3)
                .collect();
            (episode.mark, episode.failures) = (again.episode.mark, again.episode.failures + 1);
        }
        let folder = part.map_or(".", |part| call.folder_of(part));
        let was_left_there = part.is_some_and(|part| part.folder.is_none())
            && folder != "."
            && !folder.starts_with('/')
            && !call.input.contains_key("workdir");
        let is_from_the_root = |path: &String| format!("{path}/").starts_with(&format!("{folder}/"));
        if was_left_there
            && matches!(fault.cause, Cause::NoPath | Cause::Shell)
            && fault.blamed.as_ref().is_some_and(is_from_the_root)
        {
            episode.finding = Some(Finding::new(Remedy::Root, Proof::Evident));
            return news.episodes.push(episode);
        }
        news.episodes.push(episode.clone());
        if self.open.len() >= MOST_OPEN {
            self.open.remove(0);
        }
        let around = &call.output[call.output.find(fault.line.as_str()).unwrap_or(0)..];
        self.open.push(Open {
            episode,
            blamed: fault.blamed.as_deref().map(|word| call.relative(word).to_owned()),
            role: part.map_or(Role::Acts, Part::role),
            folder: folder.to_owned(),
            was_left_there,
            target: if part.is_some() { String::new() } else { call.target.to_owned() },
            input,
            // Some hosts repeat the whole call below the error.
            hint: output::edges(text::before(around, "Received arguments"), HINT_BYTES, HINT_BYTES / 2).join("\n"),
            steps: Vec::new(),
            edits: 0,
            tries: 0,
            running: Vec::new(),
            setup: call
                .parts()
                .iter()
                .filter(|part| part.role() == Role::Arranges)
                .map(|part| Form::of(call, part))
                .collect(),
            calls: 0,
            last: call.mark,
        });
    }

    fn worked(&mut self, call: &Call, news: &mut News) {
        if let Some(skill) = call.skill() {
            self.use_skill(skill);
        }
        let only_looks = || match call.kind {
            ToolKind::Shell => call.parts().iter().all(|part| part.role().is_idle()),
            kind => matches!(kind, ToolKind::Read | ToolKind::Search | ToolKind::Chore),
        };
        if self
            .streak
            .as_ref()
            .is_some_and(|(last, _)| last.starts_with(call.tool) && call.kind != ToolKind::Shell || !only_looks())
        {
            self.streak = None;
        }
        self.advance(call, news, |open| open.meet(call));
    }

    fn advance(&mut self, call: &Call, news: &mut News, meet: impl Fn(&mut Open) -> Option<Progress>) {
        self.open.retain_mut(|open| {
            // A command that was started before the failure is no answer to it.
            let Some(progress) = (open.last < call.mark).then(|| meet(open)).flatten() else { return true };
            let stays_open = matches!(&progress, Progress::Remedied(finding) if finding.proof == Proof::Loose);
            match progress {
                Progress::Remedied(_) if stays_open && open.episode.finding.is_some() => return true,
                Progress::Remedied(finding) => open.episode.finding = Some(finding),
                Progress::Passed { by_itself } => (open.episode.finding, open.episode.is_flaky) = (None, by_itself),
            }
            open.episode.is_past = !stays_open;
            open.episode.way_out = Some(WayOut { mark: call.mark, detour: open.calls.saturating_sub(1) });
            news.episodes.push(open.episode.clone());
            stays_open
        });
    }
}

impl Open {
    /// Whether the error has this word.
    pub fn names(&self, word: &str) -> bool {
        token::mentions(&self.hint, word) || (word.starts_with("--") && token::mentions(&self.hint, &word[2..]))
    }

    fn meet(&mut self, call: &Call) -> Option<Progress> {
        let is_a_command = self.episode.form.is_some();
        if call.kind != ToolKind::Shell || (!is_a_command && call.tool == self.episode.tool) {
            let progress = match call.tool == self.episode.tool {
                true => tool::compare(self, call),
                false => tool::substitute(self, call).map(Progress::Remedied),
            };
            let progress = progress.or_else(|| {
                self.right_name(call.path()?.to_owned(), call.kind != ToolKind::Write || self.episode.tool == call.tool)
            });
            let action = call.input.get("action").and_then(Value::as_str).filter(|_| call.tool == self.episode.tool);
            if let Some(action) = action.filter(|action| among("start connect", action) && progress.is_none()) {
                self.steps.push(Step {
                    form: Form(vec![call.tool.to_owned(), action.to_owned()]),
                    tidies: false,
                    bypass: false,
                });
            }
            self.edits += u32::from(call.kind == ToolKind::Write || among("Task Agent", call.tool));
            self.tries += u32::from(call.kind == ToolKind::Other && call.tool != "ToolSearch");
            return progress;
        }
        let substitute = match is_a_command {
            true => tool::rerun(self, call),
            false => tool::substitute(self, call).map(Progress::Remedied),
        };
        substitute.or_else(|| self.meet_commands(call, call.parts().iter()))
    }

    fn meet_commands<'a>(&mut self, call: &Call, parts: impl Iterator<Item = &'a Part>) -> Option<Progress> {
        let (mut loose, mut is_a_try) = (None, false);
        for part in parts.filter(|part| !part.optional) {
            is_a_try |= !part.role().is_idle();
            if !part.is_silenced() && !part.detached {
                let paths = part
                    .texts()
                    .into_iter()
                    .skip(1)
                    .filter(|word| Class::of(word) == Class::Path || token::route(word).is_some());
                let same_use = self.episode.form.as_ref().is_some_and(|form| form.program() == part.program());
                match command::compare(self, call, part).or_else(|| {
                    paths.into_iter().find_map(|path| {
                        self.right_name(call.locate(part, path), same_use || part.role() == Role::Looks)
                    })
                }) {
                    Some(Progress::Remedied(finding)) if finding.proof == Proof::Loose => {
                        loose = loose.or(Some(Progress::Remedied(finding)))
                    }
                    Some(progress) => return Some(progress),
                    None => {}
                }
            }
            self.note(call, part);
            // The check that failed has said what cures it, and that has been done.
            if let Some(finding) =
                self.step().filter(|finding| finding.proof == Proof::Evident && part.role() == Role::Tidies)
            {
                return Some(Progress::Remedied(finding));
            }
        }
        self.tries += u32::from(is_a_try);
        loose
    }

    /// What it means for a missing path that this one exists. `was_there` unless the call may have made it.
    fn right_name(&self, found: String, was_there: bool) -> Option<Progress> {
        let Trigger::Path(guess) = &self.episode.trigger else { return None };
        if found == *guess {
            return Some(Progress::Passed { by_itself: false });
        }
        let from_the_root =
            self.was_left_there && self.blamed.as_deref().map(|path| path.trim_end_matches('/')) == Some(&found);
        let remedy = match from_the_root {
            true => Remedy::Root,
            false if self.blamed.as_deref().and_then(token::route).is_some() => {
                token::is_a_like_route(guess, &found).then_some(Remedy::Name(found))?
            }
            false => token::path_likeness(guess, &found).filter(|_| was_there).map(|_| Remedy::Name(found))?,
        };
        (self.calls <= CALLS_TO_FIND_A_NAME).then(|| Progress::Remedied(Finding::new(remedy, Proof::Close)))
    }

    /// Notes a command that ran while this failure was open.
    fn note(&mut self, call: &Call, part: &Part) {
        let (role, form) = (part.role(), Form::of(call, part));
        let about_git = |form: &Form| form.0.iter().take(2).any(|word| among("git gh", word));
        let builds = role == Role::Checks
            && form.lasting().iter().any(|word| token::syllables(word).contains(&"build".to_owned()));
        let is_a_script = form.0.iter().any(|word| among("-c -e -", word));
        let same_program =
            self.episode.form.as_ref().is_some_and(|own| own.head() == form.head() && role != Role::Tidies && !builds);
        if role == Role::Edits || (role == Role::Acts && is_a_script) {
            self.edits += 1;
        } else if about_git(&form)
            && !(self.episode.form.as_ref().is_some_and(about_git) && self.episode.cause != Cause::Findings)
        {
            self.edits +=
                u32::from(role == Role::Acts && !form.0.iter().any(|word| among("add commit push fetch", word)));
        } else if form.sets_up_the_shell() {
            // It lasts for its own line only, so the last one counts.
            if !self.setup.contains(&form) && self.episode.form.is_some() && !part.nested {
                self.steps.retain(|step| !step.form.sets_up_the_shell());
                let bypass = guard::is_evasive(&form.0.iter().map(String::as_str).collect::<Vec<_>>());
                self.steps.push(Step { form, tidies: false, bypass });
            }
        } else if (builds || matches!(role, Role::Acts | Role::Tidies))
            && !same_program
            && self.steps.iter().all(|step| step.form != form)
        {
            let runs_a_download = call.parts().iter().any(|part| part.fed && output::is_shell(part.program()));
            let words: Vec<&str> = form.0.iter().map(String::as_str).collect();
            let is_harmless =
                if role == Role::Tidies { !guard::is_evasive(&words) } else { guard::only_prepares(&words) };
            let bypass = runs_a_download || !is_harmless;
            self.steps.push(Step { form, tidies: role == Role::Tidies, bypass });
            self.steps.truncate(8);
        }
    }

    /// Why the same call works now.
    pub fn explain(&self) -> Progress {
        self.step().map_or(Progress::Passed { by_itself: self.edits == 0 && self.steps.is_empty() }, Progress::Remedied)
    }

    /// The one step that can explain why the same call works now.
    fn step(&self) -> Option<Finding> {
        let is_about_format = text::has_any(
            &self.episode.error.to_lowercase(),
            &["formatter", "reformat", "not sorted", "not formatted"],
        );
        let is_named = |step: &&Step| match step.tidies {
            true => {
                is_about_format
                    || step.form.0.iter().any(|word| among("--fix --write", word) && token::mentions(&self.hint, word))
            }
            false if step.form.sets_up_the_shell() => {
                self.edits == 0
                    && self.steps.len() == 1
                    && matches!(self.episode.cause, Cause::NoProgram | Cause::NoDependency)
            }
            false => {
                self.edits == 0
                    && step.form.program() == "rm"
                    && step.form.operands(Class::Path).iter().any(|path| self.episode.error.contains(path))
            }
        };
        let (step, proof) = match (self.steps.iter().rfind(is_named), self.episode.cause) {
            (Some(step), _) => (step, Proof::Evident),
            (None, _) if self.edits > 0 => return None,
            (None, Cause::Findings) if let Some(step) = self.steps.iter().rfind(|step| step.tidies) => {
                (step, Proof::Close)
            }
            (None, _) => (self.steps.last().filter(|_| self.steps.len() <= 2)?, Proof::Close),
        };
        let bypass = step.bypass || self.episode.cause == Cause::Guard;
        Some(Finding { bypass, ..Finding::new(Remedy::Step(step.form.clone()), proof) })
    }
}
