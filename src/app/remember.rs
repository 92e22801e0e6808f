//! `remember`: a note for today's file, or a long-term memory.

use anyhow::{Result, ensure};
use evolve_base::choice::choice;
use evolve_store::limits::{self, TEXT};
use evolve_store::memory::long_term::{self, Memory};
use evolve_store::memory::{Item, daily};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Operation;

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
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Remembered {
    pub id: String,
    pub kind: MemoryKind,
    pub file: Option<String>,
}

pub fn remember(Operation { cx, reach, .. }: Operation, args: Args) -> Result<Remembered> {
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
    Ok(Remembered { id: item.label().to_owned(), kind, file: item.file })
}
