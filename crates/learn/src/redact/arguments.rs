//! Finds the credentials that commands are given: in arguments, headers and variables, and on their input.

use std::ops::Range;

use super::programs::{PROGRAMS, Program, Takes};
use super::words::{self, Word};
use crate::text::{among, has_any, is_word_char, starts_with_any};

/// What follows an option's name in a sentence about it.
const PROSE: &str = "a an and are argument arguments as at but by can cannot flag flags for from has if in instead is may must needs not of \
    on option options or parameter requires should so string the then to value via was when which will with without";
/// Ends a name, after a `-` or `_` or as all of it.
const LAST_WORDS: &str = "password passwd passphrase pass pw pwd token secret apikey authkey authtoken storepass srcstorepass \
    deststorepass keypass srckeypass destkeypass requirepass masterauth sshpass dbpass pgpassword";
const KEY_KINDS: &str =
    "api access secret private account license master encryption auth client app signing subscription";
/// Keys that open nothing.
const PLAIN_KEYS: &str = "SORT PRIMARY FOREIGN PARTITION CACHE PUBLIC ROUTING IDEMPOTENCY";
/// Ends the name of a variable that only says something about a secret.
const ABOUT_ONE: &str = "FILE PATH DIR URL URI ENDPOINT ID NAME ARN TYPE MODE HEADER PREFIX TTL EXPIRY EXPIRATION EXPIRES IN TIMEOUT \
    SECONDS MINUTES DAYS MS LENGTH SIZE LIMIT COUNT BUDGET ENABLED REQUIRED";
/// What `find` takes, also in a folder that is named after a program.
const FINDS: &str = "-print -print0 -printf -perm -path -prune";

/// Commands are looked for wherever a word starts, since they run under `sudo`, `docker exec` and `ssh`, and stand in sentences.
pub fn credentials(text: &str) -> Vec<Range<usize>> {
    let is_in_a_name = |byte: u8| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'-');
    let (bytes, mut found, mut end) = (text.as_bytes(), Vec::new(), 0);
    while let Some(gap) = bytes[end..].iter().position(|byte| is_in_a_name(*byte)) {
        let start = end + gap;
        end = bytes[start..].iter().position(|byte| !is_in_a_name(*byte)).map_or(bytes.len(), |length| start + length);
        let name = &text[start..end];
        let next = |skip: usize| words::from(text, end).nth(skip);
        match bytes.get(end) {
            Some(b'=') if is_a_variable_for_one(name) && !text[end + 1..].starts_with(char::is_whitespace) => {
                let value = words::from(text, end + 1).next().map(|word| match word.bare().start == word.start {
                    true => Word { text: word.text.trim_end_matches(','), ..word },
                    false => word,
                });
                found.extend(value.filter(|value| is_assigned_one(name, *value, text)).and_then(secret));
            }
            Some(b' ') if text[end..].starts_with(" = ") && is_upper_case(name) && is_a_variable_for_one(name) => {
                let quoted = next(1).filter(|value| value.bare().start > value.start);
                found.extend(quoted.filter(|value| is_assigned_one(name, *value, text)).and_then(secret));
            }
            Some(b' ' | b'\t') if name.starts_with('-') && names_one(name) => {
                found.extend(next(0).filter(|value| !value.text.starts_with('-')).and_then(secret));
            }
            // As in `aws configure set aws_secret_access_key …`.
            Some(b' ') if matches!(name, "set" | "config" | "setx" | "setenv") => {
                let is_a_setting = |key: Word| key.text.contains(['_', '.']) && names_one(key.bare().text);
                found.extend(next(0).filter(|key| is_a_setting(*key)).and_then(|_| next(1)).and_then(secret));
            }
            Some(b' ') if matches!(name, "echo" | "printf") => found.extend(piped(text, start)),
            Some(b' ' | b'\t' | b'"' | b'\'' | b'\\' | b'.')
                if bytes[end] != b'.' || text[end..].starts_with(".exe") =>
            {
                for program in rows_for(name).filter(|_| !follows_a_word_for_a_name(&text[..start])) {
                    found.extend(given_to(program, name, &words::from(text, start).collect::<Vec<_>>()));
                }
            }
            _ => {}
        }
    }
    found.extend(memchr::memmem::find_iter(bytes, "<<<").filter_map(|at| {
        let before = &text[text.floor_char_boundary(at.saturating_sub(200))..at];
        reads_one(before.rsplit(['\n', ';', '&', '|']).next()?).then(|| secret(words::from(text, at + 3).next()?))?
    }));
    found
}

