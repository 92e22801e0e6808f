//! `evolve briefing`: what an agent would be told now, why, and what evolve knows besides.

use anyhow::Result;
use evolve_base::choice::choice;
use evolve_hosts::hook::{Answer, Objection};
use evolve_learn::{Call, Report, Standing, Trigger};
use evolve_store::Cx;
use evolve_store::config::Language;
use evolve_store::limits::{self, TEXT};
use evolve_store::memory::{Item, Kind, Priority, language};
use evolve_store::workspace::{Naming, Workspace};
use serde::Serialize;

use super::Operation;
use super::hooked::rehearsal::{self, Scene};
use super::known::Subject;
use super::recall::{self, Ground, Recall, Told};
use crate::change::{follow, instructions};
use crate::observe::learning::Card;
use crate::observe::learning::advice::Advice;
use crate::observe::learning::team::Tally;
use crate::observe::{Attempt, Host};

#[derive(Debug, Clone, Default, clap::Args)]
pub struct Args {
    /// Also what this prompt would bring
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    pub prompt: Option<String>,
    /// Also what this shell command would bring
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    pub command: Option<String>,
    /// For an agent on this host [default: the one that last worked here]
    #[arg(long, value_name = "H")]
    pub host: Option<Host>,
}

choice!(When { Start = "start", Prompt = "prompt", BeforeCommand = "before_command", AfterCommand = "after_command", Failure = "failure" });

#[derive(Serialize)]
pub struct Briefing {
    pub workspace: String,
    pub host: Host,
    /// `observe.recall_chars`, which holds for each moment.
    pub limit: usize,
    pub moments: Vec<Moment>,
    /// What is known and not among those lines.
    pub others: Vec<Line>,
    /// The share of contexts that get no lessons ahead of time.
    pub holdout: f64,
    #[serde(skip)]
    pub language: Language,
}

#[derive(Serialize)]
pub struct Moment {
    pub when: When,
    /// Exactly what the agent gets, except that a failure brings only one of its lines.
    pub text: String,
    pub chars: usize,
    pub lines: Vec<Line>,
    /// What a rule does to the command.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rule: Option<String>,
}

#[derive(Serialize)]
pub struct Line {
    /// For `evolve show` and `evolve update`.
    pub id: Option<String>,
    pub text: String,
    pub why: String,
    #[serde(skip)]
    pub place: Option<Place>,
}

/// Where a line's source is kept.
#[derive(Clone, PartialEq)]
pub enum Place {
    Known(evolve_store::ids::WorkspaceId, String),
    Proposal(String),
}

pub fn briefing(Operation { cx, models, .. }: Operation, args: Args) -> Result<Briefing> {
    let prompt = limits::optional("--prompt", args.prompt.as_deref(), TEXT)?;
    let command = limits::optional("--command", args.command.as_deref(), TEXT)?;
    let (host, lang) = (args.host.or(instructions::main_host(cx)?).unwrap_or(Host::ALL[0]), language(cx)?);
    let mut scenes = vec![(When::Start, Scene::Start)];
    scenes.extend(prompt.as_deref().map(|prompt| (When::Prompt, Scene::Prompt(prompt))));
    scenes.extend(command.iter().flat_map(|command| {
        [(When::BeforeCommand, Scene::BeforeCommand(command)), (When::AfterCommand, Scene::AfterCommand(command))]
    }));
    let mut played = rehearsal::play(cx, host, &Vec::from_iter(scenes.iter().map(|(_, scene)| *scene)))?;
    if let Some(prompt) = prompt.as_deref().filter(|_| host.can().call_a_tool_from_a_hook) {
        // Its second hook asks the server, which has the model.
        let mut recall = Recall::new(cx, None, Some(host), true);
        recall.for_prompt_by_meaning(models, prompt)?;
        let mut more = recall.into_lines();
        more.retain(|new| played[..2].iter().flat_map(|(_, told)| told).all(|told| told.line != new.line));
        played[1].1.extend(more);
    }
    let mut moments = Vec::new();
    for ((when, _), (answer, told)) in scenes.iter().zip(played) {
        moments.push(Moment::of(cx, lang, *when, &told, rule_in(lang, answer))?);
    }
    if let Some(command) = &command {
        moments.push(Moment::of(cx, lang, When::Failure, &at_its_error(cx, lang, command)?, None)?);
    }
    let mut others = others(cx, lang, host)?;
    others.retain(|other| moments.iter().flat_map(|moment| &moment.lines).all(|told| told.place != other.place));
    let observe = &cx.store.config().observe;
    Ok(Briefing {
        workspace: cx.ws.name.clone(),
        host,
        limit: observe.recall_chars,
        moments,
        others,
        holdout: observe.holdout,
        language: lang,
    })
}

fn rule_in(lang: Language, answer: Answer) -> Option<String> {
    match (answer.objection, answer.rewritten) {
        (Some(Objection::Block(why)), _) => {
            Some(why.replace(crate::observe::MARK.0, "").replace(crate::observe::MARK.1, ""))
        }
        (Some(Objection::Ask(why)), _) => Some(why),
        (None, changed) => {
            Some(format!("{}`{}`", lang.pick("It runs as ", "实际运行的是 "), changed?["command"].as_str()?))
        }
    }
}

