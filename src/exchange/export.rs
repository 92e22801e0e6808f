//! `evolve export`: a folder with a bundle to share, and the workspace's records as JSONL.

use std::fmt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use evolve_base::clock::Time;
use evolve_base::paths;
use evolve_store::config::Config;
use evolve_store::memory::{Item, Kind, mirror, signals};
use evolve_store::{Cx, files, ledger};
use serde::Serialize;
use serde_json::Value;

use super::bundle;
use super::lesson::Lesson;
use crate::change::genes::library::Library;
use crate::change::{Proposal, Summary, genes};

#[derive(Debug, clap::Args)]
pub struct ExportArgs {
    /// A new or empty folder, or that of an earlier export
    #[arg(default_value = "evolve-export")]
    pub folder: PathBuf,
    /// An entry or a long-term memory to put in the bundle
    #[arg(long = "lesson", value_name = "ID", value_delimiter = ',')]
    pub lessons: Vec<String>,
    /// Every learning and error that is not marked wrong
    #[arg(long)]
    pub all_lessons: bool,
}

#[derive(Debug, Serialize)]
pub struct Exported {
    pub folder: PathBuf,
    pub sha256: String,
    pub genes: usize,
    pub capsules: usize,
    pub lessons: usize,
    pub signals: usize,
    pub proposals: usize,
    pub events: usize,
}

pub fn export(cx: Cx, args: ExportArgs) -> Result<Exported> {
    let folder = paths::resolve(&args.folder);
    check_is_ours(&folder)?;
    let Library { own, capsules, .. } = Library::load(cx)?;
    let content = bundle::Content { genes: own, capsules, lessons: chosen_lessons(cx, &args)? };
    let config = cx.store.config();
    let (sealed, sha256) = bundle::seal(without_keys(&config, serde_json::to_value(&content)?));
    let signals = signals::during(cx, Time::UNIX_EPOCH..cx.now() + chrono::TimeDelta::days(2))?;
    let proposals = Proposal::all(cx)?.iter().map(|proposal| Summary::of(cx, proposal)).collect::<Result<Vec<_>>>()?;
    let events = ledger::after(cx, 0)?;
    for (name, text) in [
        (bundle::FILE, format!("{sealed:#}\n")),
        ("signals.jsonl", lines(&config, &signals)?),
        ("proposals.jsonl", lines(&config, &proposals)?),
        ("events.jsonl", lines(&config, &events)?),
        ("gene-events.jsonl", lines(&config, &genes::events(cx)?)?),
    ] {
        let file = folder.join(name);
        let written = std::fs::create_dir_all(&folder).and_then(|()| std::fs::write(&file, text));
        written.with_context(|| format!("cannot write {}", file.display()))?;
    }
    Ok(Exported {
        folder,
        sha256,
        genes: content.genes.len(),
        capsules: content.capsules.len(),
        lessons: content.lessons.len(),
        signals: signals.len(),
        proposals: proposals.len(),
        events: events.len(),
    })
}

/// Other tools have files of the same names, which must not be overwritten.
fn check_is_ours(folder: &Path) -> Result<()> {
    if !folder.exists() {
        return Ok(());
    }
    let is_empty =
        folder.read_dir().with_context(|| format!("cannot use {} as a folder", folder.display()))?.count() == 0;
    let earlier = serde_json::from_slice(&files::read(&folder.join(bundle::FILE))?).unwrap_or_default();
    ensure!(is_empty || bundle::is_one(&earlier), "{} has other files in it; name a new folder", folder.display());
    Ok(())
}

fn chosen_lessons(cx: Cx, args: &ExportArgs) -> Result<Vec<Lesson>> {
    mirror::refresh(cx)?;
    let mut items = if args.all_lessons { Item::entries(cx)? } else { Vec::new() };
    items.retain(|entry| entry.kind != Kind::Feature && !entry.is_discredited() && !entry.is_retired());
    for id in &args.lessons {
        let item = Item::only(cx, "--lesson", id)?;
        if items.iter().all(|other| other.key != item.key) {
            items.push(item);
        }
    }
    items.iter().map(Lesson::of).collect()
}

fn lines(config: &Config, values: &[impl Serialize]) -> Result<String> {
    values.iter().map(|value| Ok(format!("{}\n", without_keys(config, serde_json::to_value(value)?)))).collect()
}

pub(super) fn without_keys(config: &Config, value: Value) -> Value {
    evolve_base::json::map_strings(value, &|text| config.mask_keys(text))
}

impl fmt::Display for Exported {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { folder, sha256, genes, capsules, lessons, signals, proposals, events } = self;
        writeln!(f, "Wrote {}", folder.display())?;
        writeln!(
            f,
            "{}, to share: {genes} genes, {capsules} capsules, {lessons} lessons; sha256 {sha256}",
            bundle::FILE
        )?;
        write!(f, "As JSONL: {signals} signals, {proposals} proposals, {events} events")
    }
}