fn rows_for(name: &str) -> impl Iterator<Item = &'static Program> {
    /// For each length and first byte, a bit for each row with such a name. Most words have none.
    static ROWS: [[u128; 32]; 16] = {
        let (mut rows, mut row) = ([[0; 32]; 16], 0);
        while row < PROGRAMS.len() {
            let mut names = PROGRAMS[row].names;
            while let [name, others @ ..] = names {
                rows[name.len() % 16][name.as_bytes()[0] as usize % 32] |= 1 << row;
                names = others;
            }
            row += 1;
        }
        rows
    };
    let mut rows = ROWS[name.len() % 16][usize::from(name.as_bytes()[0]) % 32];
    let candidates = std::iter::from_fn(move || {
        let row = PROGRAMS.get(rows.trailing_zeros() as usize)?;
        rows &= rows - 1;
        Some(row)
    });
    candidates.filter(move |row| row.names.contains(&name))
}

/// Such as `--db-password`, `X-Api-Key` or `registry.token`.
fn names_one(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    let mut parts = name.rsplit(['-', '_', '.', ':']);
    let (last, before) = (parts.next().unwrap_or_default(), parts.next().unwrap_or_default());
    let is_a_switch = name
        .split(['-', '_'])
        .any(|part| among("no ask skip with show use prompt next page starting max single first", part));
    !is_a_switch && (among(LAST_WORDS, last) || (last == "key" && among(KEY_KINDS, before)))
}

/// As in `docker run --name mongo -p 27017`, where it is no program.
fn follows_a_word_for_a_name(before: &str) -> bool {
    before
        .strip_suffix(' ')
        .and_then(|before| before.rsplit(' ').next())
        .is_some_and(|word| among("--name -name -iname -user logs", word))
}

fn is_upper_case(name: &str) -> bool {
    !name.bytes().any(|byte| byte.is_ascii_lowercase())
}

fn is_a_variable_for_one(name: &str) -> bool {
    if !is_upper_case(name) {
        return names_one(name) || name.ends_with("password") || name.ends_with("passwd");
    }
    let mut parts = name.rsplit('_');
    let (last, before) = (parts.next().unwrap_or_default(), parts.next());
    let says_so = |part: &str| {
        ["PASSWORD", "PASSWD", "PASSPHRASE", "TOKEN", "SECRET", "APIKEY", "AUTHKEY"]
            .iter()
            .any(|end| part.ends_with(end))
            || among("SSHPASS DBPASS PASS CREDENTIALS", part)
    };
    let ends_so = before.is_some_and(|before| {
        among("PWD PW PAT AUTH COOKIE CREDS", last) || (last == "KEY" && !among(PLAIN_KEYS, before))
    });
    let holds_a_key = || has_any(name, &["API_KEY_", "ACCESS_KEY_", "PRIVATE_KEY_", "_KEY_BASE"]);
    ends_so || (!among(ABOUT_ONE, last) && (name.split('_').any(says_so) || holds_a_key()))
}

fn is_assigned_one(name: &str, value: Word, text: &str) -> bool {
    let (plain, is_quoted) = (value.bare().text, value.bare().start > value.start);
    let is_a_file = starts_with_any(plain, &["~/", "./", "../", "/home/", "/Users/", "/etc/", "/run/"]);
    let is_a_count = among("pass token", &name.to_ascii_lowercase()) && plain.len() < 6 && plain.parse::<u32>().is_ok();
    // In lower case it may be code, as in `token=self.token`.
    let is_code = || {
        let word = name.rsplit(['_', '-']).next().unwrap_or(name);
        !is_quoted
            && !name.starts_with('-')
            && !is_upper_case(name)
            && (plain.contains(word) || plain.contains('[') || text[value.span().end..].starts_with('('))
    };
    plain.len() >= 3 && !is_a_file && !is_a_count && !is_code()
}

