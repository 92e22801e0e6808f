//! Reads entries from a learnings file as people and agents really write them.

use std::ops::Range;
use std::path::Path;

use chrono::NaiveDate;

use super::labels::{self, Field, Section};
use super::render::{COMMAND_LABEL, unescape};
use crate::text::{self, pattern};
use crate::{Content, Found, Kind, Verdicts, markdown, merge};

/// A heading or a bullet that starts an entry.
struct Opening<'a> {
    /// `None` for a bullet.
    level: Option<usize>,
    id: Option<String>,
    date: Option<NaiveDate>,
    title: &'a str,
}

/// Where each entry is, without what it says.
pub fn places(path: &Path, lines: &[String]) -> Vec<Found> {
    parse(path, lines, |_| false)
}

/// Reading an entry's content is most of the work, so it is left empty unless `wanted` says yes to its hash.
pub fn parse(path: &Path, lines: &[String], mut wanted: impl FnMut(&str) -> bool) -> Vec<Found> {
    merge::read(lines, |lines, is_tangled| parse_untangled(path, lines, |hash| wanted(hash) || is_tangled))
}

fn parse_untangled(path: &Path, lines: &[String], mut wanted: impl FnMut(&str) -> bool) -> Vec<Found> {
    let literal = markdown::literal_lines(lines);
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_uppercase();
    let read = |(opening, range): (Opening, Range<usize>)| {
        let kind = match opening.id.as_deref().and_then(|id| id.split('-').next()) {
            Some("LRN") => Kind::Learning,
            Some("ERR") => Kind::Error,
            Some("FEAT") => Kind::Feature,
            _ if name.contains("ERROR") => Kind::Error,
            _ if name.contains("FEATURE") => Kind::Feature,
            _ => Kind::Learning,
        };
        let own = &lines[range.clone()];
        let hash = text::key_of(&[&own.join("\n")]);
        let content = wanted(&hash).then(|| content(&opening, own));
        let says_nothing = opening.id.is_none() && content.as_ref().is_some_and(|content| content.summary.is_empty());
        (!says_nothing).then(|| Found {
            id: opening.id,
            kind,
            content: content.unwrap_or_default(),
            hash,
            lines: range,
            scattered: Vec::new(),
        })
    };
    spans(lines, &literal).into_iter().filter_map(read).collect()
}

/// Each entry's opening and its lines, without the blank lines and the rule that end it.
fn spans<'a>(lines: &'a [String], literal: &[bool]) -> Vec<(Opening<'a>, Range<usize>)> {
    let mut spans: Vec<(Opening, Range<usize>)> = Vec::new();
    let (mut inside, mut after_rule) = (false, false);
    for (at, line) in lines.iter().enumerate() {
        if line.trim().is_empty() || merge::is_mark(line) {
            continue;
        }
        let current = spans.last().filter(|_| inside).map(|(opening, _)| opening.level);
        let mut opening = None;
        if literal[at] {
            inside &= current != Some(None) || line.starts_with([' ', '\t']);
        } else if let Some((level, title)) = markdown::heading(line) {
            let nested = current.flatten().is_some_and(|outer| level > outer);
            opening = heading_opening(level, title).filter(|opening| opening.id.is_some() || !nested);
            // Some authors put an entry's sections at the level of its heading.
            inside = nested || (current == Some(Some(level)) && !after_rule && Section::named(title) != Section::Other);
        } else if markdown::is_rule(line) {
            after_rule = true;
            continue;
        } else if current.flatten().is_none() || after_rule {
            opening = markdown::bullet(line).and_then(dated).map(|(date, title)| Opening {
                level: None,
                id: None,
                date: Some(date),
                title,
            });
            inside &= current != Some(None) || line.starts_with([' ', '\t']);
        }
        after_rule = false;
        if let Some(opening) = opening {
            // A dated heading with nothing of its own only groups what follows.
            spans.pop_if(|(group, range)| {
                range.len() == 1 && group.id.is_none() && group.level.is_some_and(|outer| opening.level > Some(outer))
            });
            spans.push((opening, at..at + 1));
            inside = true;
        } else if let Some((_, range)) = spans.last_mut().filter(|_| inside) {
            range.end = at + 1;
        }
    }
    spans
}

