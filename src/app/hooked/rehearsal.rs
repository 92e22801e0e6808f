//! Plays the first moments of a session through the hooks' own code, and takes back all that this stored.

use anyhow::Result;
use evolve_base::paths::Place;
use evolve_base::text;
use evolve_hosts::hook::{Answer, Hooked, Moment, Tool};
use evolve_learn::{Call, Report, terms};
use evolve_store::Cx;
use evolve_store::memory::mirror;
use rusqlite::{Transaction, TransactionBehavior};
use serde_json::json;

use super::{Responder, batch_of};
use crate::app::recall::Told;
use crate::change::rule::Setting;
use crate::observe::learning::Reaction;
use crate::observe::record::{self, Totals};
use crate::observe::showings::Context;
use crate::observe::{Attempt, Finish, Host, Session};

#[derive(Debug, Clone, Copy)]
pub enum Scene<'a> {
    Start,
    Prompt(&'a str),
    BeforeCommand(&'a str),
    AfterCommand(&'a str),
}

impl Scene<'_> {
    fn moment(self, host: Host) -> Moment {
        let tool = |command: &str| Tool { name: "Bash".into(), call_id: None, input: json!({"command": command}) };
        match self {
            Self::Start => Moment::Start { after_compaction: false },
            Self::Prompt(words) => Moment::prompt((host.row().hook.user_message)(words), false),
            Self::BeforeCommand(command) => Moment::BeforeCall(tool(command)),
            Self::AfterCommand(command) => {
                Moment::AfterCall { tool: tool(command), finish: Finish::ok(""), heard: true }
            }
        }
    }

    /// A command that is not run can teach nothing, but it cues what the real one would.
    fn reaction(self) -> Option<Reaction> {
        let Self::AfterCommand(command) = self else { return None };
        let Attempt { tool, target, input, .. } = Attempt::new("", "Bash", &json!({"command": command}), None);
        Some(Reaction {
            cues: terms::cued_by_call(&Call::new(&tool, &target, &input, Report::Ok, "")),
            ..Reaction::default()
        })
    }
}

pub fn play(cx: Cx, host: Host, scenes: &[Scene]) -> Result<Vec<(Answer, Vec<Told>)>> {
    mirror::refresh(cx)?;
    mirror::refresh_clones(cx)?;
    let _rolled_back = Transaction::new_unchecked(cx.db, TransactionBehavior::Immediate)?;
    let (id, folder) = (text::random_hex(32), cx.ws.root.to_string_lossy());
    let one = |scene: &Scene| {
        let hooked = Hooked::new(host, "", Some(&id), Some(&folder), scene.moment(host));
        let (hooked, mut totals) = (Hooked { place: Place::Around(cx.ws.root.clone()), ..hooked }, Totals::default());
        if matches!(scene, Scene::Prompt(_)) {
            record::record(cx, &batch_of(&hooked, cx.now()), &mut totals)?;
        }
        let session = Session::open(cx, Some(host), &id, cx.now())?;
        let responder = Responder {
            cx,
            hooked: &hooked,
            session: Some(&session),
            context: Some(Context::of(session.key, None)),
            setting: Setting::of(&session),
            reaction: scene.reaction(),
            said: &totals.said,
            attempt: &|result| result.is_ok(),
            is_a_rehearsal: true,
        };
        responder.respond()
    };
    scenes.iter().map(one).collect()
}
