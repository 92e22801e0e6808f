//! Genes, capsules and events in both of Evolver's dialects. Our own form is the articles' with more fields.

use anyhow::{Context, Result, bail, ensure};
use evolve_store::Cx;
use evolve_store::limits::{self, NAME};

use super::fields::Fields;
use crate::change::genes::{Capsule, Conditions, Gene, Mutation, PastRun};
use crate::change::strategy::Purpose;

const GENE_FIELDS: &str = "type|id|name|description|summary|version|category|signals|signals_match|mutation|strategy|\
                           preconditions|validation|constraints|forbidden_paths|max_files";
const CAPSULE_FIELDS: &str = "type|id|name|description|summary|genes|gene|order|signals|trigger|outcome|confidence|\
                              conditions|min_failure_streak|environment";

/// A gene's or a capsule's keys that mean nothing here. One may be a misspelt check or condition.
pub fn unknown_fields(fields: Fields, is_gene: bool) -> Result<Vec<String>> {
    let (known, inner) = if is_gene { (GENE_FIELDS, "constraints") } else { (CAPSULE_FIELDS, "conditions") };
    Ok([fields].into_iter().chain(fields.object(inner)?).flat_map(|fields| fields.other_than(known)).collect())
}

pub fn gene(fields: Fields) -> Result<Gene> {
    let id = fields.required("id")?.trim().to_owned();
    let mutation = match fields.object("mutation")? {
        Some(written) => mutation(written)?,
        None => steps(fields)?,
    };
    let constraints = fields.object("constraints")?.map(|inner| inner.list("forbidden_paths")).transpose()?;
    let gene = Gene {
        name: fields.text("name")?.unwrap_or_else(|| id.trim_start_matches("gene_").replace('_', " ")),
        description: fields.text("description|summary")?,
        version: fields.text("version")?.unwrap_or("1.0.0".to_owned()),
        category: fields.word("category")?.unwrap_or(Purpose::Repair),
        signals: fields.list("signals|signals_match")?,
        validation: fields.list("validation")?,
        forbidden_paths: [constraints.unwrap_or_default(), fields.list("forbidden_paths")?].concat(),
        mutation,
        id,
    };
    gene.checked()
}

fn mutation(fields: Fields) -> Result<Mutation> {
    let kind = fields.required("type").context("in `mutation`")?.trim().to_lowercase();
    if kind == "prompt_modification" {
        return Ok(Mutation::Instruction { template: fields.required("template")? });
    }
    ensure!(
        ["hint", "rule", "instruction", "patch", "create"].contains(&kind.as_str()),
        "`mutation.type` is {kind:?}; only what an agent is told can be changed: hint, rule, instruction, \
         prompt_modification, patch or create"
    );
    let mut written = fields.0.clone();
    written.insert("type".to_owned(), kind.into());
    serde_json::from_value(written.into()).context("`mutation`")
}

/// The shipped dialect's steps and preconditions are prose for the agent, so they become a hint.
fn steps(fields: Fields) -> Result<Mutation> {
    let (steps, preconditions) = (fields.list("strategy")?, fields.list("preconditions")?);
    ensure!(!steps.is_empty(), "the gene has neither `mutation` nor `strategy`");
    let numbered: Vec<String> = steps.iter().zip(1..).map(|(step, number)| format!("({number}) {step}")).collect();
    let when = if preconditions.is_empty() { String::new() } else { format!("If {}: ", preconditions.join(", and ")) };
    Ok(Mutation::Hint { template: when + &numbered.join(" ") })
}

/// The shipped dialect's capsule is one gene with the signals on which it once worked.
pub fn capsule(fields: Fields) -> Result<Capsule> {
    let id = fields.required("id")?.trim().to_owned();
    if let Some(status) = fields.object("outcome")?.map(|outcome| outcome.text("status")).transpose()?.flatten() {
        ensure!(status.eq_ignore_ascii_case("success"), "it records a run that did not succeed");
    }
    let (members, order) = (fields.list("genes|gene")?, fields.list("order")?);
    if let Some(stranger) = order.iter().find(|id| !members.contains(id)) {
        bail!("`order` names {stranger:?}, which is not in `genes`");
    }
    let mut seen = std::collections::HashSet::new();
    let conditions = fields.object("conditions")?.unwrap_or(fields);
    let capsule = Capsule {
        name: fields.text("name|summary")?.unwrap_or(id.clone()),
        genes: order.into_iter().chain(members).filter(|id| seen.insert(id.clone())).collect(),
        signals: fields.list("signals|trigger")?,
        conditions: Conditions {
            min_failure_streak: conditions
                .count("min_failure_streak")?
                .or(fields.count("min_failure_streak")?)
                .unwrap_or(0),
            environment: conditions.text("environment")?.or(fields.text("environment")?),
        },
        id,
    };
    capsule.checked()
}

pub fn past_run(cx: Cx, fields: Fields) -> Result<PastRun> {
    ensure!(!fields.has("capsule_id"), "a capsule's event does not say how each of its genes fared");
    let succeeded = match fields.required("status")?.trim().to_lowercase().as_str() {
        "success" => true,
        "failed" | "partial" => false,
        _ => bail!("`status` must be success, failed or partial"),
    };
    let gene = limits::required("geneId", fields.required("gene_id")?.trim(), NAME)?;
    Ok(PastRun { gene, at: fields.time(cx, "timestamp")?, succeeded })
}
