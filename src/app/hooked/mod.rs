//! What happens at each moment of an agent's work: it is recorded, and answered with a lesson or a rule.

pub mod afar;
mod notices;
pub mod rehearsal;
mod requirements;
mod rules;

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;
use evolve_base::paths::{self, Place};
use evolve_base::text;
use evolve_hosts::hook::{Answer, Hooked, Moment, Tool};
use evolve_learn::owner::{self, Gist};
use evolve_learn::{Call, Report};
use evolve_store::ids::CallKey;
use evolve_store::ledger::Door;
use evolve_store::memory::mirror;
use evolve_store::workspace::{self, Workspace};
use evolve_store::{Cx, Store};

pub use notices::announce;
pub use rules::{by_rules_alone, owners_decision};

use super::recall::{self, Recall, Told};
use crate::change::rule::Setting;
use crate::change::{instructions, rule_sets, solidify};
use crate::observe::learning::{self, Reaction, entries};
use crate::observe::record::{self, Batch, Totals};
use crate::observe::sayings::Saying;
use crate::observe::showings::{Context, Showing};
use crate::observe::{Attempt, Event, Session, ToolCall, ToolKind, What, catch_up, settle, spool};

/// In place of a call's id: what is owed is the key of a failed call, and is due at the next prompt.
const UNHEARD: &str = " unheard";

/// Also: the lessons that instructions have crowded out of a briefing come with the first prompt, in so many characters.
const CROWDED_OUT: (&str, usize) = (" crowded out", 400);

/// Also in place of a call's id.
fn briefing_of(context: &Context) -> String {
    format!(" briefing {}", context.agent)
}

pub fn batch_of(hooked: &Hooked, at: evolve_base::clock::Time) -> Batch {
    let events = hooked.whats().into_iter().map(|what| Event { at, what }).collect();
    let (session, model, folder) = (hooked.session.clone(), hooked.model.clone(), hooked.folder.clone());
    Batch {
        host: Some(hooked.host),
        session,
        model,
        live: true,
        folder,
        agent: hooked.agent.clone(),
        in_group: hooked.in_group,
        delivery: None,
        events,
    }
}

/// `report` takes each fault that does not prevent an answer.
pub fn answer(store: &Store, hooked: &Hooked, report: &dyn Fn(anyhow::Error)) -> Result<Answer> {
    let before_call = matches!(hooked.moment, Moment::BeforeCall(_));
    if store.config().excludes(hooked.place.folder()) || (hooked.off_the_record && !before_call) {
        return Ok(Answer::default());
    }
    let batch = batch_of(hooked, store.clock.now());
    let keep_for_later = || if batch.events.is_empty() { Ok(()) } else { spool::put(store, &hooked.place, &batch) };
    let ws = Workspace::of(store, &hooked.place).or_else(|error| keep_for_later().and(Err(error)))?;
    if store.config().excludes(&ws.root) {
        return Ok(Answer::default());
    }
    let mut totals = Totals::default();
    let may_record = before_call || spool::drain(store, 20, &mut totals).map_err(report).is_ok();
    store.with(&ws, |cx| {
        // Losing a hook's last events to a power cut costs nothing: the transcript has them too.
        cx.db.pragma_update(None, "synchronous", "NORMAL")?;
        // A database that was too busy for the event is not waited for again.
        let keep_for_later = || keep_for_later().and_then(|()| Ok(cx.db.busy_timeout(Duration::ZERO)?));
        record_and_answer(cx, hooked, &batch, Arrival { may_record, totals, keep_for_later: &keep_for_later }, report)
    })
}

struct Arrival<'a> {
    /// False while earlier events wait.
    may_record: bool,
    /// Of those that have just been recorded.
    totals: Totals,
    keep_for_later: &'a dyn Fn() -> Result<()>,
}

fn setting_of<'a>(hooked: &'a Hooked, session: Option<&'a Session>) -> Setting<'a> {
    Setting {
        host: Some(hooked.host),
        model: hooked.model.as_deref().or(session.and_then(|session| session.model.as_deref())),
        category: session.map(|session| session.category),
    }
}

