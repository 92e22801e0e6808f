//! Finds the rules among what the owner has said, and proposes them as standing instructions.

use std::cmp::Reverse;

use anyhow::{Result, bail, ensure};
use chrono::TimeDelta;
use evolve_base::text;
use evolve_learn::owner::{self, Addition, Gist, Lasting, Nearness};
use evolve_learn::{guard, redact};
use evolve_store::Cx;
use evolve_store::database::Sql;
use evolve_store::ledger::Door;
use evolve_store::memory::instruction::{self, Instruction, Word};
use evolve_store::memory::{language, vetting};
use schemars::JsonSchema;
use serde::Serialize;

use super::{Case, Change, Proposal, Status, lock, propose, reserved};
use crate::observe::sayings::Saying;
use crate::search::{Closeness, Models};

/// How many wait for the owner at once.
const MOST_WAITING: usize = 10;
/// One that nobody has decided on is closed, until it is said again.
const PATIENCE: TimeDelta = TimeDelta::days(14);

/// A saying that waits for the owner to keep or drop it.
#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct Candidate {
    pub proposal: String,
    pub text: String,
    /// The owner's words.
    pub quote: String,
    /// How often they were said, by the time it was proposed.
    pub times: usize,
    #[serde(skip)]
    pub is_new_today: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Looking {
    /// Only what was repeated or clearly said, and since the last look.
    Unasked,
    OnRequest,
}

/// The sayings that mean the same, oldest first, and what has been made of them.
struct Group<'a> {
    sayings: Vec<&'a Saying>,
    proposal: Option<&'a Proposal>,
}

impl Group<'_> {
    /// The most often said first, then the clearest, then the latest.
    fn rank(&self) -> impl Ord + use<> {
        Reverse((Saying::times(&self.sayings), self.lasting(), self.sayings.last().map(|saying| saying.at)))
    }

    fn lasting(&self) -> Option<Lasting> {
        self.sayings.iter().map(|saying| saying.lasting).max()
    }

    /// The wording that stands for all: the usual one, else the clearest, else the shortest.
    fn best(&self) -> Option<&Saying> {
        let times = |saying: &Saying| self.sayings.iter().filter(|other| other.text == saying.text).count();
        self.sayings.iter().copied().max_by_key(|saying| (times(saying), saying.lasting, Reverse(saying.text.len())))
    }

    fn is_worth_asking(&self, looking: Looking, looked_until: i64) -> bool {
        let (times, lasting) = (Saying::times(&self.sayings), self.lasting());
        let is_a_rule = times >= 3 || lasting >= Some(Lasting::Perhaps);
        let is_news = self.sayings.iter().any(|saying| saying.id > looked_until)
            && (times >= 2 || lasting == Some(Lasting::Clearly));
        self.proposal.is_none() && is_a_rule && (looking == Looking::OnRequest || is_news)
    }
}

fn proposals(cx: Cx) -> Result<Vec<Proposal>> {
    Proposal::select(cx.db, "workspace = ? AND status != 'stale' AND draft ->> '$.change.kind' = 'saying'", [cx.ws.id])
}

fn quote_of(proposal: &Proposal) -> &str {
    if let Change::Saying(word) = &proposal.draft.change { &word.quote } else { "" }
}

/// The most often said first.
pub fn waiting(cx: Cx) -> Result<Vec<Candidate>> {
    let candidate = |proposal: Proposal| match (proposal.id(), proposal.status, proposal.draft.change) {
        (id, Status::Pending, Change::Saying(Word { text, quote, .. })) => Some(Candidate {
            proposal: id,
            text,
            quote,
            times: proposal.draft.case.times_said,
            is_new_today: cx.ws.day_of(proposal.created) == cx.today(),
        }),
        _ => None,
    };
    let mut all: Vec<Candidate> = proposals(cx)?.into_iter().filter_map(candidate).collect();
    all.sort_by_key(|candidate| Reverse(candidate.times));
    Ok(all)
}

