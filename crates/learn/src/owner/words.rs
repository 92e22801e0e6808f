//! A sentence as clauses of plain words. A hook reads every prompt, so nothing here compiles a pattern.

use crate::text::is_cjk;

/// Each clause in lower case, without apostrophes, and with one space before and after every word.
///
/// A run of Chinese is one word.
pub fn clauses(sentence: &str) -> Vec<String> {
    let (mut all, mut clause) = (Vec::new(), String::from(" "));
    let mut chars = sentence.chars().flat_map(char::to_lowercase).peekable();
    while let Some(c) = chars.next() {
        let before_a_gap = chars.peek().is_none_or(|next| next.is_whitespace());
        let is_a_dash = c == '-' && before_a_gap && clause.ends_with(' ');
        let ends = is_a_dash || "()，；：。！？（）—\n".contains(c) || (before_a_gap && ",;:.!?".contains(c));
        if c.is_alphanumeric() {
            if clause.chars().next_back().is_some_and(|last| last != ' ' && is_cjk(last) != is_cjk(c)) {
                clause.push(' ');
            }
            clause.push(c);
        } else if !"'’".contains(c) && !clause.ends_with(' ') {
            clause.push(' ');
        }
        if ends || chars.peek().is_none() {
            let done = std::mem::replace(&mut clause, " ".into());
            all.extend((done.len() > 1).then(|| format!("{} ", done.trim_end())));
        }
    }
    all
}

/// What follows each place where one of the `|`-separated phrases stands. English ones count as whole words.
pub fn after<'a>(text: &'a str, phrases: &'a str) -> impl Iterator<Item = &'a str> {
    // English phrases come first in each list. Most fail on the first two letters of a word, which is cheap to see.
    let (is_english, starts) = (text.is_ascii(), starts_of_words(text));
    let each =
        phrases.as_bytes().split(|byte| *byte == b'|').take_while(move |phrase| !is_english || phrase[0].is_ascii());
    let likely = each.filter(move |phrase| !phrase[0].is_ascii() || starts & start_of(phrase) != 0);
    likely.filter_map(|phrase| str::from_utf8(phrase).ok().filter(|phrase| text.contains(phrase))).flat_map(
        move |phrase| {
            text.match_indices(phrase).filter_map(move |(at, _)| {
                let rest = &text[at + phrase.len()..];
                (!phrase.is_ascii() || (text[..at].ends_with(' ') && rest.starts_with(' '))).then_some(rest)
            })
        },
    )
}

fn starts_of_words(text: &str) -> u128 {
    memchr::memchr_iter(b' ', text.as_bytes()).fold(0, |all, at| all | start_of(&text.as_bytes()[at + 1..]))
}

/// One bit for a word's first two bytes.
fn start_of(word: &[u8]) -> u128 {
    let byte = |at: usize| u32::from(word.get(at).copied().unwrap_or(b' '));
    1 << ((byte(0) * 31 + byte(1)) % 128)
}

pub fn has(text: &str, phrases: &str) -> bool {
    after(text, phrases).next().is_some()
}

/// What follows the phrase that the text opens with.
pub fn opening<'a>(text: &'a str, phrases: &str) -> Option<&'a str> {
    phrases.split('|').find_map(|phrase| {
        text.trim_start().strip_prefix(phrase).filter(|rest| !phrase.is_ascii() || rest.starts_with(' '))
    })
}

pub fn first_word(text: &str) -> &str {
    text.split_whitespace().next().unwrap_or_default()
}
