//! Small helpers on text that every layer needs.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::{Captures, Regex};

/// A regular expression written in the source, compiled on first use.
///
/// A hook is a new process each time, and compiling costs it more than all else. So a pattern on its path says what
/// it `needs`, one of some literals, or `when` it can match, and is compiled only for a text that passes.
#[macro_export]
macro_rules! pattern {
    ($source:expr) => {{
        static PATTERN: std::sync::LazyLock<regex::Regex> =
            std::sync::LazyLock::new(|| regex::Regex::new($source).expect("a valid built-in pattern"));
        &*PATTERN
    }};
    ($source:expr, needs $signs:expr) => {
        $crate::text::pattern!($source, when | text | $crate::text::has_any(text, &$signs))
    };
    ($source:expr, when $may_match:expr) => {{
        static PATTERN: $crate::text::Guarded = $crate::text::Guarded {
            may_match: $may_match,
            is_tested: cfg!(test),
            regex: std::sync::LazyLock::new(|| regex::Regex::new($source).expect("a valid built-in pattern")),
        };
        &PATTERN
    }};
}
pub use pattern;

/// A pattern behind a cheap check, which every text that it matches passes.
pub struct Guarded {
    pub may_match: fn(&str) -> bool,
    /// Every unit test, the fuzzers among them, tries the check too.
    pub is_tested: bool,
    pub regex: LazyLock<Regex>,
}

impl Guarded {
    fn for_text(&self, text: &str) -> Option<&Regex> {
        let may_match = (self.may_match)(text);
        assert!(
            may_match || !self.is_tested || !self.regex.is_match(text),
            "the guard of {} turns away {text:?}",
            *self.regex
        );
        may_match.then(|| &*self.regex)
    }

    pub fn is_match(&self, text: &str) -> bool {
        self.for_text(text).is_some_and(|regex| regex.is_match(text))
    }

    pub fn captures<'a>(&self, text: &'a str) -> Option<Captures<'a>> {
        self.for_text(text)?.captures(text)
    }

    pub fn replace_all<'a>(&self, text: &'a str, with: &str) -> Cow<'a, str> {
        self.for_text(text).map_or(text.into(), |regex| regex.replace_all(text, with))
    }
}

pub fn has_any(text: &str, signs: &[&str]) -> bool {
    signs.iter().any(|sign| text.contains(sign))
}

/// Whether the word is one of a list that has spaces between its words.
pub fn among(words: &str, word: &str) -> bool {
    let (words, word) = (words.as_bytes(), word.as_bytes());
    let is_here = |at: usize| {
        (at == 0 || words[at - 1] == b' ') && matches!(words[at..].strip_prefix(word), Some([] | [b' ', ..]))
    };
    word.first().is_some_and(|first| memchr::memchr_iter(*first, words).any(is_here)) && !word.contains(&b' ')
}

pub fn starts_with_any(text: &str, starts: &[&str]) -> bool {
    starts.iter().any(|start| text.starts_with(start))
}

/// What follows the first of `starts` that the text starts with.
pub fn after_any<'a>(text: &'a str, starts: &[&str]) -> Option<&'a str> {
    starts.iter().find_map(|start| text.strip_prefix(start))
}

/// The text up to the first `end`, or all of it.
pub fn before<'a>(text: &'a str, end: &str) -> &'a str {
    memchr::memmem::find(text.as_bytes(), end.as_bytes()).map_or(text, |at| &text[..at])
}

/// Whether it is one or more ASCII digits.
pub fn is_number(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

pub fn is_word_char(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_'
}

/// Each longest run of characters that `belong`, with the text after it.
pub fn runs(mut text: &str, belong: impl Fn(char) -> bool) -> impl Iterator<Item = (&str, &str)> {
    std::iter::from_fn(move || {
        let from = &text[text.find(&belong)?..];
        let (run, rest) = from.split_at(from.find(|c| !belong(c)).unwrap_or(from.len()));
        text = rest;
        Some((run, rest))
    })
}

/// The text with every run of white space turned into one space.
pub fn one_line(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// At most `max` characters, ending in an ellipsis if something was cut.
pub fn clip(text: &str, max: usize) -> String {
    if text.len() <= max || text.chars().nth(max).is_none() {
        return text.to_owned();
    }
    let mut rest = text.chars();
    if let Some(last) = max.checked_sub(2) {
        rest.nth(last);
    }
    let kept = &text[..text.len() - rest.as_str().len()];
    format!("{}…", kept.trim_end())
}

/// One line of at most `max` characters.
pub fn brief(text: &str, max: usize) -> String {
    clip(&one_line(text), max)
}

pub fn non_empty(text: &str) -> Option<String> {
    (!text.trim().is_empty()).then(|| text.to_owned())
}

pub fn is_cjk(c: char) -> bool {
    matches!(c, '\u{3040}'..='\u{30ff}' | '\u{3400}'..='\u{9fff}' | '\u{ac00}'..='\u{d7af}' | '\u{f900}'..='\u{faff}' | '\u{20000}'..='\u{2ebef}')
}

/// A character that acts on text or carries some without being seen.
pub fn is_hidden(c: char) -> bool {
    (c.is_control() && !matches!(c, '\n' | '\t'))
        || matches!(c, '\u{ad}' | '\u{200b}'..='\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2060}'..='\u{2069}' | '\u{feff}' | '\u{e0000}'..='\u{e01ef}')
}

/// Hidden characters spelled out, so that text cannot redraw a terminal. The joiner of emoji stays.
pub fn printable(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for c in text.replace("\r\n", "\n").chars() {
        if is_hidden(c) && c != '\u{200d}' {
            shown.extend(c.escape_unicode());
        } else {
            shown.push(c);
        }
    }
    shown
}
