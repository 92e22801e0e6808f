//! YAML, edited line by line. It goes by indentation alone, so the caller checks the result with the real parser.

use std::ops::Range;

use anyhow::Result;
use evolve_base::lines::{lines, splice_lines};
use evolve_base::text::pattern;
use serde_json::Value;

use super::{Change, Keys, pointer};

pub fn parse(text: &str) -> Result<Value> {
    Ok(serde_yaml_ng::from_str(text)?)
}

/// `intended` is the whole document after the change.
pub fn edit(text: &str, keys: &Keys, change: Change, intended: &Value) -> Option<String> {
    let lines = lines(text.as_bytes());
    let (range, new) = splice(&lines, keys, change, intended)?;
    String::from_utf8(splice_lines(text.as_bytes(), range, &new)).ok()
}

/// The lines to replace, and what replaces them.
fn splice(lines: &[String], keys: &Keys, change: Change, intended: &Value) -> Option<(Range<usize>, Vec<String>)> {
    let mut body = 0..lines.len();
    for (depth, key) in keys.iter().enumerate() {
        let value = intended.pointer(&pointer(&keys[..=depth]));
        let siblings = entries(lines, body.clone());
        let (indent, end) = siblings.last().map_or((0, body.end), |last| (indent_of(&lines[last.start]), last.end));
        if let [only] = &siblings[..]
            && lines[only.start].trim() == "{}"
        {
            return Some((only.clone(), block(indent, key, value?)));
        }
        let is_it = |entry: &&Range<usize>| Head::of(&lines[entry.start]).is_some_and(|head| head.key == key);
        let Some(entry) = siblings.iter().rfind(is_it).cloned() else {
            return Some((end..end, block(indent, key, value?)));
        };
        let Some(value) = value else { return Some((entry.clone(), comments(&lines[entry]))) };
        let head = Head::of(&lines[entry.start])?;
        body = entry.start + 1..entry.end;
        let children = entries(lines, body.clone());
        let first_child = children.first().map(|child| lines[child.start].as_str());
        let is_block = head.value.is_empty() && first_child.is_some_and(|line| !line.trim().starts_with(['[', '{']));
        let is_emptied = value.as_object().is_some_and(|table| table.is_empty()) || *value == Value::Array(Vec::new());
        match (change, &keys[depth + 1..]) {
            _ if !is_block || is_emptied => return rewritten(lines, entry, &head, value, is_block),
            (Change::Push(item), []) => {
                return Some((entry.end..entry.end, vec![format!("{}- {item}", " ".repeat(indent_of(first_child?)))]));
            }
            (Change::Delete, [index]) if value.is_array() => {
                return Some((children.get(index.parse::<usize>().ok()?)?.clone(), Vec::new()));
            }
            (_, []) => return rewritten(lines, entry, &head, value, is_block),
            _ => {}
        }
    }
    None
}

/// The entry with a new value: as a block if it had none, else as JSON on its line.
fn rewritten(
    lines: &[String],
    entry: Range<usize>,
    head: &Head,
    value: &Value,
    is_block: bool,
) -> Option<(Range<usize>, Vec<String>)> {
    let body = &lines[entry.start + 1..entry.end];
    if !is_block && !body.is_empty() && lines[entry.clone()].iter().any(|line| line.contains(" #")) {
        return None;
    }
    let had_none = body.is_empty() && ["", "{}", "null", "~"].contains(&head.value);
    let mut new =
        if had_none { block(indent_of(head.label), head.key, value) } else { vec![format!("{} {value}", head.label)] };
    new[0] += head.comment;
    Some((entry, [new, comments(body)].concat()))
}

fn block(indent: usize, key: &str, value: &Value) -> Vec<String> {
    let label = format!("{}{key}:", " ".repeat(indent));
    match value.as_object().filter(|table| !table.is_empty()) {
        Some(table) => {
            std::iter::once(label).chain(table.iter().flat_map(|(key, value)| block(indent + 2, key, value))).collect()
        }
        None => vec![format!("{label} {value}")],
    }
}

/// The keys or list items that stand directly in `body`, each without the comments after it.
fn entries(lines: &[String], body: Range<usize>) -> Vec<Range<usize>> {
    let is_item = |at: usize| pattern!(r"^\s*-(\s|$)").is_match(&lines[at]);
    let mut entries: Vec<Range<usize>> = Vec::new();
    let mut text_under: Option<usize> = None;
    for at in body.filter(|at| !pattern!(r"^(\s*$|---|\.\.\.|%)").is_match(&lines[*at])) {
        // In the text under a `|` or `>`, a `#` starts no comment.
        text_under = text_under.filter(|indent| indent_of(&lines[at]) > *indent);
        if text_under.is_none() && lines[at].trim_start().starts_with('#') {
            continue;
        }
        text_under = text_under
            .or(pattern!(r"[:-] +[|>][-+0-9]*\s*(#.*)?$").is_match(&lines[at]).then(|| indent_of(&lines[at])));
        // A list may stand as far left as its key.
        let continues = |entry: &Range<usize>| {
            indent_of(&lines[at]) > indent_of(&lines[entry.start])
                || (is_item(at) && !is_item(entry.start))
                || lines[at].trim().starts_with([']', '}'])
        };
        match entries.last_mut() {
            Some(entry) if continues(entry) => entry.end = at + 1,
            _ => entries.push(at..at + 1),
        }
    }
    entries
}

fn comments(lines: &[String]) -> Vec<String> {
    lines.iter().filter(|line| line.trim_start().starts_with('#')).cloned().collect()
}

fn indent_of(line: &str) -> usize {
    line.len() - line.trim_start_matches(' ').len()
}

/// The line on which an entry starts.
struct Head<'a> {
    /// Up to the colon, and an anchor if there is one.
    label: &'a str,
    key: &'a str,
    value: &'a str,
    comment: &'a str,
}

impl<'a> Head<'a> {
    fn of(line: &'a str) -> Option<Self> {
        let found = pattern!(r#"^( *["']?([\w.-]+)["']? *:(?: +&\S+)?)(?:\s|$)"#).captures(line)?;
        let label = found.get(1)?.as_str();
        // A `#` inside quotes leaves a line that does not parse when it is cut there.
        let mut marks = pattern!(r"\s+#").find_iter(line).map(|mark| mark.start());
        let end = marks.find(|at| parse(&line[..*at]).is_ok()).unwrap_or(line.len());
        Some(Self {
            label,
            key: found.get(2)?.as_str(),
            value: line.get(label.len()..end)?.trim(),
            comment: &line[end..],
        })
    }
}
