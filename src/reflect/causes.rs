//! The first step: root causes, the worst patterns, and recommendations.

use std::collections::HashSet;

use anyhow::{Result, ensure};
use evolve_store::Cx;
use evolve_store::config::{Language, Task};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::sieve::{self, Sieve, cites};
use crate::llm::{self, Prompt, Unchecked};
use crate::review::reflection::{Claim, Reflection};

const RECOMMENDATION: &str = "recommendation";

#[derive(Deserialize, JsonSchema)]
#[schemars(deny_unknown_fields)]
pub struct Causes {
    error_causes: Vec<Unchecked<Claim>>,
    waste_causes: Vec<Unchecked<Claim>>,
    worst_patterns: Vec<Unchecked<Claim>>,
    recommendations: Vec<Unchecked<Claim>>,
}

cites!(Claim);

pub fn prompt(lang: Language, troubles: Vec<Value>) -> Prompt<Causes> {
    Prompt::new(Task::Reflect, super::instructions(include_str!("prompts/reflect.md"), lang), troubles)
}

pub fn find(cx: Cx, prompt: &Prompt<Causes>, reflection: &mut Reflection) -> Result<()> {
    let Some(answer) = llm::ask(cx, prompt, &mut reflection.notes)? else { return Ok(()) };
    let mut sieve = Sieve::new(&answer.records, &mut reflection.dropped);
    let mut keep = |what: &str, claims| {
        let mut said = HashSet::new();
        sieve.keep(what, claims, |claim: Claim| {
            let text = sieve::unapproved_line("text", &claim.text, 1_000)?;
            // A cause or a pattern may well be that a safeguard was bypassed.
            if what == RECOMMENDATION {
                sieve::check_advice(&text)?;
            }
            ensure!(said.insert(text.clone()), "it repeats another");
            Ok(Claim { text, ..claim })
        })
    };
    reflection.error_causes = keep("error cause", answer.value.error_causes);
    reflection.waste_causes = keep("waste cause", answer.value.waste_causes);
    reflection.worst_patterns = keep("pattern", answer.value.worst_patterns);
    reflection.recommendations = keep(RECOMMENDATION, answer.value.recommendations);
    if reflection.has_claims() {
        reflection.model = Some(answer.model);
    } else {
        reflection.notes.push(format!("{}, {}: it made no claim that passes the checks", prompt.task, answer.model));
    }
    Ok(())
}
