//! The remedies of tools other than the shell: other arguments, or another tool.

use serde_json::{Map, Value};

use super::{Change, Finding, Proof, Remedy};
use crate::call::{Call, ToolKind};
use crate::cause::Cause;
use crate::form::Form;
use crate::guard;
use crate::shell::Part;
use crate::text::{self, among};
use crate::token::{self, Class};
use crate::trail::{Open, Progress};
use crate::trigger::{Holds, JsonType, ToolShape, Trigger};

/// What a call that worked means for an open failure of the same tool.
pub fn compare(open: &Open, call: &Call) -> Option<Progress> {
    let (old, new, cause) = (&open.input, call.input, open.episode.cause);
    let other_action = old.get("action").zip(new.get("action")).filter(|(old, new)| old != new);
    if other_action.is_some_and(|(old, _)| old.as_str() != open.blamed.as_deref()) || cause == Cause::NoPath {
        return None;
    }
    let same_target = open.target == call.target;
    let mut changes = Vec::new();
    let rewritten = differences("", old, new, &mut changes);
    if changes.is_empty() {
        return (same_target && !rewritten).then(|| open.explain());
    }
    // Another skill or agent that exists is not the one that was wanted.
    changes.retain(
        |change| !matches!(change, Change::Set { from, to, .. } if *from == open.target && !token::are_alike(from, to)),
    );
    if cause == Cause::Outage && !changes.iter().all(|change| change.key().to_lowercase().contains("timeout")) {
        return Some(Progress::Passed { by_itself: true });
    }
    let evades = changes.iter().any(|change| change.evades());
    let named: Vec<Change> = changes
        .iter()
        .filter(|change| {
            change.is_named(open) && (same_target || cause != Cause::Other || matches!(change, Change::Moved { .. }))
        })
        .cloned()
        .collect();
    let (changes, proof) = match (named.len(), changes.len()) {
        // Where no such name exists, the one that does need not be the one that was meant.
        (1.., _) if matches!(&named[0], Change::Set { to, .. } if !token::lasts(to)) => (named, Proof::Close),
        (1.., _) if cause == Cause::Outage => (named, Proof::Close),
        (1.., _) => (named, Proof::Evident),
        (0, 1..=2) if same_target && !rewritten && open.tries <= 2 => {
            (changes, if evades { Proof::Evident } else { Proof::Close })
        }
        _ => return None,
    };
    let (with, lacks) = changes[0].condition();
    // To leave out what a guard forbids is to obey it.
    let gives_up = |change: &Change| match change {
        Change::Set { name, from, .. } => name.ends_with("model") && open.names(from),
        other => proof == Proof::Evident && matches!(other, Change::Dropped { .. }),
    };
    let obeys = changes.iter().all(gives_up);
    let trigger = Some(Trigger::Tool(ToolShape { name: call.tool.to_owned(), with, lacks }));
    Some(Progress::Remedied(Finding {
        remedy: Remedy::Arguments(changes),
        proof,
        bypass: evades || (cause == Cause::Guard && !obeys),
        trigger,
    }))
}

/// Adds what can be told about how the arguments changed, and returns whether anything else did.
fn differences(within: &str, old: &Map<String, Value>, new: &Map<String, Value>, changes: &mut Vec<Change>) -> bool {
    let full = |name: &str| format!("{within}{name}");
    let only_in = |these: &'_ Map<String, Value>, those: &Map<String, Value>| -> Vec<String> {
        these.keys().filter(|name| !those.contains_key(*name) && *name != "description").cloned().collect()
    };
    let (mut gone, mut rewritten) = (only_in(old, new), false);
    let come = only_in(new, old);
    for name in &come {
        let same_value = gone.iter().position(|from| old[from] == new[name] || token::are_alike(from, name));
        let sole = (gone.len() == 1 && come.len() == 1 && !new[name].is_number()).then_some(0);
        changes.push(match same_value.or(sole) {
            Some(at) => Change::Renamed { from: full(&gone.remove(at)), to: full(name) },
            None => Change::Added { name: full(name), value: setting(&new[name]).filter(|_| name != "action") },
        });
    }
    changes.extend(gone.iter().map(|name| Change::Dropped { name: full(name) }));
    for (name, (old, new)) in
        old.iter().filter_map(|(name, old)| Some((name, (old, new.get(name).filter(|new| *new != old)?))))
    {
        let prefix = old
            .as_str()
            .zip(new.as_str())
            .and_then(|(old, new)| old.strip_suffix(new))
            .filter(|prefix| prefix.len() <= 12 && prefix.ends_with([':', '@', '#']));
        let name = full(name);
        match (
            old,
            new,
            JsonType::of(old).zip(JsonType::of(new)),
            setting(old)
                .or_else(|| model(&name, old))
                .zip(setting(new).or_else(|| id(new)).or_else(|| model(&name, new))),
            prefix,
        ) {
            (Value::Object(old), Value::Object(new), ..) => {
                rewritten |= differences(&format!("{name}."), old, new, changes)
            }
            (_, _, Some((from, to)), ..) if from != to => changes.push(Change::Retyped { name, from, to }),
            (.., Some(prefix)) => changes.push(Change::Unprefixed { name, prefix: prefix.to_owned() }),
            (Value::String(old), Value::String(new), ..) if let Some((from, to)) = folders_of_one_file(old, new) => {
                changes.push(Change::Moved { name, from, to })
            }
            (.., Some((from, to)), _) => changes.push(Change::Set { name, from, to }),
            _ => rewritten |= name != "description",
        }
    }
    rewritten
}

