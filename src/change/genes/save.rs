//! Makes a gene of a change that was kept.

use anyhow::{Context, Result, ensure};
use evolve_base::text;
use evolve_store::database::Sql;
use evolve_store::ledger::{self, Act, Door};
use evolve_store::{Cx, limits};
use serde_json::json;

use super::library::{self, Library};
use super::{Gene, Mutation, trouble};
use crate::change::evidence::{self, Evidence};
use crate::change::rule::Rule;
use crate::change::strategy::Purpose;
use crate::change::{Change, Proposal, Status};

#[derive(Debug, clap::Args)]
pub struct SaveAs {
    /// A kept proposal
    pub proposal: String,
    /// The gene's id; an existing one gets its next version
    pub id: String,
    /// Words of the errors that it answers [default: from the proposal's evidence]
    #[arg(long = "signal", value_name = "WORDS")]
    pub signals: Vec<String>,
    /// A command that must pass once it is applied [default: the proposal's]
    #[arg(long = "validate", value_name = "COMMAND")]
    pub validation: Vec<String>,
}

/// `cx` is the proposal's own workspace.
pub fn save(cx: Cx, door: Door, SaveAs { proposal, id, mut signals, mut validation }: SaveAs) -> Result<Gene> {
    let kept = Proposal::by_id(cx.db, &proposal)?;
    ensure!(kept.status == Status::Kept, "{} is {}; only a kept change can be saved", kept.id(), kept.status);
    let (change, case) = (&kept.draft.change, &kept.draft.case);
    if signals.is_empty() {
        signals = answered_by(cx, &kept)?;
        ensure!(!signals.is_empty(), "{} cites no failure or signal; say what it answers with --signal", kept.id());
    }
    if validation.is_empty() {
        let line = |words: &Vec<String>| shlex::try_join(words.iter().map(String::as_str));
        validation = case.validation.iter().map(line).collect::<Result<_, _>>()?;
    }
    cx.db.atomically(|| {
        let major = |gene: &Gene| gene.version.split('.').next().and_then(|major| major.parse::<u32>().ok());
        let earlier = Library::load(cx)?.gene(&id).map_or(0, |gene| major(gene).unwrap_or(1));
        let gene = Gene {
            id,
            name: text::brief(&case.title, limits::NAME),
            description: case.expected_impact.clone(),
            version: format!("{}.0.0", earlier.saturating_add(1)),
            category: Purpose::of(change, case),
            signals,
            mutation: template_of(change.clone()),
            validation,
            forbidden_paths: Vec::new(),
        };
        let gene = gene.checked().context("the gene was not saved")?;
        gene.check_allowed(cx)?;
        library::put_gene(cx.db, &gene)?;
        ledger::record(cx, door, Act::GeneSaved, &gene.id, json!({"from": kept.id(), "version": gene.version}))?;
        Ok(gene)
    })
}

fn answered_by(cx: Cx, kept: &Proposal) -> Result<Vec<String>> {
    let case = &kept.draft.case;
    if let Some(origin) = &case.gene {
        return Ok(origin.signals.clone());
    }
    let signal = |evidence| match evidence {
        Evidence::Signal(signal) => trouble::name_of(&signal),
        Evidence::Call(call) => call.pattern,
        Evidence::Lesson(lesson) => {
            Some(evolve_learn::fingerprint::of(lesson.content.error.as_ref()?).into_iter().next()?.pattern)
        }
    };
    Ok(case
        .pattern
        .clone()
        .into_iter()
        .chain(evidence::find_all(cx, &case.evidence)?.into_iter().filter_map(signal))
        .collect())
}

fn template_of(change: Change) -> Mutation {
    let plain = |text: String| text.replace("\r\n", "\n");
    match change {
        Change::Patch { skill, span, .. } => {
            Mutation::Patch { skill: Some(skill), old_string: Some(plain(span.old)), template: plain(span.new) }
        }
        Change::Create { skill, content, .. } => Mutation::Create { skill, template: content },
        Change::Rule(Rule { message, action, tool, test, replacement, requirement, host, model, task_category }) => {
            Mutation::Rule {
                template: message,
                action,
                tool,
                test,
                replacement,
                requirement,
                host,
                model,
                task_category,
            }
        }
        Change::Instruction { text, .. } => Mutation::Instruction { template: text },
        Change::Memory { text, .. } => Mutation::Hint { template: text },
        Change::Saying(word) => Mutation::Hint { template: word.text },
    }
}
