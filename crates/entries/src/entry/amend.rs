//! Changes an entry's fields in place. Every other byte of the file stays as it is.

use std::ops::Range;

use chrono::NaiveDate;

use super::labels::{self, Field, Section, escape_value};
use super::parse::{Line, outline};
use crate::lines::{lines, splice_lines};
use crate::text::pattern;
use crate::{State, Verdicts, markdown, merge, text};

#[derive(Debug, Default, PartialEq)]
pub struct Amendment {
    /// New text for these sections. An empty one leaves only the heading.
    pub summary: Option<String>,
    pub action: Option<String>,
    pub tags: Option<Vec<String>>,
    pub pattern_key: Option<String>,
    pub status: Option<String>,
    pub recurrence_count: Option<u32>,
    pub last_seen: Option<NaiveDate>,
    pub see_also: Option<String>,
    pub verdicts: Option<Verdicts>,
    /// The time at which the entry is closed.
    pub resolved: Option<String>,
    /// Goes under Resolution if the entry is being closed, else under Notes.
    pub note: Option<String>,
}

/// A file's bytes, and the lines of one entry in them.
struct Draft {
    bytes: Vec<u8>,
    entry: Range<usize>,
}

impl Amendment {
    pub fn apply(&self, bytes: &[u8], entry: Range<usize>) -> Vec<u8> {
        let mut draft = Draft { bytes: bytes.to_vec(), entry };
        for (section, title, text) in
            [(Section::Summary, "Summary", &self.summary), (Section::Action, "Suggested Fix", &self.action)]
        {
            text.iter().for_each(|text| draft.replace_section(section, title, text));
        }
        if let Some(tags) = &self.tags {
            draft.set(Field::Tags, |_| escape_value(&tags.join(", ")));
        }
        if let Some(key) = &self.pattern_key {
            draft.set(Field::PatternKey, |_| escape_value(key));
        }
        if let Some(status) = &self.status {
            draft.set(Field::Status, |old| format!("{}{}", escape_value(status), remark(old)));
            if self.resolved.is_some() || State::of(status).is_some_and(|state| !state.is_closed()) {
                draft.drop_time_of_closing();
            }
        }
        if let Some(count) = self.recurrence_count {
            // The author's remark after the number stays.
            draft.set(Field::RecurrenceCount, |old| pattern!("[0-9]+|$").replace(old, count.to_string()).into_owned());
        }
        if let Some(id) = &self.see_also {
            draft.set(Field::SeeAlso, |old| {
                if old.contains(|c: char| c.is_ascii_digit()) { format!("{old}, {id}") } else { id.clone() }
            });
        }
        if let Some(day) = self.last_seen {
            draft.set(Field::LastSeen, |_| day.to_string());
        }
        if let Some(verdicts) = self.verdicts {
            draft.set(Field::Verdicts, |_| verdicts.to_string());
        }
        let reads_as_a_field =
            |note: &str| labels::pairs(&format!("- {note}")).iter().any(|pair| Field::named(pair.label).is_some());
        let note = self.note.as_deref().map(text::one_line);
        let note = note.map(|note| if reads_as_a_field(&format!("Note: {note}")) { escape_value(&note) } else { note });
        match (&self.resolved, note) {
            (Some(time), note) => {
                let lines = [Some(format!("- **Resolved**: {time}")), note.map(|note| format!("- **Notes**: {note}"))];
                draft.add_to(Section::Resolution, "Resolution", lines.into_iter().flatten().collect());
            }
            (None, Some(note)) => {
                // A bullet has no sections, and there any note without a label could pass for a field.
                let is_plain = markdown::heading(&draft.lines()[0]).is_some() && !reads_as_a_field(&note);
                let label = if is_plain { "" } else { "Note: " };
                draft.add_to(Section::Other, "Notes", vec![format!("- {label}{note}")]);
            }
            (None, None) => {}
        }
        merge::marked_again(draft.bytes, draft.entry.start)
    }
}

