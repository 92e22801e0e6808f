//! The last step: plain words for the instructions that wait for the owner.

use anyhow::{Context, Result};
use evolve_store::Cx;
use evolve_store::config::{Language, Task};
use evolve_store::ledger::Door;
use evolve_store::memory::instruction;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use super::sieve::{self, Sieve, cites};
use crate::change::sayings;
use crate::llm::{self, Prompt, Unchecked};
use crate::review::reflection::Reflection;

#[derive(Deserialize, JsonSchema)]
#[schemars(deny_unknown_fields)]
pub struct Wordings {
    instructions: Vec<Unchecked<Wording>>,
}

#[derive(Deserialize, JsonSchema)]
#[schemars(deny_unknown_fields)]
struct Wording {
    text: String,
    evidence: Vec<String>,
}

cites!(Wording);

/// `None` if all have been worded.
pub fn prompt(cx: Cx, lang: Language) -> Result<Option<Prompt<Wordings>>> {
    let unworded = sayings::waiting(cx)?.into_iter().filter(|candidate| candidate.text == candidate.quote);
    let records: Vec<_> = unworded
        .map(|it| json!({"ids": [it.proposal], "kind": "saying", "said": it.quote, "times": it.times}))
        .collect();
    let instructions = super::instructions(include_str!("prompts/wordings.md"), lang);
    Ok((!records.is_empty()).then(|| Prompt::new(Task::Lessons, instructions, records)))
}

pub fn write(cx: Cx, door: Door, prompt: &Prompt<Wordings>, reflection: &mut Reflection) -> Result<()> {
    let Some(answer) = llm::ask(cx, prompt, &mut reflection.notes)? else { return Ok(()) };
    let waiting = sayings::waiting(cx)?;
    let worded = Sieve::new(&answer.records, &mut reflection.dropped).keep(
        "instruction",
        answer.value.instructions,
        |wording: Wording| {
            let candidate = waiting.iter().find(|candidate| wording.evidence.contains(&candidate.proposal));
            let text = sieve::line("text", &wording.text, instruction::LONGEST)?;
            sayings::reword(cx, door, candidate.context("it has been decided on")?, &text)
        },
    );
    reflection.proposals.extend(worded);
    Ok(())
}
