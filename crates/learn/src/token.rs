//! Single words of commands and errors: which of them last, and which belong to one day's work.

use crate::shell::base_name;
use crate::text::{self, is_word_char};

/// What a word of a command stands for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Class {
    /// A program, a subcommand, an option or a short value.
    Lasting,
    Path,
    Number,
    Revision,
    Address,
    /// A message, a script or a pattern.
    Text,
}

impl Class {
    pub fn of(word: &str) -> Self {
        let digits = word.bytes().filter(u8::is_ascii_digit).count();
        let revision = word.split(['~', '^', '.', ':']).next().unwrap_or_default();
        let has_an_extension = word.rsplit_once('.').is_some_and(|(_, extension)| {
            (1..=6).contains(&extension.len()) && extension.starts_with(|c: char| c.is_ascii_alphabetic())
        });
        if word.is_empty() || word.contains(char::is_whitespace) || word.contains(['$', '`', '|', '(', '{', '<', '\\'])
        {
            Self::Text
        } else if word.starts_with('-') && !text::is_number(&word[1..]) && word.len() <= 40 {
            Self::Lasting
        } else if word.contains("://") {
            Self::Address
        } else if digits > 0 && word.bytes().all(|byte| byte.is_ascii_digit() || b"-+#.,:psm".contains(&byte)) {
            Self::Number
        } else if revision.len() >= 7 && digits > 0 && revision.bytes().all(|byte| byte.is_ascii_hexdigit()) {
            Self::Revision
        } else if word.starts_with('@') && word.len() <= 40 || word.starts_with("origin/ma") {
            Self::Lasting
        } else if word.contains(['/', '*']) || has_an_extension {
            Self::Path
        } else if digits > 4 || word.len() > if word.contains(',') { 80 } else { 32 } {
            Self::Text
        } else {
            Self::Lasting
        }
    }
}

pub fn lasts(word: &str) -> bool {
    Class::of(word) == Class::Lasting
}

/// The option and the values of a word such as `--json=state,title`.
pub fn pieces(word: &str) -> impl Iterator<Item = &str> {
    let splits = !word.contains(char::is_whitespace);
    let is_option = word.starts_with('-');
    word.split(move |c| splits && (c == ',' || (is_option && c == '='))).filter(|piece| !piece.is_empty())
}

/// The words of an error, without the punctuation around them.
pub fn in_error(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| c.is_whitespace() || "'\"`‘’“”,;()<>：，。".contains(c))
        .map(|word| word.trim_end_matches([':', '.', '?', '!']))
        .filter(|word| !word.is_empty())
}

/// The single words that an error puts in quotes.
pub fn quoted(line: &str) -> impl Iterator<Item = &str> {
    const QUOTES: [char; 7] = ['\'', '"', '`', '‘', '’', '“', '”'];
    line.split(' ').filter_map(|word| {
        let (_, rest) = word.split_once(QUOTES).filter(|(before, _)| !before.ends_with(is_word_char))?;
        rest.split_once(QUOTES).map(|(inside, _)| inside).filter(|inside| !inside.is_empty())
    })
}

pub fn follows_a_colon(line: &str, word: &str) -> bool {
    line.split(": ").skip(1).any(|said| said.trim_end_matches('.') == word)
}

/// Whether the name stands in the text as a whole word.
pub fn mentions(text: &str, name: &str) -> bool {
    let is_inner = |c: char| is_word_char(c) || c == '-';
    let stands_alone = |at: usize| !text[..at].ends_with(is_inner) && !text[at + name.len()..].starts_with(is_inner);
    !name.is_empty() && text.match_indices(name).any(|(at, _)| stands_alone(at))
}

/// The runs of letters and digits in a name, in lower case.
pub fn syllables(name: &str) -> Vec<String> {
    name.split(|c: char| !c.is_alphanumeric()).filter(|run| !run.is_empty()).map(str::to_lowercase).collect()
}

/// Such as `python` and `python3`, or `npm` and `pnpm`.
pub fn are_kin(a: &str, b: &str) -> bool {
    let (short, long) = if a.len() < b.len() { (a, b) } else { (b, a) };
    short.len() >= 2 && (long.starts_with(short) || long.ends_with(short))
}