/// The file without an entry, and without the rule and the comments around it.
pub fn without(bytes: &[u8], entry: Range<usize>) -> Vec<u8> {
    let all = lines(bytes);
    let start = entry.start - all[..entry.start].last().and_then(|line| merge::start_tag(line)).iter().count();
    let is_its_end =
        |line: &&String| line.trim().is_empty() || markdown::is_rule(line) || merge::end_tag(line).is_some();
    splice_lines(bytes, start..entry.end + all[entry.end..].iter().take_while(is_its_end).count(), &[])
}

/// What the author wrote after the status itself, as in `pending (waits for the next release)`.
fn remark(status: &str) -> &str {
    pattern!(r"\s*[(（,，;；:：—–→]|\s+-+\s").find(status).map_or("", |found| &status[found.start()..])
}

impl Draft {
    /// It no longer holds once the entry is open again. A Resolution section that held nothing else goes with it.
    fn drop_time_of_closing(&mut self) {
        let lines = self.lines();
        let outline = outline(&lines);
        let is_a_time = |line: &Line| {
            let is_it = |pair: &labels::Pair| {
                pair.label.eq_ignore_ascii_case("resolved")
                    && pattern!("^[0-9][0-9TZ:.+/ -]*$").is_match(&line.text[pair.value.clone()])
            };
            !line.is_literal && matches!(&labels::pairs(line.text)[..], [only] if is_it(only))
        };
        let Some(at) = outline.iter().position(is_a_time) else { return };
        let is_blank = |line: &&Line| line.text.trim().is_empty();
        let opens_its_section = outline[at - 1].is_heading && outline[at - 1].section == Section::Resolution;
        let is_all_of_it = opens_its_section
            && outline[at + 1..].iter().find(|line| !is_blank(line)).is_none_or(|next| next.is_heading);
        let start =
            if is_all_of_it { at - 1 - outline[..at - 1].iter().rev().take_while(is_blank).count() } else { at };
        self.splice(start..at + 1, &[]);
        self.drop_time_of_closing();
    }

    fn splice(&mut self, lines: Range<usize>, new: &[String]) {
        self.bytes = splice_lines(&self.bytes, self.entry.start + lines.start..self.entry.start + lines.end, new);
        self.entry.end = self.entry.end + new.len() - lines.len();
    }

    fn lines(&self) -> Vec<String> {
        lines(&self.bytes)[self.entry.clone()].to_vec()
    }

    fn set(&mut self, field: Field, value: impl Fn(&str) -> String) {
        let lines = self.lines();
        let outline = outline(&lines);
        let place =
            |(at, line): (usize, &Line)| Some((at, line.fields().into_iter().find(|(found, _)| *found == field)?.1));
        if let Some((at, range)) = outline.iter().enumerate().find_map(place) {
            return self.replace_value(at, &lines[at], range.clone(), &value(&lines[at][range]));
        }
        if field == Field::Status && markdown::heading(&lines[0]).is_some() {
            let line = format!("**Status**: {}", value(""));
            match outline.iter().rposition(|line| line.section == Section::Head && !line.fields().is_empty()) {
                Some(at) => self.insert(at + 1, vec![line]),
                None => self.insert(1, vec![String::new(), line]),
            }
        } else {
            self.add_to(Section::Metadata, "Metadata", vec![format!("- {}: {}", field.label(), value(""))]);
        }
    }

