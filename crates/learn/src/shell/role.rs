//! What a command is for, as far as its words tell.

use super::base_name;
use crate::text::among;

#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum Role {
    /// It reads, lists or searches. What it prints is not its own.
    Looks,
    /// It only arranges the shell, such as `cd` or `sleep`.
    Arranges,
    /// It changes a file's text.
    Edits,
    /// It tests, lints or compiles, so it is meant to fail while the code is being written.
    Checks,
    /// It formats code, or applies a linter's own fixes.
    Tidies,
    Acts,
}

const VIEWERS: &str = "ls cat head tail grep egrep rg ugrep ag find fd echo printf pwd which whereis type command wc tree sort uniq awk sed \
    file stat date ps pgrep lsof jq yq diff cmp cut tr less more nl od xxd hexdump du df env printenv whoami id uname basename dirname \
    realpath readlink column test [ [[ journalctl dmesg man tee bat comm";
const ARRANGERS: &str = "cd pushd popd sleep true false : set unset export local declare wait exit read source . …";
const GIT_VIEWS: &str =
    "status diff log show branch remote rev-parse ls-files blame grep check-ignore rev-list reflog describe";
const CHECKERS: &str = "pytest unittest jest vitest mocha rspec phpunit tox ctest tsc tsgo mypy pyright ruff eslint biome clippy nextest \
    prettier markdownlint markdownlint-cli2 shellcheck flake8 pylint rubocop golangci-lint stylelint oxlint gcc clang rustc javac";
const CHECK_TASKS: &str = "test tests check lint build typecheck type-check verify validate vet compile e2e";
/// Their operands are files or text, never subcommands.
const PLAIN_TOOLS: &str = "rm cp mv mkdir touch chmod chown ln kill pkill killall curl wget ssh scp rsync tar unzip python python3 node ruby \
    perl bash sh zsh pytest open xargs";

/// Whether what it prints is a file's text or the like.
pub fn is_viewer(program: &str) -> bool {
    among(VIEWERS, program)
}

impl Role {
    pub fn of(words: &[&str]) -> Self {
        let Some(program) = words.first().map(|program| base_name(program)) else { return Self::Arranges };
        let has = |options: &[&str]| words.iter().any(|word| options.contains(word));
        if among(ARRANGERS, program) {
            return Self::Arranges;
        }
        if matches!(program, "sed" | "perl") && words.iter().any(|word| word.starts_with("-i") || *word == "-pi") {
            return Self::Edits;
        }
        if is_viewer(program) || has(&["--help", "--version", "-h"]) || only_shows(words) {
            return Self::Looks;
        }
        if words.iter().take(2).any(|word| matches!(*word, "git" | "gh")) || among("rm cp mv mkdir touch", program) {
            return Self::Acts;
        }
        let names = || words.iter().take(8).filter(|word| !word.contains([' ', '/', '.'])).chain([&program]);
        let tasks = || names().filter(|word| !word.starts_with('-')).flat_map(|word| word.split(':'));
        let formats = tasks().any(|task| among("fix format fmt black gofmt rustfmt isort", task));
        let only_checks = has(&["--check"]) || tasks().any(|task| task == "check");
        if has(&["--fix", "--write", "--apply"]) || (formats && !only_checks) {
            Self::Tidies
        } else if tasks().any(|task| among("install add i remove uninstall", task)) {
            Self::Acts
        } else if formats || has(&["--test"]) || tasks().any(|task| among(CHECKERS, task) || among(CHECK_TASKS, task)) {
            Self::Checks
        } else {
            Self::Acts
        }
    }

    /// It is no attempt at anything.
    pub fn is_idle(self) -> bool {
        matches!(self, Self::Looks | Self::Arranges)
    }
}

/// Such as `git log` or `gh pr view`, also behind one word of a wrapper.
fn only_shows(words: &[&str]) -> bool {
    if let Some(at) = words.iter().take(2).position(|word| *word == "git") {
        let mut rest = &words[at + 1..];
        while let ["-C" | "-c", _, after @ ..] | ["--no-pager", after @ ..] = rest {
            rest = after;
        }
        return rest.first().is_some_and(|subcommand| among(GIT_VIEWS, subcommand));
    }
    words[1..head_length(words)].iter().any(|word| among("view list ls logs show status diff checks", word))
}

/// A word that can name a subcommand or a task, unlike a file, a number or an option.
pub fn is_subcommand(word: &str) -> bool {
    word.starts_with(|c: char| c.is_ascii_lowercase())
        && word.len() <= 24
        && word.bytes().all(|byte| byte.is_ascii_lowercase() || byte.is_ascii_digit() || b":_-".contains(&byte))
        && word.bytes().filter(u8::is_ascii_digit).count() <= 1
}

pub(super) fn head_length(words: &[&str]) -> usize {
    let Some(program) = words.first().map(|program| base_name(program)) else { return 0 };
    let most = match program {
        "git" => 1,
        _ if is_viewer(program) || among(ARRANGERS, program) || among(PLAIN_TOOLS, program) => 0,
        _ if words.get(1).is_some_and(|word| among("install add", word)) => 1,
        _ => 2,
    };
    1 + words[1..].iter().take(most).take_while(|word| is_subcommand(word)).count()
}
