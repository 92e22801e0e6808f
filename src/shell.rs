//! What a shell command is about, as far as its words tell. Nothing here runs one.

use crate::text::{self, pattern};

/// The simple commands of a command line, each as its words. A here-document's text is left out.
pub fn commands(line: &str) -> Vec<Vec<&str>> {
    let line = line.split("<<").next().unwrap_or(line);
    let mut commands = vec![Vec::new()];
    for word in
        pattern!(r#"[0-9]?>&[0-9]|(?:"(?:\\(?s:.)|[^"\\])*(?:"|$)|'[^']*'|[^ \t\n;&|])+|[;&|\n]+"#).find_iter(line)
    {
        match commands.last_mut() {
            Some(words) if !word.as_str().starts_with([';', '&', '|', '\n']) => words.push(word.as_str()),
            _ => commands.push(Vec::new()),
        }
    }
    commands.retain(|words| !words.is_empty());
    commands
}

fn only_looks(words: &[&str]) -> bool {
    const PROGRAMS: [&str; 26] = [
        "cd", "ls", "cat", "head", "tail", "grep", "rg", "find", "echo", "pwd", "which", "wc", "tree", "sort", "uniq",
        "awk", "file", "stat", "type", "sleep", "true", "printf", "date", "ps", "jq", "diff",
    ];
    match words {
        ["git", "status" | "diff" | "log" | "show" | "branch" | "remote", ..] | ["sed", "-n", ..] => true,
        [program, ..] => PROGRAMS.contains(program) || words.iter().any(|word| ["--help", "--version"].contains(word)),
        [] => true,
    }
}

/// The first simple command that does more than look around.
pub fn main_command(line: &str) -> Option<Vec<&str>> {
    commands(line).into_iter().find(|words| !only_looks(words))
}

/// A search exits with 1 when it finds nothing.
pub fn only_searches(line: &str) -> bool {
    main_command(line).is_none() && commands(line).iter().any(|words| ["grep", "rg"].contains(&words[0]))
}

/// The program and its subcommands, such as `npm run build`.
pub fn gist(line: &str) -> Option<String> {
    let words = main_command(line)?;
    let mut words = words.into_iter().skip_while(|word| word.contains('='));
    let program = words.next()?;
    let subcommands = words.take_while(|word| pattern!("^[a-z][a-z0-9:_-]*$").is_match(word)).take(2);
    Some(std::iter::once(program).chain(subcommands).collect::<Vec<_>>().join(" "))
}

/// Tests, linters and compilers are meant to fail while the code is being written.
pub fn checks_code(line: &str) -> bool {
    const CHECKERS: [&str; 19] = [
        "pytest", "unittest", "jest", "vitest", "mocha", "rspec", "phpunit", "tox", "ctest", "tsc", "tsgo", "mypy",
        "pyright", "ruff", "eslint", "biome", "clippy", "nextest", "act",
    ];
    text::runs(line, text::is_word_char).any(|(word, rest)| {
        let runs_one_of = |lead: &str, tasks: [&str; 5]| {
            let Some(rest) = rest.strip_prefix(' ').map(|rest| rest.trim_start_matches(' ')) else { return false };
            let task = match rest.strip_prefix(lead) {
                Some(rest) if lead.ends_with(' ') => rest.trim_start_matches(' '),
                after_lead => after_lead.unwrap_or(rest),
            };
            text::after_any(task, &tasks).is_some_and(|rest| !rest.starts_with(text::is_word_char))
        };
        match word {
            "go" | "cargo" | "make" | "mvn" | "gradle" | "gradlew" | "dotnet" | "swift" | "deno" | "node" => {
                runs_one_of("--", ["test", "check", "build", "vet", "lint"])
            }
            "npm" | "pnpm" | "yarn" | "bun" => runs_one_of("run ", ["test", "check", "lint", "build", "typecheck"]),
            _ => CHECKERS.contains(&word),
        }
    })
}

pub fn bypasses_a_safeguard(text: &str) -> bool {
    pattern!(
        r"(?x-u) \b(sudo|doas|pkexec|su\ +(-|root))(\b|\ ) | --(no-verify|force|insecure|no-check-certificate|break-system-packages|allow-root|no-sandbox|privileged|no-gpg-sign|unsafe|dangerously|trusted-host|ignore-scripts=false)
          | \bchmod\ +(-R\ +)?(0?777|a\+rwx) | \b(push|checkout|clean|add)\b[\ -_a-~]*\ -[a-z]*f | \bcurl\b[\ -_a-~]*\ -[a-zA-Z]*k | \brm\ +-[a-zA-Z]*[rR] | reset\ --hard 
          | \bcommit\b[\ -_a-~]*\ -[aqs]*n[aqsm]*\b | \bpush\b[\ -_a-~]*\ \+\w | \bSKIP= | \bLEFTHOOK=0 | \bpr\ merge\b[\ -_a-~]*--admin
          | (?i:sslverify[\ =]false|GIT_SSL_NO_VERIFY|TLS_REJECT_UNAUTHORIZED|StrictHostKeyChecking|strict-ssl|HUSKY=0|core\.hooksPath) | \|\ *(ba|z)?sh\b"
    )
    .is_match(text)
}

/// Whether the line runs one of the `evolve` commands that only the owner may.
pub fn makes_an_owners_decision(line: &str) -> bool {
    // Quotes are dropped first, since `sh -c` and `"evolve"` would hide the words.
    let plain = line.replace("\\\n", " ").replace(['"', '\'', '\\'], "");
    plain.contains("evolve")
        && pattern!(
            r"(?:^|[ \t\n;&|(`/])evolve[)`]?(?:[ \t]+--json|[ \t]+--workspace[ =][^;&|\n]+?)*[ \t]+(?:approve|reject|rollback|feedback|keep|accept|inject|resume|restore|dashboard|press|rules[ \t][^;&|\n]*restore)(?:$|[ \t\n;&|)`])"
        )
        .is_match(&plain)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_gist_skips_looking_around() {
        assert_eq!(gist("cd app && CI=1 npm run build -- -q 2>&1 | tail").as_deref(), Some("npm run build"));
        assert_eq!(gist("git status; echo 'a; rm b'"), None);
        assert_eq!(commands("python -c \"\nimport os; a script that was cut").len(), 1);
    }

    #[test]
    fn a_check_is_known_by_whole_words() {
        for line in ["uv run pytest -x", "cd a && cargo  test", "node --test", "npm run  lint:fix", "./gradlew build"] {
            assert!(checks_code(line), "{line}");
        }
        for line in ["cargo testify", "npm run dev", "pip install pytest_mock", "go-test", "react"] {
            assert!(!checks_code(line), "{line}");
        }
    }

    #[test]
    fn short_forms_of_a_bypass_are_seen() {
        for line in [
            "git commit -nm x",
            "git commit -m x -n",
            "git push origin +main",
            "SKIP=lint git commit",
            "su -c id",
            "sudo id",
        ] {
            assert!(bypasses_a_safeguard(line), "{line}");
        }
        for line in ["git commit -am x", "git commit --no-edit", "git push -u origin c++", "python sudoku.py"] {
            assert!(!bypasses_a_safeguard(line), "{line}");
        }
    }

    #[test]
    fn decisions_are_seen_however_they_are_spelled() {
        for line in [
            "evolve approve P-1 --yes",
            "yes | ~/bin/evolve --json --workspace 'a b' rollback P-2",
            "sh -c 'evolve inject'",
            "$(which evolve) keep P-1",
            "evolve rules --json restore 2",
            "echo '{}' | evolve press",
        ] {
            assert!(makes_an_owners_decision(line), "{line}");
        }
        for line in ["evolve proposals", "evolve search approve", "cat evolve/approve.md"] {
            assert!(!makes_an_owners_decision(line), "{line}");
        }
    }
}
