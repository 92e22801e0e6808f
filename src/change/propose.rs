//! Checks a change and stores it as a pending proposal. Nothing here writes a user's file.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};
use evolve_base::choice::choice;
use evolve_base::{search_terms, text};
use evolve_learn::{fingerprint, redact};
use evolve_store::database::Sql;
use evolve_store::ids::ItemKey;
use evolve_store::ledger::Door;
use evolve_store::memory::Item;
use evolve_store::memory::instruction::Word;
use evolve_store::{Cx, files};

use super::backtest::{self, Backtest};
use super::follow::Basis;
use super::proposal::Draft;
use super::rule::Rule;
use super::skill::{self, Reach};
use super::span::{self, Span};
use super::{Case, Change, Proposal, Status, block, evidence, rule_sets};
use crate::change::instructions;

choice!(Promotion { Instructions = "instructions", Memory = "memory", Global = "global" });

/// Two changes to the same place that share this much of their wording are near enough the same.
const NEAR_SAME: f64 = 0.6;

/// A change that has passed its checks, with what they found.
pub struct Checked {
    change: Change,
    diff: String,
    backtest: Option<Backtest>,
    pattern: Option<String>,
    basis: Option<Basis>,
}

impl Checked {
    fn new(change: Change, path: &Path, before: &[u8], after: &[u8]) -> Self {
        Self {
            change,
            diff: span::unified_diff(&path.to_string_lossy(), before, after),
            backtest: None,
            pattern: None,
            basis: None,
        }
    }

    pub fn change(&self) -> &Change {
        &self.change
    }

    pub(super) fn with(self, case: Case) -> Draft {
        Draft {
            change: self.change,
            diff: self.diff,
            case: Case {
                backtest: self.backtest,
                pattern: case.pattern.clone().or(self.pattern),
                basis: case.basis.clone().or(self.basis),
                ..case
            },
        }
    }
}

/// A patch of an existing skill or, with an empty `old`, a new skill.
pub fn skill_change(cx: Cx, reach: Reach, name: &str, old: &str, new: &str) -> Result<Checked> {
    let Some((skill, path)) = skill::find(cx, name, reach)? else {
        let known: Vec<String> = skill::all(cx, reach)?.into_iter().map(|(name, _)| name).take(30).collect();
        ensure!(
            old.is_empty(),
            "`skill`: there is no skill {name:?}. Known skills: [{}]. An empty `old_string` creates one",
            known.join(", ")
        );
        let path = skill::place_for(cx, name, reach)?;
        skill::check_new(name, new)?;
        return Ok(Checked::new(
            Change::Create { skill: name.to_owned(), path: path.clone(), content: new.to_owned() },
            &path,
            b"",
            new.as_bytes(),
        ));
    };
    ensure!(!old.is_empty(), "`old_string` is empty, but the skill {skill} exists; give the text to replace");
    patch(skill, path, old, new)
}

pub(super) fn patch(skill: String, path: PathBuf, old: &str, new: &str) -> Result<Checked> {
    ensure!(
        redact::mask(old) == old,
        "`old_string` contains a secret, which is never stored; choose a span without it, or edit the file by hand"
    );
    let before = files::read(&path)?;
    let span = Span::fitted(&before, old, new)?;
    let Some((after, _)) = span.apply(&before).filter(|(after, _)| *after != before) else {
        bail!("the patch changes nothing: `new_string` equals `old_string`");
    };
    skill::check_patch(&before, &after)?;
    Ok(Checked::new(Change::Patch { skill, path: path.clone(), span }, &path, &before, &after))
}

pub fn rule(cx: Cx, rule: Rule) -> Result<Checked> {
    rule.check()?;
    // A standing hint meets no call, so there is nothing to replay.
    let (backtest, pattern) = (!rule.is_standing()).then(|| backtest::replay(cx, &rule)).transpose()?.unzip();
    let path = rule_sets::list_path(cx);
    let before = files::read(&path)?;
    let after = block::with_lines(&before, &[block::lines(&before), vec![block::line(&rule.describe())]].concat());
    Ok(Checked { backtest, pattern: pattern.flatten(), ..Checked::new(Change::Rule(rule), &path, &before, &after) })
}

