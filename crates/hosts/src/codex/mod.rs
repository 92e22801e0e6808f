//! Codex.

mod history;
mod hook;
mod setup;
mod wording;

use crate::history::{History, Transcript};
use crate::hook::Dialect;
use crate::row::{self, Abilities, Instructions, Places, Row, Skills};

const FOLDER_VARIABLE: &str = "CODEX_HOME";

pub static ROW: Row = Row {
    title: "Codex",
    can: Abilities {
        advise_before_a_call: true,
        hear_a_result: true,
        keep_prompt_text: true,
        // It takes a new input only together with "allow", which evolve never says.
        rewrite_a_call: false,
        // It makes the call if a hook answers "ask".
        ask: false,
        send_back: true,
        show_a_notice: true,
        call_a_tool_from_a_hook: false,
        load_a_skill_by_reading: true,
    },
    places: Places {
        folder: || row::named_or(FOLDER_VARIABLE, ".codex"),
        variables: &[FOLDER_VARIABLE],
        project_variable: None,
        settings: &["config.toml", "hooks.json", "rules/default.rules"],
        project_settings: &[".codex/config.toml", ".codex/hooks.json"],
        is_its_workspace: |_, _| false,
        workspace_files: &[],
    },
    skills: Skills {
        in_a_project: &[".agents/skills", ".codex/skills"],
        of_the_user: |own, home| vec![own.join("skills"), home.join(".agents/skills")],
        the_users_come_first: false,
    },
    instructions: Instructions {
        read: |root, exists| row::first_found(root, &["AGENTS.override.md", "AGENTS.md"], exists),
        further: |_, _| Vec::new(),
        places: &["AGENTS.md"],
        teams_place: None,
        reach_everywhere: true,
    },
    hook: Dialect {
        read: hook::read,
        write: hook::write,
        user_message: wording::user_message,
        sample_failure: hook::sample_failure,
    },
    history: History {
        places: |folder| vec![folder.join("sessions"), folder.join("archived_sessions")],
        transcript: Some(Transcript {
            kinds: &["session_meta", "turn_context", "event_msg", "response_item"],
            read: history::read,
        }),
        database: None,
    },
    survey: setup::survey,
};
