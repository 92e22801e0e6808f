//! TOML, edited through a syntax tree that keeps comments and spacing.

use anyhow::{Result, anyhow};
use evolve_base::lines::line_end;
use serde_json::Value;
use toml_edit::{DocumentMut, Item, Table};

use super::{Change, Keys};

/// The parser's own report quotes the source line, which may hold a token, so it is not used.
pub fn parse(text: &str) -> Result<Value> {
    toml::from_str(text).map_err(|error: toml::de::Error| {
        let line = error.span().map_or(0, |span| text.bytes().take(span.start).filter(|byte| *byte == b'\n').count());
        anyhow!("line {}: {}", line + 1, error.message().trim())
    })
}

pub fn edit(text: &str, keys: &Keys, change: Change) -> Option<String> {
    let mut document: DocumentMut = text.parse().ok()?;
    let (key, outer) = keys.split_last()?;
    let parent = outer.iter().try_fold(document.as_item_mut(), |item, key| item.get_mut(key))?;
    let is_inline = parent.is_inline_table();
    let parent = parent.as_table_like_mut()?;
    match change {
        Change::Put(value) if is_inline => drop(parent.insert(key, Item::Value(inline(value)?))),
        Change::Put(value) => drop(parent.insert(key, item(value)?)),
        Change::Push(value) => parent.get_mut(key)?.as_array_mut()?.push(inline(value)?),
        Change::Delete => drop(parent.remove(key)),
    }
    // A table that has no heading of its own would vanish with its last key.
    if let Some(table) = outer.iter().try_fold(document.as_item_mut(), |item, key| item.get_mut(key))?.as_table_mut()
        && table.is_empty()
    {
        table.set_implicit(false);
        table.set_dotted(false);
    }
    Some(document.to_string().replace("\r\n", "\n").replace('\n', line_end(text.as_bytes())))
}

fn item(value: &Value) -> Option<Item> {
    let Value::Object(fields) = value else { return inline(value).map(Item::Value) };
    let mut table: Table = fields.iter().map(|(key, value)| Some((key, item(value)?))).collect::<Option<_>>()?;
    table.set_implicit(true);
    Some(Item::Table(table))
}

fn inline(value: &Value) -> Option<toml_edit::Value> {
    match value {
        Value::Null => None,
        Value::Bool(flag) => Some((*flag).into()),
        Value::Number(number) => number.as_i64().map(Into::into),
        Value::String(text) => Some(text.into()),
        Value::Array(items) => items.iter().map(inline).collect(),
        Value::Object(fields) => fields.iter().map(|(key, value)| Some((key, inline(value)?))).collect(),
    }
}
