//! `evolve import`: tells each record's format by its fields, and stores it or says why not.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use evolve_base::{paths, text};
use evolve_learn::redact;
use evolve_store::Cx;
use evolve_store::database::Sql;
use evolve_store::ledger::{self, Act, Door};
use evolve_store::memory::mirror;
use serde::Serialize;
use serde_json::json;

use super::fields::Fields;
use super::lesson::Lesson;
use super::quarantine::{Asset, Batch};
use super::source::{self, Record};
use super::{evolver, own_data};
use crate::change::genes::library::Library;
use crate::change::genes::{Capsule, Gene};
use crate::system::progress;

/// Records in one transaction, so that other processes get their turn.
const BATCH: usize = 200;

#[derive(Debug, clap::Args)]
pub struct ImportArgs {
    /// A bundle, Evolver's files, a memory-lancedb-pro export, backup or database folder, or a signals.jsonl
    pub path: PathBuf,
    /// Only the memories of this scope, such as agent:main or global
    #[arg(long = "scope", value_name = "SCOPE")]
    pub scopes: Vec<String>,
}

#[derive(Debug, Default, Serialize)]
pub struct Imported {
    pub memories: usize,
    pub signals: usize,
    pub quarantined: usize,
    /// The id under which those wait.
    pub quarantine: Option<String>,
    /// Records that were here already.
    pub known: usize,
    /// Memories that `--scope` left out.
    pub other_scopes: usize,
    /// Each names a place and a reason.
    pub skipped: Vec<String>,
    pub warnings: Vec<String>,
}

struct Importer<'a> {
    cx: Cx<'a>,
    wanted_scopes: &'a [String],
    seen_scopes: BTreeSet<String>,
    library: Library,
    batch: Batch,
    /// This import's genes and capsules, by id.
    genes: BTreeMap<String, Gene>,
    capsules: BTreeMap<String, Capsule>,
    unknown_fields: BTreeSet<String>,
    result: Imported,
}

pub fn import(cx: Cx, door: Door, args: ImportArgs) -> Result<Imported> {
    let path = paths::expand(&args.path);
    let records = source::read(&path)?;
    mirror::refresh_entries(cx)?;
    let mut importer = Importer {
        cx,
        wanted_scopes: &args.scopes,
        seen_scopes: BTreeSet::new(),
        library: Library::load(cx)?,
        batch: Batch::from(&paths::resolve(&path).to_string_lossy()),
        genes: BTreeMap::new(),
        capsules: BTreeMap::new(),
        unknown_fields: BTreeSet::new(),
        result: Imported::default(),
    };
    let bar = progress::counter("Importing", records.len() as u64);
    for some in records.chunks(BATCH) {
        cx.db.atomically(|| some.iter().try_for_each(|record| importer.take_or_skip(record)))?;
        bar.inc(some.len() as u64);
    }
    bar.finish_and_clear();
    importer.result.warnings = importer.warnings();
    let Importer { mut result, mut seen_scopes, batch, .. } = importer;
    ensure!(
        records.is_empty() || result.skipped.len() < records.len(),
        "nothing in {} could be imported:\n{}",
        path.display(),
        result.skipped.join("\n")
    );
    let listed = |scopes: &BTreeSet<String>| scopes.iter().cloned().collect::<Vec<_>>().join(", ");
    for absent in args.scopes.iter().filter(|scope| !seen_scopes.contains(*scope)) {
        result.warnings.push(format!("no memory has the scope {absent}; there are: {}", listed(&seen_scopes)));
    }
    seen_scopes.remove(own_data::GLOBAL_SCOPE);
    if args.scopes.is_empty() && seen_scopes.len() > 1 {
        result.warnings.push(format!("{} all went to this workspace; --scope takes only one", listed(&seen_scopes)));
    }
    result.quarantine = batch.id();
    let Imported { memories, signals, quarantined, .. } = result;
    if memories + signals + quarantined > 0 {
        let detail = json!({"memories": memories, "signals": signals, "quarantined": quarantined});
        ledger::record(cx, door, Act::Imported, result.quarantine.as_deref().unwrap_or("import"), detail)?;
    }
    Ok(result)
}

