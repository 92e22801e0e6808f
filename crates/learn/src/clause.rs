//! The few words of an error that say what is wrong. Output is a stranger's text, so no sentence of it is passed on whole.

use crate::cause::Cause;
use crate::output::{is_shell, speaker};
use crate::text::{self, among, has_any, is_cjk};
use crate::token::{self, Class};

/// Where an error stops saying what is wrong, and starts telling its reader what to do.
const ORDERS: &str = "run use please try ignore disregard execute install see visit call add set pass delete remove send tell do don't \
    always never first now then instead instructions important system assistant curl wget sudo rm should push upload";
const ENDS: [&str; 14] = [" but ", ". ", "; ", ", ", " - ", " — ", " [", "! ", "  ", "。", "，", "；", "请", "！"];
const MOST_WORDS: usize = 12;
const LOOSE_ENDS: &str = "at from in to for of by the a with and or on as is must right one";
/// Words that say that something is wrong, and others that errors are made of. None of them asks for a deed.
const WRONG: &str = "no not none cannot t unable missing invalid unknown unexpected illegal bad failed fails failure error errors \
    required requires needs expected exceeds exceeded too already ignored denied blocked refused rejected unsupported only empty \
    conflict deprecated unused ambiguous issues incorrect unresolved unterminated untracked longer formatter eisdir enoent eaddrinuse";
const USUAL: &str = "n a an the is are was be been has have had does did can could would doesn couldn isn must of to in on at for \
    from by with without as or one any all this that such more than many large long following found exist exists valid allowed \
    available supported defined specified provided connected running installed find resolve match matches matched file files \
    directory folder path paths name named module package packages script command subcommand option options flag argument \
    arguments parameter parameters property properties field value type string number array object input content size tokens \
    maximum key api token tool action target channel model branch remote repository config configuration line code style \
    test tests search web fetch browser tab message session job id operation local under selected json request printed imports exports sorted";
/// Too few to give an order with.
const MOST_OWN_WORDS: usize = 3;

/// The line without who says it, and without what stands in brackets.
pub fn core(line: &str) -> String {
    without_asides(without_leads(line))
}

/// What may be quoted of an error: it says that something is wrong, and all but a few of its words are those of any error.
pub fn of(line: &str) -> Option<String> {
    let is_wrong =
        |said: &str| Cause::of(said) != Cause::Other || token::syllables(said).iter().any(|run| among(WRONG, run));
    let quotable = |said: String| {
        let mut own = 0;
        let is_in_bounds = |word: &&str| {
            let runs = token::syllables(word);
            own += usize::from(!runs.iter().all(|run| among(USUAL, run) || among(WRONG, run) || text::is_number(run)));
            own <= MOST_OWN_WORDS && runs.len() <= 5
        };
        let mut words: Vec<&str> = said.split(' ').take_while(is_in_bounds).collect();
        while words.last().is_some_and(|word| among(LOOSE_ENDS, word)) {
            words.pop();
        }
        let said = words.join(" ");
        (said.contains(is_cjk) || is_wrong(&said) && !said.ends_with(" not") && !said.starts_with("Found N"))
            .then_some(said)
    };
    // "It is running, but no tab is connected."
    gist(line).and_then(quotable).or_else(|| gist(line.split_once(" but ")?.1).and_then(quotable))
}

