//! `evolve --help`, with the commands grouped by task.

use clap::{Command, CommandFactory};

use super::args::Cli;

const GROUPS: [(&str, &str); 8] = [
    ("Every day", "briefing impact review dashboard search"),
    ("Start", "init doctor demo"),
    ("See and correct what it has learned", "show update instructions retrospective list log remember accept erase"),
    ("Approve changes", "proposals approve reject rollback keep feedback rules promote status blame"),
    ("Share", "share sync export import quarantine genes"),
    ("Run it as a server", "serve service token workspace"),
    ("When something is wrong", "pause resume backup restore recover verify events relearn reindex"),
    ("By hand, what evolve does by itself", "tick ingest hook observe distill inject solidify reflect completions"),
];

pub fn command() -> Command {
    let command = Cli::command();
    let row = |name: &str| {
        let about = command.find_subcommand(name).and_then(Command::get_about);
        format!("  {name:<14} {}\n", about.map(ToString::to_string).unwrap_or_default())
    };
    let groups: String = GROUPS
        .iter()
        .map(|(title, names)| format!("{title}:\n{}\n", names.split(' ').map(row).collect::<String>()))
        .collect();
    let end = "`evolve` alone shows the state and the next step, and `evolve COMMAND --help` a command's options.";
    command.help_template(format!("{{about}}\n\n{{usage-heading}} {{usage}}\n\n{groups}Options:\n{{options}}\n\n{end}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_command_is_in_one_group() {
        let command = Cli::command();
        let mut shown: Vec<&str> =
            command.get_subcommands().filter(|own| !own.is_hide_set()).map(Command::get_name).collect();
        let mut grouped: Vec<&str> = GROUPS.iter().flat_map(|(_, names)| names.split(' ')).collect();
        shown.sort_unstable();
        grouped.sort_unstable();
        assert_eq!(grouped, shown);
    }
}