impl Importer<'_> {
    /// A fault of the database is no fault of the record, and ends the import.
    fn take_or_skip(&mut self, record: &Record) -> Result<()> {
        match self.take(record) {
            Err(error) if !error.is::<rusqlite::Error>() => {
                let why = text::brief(&redact::mask(&format!("{error:#}")), 400);
                self.result.skipped.push(format!("{}: {why}", record.place));
                Ok(())
            }
            other => other,
        }
    }

    fn take(&mut self, record: &Record) -> Result<()> {
        let (cx, result) = (self.cx, &mut self.result);
        let value = record.value.as_ref().map_err(|error| anyhow::anyhow!("{error}"))?;
        let fields = Fields(value.as_object().context("it is not a JSON object")?);
        let asset = if fields.has("mutation|signals_match|strategy") {
            Asset::Gene(evolver::gene(fields)?)
        } else if fields.has("genes|gene") {
            Asset::Capsule(evolver::capsule(fields)?)
        } else if record.from_bundle {
            Asset::Lesson(Lesson::read(fields)?)
        } else if fields.has("gene_id|capsule_id") {
            Asset::PastRun(evolver::past_run(cx, fields)?)
        } else if fields.has("skill") {
            *(if own_data::signal(cx, fields)? { &mut result.signals } else { &mut result.known }) += 1;
            return Ok(());
        } else if fields.has("text") {
            let scope = own_data::scope(fields)?;
            if !self.wanted_scopes.is_empty() && !self.wanted_scopes.contains(&scope) {
                result.other_scopes += 1;
            } else {
                *(if own_data::memory(cx, fields)? { &mut result.memories } else { &mut result.known }) += 1;
            }
            self.seen_scopes.insert(scope);
            return Ok(());
        } else {
            bail!(
                "it is no memory (`text`), signal (`skill`), gene (`mutation` or `strategy`), capsule (`genes`) or \
                 gene's event (`geneId`)"
            );
        };
        match &asset {
            Asset::Gene(gene) => {
                gene.check_allowed(cx)?;
                claim_id(&mut self.genes, &gene.id, gene)?;
                self.unknown_fields.extend(evolver::unknown_fields(fields, true)?);
            }
            Asset::Capsule(capsule) => {
                claim_id(&mut self.capsules, &capsule.id, capsule)?;
                self.unknown_fields.extend(evolver::unknown_fields(fields, false)?);
            }
            Asset::PastRun(_) | Asset::Lesson(_) | Asset::Shared(_) => {}
        }
        let is_new = !asset.is_known(cx, &self.library)? && self.batch.hold(cx, &asset)?;
        *(if is_new { &mut result.quarantined } else { &mut result.known }) += 1;
        Ok(())
    }

    /// What came in, but may not do what its author meant.
    fn warnings(&self) -> Vec<String> {
        let mut warnings = Vec::new();
        if !self.unknown_fields.is_empty() {
            let names = redact::mask(&Vec::from_iter(self.unknown_fields.iter().map(String::as_str)).join(", "));
            warnings.push(format!("these fields are not known, and were left out: {}", text::brief(&names, 400)));
        }
        for gene in self.genes.values().filter(|gene| self.library.gene(&gene.id).is_some_and(|own| own != *gene)) {
            warnings.push(format!("accepting the gene {} replaces the one that you have", gene.id));
        }
        for capsule in self.capsules.values() {
            let is_missing = |id: &&String| !self.genes.contains_key(*id) && self.library.gene(id).is_none();
            let missing = capsule.genes.iter().filter(is_missing);
            warnings
                .extend(missing.map(|id| format!("the capsule {} needs the gene {id}, which is not here", capsule.id)));
        }
        warnings
    }
}

/// Accepting both of two with one id would keep only the last.
fn claim_id<T: Clone + PartialEq>(taken: &mut BTreeMap<String, T>, id: &str, claimant: &T) -> Result<()> {
    let first = taken.entry(id.to_owned()).or_insert_with(|| claimant.clone());
    ensure!(*first == *claimant, "an earlier one has the id {id} too");
    Ok(())
}

impl fmt::Display for Imported {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { memories, signals, quarantined, known, other_scopes, .. } = self;
        writeln!(
            f,
            "New memories: {memories}. New signals: {signals}. Already here: {known}. Skipped: {}.",
            self.skipped.len()
        )?;
        if *other_scopes > 0 {
            writeln!(f, "Left out, since they have another scope: {other_scopes}.")?;
        }
        self.quarantine.iter().try_for_each(|id| {
            write!(
                f,
                "In quarantine as {id}: {quarantined}. Read them with `evolve quarantine`, then `evolve accept {id}`."
            )
        })
    }
}
