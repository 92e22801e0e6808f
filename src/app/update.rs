//! `update_learning`: closes, annotates, judges, links or forgets an item.

use anyhow::{Context, Result, ensure};
use evolve_base::choice::choice;
use evolve_store::Cx;
use evolve_store::ledger::Door;
use evolve_store::limits::{self, LINE, NAME};
use evolve_store::memory::entry::{Amendment, Writer};
use evolve_store::memory::{Content, GLOBAL, Item, Kind, State, long_term, mirror, recurrence};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Operation;
use super::log::earlier_entry;
use crate::upkeep::forget;

choice!(Verdict { Helped = "helped", Wrong = "wrong" });

#[derive(Debug, Deserialize, JsonSchema, clap::Args)]
pub struct Args {
    /// An id or a ref
    pub id: String,
    /// pending, in_progress, resolved, wont_fix or promoted
    #[arg(long)]
    pub status: Option<String>,
    #[arg(long, allow_hyphen_values = true)]
    pub note: Option<String>,
    /// Whether following it helped
    #[arg(long, ignore_case = true)]
    pub verdict: Option<Verdict>,
    /// Id of the earlier entry that this one repeats
    #[arg(long)]
    pub repeat_of: Option<String>,
    /// Erase a long-term memory; on the command line, also an entry or a note
    #[serde(default)]
    #[arg(long)]
    pub forget: bool,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Updated {
    #[serde(flatten)]
    pub item: Item,
    pub warnings: Vec<String>,
}

pub fn update(Operation { cx, door, reach, .. }: Operation, args: Args) -> Result<Updated> {
    let status = limits::name("status", args.status.as_deref())?.map(|status| status.to_lowercase());
    let state = status
        .as_deref()
        .map(|status| {
            State::of(status).context("`status` must be pending, in_progress, resolved, wont_fix or promoted")
        })
        .transpose()?;
    let note = limits::optional("note", args.note.as_deref(), LINE)?;
    let repeat_of = limits::name("repeat_of", args.repeat_of.as_deref())?;
    let changes_the_file = status.is_some() || repeat_of.is_some();
    ensure!(
        changes_the_file || note.is_some() || args.verdict.is_some() || args.forget,
        "give at least one of `status`, `note`, `verdict`, `repeat_of` and `forget`"
    );

    let (writer, mut warnings) = (Writer::open(cx)?, Vec::new());
    mirror::refresh(cx)?;
    let name = limits::required("id", &args.id, NAME)?;
    // One that was deleted from its file by hand is still in the database.
    let deleted = || Item::deleted(cx, name.trim()).ok()?;
    let item = Item::only(cx, "id", &name).or_else(|error| args.forget.then(deleted).flatten().ok_or(error))?;
    if item.workspace == GLOBAL {
        reach.check_global()?;
    }
    let takes_it_back = args.verdict == Some(Verdict::Wrong) || (args.forget && door == Door::Mcp);
    ensure!(
        !(item.is_an_instruction() && takes_it_back),
        "{0} is the owner's instruction. Their new words replace it through `remember`, and they undo it with `evolve update {0} --forget`",
        item.label()
    );
    if args.forget {
        ensure!(
            item.kind == Kind::Memory || door != Door::Mcp,
            "`forget` is for long-term memories; {0} lives in the user's file, so close it with `status`, or ask them to run `evolve update {0} --forget`",
            item.label()
        );
        drop(writer);
        let warnings = forget::forget(cx, door, &item)?;
        return Ok(Updated { item: Item::by_key(cx.db, item.key)?, warnings });
    }
    if item.kind.is_entry() {
        let closing = state.is_some_and(State::is_closed) && !item.content.state().is_some_and(State::is_closed);
        let resolved = closing.then(|| cx.local_time());
        let amendment = Amendment { status, resolved, note, ..Amendment::default() };
        match repeat_of {
            Some(name) => link_as_repeat(cx, &writer, &item, &earlier_entry(cx, &name)?, amendment)?,
            None if amendment == Amendment::default() => {}
            None => drop(writer.amend(&item, &amendment)?),
        }
    } else {
        let explained = note.is_none() || args.verdict.is_some();
        ensure!(
            !changes_the_file && explained,
            "`status`, `note` and `repeat_of` are for entries; a {} takes a `verdict` or `forget`",
            item.kind
        );
    }
    if let Some(verdict) = args.verdict {
        // A copy in long-term memory says what its entry says, so the verdict is on that.
        let judged =
            item.origin.filter(|_| item.workspace == cx.ws.id && !long_term::is_approved(&item)).unwrap_or(item.key);
        Item::by_key(cx.db, judged)?.record_verdict(cx.db, verdict == Verdict::Helped)?;
        if let Err(error) = writer.publish_verdicts(&Item::by_key(cx.db, judged)?) {
            warnings.push(format!("the verdict counts here, but is not in the file: {error:#}"));
        }
        long_term::follow(cx, &[judged])?;
    }
    drop(writer);
    crate::change::follow::lessons(cx, door)?;
    let mut item = Item::by_key(cx.db, item.key)?;
    if item.is_suspect() {
        item.content = Content { status: item.content.status, ..Content::default() };
    }
    Ok(Updated { item, warnings })
}

fn link_as_repeat(cx: Cx, writer: &Writer, item: &Item, earlier: &Item, mut amendment: Amendment) -> Result<()> {
    ensure!(earlier.key != item.key, "`repeat_of` must name another entry");
    let family = recurrence::family(cx, earlier)?;
    if family.iter().all(|member| member.key != item.key) {
        amendment.recurrence_count = Some(recurrence::times_seen(&family).saturating_add(item.content.count()));
    }
    amendment.see_also = Some(earlier.label().to_owned()).filter(|id| !item.content.see_also.contains(id));
    writer.amend(item, &amendment)?;
    recurrence::link(cx, item, earlier)
}
