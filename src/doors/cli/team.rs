//! `evolve share` and `evolve sync`.

use anyhow::Result;
use serde_json::json;

use super::Shell;
use super::output::lines_or;
use crate::app::Operation;
use crate::change::Proposal;
use crate::change::genes::library::Library;
use crate::exchange::hub::shares::{self, Share};
use crate::exchange::hub::{self, Depth};

#[derive(clap::Args)]
pub struct ShareArgs {
    /// Lessons, instructions, memories, genes or rules [default: list what is shared]
    #[arg(value_name = "ID")]
    ids: Vec<String>,
    /// Every learned lesson that this workspace's agent is told ahead of time
    #[arg(long, conflicts_with = "withdraw")]
    learned: bool,
    /// Take them back from the hub and from its members
    #[arg(long, requires = "ids")]
    withdraw: bool,
    /// Do not ask
    #[arg(long, short)]
    yes: bool,
}

/// Runs the operation where the id belongs.
fn about<T>(shell: &Shell, id: &str, operation: impl FnOnce(Operation, &str) -> Result<T>) -> Result<T> {
    if let Ok(proposal) = Proposal::by_id(&*shell.app.store.connect()?, id) {
        return shell.call_in(proposal.workspace, |op| operation(op, id));
    }
    let is_a_gene = shell.call_anywhere(|op| Ok(Library::load(op.cx)?.gene(id).is_some()))?;
    if is_a_gene || id.starts_with("S-") {
        shell.call_anywhere(|op| operation(op, id))
    } else {
        shell.call_about(id, operation)
    }
}

pub fn share(shell: &Shell, ShareArgs { ids, learned, withdraw, yes }: ShareArgs) -> Result<()> {
    let out = shell.out;
    let words =
        |share: &Share| format!("{} {}", share.id, share.leaves.shared.to_string().trim_end().replace('\n', "\n  "));
    if withdraw {
        ids.iter().try_for_each(|id| about(shell, id, |op, id| shares::withdraw(op.cx, op.door, id)))?;
        return out.print(&json!({"withdrawn": ids}), |_| {
            "The next `evolve sync` takes that back. The hub's git history keeps the words.".into()
        });
    }
    if ids.is_empty() && !learned {
        let all = shares::list(&shell.app.store)?;
        let lines = all.iter().map(|share| format!("{}\n  ({})", words(share), share.tally));
        return out.print(&json!({"shared": all}), |_| {
            lines_or(lines, "Nothing is shared. `evolve share ID` shows what would leave, and asks.")
        });
    }
    let mut drafts = if learned { shell.call(|op| Share::drafts_of_all_learned(op.cx))? } else { Vec::new() };
    for id in &ids {
        drafts.push(about(shell, id, |op, id| Share::draft(op.cx, id))?);
    }
    if !out.json || !yes {
        drafts.iter().try_for_each(|draft| {
            out.tell(&format!("{}\nExactly this would leave:\n{:#}\n", words(draft), json!(draft.leaves)))
        })?;
    }
    if !drafts.is_empty() && !yes && !out.confirm("Share it with the hub?")? {
        drafts.clear();
    }
    drafts.iter().try_for_each(|draft| shell.call_in(draft.workspace, |op| draft.save(op.cx, op.door)))?;
    out.print(&json!({"shared": drafts}), |_| {
        if drafts.is_empty() { "Nothing was shared." } else { "It leaves with the next `evolve sync`." }.into()
    })
}

pub fn sync(shell: &Shell) -> Result<()> {
    // A fresh clone gets its project's lessons too.
    shell.visited()?.map(|_| shell.workspace()).transpose()?;
    let synced = hub::sync(&shell.app.store, shell.door(), Depth::Thorough)?;
    shell.out.warn(&synced.warnings);
    shell.out.print(&synced, ToString::to_string)
}
