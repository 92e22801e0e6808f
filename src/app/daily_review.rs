//! `daily_review`: the review on request, and its delivery if that is asked for.

use anyhow::{Result, ensure};
use chrono::NaiveDate;
use evolve_base::text;
use evolve_store::Cx;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Operation, parse_day};
use crate::change::sayings::{self, Candidate, Looking};
use crate::chat::Report;
use crate::chat::outbox::{self, Delivery, DeliveryStatus};
use crate::observe::analysis::Analysis;
use crate::observe::record::Totals;
use crate::review::{self, Figures, Finding, Repeated};

#[derive(Debug, Clone, Default, Deserialize, JsonSchema, clap::Args)]
pub struct Args {
    /// YYYY-MM-DD; default today
    #[arg(long)]
    pub date: Option<String>,
    /// Also send it to the owner's chat now
    #[serde(default)]
    #[arg(long)]
    pub send: bool,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Reviewed {
    pub date: NaiveDate,
    pub workspace: String,
    pub text: String,
    /// As a chat gets it.
    #[serde(skip)]
    pub digest: String,
    #[serde(flatten)]
    pub figures: Figures,
    pub analysis: Analysis,
    pub findings: Vec<Finding>,
    /// Notes that read like lessons but were never logged.
    pub unlogged: Vec<Note>,
    /// Things that the owner has said, and that may be rules.
    pub candidates: Vec<Candidate>,
    pub repeated_instructions: Vec<Repeated>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next: Option<String>,
    pub delivery: Delivery,
    pub warnings: Vec<String>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Note {
    pub text: String,
    pub file: Option<String>,
    pub line: Option<u32>,
}

pub fn review(Operation { cx, door, models, .. }: Operation, args: Args) -> Result<Reviewed> {
    let date = args.date.map_or(Ok(cx.today()), |date| parse_day(cx, "date", &date))?;
    ensure!(date <= cx.today(), "`date` is in the future; today is {} in this workspace", cx.today());
    let mut read = Totals::default();
    if let Err(error) =
        super::ingest::catch_up(cx, &mut read).and_then(|()| sayings::find(cx, door, models, Looking::Unasked))
    {
        read.problems.push(format!("{error:#}"));
    }
    let review = review::run(cx, date)?;
    let notes = review::unlogged(cx, &review.day.notes)?;
    let note = |note: &&evolve_store::memory::Item| Note {
        text: text::clip(&note.content.summary, 600),
        file: note.file.clone(),
        line: note.line,
    };
    let (text, candidates, repeated) =
        (review.in_full(cx)?.to_text(), sayings::waiting(cx)?, review.day.instructions.repeated.clone());
    let steps = [
        (
            repeated.iter().any(|instruction| !instruction.has_a_rule),
            "For each of `repeated_instructions` that a check on calls can enforce, call propose_rule with its id as evidence.",
        ),
        (!notes.is_empty(), "Log each note under `unlogged` that is a real lesson with self_improvement_log."),
        (
            candidates.iter().any(|candidate| candidate.text == candidate.quote),
            "Word each of `candidates` that states a lasting rule: call remember with the rule as `text`, and its `quote`.",
        ),
    ];
    let steps: Vec<&str> = steps.into_iter().filter_map(|(is_due, step)| is_due.then_some(step)).collect();
    let digest = review::digest::on_request(cx, &review)?;
    Ok(Reviewed {
        date,
        workspace: cx.ws.name.clone(),
        text,
        digest: digest.to_text(),
        unlogged: notes.iter().take(20).map(note).collect(),
        candidates,
        repeated_instructions: repeated,
        next: text::non_empty(&steps.join(" ")),
        delivery: if args.send {
            send(cx, &digest)?
        } else {
            Delivery::without_message(DeliveryStatus::NotRequested, None)
        },
        figures: review.figures,
        analysis: review.day.analysis,
        findings: review.findings,
        warnings: [read.problems, review.warnings].concat(),
    })
}

fn send(cx: Cx, report: &Report) -> Result<Delivery> {
    if cx.ws.chats.is_empty() {
        return Ok(Delivery::without_message(
            DeliveryStatus::NotConfigured,
            Some("set `token` and `chat_id` under [telegram] in config.toml, or a bot under [feishu]"),
        ));
    }
    let parts = outbox::enqueue(cx.db, cx.now(), &cx.ws.chats, std::slice::from_ref(report))?;
    outbox::flush(cx.store)?;
    outbox::delivery(cx.db, &parts)
}
