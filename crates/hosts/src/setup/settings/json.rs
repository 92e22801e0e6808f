//! JSON and JSON5, edited through a syntax tree that keeps comments and spacing.

use anyhow::Result;
use jsonc_parser::ParseOptions;
use jsonc_parser::cst::{CstInputValue, CstNode, CstRootNode};
use serde_json::Value;

use super::{Change, Keys};

fn tree(text: &str) -> Result<CstRootNode> {
    Ok(CstRootNode::parse(text, &ParseOptions { allow_missing_commas: false, ..ParseOptions::default() })?)
}

pub fn parse(text: &str) -> Result<Value> {
    Ok(tree(text)?.to_serde_value().unwrap_or_default())
}

pub fn edit(text: &str, keys: &Keys, change: Change) -> Option<String> {
    let root = tree(text).ok()?;
    let (key, outer) = keys.split_last()?;
    let parent = outer.iter().try_fold(root.object_value_or_set().into(), |node, key| child(&node, key))?;
    match change {
        Change::Put(value) => match parent.as_object()?.get(key) {
            Some(property) => property.set_value(input(value)),
            None => drop(parent.as_object()?.append(key, input(value))),
        },
        Change::Push(value) => {
            let list = child(&parent, key)?.as_array()?;
            // A number is written as it is given, which keeps a list of one line on its line.
            let is_one_line = !list.children().iter().any(CstNode::is_newline);
            list.append(if is_one_line { CstInputValue::Number(value.to_string()) } else { input(value) });
        }
        Change::Delete => match parent.as_object() {
            Some(table) => table.get(key)?.remove(),
            None => child(&parent, key)?.remove(),
        },
    }
    Some(root.to_string())
}

fn child(node: &CstNode, key: &str) -> Option<CstNode> {
    match node.as_array() {
        Some(list) => list.elements().into_iter().nth(key.parse().ok()?),
        None => node.as_object()?.get(key)?.value(),
    }
}

fn input(value: &Value) -> CstInputValue {
    match value {
        Value::Null => CstInputValue::Null,
        Value::Bool(flag) => CstInputValue::Bool(*flag),
        Value::Number(number) => CstInputValue::Number(number.to_string()),
        Value::String(text) => CstInputValue::String(text.clone()),
        Value::Array(list) => CstInputValue::Array(list.iter().map(input).collect()),
        Value::Object(table) => {
            CstInputValue::Object(table.iter().map(|(key, value)| (key.clone(), input(value))).collect())
        }
    }
}