/// The span to mask, unless the word only stands for a secret.
fn secret(word: Word) -> Option<Range<usize>> {
    let value = word.bare();
    let is_literal = word.text.starts_with('\'')
        && !value.text.starts_with("${")
        && value.text.contains(|c: char| c.is_ascii_lowercase());
    let stands_in = (value.text.starts_with('<') && (value.text.ends_with('>') || value.start == word.start))
        || starts_with_any(value.text, &["`", "{{", "[REDACTED", "[ERASED", "***", "…", "...", "=", "id="])
        || (value.text.starts_with(['$', '{', '[']) && !is_literal)
        || among("true false none null None True False", value.text)
        || (value.start == word.start && among(PROSE, value.text.trim_end_matches(['.', ',', ':'])));
    (!stands_in && value.text.contains(|c: char| !c.is_ascii_punctuation())).then(|| value.span())
}

fn reads_one(command: &str) -> bool {
    let options_of_sudo =
        command.split(' ').skip_while(|word| *word != "sudo").skip(1).take_while(|word| word.starts_with('-'));
    options_of_sudo.into_iter().any(|option| option.contains('S'))
        || has_any(
            command,
            &[
                "-stdin",
                "--with-token",
                "chpasswd",
                "--passphrase-fd 0",
                "secret put",
                "secret set",
                "secret create",
                "kinit ",
            ],
        )
}

/// What `echo` hands to a command that reads a credential from its input.
fn piped(text: &str, echo: usize) -> Option<Range<usize>> {
    let last = words::from(text, echo).skip(1).last()?;
    let reader = text[last.span().end..].trim_start().strip_prefix('|')?;
    let reader = reader[..reader.floor_char_boundary(200)].split(['\n', ';', '&', '|']).next()?;
    reads_one(reader).then(|| secret(last))?
}

fn given_to(program: &Program, name: &str, words: &[Word]) -> Vec<Range<usize>> {
    let place_of = |wanted: &str| words.iter().position(|word| word.bare().text == wanted);
    if program.only_with.is_some_and(|subcommand| place_of(subcommand).is_none()) {
        return Vec::new();
    }
    // The options after those of `sshpass` are another program's.
    let is_a_command =
        |pair: &[Word]| !among("-p -f -d -P", pair[0].bare().text) && !pair[1].bare().text.starts_with('-');
    let own = if name == "sshpass" {
        words.windows(2).position(is_a_command).map_or(words, |at| &words[..=at])
    } else {
        words
    };
    let operands = |from: usize| words.iter().skip(from).copied().filter(|word| !word.bare().text.starts_with('-'));
    let mut found = Vec::new();
    for takes in program.takes {
        match *takes {
            Takes::Value(options) => found.extend(values(own, options)),
            Takes::Joined(option) => found.extend(words.iter().filter_map(|word| joined(*word, option))),
            Takes::Pair(options, separator) => {
                found.extend(values(words, options).filter_map(|value| second(value, separator)))
            }
            Takes::Header("") => found.extend(operands(1).filter_map(header)),
            Takes::Header(options) => found.extend(values(words, options).filter_map(header)),
            Takes::Operand(subcommand, place) => {
                let is_by_session = name == "evolve" && place_of("--session").is_some();
                let operand =
                    place_of(subcommand).filter(|_| !is_by_session).and_then(|at| operands(at + 1).nth(place - 1));
                let is_in_its_place = name != "cargo" || place_of(subcommand) == Some(1);
                found.extend(
                    operand.filter(|operand| is_in_its_place && (name != "vault" || !operand.text.contains('='))),
                );
            }
            Takes::Last(letter) => {
                let has_it = words.iter().any(|word| word.text.starts_with('-') && word.text.contains(letter));
                found.extend(operands(2).next_back().filter(|_| has_it));
            }
            Takes::Login(separator) => {
                let login = operands(1).next().filter(|word| word.bare().text.starts_with(is_word_char));
                let password = login.and_then(|login| login.bare().after(separator));
                found.extend(
                    password.map(|word| Word {
                        text: word.text.rsplit_once('@').map_or(word.text, |(own, _)| own),
                        ..word
                    }),
                );
            }
        }
    }
    // As in `docker run --name mysql -p 3306:3306`.
    let is_a_port =
        |word: &Word| word.text.contains(':') && word.text.chars().all(|c| c.is_ascii_digit() || ":.".contains(c));
    found.into_iter().filter(|word| !is_a_port(word)).filter_map(secret).collect()
}