/// Whether one name can be a wrong guess at the other.
pub fn are_alike(a: &str, b: &str) -> bool {
    let (a, b) = (a.trim_start_matches('-').to_lowercase(), b.trim_start_matches('-').to_lowercase());
    let shared = |a: &mut dyn Iterator<Item = char>, b: &mut dyn Iterator<Item = char>| {
        a.zip(b).take_while(|(a, b)| a == b).count()
    };
    let (start, end) = (shared(&mut a.chars(), &mut b.chars()), shared(&mut a.chars().rev(), &mut b.chars().rev()));
    let (shorter, longer) = (a.len().min(b.len()), a.len().max(b.len()));
    shorter >= 2 && (start.max(end) == shorter || (start + end) * 3 >= longer * 2)
}

/// An address without its scheme, its query and its ids, such as `localhost:3000/api/tasks/N`.
pub fn route(word: &str) -> Option<String> {
    let rest = word.split_once("://").map(|(_, rest)| rest).or(word.starts_with("localhost:").then_some(word))?;
    let steps = rest.split(['?', '#']).next()?.trim_end_matches('/').split('/').enumerate();
    let is_an_id = |step: &str| text::is_number(step) || step.bytes().filter(u8::is_ascii_digit).count() > 4;
    Some(steps.map(|(at, step)| if at > 0 && is_an_id(step) { "N" } else { step }).collect::<Vec<_>>().join("/"))
}

/// Whether `found` can be the route that was meant by `guess`: on the same host, and with a like name in it.
pub fn is_a_like_route(guess: &str, found: &str) -> bool {
    let names = |route: &'_ str| -> Vec<String> {
        route.split('/').skip(1).filter(|step| step.len() > 3).map(str::to_owned).collect()
    };
    guess.split('/').next() == found.split('/').next()
        && names(guess).iter().any(|old| names(found).iter().any(|new| are_alike(old, new)))
}

/// How well `found` does as the file that was meant by `guess`: `None` if it is another file altogether.
pub fn path_likeness(guess: &str, found: &str) -> Option<u32> {
    fn split(path: &str) -> (&str, &str) {
        let path = path.trim_end_matches('/');
        (path.rsplit_once('/').map_or("", |(folder, _)| folder), base_name(path))
    }
    let ((guessed_folder, guessed), (folder, name)) = (split(guess), split(found));
    let letters = |path: &str| path.replace(|c: char| c.is_ascii_digit(), "");
    // Yesterday's notes are not the right name for today's.
    if letters(guess.trim_end_matches('/')) == letters(found.trim_end_matches('/')) {
        return None;
    }
    let stem = |name: &str| {
        name.rsplit_once('.').filter(|(stem, _)| !stem.is_empty()).map_or(name, |(stem, _)| stem).to_owned()
    };
    let (guessed_stem, found_stem) = (stem(guessed), stem(name));
    if guessed == name {
        // Files with such a name are told apart by their folder.
        let is_common = text::among("SKILL README index mod main lib __init__ package workflow config", &found_stem);
        return (!is_common || are_alike(base_name(guessed_folder), base_name(folder))).then_some(3);
    }
    let (guessed_runs, runs) = (syllables(&guessed_stem), syllables(&found_stem));
    let shared_start = guessed_runs.iter().zip(&runs).take_while(|(a, b)| a == b).count();
    let numbers = |runs: &[String]| {
        runs.iter().filter(|run| run.contains(|c: char| c.is_ascii_digit())).cloned().collect::<Vec<_>>()
    };
    if guessed_folder != folder || numbers(&guessed_runs) != numbers(&runs) {
        None
    } else if guessed_stem == found_stem || are_alike(&guessed_stem, &found_stem) {
        Some(2)
    } else {
        (shared_start >= 2).then_some(1)
    }
}

/// The words of a command line by which lessons are looked up, found without parsing it.
pub fn anchors(line: &str) -> impl Iterator<Item = &str> {
    line.split(|c: char| c.is_whitespace() || ";&|()<>'\"`,=".contains(c)).map(base_name).filter(|word| is_anchor(word))
}

pub fn is_anchor(word: &str) -> bool {
    !word.is_empty() && word.len() <= 80 && !word.contains(|c: char| c.is_whitespace() || ";&|()<>'\"`,=".contains(c))
}