fn heading_opening(level: usize, title: &str) -> Option<Opening<'_>> {
    let with_id = pattern!(
        r"^[^\p{L}\p{N}]*?(?:\[([A-Za-z]{2,8}-[0-9][A-Za-z0-9_-]*)\]|((?:(?i:LRN|ERR|FEAT)-[0-9]|[A-Za-z]{2,8}-[0-9]{8})[A-Za-z0-9_-]*))\**(.*)"
    );
    if let Some(found) = with_id.captures(title) {
        let id = canonical_id(found.get(1).or(found.get(2))?.as_str());
        return Some(Opening {
            level: Some(level),
            id: Some(id),
            date: None,
            title: without_separator(found.get(3)?.as_str()),
        });
    }
    // The file's own title may carry a date.
    dated(title).filter(|_| level > 1).map(|(date, title)| Opening {
        level: Some(level),
        id: None,
        date: Some(date),
        title,
    })
}

fn canonical_id(id: &str) -> String {
    let prefix_is_upper = id.split('-').next().is_some_and(|prefix| prefix == prefix.to_uppercase());
    if prefix_is_upper { id.to_owned() } else { id.to_uppercase() }
}

/// A leading date, and the text after it.
fn dated(text: &str) -> Option<(NaiveDate, &str)> {
    let found =
        pattern!(r"^[\[*]*[0-9]{4}[-/.年][0-9]{1,2}[-/.月][0-9]{1,2}日?(?:[T ][0-9]{1,2}:[0-9][0-9:.+Z-]*)?[\]*]*")
            .find(text)?;
    Some((date_in(found.as_str())?, without_separator(&text[found.end()..])))
}

fn date_in(text: &str) -> Option<NaiveDate> {
    let found = pattern!("([0-9]{4})[-/.年]([0-9]{1,2})[-/.月]([0-9]{1,2})").captures(text)?;
    NaiveDate::from_ymd_opt(found[1].parse().ok()?, found[2].parse().ok()?, found[3].parse().ok()?)
}

/// As in `LRN-20260325-001` or `LRN-2026-03-25-1`.
fn date_of_id(id: &str) -> Option<NaiveDate> {
    let after_prefix = id.split_once('-')?.1;
    NaiveDate::parse_from_str(after_prefix.get(..8)?, "%Y%m%d")
        .ok()
        .filter(|_| text::is_number(&after_prefix[..8]))
        .or_else(|| date_in(after_prefix))
}

fn without_separator(title: &str) -> &str {
    let title = title.trim_start();
    title.strip_prefix([':', '：', '|', '—', '–']).or_else(|| title.strip_prefix("- ")).unwrap_or(title).trim()
}

/// One line of an entry, with the section that it belongs to.
pub(super) struct Line<'a> {
    pub text: &'a str,
    pub section: Section,
    pub is_heading: bool,
    pub is_literal: bool,
}

impl Line<'_> {
    /// Fields count before the first section and under Metadata. Elsewhere they are the author's prose, but for those that
    /// are added when a mistake comes back.
    pub fn fields(&self) -> Vec<(Field, Range<usize>)> {
        if self.is_literal || self.is_heading {
            return Vec::new();
        }
        let counts = |field: &Field| match self.section {
            Section::Head | Section::Metadata => true,
            Section::Resolution | Section::Other => matches!(field, Field::RecurrenceCount | Field::LastSeen),
            _ => false,
        };
        let field = |pair: labels::Pair| Some((Field::named(pair.label).filter(counts)?, pair.value));
        labels::pairs(self.text).into_iter().filter_map(field).collect()
    }
}

