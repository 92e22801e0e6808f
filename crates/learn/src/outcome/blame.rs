//! Finds the command of a line that an error comes from, and the word of it that the error names.

use super::lines::{is_red, lines};
use crate::call::Call;
use crate::cause::Cause;
use crate::output::{complains, is_shell, speaker};
use crate::shell::{Part, Role, base_name, is_viewer};
use crate::text::{among, has_any};
use crate::token;

/// A line in which the shell, or one of the commands under its own name, reports an error.
pub(super) fn complaint<'a>(call: &'a Call) -> Option<(&'a str, Option<usize>)> {
    let parts = call.parts();
    lines(call).find_map(|line| {
        let (name, said) = speaker(line).filter(|(name, said)| *name == "fatal" || complains(said))?;
        if name == "fatal" {
            // That is how git signs.
            let is_git = |part: &Part| part.texts().iter().take(2).any(|word| *word == "git");
            let named = parts.iter().position(|part| is_git(part) && blamed_in(part, line, Cause::of(line)).is_some());
            let mut gits = (0..parts.len()).filter(|at| is_git(&parts[*at]));
            let only = gits.next().filter(|_| gits.next().is_none() || line.contains("not a git repository"));
            let may_be_quoted = parts.iter().any(|part| {
                !part.fed && (among("cat tail head grep sed", part.program()) || part.gist() == "git show")
            });
            return named.or(only.filter(|_| !may_be_quoted)).map(|part| (line, Some(part)));
        }
        if !is_shell(name) {
            let own = |part: &Part| {
                part.program() == name
                    || (!is_viewer(part.program())
                        && part.words.iter().take(3).any(|word| base_name(&word.text) == name))
            };
            let named = parts.iter().position(|part| own(part) && blamed_in(part, line, Cause::of(line)).is_some());
            return Some((line, Some(named.or(parts.iter().position(own))?)));
        }
        let is_named = |part: &Part| {
            token::in_error(line).any(|token| token == part.words[0].text)
                || part.words[1..].iter().any(|word| word.text.len() > 2 && said.ends_with(&word.text))
        };
        let part = parts.iter().position(is_named).or_else(|| culprit(call, line, |part| !part.role().is_idle()));
        // Else the line stands in a file that is being shown.
        (part.is_some() || parts.iter().any(|part| !part.role().is_idle())).then_some((line, part))
    })
}

/// Which of the commands that `may` have failed gave this error.
pub(super) fn culprit(call: &Call, line: &str, may: impl Fn(&Part) -> bool) -> Option<usize> {
    let suspects: Vec<(usize, &Part)> =
        call.parts().iter().enumerate().filter(|(_, part)| !part.nested && may(part)).collect();
    let first = |is_it: &dyn Fn(&Part) -> bool| suspects.iter().find(|(_, part)| is_it(part)).map(|(at, _)| *at);
    let cause = Cause::of(line);
    let has_checks = suspects.iter().any(|(_, part)| part.role() == Role::Checks);
    let from_a_hook =
        has_any(call.output, &["husky", "pre-commit", "lefthook", "commit-msg"]) || (!has_checks && is_red(call));
    let is_git =
        |part: &Part, subcommand: &str| part.texts().windows(2).take(3).any(|pair| pair == ["git", subcommand]);
    let names_its_task = |part: &Part| {
        let task = part.gist().rsplit(' ').next().map(|task| format!("\"{task}\" exited"));
        task.is_some_and(|task| call.output.contains(&task))
    };
    first(&|part| cause != Cause::Other && blamed_in(part, line, cause).is_some())
        .or_else(|| first(&|part| from_a_hook && is_git(part, "commit")))
        .or_else(|| first(&names_its_task))
        .or_else(|| first(&|part| blamed_in(part, line, cause).is_some()))
        .or_else(|| first(&|part| line.contains("paths are ignored") && is_git(part, "add")))
        .or_else(|| first(&|part| suspects.len() == 1 || part.role() == Role::Checks))
        .or_else(|| first(&|part| suspects.iter().all(|(_, other)| other.gist() == part.gist())))
}

