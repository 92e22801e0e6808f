//! Pairs a failure with the similar call that worked after it. A fix is made of the agent's own calls only.

use std::collections::BTreeSet;

use anyhow::Result;
use rusqlite::Connection;
use serde::{Deserialize, Serialize};

use super::{ToolCall, ToolKind};
use crate::store::{Json, Sql};
use crate::{shell, text};

/// How many calls back a failure is looked for.
const WINDOW: u32 = 8;
const SHOWN_CHARS: usize = 200;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Fix {
    /// The command was changed.
    Command { failed: String, worked: String },
    /// The same command worked after these.
    Preparation { commands: Vec<String> },
    /// Another tool worked with these arguments changed.
    Arguments { changes: Vec<String> },
}

/// Stores the fix on each recent failure that `success` puts right, and returns their fingerprints.
pub fn pair_with_failures(db: &Connection, success: &ToolCall) -> Result<Vec<String>> {
    // With a bound limit, SQLite would plan the statement again for each call.
    let recent = format!("FROM calls WHERE session = ?1 AND at <= ?2 AND key != ?3 ORDER BY at DESC LIMIT {WINDOW}");
    let window = (success.session, success.at, success.key);
    let unfixed: Vec<bool> = db.column(&format!("SELECT teaches AND fix IS NULL {recent}"), window)?;
    if !unfixed.contains(&true) {
        return Ok(Vec::new());
    }
    let before = ToolCall::select(db, &format!("key IN (SELECT key {recent}) ORDER BY at, key"), window)?;
    let mut fixed = Vec::new();
    for (at, failure) in before.iter().enumerate().filter(|(_, call)| {
        call.fix.is_none() && call.tool == success.tool && call.can_teach() && is_retry_of(success, call)
    }) {
        let between = &before[at + 1..];
        let already_past_it = between.iter().any(|call| call.worked() && is_retry_of(call, failure));
        if let Some(fix) = difference(failure, between, success).filter(|_| !already_past_it) {
            db.run("UPDATE calls SET fix = ? WHERE key = ?", (Json(fix), failure.key))?;
            fixed.extend(failure.pattern.clone());
        }
    }
    Ok(fixed)
}

fn words(command: &str) -> Vec<&str> {
    shell::commands(command).concat()
}

/// Whether `later` tries what `earlier` tried.
pub fn is_retry_of(later: &ToolCall, earlier: &ToolCall) -> bool {
    if later.tool != earlier.tool || later.kind() != ToolKind::Shell {
        return later.tool == earlier.tool && later.target == earlier.target;
    }
    let main = |call: &ToolCall| shell::main_command(&call.target).map(|words| words.join(" "));
    // Looking something up about a command is not trying it again.
    let (old, new) = match (main(earlier), main(later)) {
        (Some(old), Some(new)) => (old, new),
        (None, None) => (earlier.target.clone(), later.target.clone()),
        _ => return false,
    };
    let (old, new) = (words(&old), words(&new));
    let shared = old.iter().filter(|word| new.contains(word) || new.contains(&word.trim_start_matches("./"))).count();
    let gists = shell::gist(&earlier.target).zip(shell::gist(&later.target));
    let other_subcommand = old.first() == new.first()
        && gists.is_some_and(|(old, new)| !old.starts_with(&new) && !new.starts_with(&old))
        && !["missing command", "wrong usage"].contains(&earlier.error_kind());
    let renamed_program =
        old.first().zip(new.first()).is_some_and(|(old, new)| old != new && new.contains(old)) && old[1..] == new[1..];
    renamed_program
        || (shared * 2 >= old.len().max(1) && (shared == old.len() || shared * 3 >= new.len()) && !other_subcommand)
}

fn difference(failure: &ToolCall, between: &[ToolCall], success: &ToolCall) -> Option<Fix> {
    if failure.kind() != ToolKind::Shell {
        let keys: BTreeSet<&String> = failure
            .input
            .keys()
            .chain(success.input.keys())
            .filter(|key| failure.input.get(*key) != success.input.get(*key))
            .collect();
        let change = |key: &&String| {
            success
                .input
                .get(*key)
                .map_or_else(|| format!("no {key}"), |value| format!("{key} = {}", text::brief(value, 80)))
        };
        return (failure.kind() != ToolKind::Write && (1..=2).contains(&keys.len()))
            .then(|| Fix::Arguments { changes: keys.iter().map(change).collect() });
    }
    // With an edit in between, the edit may be what helped.
    if between.iter().any(|call| call.kind() == ToolKind::Write)
        || [failure, success].iter().any(|call| call.target.contains('\n') || call.target.len() > SHOWN_CHARS)
    {
        return None;
    }
    let (old, new) = (words(&failure.target), words(&success.target));
    if old == new {
        let prepares = |call: &&ToolCall| {
            call.worked() && call.kind() == ToolKind::Shell && shell::main_command(&call.target).is_some()
        };
        let commands: Vec<String> =
            between.iter().filter(prepares).map(|call| text::brief(&call.target, SHOWN_CHARS)).collect();
        return (1..=2).contains(&commands.len()).then_some(Fix::Preparation { commands });
    }
    // A path that was guessed wrong once teaches nothing about the next one.
    let only_operands_differ = old.first() == new.first()
        && old
            .iter()
            .filter(|word| word.starts_with('-') && !word.ends_with(')'))
            .eq(new.iter().filter(|word| word.starts_with('-') && !word.ends_with(')')));
    let guessed_a_path = failure.error_kind() == "missing file"
        && (only_operands_differ || shell::main_command(&failure.target).is_none() || old.first() == Some(&"cd"));
    (!guessed_a_path && !is_on_another_file(&old, &new))
        .then(|| Fix::Command { failed: failure.target.clone(), worked: success.target.clone() })
}

/// The same command on another file or page is another job. An option's value may well be the fix.
fn is_on_another_file(old: &[&str], new: &[&str]) -> bool {
    let mut changed = (0..old.len()).filter(|at| old.get(*at) != new.get(*at));
    old.len() == new.len()
        && changed.all(|at| {
            let is_operand = at > 0 && !old[at - 1].starts_with("--") && !old[at].starts_with('-');
            let is_file = text::pattern!(r"^([^/]*/)+[^/:]+$|\.[a-z]{1,4}$").is_match(old[at]);
            is_operand && is_file && old[at].rsplit('/').next() != new[at].rsplit('/').next()
        })
}

impl Fix {
    pub fn describe(&self) -> String {
        match self {
            Self::Preparation { commands } => format!("The same command worked after `{}`.", commands.join("` and `")),
            Self::Arguments { changes } => format!("The same call worked with {}.", changes.join(" and ")),
            Self::Command { failed, worked } => {
                let (old, new) = (words(failed), words(worked));
                let only_in = |these: &[&str], those: &[&str]| {
                    these.iter().filter(|word| !those.contains(word)).copied().collect::<Vec<_>>().join(" ")
                };
                let change = match (only_in(&old, &new), only_in(&new, &old)) {
                    (removed, added) if removed.is_empty() && added.is_empty() => "Reorder it".to_owned(),
                    (removed, added) if removed.is_empty() => format!("Add `{added}`"),
                    (removed, added) if added.is_empty() => format!("Leave out `{removed}`"),
                    (removed, added) => format!("Use `{added}` in place of `{removed}`"),
                };
                format!("{change}: `{worked}` worked where `{failed}` failed.")
            }
        }
    }
}