/// Notes which sayings repeat a standing instruction, and proposes the best of the others.
pub fn find(cx: Cx, door: Door, models: &Models, looking: Looking) -> Result<()> {
    let mark = format!("sayings.looked.{}", cx.ws.id);
    let (looked_until, last) =
        (cx.db.setting(&mark)?.and_then(|id| id.parse().ok()).unwrap_or(0), Saying::last_id(cx)?);
    let is_overdue = |proposal: &Proposal| proposal.status == Status::Pending && cx.now() - proposal.created > PATIENCE;
    if looking == Looking::Unasked && last <= looked_until && !proposals(cx)?.iter().any(is_overdue) {
        return Ok(());
    }
    let mut sayings = Saying::latest(cx)?;
    // What ends in a colon only leads up to something.
    sayings.retain(|saying| !saying.text.ends_with([':', '：']) && Gist::of(&saying.text).says_something());
    let (instructions, earlier) = (instruction::standing(cx)?, proposals(cx)?);
    let Sorted { groups, said_again, standing } = sorted(cx, models, &instructions, &earlier, &sayings);

    let _lock = lock::take(cx)?;
    // Another process may have looked while these were grouped.
    let statuses = |all: &[Proposal]| all.iter().map(|proposal| proposal.status).collect::<Vec<_>>();
    if statuses(&proposals(cx)?) != statuses(&earlier) {
        return Ok(());
    }
    cx.db.atomically(|| {
        said_again
            .iter()
            .try_for_each(|(saying, instruction)| Saying::clone(saying).note_repeat(cx.db, instruction.item.key))?;
        for (proposal, instruction) in &standing {
            close(cx, door, Some(proposal), &format!("it stands as {}", instruction.item.reference))?;
        }
        proposals(cx)?
            .iter()
            .filter(|proposal| is_overdue(proposal))
            .try_for_each(|old| close(cx, door, Some(old), "nobody decided on it"))?;
        let is_waiting =
            |group: &&Group| group.proposal.is_some_and(|own| own.status == Status::Pending && !is_overdue(own));
        let mut best: Vec<&Group> =
            groups.iter().filter(|group| is_waiting(group) || group.is_worth_asking(looking, looked_until)).collect();
        best.sort_by_key(|group| group.rank());
        for (place, group) in best.iter().enumerate() {
            match (place < MOST_WAITING, is_waiting(group)) {
                (true, false) => offer(cx, door, group)?,
                (false, true) => close(cx, door, group.proposal, "others were said more often")?,
                _ => {}
            }
        }
        cx.db.set_setting(&mark, &last.to_string())
    })
}

struct Sorted<'a> {
    /// Of what does not stand.
    groups: Vec<Group<'a>>,
    said_again: Vec<(&'a Saying, &'a Instruction)>,
    /// The waiting proposals that have come to stand in another way.
    standing: Vec<(&'a Proposal, &'a Instruction)>,
}

fn sorted<'a>(
    cx: Cx,
    models: &Models,
    instructions: &'a [Instruction],
    proposals: &'a [Proposal],
    sayings: &'a [Saying],
) -> Sorted<'a> {
    let own = instructions.iter().flat_map(|instruction| [instruction.text(), instruction.quote()]);
    let texts: Vec<&str> =
        own.chain(proposals.iter().map(quote_of)).chain(sayings.iter().map(|saying| saying.text.as_str())).collect();
    let (gists, closeness) =
        (Vec::from_iter(texts.iter().map(|text| Gist::of(text))), Closeness::of(cx.store, models, &texts));
    let (first_proposal, first_saying) = (2 * instructions.len(), 2 * instructions.len() + proposals.len());
    // To tell the owner that they had to repeat something takes more than a likeness.
    let instruction_of = |at: usize| {
        let says_it = |own: &usize| {
            instructions[own / 2].is_said_by(&gists[at])
                || (closeness.between(*own, at) == Nearness::Same && gists[*own].agrees_with(&gists[at]))
        };
        (0..first_proposal).find(says_it).map(|own| &instructions[own / 2])
    };
    let (mut said_again, mut standing, mut others) = (Vec::new(), Vec::new(), Vec::new());
    for at in first_proposal..texts.len() {
        match (instruction_of(at), at.checked_sub(first_saying).map(|at| &sayings[at])) {
            (Some(instruction), Some(saying)) => {
                said_again.extend((saying.at > instruction.said()).then_some((saying, instruction)))
            }
            (Some(instruction), None) if proposals[at - first_proposal].status == Status::Pending => {
                standing.push((&proposals[at - first_proposal], instruction));
            }
            _ => others.push(at),
        }
    }
    let join = |members: Vec<usize>| {
        let (own, said): (Vec<usize>, Vec<usize>) =
            members.iter().map(|member| others[*member]).partition(|at| *at < first_saying);
        Group {
            sayings: said.iter().map(|at| &sayings[at - first_saying]).collect(),
            proposal: own.last().map(|at| &proposals[at - first_proposal]),
        }
    };
    let grouped = owner::group(&Vec::from_iter(others.iter().map(|at| gists[*at].clone())), |a, b| {
        closeness.between(others[a], others[b])
    });
    Sorted { groups: grouped.into_iter().map(join).collect(), said_again, standing }
}

fn close(cx: Cx, door: Door, proposal: Option<&Proposal>, why: &str) -> Result<()> {
    let pending = proposal.filter(|proposal| proposal.status == Status::Pending);
    pending.map_or(Ok(()), |proposal| proposal.clone().advance(cx, door, Status::Stale, Some(why.to_owned())))
}

