//! The terms under which a text is indexed and looked up: stems, the parts of identifiers, and identifiers whole.

use std::collections::HashMap;
use std::sync::LazyLock;

use evolve_base::search_terms;
use evolve_base::text::is_cjk;
use frostem::{Algorithm, Stemmer};
use unicode_normalization::UnicodeNormalization;

/// English forms that no stemmer brings together, each before its base.
const IRREGULAR: &str = "ate:eat became:become began:begin begun:begin bought:buy broke:break broken:break \
    brought:bring built:build came:come caught:catch children:child chose:choose chosen:choose drawn:draw drew:draw \
    driven:drive drove:drive eaten:eat fallen:fall fell:fall felt:feel flew:fly flown:fly forgot:forget \
    forgotten:forget found:find froze:freeze frozen:freeze gave:give given:give gone:go got:get gotten:get grew:grow \
    grown:grow heard:hear held:hold hid:hide hidden:hide hung:hang kept:keep knew:know known:know led:lead lost:lose \
    made:make meant:mean met:meet overwritten:overwrite overwrote:overwrite paid:pay people:person ran:run \
    rebuilt:rebuild said:say saw:see seen:see sent:send sold:sell spent:spend spoke:speak spoken:speak stuck:stick \
    taken:take taught:teach thought:think threw:throw thrown:throw told:tell took:take understood:understand went:go \
    won:win written:write wrote:write";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Word,
    /// Looked up only by a query that has nothing else.
    StopWord,
    /// A flag, a file name or a version, exactly as written.
    Identifier,
    /// One character of a longer Chinese, Japanese or Korean run, for a query of that character alone.
    Character,
}

pub fn of(text: &str) -> Vec<(String, Role)> {
    let is_accent = |c: &char| ('\u{300}'..='\u{36f}').contains(c);
    let text: String =
        if text.is_ascii() { text.into() } else { text.nfkd().filter(|c| !is_accent(c)).nfc().collect() };
    let mut plain = search_terms::all(&text);
    let mut words = characters(&plain);
    let is_joint = |c: char| matches!(c, '-' | '_' | '.');
    for name in text.split(|c: char| !c.is_ascii_alphanumeric() && !is_joint(c)).map(|name| name.trim_matches(is_joint))
    {
        if name.contains(is_joint) {
            words.push((name.to_ascii_lowercase(), Role::Identifier));
        }
        plain.extend(name.split(is_joint).flat_map(humps));
    }
    let stemmer = Stemmer::new(Algorithm::English);
    words.extend(plain.into_iter().map(|term| match base_form(&term) {
        _ if search_terms::is_stop_word(&term) => (term, Role::StopWord),
        base if base.is_ascii() => (stemmer.stem(base).into_owned(), Role::Word),
        _ => (term, Role::Word),
    }));
    words
}

fn base_form(word: &str) -> &str {
    static FORMS: LazyLock<HashMap<&str, &str>> =
        LazyLock::new(|| IRREGULAR.split(' ').filter_map(|pair| pair.split_once(':')).collect());
    FORMS.get(word).copied().unwrap_or(word)
}

fn characters(terms: &[String]) -> Vec<(String, Role)> {
    let mut characters = Vec::new();
    for (at, term) in terms.iter().enumerate().filter(|(_, term)| term.starts_with(is_cjk)) {
        if let [first, second] = term.chars().collect::<Vec<_>>()[..] {
            let ends_the_run = terms.get(at + 1).is_none_or(|next| !next.starts_with(second));
            characters.extend([first].into_iter().chain(ends_the_run.then_some(second)));
        }
    }
    characters.into_iter().map(|character| (character.into(), Role::Character)).collect()
}

/// The parts of a name in camel case, or nothing for any other.
fn humps(name: &str) -> Vec<String> {
    let bytes = name.as_bytes();
    let starts_a_word =
        |at: usize| bytes.get(at + 1..at + 3).is_some_and(|next| next.iter().all(u8::is_ascii_lowercase));
    let is_hump =
        |&at: &usize| bytes[at].is_ascii_uppercase() && (bytes[at - 1].is_ascii_lowercase() || starts_a_word(at));
    let humps: Vec<usize> = (1..bytes.len()).filter(is_hump).collect();
    let ends = humps.iter().copied().chain((!humps.is_empty()).then_some(name.len()));
    [0].iter().chain(&humps).zip(ends).map(|(start, end)| name[*start..end].to_ascii_lowercase()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn with_role(text: &str, role: Role) -> Vec<String> {
        of(text).into_iter().filter(|(_, own)| *own == role).map(|(term, _)| term).collect()
    }

    #[test]
    fn a_text_gives_stems_parts_and_whole_identifiers() {
        let text = "The Ｃafés wrote S3AFileSystem --no-verify 数据库";
        let words = ["cafe", "write", "s3afilesystem", "no", "verifi", "数据", "据库", "s3a", "file", "system"];
        assert_eq!(with_role(text, Role::Word), words);
        assert_eq!(with_role(text, Role::StopWord), ["the"]);
        assert_eq!(with_role(text, Role::Identifier), ["no-verify"]);
        assert_eq!(with_role(text, Role::Character), ["数", "据", "库"]);
    }
}