fn record_and_answer(
    cx: Cx,
    hooked: &Hooked,
    batch: &Batch,
    arrival: Arrival,
    report: &dyn Fn(anyhow::Error),
) -> Result<Answer> {
    let (before_call, mut totals) =
        (matches!(hooked.moment, Moment::BeforeCall(_)), Totals { reaction: None, said: Vec::new(), ..arrival.totals });
    let attempt = |result: Result<()>| result.map_err(report).is_ok();
    if !before_call {
        attempt(learning::catch_up_if_quick(cx));
    }

    let recorded = before_call || (arrival.may_record && attempt(record::record(cx, batch, &mut totals)));
    if !recorded {
        (arrival.keep_for_later)()?;
    }
    let mut session = Session::find(cx, Some(hooked.host), &hooked.session)?.filter(|_| !hooked.off_the_record);
    if session.is_none() && before_call && !hooked.off_the_record && !rule_sets::active(cx)?.is_empty() {
        // Without one, a hint could not be noted as given.
        session = Session::open(cx, Some(hooked.host), &hooked.session, cx.now()).map_err(report).ok();
    }
    let setting = setting_of(hooked, session.as_ref());
    attempt(catch_up::infer_signals(cx, &totals));
    let reaction = match &hooked.moment {
        Moment::AfterCall { tool, finish, .. } if !recorded => {
            Some(Reaction::unrecorded(&Attempt::new("", &tool.name, &tool.input, None), finish))
        }
        _ => totals.reaction.take().filter(|_| recorded),
    };
    if let Some(reaction) = &reaction {
        if reaction.fault.is_some() {
            attempt(mirror::refresh_entries(cx).map(drop));
        }
        attempt(entries::add_new(cx, &reaction.confirmed));
    }
    let context = session.as_ref().map(|session| Context {
        is_fleeting: !hooked.can.keep_prompt_text && matches!(hooked.moment, Moment::Prompt { .. }),
        ..Context::of(session.key, hooked.agent.as_deref())
    });
    Responder {
        cx,
        hooked,
        session: session.as_ref(),
        context,
        setting,
        reaction,
        said: if recorded { &totals.said } else { &[] },
        attempt: &attempt,
        is_a_rehearsal: false,
    }
    .respond()
    .map(|(answer, _)| answer)
}

fn topics_of(tool: &Tool) -> Vec<String> {
    let Attempt { tool, target, input, .. } = Attempt::new("", &tool.name, &tool.input, None);
    owner::topics_of_call(&Call::new(&tool, &target, &input, Report::Ok, ""))
}

struct Responder<'a> {
    cx: Cx<'a>,
    hooked: &'a Hooked,
    session: Option<&'a Session>,
    context: Option<Context<'a>>,
    setting: Setting<'a>,
    /// To the call that has just ended.
    reaction: Option<Reaction>,
    /// What may state a rule in the words that the owner has just sent.
    said: &'a [Saying],
    attempt: &'a dyn Fn(Result<()>) -> bool,
    /// The owner only wants to see the answer, and no file may change.
    is_a_rehearsal: bool,
}

