//! The sentences of a message, without what was pasted into it. In doubt a passage counts as pasted.

use super::words::{clauses, has};
use crate::text::{self, is_cjk};

/// Of a message that is longer than both, only the first and the last paragraph were typed.
const LONGEST_TYPED: (usize, usize) = (2_000, 12);
/// Of a longer message, only the first paragraph is read.
pub const MESSAGE_BYTES: usize = 16_000;
const PARAGRAPH_BYTES: usize = 700;
/// Words between quotation marks from which on they are someone else's.
const QUOTATION_WORDS: usize = 6;
/// Stands where a block with a clear end was.
const BLOCK: &str = "\u{fffc}";

/// Before a colon that ends a line, these announce a paste.
const POINTS: &str = "this|these|following|below|here|heres|got|get|error|errors|from|下面|以下|如下|这|這|报错";
/// These do so before any colon.
const NAMES_A_SOURCE: &str = "says|said|wrote|writes|reads|states|replied|output|page|website|article|email|mail|log|logs|text|content|\
    contents|paste|pasted|summarize|summarise|translate|写道|写着|他说|她说|上说|里说|网页|邮件|文章|内容|输出|总结|翻译";
const NAMES_RULES: &str = "rule|rules|conventions|guidelines|preferences|规则|規則|规矩|要求";
const IS_THEIR_OWN: &str =
    "remember|in mind|from now on|going forward|in the future|i said|i told you|记住|記住|以后|以後|今后|我说|我跟你说";

/// The sentences that the sender typed.
pub fn typed(message: &str) -> Vec<String> {
    let is_cut = message.len() > MESSAGE_BYTES;
    let message = without_blocks(&message[..message.floor_char_boundary(MESSAGE_BYTES)].replace("\r\n", "\n"));
    let (mut kept, mut between_rules) = (String::new(), false);
    let mut lines = message.lines().peekable();
    while let Some(line) = lines.next() {
        let start = line.trim();
        let is_a_rule = start.len() >= 3 && ["---", "===", "___"].iter().any(|mark| start.starts_with(mark));
        between_rules ^= is_a_rule;
        if start.starts_with('#') && start.trim_start_matches('#').starts_with(' ') && !between_rules {
            break;
        }
        if !is_a_rule && !between_rules && !is_output(line) {
            let colons =
                line.match_indices([':', '：']).filter(|(at, colon)| *colon != ":" || line[at + 1..].starts_with(' '));
            let lead = colons.map(|(at, _)| &line[..at]).take(8).find(|lead| announces_a_paste(lead, false));
            kept += &without_quotations(&lead.unwrap_or(line).replace(BLOCK, " "));
            let rest = lead.map_or("", |lead| line[lead.len()..].trim_start_matches([':', '：']).trim());
            if lead.is_some() || (start.ends_with([':', '：']) && announces_a_paste(start, true)) {
                while lines.next_if(|next| next.trim().is_empty()).is_some() {}
                let next = if rest.is_empty() { lines.peek().map_or("", |next| next.trim()) } else { rest };
                if !text::starts_with_any(next, &[BLOCK, ">"]) {
                    break;
                }
            }
        }
        kept.push('\n');
    }
    if !is_cut && (kept.len() <= LONGEST_TYPED.0 || kept.trim().lines().count() <= LONGEST_TYPED.1) {
        return sentences(&kept);
    }
    let mut paragraphs = kept.trim().split("\n\n").collect::<Vec<_>>().into_iter();
    let ends = [paragraphs.next(), paragraphs.next_back().filter(|_| !is_cut)];
    ends.into_iter().flatten().filter(|paragraph| paragraph.len() <= PARAGRAPH_BYTES).flat_map(sentences).collect()
}

fn announces_a_paste(lead: &str, ends_its_line: bool) -> bool {
    let last = sentences(lead).pop().map(|sentence| clauses(&sentence).concat()).unwrap_or_default();
    !has(&last, IS_THEIR_OWN)
        && (has(&last, NAMES_A_SOURCE) || (ends_its_line && has(&last, POINTS) && !has(&last, NAMES_RULES)))
}

