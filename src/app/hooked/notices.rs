//! The lines that a hook shows the owner.

use anyhow::Result;
use evolve_base::text;
use evolve_store::Cx;
use evolve_store::database::Sql;
use evolve_store::ids::ItemKey;
use evolve_store::memory::{GLOBAL, Item, language};

use crate::app::recall;
use crate::change::{Proposal, Status};
use crate::chat::{Report, outbox};
use crate::review;

/// Once for each edit that leaves `config.toml` unusable.
pub fn config_notice(cx: Cx) -> Result<Option<String>> {
    let Some(problem) = cx.store.config_problem() else { return Ok(None) };
    let edit = format!("{:?}", cx.store.home.path("config.toml").metadata()?.modified()?);
    let is_news = cx.db.atomically(|| {
        let told = cx.db.setting("config.told")?;
        cx.db.set_setting("config.told", &edit).map(|()| told.as_ref() != Some(&edit))
    })?;
    let (problem, lang) = (recall::inline(&problem, 500), language(cx)?);
    Ok(is_news.then(|| {
        lang.pick(
            format!("evolve: {problem}. Hooks go on with the last good settings; its server and commands wait for the correction."),
            format!("evolve：{problem}。钩子继续使用上一份可用的设置；服务和命令要等改正后才能运行。"),
        )
    }))
}

fn untold(cx: Cx) -> String {
    format!("untold.{}.", cx.ws.id)
}

/// Has the next hook tell the owner that an instruction stands.
pub fn announce(cx: Cx, instruction: &Item) -> Result<()> {
    cx.db.set_setting(&format!("{}{}", untold(cx), instruction.key), "")
}

/// One line for each instruction that the owner has not been told of. Where the host cannot `show` it, their chat does.
pub fn new_instructions(cx: Cx, show: bool) -> Result<Option<String>> {
    let mut lines = Vec::new();
    let keys = cx.db.settings_under(&untold(cx))?;
    for key in keys.iter().filter_map(|(key, _)| key.parse().ok().map(ItemKey)) {
        let Some(item) = Item::find(cx.db, key)?.filter(Item::is_an_instruction) else { continue };
        let (lang, id, text) = (language(cx)?, &item.reference, recall::inline(&item.content.summary, 400));
        let reach =
            if item.workspace == GLOBAL { lang.pick(" in every workspace", "（所有工作区）") } else { "" };
        let mut replaced = Vec::new();
        for old in &item.content.see_also {
            replaced.extend(
                Item::named(cx, old)?.iter().map(|old| format!("“{}”", recall::inline(&old.content.summary, 120))),
            );
        }
        let replaced = text::non_empty(&replaced.join(", "));
        let replaced =
            replaced.map(|ids| lang.pick(format!(", in place of {ids}"), format!("，取代 {ids}"))).unwrap_or_default();
        lines.push(lang.pick(
            format!("evolve keeps your instruction{reach}{replaced}: “{text}” To undo: evolve update {id} --forget"),
            format!("evolve 已记下你的指令{reach}{replaced}：“{text}” 撤销：evolve update {id} --forget"),
        ));
    }
    if !keys.is_empty() {
        cx.db.remove_settings(&untold(cx))?;
    }
    let Some(notice) = text::non_empty(&lines.join("\n")) else { return Ok(None) };
    if show || cx.ws.chats.is_empty() {
        return Ok(Some(notice));
    }
    outbox::enqueue(cx.db, cx.now(), &cx.ws.chats, &[Report::titled(&notice)]).map(|_| None)
}

/// For an owner with no chat: one line in the day's first session.
pub fn days_notice(cx: Cx) -> Result<Option<String>> {
    let key = format!("notice.{}", cx.ws.id);
    let last: Option<evolve_base::clock::Time> = cx.db.setting(&key)?.and_then(|time| time.parse().ok());
    if !cx.ws.chats.is_empty() || last.is_some_and(|last| cx.ws.day_of(last) == cx.today()) {
        return Ok(None);
    }
    cx.db.set_setting(&key, &cx.now().to_rfc3339())?;
    let (lang, proposals) = (language(cx)?, Proposal::all(cx)?);
    let count = |wanted: &dyn Fn(&Proposal) -> bool| {
        Some(proposals.iter().filter(|proposal| wanted(proposal)).count()).filter(|count| *count > 0)
    };
    // What has waited since the last notice is named again only after a week.
    let reminded_key = format!("notice.reminded.{}", cx.ws.id);
    let reminded: Option<chrono::NaiveDate> = cx.db.setting(&reminded_key)?.and_then(|day| day.parse().ok());
    let is_due = reminded.is_none_or(|day| (cx.today() - day).num_days() >= 7)
        || proposals.iter().any(|proposal| proposal.needs_the_owner() && Some(proposal.changed) > last);
    let waiting = count(&Proposal::needs_the_owner).filter(|_| is_due);
    if waiting.is_some() {
        cx.db.set_setting(&reminded_key, &cx.today().to_string())?;
    }
    let just = |status: Status| count(&|proposal| proposal.status == status && Some(proposal.changed) > last);
    let parts = [
        review::latest_with_news(cx)?
            .filter(|day| last.is_none_or(|last| *day >= cx.ws.day_of(last)))
            .map(|day| lang.pick(format!("the review of {day} is ready"), format!("{day} 的复盘已生成"))),
        waiting.map(|n| lang.pick(format!("proposals waiting: {n}"), format!("{n} 个提案等待决定"))),
        just(Status::Reverted).map(|n| lang.pick(format!("changes reverted: {n}"), format!("{n} 个改动已撤销"))),
        just(Status::Kept).map(|n| lang.pick(format!("changes kept: {n}"), format!("{n} 个改动已保留"))),
    ];
    let parts: Vec<String> = parts.into_iter().flatten().collect();
    Ok((!parts.is_empty()).then(|| format!("evolve: {} (evolve review, evolve status)", parts.join("; "))))
}
