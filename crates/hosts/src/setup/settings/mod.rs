//! A host's settings file, changed one value at a time so that every other byte stays.

mod json;
mod toml;
mod yaml;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use evolve_base::file;
use serde_json::{Value, json};

const BOM: &str = "\u{feff}";

/// The keys that lead to a value. In a list the key is the index.
pub type Keys = [String];

pub struct Settings {
    path: PathBuf,
    has_bom: bool,
    text: String,
    value: Value,
}

/// A change at one key, whose parent exists.
#[derive(Clone, Copy)]
enum Change<'a> {
    Put(&'a Value),
    Push(&'a Value),
    Delete,
}

impl Settings {
    /// A missing or empty file has no settings.
    pub fn read(path: &Path) -> Result<Self> {
        Self::parse(path, &file::read(path)?)
    }

    pub fn parse(path: &Path, bytes: &[u8]) -> Result<Self> {
        let text =
            str::from_utf8(bytes).with_context(|| format!("{} is not UTF-8; save it as UTF-8", path.display()))?;
        let (has_bom, text) = (text.starts_with(BOM), text.strip_prefix(BOM).unwrap_or(text));
        let value = value_of(path, text).with_context(|| format!("cannot understand {}", path.display()))?;
        Ok(Self { path: path.to_owned(), has_bom, text: text.to_owned(), value })
    }

    pub fn value(&self) -> &Value {
        &self.value
    }

    pub fn to_text(&self) -> String {
        format!("{}{}", if self.has_bom { BOM } else { "" }, self.text)
    }

    /// `null` counts as missing, as the hosts take it.
    pub fn get(&self, keys: &Keys) -> Option<&Value> {
        self.value.pointer(&pointer(keys)).filter(|value| !value.is_null())
    }

    /// How many of the keys, from the first, are written in the file.
    pub fn depth(&self, keys: &Keys) -> usize {
        (1..=keys.len()).take_while(|depth| self.value.pointer(&pointer(&keys[..*depth])).is_some()).count()
    }

    /// Creates the tables on the way.
    pub fn put(&mut self, keys: &Keys, value: &Value) -> Result<()> {
        let first_missing = (1..keys.len()).find(|depth| self.get(&keys[..*depth]).is_none());
        let (outer, inner) = keys.split_at(first_missing.unwrap_or(keys.len()));
        let nested = inner.iter().rfold(value.clone(), |value, key| json!({key: value}));
        self.change(outer, Change::Put(&nested))
    }

    pub fn push(&mut self, keys: &Keys, value: &Value) -> Result<()> {
        match self.get(keys) {
            Some(_) => self.change(keys, Change::Push(value)),
            None => self.put(keys, &json!([value])),
        }
    }

    pub fn delete(&mut self, keys: &Keys) -> Result<()> {
        self.change(keys, Change::Delete)
    }

    /// The edited text is kept only if it parses to exactly the intended value.
    fn change(&mut self, keys: &Keys, change: Change) -> Result<()> {
        let (name, file) = (keys.join("."), self.path.display());
        let intended = changed(self.value.clone(), keys, change).with_context(|| match change {
            Change::Push(_) => format!("`{name}` in {file} must be a list"),
            _ => format!("`{}` in {file} must hold keys and values", keys[..keys.len() - 1].join(".")),
        })?;
        let edited = match Format::of(&self.path) {
            Format::Json => json::edit(&self.text, keys, change),
            Format::Toml => toml::edit(&self.text, keys, change),
            Format::Yaml => yaml::edit(&self.text, keys, change, &intended),
        };
        self.text = edited.filter(|text| value_of(&self.path, text).is_ok_and(|value| value == intended)).with_context(
            || format!("cannot change `{name}` in {file} and keep the rest; write it once, without anchors or inner comments"),
        )?;
        self.value = intended;
        Ok(())
    }
}

enum Format {
    Json,
    Toml,
    Yaml,
}

impl Format {
    fn of(path: &Path) -> Self {
        match path.extension().and_then(|extension| extension.to_str()) {
            Some("toml") => Self::Toml,
            Some("yaml") => Self::Yaml,
            _ => Self::Json,
        }
    }
}

fn value_of(path: &Path, text: &str) -> Result<Value> {
    let value = match Format::of(path) {
        Format::Json => json::parse(text)?,
        Format::Toml => toml::parse(text)?,
        Format::Yaml => yaml::parse(text)?,
    };
    ensure!(value.is_object() || value.is_null(), "it must hold keys and values");
    Ok(if value.is_null() { json!({}) } else { value })
}

fn pointer(keys: &Keys) -> String {
    keys.iter().map(|key| format!("/{}", key.replace('~', "~0").replace('/', "~1"))).collect()
}

fn changed(mut root: Value, keys: &Keys, change: Change) -> Option<Value> {
    let (key, parent) = keys.split_last()?;
    match (root.pointer_mut(&pointer(parent))?, change) {
        (Value::Object(table), Change::Put(value)) => drop(table.insert(key.clone(), value.clone())),
        (Value::Object(table), Change::Push(value)) => table.get_mut(key)?.as_array_mut()?.push(value.clone()),
        (Value::Object(table), Change::Delete) => drop(table.shift_remove(key)),
        (Value::Array(list), Change::Delete) => drop(list.remove(key.parse().ok().filter(|at| *at < list.len())?)),
        _ => return None,
    }
    Some(root)
}
