//! Prints a result as JSON or for a person, and asks the person a question.

use std::io::{BufRead, ErrorKind, Write};

use anyhow::{Result, ensure};
use evolve_base::text;
use serde::Serialize;
use serde_json::json;

#[derive(Clone, Copy)]
pub struct Output {
    pub json: bool,
}

/// The reader has gone, as with `| head`, which is no failure.
#[derive(Debug, thiserror::Error)]
#[error("the output was closed")]
pub struct Closed;

impl Output {
    pub fn print<T: Serialize>(self, value: &T, describe: impl FnOnce(&T) -> String) -> Result<()> {
        if self.json {
            line(&serde_json::to_string_pretty(value)?)
        } else {
            line(&text::printable(describe(value).trim_end()))
        }
    }

    /// One workspace's result as it is, or with `all` each one's under `workspaces`.
    pub fn print_each<T: Serialize>(self, all: bool, values: &[T], describe: impl Fn(&T) -> String) -> Result<()> {
        match values {
            [value] if !all => self.print(value, describe),
            _ => self.print(&json!({"workspaces": values}), |_| {
                text::non_empty(&values.iter().map(describe).collect::<Vec<_>>().join("\n\n"))
                    .unwrap_or_else(|| "No workspaces yet.".into())
            }),
        }
    }

    /// With JSON they are part of the result.
    pub fn warn(self, warnings: &[String]) {
        for warning in warnings.iter().filter(|_| !self.json) {
            eprintln!("evolve: {}", text::printable(warning));
        }
    }

    /// Text that leads up to the result. With JSON it goes to stderr.
    pub fn tell(self, message: &str) -> Result<()> {
        if self.json {
            eprintln!("{}", text::printable(message));
            return Ok(());
        }
        line(&text::printable(message))
    }

    /// Fails if stdin has no answer to give.
    pub fn confirm(self, question: &str) -> Result<bool> {
        eprint!("{question} [y/N] ");
        let mut answer = String::new();
        ensure!(
            std::io::stdin().lock().read_line(&mut answer)? > 0,
            "there is nobody to ask; pass --yes to go ahead without the question"
        );
        Ok(["y", "yes"].contains(&answer.trim().to_lowercase().as_str()))
    }
}

pub fn line(text: &str) -> Result<()> {
    match writeln!(std::io::stdout(), "{text}") {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Err(Closed.into()),
        written => Ok(written?),
    }
}

/// The lines, or `empty` if there are none.
pub fn lines_or(lines: impl IntoIterator<Item = String>, empty: &str) -> String {
    text::non_empty(&lines.into_iter().collect::<Vec<_>>().join("\n")).unwrap_or_else(|| empty.to_owned())
}
