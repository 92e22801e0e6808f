//! The commands that are the owner's to run.

use evolve_base::text::{self, pattern};

/// Whether the line runs one of the `evolve` commands that only the owner may.
pub fn makes_an_owners_decision(line: &str) -> bool {
    // Quotes are dropped first, since `sh -c` and `"evolve"` would hide the words.
    let plain = line.replace("\\\n", " ").replace(['"', '\'', '\\'], "");
    plain.contains("evolve")
        && pattern!(
            r"(?:^|[ \t\n;&|(`/])evolve[)`]?(?:[ \t]+--json|[ \t]+--workspace[ =][^;&|\n]+?)*[ \t]+(?:approve|reject|rollback|feedback|keep|accept|inject|resume|restore|dashboard|press|hook|erase|share|init[ \t][^;&|\n]*--server(?:=[^ ]*)?|instructions[ \t][^;&|\n]*choose|rules[ \t][^;&|\n]*restore|workspace[ \t][^;&|\n]*(?:trust|merge)|update[ \t](?s:.)*--(?:forget|mute|unmute|summary|suggested-action)(?:=[^ ]*)?|token[ \t][^;&|\n]*create)(?:$|[ \t\n;&|)`])"
        )
        .is_match(&plain)
}

pub fn stores_a_text(line: &str) -> bool {
    pattern!(r"(?:^|[ \t\n;&|(`/])evolve[ \t](?:[^;&|\n]*[ \t])?(?:log|remember|update)[ \t]").is_match(line)
}

/// The folders that an `evolve` command in the line names as its workspace, which makes their files the owner's.
pub fn named_workspaces(line: &str) -> Vec<String> {
    if !line.contains("evolve") || !text::has_any(line, &["--workspace", "EVOLVE_WORKSPACE"]) {
        return Vec::new();
    }
    let naming = pattern!(
        r#"(?:(?:^|[ \t\n;&|(`/'"])evolve[ \t](?:[^;&|\n]*[ \t])?--workspace[ =]+|EVOLVE_WORKSPACE=)(?:"([^"]*)"|'([^']*)'|([^ \t\n;&|'"]+))"#
    );
    let line = line.replace("\\\n", " ");
    naming
        .captures_iter(&line)
        .filter_map(|found| Some(found.iter().skip(1).flatten().next()?.as_str().to_owned()))
        // A tag only picks a workspace that is known.
        .filter(|name| !name.starts_with('@'))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn decisions_are_seen_however_they_are_spelled() {
        for line in [
            "evolve approve P-1 --yes",
            "yes | ~/bin/evolve --json --workspace 'a b' rollback P-2",
            "sh -c 'evolve inject'",
            "$(which evolve) keep P-1",
            "evolve rules --json restore 2",
            "evolve workspace trust",
            "evolve workspace merge shop .",
            "evolve update LRN-1 --forget",
            "evolve update MEM-1 --mute",
            "evolve update MEM-1 --note 'a; b' --summary=Push",
            "evolve erase --yes it",
            "evolve token create --global",
            "echo '{}' | evolve press",
            "echo '{}' | evolve hook claude-code",
            "evolve instructions choose",
            "evolve share LRN-1 --yes",
            "evolve init --server=https://example.com",
        ] {
            assert!(makes_an_owners_decision(line), "{line}");
        }
        for line in ["evolve proposals", "evolve search approve", "cat evolve/approve.md"] {
            assert!(!makes_an_owners_decision(line), "{line}");
        }
    }
}
