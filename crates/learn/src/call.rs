//! The facts about a tool call, from which all else is derived.

use std::cell::OnceCell;

use chrono::{DateTime, TimeDelta, Utc};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::cause::Cause;
use crate::shell::{self, Part, Word};
use crate::token;

/// What a tool does, whatever its host calls it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ToolKind {
    Shell,
    Read,
    Write,
    Search,
    /// Takes as long as a person or another agent does.
    Wait,
    /// Keeps the agent's own books, or asks after a command in the background.
    Chore,
    Ours,
    Other,
}

impl ToolKind {
    pub fn of(tool: &str) -> Self {
        match tool.to_ascii_lowercase().as_str() {
            "bash" | "exec" | "terminal" | "shell" | "powershell" => Self::Shell,
            "read" | "read_file" => Self::Read,
            "edit" | "multiedit" | "write" | "notebookedit" | "write_file" | "patch" | "apply_patch" => Self::Write,
            "grep" | "glob" | "search_files" | "websearch" | "web_search" => Self::Search,
            "askuserquestion" | "exitplanmode" | "clarify" => Self::Wait,
            "todowrite" | "todo" | "taskcreate" | "taskupdate" | "tasklist" | "taskget" | "taskoutput" | "taskstop"
            | "bashoutput" | "killshell" | "process" => Self::Chore,
            name if name.contains("evolve__") => Self::Ours,
            _ => Self::Other,
        }
    }
}

/// How the host said that a call ended. It need not be true.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Report {
    Ok,
    /// No error was flagged, but the output was not seen.
    Unseen,
    /// The output was seen, but not the exit code.
    NoStatus,
    #[serde(alias = "failed")]
    Error,
    Running,
    Refused,
    Cancelled,
}

/// Which call it was, and when.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Mark {
    pub at: DateTime<Utc>,
    pub call: i64,
    pub session: i64,
}

impl Mark {
    /// A chat can last for weeks, so within a session it is a pause that makes two events independent.
    pub fn shares_occasion(&self, other: &Self) -> bool {
        self.session == other.session && (self.at - other.at).abs() < TimeDelta::hours(1)
    }
}

#[derive(Debug)]
pub struct Call<'a> {
    pub mark: Mark,
    pub tool: &'a str,
    pub kind: ToolKind,
    /// The command, file or query that the call is about.
    pub target: &'a str,
    pub input: &'a Map<String, Value>,
    /// The folder in which its session began, and the one in which it ran. Either may be empty.
    pub root: &'a str,
    pub folder: &'a str,
    /// Tells apart the machines whose agents share a project.
    pub machine: i64,
    pub report: Report,
    /// See [`crate::output::excerpt`].
    pub output: &'a str,
    parts: OnceCell<Vec<Part>>,
}

impl<'a> Call<'a> {
    pub fn new(tool: &'a str, target: &'a str, input: &'a Map<String, Value>, report: Report, output: &'a str) -> Self {
        let (mark, kind) = (Mark::default(), ToolKind::of(tool));
        Self {
            mark,
            tool,
            kind,
            target,
            input,
            root: "",
            folder: "",
            machine: 0,
            report,
            output,
            parts: OnceCell::new(),
        }
    }

    pub fn placed(self, mark: Mark, root: &'a str, folder: &'a str) -> Self {
        Self { mark, root, folder, ..self }
    }

    pub fn on(self, machine: i64) -> Self {
        Self { machine, ..self }
    }

    /// The commands of a shell call. Most calls never need them, so they are parsed on demand.
    pub fn parts(&self) -> &[Part] {
        self.parts.get_or_init(|| {
            let mut parts = if self.kind == ToolKind::Shell { shell::parse(self.target) } else { Vec::new() };
            // A wrapper that is not there is all that was run.
            let is_missing = |wrapper: &Word| {
                self.output
                    .lines()
                    .any(|line| token::mentions(line, &wrapper.text) && Cause::of(line) == Cause::NoProgram)
            };
            for part in parts.iter_mut().filter(|part| part.wrappers.first().is_some_and(is_missing)) {
                part.words.splice(..0, std::mem::take(&mut part.wrappers));
            }
            // Then any of them may have failed unseen, as behind a pipe.
            parts.iter_mut().for_each(|part| part.masked |= self.report == Report::NoStatus);
            parts
        })
    }

    /// The path as seen from the session's first folder, so that it is the same in every copy of a project.
    pub fn relative<'p>(&self, path: &'p str) -> &'p str {
        match path.strip_prefix(self.root).filter(|_| self.root.len() > 1) {
            Some("" | "/") => ".",
            Some(rest) if rest.starts_with('/') => &rest[1..],
            _ => path,
        }
    }

    /// The file that a tool other than the shell was given.
    pub fn path(&self) -> Option<&str> {
        let path = ["file_path", "path", "notebook_path"].iter().find_map(|key| self.input.get(*key)?.as_str())?;
        Some(self.relative(path))
    }

    /// Where a command ran, from the root: `.` for the root itself, and where nothing is known.
    pub fn folder_of<'p>(&'p self, part: &'p Part) -> &'p str {
        let given = ["workdir", "cwd"].iter().find_map(|key| self.input.get(*key)?.as_str());
        match part.folder.as_deref().or(given).unwrap_or(self.folder) {
            "" => ".",
            folder if folder.split('/').all(|step| matches!(step, ".." | "")) => ".",
            folder => self.relative(folder).trim_end_matches('/'),
        }
    }

    /// The path from the root, or the route, that a word of a command stands for.
    pub fn locate(&self, part: &Part, word: &str) -> String {
        if let Some(route) = token::route(word) {
            return route;
        }
        let word = word.trim_start_matches("./").trim_end_matches('/');
        match self.folder_of(part) {
            folder if folder != "." && !word.starts_with(['/', '~', '$']) => format!("{folder}/{word}"),
            _ => self.relative(word).to_owned(),
        }
    }

    /// The skill that the call asks for, by the host's tool for that or by reading its file.
    pub fn skill(&self) -> Option<&str> {
        let name = match self.tool {
            "Skill" | "skill_view" => self.target,
            _ if self.kind == ToolKind::Read => self.target.strip_suffix("/SKILL.md")?,
            _ => return None,
        };
        name.rsplit(['/', ':']).next().filter(|name| !name.trim().is_empty())
    }
}