fn after<'a>(word: Word<'a>, start: &str) -> Option<Word<'a>> {
    [word, word.bare()].into_iter().find(|word| word.text.starts_with(start)).map(|word| word.from(start.len()))
}

/// What is joined to an option, also after switches as in `-vpX`.
fn joined<'a>(word: Word<'a>, option: &str) -> Option<Word<'a>> {
    let after_switches = || {
        let rest = word.text.strip_prefix('-')?.trim_start_matches(['v', 'B', 'N', 's', 'f', 'A', 'C']);
        after(word.from(word.text.len() - rest.len()), option.strip_prefix('-')?)
    };
    after(word, option).or_else(after_switches).filter(|_| !among(FINDS, word.text))
}

/// The values of these options, as the next word, after `=`, joined to a letter, or after several letters as in `-su`.
fn values<'a>(words: &[Word<'a>], options: &str) -> impl Iterator<Item = Word<'a>> {
    (1..words.len()).filter_map(move |at| {
        let (word, next) = (words[at], words.get(at + 1).copied().filter(|next| !next.text.starts_with('-')));
        let text = word.bare().text;
        options.split(' ').find_map(|option| {
            let letter = option.strip_prefix('-').filter(|letter| letter.len() == 1);
            let is_among_letters = letter
                .and_then(|letter| text.strip_prefix('-')?.strip_suffix(letter))
                .is_some_and(|others| others.len() <= 4 && others.chars().all(|other| "sSfLkvigqrjxZ".contains(other)));
            match after(word, option) {
                _ if text == option || is_among_letters => next,
                Some(rest) if rest.text.starts_with('=') => Some(rest.from(1)),
                rest => rest.filter(|rest| letter.is_some() && !rest.text.starts_with("ass") && !among(FINDS, text)),
            }
        })
    })
}

/// The password of `user:password`. With none, the user's name is a key.
fn second(pair: Word, separator: char) -> Option<Word> {
    let (pair, rest) = (pair.bare(), pair.bare().after(separator)?);
    Some(if rest.text.is_empty() && pair.text.len() > 12 {
        Word { text: &pair.text[..pair.text.len() - 1], ..pair }
    } else {
        rest
    })
}

fn header(word: Word) -> Option<Word> {
    let word = word.bare();
    let name = word.text.split_once(':')?.0.to_ascii_lowercase();
    let is_one = names_one(&name)
        || has_any(&name, &["authorization", "cookie"])
        || name.ends_with("-auth")
        || (name.ends_with("-key") && !has_any(&name, &["idempotency", "websocket", "cache"]));
    let trimmed = |word: Word<'_>| word.text.len() - word.text.trim_start().len();
    let value = word.after(':').filter(|_| is_one && !name.contains(' '))?;
    let value = value.from(trimmed(value));
    // The scheme, such as `Bearer`, says what kind was tried.
    let has_scheme =
        value.text.split_once(' ').is_some_and(|(scheme, _)| scheme.chars().all(|c| c.is_ascii_alphabetic()));
    if has_scheme { value.after(' ') } else { Some(value) }
}