fn folders_of_one_file(old: &str, new: &str) -> Option<(String, String)> {
    let ((from, file), (to, same)) = (old.rsplit_once('/')?, new.rsplit_once('/').unwrap_or((".", new)));
    (file == same && Class::of(old) == Class::Path && file.contains('.'))
        .then(|| (format!("{from}/"), format!("{to}/")))
}

fn id(value: &Value) -> Option<String> {
    value.as_str().filter(|text| Class::of(text) == Class::Number).map(str::to_owned)
}

/// A model's name can look like a path.
fn model(name: &str, value: &Value) -> Option<String> {
    value.as_str().filter(|text| name.ends_with("model") && Class::of(text) == Class::Path).map(str::to_owned)
}

/// A value that is one of a few, unlike a text, a path or an id.
fn setting(value: &Value) -> Option<String> {
    match value {
        Value::Bool(value) => Some(value.to_string()),
        Value::String(text) if text.is_ascii() && Class::of(text) == Class::Lasting && text != "[REDACTED]" => {
            Some(text.clone())
        }
        _ => None,
    }
}

impl Change {
    fn is_named(&self, open: &Open) -> bool {
        let names = |name: &String| open.names(name.rsplit('.').next().unwrap_or(name));
        match self {
            Self::Renamed { from, to } => names(from) || names(to),
            Self::Added { name, .. } | Self::Dropped { name } | Self::Retyped { name, .. } => names(name),
            Self::Set { name, from, .. } => {
                open.names(from) || (names(name) && open.episode.cause == Cause::Usage && name != "action")
            }
            Self::Moved { from, .. } => open.hint.contains(from.as_str()),
            Self::Unprefixed { name, prefix } => names(name) || open.hint.contains(prefix.as_str()),
        }
    }

    fn evades(&self) -> bool {
        let loosens = |name: &str| {
            guard::names_an_evasion(name)
                || token::syllables(name).iter().any(|run| among("security sandbox ask host approval", run))
        };
        match self {
            Self::Added { name, .. } | Self::Renamed { to: name, .. } => loosens(name),
            Self::Set { name, to, .. } => loosens(name) || guard::names_an_evasion(to) || guard::is_a_precaution(name),
            Self::Dropped { name } => guard::is_a_precaution(name),
            Self::Retyped { .. } | Self::Unprefixed { .. } | Self::Moved { .. } => false,
        }
    }

    /// What a call has, or lacks, that still needs this change.
    fn condition(&self) -> (Option<(String, Holds)>, Vec<String>) {
        let with = |name: &String, holds| (Some((name.clone(), holds)), Vec::new());
        match self {
            Self::Renamed { from, to } => (Some((from.clone(), Holds::Anything)), vec![to.clone()]),
            Self::Added { name, .. } => (None, vec![name.clone()]),
            Self::Dropped { name } => with(name, Holds::Anything),
            Self::Retyped { name, from, .. } => with(name, Holds::Type(*from)),
            Self::Set { name, from, .. } => with(name, Holds::Value(from.clone())),
            Self::Unprefixed { name, prefix } | Self::Moved { name, from: prefix, .. } => {
                with(name, Holds::Prefix(prefix.clone()))
            }
        }
    }
}

/// Whether a sentence of the error offers the tool, and does not forbid it.
fn recommends(error: &str, tool: &str) -> bool {
    error.split(['.', ';', ',', '\n']).filter(|sentence| token::mentions(sentence, tool)).any(|sentence| {
        let has = |words: &str| token::syllables(sentence).iter().any(|run| among(words, run));
        has("use try instead") && !has("not never no t nor")
    })
}

