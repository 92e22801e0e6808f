//! The shape of call that a lesson is about.

use std::fmt;
use std::ops::Range;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::call::{Call, ToolKind};
use crate::form::EMPTY;
use crate::shell::{self, Part, Word, base_name};
use crate::token;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Trigger {
    Command(Shape),
    Tool(ToolShape),
    /// Any use of this file or folder.
    Path(String),
}

/// Among the words that a command lacks: any option that its shape does not have.
pub const OTHER_OPTIONS: &str = "-*";

/// A program with some of its words, such as `gh pr view --json merged`.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Shape {
    /// The program and its subcommands come first in a command. The other words may stand anywhere in it.
    pub words: Vec<String>,
    pub lacks: Vec<String>,
    /// A name inside a quoted query or script.
    pub mentions: Option<String>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ToolShape {
    pub name: String,
    /// An argument that it is given, and what that holds.
    pub with: Option<(String, Holds)>,
    pub lacks: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Holds {
    Anything,
    Value(String),
    Prefix(String),
    Type(JsonType),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum JsonType {
    String,
    Number,
    Boolean,
    List,
    Object,
}

impl JsonType {
    pub fn of(value: &Value) -> Option<Self> {
        Some(match value {
            Value::Null => return None,
            Value::Bool(_) => Self::Boolean,
            Value::Number(_) => Self::Number,
            Value::String(_) => Self::String,
            Value::Array(_) => Self::List,
            Value::Object(_) => Self::Object,
        })
    }
}

/// An argument by a name such as `job.schedule.kind`.
pub fn argument<'a>(input: &'a Map<String, Value>, name: &str) -> Option<&'a Value> {
    let mut steps = name.split('.');
    let first = input.get(steps.next()?)?;
    steps.try_fold(first, |value, step| value.get(step))
}

/// A virtual environment brings programs and packages of its own.
fn has_its_own_programs(parts: &[Part]) -> bool {
    parts.iter().any(|part| {
        let words = part.texts();
        matches!(words[..], ["source" | ".", _, ..] | [_, "activate" | "use", ..] if part.program() != "git")
            && parts.len() > 1
            || part.settings.iter().map(String::as_str).chain(words).any(|word| word.starts_with("PATH="))
    })
}

/// So that `git -C web commit` is a `git commit`.
fn with_gits_options_last(part: &Part) -> Part {
    let (mut moved, words) = (part.clone(), part.texts());
    let mut rest = &words[1..];
    while let ["-C" | "-c", _, after @ ..] | ["--no-pager", after @ ..] = rest
        && part.program() == "git"
    {
        rest = after;
    }
    moved.words[1..].rotate_left(words.len() - 1 - rest.len());
    moved
}

impl Trigger {
    /// Whether the call did this, in a way that shows how it went.
    pub fn is_met_by(&self, call: &Call) -> bool {
        let seen = || call.parts().iter().filter(|part| !part.optional && !part.is_silenced());
        match self {
            Self::Command(_) if has_its_own_programs(call.parts()) => false,
            Self::Command(shape) => seen().any(|part| shape.fits(part)),
            Self::Tool(shape) => shape.fits(call),
            Self::Path(path) if base_name(path) == ".git" => {
                seen().any(|part| part.program() == "git" && call.locate(part, ".git") == *path)
            }
            Self::Path(path) if call.kind == ToolKind::Shell => seen().any(|part| {
                let only_asks = matches!(part.program(), "echo" | "test" | "[" | "rm" | "find");
                !only_asks && part.words.iter().any(|word| call.locate(part, &word.text) == *path)
            }),
            Self::Path(path) => call.path().is_some_and(|own| own.trim_end_matches('/') == path),
        }
    }

    /// The same for one among many calls, most of which lack its [anchor](Self::anchor) and need not be parsed.
    pub fn is_found_in(&self, call: &Call) -> bool {
        (call.tool == self.anchor() || call.target.contains(self.anchor())) && self.is_met_by(call)
    }

    /// A word that every such call has, by which it is found without parsing. A long one is likely to be rare.
    pub fn anchor(&self) -> &str {
        match self {
            Self::Command(shape) => shape
                .words
                .iter()
                .map(|word| base_name(word))
                .filter(|word| token::is_anchor(word))
                .max_by_key(|word| word.len())
                .unwrap_or_default(),
            Self::Tool(shape) => &shape.name,
            Self::Path(path) if base_name(path) == ".git" => "git",
            Self::Path(path) => base_name(path),
        }
    }
}

impl ToolShape {
    fn fits(&self, call: &Call) -> bool {
        let holds = |(name, holds): &(String, Holds)| {
            argument(call.input, name).is_some_and(|value| match holds {
                Holds::Anything => true,
                Holds::Value(wanted) => value == wanted,
                Holds::Prefix(prefix) => value.as_str().is_some_and(|value| value.starts_with(prefix)),
                Holds::Type(kind) => JsonType::of(value) == Some(*kind),
            })
        };
        call.tool == self.name
            && self.with.as_ref().is_none_or(holds)
            && self.lacks.iter().all(|name| argument(call.input, name).is_none())
    }
}

impl Shape {
    pub fn of(words: &[String]) -> Self {
        Self { words: words.to_vec(), ..Self::default() }
    }

