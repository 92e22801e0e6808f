//! Writes an approved change, finds it again, and takes it back.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};
use evolve_base::search_terms;
use evolve_store::Cx;
use evolve_store::database::Sql;
use evolve_store::files::{self, Locked};
use evolve_store::memory::long_term::{self, Memory};
use evolve_store::memory::{Item, instruction};

use super::span::Presence;
use super::{Change, Proposal, block, git, pipeline, rule_sets, skill};

/// The file no longer holds what the owner was shown.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Stale(pub String);

/// Notes in the proposal what it is about to write before it writes, so that a crash can be undone.
pub fn apply(cx: Cx, proposal: &mut Proposal) -> Result<()> {
    let change = proposal.draft.change.clone();
    let Some(path) = pipeline::target(cx, &change) else { return remember(cx, proposal) };
    Locked::open(&cx.store.home, &path)?.rewrite(|before| {
        let after = match &change {
            Change::Patch { span, .. } => {
                let (after, placement) = span.apply(before).ok_or_else(|| changed_since(&path))?;
                skill::check_patch(before, &after)?;
                proposal.history.placement = Some(placement);
                after
            }
            Change::Create { content, .. } if before.is_empty() => content.clone().into_bytes(),
            Change::Create { .. } => return Err(Stale(format!("{} exists by now", path.display())).into()),
            Change::Instruction { text, .. } => block::with_instruction(cx, before, text)?,
            Change::Rule(rule) => {
                block::with_lines(before, &[other_rules(cx, proposal)?, vec![block::line(&rule.describe())]].concat())
            }
            Change::Memory { .. } | Change::Saying { .. } => before.to_vec(),
        };
        (proposal.history.touched, proposal.history.made_file) = (true, !path.exists());
        proposal.save(cx)?;
        Ok(after)
    })
}

fn remember(cx: Cx, proposal: &mut Proposal) -> Result<()> {
    cx.db.atomically(|| {
        let memory = match &proposal.draft.change {
            Change::Memory { text, global, lesson } => {
                let memory = Memory { text, kind: "procedure", importance: 1.0, global: *global };
                long_term::promote(cx, &Item::by_key(cx.db, *lesson)?, &memory)?
            }
            Change::Saying(word) => {
                instruction::check_replacing(cx, word, None).map_err(|why| Stale(why.to_string()))?;
                instruction::stand(cx, word, false, None)?.0
            }
            _ => return Ok(()),
        };
        proposal.history.memory = Some(memory.key);
        proposal.history.touched = true;
        proposal.save(cx)
    })
}

/// The lines of `PERFORMANCE.md` for every other rule in force.
fn other_rules(cx: Cx, proposal: &Proposal) -> Result<Vec<String>> {
    Ok(rule_sets::active(cx)?
        .iter()
        .filter(|(id, _)| *id != proposal.id())
        .map(|(_, rule)| block::line(&rule.describe()))
        .collect())
}

/// Reads back what was written: it must be there, and still be sound.
pub fn check_result(cx: Cx, proposal: &Proposal) -> Result<()> {
    ensure!(matches!(presence(cx, proposal)?, Presence::At(_)), "the change is not where it was written");
    match &proposal.draft.change {
        Change::Create { skill, content, .. } => skill::check_new(skill, content),
        Change::Rule(rule) => rule.check(),
        Change::Patch { .. } | Change::Instruction { .. } | Change::Memory { .. } | Change::Saying { .. } => Ok(()),
    }
}

pub fn changed_since(path: &Path) -> Stale {
    Stale(format!("the text to replace has changed in {}", path.display()))
}

/// Whether an applied change is where it was put.
pub fn presence(cx: Cx, proposal: &Proposal) -> Result<Presence> {
    let there = |found: bool| if found { Presence::At(0) } else { Presence::Absent };
    Ok(match &proposal.draft.change {
        Change::Patch { path, span, .. } => {
            let file = files::read(path)?;
            proposal.history.placement.as_ref().map_or(Presence::Absent, |placement| span.presence(&file, placement))
        }
        Change::Create { path, content, .. } => match files::read(path)? {
            file if file.is_empty() || file == content.as_bytes() => there(!file.is_empty()),
            _ => Presence::Edited,
        },
        Change::Rule(_) => there(true),
        Change::Instruction { path, text } => {
            let lines = block::lines(&files::read(path)?);
            match there(lines.contains(&block::line(text))) {
                Presence::Absent if lines.iter().any(|line| search_terms::likeness(line, text) >= 0.6) => {
                    Presence::Edited
                }
                found => found,
            }
        }
        Change::Memory { .. } | Change::Saying { .. } => there(
            proposal
                .history
                .memory
                .map(|key| Item::by_key(cx.db, key))
                .transpose()?
                .is_some_and(|memory| memory.present),
        ),
    })
}

