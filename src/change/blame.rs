//! Traces each line of a skill that we changed to its proposal, lessons and sessions.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::Result;
use evolve_base::paths;
use evolve_learn::redact;
use evolve_store::workspace::Workspace;
use evolve_store::{Cx, files};
use serde::Serialize;

use super::evidence::{self, Evidence};
use super::span::Presence;
use super::{Change, Proposal, Status, apply};

#[derive(Debug, Clone, Serialize)]
pub struct Line {
    pub line: usize,
    pub text: String,
    pub proposal: String,
    pub title: String,
    pub status: Status,
    pub lessons: Vec<String>,
    /// Those of the lessons that have been marked wrong.
    pub wrong: Vec<String>,
    pub sessions: BTreeSet<String>,
}

pub fn blame(cx: Cx, skill_file: &Path) -> Result<Vec<Line>> {
    let file = files::read(skill_file)?;
    let lines: Vec<String> = files::lines(&file).iter().map(|line| redact::mask(line)).collect();
    let mut applied = Proposal::select(cx.db, "status IN ('trial', 'kept')", [])?;
    applied.retain(|proposal| {
        proposal.draft.change.skill().is_some_and(|(_, path)| paths::resolve(path) == paths::resolve(skill_file))
    });
    applied.sort_by_key(|proposal| proposal.history.trial.as_ref().map(|trial| trial.started));

    let mut blamed: Vec<Option<Line>> = vec![None; lines.len()];
    for proposal in &applied {
        let cx = Cx { ws: &Workspace::by_id(cx.store, cx.db, proposal.workspace)?, ..cx };
        // Where later edits hide the span, its surviving lines are known by their text alone.
        let range = match (apply::presence(cx, proposal)?, &proposal.draft.change) {
            (Presence::Absent, _) => continue,
            (Presence::At(at), Change::Patch { span, .. }) => {
                let first = file[..at].iter().filter(|byte| **byte == b'\n').count();
                first..first + span.new.lines().count().max(1)
            }
            _ => 0..lines.len(),
        };
        let added: Vec<&str> = proposal
            .draft
            .diff
            .lines()
            .skip(2)
            .filter_map(|line| line.strip_prefix('+'))
            .map(|line| line.trim_start_matches('\u{feff}'))
            .collect();
        let origin = origin(cx, proposal)?;
        for (at, text) in lines
            .iter()
            .enumerate()
            .filter(|(at, text)| range.contains(at) && !text.trim().is_empty() && added.contains(&text.as_str()))
        {
            blamed[at] = Some(Line { line: at + 1, text: text.clone(), ..origin.clone() });
        }
    }
    Ok(blamed.into_iter().flatten().collect())
}

fn origin(cx: Cx, proposal: &Proposal) -> Result<Line> {
    let case = &proposal.draft.case;
    let (mut lessons, mut sessions) = (Vec::new(), BTreeSet::new());
    for evidence in evidence::find_all(cx, &case.evidence)? {
        sessions.extend(evidence.sessions(cx)?);
        if let Evidence::Lesson(lesson) = evidence {
            lessons.push(lesson.label().to_owned());
        }
    }
    let wrong = evidence::marked_wrong(cx, &case.evidence)?;
    Ok(Line {
        line: 0,
        text: String::new(),
        proposal: proposal.id(),
        title: case.title.clone(),
        status: proposal.status,
        lessons,
        wrong,
        sessions,
    })
}
