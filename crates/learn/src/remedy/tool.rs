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
    let evades = changes.iter().any(|change| change.evades());
    let named: Vec<Change> = changes
        .iter()
        .filter(|change| change.is_named(open) && (same_target || cause != Cause::Other))
        .cloned()
        .collect();
    let (changes, proof) = match (named.len(), changes.len()) {
        // Where no such name exists, the one that does need not be the one that was meant.
        (1.., _) if matches!(&named[0], Change::Set { to, .. } if !token::lasts(to)) => (named, Proof::Close),
        (1.., _) => (named, Proof::Evident),
        (0, 1..=2) if same_target && !rewritten && open.tries <= 2 => {
            (changes, if evades { Proof::Evident } else { Proof::Close })
        }
        _ => return None,
    };
    let (with, lacks) = changes[0].condition();
    // To leave out what a guard forbids is to obey it.
    let obeys = proof == Proof::Evident && changes.iter().all(|change| matches!(change, Change::Dropped { .. }));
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
            setting(old).zip(setting(new).or_else(|| id(new))),
            prefix,
        ) {
            (Value::Object(old), Value::Object(new), ..) => {
                rewritten |= differences(&format!("{name}."), old, new, changes)
            }
            (_, _, Some((from, to)), ..) if from != to => changes.push(Change::Retyped { name, from, to }),
            (.., Some(prefix)) => changes.push(Change::Unprefixed { name, prefix: prefix.to_owned() }),
            (.., Some((from, to)), _) => changes.push(Change::Set { name, from, to }),
            _ => rewritten |= name != "description",
        }
    }
    rewritten
}

fn id(value: &Value) -> Option<String> {
    value.as_str().filter(|text| Class::of(text) == Class::Number).map(str::to_owned)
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
            Self::Retyped { .. } | Self::Unprefixed { .. } => false,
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
            Self::Unprefixed { name, prefix } => with(name, Holds::Prefix(prefix.clone())),
        }
    }
}

/// Whether a call of another tool did the job.
pub fn substitute(open: &Open, call: &Call) -> Option<Finding> {
    let (cause, failed) = (open.episode.cause, open.episode.tool.as_str());
    if !matches!(cause, Cause::Unavailable | Cause::Guard | Cause::Other) || open.tries > 3 {
        return None;
    }
    let is_off = cause == Cause::Unavailable;
    let strong = if is_off { Proof::Evident } else { Proof::Close };
    let same_target = |target: &str| open.target.len() > 4 && call.relative(target) == call.relative(&open.target);
    let wanted_the_web = text::has_any(&failed.to_lowercase(), &["web", "browser", "fetch"]);
    if call.kind == ToolKind::Shell {
        let is_named =
            |gist: String| open.blamed.as_ref().is_some_and(|name| is_off && gist.split(' ').any(|word| word == name));
        let takes_it = |part: &&Part| {
            part.words.iter().any(|word| same_target(&word.text))
                && (cause != Cause::Other || !part.role().is_idle() || open.names("EISDIR"))
        };
        let fetches = |part: &&Part| is_off && wanted_the_web && among("curl wget", part.program());
        let exact = call.parts().iter().find(|part| is_named(part.gist()) || takes_it(part));
        let part = exact.or_else(|| call.parts().iter().find(fetches))?;
        let strong = if exact.is_some() { strong } else { Proof::Close };
        let mut form = Form::of(call, part);
        if is_named(part.gist()) {
            // From the program that does it, without a wrapper of the day.
            form = Form(form.head()[form.head().len().saturating_sub(2)..].to_vec());
        }
        let bypass = cause == Cause::Guard || guard::bypasses(part.source(call.target));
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
        && token::mentions(&open.hint, call.tool)
        && call.tool.contains(|c: char| c == '_' || c.is_uppercase());
    let proof = match call.kind {
        ToolKind::Chore | ToolKind::Wait | ToolKind::Ours => return None,
        ToolKind::Read | ToolKind::Search if cause == Cause::Other => return None,
        _ if is_recommended && cause != Cause::Other => Proof::Evident,
        _ if ToolKind::of(failed) == ToolKind::Shell => return None,
        _ if same_target(call.target) || (are_kin && is_off) => strong,
        ToolKind::Other
            if is_off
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
