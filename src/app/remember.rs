//! `remember`: a note for today's file, a long-term memory, or a standing instruction.

use anyhow::{Result, ensure};
use evolve_base::choice::choice;
use evolve_base::text;
use evolve_learn::owner::{self, Addition};
use evolve_store::Cx;
use evolve_store::limits::{self, TEXT};
use evolve_store::memory::instruction::{self, Word};
use evolve_store::memory::long_term::{self, Memory};
use evolve_store::memory::{Item, daily};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Operation, hooked};
use crate::change::sayings;
use crate::observe::{self, sayings::Quoted};

choice!(MemoryKind { Note = "note", Fact = "fact", Preference = "preference", Decision = "decision", Procedure = "procedure" });
choice!(MemoryScope { Workspace = "workspace", Global = "global" });

#[derive(Debug, Deserialize, JsonSchema, clap::Args)]
pub struct Args {
    #[arg(allow_hyphen_values = true)]
    pub text: String,
    /// A note (the default) goes to today's file, the rest to long-term memory
    #[arg(long, ignore_case = true)]
    pub kind: Option<MemoryKind>,
    #[schemars(range(min = 0, max = 1))]
    #[arg(long)]
    pub importance: Option<f64>,
    #[arg(long, ignore_case = true)]
    pub scope: Option<MemoryScope>,
    /// Id of the memory that this replaces
    #[arg(long)]
    pub supersedes: Option<String>,
    /// For a rule that the user has stated: their exact words
    #[arg(long, allow_hyphen_values = true)]
    pub quote: Option<String>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Remembered {
    pub id: String,
    pub kind: MemoryKind,
    pub file: Option<String>,
    /// It is the owner's word, and later sessions are told.
    pub standing: bool,
    /// The instructions that it has replaced.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schemars(default)]
    pub replaced: Vec<String>,
    /// What came of the quote, and what to do about it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next: Option<String>,
}

impl Remembered {
    fn of(item: Item, kind: MemoryKind) -> Self {
        let (id, standing) = (item.label().to_owned(), item.is_an_instruction());
        Self { id, kind, file: item.file, standing, replaced: Vec::new(), next: None }
    }
}

pub fn remember(op: Operation, args: Args) -> Result<Remembered> {
    let Operation { cx, reach, .. } = op;
    let text = limits::required("text", &args.text, TEXT)?;
    let importance = limits::within("importance", args.importance.unwrap_or(0.5), 0.0, 1.0)?;
    let superseded = limits::name("supersedes", args.supersedes.as_deref())?
        .map(|name| Item::only(cx, "supersedes", &name))
        .transpose()?;
    let global = args
        .scope
        .map_or(superseded.as_ref().is_some_and(|old| old.workspace != cx.ws.id), |scope| scope == MemoryScope::Global);
    if global || superseded.as_ref().is_some_and(|old| old.workspace != cx.ws.id) {
        reach.check_global()?;
    }
    if let Some(quote) = limits::optional("quote", args.quote.as_deref(), TEXT)? {
        let memory = Memory { text: &text, kind: MemoryKind::Preference.as_str(), importance, global };
        return on_the_owners_word(op, &memory, &quote, superseded.as_ref());
    }
    ensure!(
        !superseded.as_ref().is_some_and(Item::is_an_instruction),
        "`supersedes` names an instruction of the owner's, which only their own words replace; give them as `quote`"
    );
    // Only a long-term memory can be global or replace another, so either implies one.
    let long_term = global || superseded.is_some();
    let inherited = superseded.as_ref().and_then(|old| MemoryKind::parse(old.content.category.as_deref()?));
    let kind = args.kind.or(inherited).unwrap_or(if long_term { MemoryKind::Fact } else { MemoryKind::Note });
    let item = if kind == MemoryKind::Note {
        ensure!(
            !long_term,
            "`kind` must be fact, preference, decision or procedure with `supersedes` or a global `scope`"
        );
        daily::add_note(cx, &text)?
    } else {
        long_term::remember(cx, &Memory { text: &text, kind: kind.as_str(), importance, global }, superseded.as_ref())?
    };
    Ok(Remembered::of(item, kind))
}

fn on_the_owners_word(op: Operation, memory: &Memory, quote: &str, superseded: Option<&Item>) -> Result<Remembered> {
    let (cx, wording) = (op.cx, text::one_line(memory.text));
    let why_not = match observe::sayings::find_quote(cx, quote)? {
        Some(typed) => {
            // A translation that cannot be checked gives way to the owner's own sentence.
            let is_unchecked = owner::addition(&wording, &typed.said, &typed.message) == Some(Addition::Translation);
            let word = Word {
                text: if is_unchecked { typed.said.clone() } else { wording },
                quote: typed.said.clone(),
                said: typed.at,
            };
            let checked = sayings::check_wording(&word.text, &typed.said, &typed.message);
            match checked.and_then(|()| instruction::check_replacing(cx, &word, superseded)) {
                Ok(()) => return stand(cx, &word, &typed, memory.global, superseded),
                Err(error) => format!("It does not stand: {error}."),
            }
        }
        None => match sayings::quoted(cx, quote)?.map(|candidate| sayings::reword(cx, op.door, &candidate, &wording)) {
            Some(Ok(proposal)) => format!("It waits for the owner's approval as {proposal}."),
            Some(Err(error)) => format!("It does not stand: {error}."),
            None => {
                "It does not stand: the quote is not in what the owner has typed here within a day, pasted text aside."
                    .into()
            }
        },
    };
    let kept = Remembered::of(instruction::keep_as_hearsay(cx, memory)?, MemoryKind::Preference);
    Ok(Remembered { next: (!kept.standing).then_some(why_not), ..kept })
}

fn stand(cx: Cx, word: &Word, typed: &Quoted, global: bool, superseded: Option<&Item>) -> Result<Remembered> {
    let (item, is_new) = instruction::stand(cx, word, global, superseded)?;
    if !is_new {
        let mut next = None;
        if instruction::standing(cx)?.iter().any(|known| known.item.key == item.key && known.said() < word.said) {
            typed.note_repeat(cx.db, item.key)?;
            let advice = "The owner has had to repeat this. If a check on calls can enforce it, call propose_rule with its id as evidence.";
            next = (!sayings::has_a_rule(cx, &item.reference)?).then(|| advice.to_owned());
        }
        return Ok(Remembered { next, ..Remembered::of(item, MemoryKind::Preference) });
    }
    hooked::announce(cx, &item)?;
    let all = instruction::standing(cx)?;
    let alike = all.first().into_iter().flat_map(|new| all[1..].iter().filter(|old| old.gist.touches(&new.gist)));
    let alike: Vec<String> = alike.take(3).map(|old| format!("[{}] {}", old.item.reference, old.text())).collect();
    let next = format!("These still stand. If it replaces one, call again with `supersedes`: {}", alike.join(" "));
    let replaced = item.content.see_also.clone();
    Ok(Remembered {
        replaced,
        next: (!alike.is_empty()).then_some(next),
        ..Remembered::of(item, MemoryKind::Preference)
    })
}
