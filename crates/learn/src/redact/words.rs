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
        while let Some(gap) = [" ", "\t", "\\\n", "\\\r\n", ","]
            .iter()
            .find(|gap| text[at..].starts_with(**gap) && (is_listed || **gap != ","))
        {
            at += gap.len();
        }
        let word = Word { text: &text[at..at + length(&text[at..], is_listed)], start: at };
        at = word.span().end;
        (!word.text.is_empty()).then_some(word)
    })
}

fn length(text: &str, is_listed: bool) -> usize {
    let mut at = 0;
    while let Some(c) = text[at..].chars().next() {
        let rest = &text[at..];
        if let Some(quote) = quote_at(rest) {
            let inside = &rest[quote.len()..];
            let ends_a_word = |c: char| c.is_whitespace() || ",;)]}|&`".contains(c);
            let opens_a_value = at == 0 || text[..at].ends_with('=');
            let line = inside.split('\n').next().unwrap_or_default();
            let closer = line.match_indices(quote).find(|(at, _)| quote != "\"" || !line[..*at].ends_with('\\'));
            // It closes the quotes that the whole command stands in.
            if inside.chars().next().is_none_or(ends_a_word) && !(opens_a_value && closer.is_some()) {
                break;
            }
            at += quote.len() + closer.map_or(line.len(), |(at, _)| at + quote.len());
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
