//! Splits a command into words as a shell would, from anywhere in any text.
//!
//! The command may be cut off, or stand in a sentence, a list or another command's quotes. A grammar gives up on those,
//! and here that would be a leak.

use std::ops::Range;

/// How far one command is followed.
const MOST_BYTES: usize = 4_096;

#[derive(Debug, Clone, Copy)]
pub struct Word<'a> {
    /// As written, with its quotes.
    pub text: &'a str,
    pub start: usize,
}

impl<'a> Word<'a> {
    pub fn span(self) -> Range<usize> {
        self.start..self.start + self.text.len()
    }

    pub fn from(self, offset: usize) -> Self {
        Self { text: &self.text[offset..], start: self.start + offset }
    }

    pub fn after(self, separator: char) -> Option<Self> {
        self.text.find(separator).map(|at| self.from(at + 1))
    }

    /// Without the quotes around all of it.
    pub fn bare(self) -> Self {
        let Some(quote) = quote_at(self.text) else { return self };
        let inner = self.from(quote.len());
        match inner.text.strip_suffix(quote).unwrap_or(inner.text) {
            text if text.contains(quote) => self,
            text => Self { text, ..inner },
        }
    }
}

fn quote_at(text: &str) -> Option<&'static str> {
    ["'", "\"", "\\\""].into_iter().find(|quote| text.starts_with(quote))
}

/// The words from an offset to the end of their command.
pub fn from(text: &str, start: usize) -> impl Iterator<Item = Word<'_>> {
    let text = &text[..text.floor_char_boundary(start + MOST_BYTES)];
    let (mut at, mut is_listed) = (start, false);
    std::iter::from_fn(move || {
        // As in `["mysql", "-pX"]`.
        if at > start
            && let Some(rest) = quote_at(&text[at..]).and_then(|quote| text[at + quote.len()..].strip_prefix(','))
        {
            (at, is_listed) = (text.len() - rest.len(), true);
        }
        let may_redirect = at > start;
        while let Some(gap) = gap(&text[at..], is_listed).or_else(|| redirection(&text[at..]).filter(|_| may_redirect))
        {
            at += gap;
        }
        let word = Word { text: &text[at..at + length(&text[at..], is_listed)], start: at };
        at = word.span().end;
        (!word.text.is_empty()).then_some(word)
    })
}

fn gap(text: &str, is_listed: bool) -> Option<usize> {
    [" ", "\t", "\\\n", "\\\r\n"]
        .into_iter()
        .chain(is_listed.then_some(","))
        .find(|gap| text.starts_with(gap))
        .map(str::len)
}

/// The length of a redirection with its target.
fn redirection(text: &str) -> Option<usize> {
    let signs = text.strip_prefix(['0', '1', '2', '&']).unwrap_or(text);
    let target = [">>", ">&", ">", "<"].into_iter().find_map(|sign| signs.strip_prefix(sign))?.trim_start_matches(' ');
    let length = Some(length(target, false)).filter(|length| *length > 0 && placeholder(text).is_none())?;
    Some(text.len() - target.len() + length)
}

/// The length of a text such as `<your password>`.
fn placeholder(text: &str) -> Option<usize> {
    let inside = text.strip_prefix('<')?;
    let name = &inside[..inside.find(|c: char| !c.is_alphanumeric() && !" _-/".contains(c))?];
    (inside[name.len()..].starts_with('>') && name.ends_with(char::is_alphabetic)).then_some(name.len() + 2)
}

/// The length of a command substitution. A backtick within a word may as well end a piece of Markdown.
fn substitution(text: &str, before: &str) -> Option<usize> {
    if let Some(inside) = text.strip_prefix('`') {
        let opens = (before.is_empty() || before.ends_with(['=', '/'])) && inside.starts_with(char::is_alphabetic);
        return inside.find(['`', '\n']).filter(|end| opens && inside[*end..].starts_with('`')).map(|end| end + 2);
    }
    let mut depth = 1;
    let closes = |byte: u8| {
        depth += i32::from(byte == b'(') - i32::from(byte == b')');
        depth == 0
    };
    ["$(", "<("].into_iter().find_map(|opener| text.strip_prefix(opener))?.bytes().position(closes).map(|end| end + 3)
}

fn length(text: &str, is_listed: bool) -> usize {
    let mut at = placeholder(text).unwrap_or(0);
    while let Some(c) = text[at..].chars().next() {
        let rest = &text[at..];
        if let Some(quote) = quote_at(rest) {
            let inside = &rest[quote.len()..];
            let ends_a_word = |c: char| c.is_whitespace() || ",;)]}|&`".contains(c);
            let opens_a_value = at == 0 || text[..at].ends_with('=');
            let line = inside.split('\n').next().unwrap_or_default();
            // On a later line it may be another text's quote, so there it has to end a word.
            let is_its_own = |at: usize| {
                at < line.len() || (opens_a_value && inside[at + quote.len()..].chars().next().is_none_or(ends_a_word))
            };
            let closer = inside.match_indices(quote).find(|(at, _)| quote != "\"" || !inside[..*at].ends_with('\\'));
            let closer = closer.filter(|(at, _)| is_its_own(*at));
            // It closes the quotes that the whole command stands in.
            if inside.chars().next().is_none_or(ends_a_word) && !(opens_a_value && closer.is_some()) {
                break;
            }
            at += quote.len() + closer.map_or(line.len(), |(at, _)| at + quote.len());
        } else if let Some(length) = substitution(rest, &text[..at]) {
            at += length;
        } else if c.is_whitespace()
            || ";|&`<>()，。；".contains(c)
            || (is_listed && ",]".contains(c))
            || rest.starts_with("\\\n")
        {
            break;
        } else {
            at += c.len_utf8() + if c == '\\' { rest[1..].chars().next().map_or(0, char::len_utf8) } else { 0 };
        }
    }
    at
}
