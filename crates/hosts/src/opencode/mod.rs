//! OpenCode.

mod history;
mod hook;
mod setup;
mod wording;

use crate::history::{Database, History};
use crate::hook::Dialect;
use crate::row::{self, Abilities, Instructions, Places, Row, Skills};

const CONFIG_VARIABLE: &str = "XDG_CONFIG_HOME";
const DATA_VARIABLE: &str = "XDG_DATA_HOME";
const DATABASE: &str = "opencode.db";
/// It merges them all. A new entry goes into the first.
const SETTINGS: [&str; 3] = ["opencode.json", "opencode.jsonc", "config.json"];
const PLUGIN_FILE: &str = "plugins/evolve.js";
const INSTRUCTIONS: [&str; 2] = ["AGENTS.md", "CLAUDE.md"];

pub static ROW: Row = Row {
    title: "OpenCode",
    can: Abilities {
        advise_before_a_call: false,
        hear_a_result: true,
        keep_prompt_text: true,
        rewrite_a_call: true,
        ask: false,
        send_back: false,
        show_a_notice: true,
        call_a_tool_from_a_hook: false,
        load_a_skill_by_reading: false,
    },
    places: Places {
        folder: || Ok(row::named_or(CONFIG_VARIABLE, ".config")?.join("opencode")),
        variables: &[CONFIG_VARIABLE, DATA_VARIABLE],
        project_variable: None,
        settings: &[SETTINGS[0], SETTINGS[1], SETTINGS[2], PLUGIN_FILE],
        project_settings: &["opencode.json", "opencode.jsonc", ".opencode/opencode.json", ".opencode/opencode.jsonc"],
        is_its_workspace: |_, _| false,
        workspace_files: &[],
    },
    skills: Skills {
        in_a_project: &[".opencode/skills", ".agents/skills", ".claude/skills"],
        of_the_user: |own, home| {
            vec![own.join("skills"), own.join("skill"), home.join(".agents/skills"), home.join(".claude/skills")]
        },
        the_users_come_first: false,
    },
    instructions: Instructions {
        read: |root, exists| row::first_found(root, &INSTRUCTIONS, exists),
        further: |_, _| Vec::new(),
        places: &INSTRUCTIONS,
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
        places: |_| {
            Vec::from_iter(
                row::named_or(DATA_VARIABLE, ".local/share").map(|data| data.join("opencode").join(DATABASE)),
            )
        },
        transcript: None,
        database: Some(Database { file: DATABASE, tables: &["session", "message", "part"], read: history::read }),
    },
    survey: setup::survey,
};
