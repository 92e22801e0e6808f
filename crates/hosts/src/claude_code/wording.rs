//! What Claude Code writes in the user's name and into tools' results, in hooks and transcripts alike.

use evolve_base::text::{self, pattern};
use evolve_learn::Report;

use crate::finish::Wording;
use crate::{Finish, UserMessage, What};

const WORDING: Wording = Wording {
    cancelled: &[
        "doesn't want to take this action right now",
        "sibling tool call",
        "cancelled: parallel tool call",
        "[request interrupted by user",
        "[tool call ",
    ],
    refused: &[
        "doesn't want to proceed with this tool use",
        "haven't granted it yet",
        "was blocked. for security",
        "permission to use",
        "permission for this",
        "denied by your permission settings",
        "auto mode cannot determine the safety",
        "plan that was rejected by the user",
        "hook error",
        "blocked by hook",
    ],
    cut_off: &["Command aborted"],
    reason,
};

pub fn user_message(message: &str) -> UserMessage {
    if message.starts_with("[Request interrupted by user") {
        return UserMessage::News(What::Interrupted);
    }
    // What follows its tags is the host's too.
    if message.trim_start().starts_with("<task-notification") {
        return job_ended(message).map_or(UserMessage::FromTheHost, UserMessage::News);
    }
    const OWN: [&str; 5] = [
        "This session is being continued",
        "Caveat: The messages below",
        "Warmup",
        "<local-command-",
        "Stop hook feedback",
    ];
    // An accepted plan opens the next session in the user's name, but the agent wrote it.
    UserMessage::of(message, |words| Some(words).filter(|words| !text::starts_with_any(words, &OWN)))
        .sent_by_a_stranger(message.starts_with("Implement the following plan:"))
}

fn job_ended(notification: &str) -> Option<What> {
    let code = inside(notification, "summary").and_then(|summary| Some(summary.rsplit_once("exit code ")?.1));
    let report = match inside(notification, "status")? {
        "completed" if code.is_none_or(|code| code.starts_with('0')) => Report::Unseen,
        "completed" | "failed" => Report::Error,
        "killed" | "stopped" => Report::Cancelled,
        _ => return None,
    };
    Some(What::JobEnded(text::clip(inside(notification, "task-id")?, 100), Finish::reported(report)))
}

pub fn flagged(said: &str) -> Finish {
    Finish::flagged(said, &WORDING)
}

/// A shell command that was not flagged. It may have gone to the background.
pub fn of_command(printed: &str) -> Finish {
    let first = printed.trim_start().lines().next().filter(|first| first.starts_with("Command ")).unwrap_or_default();
    match first.split_once("background with ID: ").or(first.split_once("background (ID: ")) {
        Some((_, job)) => Finish::running(job.split(['.', ',', ')', ' ']).next()),
        None => Finish::of_command(printed),
    }
}

/// Another tool that was not flagged. Its text may be the end of a command in the background.
pub fn of_tool(said: &str) -> Finish {
    let status =
        text::starts_with_any(said, &["<retrieval_status>", "<status>"]).then(|| inside(said, "status")).flatten();
    let Some(status @ ("completed" | "failed")) = status else { return Finish::ok(said) };
    let printed = ["output", "stdout", "stderr"].map(|tag| inside(said, tag).unwrap_or_default()).join("\n");
    Finish::polled(status == "failed" || inside(said, "exit_code").is_some_and(|code| code != "0"), &printed)
}

pub fn inside<'a>(text: &'a str, tag: &str) -> Option<&'a str> {
    let (_, rest) = text.split_once(&format!("<{tag}>"))?;
    Some(text::before(rest, &format!("</{tag}>")).trim())
}

fn reason(said: &str) -> Option<&str> {
    let start = &said[..said.floor_char_boundary(400)];
    let after = |lead: &str| Some(text::before(&said[start.find(lead)? + lead.len()..], "\n\nNote: The user").trim());
    after("reason for the rejection:")
        .or_else(|| after("the user said:"))
        .or_else(|| is_a_person_talking(said).then_some(said))
}

/// Some versions give the words of a person who declines as the call's whole error.
fn is_a_person_talking(output: &str) -> bool {
    const OPENINGS: &str =
        "please|wait|so|no,|nope|don't|stop|actually|hold on|hmm|let's|can you|could you|why|instead|i|i'd|we|ok";
    let opens_with = |opening: &str| {
        output
            .split_at_checked(opening.len())
            .is_some_and(|(start, rest)| start.eq_ignore_ascii_case(opening) && rest.starts_with([' ', ',', '.', '!']))
    };
    (OPENINGS.split('|').any(opens_with) || text::starts_with_any(output, &["不要", "不用", "等等", "等一下", "先别"]))
        && output.lines().count() <= 3
        && !pattern!("(?i-u)error|please (run|provide|specify|install|try|enter|set|log)").is_match(output)
}
