//! Writes an entry so that whatever its text holds stays text and reads back as given.

use super::labels::{Field, escape_value};
use crate::{Content, Kind, markdown, merge};

/// Stands on the line before the fenced command.
pub const COMMAND_LABEL: &str = "Command:";

pub fn render(id: &str, kind: Kind, content: &Content, logged: &str) -> String {
    let [summary, details, action] = match kind {
        Kind::Error => ["Summary", "Context", "Suggested Fix"],
        Kind::Feature => ["Requested Capability", "User Context", "Suggested Implementation"],
        _ => ["Summary", "Details", "Suggested Action"],
    };
    let list = |values: &[String]| (!values.is_empty()).then(|| values.join(", "));
    let head = [
        (Field::Logged, Some(logged.to_owned())),
        (Field::Priority, content.priority.clone()),
        (Field::Status, content.status.clone()),
        (Field::Area, content.area.clone()),
    ];
    let metadata = [
        (Field::Source, content.source.clone()),
        (Field::Tags, list(&content.tags)),
        (Field::PatternKey, content.pattern_key.clone()),
        (Field::RecurrenceCount, content.recurrence_count.map(|count| count.to_string())),
        (Field::SeeAlso, list(&content.see_also)),
        (Field::LastSeen, content.last_seen.map(|day| day.to_string())),
        (Field::Verdicts, content.verdicts.map(|verdicts| verdicts.to_string())),
    ];
    let command = content.command.as_ref().map(|command| format!("{COMMAND_LABEL}\n{}", markdown::fenced(command)));
    let sections = [
        (summary, escape(&content.summary)),
        ("Error", content.error.as_deref().map(markdown::fenced).unwrap_or_default()),
        (details, command.into_iter().chain(content.details.as_deref().map(escape)).collect::<Vec<_>>().join("\n\n")),
        (action, content.suggested_action.as_deref().map(escape).unwrap_or_default()),
        ("Metadata", field_lines(&metadata, |label| format!("- {label}"))),
        ("Resolution", content.resolution.as_deref().map(escape).unwrap_or_default()),
        (
            "Notes",
            content.other.as_deref().map(|other| escape(other.trim_start_matches("### Notes\n"))).unwrap_or_default(),
        ),
    ];

    let mut blocks = vec![
        format!("## [{id}] {}", content.category.as_deref().unwrap_or_default()),
        field_lines(&head, |label| format!("**{label}**")),
    ];
    blocks.extend(
        sections.iter().filter(|(_, body)| !body.is_empty()).map(|(title, body)| format!("### {title}\n{body}")),
    );
    blocks.push("---\n".to_owned());
    blocks.join("\n\n")
}

fn field_lines(fields: &[(Field, Option<String>)], lead: impl Fn(&str) -> String) -> String {
    let line = |(field, value): &(Field, Option<String>)| {
        Some(format!("{}: {}", lead(field.label()), escape_value(value.as_ref()?)))
    };
    fields.iter().filter_map(line).collect::<Vec<_>>().join("\n")
}

/// Puts a backslash before each line that would be read as structure. A whole code block stays as it is.
pub(super) fn escape(text: &str) -> String {
    // A line is read without a byte order mark at its start, so it is judged without one.
    let lines: Vec<&str> = text.lines().map(|line| line.trim_start_matches('\u{feff}')).collect();
    let mut escaped = Vec::new();
    let mut at = 0;
    while at < lines.len() {
        let next_fence = || (at + 1..lines.len()).find(|&next| markdown::fence(lines[next]).is_some());
        match markdown::fence(lines[at]).and_then(|opener| next_fence().filter(|&end| opener.is_closed_by(lines[end])))
        {
            Some(end) => {
                escaped.extend(lines[at..=end].iter().map(|line| line.to_string()));
                at = end;
            }
            None if looks_like_structure(lines[at]) => escaped.push(format!("\\{}", lines[at])),
            None => escaped.push(lines[at].to_owned()),
        }
        at += 1;
    }
    escaped.join("\n")
}

pub(super) fn unescape(line: &str) -> &str {
    line.strip_prefix('\\').filter(|rest| looks_like_structure(rest)).unwrap_or(line)
}

fn looks_like_structure(line: &str) -> bool {
    let line = line.trim_start_matches(['\\', '\u{feff}']);
    markdown::heading(line).is_some()
        || markdown::is_rule(line)
        || markdown::fence(line).is_some()
        || markdown::opens_comment(line)
        || merge::conflict_marker(line).is_some()
        || line == COMMAND_LABEL
}