/// The lessons about a command, each of which is told when it fails that way.
fn at_its_error(cx: Cx, lang: Language, command: &str) -> Result<Vec<Told>> {
    let Attempt { tool, target, input, .. } = Attempt::new("", "Bash", &serde_json::json!({"command": command}), None);
    let (call, mut told) = (Call::new(&tool, &target, &input, Report::Ok, ""), Vec::new());
    for card in Card::holding(cx)? {
        let lesson = card.lesson(cx.db)?;
        let fits = |trigger: &Trigger| !matches!(trigger, Trigger::Tool(_)) && trigger.is_met_by(&call);
        if lesson.read().is_some_and(|reading| fits(reading.trigger())) {
            let advice = Advice::of_card(cx, &card, lang)?;
            told.extend(advice.map(|advice| Told { line: advice.line.clone(), ground: Ground::Advice(advice.into()) }));
        }
    }
    Ok(told)
}

impl Moment {
    fn of(cx: Cx, lang: Language, when: When, told: &[Told], rule: Option<String>) -> Result<Self> {
        let text = recall::wrap(told).unwrap_or_default();
        let line = |Told { line, ground }: &Told| {
            let plain = |why: &str| Line { id: None, text: line.clone(), why: why.to_owned(), place: None };
            Ok(match ground {
                Ground::Advice(advice) => Line { text: line.clone(), ..explain(cx, lang, advice)? },
                Ground::Proposal(id) => Line {
                    id: Some(id.clone()),
                    place: Some(Place::Proposal(id.clone())),
                    ..plain(lang.pick("You approved it.", "你批准过它。"))
                },
                Ground::OpenWork => {
                    plain(lang.pick("It was left open in the last three days.", "最近三天内没有做完。"))
                }
                Ground::Moment => plain(lang.pick("It answers what was just said or done.", "回应刚才的话或操作。")),
            })
        };
        Ok(Self { when, chars: text.chars().count(), text, lines: told.iter().map(line).collect::<Result<_>>()?, rule })
    }
}

fn explain(cx: Cx, lang: Language, advice: &Advice) -> Result<Line> {
    let card = advice.lesson.map(|id| Card::by_row(cx.db, id)).transpose()?.flatten();
    let item = advice.memory.or(advice.item).map(|key| Item::by_key(cx.db, key)).transpose()?;
    line_for(cx, lang, item.as_ref(), card.as_ref(), advice.text())
}

fn line_for(cx: Cx, lang: Language, item: Option<&Item>, card: Option<&Card>, text: &str) -> Result<Line> {
    let home =
        item.map(|item| item.workspace).or(card.map(|card| card.workspace)).filter(|id| id.0 > 0).unwrap_or(cx.ws.id);
    let ws = Workspace::by_id(cx.store, cx.db, home)?;
    let mut why =
        Vec::from_iter(item.filter(|item| !item.is_observed() || card.is_none()).map(|item| why_an_item(lang, item)));
    if let Some(tally) = item.map(|item| Tally::of(cx.db, item.key)).transpose()?.flatten() {
        let tally = tally.describe(lang);
        why = vec![lang.pick(format!("From your team's hub: {tally}."), format!("来自团队的 hub：{tally}。"))];
    }
    if let Some(card) = card {
        let (times, day, calls) =
            (card.occasions, ws.day_of(card.last_made.at), card.lesson(cx.db)?.cost().calls.round());
        why.push(lang.pick(
            format!(
                "The mistake was made {}, last on {day}, and costs about {}.",
                if times == 1 { "once".to_owned() } else { format!("{times} times") },
                lang.count(calls as usize, "call", "")
            ),
            format!("这个错误犯过 {times} 次，最近一次在 {day}，每次约浪费 {calls} 次调用。"),
        ));
    }
    why.extend(
        (ws.id != cx.ws.id).then(|| lang.pick(format!("It comes from {}.", ws.name), format!("来自 {}。", ws.name))),
    );
    let id = item.map(|item| item.reference.clone()).or(card.map(Card::name)).unwrap_or_default();
    let naming = if ws.id == cx.ws.id { Naming::default() } else { Naming::of(Cx { ws: &ws, ..cx })? };
    Ok(Line {
        id: Some(naming.id(&id)),
        text: text.to_owned(),
        why: why.join(" "),
        place: Some(Place::Known(ws.id, id)),
    })
}

