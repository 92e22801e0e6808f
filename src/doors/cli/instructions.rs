//! `evolve instructions`: what stands on the owner's word, and the choice among what else they have said.

use anyhow::{Result, ensure};
use evolve_base::text;
use evolve_store::ledger::Door;

use super::Shell;
use super::decisions::on_proposal;
use crate::app::instructions::{self, Listed, Standing};
use crate::change::decide;
use crate::change::sayings::Candidate;

pub fn instructions(shell: &Shell, choose: bool) -> Result<()> {
    let is_outside = shell.visited()?.is_none();
    if choose {
        ensure!(
            shell.door() == Door::Terminal,
            "choosing needs a terminal; without one, use `evolve approve` and `evolve reject`"
        );
        choose_among(shell, &shell.read(false, |op| instructions::list(op, true))?.all())?;
    }
    shell.out.print_each(is_outside, &shell.read(false, |op| instructions::list(op, false))?.all(), |listed| {
        let standing = listed.standing.iter().map(|Standing { id, text, quote, global, .. }| {
            let said = if text == quote { String::new() } else { format!("\n    You said: “{quote}”") };
            format!("\n{id}  {text}{}{said}", if *global { " (in every workspace)" } else { "" })
        });
        let count = listed.standing.len();
        let heading =
            format!("{}: {count} standing instruction{}", listed.workspace, if count == 1 { "" } else { "s" });
        let rest = describe_candidates(listed).map(|waiting| format!("\n\n{waiting}")).unwrap_or_default();
        heading + &standing.collect::<String>() + &rest
    })
}

pub fn describe_candidates(Listed { workspace, candidates, .. }: &Listed) -> Option<String> {
    let rows = text::non_empty(&candidates.iter().map(row).collect::<Vec<_>>().join("\n"))?;
    Some(format!(
        "{workspace}: these things that you said may be rules. `evolve instructions choose` keeps or drops each.\n{rows}"
    ))
}

fn row(Candidate { proposal, text, times, .. }: &Candidate) -> String {
    format!("{proposal:<6} {times:>2}× {text}")
}

/// One key for each.
pub fn choose_among(shell: &Shell, lists: &[Listed]) -> Result<()> {
    for listed in lists.iter().filter(|listed| !listed.candidates.is_empty()) {
        shell.out.tell(&format!(
            "{}: should every later session be told this? y keeps, n drops, space leaves it, q ends.",
            listed.workspace
        ))?;
        for candidate in &listed.candidates {
            let said = if candidate.text == candidate.quote {
                String::new()
            } else {
                format!("\n    You said: “{}”", candidate.quote)
            };
            shell.out.tell(&format!("{}{said}", row(candidate)))?;
            let id = &candidate.proposal;
            let outcome = match console::Term::stderr().read_char()?.to_ascii_lowercase() {
                'y' => on_proposal(shell, id, |op| decide::approve(op.cx, op.door, id)).map(|_| "kept")?,
                'n' => on_proposal(shell, id, |op| decide::reject(op.cx, op.door, id, None)).map(|_| "dropped")?,
                'q' => return Ok(()),
                _ => "left",
            };
            shell.out.tell(&format!("       {outcome}"))?;
        }
    }
    Ok(())
}
