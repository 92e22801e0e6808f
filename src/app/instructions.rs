//! The owner's standing instructions: which ones a context is told, and the list for the owner.

use std::collections::HashSet;
use std::path::PathBuf;

use anyhow::Result;
use evolve_base::clock::Time;
use evolve_learn::owner::{self, Gist};
use evolve_store::files;
use evolve_store::memory::instruction::{self, Instruction};
use evolve_store::memory::{GLOBAL, language};
use serde::Serialize;

use super::Operation;
use super::recall::{Ground, Recall, inline};
use crate::change::sayings::{self, Candidate, Looking};
use crate::observe::learning::advice::Advice;
use crate::observe::sayings::Saying;

/// The part of a briefing that instructions take before the lessons, in per cent. They also get what those leave.
const SHARE: usize = 40;
/// How many one cue brings.
const CUED: usize = 4;
/// An agent is asked about the very same sentence this often. From then on it is the owner's to decide.
const MOST_ASKS: u32 = 5;
/// Lines of an instructions file that are read.
const MOST_LINES: usize = 2_000;

impl Recall<'_> {
    /// As many as fit, but for those that the files which its host has `loaded` hold already.
    pub(super) fn instructions(&mut self, loaded: impl Fn() -> Vec<PathBuf>) -> Result<()> {
        let mut all = self.standing_instructions()?;
        if all.is_empty() {
            return Ok(());
        }
        let written = sentences_of(&loaded());
        let repeated: HashSet<_> = Saying::repeats(self.cx, &(Time::UNIX_EPOCH..self.cx.now()))?
            .iter()
            .filter_map(|saying| saying.repeats)
            .collect();
        all.sort_by_key(|instruction| {
            (!repeated.contains(&instruction.item.key), owner::can_be_cued(&instruction.gist))
        });
        let (mut room, lang) = (self.room() * SHARE / 100, language(self.cx)?);
        for instruction in all {
            let advice = Advice::as_written(self.cx, &instruction.item, lang);
            if written.iter().any(|sentence| sentence.covers(&instruction.gist)) {
                self.take_as_known(&advice.subject);
            } else if let Some(left) =
                room.checked_sub(advice.line.chars().count() + 3).filter(|_| self.if_there_is_room.is_empty())
            {
                room = left;
                self.has_told_instructions |= self.advise(&advice, false);
            } else {
                self.if_there_is_room.push(advice);
            }
        }
        Ok(())
    }

    /// Those that the context lacks, and that are about one of the topics.
    pub(super) fn cued_instructions(&mut self, topics: impl FnOnce() -> Vec<String>) -> Result<()> {
        let all = self.standing_instructions()?;
        if all.is_empty() || !self.has_a_context() {
            return Ok(());
        }
        let (topics, lang) = (topics(), language(self.cx)?);
        let mut cued: Vec<_> = all.iter().filter(|instruction| instruction.gist.is_about(&topics)).collect();
        // Those that the briefing has left to their cue come first.
        cued.sort_by_key(|instruction| !owner::can_be_cued(&instruction.gist));
        let advice: Vec<Advice> =
            cued.iter().map(|instruction| Advice::as_written(self.cx, &instruction.item, lang)).collect();
        advice.iter().filter(|advice| self.advise(advice, false)).take(CUED).count();
        Ok(())
    }

    fn standing_instructions(&self) -> Result<Vec<Instruction>> {
        let mut all = if self.is_private() { instruction::standing(self.cx)? } else { Vec::new() };
        all.retain(|instruction| !instruction.item.muted);
        Ok(all)
    }

    /// Asks the agent to keep a rule that the owner may just have stated, or to propose a check for one said again.
    pub(super) fn for_sayings(&mut self, said: &[Saying]) -> Result<()> {
        if said.is_empty() {
            return Ok(());
        }
        let (cx, mut is_asked) = (self.cx, false);
        let (lang, standing) = (language(cx)?, self.standing_instructions()?);
        for saying in said {
            if let Some(known) = standing.iter().find(|known| Some(known.item.key) == saying.repeats)
                && saying.times_typed(cx)? <= MOST_ASKS
                && !sayings::has_a_rule(cx, &known.item.reference)?
            {
                let (id, text) = (&known.item.reference, inline(known.text(), 200));
                let line = lang.pick(
                    format!("The owner has had to repeat their instruction {id}: “{text}” If a check on calls can enforce it, `propose_rule` proposes one, with {id} as evidence."),
                    format!("主人不得不重复指令 {id}：“{text}” 如果能用调用检查来落实它，可用 `propose_rule` 提出，并以 {id} 为依据。"),
                );
                self.say_once(Ground::Moment, &format!("repeat of {id}"), &line);
            }
            if saying.repeats.is_none() && !is_asked && saying.times_typed(cx)? <= MOST_ASKS {
                is_asked = true;
                self.say(lang.pick(
                    "If the owner has just stated a rule that outlasts this task, keep it with `remember`: the rule as `text`, their exact words as `quote`.",
                    "如果主人刚才说的是本任务之后仍然有效的规则，请用 `remember` 保存：`text` 写规则，`quote` 写主人的原话。",
                ));
            }
        }
        Ok(())
    }
}

fn sentences_of(paths: &[PathBuf]) -> Vec<Gist> {
    let lines =
        paths.iter().flat_map(|path| files::lines(&files::read(path).unwrap_or_default()).into_iter().take(MOST_LINES));
    lines.flat_map(|line| owner::sentences(&line)).map(|sentence| Gist::of(&sentence)).collect()
}

#[derive(Serialize)]
pub struct Listed {
    pub workspace: String,
    pub standing: Vec<Standing>,
    pub candidates: Vec<Candidate>,
}

#[derive(Serialize)]
pub struct Standing {
    pub id: String,
    pub text: String,
    pub quote: String,
    pub said: Time,
    pub global: bool,
}

/// What stands, and what waits for the owner. With `look`, the past is first searched for more.
pub fn list(Operation { cx, door, models, .. }: Operation, look: bool) -> Result<Listed> {
    if look {
        sayings::find(cx, door, models, Looking::OnRequest)?;
    }
    let standing = |known: &Instruction| Standing {
        id: known.item.reference.clone(),
        text: known.text().to_owned(),
        quote: known.quote().to_owned(),
        said: known.said(),
        global: known.item.workspace == GLOBAL,
    };
    Ok(Listed {
        workspace: cx.ws.name.clone(),
        standing: instruction::standing(cx)?.iter().map(standing).collect(),
        candidates: sayings::waiting(cx)?,
    })
}