/// The lines of one entry, its opening included.
pub(super) fn outline(lines: &[String]) -> Vec<Line<'_>> {
    let (mut section, mut section_level) = (Section::Head, usize::MAX);
    let mut outline = Vec::with_capacity(lines.len());
    for (at, (text, is_literal)) in lines.iter().zip(markdown::literal_lines(lines)).enumerate() {
        let mut is_heading = at == 0;
        if let Some((level, title)) = markdown::heading(text).filter(|_| at > 0 && !is_literal)
            && (level <= section_level || Section::named(title) == Section::Metadata)
        {
            (section, section_level, is_heading) = (Section::named(title), level, true);
        } else if !is_literal && markdown::is_rule(text) && section != Section::Head {
            section = Section::Other;
        }
        outline.push(Line { text, section, is_heading, is_literal });
    }
    outline
}

fn content(opening: &Opening, lines: &[String]) -> Content {
    let mut outline = outline(lines);
    outline.retain(|line| !merge::is_mark(line.text) || line.section != Section::Other);
    let mut content = Content::default();
    let mut head_prose = Vec::new();
    for line in &outline[1..] {
        let fields = line.fields();
        if fields.is_empty() && line.section == Section::Head && !markdown::is_rule(line.text) {
            head_prose.push(line);
        }
        for (field, value) in fields {
            set_field(&mut content, field, &labels::unescape_value(&line.text[value]));
        }
    }
    let of = |section| {
        outline
            .iter()
            .filter(|line| line.section == section && (!line.is_heading || section == Section::Other))
            .collect::<Vec<_>>()
    };
    // Entries without sections label their lines instead, as in `**Fix**: ...`.
    let labelled = |section| {
        let pairs = head_prose
            .iter()
            .filter(|line| !line.is_literal)
            .flat_map(|line| labels::pairs(line.text).into_iter().map(|pair| (line.text, pair)));
        pairs
            .filter(|(_, pair)| Section::named(pair.label) == section)
            .find_map(|(line, pair)| text::non_empty(&labels::unescape_value(&line[pair.value])))
    };

    let details = of(Section::Details);
    let (command, details) = split_command(&details);
    content.command = command;
    content.details =
        text::non_empty(&[prose(&head_prose), prose(details)].into_iter().flatten().collect::<Vec<_>>().join("\n\n"));
    content.error = error_text(&of(Section::Error)).or_else(|| labelled(Section::Error));
    content.suggested_action = prose(&of(Section::Action)).or_else(|| labelled(Section::Action));
    content.resolution = resolution_notes(&of(Section::Resolution));
    content.other = prose(&of(Section::Other));
    content.logged = content.logged.or(opening.date);
    let dated = || opening.id.as_deref().and_then(date_of_id).or_else(|| date_in(opening.title));
    content.dated = content.logged.is_none().then(dated).flatten();
    let title = text::non_empty(opening.title);
    let summary = prose(&of(Section::Summary)).or_else(|| labelled(Section::Summary));
    content.category = title.clone().filter(|_| opening.id.is_some());
    let first_line = || {
        content
            .details
            .iter()
            .chain(&content.other)
            .flat_map(|text| text.lines())
            .find(|line| markdown::heading(line).is_none())
            .map(str::to_owned)
    };
    // A bare category such as `best_practice` says less than the author's own first line.
    let telling_title =
        title.clone().filter(|title| !pattern!("^(best_practice|correction|insight|knowledge_gap)$").is_match(title));
    content.summary = summary
        .or(telling_title)
        .or_else(first_line)
        .or(title)
        .unwrap_or_default()
        .lines()
        .map(str::trim)
        .filter(|line| !line.is_empty())
        .collect::<Vec<_>>()
        .join(" ");
    content
}

