//! Turns a path into records, each with the place by which a message can name it.

use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};
use evolve_store::files;
use serde_json::Value;

use super::bundle;

const TABLE: &str = "memories.lance";
const COLUMNS: [&str; 7] = ["id", "text", "category", "scope", "importance", "timestamp", "metadata"];
/// What is read of a folder that has no table and no bundle.
const KNOWN_FILES: [&str; 4] = ["genes.json", "capsules.json", "events.jsonl", "signals.jsonl"];
/// Where a document that is no bundle has its records.
const LISTS: [&str; 3] = ["memories", "genes", "capsules"];

pub struct Record {
    pub place: String,
    pub value: Result<Value>,
    pub from_bundle: bool,
}

pub fn read(path: &Path) -> Result<Vec<Record>> {
    ensure!(path.exists(), "{} does not exist", path.display());
    if !path.is_dir() {
        return read_file(path);
    }
    // The files beside a bundle are another agent's history, and are read only when they are named.
    if path.join(bundle::FILE).is_file() {
        return read_file(&path.join(bundle::FILE));
    }
    let table = if path.extension().is_some_and(|end| end == "lance") { path.to_owned() } else { path.join(TABLE) };
    if table.is_dir() {
        let rows = evolve_vectors::read_foreign_table(&table, &COLUMNS)
            .with_context(|| format!("cannot read {} as a LanceDB table of memories", table.display()))?;
        return Ok(listed(&format!("{TABLE} row"), rows, false));
    }
    let files: Vec<_> = KNOWN_FILES
        .iter()
        .map(|name| path.join(name))
        .filter(|file| file.metadata().is_ok_and(|file| file.len() > 0))
        .collect();
    ensure!(
        !files.is_empty(),
        "{} has none of {TABLE}, {}, {}; name the file to import",
        path.display(),
        bundle::FILE,
        KNOWN_FILES.join(", ")
    );
    Ok(files.iter().map(|file| read_file(file)).collect::<Result<Vec<_>>>()?.into_iter().flatten().collect())
}

/// One JSON document, or one JSON value on each line.
fn read_file(path: &Path) -> Result<Vec<Record>> {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let bytes = files::read(path)?;
    let bytes = without_mark(&bytes);
    ensure!(!bytes.trim_ascii().is_empty(), "{} is empty", path.display());
    let parsed = serde_json::from_slice::<Value>(bytes);
    // Whoever imports a bundle counts on the quarantine, which memories and signals of other formats do not pass.
    if name.eq_ignore_ascii_case(bundle::FILE) {
        let document = parsed.as_ref().map_err(|error| anyhow!("{} is not valid JSON: {error}", path.display()))?;
        ensure!(bundle::is_one(document), "{} is not a bundle from `evolve export`", path.display());
    }
    let error = match parsed {
        Ok(document) => return of_document(&name, document).with_context(|| path.display().to_string()),
        Err(error) => error,
    };
    let numbered = bytes.split(|byte| *byte == b'\n').map(|line| without_mark(line).trim_ascii()).zip(1..);
    let lines: Vec<(&[u8], usize)> = numbered.filter(|(line, _)| !line.is_empty()).collect();
    // A line of a broken document may be a value by itself, but is no record.
    let opens_a_document = |line: &[u8]| {
        matches!(line, [b'{'] | [b'['] | [b'[', b'{', ..] | [.., b':', b' ', b'['])
            || serde_json::from_slice(line).is_ok_and(|value| bundle::is_one(&value) || holds(&value, &LISTS))
    };
    if lines.len() == 1 || lines.iter().any(|(line, _)| opens_a_document(line)) {
        bail!("{} is not valid JSON: {error}", path.display());
    }
    let record = |(line, number)| Record {
        place: format!("{name} line {number}"),
        value: serde_json::from_slice(line).map_err(|error| {
            anyhow!("not valid JSON: {}", error.to_string().replace(" at line 1 column", " at column"))
        }),
        from_bundle: false,
    };
    Ok(lines.into_iter().map(record).collect())
}

fn without_mark(bytes: &[u8]) -> &[u8] {
    bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes)
}

fn of_document(name: &str, document: Value) -> Result<Vec<Record>> {
    let from_bundle = bundle::is_one(&document);
    let lists: &[&str] = if from_bundle { &["genes", "capsules", "lessons"] } else { &LISTS };
    let mut document = if from_bundle { bundle::verified_content(document)? } else { document };
    let holds_lists = holds(&document, lists);
    Ok(match document {
        Value::Array(values) => listed(&format!("{name} item"), values, from_bundle),
        _ if holds_lists => lists
            .iter()
            .flat_map(|list| {
                let values = document[list].as_array_mut().map(std::mem::take).unwrap_or_default();
                listed(&format!("{name} `{list}` item"), values, from_bundle)
            })
            .collect(),
        _ => vec![Record { place: name.to_owned(), value: Ok(document), from_bundle }],
    })
}

/// A lone capsule has a list of `genes` too, but it has an id.
fn holds(document: &Value, lists: &[&str]) -> bool {
    document.get("id").is_none() && lists.iter().any(|list| document[list].is_array())
}

fn listed(place: &str, values: Vec<Value>, from_bundle: bool) -> Vec<Record> {
    let record = |(value, number)| Record { place: format!("{place} {number}"), value: Ok(value), from_bundle };
    values.into_iter().zip(1_usize..).map(record).collect()
}
