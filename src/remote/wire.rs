//! What a hook and the server say to each other, and the server's part in it.

use anyhow::Result;
use chrono::TimeDelta;
use evolve_base::text;
use evolve_hosts::hook::{Answer, Hooked};
use evolve_store::Cx;
use evolve_store::ids::WorkspaceId;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::app::hooked::{self, afar};
use crate::change::rule::Rule;
use crate::change::rule_sets;
use crate::observe::Host;
use crate::observe::record::Batch;

pub const HOOK_PATH: &str = "/hook";

/// Each event is a masked [`Hooked`].
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Request {
    /// What could not be sent in time, oldest first.
    pub(super) late: Vec<Delivery>,
    pub(super) now: Option<Delivery>,
    /// Stands for the rules that the machine has.
    pub(super) rules: String,
    pub(super) wants_a_briefing: bool,
}

#[derive(Serialize, Deserialize)]
pub struct Delivery {
    /// An event may have arrived although its answer did not.
    pub id: String,
    /// Not a time, since the two clocks may differ.
    pub age_ms: u64,
    pub event: Value,
    /// The one that the token led to when it happened. The machine may have another token by now.
    #[serde(default)]
    pub workspace: Option<WorkspaceId>,
}

#[derive(Serialize, Deserialize)]
pub struct Reply {
    pub workspace: String,
    pub workspace_id: WorkspaceId,
    pub answer: Answer,
    /// The rules that hold for this session's host, model and task.
    pub applying: Vec<String>,
    /// Unless the machine has these already.
    pub rules: Option<Vec<(String, Rule)>>,
    pub briefing: Option<String>,
}

pub fn stamp_of(rules: &[(String, Rule)]) -> Result<String> {
    Ok(text::key_of(&[&serde_json::to_string(rules)?]))
}

impl Delivery {
    fn open(self, cx: Cx) -> Result<(Hooked, Batch)> {
        let hooked: Hooked = serde_json::from_value(self.event)?;
        let age = TimeDelta::milliseconds(self.age_ms.min(1 << 40) as i64);
        let batch = Batch { delivery: Some(text::clip(&self.id, 64)), ..hooked::batch_of(&hooked, cx.now() - age) };
        Ok((hooked, batch))
    }
}

pub fn serve(cx: Cx, request: Request) -> Result<Reply> {
    let Request { mut late, now, rules: known, wants_a_briefing } = request;
    late.retain(|event| event.workspace.is_none_or(|meant| meant == cx.ws.id));
    // One that cannot be read would else be sent again for ever.
    let readable =
        |late: Delivery| late.open(cx).inspect_err(|error| tracing::warn!("dropped an event: {error:#}")).ok();
    afar::record_late(cx, &Vec::from_iter(late.into_iter().filter_map(readable)))?;
    let (now, rules) = (now.map(|now| now.open(cx)).transpose()?, rule_sets::matching(cx, |_| true)?);
    let (answer, applying) = match &now {
        Some((hooked, batch)) => (afar::answer(cx, hooked, batch)?, afar::applying(cx, hooked, &rules)?),
        None => Default::default(),
    };
    let host: Option<Host> = now.map(|(hooked, _)| hooked.host);
    Ok(Reply {
        workspace: cx.ws.name.clone(),
        workspace_id: cx.ws.id,
        answer,
        applying,
        briefing: wants_a_briefing.then(|| afar::briefing(cx, host)).transpose()?,
        rules: (stamp_of(&rules)? != known).then_some(rules),
    })
}