fn offer(cx: Cx, door: Door, group: &Group) -> Result<()> {
    let Some(best) = group.best() else { return Ok(()) };
    let (lang, times_said) = (language(cx)?, Saying::times(&group.sayings));
    let mut wordings: Vec<&Saying> = vec![best];
    for saying in group.sayings.iter().rev() {
        wordings.extend(wordings.iter().all(|other| other.text != saying.text).then_some(*saying));
    }
    let dated = |saying: &&Saying| format!("\n{} “{}”", cx.ws.day_of(saying.at), text::brief(&saying.text, 240));
    let lead = match times_said {
        1 => lang.pick("You said this once.", "你说过一次。").to_owned(),
        times => lang.pick(format!("You said this {times} times."), format!("你说过 {times} 次。")),
    };
    let case = Case {
        title: text::brief(&best.text, 160),
        rationale: lead + &wordings.iter().take(3).map(dated).collect::<String>(),
        expected_impact: Some(lang.pick("Every later session is told.", "以后的每个会话都会知道。").to_owned()),
        topic: Some(format!("saying {}", best.id)),
        times_said,
        ..Case::default()
    };
    Proposal::insert(
        cx,
        door,
        propose::saying(Word {
            text: best.text.clone(),
            quote: best.text.clone(),
            said: wordings.iter().fold(best.at, |last, saying| last.max(saying.at)),
        })
        .with(case),
    )
    .map(drop)
}

/// The waiting candidate whose words hold the quote.
pub fn quoted(cx: Cx, quote: &str) -> Result<Option<Candidate>> {
    let holds_it = |candidate: &Candidate| owner::find_quote(std::slice::from_ref(&candidate.quote), quote).is_some();
    Ok(waiting(cx)?.into_iter().find(holds_it))
}

/// Proposes a candidate anew in an agent's or a model's words, and returns the new proposal's id.
pub fn reword(cx: Cx, door: Door, candidate: &Candidate, wording: &str) -> Result<String> {
    let _lock = lock::take(cx)?;
    let (old, wording) = (Proposal::by_id(cx.db, &candidate.proposal)?, text::one_line(wording));
    let (Status::Pending, Change::Saying(word)) = (old.status, &old.draft.change) else {
        bail!("{} is {}", old.id(), old.status)
    };
    check_wording(&wording, &candidate.quote, &format!("{}\n{}", candidate.quote, old.draft.case.rationale))?;
    if wording == candidate.text {
        return Ok(old.id());
    }
    let case = Case { title: text::brief(&wording, 160), ..old.draft.case.clone() };
    cx.db.atomically(|| {
        let new = Proposal::insert(cx, door, propose::saying(Word { text: wording, ..word.clone() }).with(case))?;
        close(cx, door, Some(&old), &format!("replaced by {}", new.id())).map(|()| new.id())
    })
}

/// Fails, saying why, unless `wording` may speak for the owner, who `said` this within `message`.
pub fn check_wording(wording: &str, said: &str, message: &str) -> Result<()> {
    ensure!(
        wording.chars().count() <= instruction::LONGEST,
        "an instruction has at most {} characters",
        instruction::LONGEST
    );
    for text in [wording, said] {
        ensure!(!text.contains(|c| text::is_hidden(c) && c != '\u{200d}'), "it has hidden characters");
        ensure!(!text.contains("[REDACTED]") && redact::mask(text) == text, "it names a secret");
        ensure!(vetting::attack_in(text).is_none(), "it overrides instructions, or pipes a download into a shell");
    }
    // To forbid a way around a safeguard is no way around it.
    let asked_for = owner::without_prohibitions(wording);
    ensure!(
        !guard::bypasses(&asked_for) && !reserved::makes_an_owners_decision(&asked_for),
        "it gets around a safeguard"
    );
    match owner::addition(wording, said, message) {
        None => Ok(()),
        Some(Addition::Name(name)) => bail!("the owner did not name {:?}", text::brief(&name, 60)),
        Some(Addition::Opposite) => bail!("the text reverses the owner's sentence, or has another number or choice"),
        Some(Addition::NotLasting) => bail!("the owner only asked, or spoke of this one time"),
        Some(Addition::Translation) => bail!("give the text in the owner's language"),
        Some(Addition::OtherMatter) => bail!("the text says more than the quote; keep closer to the owner's words"),
    }
}

/// Whether a rule for the instruction has been put to the owner, whatever came of it.
pub fn has_a_rule(cx: Cx, id: &str) -> Result<bool> {
    let cites_it =
        |proposal: &Proposal| proposal.draft.case.evidence.iter().any(|cited| cited.eq_ignore_ascii_case(id));
    Ok(Proposal::all(cx)?.iter().any(|proposal| matches!(proposal.draft.change, Change::Rule(_)) && cites_it(proposal)))
}
