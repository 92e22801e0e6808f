//! Claude Code.

mod history;
mod hook;
mod setup;
mod wording;

use crate::history::{History, Transcript};
use crate::hook::Dialect;
use crate::row::{self, Abilities, Places, Row};

const FOLDER_VARIABLE: &str = "CLAUDE_CONFIG_DIR";
const PROJECT_VARIABLE: &str = "CLAUDE_PROJECT_DIR";

pub static ROW: Row = Row {
    title: "Claude Code",
    can: Abilities {
        advise_before_a_call: true,
        hear_a_result: true,
        rewrite_a_call: true,
        ask: true,
        show_a_notice: true,
        call_a_tool_from_a_hook: true,
        load_a_skill_by_reading: false,
    },
    places: Places {
        folder: || row::named_or(FOLDER_VARIABLE, ".claude"),
        variables: &[FOLDER_VARIABLE],
        project_variable: Some(PROJECT_VARIABLE),
        settings: &["settings.json"],
        project_settings: &[".claude/settings.json", ".claude/settings.local.json", ".mcp.json"],
        is_its_workspace: |_, _| false,
        workspace_files: &[],
    },
    hook: Dialect {
        read: hook::read,
        write: hook::write,
        user_message: wording::user_message,
        sample_failure: hook::sample_failure,
    },
    history: History {
        places: |folder| vec![folder.join("projects")],
        transcript: Some(Transcript { kinds: &["user", "assistant", "system"], read: history::read }),
        database: None,
    },
    survey: setup::survey,
};
