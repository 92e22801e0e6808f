//! The text that a call writes: an edit's new text, a commit message, a pull request's words or a message.

use serde_json::Value;

use crate::call::ToolKind;
use crate::shell::{self, Part};
use crate::text::{self, among};

const TEXT_FIELDS: &str = "content new_string newString newText new_text new_source text message body title";
const PATCH_FIELDS: &str = "patch patchText input command";
const TEXT_OPTIONS: &str = "--message --title --body --notes --subject";

/// `None` if it writes nothing. What an edit replaces, and a command's other words, are left out.
pub fn by(kind: ToolKind, input: &Value) -> Option<String> {
    let mut texts = Vec::new();
    match kind {
        ToolKind::Shell => by_a_command(input["command"].as_str().or(input["cmd"].as_str())?, &mut texts),
        ToolKind::Write | ToolKind::Other => in_fields("", input, &mut texts),
        _ => {}
    }
    (!texts.is_empty()).then(|| texts.join("\n"))
}

fn in_fields(name: &str, value: &Value, texts: &mut Vec<String>) {
    match value {
        Value::Object(fields) => fields.iter().for_each(|(name, value)| in_fields(name, value, texts)),
        Value::Array(items) => items.iter().for_each(|item| in_fields(name, item, texts)),
        Value::String(text) if among(TEXT_FIELDS, name) => texts.push(text.clone()),
        Value::String(patch) if among(PATCH_FIELDS, name) => {
            texts.extend(
                patch
                    .lines()
                    .filter(|line| !line.starts_with("+++ "))
                    .filter_map(|line| line.strip_prefix('+'))
                    .map(str::to_owned),
            );
        }
        _ => {}
    }
}

fn by_a_command(line: &str, texts: &mut Vec<String>) {
    let parts = shell::parse(line);
    let publishes = |part: &Part| match part.program() {
        "git" => part.texts().iter().any(|word| among("commit tag merge notes", word)),
        program => among("gh glab jj", program),
    };
    for part in &parts {
        let words = part.texts();
        if part.writes && among("echo printf", part.program()) {
            texts.push(words[1..].join(" "));
        }
        for (at, word) in words.iter().enumerate().filter(|_| publishes(part)) {
            let is_short =
                |letters: &str| letters.len() <= 3 && !letters.starts_with('-') && letters.ends_with(['m', 't', 'b']);
            let value = match word.split_once('=') {
                Some((option, value)) if among(TEXT_OPTIONS, option) => Some(value),
                _ if among(TEXT_OPTIONS, word) || word.strip_prefix('-').is_some_and(is_short) => {
                    words.get(at + 1).copied()
                }
                _ => word.strip_prefix("-m"),
            };
            texts.extend(value.filter(|value| !value.starts_with("$(cat <<")).map(str::to_owned));
        }
    }
    if parts.iter().any(|part| publishes(part) || among("cat tee", part.program())) {
        texts.extend(here_documents(line));
    }
}

fn here_documents(line: &str) -> Vec<String> {
    let (mut bodies, mut lines) = (Vec::new(), line.lines());
    while let Some(opening) =
        lines.find_map(|line| Some(line.split_once("<<")?.1).filter(|rest| !rest.starts_with('<')))
    {
        let Some((end, _)) = text::runs(opening, text::is_word_char).next() else { continue };
        bodies.push(lines.by_ref().take_while(|line| line.trim() != end).collect::<Vec<_>>().join("\n"));
    }
    bodies
}
