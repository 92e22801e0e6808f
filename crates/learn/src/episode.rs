//! An episode: a failure, the attempts after it, and what ended it.

use serde::{Deserialize, Serialize};

use crate::call::{Call, Mark, ToolKind};
use crate::cause::Cause;
use crate::form::Form;
use crate::outcome::Fault;
use crate::remedy::{Finding, Remedy};
use crate::shell::base_name;
use crate::text::among;
use crate::token::{self, Class};
use crate::trigger::{Holds, Shape, ToolShape, Trigger};
use crate::{clause, fingerprint, output};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Episode {
    /// Of its first failure.
    pub mark: Mark,
    /// Equal for the same mistake.
    pub sign: String,
    pub cause: Cause,
    pub error: String,
    /// The main fingerprint, by which logged entries and trials know the error.
    pub pattern: Option<String>,
    pub tool: String,
    /// The command that failed.
    pub form: Option<Form>,
    pub trigger: Trigger,
    /// Whether the error named a word of the call.
    pub is_pointed: bool,
    /// The folder of the file that it was about, and the skill that was in use.
    pub place: Option<String>,
    pub skill: Option<String>,
    /// The host of the address that a tool was given.
    pub site: Option<String>,
    /// How often it failed.
    pub failures: u32,
    /// The keys of the remedies after which it failed again.
    pub refuted: Vec<String>,
    pub finding: Option<Finding>,
    /// The agent got past it, whether or not we can tell how.
    pub is_past: bool,
    /// The same call worked with nothing done in between.
    pub is_flaky: bool,
    pub way_out: Option<WayOut>,
    #[serde(default)]
    pub machine: i64,
}

/// The call that got the agent past a failure.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct WayOut {
    pub mark: Mark,
    /// The calls between the last failure and it.
    pub detour: u32,
}

/// What a mistake took from the agent.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Cost {
    pub calls: f64,
    pub minutes: f64,
}

/// An agent does other work between a failure and its way out, so only this much is put down to the mistake.
const LONGEST_DETOUR: Cost = Cost { calls: 4.0, minutes: 5.0 };

impl Cost {
    /// Nothing, if there are none.
    pub fn mean(all: impl Iterator<Item = Self>) -> Self {
        let all: Vec<Self> = all.collect();
        let (count, sum) = (all.len().max(1) as f64, all.into_iter().sum::<Self>());
        Self { calls: sum.calls / count, minutes: sum.minutes / count }
    }
}

impl std::iter::Sum for Cost {
    fn sum<I: Iterator<Item = Self>>(all: I) -> Self {
        all.fold(Self::default(), |sum, one| Self { calls: sum.calls + one.calls, minutes: sum.minutes + one.minutes })
    }
}

