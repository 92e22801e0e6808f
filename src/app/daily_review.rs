//! `daily_review`: the review on request, and its delivery if that is asked for.

use anyhow::{Result, ensure};
use chrono::NaiveDate;
use evolve_base::text;
use evolve_store::Cx;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Operation, parse_day};
use crate::chat::Report;
use crate::chat::outbox::{self, Delivery, DeliveryStatus};
use crate::observe::analysis::Analysis;
use crate::observe::record::Totals;
use crate::review::{self, Figures, Finding};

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
    #[serde(flatten)]
    pub figures: Figures,
    pub analysis: Analysis,
    pub findings: Vec<Finding>,
    /// Notes that read like lessons but were never logged.
    pub unlogged: Vec<Note>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next: Option<&'static str>,
    pub delivery: Delivery,
    pub warnings: Vec<String>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Note {
    pub text: String,
    pub file: Option<String>,
    pub line: Option<u32>,
}

pub fn review(Operation { cx, .. }: Operation, args: Args) -> Result<Reviewed> {
    let date = args.date.map_or(Ok(cx.today()), |date| parse_day(cx, "date", &date))?;
    ensure!(date <= cx.today(), "`date` is in the future; today is {} in this workspace", cx.today());
    let mut read = Totals::default();
    if let Err(error) = super::ingest::catch_up(cx, &mut read) {
        read.problems.push(format!("{error:#}"));
    }
    let review = review::run(cx, date)?;
    let notes = review::unlogged(cx, &review.day.notes)?;
    let note = |note: &&evolve_store::memory::Item| Note {
        text: text::clip(&note.content.summary, 600),
        file: note.file.clone(),
        line: note.line,
    };
    Ok(Reviewed {
        date,
        workspace: cx.ws.name.clone(),
        text: review.report.to_text(),
        unlogged: notes.iter().take(20).map(note).collect(),
        next: (!notes.is_empty())
            .then_some("Log each note under `unlogged` that is a real lesson with self_improvement_log."),
        delivery: if args.send {
            send(cx, &review.digest)?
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
