//! Finds a text in the forms in which evolve keeps it: on one line, in another case, escaped for Markdown, or cut short.

use std::ops::Range;

use evolve_base::text;
use regex::Regex;
use serde::{Deserialize, Serialize};

pub const ERASED: &str = "[ERASED]";
/// So much of a text, followed by an ellipsis, is taken for a cut copy of it.
const CUT_COPY: usize = 6;
/// A trace knows a text by this much of its start. Every excerpt is longer.
const TRACED: usize = 100;

/// The characters that count, each with its place.
fn plain(text: &str) -> impl Iterator<Item = (char, Range<usize>)> {
    let mut after_a_gap = true;
    text.char_indices().filter(|(_, c)| !matches!(c, '*' | '\\')).filter_map(move |(at, c)| {
        let repeats_a_gap = std::mem::replace(&mut after_a_gap, c.is_whitespace()) && c.is_whitespace();
        let plain = if c.is_whitespace() { ' ' } else { c.to_lowercase().next().unwrap_or(c) };
        (!repeats_a_gap).then(|| (plain, at..at + c.len_utf8()))
    })
}

fn without(text: &str, spans: impl Iterator<Item = Range<usize>>) -> Option<String> {
    let (mut kept, mut done) = (String::new(), 0);
    for span in spans {
        if span.start >= done {
            kept.extend([&text[done..span.start], ERASED]);
            done = span.end;
        }
    }
    // Else erasing "erase" would never end.
    (done > 0).then(|| kept + &text[done..]).filter(|kept| kept.replace(ERASED, "") != text.replace(ERASED, ""))
}

pub struct Needle {
    chars: Vec<char>,
    start: Regex,
}

impl Needle {
    /// `None` for a text of fewer bytes than `shortest`, which would be found all over.
    pub fn new(text: &str, shortest: usize) -> Option<Self> {
        let chars: Vec<char> = plain(text.trim()).map(|(c, _)| c).collect();
        let piece =
            |c: &char| if *c == ' ' { r"\s[\s*\\]*".to_owned() } else { regex::escape(&c.to_string()) + r"[*\\]*" };
        let start = Regex::new(&format!("(?i){}", chars.iter().take(CUT_COPY).map(piece).collect::<String>())).ok()?;
        (chars.iter().map(|c| c.len_utf8()).sum::<usize>() >= shortest).then_some(Self { chars, start })
    }

    /// `None` if the text does not hold it.
    pub fn erase_from(&self, text: &str) -> Option<String> {
        let mut from = 0;
        let spans = std::iter::from_fn(|| {
            loop {
                let start = self.start.find_at(text, from)?.start();
                let length = self.length_at(&text[start..]);
                from = text.ceil_char_boundary(start + length.unwrap_or(1));
                if let Some(length) = length {
                    return Some(start..start + length);
                }
            }
        });
        without(text, spans)
    }

    fn length_at(&self, text: &str) -> Option<usize> {
        let (mut found, mut end) = (plain(text), 0);
        for wanted in &self.chars {
            match found.next()? {
                (c, span) if c == *wanted => end = span.end,
                (c, _) => return (c == '…' && end > 0).then_some(end),
            }
        }
        Some(end)
    }

    pub fn trace(&self) -> Trace {
        let (head, salt) = (&self.chars[..self.chars.len().min(TRACED)], text::random_hex(32));
        Trace {
            length: self.chars.len(),
            sum: sum(head.iter().copied()),
            hash: salted(&salt, head.iter().copied()),
            salt,
        }
    }
}

/// Finds a text again without holding it.
#[derive(Serialize, Deserialize)]
pub struct Trace {
    length: usize,
    /// Rules out most places cheaply.
    sum: u8,
    salt: String,
    hash: String,
}

fn sum(chars: impl Iterator<Item = char>) -> u8 {
    chars.fold(0, |sum, c| sum.wrapping_add(c as u8))
}

fn salted(salt: &str, chars: impl Iterator<Item = char>) -> String {
    text::sha256(salt.chars().chain(chars).collect::<String>())
}

impl Trace {
    pub fn erase_from(&self, text: &str) -> Option<String> {
        let width = self.length.clamp(1, TRACED);
        let chars: Vec<(char, Range<usize>)> = if text.len() < width { Vec::new() } else { plain(text).collect() };
        let is_it = |window: &[(char, Range<usize>)]| {
            let chars = || window.iter().map(|(c, _)| *c);
            sum(chars()) == self.sum && salted(&self.salt, chars()) == self.hash
        };
        let starts = chars.windows(width).enumerate().filter(|(_, window)| is_it(window));
        without(
            text,
            starts.map(|(at, _)| chars[at].1.start..chars[(at + self.length.max(1)).min(chars.len()) - 1].1.end),
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_text_is_found_in_each_form_in_which_it_is_kept() {
        let needle = Needle::new("Gate_code is\n7391 Zulu", 4);
        for (kept, left) in [
            ("a gate_code  IS 7391 zulu b", Some("a [ERASED] b")),
            (r"gate\_code is **7391** zulu.", Some("[ERASED].")),
            ("“Gate_code is 73…” and gate_code is 7391 Zulu", Some("“[ERASED]…” and [ERASED]")),
            ("gate_code is gate_code is 7391 zulu", Some("gate_code is [ERASED]")),
            ("Gate_code is 7392", None),
            ("Gate…", None),
        ] {
            assert_eq!(needle.as_ref().and_then(|needle| needle.erase_from(kept)).as_deref(), left);
        }
    }

    #[test]
    fn a_trace_finds_a_text_and_its_excerpt_without_holding_it() -> anyhow::Result<()> {
        let long = "密码 zulu ".repeat(5) + &(0..80).map(|number| format!("w{number} ")).collect::<String>();
        for (secret, kept, left) in
            [("zulu-7391", "say ZULU-7391 now", "say [ERASED] now"), (&long, &text::clip(&long, 200), ERASED)]
        {
            let trace = Needle::new(secret, 4).map(|needle| needle.trace());
            assert!(!serde_json::to_string(&trace)?.contains("zulu"));
            assert_eq!(trace.and_then(|trace| trace.erase_from(kept)).as_deref(), Some(left));
        }
        Ok(())
    }
}
