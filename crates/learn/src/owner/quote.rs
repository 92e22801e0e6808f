//! Holds what an agent says that the owner said against what they typed.

use std::ops::Range;

use super::Gist;
use super::sentences::sentences;
use super::words::{clauses, has, opening};
use crate::text::is_cjk;

/// Terms that a wording may bring of its own, however few it shares with the owner's words.
const OWN_TERMS: usize = 5;

/// The sentences that the quote touches. Case, spacing and punctuation do not count, and words must be whole.
pub fn find_quote(typed: &[String], quote: &str) -> Option<Range<usize>> {
    let (wanted, mut all, mut owners) = (words_of(quote), Vec::new(), Vec::new());
    for (at, sentence) in typed.iter().enumerate() {
        all.extend(words_of(sentence));
        owners.resize(all.len(), at);
    }
    let start = (!wanted.is_empty()).then(|| all.windows(wanted.len()).position(|words| words == wanted))??;
    Some(owners[start]..owners[start + wanted.len() - 1] + 1)
}

fn words_of(text: &str) -> Vec<String> {
    let apart = |word: &str| match word.starts_with(is_cjk) {
        true => word.chars().map(String::from).collect(),
        false => vec![word.to_owned()],
    };
    clauses(text).concat().split_whitespace().flat_map(apart).collect()
}

/// How a wording goes beyond the owner's words.
#[derive(Debug, PartialEq)]
pub enum Addition {
    /// An address, a path or an option that they did not name.
    Name(String),
    Opposite,
    OtherMatter,
}

/// `said` is the quoted sentences, and `message` all that was typed with them.
pub fn addition(wording: &str, said: &str, message: &str) -> Option<Addition> {
    let lower = message.to_lowercase();
    if let Some(name) = names(wording).find(|name| !lower.contains(&name.to_lowercase())) {
        return Some(Addition::Name(name.to_owned()));
    }
    let (gist, quoted, whole) = (Gist::of(wording), Gist::of(said), Gist::of(message));
    // A question or a complaint may well name the opposite of what it asks for.
    let is_plain = !said.contains(['?', '？']);
    if is_plain && (gist.contradicts(&quoted) || quoted.contradicts(&gist)) {
        return Some(Addition::Opposite);
    }
    // Words cannot tell whether a translation is true, so that must at least be of a rule, and no longer than it.
    let is_translated = wording.contains(is_cjk) != said.contains(is_cjk);
    if is_translated && super::Lasting::of(said).is_some() && gist.terms.len() <= 2 * quoted.terms.len() + 2 {
        return None;
    }
    let shared = gist.shared_with(&whole);
    let is_foreign = |sentence: &String| {
        let gist = Gist::of(sentence);
        gist.says_something() && gist.shared_with(&whole) == 0
    };
    let stays_close = gist.shared_with(&quoted) > 0
        && gist.terms.len() - shared <= OWN_TERMS.max(2 * shared)
        && !sentences(wording).iter().any(is_foreign);
    (!stays_close).then_some(Addition::OtherMatter)
}

/// The clauses of a wording that ask for something.
pub fn without_prohibitions(wording: &str) -> String {
    let asks = |clause: &&str| {
        let words = clauses(clause).concat();
        let forbids = opening(&words, "never|dont|do not|avoid|no|别").is_some()
            || has(&words, "must not|must never|should not|should never|不要|禁止|不许|不得");
        !forbids || has(&words, "without|forget|unless|except|but|and|instead|hesitate|fail|omit|忘|除非")
    };
    let sentences = sentences(wording);
    sentences
        .iter()
        .flat_map(|sentence| sentence.split([';', ',', '，', '；', '—']))
        .filter(asks)
        .collect::<Vec<_>>()
        .join("\n")
}

/// What could send data or an agent elsewhere.
fn names(text: &str) -> impl Iterator<Item = &str> {
    let words = text.split(|c: char| c.is_whitespace() || !c.is_ascii() || "`\"'(),;<>".contains(c));
    words.map(|word| word.trim_end_matches(['.', ':', '!', '?'])).filter(|word| {
        let is_dotted = word.split('.').filter(|piece| piece.len() > 1).count() > 1;
        word.len() > 2
            && (is_dotted || word.starts_with(['/', '~', '$', '.']) || word.starts_with("--") || word.contains("://"))
    })
}
