//! A command as it is told to an agent: one that can be run, free of that day's files, ids and pipes.

use serde::{Deserialize, Serialize};

use crate::call::Call;
use crate::shell::{self, Part, Role, base_name, is_setting};
use crate::text::{self, among};
use crate::token::{self, Class};

/// Stands for an empty argument.
pub const EMPTY: &str = "''";
const MOST_WORDS: usize = 24;
const WORD_CHARS: usize = 160;

/// A command's settings and words, with paths from the project's root.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Form(pub Vec<String>);

impl Form {
    pub fn of(call: &Call, part: &Part) -> Self {
        let words = part.settings.iter().map(String::as_str).chain(part.texts());
        Self(
            words
                .take(MOST_WORDS)
                .map(|word| text::clip(if word.is_empty() { EMPTY } else { call.relative(word) }, WORD_CHARS))
                .collect(),
        )
    }

    pub fn settings(&self) -> &[String] {
        let count = self.0.iter().take_while(|word| is_setting(word)).count();
        &self.0[..count.min(self.0.len().saturating_sub(1))]
    }

    /// From the program on.
    pub fn words(&self) -> &[String] {
        &self.0[self.settings().len()..]
    }

    pub fn program(&self) -> &str {
        self.words().first().map_or("", |program| base_name(program))
    }

    pub fn role(&self) -> Role {
        Role::of(&self.words().iter().map(String::as_str).collect::<Vec<_>>())
    }

    /// The program, its subcommands, and the script or module that an interpreter is given.
    pub fn head(&self) -> &[String] {
        let words = self.words();
        let interprets = among("python python3 node bash sh ruby perl bun deno tsx", self.program());
        let length = match words {
            [_, option, _, ..] if interprets && option == "-m" => 3,
            [_, script, ..] if interprets && Class::of(script) == Class::Path => 2,
            _ => shell::head_length(words),
        };
        &words[..length]
    }

    /// It changes what the commands after it in the same line find.
    pub fn sets_up_the_shell(&self) -> bool {
        self.0.len() > 1 && among("source . export", &self.0[0])
    }

    pub fn script(&self) -> Option<&str> {
        self.head().get(1).map(String::as_str).filter(|word| Class::of(word) == Class::Path)
    }

    /// What stays the same when the same thing is done another day.
    pub fn lasting(&self) -> Vec<&str> {
        let settings = self.settings().iter().filter_map(|setting| setting.split_inclusive('=').next());
        let rest = (self.settings().len() + self.head().len()..self.0.len()).filter(|at| !self.is_a_branch(*at));
        let rest = rest.flat_map(|at| token::pieces(&self.0[at])).filter(|piece| token::lasts(piece) && *piece != ".");
        settings
            .chain(self.head().iter().map(String::as_str).filter(|word| Some(*word) != self.script()))
            .chain(rest)
            .collect()
    }

    /// The words of this class after the program.
    pub fn operands(&self, class: Class) -> Vec<&str> {
        self.words().iter().skip(1).map(String::as_str).filter(|word| Class::of(word) == class).collect()
    }

    fn is_a_branch(&self, at: usize) -> bool {
        let (word, before) = (&self.0[at], at.checked_sub(1).map_or("", |at| self.0[at].as_str()));
        self.0.iter().take(2).any(|word| word == "git")
            && among("origin -b -B checkout switch merge rebase branch -d -D", before)
            && !word.starts_with('-')
            && !among("main master HEAD origin origin/main origin/master .", word)
    }

    /// For a command whose paths are its point: each as far as all `others` have it too, and without an id of the day.
    pub fn show_with_paths(&self, others: &[&Self]) -> String {
        let mut words: Vec<String> = self
            .0
            .iter()
            .map(|word| if Class::of(word) == Class::Path { shared_path(word, others) } else { word.clone() })
            .collect();
        words.dedup();
        text::clip(&words.join(" "), 120)
    }

    /// `kept` words stay as they are.
    pub fn show(&self, kept: &[&str]) -> String {
        let (settings, head) = (self.settings().len(), self.head().len());
        let mut shown: Vec<String> = Vec::new();
        for (at, word) in self.0.iter().enumerate() {
            let (lead, value) = match word.split_once('=') {
                Some((name, value)) if at < settings || (name.starts_with('-') && !name.contains(' ')) => {
                    (&word[..=name.len()], value)
                }
                _ => ("", word.as_str()),
            };
            let is_kept = kept.contains(&word.as_str())
                || ((settings..settings + head).contains(&at)
                    && (kept.is_empty() || Some(word.as_str()) != self.script()));
            let general = match Class::of(value) {
                _ if is_kept && Class::of(value) != Class::Text => value.to_owned(),
                _ if at == 1 && self.sets_up_the_shell() => value.to_owned(),
                _ if self.is_a_branch(at) => "BRANCH".to_owned(),
                // A value that is no part of the change is that day's.
                Class::Lasting
                    if lead.starts_with('-')
                        && !kept.is_empty()
                        && !kept.contains(&value)
                        && !kept.contains(&&lead[..lead.len() - 1]) =>
                {
                    "…".to_owned()
                }
                Class::Lasting => value.to_owned(),
                Class::Number if at < settings => value.to_owned(),
                Class::Number => "N".to_owned(),
                Class::Revision => value
                    .split_inclusive(['~', '^', '.', ':'])
                    .map(|piece| {
                        if Class::of(piece) == Class::Revision {
                            format!("REV{}", piece.trim_start_matches(|c: char| c.is_ascii_hexdigit()))
                        } else {
                            piece.to_owned()
                        }
                    })
                    .collect(),
                Class::Address => "URL".to_owned(),
                Class::Text => "…".to_owned(),
                Class::Path if value == "./..." || (value.starts_with('.') && !value.contains('/')) => value.to_owned(),
                Class::Path => "PATH".to_owned(),
            };
            let general = format!("{lead}{general}");
            if general == *word || shown.last() != Some(&general) {
                shown.push(general);
            }
        }
        text::clip(&shown.join(" "), 120)
    }
}

fn shared_path(path: &str, others: &[&Form]) -> String {
    let everywhere = |start: &str| others.iter().all(|other| other.0.iter().any(|word| word.starts_with(start)));
    let is_of_the_day = |path: &str| {
        path.contains(|c: char| c.is_ascii_digit())
            || path.chars().filter(char::is_ascii_uppercase).count() > 1 && !path.contains('.')
    };
    if everywhere(path) && !(path.matches('/').count() > 1 && is_of_the_day(base_name(path))) {
        return path.to_owned();
    }
    let mut folders = path.trim_end_matches('/').rmatch_indices('/').map(|(at, _)| &path[..=at]);
    folders.find(|folder| everywhere(folder)).map_or("PATH".to_owned(), |folder| format!("{folder}…"))
}