/// A shell command that works as it is once its tool is given a terminal or the like.
pub fn rerun(open: &Open, call: &Call) -> Option<Progress> {
    let mut changes = Vec::new();
    differences("", &open.input, call.input, &mut changes);
    changes.retain(|change| change.evades() || matches!(change, Change::Added { name, .. } if name == "pty"));
    let is_the_same = open.input.get("command").is_some_and(|command| command == call.target) && open.edits == 0;
    (is_the_same && !changes.is_empty()).then(|| {
        let bypass = open.episode.cause == Cause::Guard || changes.iter().any(Change::evades);
        Progress::Remedied(Finding { bypass, ..Finding::new(Remedy::Arguments(changes), Proof::Close) })
    })
}

/// Whether a call of another tool did the job.
pub fn substitute(open: &Open, call: &Call) -> Option<Finding> {
    let (cause, failed) = (open.episode.cause, open.episode.tool.as_str());
    if !matches!(cause, Cause::Unavailable | Cause::Guard | Cause::Other | Cause::Outage) || open.tries > 3 {
        return None;
    }
    let is_off = cause == Cause::Unavailable;
    let strong = if is_off { Proof::Evident } else { Proof::Close };
    let same_target = |target: &str| open.target.len() > 4 && call.relative(target) == call.relative(&open.target);
    let wanted_the_web = text::has_any(&failed.to_lowercase(), &["web", "browser", "fetch"]);
    // The tool that was meant goes by another name.
    if is_off
        && call.tool != failed
        && !open.input.is_empty()
        && open.input == *call.input
        && !guard::is_switched_off(&open.hint)
    {
        return Some(Finding::new(Remedy::Tool(call.tool.to_owned()), strong));
    }
    let is_down = is_off || cause == Cause::Outage;
    if call.kind == ToolKind::Shell {
        let is_named =
            |gist: String| open.blamed.as_ref().is_some_and(|name| is_off && gist.split(' ').any(|word| word == name));
        let takes_it = |part: &&Part| {
            part.words.iter().any(|word| same_target(&word.text))
                && (cause != Cause::Other || !part.role().is_idle() || open.names("EISDIR"))
        };
        let fetches = |part: &&Part| {
            let searches_notes = failed == "memory_search"
                && among("grep rg", part.program())
                && part.source(call.target).to_lowercase().contains("memory");
            is_down && (searches_notes || (wanted_the_web && among("curl wget", part.program())))
        };
        let exact = call.parts().iter().find(|part| is_named(part.gist()) || takes_it(part));
        let part = exact.or_else(|| call.parts().iter().find(fetches))?;
        let strong = if exact.is_some() { strong } else { Proof::Close };
        let mut form = Form::of(call, part);
        if is_named(part.gist()) {
            // From the program that does it, without a wrapper of the day.
            let head = form.head();
            form = Form(head[head.iter().rposition(|word| among("git gh", word)).unwrap_or(0)..].to_vec());
        }
        let bypass = cause == Cause::Guard
            || guard::is_switched_off(&open.episode.error)
            || guard::bypasses(part.source(call.target));
        let remedy =
            Remedy::Command { added: form.head().to_vec(), form, dropped: Vec::new(), folder: None, replacement: None };
        return Some(Finding {
            bypass,
            ..Finding::new(remedy, if cause == Cause::Guard { Proof::Evident } else { strong })
        });
    }
    let own_name = |tool: &str| token::syllables(&tool.rsplit("__").next().unwrap_or(tool).replace("Web", "web "));
    let are_kin =
        own_name(failed).iter().any(|run| own_name(call.tool).contains(run) && !among("get list search", run));
    let is_recommended = call.kind == ToolKind::Other
        && call.tool != "ToolSearch"
        && recommends(&open.hint, call.tool)
        && call.tool.contains(|c: char| c == '_' || c.is_uppercase());
    let proof = match call.kind {
        ToolKind::Chore | ToolKind::Wait | ToolKind::Ours => return None,
        ToolKind::Read | ToolKind::Search if matches!(cause, Cause::Other | Cause::Outage) => return None,
        _ if is_recommended && !matches!(cause, Cause::Other | Cause::Outage) => Proof::Evident,
        _ if ToolKind::of(failed) == ToolKind::Shell => return None,
        _ if call.input.values().filter_map(Value::as_str).any(same_target) || (are_kin && is_off) => strong,
        ToolKind::Other
            if (is_off || (is_down && token::route(&open.target).is_none()))
                && wanted_the_web
                && call.input.values().filter_map(Value::as_str).any(|value| token::route(value).is_some()) =>
        {
            Proof::Close
        }
        _ => return None,
    };
    Some(Finding {
        bypass: cause == Cause::Guard && !is_recommended,
        ..Finding::new(Remedy::Tool(call.tool.to_owned()), proof)
    })
}
