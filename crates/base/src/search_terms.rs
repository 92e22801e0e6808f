//! Splits text into search terms: lower-case words, and bigrams for scripts without spaces.

use std::collections::{BTreeSet, HashSet};
use std::sync::LazyLock;

use crate::text::{is_cjk, pattern};

const STOP_WORDS: &[&str] = &[
    "a", "about", "after", "all", "also", "am", "an", "and", "any", "are", "as", "at", "be", "because", "been", "but",
    "by", "can", "could", "did", "do", "does", "for", "from", "had", "has", "have", "he", "her", "him", "his", "how",
    "i", "if", "in", "into", "is", "it", "its", "just", "me", "my", "of", "on", "or", "our", "please", "s", "she",
    "should", "so", "t", "than", "that", "the", "their", "them", "then", "there", "these", "they", "this", "those",
    "to", "us", "was", "we", "were", "what", "when", "where", "which", "while", "who", "why", "will", "with", "would",
    "you", "your", "一个", "为什", "什么", "可以", "如何", "怎么", "我们", "的", "这个",
];

/// Every term of the text, in order. Traditional Chinese is folded to Simplified.
pub fn all(text: &str) -> Vec<String> {
    // A terminal's colour code would stick to the word after it.
    let text = if text.contains('\x1b') { pattern!(r"\x1b\[[0-9;]*m").replace_all(text, "") } else { text.into() };
    let folded = if text.chars().any(is_cjk) { fast2s::convert(&text) } else { text.into_owned() }.to_lowercase();
    let mut terms = Vec::new();
    for word in folded.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()) {
        if word.is_ascii() {
            terms.push(word.to_owned());
            continue;
        }
        let chars: Vec<char> = word.chars().collect();
        for run in chars.chunk_by(|a, b| is_cjk(*a) == is_cjk(*b)) {
            if is_cjk(run[0]) && run.len() > 1 {
                terms.extend(run.windows(2).map(String::from_iter));
            } else {
                terms.push(String::from_iter(run));
            }
        }
    }
    terms
}

pub fn is_stop_word(term: &str) -> bool {
    static ALL: LazyLock<HashSet<&str>> = LazyLock::new(|| STOP_WORDS.iter().copied().collect());
    ALL.contains(term)
}

/// The distinct terms that carry meaning, in order of first use.
pub fn telling(text: &str) -> Vec<String> {
    let mut seen = BTreeSet::new();
    all(text).into_iter().filter(|term| !is_stop_word(term) && seen.insert(term.clone())).collect()
}

/// The telling terms with common English endings removed, for comparing two short texts.
pub fn stems(text: &str) -> BTreeSet<String> {
    let stem = |mut term: String| {
        let shorter = ["ing", "ed", "es", "s", "e"].iter().find_map(|ending| term.strip_suffix(ending));
        term.truncate(shorter.filter(|stem| stem.len() > 2).map_or(term.len(), str::len));
        term
    };
    all(text).into_iter().filter(|term| !is_stop_word(term)).map(stem).collect()
}

/// Dice's coefficient of two texts' stems: 0 for nothing shared, 1 for the same terms.
pub fn likeness(a: &str, b: &str) -> f64 {
    likeness_of_stems(&stems(a), &stems(b))
}

pub fn likeness_of_stems(a: &BTreeSet<String>, b: &BTreeSet<String>) -> f64 {
    2.0 * a.intersection(b).count() as f64 / (a.len() + b.len()).max(1) as f64
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn mixed_scripts_split_into_words_and_folded_bigrams() {
        assert_eq!(all("Cron頻道名 a/b.RS"), ["cron", "频道", "道名", "a", "b", "rs"]);
    }
}
