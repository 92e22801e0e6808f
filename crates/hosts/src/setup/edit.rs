//! The kinds of change that set-up makes to a settings file, and how each is taken back.

use anyhow::Result;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::settings::{Keys, Settings};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Edit {
    /// In a list, a key is the `id` of an item.
    keys: Vec<String>,
    value: Value,
    kind: Kind,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Kind {
    /// A table under our name. The user may add keys to it, and one that the user wrote is left alone.
    Entry,
    /// An item in a list. It is recognised by `mark`, so the user may tune or regroup it.
    Item { mark: String },
    /// A value of the user's, changed on request.
    Override,
}

/// An edit that was made, with what is needed to take it back.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Made {
    pub edit: Edit,
    /// How many of the keys were in the file before.
    depth: usize,
    previous: Option<Value>,
}

impl Edit {
    pub fn entry(keys: &[&str], value: Value) -> Self {
        Self::new(keys, value, Kind::Entry)
    }

    /// `mark` is a part of the item's compact JSON.
    pub fn item(keys: &[&str], value: Value, mark: &str) -> Self {
        Self::new(keys, value, Kind::Item { mark: mark.to_owned() })
    }

    pub fn overriding(keys: &[&str], value: impl Into<Value>) -> Self {
        Self::new(keys, value.into(), Kind::Override)
    }

    fn new(keys: &[&str], value: Value, kind: Kind) -> Self {
        Self { keys: keys.iter().map(|key| (*key).to_owned()).collect(), value, kind }
    }

    pub fn keys(&self) -> &Keys {
        &self.keys
    }

    /// The same edit, for a file that holds only the value under the first `depth` keys.
    pub fn below(mut self, depth: usize) -> Self {
        self.keys.drain(..depth);
        self
    }

    pub fn name(&self) -> String {
        self.keys.join(".")
    }

    /// One line for each value, however many places it goes to.
    pub fn describe(edits: &[&Self]) -> Vec<String> {
        let is_first = |(at, edit): &(usize, &&Self)| !edits[..*at].iter().any(|earlier| earlier.value == edit.value);
        let line = |(_, edit): (usize, &&Self)| {
            let names: Vec<_> =
                edits.iter().filter(|other| other.value == edit.value).map(|same| same.name()).collect();
            let (names, value) = (names.join(", "), &edit.value);
            if edit.is_item() { format!("add to {names}: {value}") } else { format!("set {names} to {value}") }
        };
        edits.iter().enumerate().filter(is_first).map(line).collect()
    }

    fn is_item(&self) -> bool {
        matches!(self.kind, Kind::Item { .. })
    }

    pub fn has_same_target(&self, other: &Self) -> bool {
        self.keys == other.keys && self.kind == other.kind
    }

    /// Whether `other`, which has the same target, asks for nothing more.
    pub fn includes(&self, other: &Self) -> bool {
        differences(Some(&self.value), &other.value, &self.keys).is_empty()
    }

    /// Whether the file has this very value.
    pub fn holds(&self, settings: &Settings) -> bool {
        self.found(settings).is_some_and(|found| match self.kind {
            Kind::Item { .. } => found.as_array().is_some_and(|list| list.contains(&self.value)),
            _ => differences(Some(found), &self.value, &self.keys).is_empty(),
        })
    }

    /// Whether the file has something that does this edit's job, whoever wrote it.
    pub fn is_covered(&self, settings: &Settings) -> bool {
        match &self.kind {
            Kind::Entry => self.found(settings).is_some(),
            Kind::Item { mark } => self.found(settings).is_some_and(|list| innermost(list, mark).is_some()),
            Kind::Override => self.holds(settings),
        }
    }

    pub fn make(&self, settings: &mut Settings) -> Result<Made> {
        let keys = self.located(settings);
        let previous = self.found(settings).filter(|_| self.kind == Kind::Override).cloned();
        let made = Made { edit: self.clone(), depth: settings.depth(&keys), previous };
        if self.is_item() {
            settings.push(&keys, &self.value)?;
        } else {
            for (keys, value) in differences(settings.get(&keys), &self.value, &keys) {
                settings.put(&keys, value)?;
            }
        }
        Ok(made)
    }

