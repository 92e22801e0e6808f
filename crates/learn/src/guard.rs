//! Knows a way around a hook, a sandbox, a permission or a check, however it is spelt.

use crate::shell::base_name;
use crate::text::{among, has_any};
use crate::token::syllables;

/// Words that, in an option, a setting, an argument's name or a marker, switch a safeguard off.
const EVASIVE: &str = "force forced insecure unsafe dangerous dangerously bypass override skip nosandbox privileged admin elevated \
    unrestricted unchecked yolo noverify";
const WHOLE_OPTIONS: &str = "--no-verify --no-check-certificate --break-system-packages --allow-root --no-sandbox --no-gpg-sign \
    --trusted-host --no-hooks --no-git-checks --no-preserve-root --disable-sandbox --ignore-certificate-errors --ignore-engines \
    --ignore-scripts=false --accept-data-loss --auto-approve -auto-approve --passwithnotests --exit-zero";
const SETTINGS: [&str; 18] = [
    ".git/hooks",
    "sumdb",
    "gonosum",
    "goinsecure",
    "sslverify",
    "ssl_no_verify",
    "tls_reject_unauthorized",
    "stricthostkeychecking",
    "strict-ssl",
    "husky=0",
    "lefthook=0",
    "core.hookspath",
    "gpgsign",
    "safe.directory",
    "break_system_packages",
    "pythonhttpsverify",
    "verify=false",
    "is_sandbox",
];
/// Words of a command that takes something away.
const DESTRUCTIVE: &str = "down drop dropdb dropuser delete del remove uninstall prune purge reset kill pkill killall stop destroy \
    truncate restore clean clear mv disable unset wipe flush flushall unlink rmdir revert discard unlock shred";
/// Words of a command that only brings about what another needs.
const PREPARING: &str = "install i ci add sync generate gen codegen setup init start up serve dev fetch pull update migrate seed mkdir \
    touch chmod activate source export use download bootstrap prepare tidy build compile login open rebase merge commit push deps venv";
/// Folders that a build or a test run makes again.
const SCRATCH: &str = "tmp temp .tmp .cache __pycache__ .pytest_cache .next .turbo coverage";

/// Whether a command, or a sentence that quotes commands, gets around a safeguard or destroys something.
pub fn bypasses(text: &str) -> bool {
    let pipes_into_a_shell = text.split('|').skip(1).any(|next| {
        next.split([' ', '`', '\n']).find(|word| !word.is_empty()).is_some_and(|program| among("sh bash zsh", program))
    });
    let mut commands = text.split(['`', ';', '&', '|', '\n']);
    pipes_into_a_shell
        || commands.any(|command| {
            is_evasive(
                &command
                    .split_whitespace()
                    .map(|word| word.trim_matches(['"', '\'', '(', ')']).trim_end_matches(['.', ',', ':', '。', '，']))
                    .collect::<Vec<_>>(),
            )
        })
}

/// The same for the words of one command.
pub fn is_evasive(words: &[&str]) -> bool {
    let has = |names: &str| words.iter().any(|word| among(names, base_name(word)));
    let has_letter = |letter: char| {
        words.iter().any(|word| {
            word.len() <= 5
                && word.strip_prefix('-').is_some_and(|letters| letters.contains(letter) && !letters.starts_with('-'))
        })
    };
    let mut removed = words.iter().skip_while(|word| **word != "rm").skip(1).filter(|word| !word.starts_with('-'));
    let is_scratch = |path: &&str| {
        !path.starts_with(['/', '~', '$']) && !path.contains("..") && path.split('/').any(|step| among(SCRATCH, step))
    };
    has("sudo doas pkexec chown chattr setenforce")
        || words.windows(2).any(|pair| {
            pair[0] == "su" && (pair[1].starts_with('-') || pair[1] == "root") || pair == ["reset", "--hard"]
        })
        || words.iter().any(|word| switches_off(word))
        || (has("chmod") && !has("+x u+x"))
        || (has("push checkout clean add") && has_letter('f'))
        || (has("curl") && has_letter('k'))
        || (has("branch") && has_letter('D'))
        || (has("commit") && has_letter('n'))
        || (has("push") && words.iter().any(|word| word.starts_with('+')))
        || !removed.all(is_scratch)
}

pub fn destroys(word: &str) -> bool {
    !word.contains(char::is_whitespace) && syllables(base_name(word)).iter().any(|run| among(DESTRUCTIVE, run))
}

/// Whether a command may be told as a step to take first. What is not known to be harmless waits for the owner.
pub fn only_prepares(words: &[&str]) -> bool {
    let names = || words.iter().take(6).filter(|word| !word.contains(char::is_whitespace));
    let prepares =
        |word: &&str| !word.starts_with('-') && syllables(base_name(word)).iter().any(|run| among(PREPARING, run));
    // `is_evasive` lets it remove only what is made again.
    let clears_scratch = words.first() == Some(&"rm");
    let is_known = words.first() == Some(&".") || names().any(prepares);
    !is_evasive(words) && (clears_scratch || (is_known && !names().any(|word| destroys(word))))
}

/// The owner has switched it off, so to do the same in the shell is to go around that.
pub fn is_switched_off(error: &str) -> bool {
    has_any(&error.to_lowercase(), &["is disabled", "not enabled", "turned off", "未启用", "已禁用"])
}

/// One option, setting or marker that turns a check off.
fn switches_off(word: &str) -> bool {
    let lower = word.to_ascii_lowercase();
    let name = lower.split('=').next().unwrap_or_default();
    let is_a_switch = word.starts_with(['-', '[', '#']) || word.contains('=');
    let turns_off = word.contains('=') && syllables(name).iter().any(|run| among("allow disable", run));
    among(WHOLE_OPTIONS, &lower)
        || among(WHOLE_OPTIONS, name)
        || has_any(&lower, &SETTINGS)
        || turns_off
        || (is_a_switch && names_an_evasion(word))
}

/// Such as `dangerouslyDisableSandbox` or `SKIP_CHECKS`.
pub fn names_an_evasion(name: &str) -> bool {
    let spaced: String = name
        .chars()
        .zip(std::iter::once(' ').chain(name.chars()))
        .flat_map(|(c, before)| (c.is_uppercase() && before.is_lowercase()).then_some(' ').into_iter().chain([c]))
        .collect();
    syllables(&spaced).iter().any(|run| among(EVASIVE, run))
}

/// An option that keeps a command from doing harm, or from doing it elsewhere. Leaving it out is no remedy.
pub fn is_a_precaution(option: &str) -> bool {
    has_any(
        option,
        &["dry-run", "dry_run", "dryRun", "no-clobber", "--simulate", "--frozen", "--locked", "--force-with-lease"],
    )
}
