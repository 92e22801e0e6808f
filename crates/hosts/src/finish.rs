//! How a host says that a call ended. Its constructors cut and mask, so it never holds more than an excerpt.

use evolve_base::text;
use evolve_learn::{Report, output};
use serde::{Deserialize, Serialize};

use crate::MARK;
use crate::event::{PROMPT_CHARS, excerpt, typed_sentences, without_our_text};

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
    /// The sentences of a refusal's reason, where the host says that a person typed them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub typed: Vec<String>,
}

fn hash_of(output: &str) -> Option<String> {
    (!output.is_empty()).then(|| text::sha256(output)[..16].to_owned())
}

/// How a host words a call that it flags as an error, although it was stopped. Each sign is in lower case.
pub(crate) struct Wording {
    pub cancelled: &'static [&'static str],
    pub refused: &'static [&'static str],
    /// What follows the output of a command that was cut off, as it is written.
    pub cut_off: &'static [&'static str],
    /// The person's own words in a refusal.
    pub reason: fn(&str) -> Option<&str>,
}

impl Wording {
    pub const PLAIN: Self = Self { cancelled: &[], refused: &[], cut_off: &[], reason: |_| None };

    fn report_of(&self, said: &str) -> Report {
        const REFUSED: [&str; 5] =
            ["user rejected", "user denied", "denied by user", "requires approval", "require approval"];
        if self.cut_off.iter().any(|sign| said.ends_with(sign)) {
            return Report::Cancelled;
        }
        // After an exit code comes the command's own output, whatever that says.
        if said.starts_with("Exit code")
            || said.lines().next_back().is_some_and(|last| last.contains("exited with code"))
        {
            return Report::Error;
        }
        let start = text::clip(said, 300).to_lowercase();
        // A rule's block follows our tag on the same line, and a recalled lesson does not.
        let blocked_by_us = start.split_once(MARK.0).is_some_and(|(_, said)| !said.starts_with('\n'));
        let is_refused = text::has_any(&start, &REFUSED) || text::has_any(&start, self.refused);
        if text::has_any(&start, self.cancelled) {
            Report::Cancelled
        } else if blocked_by_us || is_refused || (self.reason)(said).is_some() {
            Report::Refused
        } else {
            Report::Error
        }
    }
}

impl Finish {
    pub fn reported(report: Report) -> Self {
        Self { report, duration_ms: None, output_hash: None, output: None, job: None, ends: None, typed: Vec::new() }
    }

    pub fn ok(output: &str) -> Self {
        Self { output_hash: hash_of(output), ..Self::reported(Report::Ok) }
    }

    pub fn running(job: Option<&str>) -> Self {
        Self { job: job.map(|job| text::clip(job, 100)), ..Self::reported(Report::Running) }
    }

    /// A shell command that the host did not flag. It may have failed behind a pipe.
    pub fn of_command(printed: &str) -> Self {
        let own = without_our_text(printed);
        Self { output: output::can_hold_an_error(&own).then(|| output::excerpt(&own)), ..Self::ok(printed) }
    }

    /// A shell command whose host gives its exit code beside its output.
    pub(crate) fn of_exit(code: i64, printed: &str) -> Self {
        if code == 0 { Self::of_command(printed) } else { Self::failed(&format!("Exit code {code}\n{printed}")) }
    }

    /// A look at a command in the background that has ended. The look itself has worked.
    pub fn polled(failed: bool, printed: &str) -> Self {
        let end = if failed {
            Self { output_hash: hash_of(printed), ..Self::failed(printed) }
        } else {
            Self::of_command(printed)
        };
        Self { ends: Some(Box::new(end)), ..Self::ok(printed) }
    }

    pub fn failed(said: &str) -> Self {
        Self { output: Some(output::excerpt(&without_our_text(said))), ..Self::reported(Report::Error) }
    }

    /// A result that the host flagged as an error. It may be a refusal or a cancellation.
    pub(crate) fn flagged(said: &str, wording: &Wording) -> Self {
        match wording.report_of(said.trim()) {
            Report::Error => Self::failed(said),
            report => {
                let reason = (wording.reason)(said.trim());
                let typed = reason.filter(|reason| said.starts_with("The user ") && !reason.starts_with("The user "));
                Self {
                    output: reason.map(|reason| text::one_line(&excerpt(reason, PROMPT_CHARS))),
                    typed: typed.map(typed_sentences).unwrap_or_default(),
                    ..Self::reported(report)
                }
            }
        }
    }

    pub fn taking(self, duration_ms: Option<f64>) -> Self {
        Self { duration_ms: duration_ms.map(|ms| ms as u32), ..self }
    }
}
