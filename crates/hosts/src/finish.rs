//! How a host says that a call ended. Its constructors cut and mask, so it never holds more than an excerpt.

use evolve_learn::{Report, output};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::classify;
use super::event::{PROMPT_CHARS, excerpt, without_our_text};
use crate::{json, text};

/// The aliases read what format 1 left in the spool.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Finish {
    #[serde(alias = "outcome")]
    pub report: Report,
    pub duration_ms: Option<u32>,
    pub output_hash: Option<String>,
    /// An excerpt of an output that can hold an error, or a person's reason for refusing.
    #[serde(alias = "error")]
    pub output: Option<String>,
    /// The host's name for a command that went to the background.
    pub job: Option<String>,
    /// How the command in the background ended that this call asked after.
    pub ends: Option<Box<Self>>,
}

fn hash_of(output: &str) -> Option<String> {
    (!output.is_empty()).then(|| text::sha256(output)[..16].to_owned())
}

fn inside<'a>(text: &'a str, tag: &str) -> Option<&'a str> {
    let (_, rest) = text.split_once(&format!("<{tag}>"))?;
    Some(text::before(rest, &format!("</{tag}>")).trim())
}

impl Finish {
    pub fn reported(report: Report) -> Self {
        Self { report, duration_ms: None, output_hash: None, output: None, job: None, ends: None }
    }

    pub fn ok(output: &str) -> Self {
        Self { output_hash: hash_of(output), ..Self::reported(Report::Ok) }
    }

    pub fn running(job: Option<&str>) -> Self {
        Self { job: job.map(|job| text::clip(job, 100)), ..Self::reported(Report::Running) }
    }

    /// A shell command that the host did not flag. It may have gone to the background, or failed behind a pipe.
    pub fn of_command(printed: &str) -> Self {
        let first =
            printed.trim_start().lines().next().filter(|first| first.starts_with("Command ")).unwrap_or_default();
        let job = first.split_once("background with ID: ").or(first.split_once("background (ID: "));
        if let Some((_, job)) = job.or(first.split_once("still running (session ")) {
            return Self::running(job.split(['.', ',', ')', ' ']).next());
        }
        let own = without_our_text(printed);
        Self { output: output::can_hold_an_error(&own).then(|| output::excerpt(&own)), ..Self::ok(printed) }
    }

    /// Another tool of Claude Code's that was not flagged. Its text may be the end of a command in the background.
    pub fn of_tool(said: &str) -> Self {
        let status =
            text::starts_with_any(said, &["<retrieval_status>", "<status>"]).then(|| inside(said, "status")).flatten();
        let Some(status @ ("completed" | "failed")) = status else { return Self::ok(said) };
        let printed = ["output", "stdout", "stderr"].map(|tag| inside(said, tag).unwrap_or_default()).join("\n");
        Self::polled(status == "failed" || inside(said, "exit_code").is_some_and(|code| code != "0"), &printed)
    }

    /// A look at a command in the background that has ended. The look itself has worked.
    pub fn polled(failed: bool, printed: &str) -> Self {
        let end = match failed {
            true => Self {
                output: Some(output::excerpt(&without_our_text(printed))),
                report: Report::Error,
                ..Self::ok(printed)
            },
            false => Self::of_command(printed),
        };
        Self { ends: Some(Box::new(end)), ..Self::ok(printed) }
    }

    /// The job that one of Claude Code's notifications is about, and its end.
    pub fn of_notification(message: &str) -> Option<(String, Self)> {
        let code =
            inside(message, "summary").and_then(|summary| summary.rsplit_once("exit code ")).map(|(_, code)| code);
        let report = match inside(message, "status")? {
            "completed" if code.is_none_or(|code| code.starts_with('0')) => Report::Unseen,
            "completed" | "failed" => Report::Error,
            "killed" | "stopped" => Report::Cancelled,
            _ => return None,
        };
        Some((text::clip(inside(message, "task-id")?, 100), Self::reported(report)))
    }

    /// A result that the host flagged as an error. It may be a refusal or a cancellation.
    pub fn flagged(said: &str) -> Self {
        let report = classify::report_of(said);
        let output = match report {
            Report::Error => Some(output::excerpt(&without_our_text(said))),
            _ => classify::reason_given(said).map(|reason| text::one_line(&excerpt(reason, PROMPT_CHARS))),
        };
        Self { output, ..Self::reported(report) }
    }

    /// Hermes flags nothing; its tools answer with JSON that tells.
    pub fn from_json_result(result: &str) -> Self {
        let value: Value = serde_json::Deserializer::from_str(&json::without_halves(result))
            .into_iter()
            .next()
            .and_then(Result::ok)
            .unwrap_or_default();
        let said = |key: &str| value[key].as_str().unwrap_or_default();
        // Such as a `grep` that finds nothing.
        let is_expected = said("exit_code_meaning").contains("not an error");
        let exit_code = value["exit_code"].as_i64().filter(|code| *code != 0 && !is_expected);
        if text::among("exited already_exited", said("status")) {
            return Self::polled(exit_code.is_some(), &[said("output"), said("output_preview")].concat());
        }
        if exit_code.is_none()
            && said("error").is_empty()
            && value["success"] != false
            && !result.starts_with("Error executing tool")
        {
            return match value["exit_code"].is_number() {
                true if value["pid"].is_number() || said("output").starts_with("Background process started") => {
                    Self::running(value["session_id"].as_str())
                }
                true => Self::of_command(said("output")),
                false => Self::ok(result),
            };
        }
        let exit_line = exit_code.map(|code| format!("Exit code {code}")).unwrap_or_default();
        Self::flagged(
            if value.is_object() {
                format!("{}\n{exit_line}\n{}", said("error"), said("output"))
            } else {
                result.to_owned()
            }
            .trim(),
        )
    }

    pub fn taking(self, duration_ms: Option<f64>) -> Self {
        Self { duration_ms: duration_ms.map(|ms| ms as u32), ..self }
    }
}
