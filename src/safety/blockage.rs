//! What keeps evolve from doing its work, each with the way out.

use anyhow::Result;
use evolve_store::Cx;
use evolve_store::config::Language;
use serde::Serialize;

use crate::audit::passport;
use crate::chat::outbox;

#[derive(Debug, Clone, Serialize)]
pub struct Blockage {
    pub what: String,
    pub way_out: String,
    pub is_lifted_by_resume: bool,
}

/// Those that stop changes.
pub fn stoppages(cx: Cx, lang: Language) -> Result<Vec<Blockage>> {
    let status = super::status(cx.store, cx.db)?;
    let switch = status
        .stops_something()
        .then(|| (status.describe(lang), lang.pick("`evolve resume` lifts that.", "运行 `evolve resume` 可解除。")));
    let ledger = passport::problem(cx)?.map(|problem| {
        (
            lang.pick(format!("No change is made while {problem}"), format!("账本有问题，暂不做任何改动：{problem}")),
            lang.pick(
                "`evolve verify` says more, and `evolve resume` goes on from here.",
                "`evolve verify` 可查看详情，`evolve resume` 从当前状态继续。",
            ),
        )
    });
    let blockage =
        |(what, way_out): (String, &str)| Blockage { what, way_out: way_out.to_owned(), is_lifted_by_resume: true };
    Ok(switch.into_iter().chain(ledger).map(blockage).collect())
}

/// Also a chat that takes no messages.
pub fn blockages(cx: Cx, lang: Language) -> Result<Vec<Blockage>> {
    let outbox::Backlog { waiting, last_error, .. } = outbox::backlog(cx.db)?;
    let chat = last_error.map(|error| Blockage {
        what: lang.pick(format!("{} cannot be sent: {error}", lang.count(waiting as usize, "message", "")), format!("{waiting} 条消息发不出去：{error}")),
        way_out: lang
            .pick(
                "Check the chat's `token` and `chat_id` in `config.toml`, and try them with `evolve doctor`. What waits is then sent within the hour.",
                "请检查 `config.toml` 中的 `token` 和 `chat_id`，并用 `evolve doctor` 验证。之后一小时内会自动补发。",
            )
            .to_owned(),
        is_lifted_by_resume: false,
    });
    Ok(stoppages(cx, lang)?.into_iter().chain(chat).collect())
}

impl std::fmt::Display for Blockage {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "{}\n{}", self.what, self.way_out)
    }
}
