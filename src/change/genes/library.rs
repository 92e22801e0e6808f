//! The genes and capsules that a home knows: the built-in ones, and those that the owner accepted or saved.

use anyhow::{Result, ensure};
use evolve_store::Cx;
use evolve_store::config::Language;
use evolve_store::database::{Json, Sql};
use evolve_store::ledger::{self, Act, Door};
use evolve_store::memory::language;
use rusqlite::Connection;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::json;

use super::{Capsule, Gene, Mutation, PastRun};
use crate::change::strategy::Purpose;

pub struct Library {
    pub own: Vec<Gene>,
    /// Those that the owner has neither replaced nor removed.
    pub built_in: Vec<Gene>,
    pub capsules: Vec<Capsule>,
    pub past_runs: Vec<PastRun>,
}

impl Library {
    pub fn load(cx: Cx) -> Result<Self> {
        let overridden: Vec<String> = cx.db.column("SELECT id FROM genes WHERE kind = 'gene'", [])?;
        let mut built_in = built_in(language(cx)?)?;
        built_in.retain(|gene| !overridden.contains(&gene.id));
        let db = cx.db;
        Ok(Self { own: all(db, "gene")?, built_in, capsules: all(db, "capsule")?, past_runs: all(db, "run")? })
    }

    /// The owner's come first.
    pub fn genes(&self) -> impl Iterator<Item = &Gene> {
        self.own.iter().chain(&self.built_in)
    }

    pub fn gene(&self, id: &str) -> Option<&Gene> {
        self.genes().find(|gene| gene.id == id)
    }
}

fn all<T: DeserializeOwned>(db: &Connection, kind: &str) -> Result<Vec<T>> {
    let stored = db.column("SELECT content FROM genes WHERE kind = ? AND content IS NOT NULL ORDER BY id", [kind])?;
    Ok(stored.into_iter().map(|Json(value)| value).collect())
}

const PUT: &str = "INSERT OR REPLACE INTO genes VALUES (?, ?, ?)";

/// In place of one with the same id, here and in `put_capsule`.
pub fn put_gene(db: &Connection, gene: &Gene) -> Result<()> {
    db.run(PUT, ("gene", &gene.id, Json(gene))).map(drop)
}

pub fn put_capsule(db: &Connection, capsule: &Capsule) -> Result<()> {
    db.run(PUT, ("capsule", &capsule.id, Json(capsule))).map(drop)
}

pub fn put_past_run(db: &Connection, run: &PastRun) -> Result<()> {
    db.run(PUT, ("run", format!("{} {}", run.gene, run.at), Json(run))).map(drop)
}

/// A built-in one of that id comes back.
pub fn withdraw(db: &Connection, id: &str) -> Result<()> {
    db.run("DELETE FROM genes WHERE kind = 'gene' AND id = ?", [id]).map(drop)
}

/// A gene leaves an empty row, which keeps a built-in one of that id away too.
pub fn remove(cx: Cx, door: Door, id: &str) -> Result<()> {
    cx.db.atomically(|| {
        if Library::load(cx)?.gene(id).is_some() {
            cx.db.run(PUT, ("gene", id, None::<String>))?;
        } else {
            let removed = cx.db.run("DELETE FROM genes WHERE kind = 'capsule' AND id = ?", [id])?;
            ensure!(removed > 0, "there is no gene or capsule {id}; `evolve genes` lists them");
        }
        ledger::record(cx, door, Act::GeneRemoved, id, json!({}))
    })
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct BuiltIn {
    version: String,
    category: Purpose,
    signals: Vec<String>,
    en: Wording,
    zh: Wording,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Wording {
    name: String,
    hint: String,
}

fn built_in(lang: Language) -> Result<Vec<Gene>> {
    let table: std::collections::BTreeMap<String, BuiltIn> = toml::from_str(include_str!("built_in.toml"))?;
    let gene = |(id, BuiltIn { version, category, signals, en, zh })| {
        let Wording { name, hint } = lang.pick(en, zh);
        let (mutation, validation, forbidden_paths) = (Mutation::Hint { template: hint }, Vec::new(), Vec::new());
        Gene { id, name, description: None, version, category, signals, mutation, validation, forbidden_paths }
    };
    Ok(table.into_iter().map(gene).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_built_in_genes_pass_the_checks_and_never_name_themselves() -> Result<()> {
        for gene in [built_in(Language::En)?, built_in(Language::Zh)?].concat() {
            assert_eq!(gene.clone().checked()?, gene);
            let shown = format!("{} {} {:?}", gene.name, gene.mutation.template(), gene.signals).to_lowercase();
            assert!(!shown.contains("gene") && !shown.contains("基因"), "{shown}");
            assert!(!evolve_learn::guard::bypasses(&shown), "{shown}");
        }
        Ok(())
    }
}