    /// Works on the line's own bytes, which need not be valid UTF-8 around the value.
    fn replace_value(&mut self, at: usize, line: &str, range: Range<usize>, value: &str) {
        let mut raw_lines = self.bytes.split_inclusive(|byte| *byte == b'\n');
        let line_start: usize = raw_lines.by_ref().take(self.entry.start + at).map(<[u8]>::len).sum();
        let raw = raw_lines.next().unwrap_or_default();
        let skipped = String::from_utf8_lossy(raw).find(line).unwrap_or(0);
        let widths: Vec<(usize, usize)> = raw
            .utf8_chunks()
            .flat_map(|chunk| {
                let invalid = (!chunk.invalid().is_empty())
                    .then(|| (char::REPLACEMENT_CHARACTER.len_utf8(), chunk.invalid().len()));
                chunk.valid().chars().map(|c| (c.len_utf8(), c.len_utf8())).chain(invalid)
            })
            .collect();
        let raw_offset = |offset: usize| {
            let before = |(read, raw), &(read_width, raw_width)| {
                if read < skipped + offset { (read + read_width, raw + raw_width) } else { (read, raw) }
            };
            line_start + widths.iter().fold((0, 0), before).1
        };
        let space = if range.is_empty() && !line[..range.start].ends_with(' ') { " " } else { "" };
        self.bytes.splice(raw_offset(range.start)..raw_offset(range.end), format!("{space}{value}").into_bytes());
    }

    fn replace_section(&mut self, section: Section, title: &str, text: &str) {
        let new: Vec<String> = super::render::escape(text).lines().map(str::to_owned).collect();
        let lines = self.lines();
        let outline = outline(&lines);
        let numbered: Vec<(usize, &Line)> = outline.iter().enumerate().collect();
        let body_of = |run: &[(usize, &Line)]| {
            let mut body = run
                .iter()
                .filter(|(_, line)| line.section == section && !line.is_heading && !line.text.trim().is_empty());
            let first = body.next()?.0;
            Some(first..body.next_back().map_or(first, |(last, _)| *last) + 1)
        };
        // An author may have several such sections, with others between them.
        let bodies: Vec<Range<usize>> =
            numbered.chunk_by(|(_, a), (_, b)| a.section == b.section && !b.is_heading).filter_map(body_of).collect();
        let labelled = numbered[1..]
            .iter()
            .filter(|(_, line)| line.section == Section::Head && !line.is_literal)
            .find_map(|(at, line)| {
                Some((
                    *at,
                    labels::pairs(line.text).into_iter().find(|pair| Section::named(pair.label) == section)?.value,
                ))
            });
        match (&bodies[..], labelled) {
            ([first, later @ ..], _) => {
                later.iter().rev().for_each(|body| self.splice(body.clone(), &[]));
                self.splice(first.clone(), &new);
            }
            ([], Some((at, value))) => self.replace_value(at, &lines[at], value, &escape_value(&text::one_line(text))),
            ([], None) if new.is_empty() => {}
            ([], None) if markdown::heading(&lines[0]).is_none() => {
                self.add_to(section, title, vec![format!("{title}: {}", text::one_line(text))]);
            }
            ([], None) => self.add_to(section, title, new),
        }
    }

    /// Adds lines at the end of a section, which is created if the entry lacks it.
    fn add_to(&mut self, section: Section, title: &str, new: Vec<String>) {
        let lines = self.lines();
        let Some((level, _)) = markdown::heading(&lines[0]) else {
            return self.insert(lines.len(), new.iter().map(|line| format!("  {}", escape_value(line))).collect());
        };
        let outline = outline(&lines);
        let is_start = |line: &Line| {
            line.is_heading && line.section == section && (section != Section::Other || line.text.ends_with(title))
        };
        match outline.iter().position(is_start) {
            Some(start) => {
                let body = outline[start + 1..]
                    .iter()
                    .take_while(|line| !line.is_heading && line.section == section)
                    .collect::<Vec<_>>();
                self.insert(
                    start + 1 + body.iter().rposition(|line| !line.text.trim().is_empty()).map_or(0, |last| last + 1),
                    new,
                );
            }
            None => self.insert(
                lines.len(),
                [vec![String::new(), format!("{} {title}", "#".repeat((level + 1).min(6)))], new].concat(),
            ),
        }
    }

    fn insert(&mut self, at: usize, new: Vec<String>) {
        self.splice(at..at, &new);
    }
}