impl Episode {
    /// `None` for a failure that can teach nothing.
    pub fn of(call: &Call, fault: &Fault) -> Option<Self> {
        let part = fault.part.map(|at| &call.parts()[at]);
        let is_ours = matches!(call.kind, ToolKind::Ours | ToolKind::Wait);
        // A model may garble a tool's name.
        if call.tool.contains([' ', '"', '<', '\n']) {
            return None;
        }
        // A tool that is always down has to be done without.
        let passes = fault.cause == Cause::Outage && (part.is_some() || call.kind == ToolKind::Shell);
        if is_ours || passes || fault.cause == Cause::EditCheck || (part.is_none() && !fault.is_the_tools) {
            return None;
        }
        // A script may end badly and print only its results.
        let says_what = fault.cause != Cause::Other
            || part.is_none()
            || fingerprint::sounds_wrong(&fault.line)
            || output::reports_failure(&fault.line);
        if !says_what || fault.line.is_empty() {
            return None;
        }
        let (form, blamed) =
            (part.map(|part| Form::of(call, part)), fault.blamed.as_deref().map(|word| call.relative(word)));
        let missing = fault.blamed.as_ref().filter(|_| fault.cause == Cause::NoPath);
        let missing = missing
            .map(|path| part.map_or_else(|| path.trim_end_matches('/').to_owned(), |part| call.locate(part, path)));
        let trigger = match (missing, &form) {
            (Some(path), _) => Trigger::Path(path),
            (None, Some(form)) => Trigger::Command(shape_of(form, blamed, fault.cause)),
            (None, None) => {
                let with =
                    call.input.iter().find(|(_, value)| blamed.is_some_and(token::lasts) && value.as_str() == blamed);
                let with = with.zip(blamed).map(|((name, _), value)| (name.clone(), Holds::Value(value.to_owned())));
                Trigger::Tool(ToolShape { name: call.tool.to_owned(), with, lacks: Vec::new() })
            }
        };
        let path = if let Trigger::Path(path) = &trigger { Some(path.as_str()) } else { call.path() };
        Some(Self {
            mark: call.mark,
            sign: sign_of(fault, &trigger, blamed)?,
            cause: fault.cause,
            error: fault.line.clone(),
            pattern: fault.patterns.first().cloned(),
            tool: call.tool.to_owned(),
            is_pointed: blamed.is_some(),
            place: path.and_then(|path| path.rsplit_once('/')).map(|(folder, _)| folder.to_owned()),
            site: (form.is_none().then(|| token::route(call.target)).flatten())
                .map(|route| crate::text::before(&route, "/").to_owned()),
            skill: None,
            form,
            trigger,
            failures: 1,
            refuted: Vec::new(),
            finding: None,
            is_past: false,
            is_flaky: false,
            way_out: None,
            machine: call.machine,
        })
    }

    /// Whether its lesson can be untrue on another machine that has the same project.
    pub fn depends_on_the_machine(&self) -> bool {
        match (self.finding.as_ref().map(|finding| &finding.remedy), self.cause, &self.trigger) {
            (Some(remedy), ..) if remedy.is_shared() => *remedy == Remedy::Quotes,
            (_, Cause::Shell, _) | (_, Cause::Unavailable, Trigger::Tool(_)) => true,
            (_, Cause::NoProgram, Trigger::Command(shape)) => {
                shape.words.first().is_some_and(|word| !word.starts_with('.'))
            }
            (_, Cause::Usage, Trigger::Command(shape)) => {
                shape.words.first().is_some_and(|word| crate::shell::is_viewer(word))
            }
            (_, _, Trigger::Path(path)) => path.starts_with(['/', '~']),
            _ => false,
        }
    }

    /// Of the lesson that it belongs to. Each machine has its own about itself.
    pub(crate) fn lesson_key(&self) -> String {
        let remedy = self.finding.as_ref().map(|finding| &finding.remedy).filter(|remedy| remedy.is_shared());
        let key = remedy.map_or_else(|| self.sign.clone(), Remedy::key);
        if self.machine != 0 && self.depends_on_the_machine() { format!("{key} @{}", self.machine) } else { key }
    }

    /// The same before a remedy was found.
    pub(crate) fn first_key(&self) -> String {
        Self { finding: None, ..self.clone() }.lesson_key()
    }

    /// Whether the agent could have avoided it. A red run counts only if a step would have spared it.
    pub fn is_a_mistake(&self) -> bool {
        let has_a_cure = self.finding.as_ref().is_some_and(|finding| finding.remedy.is_shared());
        !self.is_flaky && (self.cause.is_a_mistake() || has_a_cure)
    }

    /// Its failed calls, and the search for a way out. A step that had to come first was needed anyway.
    pub fn cost(&self) -> Cost {
        let takes_a_step = self.finding.as_ref().is_some_and(|finding| matches!(finding.remedy, Remedy::Step(_)));
        let (detour, minutes) = self.way_out.map_or((0, 0.0), |WayOut { mark, detour }| {
            (detour.saturating_sub(takes_a_step.into()), (mark.at - self.mark.at).as_seconds_f64() / 60.0)
        });
        Cost {
            calls: f64::from(self.failures) + f64::from(detour).min(LONGEST_DETOUR.calls),
            minutes: minutes.clamp(0.0, LONGEST_DETOUR.minutes),
        }
    }