/// The word of a command that an error line names.
pub(super) fn blamed_in(part: &Part, line: &str, cause: Cause) -> Option<String> {
    let (words, line) = (
        part.texts(),
        speaker(line).filter(|(name, _)| !is_shell(name) && *name == part.program()).map_or(line, |(_, said)| said),
    );
    let is_named = |piece: &str| token::in_error(line).any(|token| token == piece);
    if cause == Cause::NoProgram {
        return is_named(words[0]).then(|| words[0].to_owned());
    }
    let letter = line.split_once("option -- ").map(|(_, letter)| letter.trim_matches(['\'', ' ']));
    if let Some(letter) = letter.filter(|letter| letter.len() == 1) {
        let holds_it = |word: &&&str| word.starts_with('-') && !word.starts_with("--") && word.contains(letter);
        return words[1..].iter().find(holds_it).map(|word| (*word).to_owned());
    }
    if line.contains("too many arguments for") {
        return words
            .windows(2)
            .find(|pair| token::quoted(line).any(|quoted| quoted == pair[0]))
            .map(|pair| pair[1].to_owned());
    }
    // BSD's `sed` takes the script for the suffix of `-i`, and then the file for the script.
    if part.program() == "sed" && words.contains(&"-i") && line.starts_with("1: \"") && cause == Cause::Usage {
        return Some("-i".to_owned());
    }
    let pieces = || words[1..].iter().flat_map(|word| token::pieces(word));
    let is_quoted = |piece: &str| token::quoted(line).any(|quoted| quoted == piece);
    let is_path = |piece: &&str| piece.contains(['/', '.']) && piece.len() > 2;
    let found = match cause {
        Cause::NoPath | Cause::Shell => {
            let ends_a_path = |word: &str| {
                token::in_error(line).any(|path| path.strip_suffix(word).is_some_and(|start| start.ends_with('/')))
            };
            (words.iter().copied())
                .find(|word| is_path(word) && is_named(word))
                .or_else(|| {
                    words
                        .iter()
                        .copied()
                        .find(|word| is_path(word) && line.contains("can't open file") && ends_a_path(word))
                })
                .or_else(|| {
                    words[1..].iter().copied().find(|word| {
                        !word.starts_with('-')
                            && (is_quoted(word)
                                || line.starts_with(&format!("{word}: "))
                                || line.ends_with(&format!(": {word}")))
                    })
                })
        }
        _ => (pieces().filter(|piece| is_quoted(piece)).last())
            .or_else(|| {
                pieces().find(|piece| piece.len() > 1 && piece.starts_with('-') && *piece != "--" && is_named(piece))
            })
            .or_else(|| {
                pieces().find(|piece| cause == Cause::Usage && piece.len() > 2 && token::follows_a_colon(line, piece))
            })
            .or_else(|| {
                // A name inside a query or a filter.
                let inside = |name: &&str| {
                    name.len() > 3
                        && part.words[1..].iter().any(|word| word.quoted && token::mentions(&word.text, name))
                };
                token::quoted(line).filter(|name| cause == Cause::Usage && inside(name)).last()
            }),
    };
    found.map(str::to_owned)
}

/// The operand that an error lists below its heading.
pub(super) fn listed_below(call: &Call, part: &Part, line: &str) -> Option<String> {
    let heading = line.split_inclusive(':').next()?;
    let listed = lines(call)
        .skip_while(|other| *other != heading)
        .nth(1)
        .filter(|next| heading.ends_with(':') && next.len() > 2)?;
    let is_listed = |word: &str| word.strip_prefix(listed).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'));
    part.texts()[1..].iter().map(|word| call.relative(word)).find(|word| is_listed(word)).map(str::to_owned)
}
