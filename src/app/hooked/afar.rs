//! Events from a hook on another machine. Their paths mean nothing here, and no transcript will show them again.

use anyhow::Result;
use evolve_hosts::hook::{Answer, Hooked};
use evolve_store::Cx;
use evolve_store::database::Sql;
use evolve_store::memory::mirror;

use super::Arrival;
use crate::app::recall::Recall;
use crate::change::rule::{Rule, Setting};
use crate::observe::record::{self, Batch, Totals};
use crate::observe::{Host, Session, catch_up, learning};

fn is_recorded(cx: Cx, hooked: &Hooked) -> bool {
    !hooked.off_the_record && !cx.store.config().excludes(&cx.ws.root)
}

/// It fails if the event was not recorded, so that the machine sends it again.
pub fn answer(cx: Cx, hooked: &Hooked, batch: &Batch) -> Result<Answer> {
    if !is_recorded(cx, hooked) && !matches!(hooked.moment, evolve_hosts::hook::Moment::BeforeCall(_)) {
        return Ok(Answer::default());
    }
    let arrival = Arrival {
        may_record: true,
        totals: Totals::default(),
        keep_for_later: &|| anyhow::bail!("the event could not be recorded"),
    };
    super::record_and_answer(cx, hooked, batch, arrival, &|error| tracing::warn!("a hook's fault: {error:#}"))
}

pub fn record_late(cx: Cx, events: &[(Hooked, Batch)]) -> Result<()> {
    let Some(earliest) = events.iter().flat_map(|(_, batch)| &batch.events).map(|event| event.at).min() else {
        return Ok(());
    };
    let mut totals = Totals::default();
    cx.db.atomically(|| {
        let mut recorded = events.iter().filter(|(hooked, _)| is_recorded(cx, hooked));
        recorded.try_for_each(|(_, batch)| record::record(cx, batch, &mut totals))?;
        // Later calls may have come before them.
        learning::mark_stale(cx, earliest)
    })?;
    catch_up::infer_signals(cx, &totals)
}

/// The ids of the rules that hold in the event's session.
pub fn applying(cx: Cx, hooked: &Hooked, rules: &[(String, Rule)]) -> Result<Vec<String>> {
    let session = if rules.is_empty() { None } else { Session::find(cx, Some(hooked.host), &hooked.session)? };
    let setting = super::setting_of(hooked, session.as_ref());
    Ok(rules.iter().filter(|(_, rule)| rule.applies_in(setting)).map(|(id, _)| id.clone()).collect())
}

/// What any new context is told, for the machine to keep.
pub fn briefing(cx: Cx, host: Option<Host>) -> Result<String> {
    mirror::refresh_entries(cx)?;
    let mut recall = Recall::new(cx, None, host, true);
    recall.instructions(Vec::new)?;
    recall.standing(Setting { host, ..Setting::default() }, |_, _| false)?;
    recall.brief()?;
    Ok(recall.finish().unwrap_or_default())
}
