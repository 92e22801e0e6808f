//! The lines that a hook shows the owner.

use anyhow::Result;
use evolve_store::Cx;
use evolve_store::database::Sql;
use evolve_store::memory::language;

use crate::app::recall;
use crate::change::{Proposal, Status};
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
    let just = |status: Status| count(&|proposal| proposal.status == status && Some(proposal.changed) > last);
    let parts = [
        review::latest_with_news(cx)?
            .filter(|day| last.is_none_or(|last| *day >= cx.ws.day_of(last)))
            .map(|day| lang.pick(format!("the review of {day} is ready"), format!("{day} 的复盘已生成"))),
        count(&Proposal::needs_the_owner)
            .map(|n| lang.pick(format!("proposals waiting: {n}"), format!("{n} 个提案等待决定"))),
        just(Status::Reverted).map(|n| lang.pick(format!("changes reverted: {n}"), format!("{n} 个改动已撤销"))),
        just(Status::Kept).map(|n| lang.pick(format!("changes kept: {n}"), format!("{n} 个改动已保留"))),
    ];
    let parts: Vec<String> = parts.into_iter().flatten().collect();
    Ok((!parts.is_empty()).then(|| format!("evolve: {} (evolve review, evolve status)", parts.join("; "))))
}
