//! What a day has brought for the owner's instructions: which were said again, which are new, and which might be.

use anyhow::Result;
use chrono::NaiveDate;
use evolve_store::Cx;
use evolve_store::config::Language;
use evolve_store::memory::instruction;
use schemars::JsonSchema;
use serde::Serialize;

use super::wording::phrase;
use crate::change::sayings::{self, Candidate};
use crate::observe::sayings::Saying;

pub struct Instructions {
    pub repeated: Vec<Repeated>,
    /// The id and the text of each that began to stand.
    new: Vec<(String, String)>,
    candidates: Vec<Candidate>,
}

/// A standing instruction that the owner has had to say again.
#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct Repeated {
    pub id: String,
    pub text: String,
    pub times: usize,
    /// A rule that enforces it has been proposed.
    pub has_a_rule: bool,
}

impl Instructions {
    pub fn on(cx: Cx, date: NaiveDate) -> Result<Self> {
        let (said, standing) = (Saying::repeats(cx, &cx.ws.span_of(date))?, instruction::standing(cx)?);
        let (mut repeated, mut new) = (Vec::new(), Vec::new());
        for known in standing {
            let (id, text) = (known.item.reference.clone(), known.text().to_owned());
            new.extend((known.item.content.day() == Some(date)).then(|| (id.clone(), text.clone())));
            let times =
                Saying::times(&Vec::from_iter(said.iter().filter(|saying| saying.repeats == Some(known.item.key))));
            if times > 0 {
                repeated.push(Repeated { has_a_rule: sayings::has_a_rule(cx, &id)?, id, text, times });
            }
        }
        repeated.sort_by_key(|repeated| std::cmp::Reverse(repeated.times));
        let mut candidates = sayings::waiting(cx)?;
        candidates.retain(|candidate| candidate.is_new_today && date == cx.today());
        Ok(Self { repeated, new, candidates })
    }

    pub fn new_points(&self, lang: Language) -> Vec<String> {
        let lead = lang.pick("Your instruction: ", "你的指令：");
        self.new.iter().map(|(id, text)| format!("{lead}{} ({id})", phrase(text, 160))).collect()
    }

    pub fn candidate_points(&self, lang: Language) -> Vec<String> {
        let point = |Candidate { proposal, text, times, .. }: &Candidate| {
            let said = format!("{times}× “{}”", phrase(text, 140));
            format!("{}{said}\nevolve approve {proposal}", lang.pick("A rule? You said ", "设为规则？你说过 "))
        };
        self.candidates.iter().map(point).collect()
    }
}

impl Repeated {
    pub fn describe(&self, lang: Language) -> String {
        let Self { id, text, times, has_a_rule } = self;
        let check = match has_a_rule {
            true => "",
            false => lang.pick(
                "\nNo rule checks it yet. The agent is asked to propose one.",
                "\n还没有规则检查它，已请智能体提出一条。",
            ),
        };
        let text = phrase(text, 160);
        lang.pick(
            format!("You had to repeat an instruction {times}×: {text} ({id}){check}"),
            format!("你不得不把一条指令重复了 {times} 次：{text}（{id}）{check}"),
        )
    }
}