fn why_an_item(lang: Language, item: &Item) -> String {
    let day = item.content.day().map_or(lang.pick("an unknown day", "某天").to_owned(), |day| day.to_string());
    let (times, helped) = (item.content.count(), item.helped + item.worked);
    let lead = match item.kind {
        _ if item.is_an_instruction() => {
            lang.pick(format!("Your instruction of {day}"), format!("你在 {day} 给的指令"))
        }
        Kind::Memory => lang.pick(format!("A memory of {day}"), format!("{day} 的记忆")),
        _ => lang.pick(format!("Logged on {day}"), format!("记录于 {day}")),
    };
    let facts = [
        Some(lead),
        (item.content.rank() >= Priority::High).then(|| lang.pick("of high priority", "高优先级").to_owned()),
        (times > 1).then(|| lang.pick(format!("seen {times} times"), format!("出现 {times} 次"))),
        (helped > 0).then(|| lang.pick(format!("helped {helped}×"), format!("起过 {helped} 次作用"))),
    ];
    facts.into_iter().flatten().collect::<Vec<_>>().join(lang.pick(", ", "，")) + lang.pick(".", "。")
}

/// Every learned lesson and every muted item, each with when it is told.
fn others(cx: Cx, lang: Language, host: Host) -> Result<Vec<Line>> {
    let (mut lines, seen_to) = (Vec::new(), follow::seen_to(cx, host.can().rewrite_a_call)?);
    let muted = lang.pick("It is muted.", "已静音。");
    for card in Card::holding(cx)? {
        let advice = Advice::of_card(cx, &card, lang)?;
        let item = if let Subject::Item(item) = Subject::of_lesson(cx, card.clone())? { Some(*item) } else { None };
        let when = match &advice {
            None if card.is_muted => muted,
            None if card.is_about_another_machine(cx) => {
                lang.pick("It is told only on the machine where it was learned.", "只在学到它的那台机器上告知。")
            }
            None if card.is_a_bypass
                && card.standing == Standing::Confirmed
                && item.as_ref().is_none_or(|item| !item.muted) =>
            {
                lang.pick("It is not told, since it gets around a safeguard.", "它绕过了安全措施，因此不会告知。")
            }
            None => continue,
            Some(advice) if seen_to.contains_key(&advice.stamp) => {
                lang.pick("A change that you approved sees to it.", "你批准的改动已处理它。")
            }
            Some(advice) if advice.is_timely => {
                lang.pick("It comes with a related prompt or call.", "遇到相关提示或调用时告知。")
            }
            Some(_) => lang.pick("It is told only at its error.", "只在出现该错误时告知。"),
        };
        let text = advice.as_ref().map_or_else(|| card.words(lang).line(), |advice| advice.text().to_owned());
        let line = line_for(cx, lang, item.as_ref(), Some(&card), &text)?;
        lines.push(Line { why: format!("{when} {}", line.why), ..line });
    }
    for item in Item::muted(cx)? {
        let line = line_for(cx, lang, Some(&item), None, Advice::as_written(cx, &item, lang).text())?;
        lines.push(Line { why: muted.to_owned(), ..line });
    }
    Ok(lines)
}

impl When {
    pub fn title(self, lang: Language) -> &'static str {
        match self {
            Self::Start => lang.pick("When a session starts", "会话开始时"),
            Self::Prompt => lang.pick("With the prompt", "收到提示时"),
            Self::BeforeCommand => lang.pick("Before the command", "命令运行前"),
            Self::AfterCommand => lang.pick("After the command has worked", "命令成功后"),
            Self::Failure => lang.pick(
                "If it fails as before: the one for that error, unless it was just told",
                "如果像以前那样失败：对应该错误的一条（刚告知过的除外）",
            ),
        }
    }
}

impl Briefing {
    /// `most` of the other lessons are listed, and `more` opens the rest.
    pub fn report(&self, most: usize, more: &str) -> crate::chat::Report {
        let lang = self.language;
        let point = |Line { id, text, why, .. }: &Line| {
            let id = id.iter().filter(|id| !text.starts_with(&format!("[{id}]"))).map(|id| format!("{id}: "));
            format!("{text}\n↳ {}{why}", id.collect::<String>())
        };
        let share = 100.0 * self.holdout;
        let held_out = lang.pick(
            format!("{share:.0}% of contexts are held out, and get no lesson before its error."),
            format!("{share:.0}% 的上下文作为对照，出错前不会得到经验。"),
        );
        let mut report = crate::chat::Report {
            title: format!("{} · {} · {}", lang.pick("Briefing", "简报"), self.workspace, self.host.row().title),
            headline: if share > 0.0 { held_out } else { String::new() },
            ..Default::default()
        };
        for Moment { when, chars, lines, rule, .. } in &self.moments {
            let mut points: Vec<String> = rule.iter().cloned().chain(lines.iter().map(point)).collect();
            let size = lang
                .pick(format!(" ({chars} of {} characters)", self.limit), format!("（{chars} / {} 字符）", self.limit));
            if points.is_empty() && matches!(when, When::Start | When::Prompt | When::BeforeCommand) {
                points.push(lang.pick("Nothing.", "无。").to_owned());
            }
            report.add(
                format!("{}{}", when.title(lang), if *chars > 0 && *when != When::Failure { &size } else { "" }),
                points,
            );
        }
        report.add(
            lang.pick("Also known", "其他已知经验"),
            crate::review::at_most(lang, most, self.others.iter().map(point), more),
        );
        report
    }
}