/// Finds a change to a skill again that is no longer where it was. Returns whether it did.
pub fn follow_rename(cx: Cx, proposal: &mut Proposal) -> Result<bool> {
    if proposal.draft.change.skill().is_none() || !is_gone(cx, proposal)? {
        return Ok(false);
    }
    let holds_it = |path: &PathBuf| match (&proposal.draft.change, &proposal.history.placement, files::read(path)) {
        (Change::Patch { span, .. }, Some(placement), Ok(file)) => {
            placement.is_in_a_version_of(&file) && span.presence(&file, placement) != Presence::Absent
        }
        // Its name in the front matter may have changed with the folder's.
        (Change::Create { content, .. }, _, Ok(file)) => {
            content.split_once("\n---").is_some_and(|(_, body)| file.ends_with(body.as_bytes()))
        }
        _ => false,
    };
    let moved = skill::all(cx, skill::Reach::Everywhere)?.into_iter().map(|(_, path)| path).find(holds_it);
    Ok(moved.map(|path| proposal.move_to(path)).is_some())
}

/// The file of a change, and the text that it added.
fn addition(proposal: &Proposal) -> Option<(&Path, String)> {
    match &proposal.draft.change {
        Change::Patch { path, span, .. } if !span.old.contains(&span.new) => Some((path, span.new.clone())),
        Change::Create { path, content, .. } => Some((path, content.clone())),
        Change::Instruction { path, text } => Some((path, block::line(text))),
        _ => None,
    }
}

/// A checkout can bring it back.
pub fn is_committed(proposal: &Proposal) -> bool {
    addition(proposal).is_some_and(|(path, added)| git::is_on_a_branch(path, &added))
}

/// Fails if the change is missing from its file only because another git branch is checked out.
pub fn check_branch(cx: Cx, proposal: &Proposal) -> Result<()> {
    let Some((path, added)) = addition(proposal) else { return Ok(()) };
    match is_gone(cx, proposal)?.then(|| git::other_branch_with(path, &added)).flatten() {
        Some(branch) => bail!(
            "the change is not in {} here, but it is on {branch}, so it stays in force; switch there and roll back again",
            path.display()
        ),
        None => Ok(()),
    }
}

/// An edited change still acts, so it is not gone. In another version of the file, the old text gives it away.
pub fn is_gone(cx: Cx, proposal: &Proposal) -> Result<bool> {
    Ok(match (presence(cx, proposal), &proposal.draft.change) {
        (Ok(Presence::At(_)), _) => false,
        (Ok(Presence::Edited), Change::Patch { path, span, .. }) => span.is_missing_from(&files::read(path)?),
        (Ok(Presence::Edited), _) => false,
        (Ok(Presence::Absent) | Err(_), _) => true,
    })
}

/// Undoes only the change's own bytes. If those were edited, it fails and touches nothing.
pub fn undo(cx: Cx, proposal: &Proposal) -> Result<()> {
    let edited = |path: &Path| {
        format!(
            "the changed text in {} was edited since, so nothing was touched; undo it by hand and roll back again",
            path.display()
        )
    };
    match &proposal.draft.change {
        Change::Patch { path, span, .. } => {
            let Some(placement) = &proposal.history.placement else { return Ok(()) };
            skill::check_target(path)?;
            Locked::open(&cx.store.home, path)?.rewrite(|now| match span.presence(now, placement) {
                Presence::At(at) => Ok(span.undo(now, at)),
                Presence::Edited if !span.is_missing_from(now) => bail!(edited(path)),
                Presence::Absent | Presence::Edited => Ok(now.to_vec()),
            })
        }
        Change::Create { path, .. } => {
            let file = Locked::open(&cx.store.home, path)?;
            match presence(cx, proposal)? {
                Presence::Edited => bail!(edited(path)),
                // A kill or a full disk can leave the new file empty.
                Presence::Absent if !(proposal.history.made_file && path.exists()) => Ok(()),
                // The folder stays if the owner has put anything else in it.
                _ => file.remove().map(|()| drop(path.parent().map(std::fs::remove_dir))),
            }
        }
        Change::Rule(_) => shrink_block(cx, proposal, &rule_sets::list_path(cx), |_| other_rules(cx, proposal)),
        Change::Instruction { path, text } => shrink_block(cx, proposal, path, |lines| {
            ensure!(presence(cx, proposal)? != Presence::Edited, edited(path));
            Ok(lines.into_iter().filter(|line| *line != block::line(text)).collect())
        }),
        Change::Memory { .. } | Change::Saying { .. } => {
            proposal.history.memory.map_or(Ok(()), |key| long_term::forget(cx, &Item::by_key(cx.db, key)?))
        }
    }
}

/// Leaves the block with the lines that `keep` returns. A file that was made for it goes with its last line.
fn shrink_block(
    cx: Cx,
    proposal: &Proposal,
    path: &Path,
    keep: impl Fn(Vec<String>) -> Result<Vec<String>>,
) -> Result<()> {
    block::check_target(path)?;
    let file = Locked::open(&cx.store.home, path)?;
    file.rewrite(|now| Ok(block::with_lines(now, &keep(block::lines(now))?)))?;
    if proposal.history.made_file && path.exists() && file.read()?.is_empty() { file.remove() } else { Ok(()) }
}