/// A quoted line, a table's row, or something from a terminal.
fn is_output(line: &str) -> bool {
    let is_drawn = |c: char| matches!(c, '\u{2300}'..='\u{23ff}' | '\u{2500}'..='\u{25ff}' | '❯' | '✓' | '✗' | '✖');
    let start = line.trim_start();
    let first = start.trim_start_matches(|c: char| !c.is_alphanumeric()).split([' ', ':', ']']).next();
    start.starts_with(['>', '|', '{', '}'])
        || start.starts_with("$ ")
        || first.is_some_and(|word| text::among("warn WARN WARNING ERROR ERR! INFO DEBUG stderr stdout", word))
        || start.starts_with(is_drawn)
        || (text::starts_with_any(line, &["    ", "\t"]) && !start.starts_with(['-', '*']))
}

/// Without fenced and tagged blocks. One that is never closed reaches to the end.
fn without_blocks(mut message: &str) -> String {
    let mut kept = String::new();
    while let Some(at) = message.find(['`', '~', '"', '“', '<']) {
        let (before, from) = message.split_at(at);
        let opens = before.ends_with([' ', '\n', ':', '：']) || (before.is_empty() && kept.is_empty());
        let length = block_length(from).or_else(|| quotation_over_lines(from).filter(|_| opens));
        let mark = from.ceil_char_boundary(1);
        kept += before;
        kept += if length.is_some() { BLOCK } else { &from[..mark] };
        message = &from[length.unwrap_or(mark)..];
    }
    kept + message
}

fn quotation_over_lines(from: &str) -> Option<usize> {
    let (inside, rest) = from.strip_prefix(['"', '“'])?.split_once(['"', '”'])?;
    inside.contains('\n').then_some(from.len() - rest.len())
}

fn block_length(from: &str) -> Option<usize> {
    if text::starts_with_any(from, &["```", "~~~", "\"\"\""]) {
        let mark = char::from(from.as_bytes()[0]);
        let (fence, inside) = from.split_at(from.len() - from.trim_start_matches(mark).len());
        // One that was typed may be closed with a mark too few.
        let closed = inside.split_once(fence).or_else(|| inside.rsplit_once(&format!("\n{}\n", &fence[1..])));
        let rest = closed.map_or("", |(_, rest)| rest.trim_start_matches(mark));
        return Some(from.len() - rest.len());
    }
    let name = from.strip_prefix('<')?.split(|c: char| !c.is_ascii_alphanumeric() && !"_-".contains(c)).next()?;
    if !name.starts_with(|c: char| c.is_ascii_alphabetic()) {
        return None;
    }
    // The last one, since what was pasted may hold a closing tag of its own.
    match from.rfind(&format!("</{name}")) {
        Some(end) => Some(from[end..].find('>').map_or(from.len(), |close| end + close + 1)),
        None => name.starts_with("pasted").then_some(from.len()),
    }
}

fn without_quotations(line: &str) -> String {
    let (mut kept, mut rest) = (String::new(), line);
    while let Some((before, from)) = rest.split_once(['"', '“', '「']) {
        let Some((inside, after)) = from.split_once(['"', '”', '」']) else { break };
        let words = inside.split_whitespace().count() + inside.chars().filter(|c| is_cjk(*c)).count() / 2;
        if words >= QUOTATION_WORDS
            && ![IS_THEIR_OWN, NAMES_RULES].iter().any(|signs| has(&clauses(before).concat(), signs))
        {
            kept += &format!("{before}“…”");
        } else {
            kept += &rest[..rest.len() - after.len()];
        }
        rest = after;
    }
    kept + rest
}

/// Each sentence on one line, without a list's mark in front.
pub fn sentences(text: &str) -> Vec<String> {
    let mut all = Vec::new();
    for line in text.lines() {
        let line = text::after_any(line.trim(), &["- ", "* ", "• "]).unwrap_or(line).trim_end_matches('\\');
        let (mut start, mut in_code) = (0, false);
        for (at, c) in line.char_indices() {
            let end = at + c.len_utf8();
            in_code ^= c == '`';
            let is_short = || ["e.g", "i.e", " vs"].iter().any(|short| line[..at].ends_with(short));
            let stops = ".!?".contains(c) && line[end..].starts_with(' ') && !is_short();
            if end == line.len() || (!in_code && (stops || "。！？".contains(c))) {
                all.push(text::one_line(&line[start..end]));
                start = end;
            }
        }
    }
    all.retain(|sentence| sentence.contains(char::is_alphabetic));
    all
}
