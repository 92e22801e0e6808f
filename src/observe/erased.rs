//! Keeps what was erased from being recorded again.

use std::borrow::Cow;

use anyhow::Result;
use evolve_store::Cx;
use evolve_store::erased::traces::{self, Screen};

use super::{Event, What};

/// The session's events without what was erased. `None` if that was all of them.
pub fn kept_out<'a>(cx: Cx, session: &str, events: &'a [Event]) -> Result<Option<Cow<'a, [Event]>>> {
    let Some(Screen { texts, items, until }) = traces::screen(cx, session, events.first().map(|event| event.at))?
    else {
        return Ok(Some(events.into()));
    };
    let clean = |event: &Event| {
        let holds_copies = match &event.what {
            What::Call(call, _) => {
                call.tool.contains("evolve")
                    || evolve_base::text::has_any(&call.target, &["evolve ", ".learnings", "memory/"])
            }
            what => matches!(what, What::Prompt(_) | What::Typed(_)),
        };
        let mut what = serde_json::to_value(&event.what)?;
        // A bare word is the name of an event that has no text.
        let is_changed =
            what.is_object() && (texts.value("", &mut what) | (holds_copies && items.value("", &mut what)));
        Ok(if is_changed { Event { at: event.at, what: serde_json::from_value(what)? } } else { event.clone() })
    };
    let kept = events.iter().filter(|event| Some(event.at) > until).map(clean).collect::<Result<Vec<_>>>()?;
    Ok((!kept.is_empty() || events.is_empty()).then(|| kept.into()))
}