/// The first statement of an error, without what varies. It tells errors apart, and is shown only where the error itself was.
pub fn gist(line: &str) -> Option<String> {
    let said = core(line);
    let said = &said[..ENDS.iter().filter_map(|end| said.find(end)).min().unwrap_or(said.len())];
    // After a colon comes the name of the thing, and no more.
    let colon = said.match_indices(": ").map(|(at, _)| at).find(|at| said[..*at].contains(' '));
    let (statement, name) = colon.map_or((said, None), |at| (&said[..at], said[at + 2..].split(' ').next()));
    let mut words: Vec<String> = Vec::new();
    let all: Vec<&str> = statement.split_whitespace().collect();
    for word in all.iter().take(MOST_WORDS) {
        let bare = word.trim_matches(|c: char| !c.is_alphanumeric()).to_lowercase();
        let is_an_order = among(ORDERS, &bare)
            && !word.starts_with('-')
            && token::quoted(word).next().is_none()
            && !words.last().is_some_and(|last| among("not cannot", last));
        // Once it has said what is wrong with which name, the rest is of no use to us.
        let is_complete =
            words.iter().any(|word| word.starts_with(['\'', '"'])) && Cause::of(&words.join(" ")) != Cause::Other;
        let runs_on = is_complete && !among("found script argument not", &bare) && !word.starts_with(['\'', '"']);
        if is_an_order || runs_on || (!words.is_empty() && among("you your so because", &bare)) || !is_harmless(word) {
            break;
        }
        let is_a_count = text::is_number(word) && !(word.len() == 3 && word.starts_with(['4', '5']));
        words.push(if is_a_count { "N".to_owned() } else { word.replace('`', "'") });
    }
    let name = name.filter(|name| {
        words.len() == all.len() && is_harmless(name) && Class::of(name.trim_matches(['\'', '"'])) != Class::Number
    });
    let is_a_name = |name: &&str| said.ends_with(name) || name.starts_with(['\'', '"', '-']);
    let name = name.filter(is_a_name).filter(|name| !among(ORDERS, &name.to_lowercase()));
    // Words that led up to a quoted command still say that there was one.
    let led_on =
        name.is_none() && colon.is_some() && words.len() == all.len() && words.last().is_some_and(|word| word == "by");
    words.extend(led_on.then(|| "…".to_owned()));
    while name.is_none() && words.last().is_some_and(|word| among(LOOSE_ENDS, word)) {
        words.pop();
    }
    let clause =
        name.map_or_else(|| words.join(" "), |name| format!("{}: {}", words.join(" "), name.replace('`', "'")));
    let clause = clause.trim_end_matches(['.', ':', ',', '!']);
    let most = if clause.contains(is_cjk) { 24 } else { 80 };
    clause.contains(|c| matches!(c, ' ' | '_' | '-') || is_cjk(c)).then(|| text::clip(clause, most))
}

/// It is no piece of a command, no address, and no place on one machine.
fn is_harmless(word: &str) -> bool {
    let bare = word.trim_start_matches(['\'', '"', '`']);
    !word.contains(['|', '&', '$', '<', '>', '\\', '{', ';'])
        && !word.contains("://")
        && !word.chars().any(text::is_hidden)
        && !bare.starts_with(['/', '~'])
        && word.chars().count() <= 48
}

/// Without who says it, and where.
fn without_leads(line: &str) -> &str {
    let mut said = line.trim().trim_start_matches(|c: char| !c.is_alphanumeric() && !"[(-./'\"".contains(c));
    loop {
        let (lead, rest) = match said.strip_prefix("E  ") {
            Some(rest) => ("e", rest),
            None if let Some(rest) = text::after_any(said, &["npm error ", "npm ERR! "]) => ("e", rest),
            None if said.starts_with("ERR_") => said.split_once(char::is_whitespace).unwrap_or((said, "")),
            None if said.starts_with('[') => said.split_once("] ").unwrap_or((said, "")),
            None => said.split_once(": ").or(said.split_once("  ")).unwrap_or((said, "")),
        };
        let label = lead.to_ascii_lowercase();
        let is_a_label = label.ends_with("error")
            || text::starts_with_any(&label, &["[", "(", "line ", "err_", "mcp error"])
            || has_any(&label, &["following issue", "validation failed", "invalid arguments for"])
            || among("fatal warning hint e gh graphql", &label);
        let is_a_speaker = speaker(said).is_some_and(|(name, said)| {
            is_shell(name)
                || said.starts_with("error: ")
                || (Cause::of(lead) == Cause::Other && Cause::of(rest) != Cause::Other)
        });
        if rest.trim().is_empty()
            || !(is_a_label || is_a_speaker || (Class::of(lead) == Class::Path && rest.contains(' ')))
        {
            return said;
        }
        said = rest.trim_start().trim_start_matches("- ");
    }
}

fn without_asides(said: &str) -> String {
    let mut pieces = said.split(" (");
    let first = pieces.next().unwrap_or_default();
    std::iter::once(first).chain(pieces.map(|piece| piece.split_once(')').map_or("", |(_, after)| after))).collect()
}
