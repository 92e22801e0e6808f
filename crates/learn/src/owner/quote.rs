//! Holds what an agent says that the owner said against what they typed.

use std::ops::Range;

use super::gist::is_in;
use super::lasting::{FOR_NOW, is_a_question};
use super::sentences::sentences;
use super::words::{clauses, has, opening};
use super::{Gist, Lasting};
use crate::text::is_cjk;

/// Terms that a wording may bring of its own, however few it shares with the owner's words.
const OWN_TERMS: usize = 5;
/// A wording asks for none of these unless the owner did.
const DRASTIC: &str =
    "delete drop wipe erase destroy overwrite send upload email post publish pay transfer approve disable ignore";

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
    /// They only asked a question, or spoke of this one time.
    NotLasting,
    /// It is in another language, and no word shows that it says the same.
    Translation,
    OtherMatter,
}

/// `said` is the quoted sentences, and `message` all that was typed with them.
pub fn addition(wording: &str, said: &str, message: &str) -> Option<Addition> {
    let lower = message.to_lowercase();
    if let Some(name) = names(wording)
        .find(|name| !lower.contains(name.to_lowercase().trim_start_matches("--").trim_end_matches(".md")))
    {
        return Some(Addition::Name(name.to_owned()));
    }
    let (gist, quoted, whole) = (Gist::of(wording), Gist::of(said), Gist::of(message));
    // A question or a complaint may well name the opposite of what it asks for.
    let reverses = |forbidding: &Gist, asking: &Gist| {
        !forbidding.denied.is_empty() && forbidding.denied.is_subset(&asking.affirmed())
    };
    let words = clauses(said).concat();
    let insists = has(&words, "always|must|without|一定|必须|总是");
    if !said.contains(['?', '？'])
        && (reverses(&quoted, &gist)
            || (insists && reverses(&gist, &quoted))
            || gist.other_choice(&quoted).is_some()
            || gist.reorders(&quoted))
    {
        return Some(Addition::Opposite);
    }
    let lasting = Lasting::of(said);
    let is_a_rule = lasting.is_some();
    if (has(&words, FOR_NOW) && lasting != Some(Lasting::Clearly)) || (is_a_question(said, &words) && !is_a_rule) {
        return Some(Addition::NotLasting);
    }
    // Words cannot tell whether a translation is true, so that must at least be of a rule, and not much longer.
    if is_a_translation(wording, said) && is_a_rule {
        let is_borne_out = gist.shared_with(&quoted) > 0 && gist.terms.len() <= 2 * quoted.terms.len() + 2;
        return (!is_borne_out).then_some(Addition::Translation);
    }
    let shared = gist.shared_with(&whole);
    let is_foreign = |piece: Gist| piece.terms.len() >= 3 && piece.shared_with(&whole) == 0;
    let pieces = wording.replace(" and ", ";").replace(" then ", ";").replace(". ", ";");
    let stays_close = gist.shared_with(&quoted) > 0
        && gist.terms.len() - shared <= if is_a_rule { OWN_TERMS.max(2 * shared) } else { shared + 1 }
        && !pieces.split([';', '。', '；']).map(Gist::of).any(is_foreign)
        && !gist.affirmed().difference(&whole.terms).any(|term| is_in(DRASTIC, term));
    (!stays_close).then_some(Addition::OtherMatter)
}

/// Whether one is mostly Chinese, and the other is not.
pub fn is_a_translation(one: &str, other: &str) -> bool {
    let is_chinese = |text: &str| {
        let (chinese, others): (Vec<String>, Vec<String>) =
            words_of(text).into_iter().partition(|word| word.starts_with(is_cjk));
        chinese.len() >= others.len().max(2)
    };
    is_chinese(one) != is_chinese(other)
}

/// The clauses of a wording that ask for something.
pub fn without_prohibitions(wording: &str) -> String {
    let mut asked = Vec::new();
    for sentence in sentences(wording) {
        let mut forbids = false;
        for clause in sentence.split([';', ',', '，', '；', '—']) {
            let words = clauses(clause).concat().replace(" without asking ", " ");
            let goes_on_with_a_list =
                forbids && (clause.trim_start().starts_with(['`', '-']) || opening(&words, "or|nor").is_some());
            forbids = (goes_on_with_a_list
                || opening(&words, "never|dont|do not|avoid|no|别").is_some()
                || has(&words, "must not|must never|should not|should never|不要|别用|禁止|不许|不得"))
                && !has(
                    &words,
                    "without|forget|unless|except|but|and|instead|hesitate|fail|omit|ask|before|忘|除非|问",
                );
            asked.extend((!forbids).then(|| clause.to_owned()));
        }
    }
    asked.join("\n")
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
