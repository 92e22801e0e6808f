//! `update_learning`: rewords, closes, annotates, judges, links or forgets an item.

use anyhow::{Context, Result, bail, ensure};
use evolve_base::choice::choice;
use evolve_store::Cx;
use evolve_store::ledger::Door;
use evolve_store::limits::{self, LINE, NAME, TEXT};
use evolve_store::memory::entry::{Amendment, Writer};
use evolve_store::memory::{Content, GLOBAL, Item, Kind, State, instruction, language, long_term, recurrence};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::known::Subject;
use super::log::earlier_entry;
use super::{Operation, naming};
use crate::observe::learning::entries;
use crate::upkeep::forget;
use evolve_base::text;

choice!(Verdict { Helped = "helped", Wrong = "wrong" });

#[derive(Debug, Clone, Default, Deserialize, JsonSchema, clap::Args)]
pub struct Args {
    /// An id or a ref
    pub id: String,
    /// Replaces its summary
    #[arg(long, allow_hyphen_values = true)]
    pub summary: Option<String>,
    /// Replaces what it says to do
    #[arg(long, allow_hyphen_values = true)]
    pub suggested_action: Option<String>,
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

impl Args {
    /// Whether it asks for more than forgetting.
    pub fn amends(&self) -> bool {
        [&self.summary, &self.suggested_action, &self.status, &self.note, &self.repeat_of]
            .iter()
            .any(|given| given.is_some())
            || self.verdict.is_some()
    }
}

pub fn update(op: Operation, args: Args) -> Result<Updated> {
    let id = limits::required("id", &args.id, NAME)?;
    naming::at_its_place(op, &id, |op, id| update_here(op, id, args))
}

fn update_here(Operation { cx, door, reach, .. }: Operation, id: &str, args: Args) -> Result<Updated> {
    let summary = args.summary.as_deref().map(|text| limits::required("summary", text, LINE)).transpose()?;
    let summary = summary.as_deref().map(text::one_line);
    // An empty one takes the fix out.
    let action = args
        .suggested_action
        .as_deref()
        .map(|text| limits::optional("suggested_action", Some(text), TEXT))
        .transpose()?;
    let action = action.map(|action| action.unwrap_or_default().replace("\r\n", "\n"));
    let status = limits::name("status", args.status.as_deref())?.map(|status| status.to_lowercase());
    let state = status
        .as_deref()
        .map(|status| {
            State::of(status).context("`status` must be pending, in_progress, resolved, wont_fix or promoted")
        })
        .transpose()?;
    let note = limits::optional("note", args.note.as_deref(), LINE)?;
    let repeat_of = limits::name("repeat_of", args.repeat_of.as_deref())?;
    let is_reworded_by_the_owner = door != Door::Mcp && (summary.is_some() || action.is_some());
    let changes_the_file = status.is_some() || repeat_of.is_some() || action.is_some();
    ensure!(
        changes_the_file || summary.is_some() || note.is_some() || args.verdict.is_some() || args.forget,
        "give at least one of `summary`, `suggested_action`, `status`, `note`, `verdict`, `repeat_of` and `forget`"
    );

    let (writer, mut warnings) = (Writer::open(cx)?, Vec::new());
    let item = match Subject::named(cx, "id", id)? {
        Subject::Item(item) => *item,
        Subject::Lesson(card) => {
            ensure!(
                !args.forget,
                "`forget` is for long-term memories; the owner forgets a lesson with `evolve update {id} --forget`"
            );
            ensure!(card.entry.is_none(), "the entry of {id} was deleted from its file; `evolve recover` puts it back");
            entries::write(cx, &writer, &card, language(cx)?)?
        }
    };
    if item.workspace == GLOBAL {
        reach.check_global()?;
    }
    let takes_it_back =
        args.verdict == Some(Verdict::Wrong) || ((args.forget || summary.is_some()) && door == Door::Mcp);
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
        let has_the_owners_fix = action.is_some() && door != Door::Mcp;
        let amendment = Amendment { summary, action, status, resolved, note, ..Amendment::default() };
        match repeat_of {
            Some(name) => link_as_repeat(cx, &writer, &item, &earlier_entry(cx, &name)?, amendment)?,
            None if amendment == Amendment::default() => {}
            None => drop(writer.amend(&item, &amendment)?),
        }
        if has_the_owners_fix {
            Item::by_key(cx.db, item.key)?.accept_fix(cx.db)?;
        }
    } else {
        let explained = note.is_none() || args.verdict.is_some();
        ensure!(
            !changes_the_file && explained,
            "`status`, `note`, `suggested_action` and `repeat_of` are for entries, and this is a {}",
            item.kind
        );
        summary.iter().try_for_each(|summary| reword(cx, door, &item, summary))?;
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
    is_reworded_by_the_owner.then(|| item.note_the_owners_words(cx.db)).transpose()?;
    if item.is_suspect() {
        item.content = Content { status: item.content.status, ..Content::default() };
    }
    Ok(Updated { item, warnings })
}

fn reword(cx: Cx, door: Door, item: &Item, text: &str) -> Result<()> {
    let id = item.label();
    ensure!(item.kind == Kind::Memory, "{id} is a note; edit it in {}", item.file.as_deref().unwrap_or_default());
    ensure!(item.present, "{id} has been superseded or forgotten");
    if let Some(origin) = item.origin.filter(|_| !long_term::is_approved(item)) {
        bail!("{id} is a copy of {}, and follows it; reword that", Item::by_key(cx.db, origin)?.label());
    }
    ensure!(
        item.origin.is_none() || door != Door::Mcp,
        "the owner has approved the words of {id}, and only they change them"
    );
    if item.is_an_instruction() {
        limits::check("summary", text, instruction::LONGEST)?;
    }
    long_term::reword(cx, item, text)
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
