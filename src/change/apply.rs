//! Writes an approved change, finds it again, and takes it back.

use std::path::Path;

use anyhow::{Result, bail};

use super::span::Presence;
use super::{Change, Proposal, block, rule_sets, skill};
use crate::env::Cx;
use crate::files::{self, Locked};
use crate::memory::Item;
use crate::memory::long_term::{self, Memory};
use crate::terms;

/// The file no longer holds what the owner was shown.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Stale(pub String);

/// Safe to run again after a crash: a change that is already there is left alone.
pub fn apply(cx: Cx, proposal: &mut Proposal) -> Result<()> {
    match proposal.draft.change.clone() {
        Change::Patch { path, span, .. } => {
            skill::check_target(&path)?;
            let interrupted = proposal.history.placement.clone();
            Locked::open(&cx.env.home, &path)?.rewrite(|before| {
                if interrupted
                    .as_ref()
                    .is_some_and(|placement| matches!(span.presence(before, placement), Presence::At(_)))
                {
                    return Ok(before.to_vec());
                }
                let (after, placement) = span.apply(before).ok_or_else(|| changed_since(&path))?;
                skill::check_patch(before, &after)?;
                proposal.history.placement = Some(placement);
                proposal.save(cx)?;
                Ok(after)
            })
        }
        Change::Create { path, content, .. } => {
            skill::check_target(&path)?;
            Locked::open(&cx.env.home, &path)?.rewrite(|before| match content.as_bytes().starts_with(before) {
                true => Ok(content.clone().into_bytes()),
                false => Err(Stale(format!("{} exists by now", path.display())).into()),
            })
        }
        // A rule is in force by its status; `rule_sets::publish` then lists it.
        Change::Rule(_) => block::check_target(&rule_sets::list_path(cx)),
        Change::Instruction { path, text } => {
            block::check_target(&path)?;
            proposal.history.made_file |= !path.exists();
            proposal.save(cx)?;
            Locked::open(&cx.env.home, &path)?.rewrite(|before| block::with_instruction(cx, before, &text))
        }
        Change::Memory { text, global, lesson } => {
            let memory = Memory { text: &text, kind: "procedure", importance: 1.0, global };
            proposal.history.memory = Some(long_term::promote(cx, &Item::by_key(cx.db, lesson)?, &memory)?.key);
            Ok(())
        }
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
                Presence::Absent if lines.iter().any(|line| terms::likeness(line, text) >= 0.6) => Presence::Edited,
                found => found,
            }
        }
        Change::Memory { .. } => there(
            proposal
                .history
                .memory
                .map(|key| Item::by_key(cx.db, key))
                .transpose()?
                .is_some_and(|memory| memory.present),
        ),
    })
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
            Locked::open(&cx.env.home, path)?.rewrite(|now| match span.presence(now, placement) {
                Presence::At(at) => Ok(span.undo(now, at)),
                Presence::Edited if !span.is_missing_from(now) => bail!(edited(path)),
                Presence::Absent | Presence::Edited => Ok(now.to_vec()),
            })
        }
        Change::Create { path, .. } => {
            let file = Locked::open(&cx.env.home, path)?;
            match presence(cx, proposal)? {
                // The folder stays if the owner has put anything else in it.
                Presence::At(_) => file.remove().map(|()| drop(path.parent().map(std::fs::remove_dir))),
                Presence::Absent => Ok(()),
                Presence::Edited => bail!(edited(path)),
            }
        }
        Change::Rule(_) => Ok(()),
        Change::Instruction { path, text } => {
            block::check_target(path)?;
            let file = Locked::open(&cx.env.home, path)?;
            if presence(cx, proposal)? == Presence::Edited {
                bail!(edited(path));
            }
            file.rewrite(|now| {
                Ok(block::with_lines(
                    now,
                    &block::lines(now).into_iter().filter(|line| *line != block::line(text)).collect::<Vec<_>>(),
                ))
            })?;
            if proposal.history.made_file && path.exists() && file.read()?.is_empty() { file.remove() } else { Ok(()) }
        }
        Change::Memory { .. } => {
            proposal.history.memory.map_or(Ok(()), |key| long_term::forget(cx, &Item::by_key(cx.db, key)?))
        }
    }
}