    /// Reads what [`fmt::Display`] writes: words with spaces between, and `!` before one that must be absent.
    pub fn parse(text: &str) -> Self {
        let (lacks, words): (Vec<&str>, Vec<&str>) = text.split_whitespace().partition(|word| word.starts_with('!'));
        let lacks = lacks.into_iter().map(|word| word[1..].to_owned()).collect();
        Self { words: words.into_iter().map(str::to_owned).collect(), lacks, mentions: None }
    }

    pub fn fits(&self, part: &Part) -> bool {
        self.find(part).is_some()
    }

    pub fn is_in(&self, line: &str) -> bool {
        let runs_it = |part: &Part| match part.texts()[..] {
            ["bash" | "sh" | "zsh", "-c" | "-lc", script, ..] => self.is_in(script),
            _ => self.fits(part) || self.fits(&with_gits_options_last(part)),
        };
        self.words.iter().all(|word| line.contains(word)) && self.suspects(line).iter().any(runs_it)
    }

    /// The commands of a line, unless it brings its own programs, or asks first whether ours is there.
    fn suspects(&self, line: &str) -> Vec<Part> {
        let parts = shell::parse(line);
        let asks = |part: &Part| {
            matches!(part.program(), "command" | "which" | "type" | "hash")
                && part.words.iter().any(|word| Some(&word.text) == self.words.first())
        };
        if has_its_own_programs(&parts) || parts.iter().any(asks) { Vec::new() } else { parts }
    }

    /// Options may stand before a task, as in `pnpm --filter api test`, but nothing stands before a subcommand of git.
    fn head_length(&self, part: &Part) -> usize {
        let head = shell::head_length(&self.words);
        let own = shell::head_length(&part.texts());
        let has_options_first =
            own < head && part.program() != "git" && part.words.get(own).is_some_and(|word| word.text.starts_with('-'));
        if has_options_first { own } else { head }
    }

    /// The word of the command for each of ours.
    fn find<'a>(&self, part: &'a Part) -> Option<Vec<&'a Word>> {
        if let ([program], [wrapper, ..]) = (&self.words[..], &part.wrappers[..])
            && wrapper.text == *program
        {
            return Some(vec![wrapper]);
        }
        let head = self.head_length(part);
        let (start, rest) = part.words.split_at_checked(head).filter(|_| head > 0)?;
        let holding = |wanted: &String| {
            let is_data = |word: &Word| word.quoted && !word.text.contains(['=', ',']) && token::lasts(wanted);
            rest.iter().find(|word| {
                (word.text.is_empty() && wanted == EMPTY)
                    || !is_data(word)
                        && (word.text == *wanted || token::pieces(&word.text).any(|piece| piece == wanted))
            })
        };
        let is_set = |name: &String| part.settings.iter().any(|setting| setting.starts_with(name.as_str()));
        let is_another_option = |word: &Word| word.text.starts_with('-') && !self.words.contains(&word.text);
        let fits = start.iter().map(|word| &word.text).eq(&self.words[..head])
            && self.lacks.iter().all(|word| holding(word).is_none() && !is_set(word))
            && !(self.lacks.iter().any(|word| word == OTHER_OPTIONS) && rest.iter().any(is_another_option))
            && self.mentions.as_ref().is_none_or(|name| rest.iter().any(|word| token::mentions(&word.text, name)));
        let others = self.words[head..].iter().map(holding);
        fits.then(|| start.iter().map(Some).chain(others).collect())?
    }

    /// The line with `replacement` in place of these words, in each command that fits. All else stays as it is written.
    ///
    /// `None` if no command fits, or one has a word only as a part of a longer one.
    pub fn rewrite(&self, line: &str, replacement: &str) -> Option<String> {
        let new: Vec<&str> = replacement.split_whitespace().collect();
        let same = self.words.iter().zip(&new).take_while(|(old, new)| old == *new).count();
        let mut edits: Vec<(Range<usize>, String)> = Vec::new();
        for part in self.suspects(line) {
            let Some(found) = self.find(&part) else { continue };
            if found.iter().zip(&self.words).any(|(word, ours)| word.text != *ours) {
                return None;
            }
            let (added, gone) = (new[same..].join(" "), &found[same..]);
            let with_its_space =
                |word: &Word| line[..word.span.start].trim_end_matches([' ', '\t']).len()..word.span.end;
            match gone.split_first() {
                Some((first, others)) if !added.is_empty() => {
                    edits.push((first.span.clone(), added));
                    edits.extend(others.iter().map(|word| (with_its_space(word), String::new())));
                }
                Some(_) => edits.extend(gone.iter().map(|word| (with_its_space(word), String::new()))),
                None => {
                    let end = found[self.head_length(&part) - 1].span.end;
                    edits.push((end..end, format!(" {added}")));
                }
            }
        }
        edits.sort_by_key(|(span, _)| std::cmp::Reverse(span.start));
        edits.dedup_by_key(|(span, _)| span.start);
        let mut line = (!edits.is_empty()).then(|| line.to_owned())?;
        edits.into_iter().for_each(|(span, new)| line.replace_range(span, &new));
        Some(line)
    }
}

impl fmt::Display for Shape {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.words.join(" "))?;
        self.lacks.iter().try_for_each(|word| write!(f, " !{word}"))
    }
}
