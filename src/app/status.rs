//! `evolution_status`: how each skill is doing, and what is waiting.

use anyhow::Result;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Call;
use crate::change::{Proposal, Summary};
use crate::chat::outbox;
use crate::limits;
use crate::memory::signals::{self, CLUSTER_DAYS, CLUSTER_SIZE, Cluster};

#[derive(Debug, Clone, Default, Deserialize, JsonSchema, clap::Args)]
pub struct Args {
    /// One skill, with what is needed to draft a patch for it
    #[arg(long)]
    pub skill: Option<String>,
    /// The period for pass rates; default 30
    #[schemars(range(min = 1, max = 3650))]
    #[arg(long)]
    pub days: Option<u32>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Overview {
    pub workspace: String,
    pub failure_patterns: Vec<Cluster>,
    pub proposals: Vec<Summary>,
    pub outbox: outbox::Backlog,
}

pub fn status(Call { cx, .. }: Call, args: Args) -> Result<Overview> {
    limits::within("days", args.days.unwrap_or(30), 1, 3_650)?;
    Ok(Overview {
        workspace: cx.ws.name.clone(),
        failure_patterns: signals::clusters(&signals::in_last_days(cx, CLUSTER_DAYS)?, CLUSTER_SIZE),
        proposals: Proposal::all(cx)?.iter().map(Proposal::summary).collect(),
        outbox: outbox::backlog(cx.db)?,
    })
}
