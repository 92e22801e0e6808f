//! Writes an approved change, and takes it back.

use anyhow::{Result, bail};

use super::span::Presence;
use super::{Change, Proposal, skill};
use crate::env::Cx;
use crate::files::Locked;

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
                let (after, placement) = span
                    .apply(before)
                    .ok_or_else(|| Stale(format!("the text to replace has changed in {}", path.display())))?;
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
    }
}

/// Undoes only the change's own bytes. If those were edited, it fails and touches nothing.
pub fn undo(cx: Cx, proposal: &Proposal) -> Result<()> {
    match (&proposal.draft.change, &proposal.history.placement) {
        (Change::Patch { path, span, .. }, Some(placement)) => {
            skill::check_target(path)?;
            Locked::open(&cx.env.home, path)?.rewrite(|now| match span.presence(now, placement) {
                Presence::At(at) => Ok(span.undo(now, at)),
                Presence::Absent => Ok(now.to_vec()),
                Presence::Edited => bail!(
                    "the patched text in {} was edited since, so nothing was touched; undo it by hand",
                    path.display()
                ),
            })
        }
        (Change::Patch { .. }, None) => Ok(()),
        (Change::Create { path, content, .. }, _) => {
            let file = Locked::open(&cx.env.home, path)?;
            match file.read()? {
                now if now.is_empty() => Ok(()),
                now if now == content.as_bytes() => {
                    file.remove()?;
                    // The folder stays if the owner has put anything else in it.
                    let _ = path.parent().map(std::fs::remove_dir);
                    Ok(())
                }
                _ => bail!("{} was edited since, so nothing was touched; remove it by hand", path.display()),
            }
        }
    }
}