    /// For an edit that is in the file although no receipt says so.
    pub fn assumed_made(&self) -> Made {
        Made { edit: self.clone(), depth: 0, previous: None }
    }

    fn found<'a>(&self, settings: &'a Settings) -> Option<&'a Value> {
        settings.get(&self.located(settings))
    }

    /// The keys, with each item's id turned into its index.
    fn located(&self, settings: &Settings) -> Vec<String> {
        let mut keys = Vec::new();
        for key in &self.keys {
            let list = settings.get(&keys).and_then(Value::as_array);
            let index = list.and_then(|list| list.iter().position(|item| item["id"] == **key));
            keys.push(index.map_or_else(|| key.clone(), |index| index.to_string()));
        }
        keys
    }
}

impl Made {
    /// Puts a newer form of the edit in its place. What the user changed in an entry stays, unless that very value is new.
    pub fn renew(&mut self, newer: &Edit, settings: &mut Settings) -> Result<()> {
        if newer.kind == Kind::Entry && newer.is_covered(settings) {
            for (keys, value) in differences(Some(&self.edit.value), &newer.value, &newer.keys) {
                settings.put(&keys, value)?;
            }
        } else {
            self.take_back(settings)?;
            newer.make(settings)?;
        }
        self.edit = newer.clone();
        Ok(())
    }

    /// Removes what is still there of the edit, and the tables that only it needed. False if nothing was.
    pub fn take_back(&self, settings: &mut Settings) -> Result<bool> {
        if !self.edit.is_covered(settings) {
            return Ok(false);
        }
        let mut keys = self.edit.located(settings);
        match (&self.edit.kind, &self.previous) {
            (_, Some(previous)) => settings.put(&keys, previous)?,
            (Kind::Item { mark }, _) => {
                keys.extend(settings.get(&keys).and_then(|list| innermost(list, mark)).unwrap_or_default());
                settings.delete(&keys)?;
            }
            _ => settings.delete(&keys)?,
        }
        while keys.pop().is_some() && keys.len() > self.depth && settings.get(&keys).is_some_and(is_empty) {
            settings.delete(&keys)?;
        }
        Ok(true)
    }

    pub fn describe_taking_back(&self) -> String {
        match &self.previous {
            Some(previous) => format!("set {} back to {previous}", self.edit.name()),
            None if self.edit.is_item() => format!("remove evolve from {}", self.edit.name()),
            None => format!("remove {}", self.edit.name()),
        }
    }
}

fn is_empty(value: &Value) -> bool {
    value.as_array().is_some_and(Vec::is_empty) || value.as_object().is_some_and(|table| table.is_empty())
}

/// The parts of `wanted` that `found` lacks.
fn differences<'a>(found: Option<&Value>, wanted: &'a Value, keys: &Keys) -> Vec<(Vec<String>, &'a Value)> {
    match (found, wanted) {
        (Some(Value::Object(found)), Value::Object(wanted)) => wanted
            .iter()
            .flat_map(|(key, value)| differences(found.get(key), value, &[keys, std::slice::from_ref(key)].concat()))
            .collect(),
        _ if found == Some(wanted) => Vec::new(),
        _ => vec![(keys.to_vec(), wanted)],
    }
}

/// The keys of the last marked item in the list. In a group of hooks that also has the user's, it is only ours.
fn innermost(list: &Value, mark: &str) -> Option<Vec<String>> {
    let index = list.as_array()?.iter().rposition(|item| item.to_string().contains(mark))?;
    let group = &list[index]["hooks"];
    let shared = group.as_array().is_some_and(|hooks| hooks.len() > 1);
    let inner = innermost(group, mark).filter(|_| shared).map(|inner| [vec!["hooks".to_owned()], inner].concat());
    Some([vec![index.to_string()], inner.unwrap_or_default()].concat())
}
