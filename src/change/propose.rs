//! Checks a change and stores it as a pending proposal. Nothing here writes a user's file.

use anyhow::{Result, bail, ensure};

use super::proposal::Draft;
use super::skill::{self, Reach};
use super::span::{self, Span};
use super::{Case, Change, Proposal, Status};
use crate::env::Cx;
use crate::ledger::Door;
use crate::store::Sql;
use crate::{files, redact};

/// A patch of an existing skill or, with an empty `old`, a new skill.
pub fn skill_change(cx: Cx, reach: Reach, name: &str, old: &str, new: &str) -> Result<(Change, String)> {
    let Some((skill, path)) = skill::find(cx, name, reach)? else {
        let known: Vec<String> = skill::all(cx, reach)?.into_iter().map(|(name, _)| name).take(30).collect();
        ensure!(
            old.is_empty(),
            "`skill`: there is no skill {name:?}. Known skills: [{}]. An empty `old_string` creates one",
            known.join(", ")
        );
        let path = skill::place_for(cx, name)?;
        skill::check_new(name, new)?;
        let diff = span::unified_diff(&path.to_string_lossy(), b"", new.as_bytes());
        return Ok((Change::Create { skill: name.to_owned(), path, content: new.to_owned() }, diff));
    };
    ensure!(!old.is_empty(), "`old_string` is empty, but the skill {skill} exists; give the text to replace");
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
    let diff = span::unified_diff(&path.to_string_lossy(), &before, &after);
    Ok((Change::Patch { skill, path, span }, diff))
}

pub fn submit(cx: Cx, door: Door, (change, diff): (Change, String), case: Case) -> Result<Proposal> {
    cx.db.atomically(|| {
        for earlier in Proposal::all(cx)?.iter().filter(|earlier| earlier.draft.change == change) {
            ensure!(
                matches!(earlier.status, Status::Stale | Status::Failed),
                "this is a duplicate of {}, which is {}",
                earlier.id(),
                earlier.status
            );
        }
        Proposal::insert(cx, door, Draft { change, case, diff })
    })
}