impl Responder<'_> {
    /// With the lines of its context.
    fn respond(&self) -> Result<(Answer, Vec<Told>)> {
        let (cx, can, private) = (self.cx, self.hooked.can, !self.hooked.in_group);
        let recall_in = |context| Recall::new(cx, context, Some(self.hooked.host), private);
        let (mut answer, mut recall) = (Answer::default(), recall_in(self.context));
        if self.is_a_rehearsal {
            recall = recall.never_held_out();
        }
        let mut reaches_the_owner = can.show_a_notice;
        if !can.keep_prompt_text && matches!(self.hooked.moment, Moment::Prompt { .. } | Moment::Other(_)) {
            self.context.iter().for_each(|context| _ = (self.attempt)(context.end_turn(cx.db)));
        }
        match &self.hooked.moment {
            Moment::Start { .. } => {
                reaches_the_owner = private && !self.hooked.in_a_subagent;
                answer.notice = self.open(&mut recall, !self.hooked.in_a_subagent, |_| Ok(()))?;
                if let Some(context) =
                    self.context.filter(|_| recall.has_told_instructions && !self.hooked.in_a_subagent)
                {
                    (self.attempt)(context.owe(cx.db, Some(CROWDED_OUT.0), ""));
                }
            }
            Moment::Prompt { heard: false, .. } => return Ok((answer, Vec::new())),
            Moment::Prompt { message, opens, still_there, .. } => {
                reaches_the_owner = private && message.words().is_some();
                self.at_the_start_of_a_turn(&mut recall, message);
                answer.notice = self.prompt(&mut recall, message.words(), *opens, still_there.as_deref())?;
            }
            Moment::BeforeCall(tool) => self.before_call(tool, &mut answer, &mut recall)?,
            Moment::AfterCall { tool, heard, .. } if ToolKind::of(&tool.name) != ToolKind::Ours => {
                if !heard {
                    recall = recall_in(None);
                    let failed = self.reaction.as_ref().filter(|reaction| reaction.fault.is_some());
                    if let Some((context, failed)) = self.context.zip(failed) {
                        (self.attempt)(context.owe(cx.db, Some(UNHEARD), &failed.call.to_string()));
                    }
                }
                if *heard {
                    recall.for_sayings(self.said)?;
                }
                self.after_call(tool, &mut recall)?;
                // A turn can go on for hours after a compaction, and a subagent gets no other prompt.
                if *heard && self.takes_owed_briefing() {
                    self.standing(&mut recall)?;
                    recall.brief()?;
                }
                recall.cued_instructions(|| topics_of(tool))?;
            }
            Moment::Other(What::Closed | What::Reset) => {
                (self.attempt)(settle::write_session_records(cx, self.session));
                // The session's commits are what the project is known by once its folder is gone.
                (self.attempt)(workspace::survey(cx.store, cx.db, cx.ws));
                return Ok((answer, Vec::new()));
            }
            Moment::Other(What::Compacted) if can.keep_prompt_text => {
                self.context
                    .iter()
                    .for_each(|context| _ = (self.attempt)(context.owe(cx.db, Some(&briefing_of(context)), "")));
                return Ok((answer, Vec::new()));
            }
            Moment::Other(What::Answered) => return Ok((self.at_the_end_of_a_turn()?, Vec::new())),
            Moment::Other(_) => return Ok((answer, Vec::new())),
            Moment::AfterCall { .. } => {}
        }
        let may_have_kept_one = match &self.hooked.moment {
            Moment::AfterCall { tool, heard, .. } => *heard && tool.name.ends_with("remember"),
            Moment::BeforeCall(_) => false,
            _ => reaches_the_owner,
        };
        if may_have_kept_one && private {
            (self.attempt)(notices::new_instructions(cx, can.show_a_notice).map(|line| answer.add_notice(line)));
        }
        let told = recall.into_lines();
        answer.context = recall::wrap(&told);
        if reaches_the_owner && self.is_local() {
            (self.attempt)(notices::config_notice(cx).map(|line| answer.add_notice(line)));
        }
        Ok((answer, told))
    }

    /// Returns a notice for the owner. `words` are theirs.
    fn prompt(
        &self,
        recall: &mut Recall,
        words: Option<&str>,
        opens: bool,
        still_there: Option<&[String]>,
    ) -> Result<Option<String>> {
        let cx = self.cx;
        (self.attempt)(mirror::refresh_entries(cx).and_then(|_| mirror::refresh_clones(cx)));
        let mut has_lost_some = !self.hooked.can.keep_prompt_text;
        if let Some((context, texts)) = self.context.zip(still_there) {
            (self.attempt)(context.keep_only(cx.db, texts).map(|lost| has_lost_some |= lost));
        }
        recall.for_sayings(self.said)?;
        // A heartbeat would take the lesson with it.
        if words.is_some() || self.hooked.can.keep_prompt_text {
            self.unheard_failure(recall)?;
        }
        self.reaction.iter().try_for_each(|reaction| recall.for_call(reaction))?;
        words.iter().try_for_each(|words| recall.for_prompt(words))?;

        let is_first = |subject| {
            let step = Showing { subject, line: "", at: cx.now(), item: None, cued: false };
            self.context
                .is_none_or(|context| Context { is_fleeting: false, ..context }.claim(cx.db, step).unwrap_or(false))
        };
        // A heartbeat is briefed, and leaves what is for the owner to their first turn.
        let greets = opens && words.is_some() && is_first("start");
        let cue = |recall: &mut Recall| {
            words
                .iter()
                .try_for_each(|words| recall.cued_instructions(|| Gist::of(&text::clip(words, 2_000)).into_topics()))
        };
        if (opens && is_first("briefing")) || greets {
            return self.open(recall, greets, cue);
        }
        if has_lost_some {
            self.standing(recall)?;
        }
        cue(recall)?;
        if has_lost_some || self.session.map_or(Ok(false), |session| session.has_paused(cx))? {
            recall.brief()?;
        }
        if self
            .context
            .is_some_and(|context| context.take_owed(cx.db, Some(CROWDED_OUT.0)).is_ok_and(|owed| !owed.is_empty()))
        {
            recall.brief_further(CROWDED_OUT.1)?;
        }
        Ok(None)
    }

    /// Briefs a new context. If it `greets` the owner, it also names open work, and returns the day's notice.
    fn open(
        &self,
        recall: &mut Recall,
        greets: bool,
        cue: impl Fn(&mut Recall) -> Result<()>,
    ) -> Result<Option<String>> {
        let cx = self.cx;
        (self.attempt)(mirror::refresh(cx).and_then(|_| mirror::refresh_clones(cx)));
        if !self.is_a_rehearsal {
            (self.attempt)(solidify::watch(cx, Door::Hook));
        }
        self.takes_owed_briefing();
        self.standing(recall)?;
        cue(recall)?;
        if greets {
            recall.open_work(self.session)?;
        }
        recall.brief()?;
        let mut notice = None;
        if greets && !self.hooked.in_group {
            (self.attempt)(notices::days_notice(cx).map(|line| notice = line));
        }
        Ok(notice)
    }

    /// False for an agent on another machine, whose files and paths are not these.
    fn is_local(&self) -> bool {
        self.cx.ws.asked_from.is_this_one()
    }

    fn takes_owed_briefing(&self) -> bool {
        let owed = |context: Context| context.take_owed(self.cx.db, Some(&briefing_of(&context)));
        self.context.is_some_and(|context| owed(context).is_ok_and(|owed| !owed.is_empty()))
    }

    /// What holds in every context, but for what its host has read by itself.
    fn standing(&self, recall: &mut Recall) -> Result<()> {
        if !self.is_local() {
            recall.instructions(Vec::new)?;
            return recall.standing(self.setting, |_, _| false);
        }
        let (root, how) = (&self.cx.ws.root, &self.hooked.host.row().instructions);
        // Another worktree has files of its own.
        let folder = match &self.hooked.place {
            Place::Around(folder) if !how.reach_everywhere || !folder.starts_with(root) => folder,
            _ => root,
        };
        let loaded = || -> Vec<PathBuf> {
            let reads_them = how.reach_everywhere || !self.hooked.in_a_subagent;
            if reads_them { (how.read)(folder, &Path::is_file) } else { Vec::new() }
        };
        recall.instructions(|| {
            let read = loaded();
            [(how.further)(folder, &read), read].concat()
        })?;
        recall.standing(self.setting, |path, text| {
            let file = folder.join(path.strip_prefix(root).unwrap_or(path));
            loaded().iter().any(|read| paths::resolve(read) == paths::resolve(&file))
                && instructions::holds(&file, text)
        })
    }

    fn after_call(&self, tool: &Tool, recall: &mut Recall) -> Result<()> {
        // A host that takes no text before a call gets hints and warnings with its result.
        let is_due = !self.hooked.can.advise_before_a_call;
        if let Some(context) = self.context.filter(|_| is_due) {
            let owed = context.take_owed(self.cx.db, tool.call_id.as_deref());
            (self.attempt)(owed.map(|owed| owed.iter().for_each(|note| recall.say(note))));
        }
        self.reaction.iter().try_for_each(|reaction| recall.for_call(reaction))?;
        if is_due {
            rules::advise(recall, &self.rules_for(tool)?);
        }
        Ok(())
    }

    /// The lesson for a failed call whose answer the model did not get comes with the next prompt.
    fn unheard_failure(&self, recall: &mut Recall) -> Result<()> {
        let Some(context) = self.context.filter(|_| !self.hooked.can.hear_a_result) else { return Ok(()) };
        for call in context.take_owed(self.cx.db, Some(UNHEARD))?.iter().filter_map(|key| key.parse().ok().map(CallKey))
        {
            ToolCall::by_key(self.cx, call)?
                .iter()
                .try_for_each(|call| recall.for_error(call.pattern.as_slice(), Some(call.key)))?;
        }
        Ok(())
    }
}
