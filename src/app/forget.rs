//! Erases a long-term memory from every place in the home, and names the places that it cannot reach.

use anyhow::Result;
use serde_json::json;

use super::restore::backups_holding;
use crate::change::decide;
use crate::env::Cx;
use crate::ledger::{self, Door};
use crate::memory::{Item, long_term};
use crate::search;

/// Returns a warning for each place that still holds the text.
pub fn forget(cx: Cx, door: Door, memory: &Item) -> Result<Vec<String>> {
    let mut warnings = decide::erase_promotions_of(cx, door, memory)?;
    long_term::forget(cx, memory)?;
    ledger::record(cx, door, "forgotten", memory.label(), json!({}))?;
    search::keyword::purge(cx.db)?;
    if search::tidy_vectors(cx.env).is_err() {
        search::discard_vectors(cx.env)?;
    }
    warnings.extend(
        backups_holding(cx.env, memory)
            .iter()
            .map(|path| format!("the backup {} still holds its text", path.display())),
    );
    Ok(warnings)
}