    /// As narrow as its remedy shows it to be.
    pub fn best_trigger(&self) -> &Trigger {
        self.finding.as_ref().and_then(|finding| finding.trigger.as_ref()).unwrap_or(&self.trigger)
    }
}

/// The broadest shape of command that fails this way.
fn shape_of(form: &Form, blamed: Option<&str>, cause: Cause) -> Shape {
    let (head, words) = (form.head(), form.words());
    if let Some(at) = head.iter().position(|word| Some(word.as_str()) == blamed) {
        return Shape::of(&head[..=at]);
    }
    let mut shape = Shape::of(head);
    let holder = words.iter().rposition(|word| token::pieces(word).any(|piece| Some(piece) == blamed));
    match (blamed, holder) {
        (Some(blamed), Some(at)) if Class::of(blamed) != Class::Text && cause != Cause::Shell => {
            // A value is known by its option.
            let option = [at, at - 1].map(|at| words[at].split('=').next().unwrap_or_default());
            let option = option.into_iter().find(|word| word.starts_with("--")).filter(|_| !blamed.starts_with('-'));
            shape.words.extend(option.into_iter().chain([blamed]).map(str::to_owned));
        }
        (Some(blamed), None) if token::lasts(blamed) => shape.mentions = Some(blamed.to_owned()),
        _ if crate::shell::is_viewer(form.program()) => {}
        _ => {
            // The task may stand behind options, as in `pnpm --filter api test`.
            let is_a_task = |at: &usize| {
                crate::shell::is_subcommand(&words[*at])
                    && (!words[at - 1].starts_with('-') || words[at - 1].contains('='))
            };
            let wants_a_task = head.last().is_some_and(|last| among("run exec", last))
                || (head.len() == 1 && words.get(1).is_some_and(|word| word.starts_with("--")));
            let task = (head.len()..words.len()).find(is_a_task).filter(|_| wants_a_task);
            shape.words.extend(task.map(|at| words[at].clone()));
            // Something in how it was called is wrong, and the error does not say what.
            let options = words[task.unwrap_or(head.len() - 1) + 1..]
                .iter()
                .filter(|word| word.starts_with('-') && cause == Cause::Usage);
            shape.words.extend(options.filter_map(|word| word.split('=').next()).take(2).map(str::to_owned));
        }
    }
    shape
}

fn sign_of(fault: &Fault, trigger: &Trigger, blamed: Option<&str>) -> Option<String> {
    let subject = match trigger {
        Trigger::Path(path) => return Some(format!("no {path}")),
        // These say the same, whichever command meets them.
        Trigger::Command(_) if matches!(fault.cause, Cause::NoDependency | Cause::Findings | Cause::NoProgram) => "",
        Trigger::Command(shape) => base_name(shape.words.first()?),
        Trigger::Tool(shape) => &shape.name,
    };
    // A guard goes on to quote the call that it stopped, a check the code, and a missing module who wanted it.
    let runs_on = matches!(fault.cause, Cause::Guard | Cause::Findings | Cause::NoDependency);
    let said = runs_on.then(|| clause::gist(&fault.line)).flatten();
    let general = fingerprint::normalise(said.as_deref().unwrap_or(&clause::core(&fault.line)));
    let start: Vec<&str> = general.split(' ').take(14).collect();
    let blamed = blamed
        .filter(
            |word| if fault.cause == Cause::Other { fault.line.contains(" following ") } else { token::lasts(word) },
        )
        .unwrap_or_default();
    (!fault.patterns.is_empty() || said.is_some() || !blamed.is_empty())
        .then(|| format!("{subject}|{blamed}|{}", start.join(" ")))
}