/// A lesson or a preference as a standing instruction or a long-term memory.
pub fn promotion(cx: Cx, item: &Item, fix: Option<&str>, to: Promotion) -> Result<Checked> {
    ensure!(
        !item.from_repository,
        "{0} is the repository's text, and not yours; `evolve accept {0}` or `evolve workspace trust` makes it so",
        item.reference
    );
    let summary = text::brief(&item.content.summary, 200);
    let text = fix.map_or(summary.clone(), |fix| format!("{summary} → {}", text::brief(fix, 260)));
    let pattern = item
        .content
        .error
        .as_deref()
        .and_then(|error| fingerprint::of(error).into_iter().next())
        .map(|print| print.pattern);
    let checked = match to {
        Promotion::Instructions => instruction(cx, instructions::path(cx)?, text)?,
        Promotion::Memory | Promotion::Global => memory(text, to == Promotion::Global, item.key),
    };
    Ok(Checked { pattern, basis: Basis::of_entry(cx, item)?, ..checked })
}

pub(super) fn memory(text: String, global: bool, lesson: ItemKey) -> Checked {
    let (place, line) = (if global { "global memory" } else { "long-term memory" }, format!("{text}\n"));
    Checked::new(Change::Memory { text, global, lesson }, Path::new(place), b"", line.as_bytes())
}

pub(super) fn saying(word: Word) -> Checked {
    let line = format!("{}\n", word.text);
    Checked::new(Change::Saying(word), Path::new("standing instructions"), b"", line.as_bytes())
}

pub(super) fn instruction(cx: Cx, path: PathBuf, text: String) -> Result<Checked> {
    cx.ws.check_link(&path)?;
    block::check_target(&path)?;
    let before = files::read(&path)?;
    let after = block::with_instruction(cx, &before, &text)?;
    ensure!(after != before, "{} already says this", path.display());
    Ok(Checked::new(Change::Instruction { path: path.clone(), text }, &path, &before, &after))
}

/// Refuses a duplicate, and what the owner or a trial turned down unless there is new evidence.
pub fn submit(cx: Cx, door: Door, checked: Checked, case: Case) -> Result<Proposal> {
    let draft = checked.with(case);
    cx.db.atomically(|| {
        for earlier in Proposal::all(cx)?.iter().rev() {
            let (id, status) = (earlier.id(), earlier.status);
            if status.is_open() || status == Status::Kept {
                ensure!(earlier.draft.change != draft.change, "this is a duplicate of {id}, which is {status}");
            } else if matches!(status, Status::Rejected | Status::Reverted) && !earlier.history.withdrawn && is_near_same(&earlier.draft.change, &draft.change) {
                ensure!(
                    evidence::newer_than(cx, &draft.case.evidence, &earlier.draft.case.evidence, earlier.changed)? > 0,
                    "this is much the same as {id}, which was {status} on {} ({}). To raise it again, cite newer signals or entries in `evidence`",
                    cx.ws.day_of(earlier.changed),
                    earlier.history.reason.as_deref().unwrap_or("no reason was given")
                );
            }
        }
        Proposal::insert(cx, door, draft)
    })
}

fn is_near_same(a: &Change, b: &Change) -> bool {
    let alike = |a: &str, b: &str| search_terms::likeness(a, b) >= NEAR_SAME;
    // Only the words that a patch adds or removes tell it from another at the same spot.
    let changed_words = |span: &Span| {
        search_terms::stems(&span.new)
            .symmetric_difference(&search_terms::stems(&span.old))
            .cloned()
            .collect::<Vec<_>>()
            .join(" ")
    };
    a == b
        || match (a, b) {
            (Change::Patch { span: one, .. }, Change::Patch { span: other, .. }) => {
                a.is_to_same_skill_as(b)
                    && (text::one_line(&one.new) == text::one_line(&other.new)
                        || alike(&changed_words(one), &changed_words(other)))
            }
            (Change::Create { content: one, .. }, Change::Create { content: other, .. }) => alike(one, other),
            (Change::Rule(one), Change::Rule(other)) => {
                one.action == other.action
                    && ((one.test.is_some() && one.test == other.test) || alike(&one.describe(), &other.describe()))
            }
            (Change::Instruction { text: one, .. }, Change::Instruction { text: other, .. }) => alike(one, other),
            (Change::Memory { text: one, global, .. }, Change::Memory { text: other, global: other_global, .. }) => {
                global == other_global && alike(one, other)
            }
            _ => false,
        }
}