/// The first value of a field counts, except that links add up, and a later recurrence outdates an earlier one.
fn set_field(content: &mut Content, field: Field, value: &str) {
    let word = labels::without_marks(value);
    let keyword = || word.trim_matches(['`', '*']).trim().to_lowercase();
    let keep_first = |slot: &mut Option<String>, value: &str| *slot = slot.take().or_else(|| text::non_empty(value));
    match field {
        Field::Logged => {
            content.logged = content.logged.or_else(|| date_in(value));
            content.logged_at = content.logged_at.take().or_else(|| date_in(value).map(|_| text::clip(word, 40)));
        }
        Field::LastSeen => content.last_seen = content.last_seen.max(date_in(value)),
        Field::Priority => keep_first(&mut content.priority, &keyword()),
        Field::Status => keep_first(&mut content.status, &keyword()),
        Field::Area => keep_first(&mut content.area, word),
        Field::Source => keep_first(&mut content.source, word),
        Field::PatternKey if ["none", "n/a", "-", "无"].contains(&word.to_lowercase().as_str()) => {}
        Field::PatternKey => keep_first(&mut content.pattern_key, word),
        Field::RecurrenceCount => {
            let count = pattern!("[0-9]+").find(value).and_then(|count| count.as_str().parse().ok());
            content.recurrence_count = content.recurrence_count.max(count);
        }
        Field::Verdicts => content.verdicts = content.verdicts.or_else(|| Verdicts::parse(value)),
        Field::Tags => content.tags.extend(value.split([',', '，']).map(str::trim).filter_map(text::non_empty)),
        Field::SeeAlso => {
            let ids = pattern!(
                "ref-[0-9a-f]{10}|(?i-u:(?:LRN|ERR|FEAT)-[0-9]|[A-Z]{2,8}-[0-9]{8})(?:[A-Za-z0-9_-]*[A-Za-z0-9])?"
            )
            .find_iter(value);
            content.see_also.extend(ids.map(|id| {
                if id.as_str().starts_with("ref-") { id.as_str().to_owned() } else { canonical_id(id.as_str()) }
            }));
        }
    }
}

fn prose(lines: &[&Line]) -> Option<String> {
    let texts = lines.iter().map(|line| if line.is_literal { line.text } else { unescape(line.text) });
    text::non_empty(texts.skip_while(|line| line.trim().is_empty()).collect::<Vec<_>>().join("\n").trim_end())
}

/// The text inside the fence that `lines` start with, and the lines after it.
fn split_fence<'a, 'b>(lines: &'a [&'a Line<'b>]) -> Option<(String, &'a [&'a Line<'b>])> {
    let opener = markdown::fence(lines.first().filter(|line| line.is_literal)?.text)?;
    let end = 1 + lines[1..].iter().position(|line| opener.is_closed_by(line.text))?;
    Some((lines[1..end].iter().map(|line| line.text).collect::<Vec<_>>().join("\n"), &lines[end + 1..]))
}

fn split_command<'a, 'b>(details: &'a [&'a Line<'b>]) -> (Option<String>, &'a [&'a Line<'b>]) {
    let fenced =
        details.split_first().filter(|(first, _)| first.text == COMMAND_LABEL).and_then(|(_, rest)| split_fence(rest));
    fenced.map_or((None, details), |(command, rest)| (Some(command), rest))
}

/// The fenced text of an Error section, or all of it if it has no fence.
fn error_text(lines: &[&Line]) -> Option<String> {
    let (mut fences, mut rest) = (Vec::new(), lines);
    while !rest.is_empty() {
        match split_fence(rest) {
            Some((inside, after)) => {
                fences.push(inside);
                rest = after;
            }
            None => rest = &rest[1..],
        }
    }
    text::non_empty(&fences.join("\n")).or_else(|| prose(lines))
}

/// A Resolution section without its time stamps and labels.
fn resolution_notes(lines: &[&Line]) -> Option<String> {
    let note = |line: &&Line| match labels::pairs(line.text).first().filter(|_| !line.is_literal) {
        Some(pair) if pair.label.eq_ignore_ascii_case("resolved") || !line.fields().is_empty() => None,
        Some(pair) if pair.label.eq_ignore_ascii_case("notes") => Some(line.text[pair.value.start..].to_owned()),
        _ => Some(line.text.to_owned()),
    };
    text::non_empty(lines.iter().filter_map(note).collect::<Vec<_>>().join("\n").trim())
}
