//! What got an agent past a failure. A remedy is made of the agent's own calls only.

pub(crate) mod command;
pub(crate) mod tool;

use serde::{Deserialize, Serialize};

use crate::form::Form;
use crate::shell::is_subcommand;
use crate::text::among;
use crate::token::Class;
use crate::trigger::{JsonType, Trigger};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Remedy {
    /// Another command, or this one with parts dropped or added.
    Command {
        form: Form,
        dropped: Vec<String>,
        added: Vec<String>,
        /// Where it ran, if that was elsewhere.
        folder: Option<String>,
        /// The words that stand for the trigger's, if that is all that changed.
        replacement: Option<String>,
    },
    /// The same call worked after this command.
    Step(Form),
    /// The path that was meant.
    Name(String),
    /// The name that was meant inside a command, such as a repository's.
    Value(String),
    /// The shell had stayed in the folder of an earlier `cd`.
    Root,
    /// The command works from this folder.
    Folder(String),
    /// The shell needs the word in quotes.
    Quotes,
    Tool(String),
    Arguments(Vec<Change>),
}

/// What was done to an argument of a tool.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Change {
    Renamed {
        from: String,
        to: String,
    },
    Added {
        name: String,
        value: Option<String>,
    },
    Dropped {
        name: String,
    },
    Retyped {
        name: String,
        from: JsonType,
        to: JsonType,
    },
    Set {
        name: String,
        from: String,
        to: String,
    },
    Unprefixed {
        name: String,
        prefix: String,
    },
    /// The same file, in another folder.
    Moved {
        name: String,
        from: String,
        to: String,
    },
}

/// A remedy as one episode shows it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Finding {
    pub remedy: Remedy,
    pub proof: Proof,
    /// It gets around a safeguard.
    pub bypass: bool,
    /// What the remedy shows about which calls fail, beyond what the error did.
    pub trigger: Option<Trigger>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Proof {
    /// Something else was done next, which may have been the same job.
    Loose,
    /// The same job was done.
    Close,
    /// The error names the very thing that was changed.
    Evident,
}

impl Finding {
    pub(crate) fn new(remedy: Remedy, proof: Proof) -> Self {
        Self { remedy, proof, bypass: false, trigger: None }
    }
}

impl Remedy {
    /// Equal for remedies that agree.
    pub fn key(&self) -> String {
        match self {
            Self::Command { form, added, dropped, .. } if added.is_empty() => {
                format!("{} without {}", form.program(), dropped.join(" "))
            }
            Self::Command { form, added, .. } => format!("{} with {}", form.program(), added.join(" ")),
            Self::Step(form) => format!("first {}", step_key(form)),
            Self::Name(path) => format!("name {path}"),
            Self::Value(value) => format!("value {}", value.split('/').next().unwrap_or(value)),
            Self::Root => "root".to_owned(),
            Self::Folder(folder) => format!("folder {folder}"),
            Self::Quotes => "quotes".to_owned(),
            Self::Tool(name) => format!("tool {name}"),
            Self::Arguments(changes) if changes.iter().all(|change| matches!(change, Change::Added { .. })) => {
                "with more".to_owned()
            }
            Self::Arguments(changes) => changes.iter().map(Change::key).collect::<Vec<_>>().join(", "),
        }
    }

    /// One such remedy cures many errors, and makes one lesson for all of them.
    pub fn is_shared(&self) -> bool {
        matches!(self, Self::Step(_) | Self::Root | Self::Quotes)
    }

    pub fn form(&self) -> Option<&Form> {
        match self {
            Self::Command { form, .. } | Self::Step(form) => Some(form),
            _ => None,
        }
    }
}

/// The same for `bun run build` and `bun run --filter @a/b build`.
fn step_key(form: &Form) -> String {
    if form.sets_up_the_shell() {
        return form.0[1].trim_start_matches("./").to_owned();
    }
    let tasks = form.lasting().into_iter().skip(form.settings().len()).enumerate().filter(|(at, word)| {
        *at == 0
            || ((*at < form.head().len() || is_subcommand(word)) && !among("run exec", word))
            || among("--fix --write", word)
    });
    let place =
        form.operands(Class::Path).into_iter().next().filter(|_| among("rm mkdir cp mv touch chmod", form.program()));
    let place = place.map(|path| path.trim_end_matches('/').split('/').take(2).collect::<Vec<_>>().join("/"));
    tasks.map(|(_, word)| word).chain(form.script()).chain(place.as_deref()).collect::<Vec<_>>().join(" ")
}

impl Change {
    pub(crate) fn key(&self) -> String {
        match self {
            Self::Renamed { to: name, .. } | Self::Added { name, .. } => format!("with {name}"),
            Self::Dropped { name } => format!("without {name}"),
            Self::Retyped { name, to, .. } => format!("{name} as {to:?}"),
            Self::Set { name, to, .. } => format!("{name} = {to}"),
            Self::Moved { name, .. } => format!("{name} elsewhere"),
            Self::Unprefixed { name, prefix } => format!("{name} without {prefix}"),
        }
    }
}
