//! The broad cause that a line of an error names.

use std::sync::LazyLock;

use serde::{Deserialize, Serialize};

use crate::text::has_any;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    NoProgram,
    /// The shell did not accept the line.
    Shell,
    /// An option, a subcommand or an argument is wrong.
    Usage,
    NoDependency,
    /// A hook, a sandbox, a permission or a policy said no.
    Guard,
    /// The tool is off or lacks a key.
    Unavailable,
    NoPath,
    /// The network or a service was down.
    Outage,
    /// The host's own checks on editing. They explain themselves.
    EditCheck,
    /// A test, a linter or a compiler found fault with the code.
    Findings,
    Other,
}

/// In the order in which they are tried.
const SIGNS: [(Cause, &str); 10] = [
    (
        Cause::EditCheck,
        "string to replace|not been read|modified since|unexpectedly modified|could not find the exact|failed to find expected|\
         no changes to make|no changes made|text must be unique|could not find edits|old_string and new_string|not in plan mode|\
         beyond end of file",
    ),
    (
        Cause::NoProgram,
        "command not found|is not recognized as|executable file not found|未找到命令|不是内部或外部命令",
    ),
    (
        Cause::Shell,
        "no matches found|bad substitution|bad pattern|parse error near|read-only variable|event not found|syntax error near",
    ),
    (
        Cause::NoDependency,
        "no module named|cannot find module|cannot find package|could not locate executable|is not installed|not installed.|\
         err_module_not_found|could not determine executable|failed to spawn|cannot open shared object",
    ),
    (
        Cause::Guard,
        "permission denied|not permitted|eacces|access denied|is denied|was denied|denied by|denied:|forbidden|blocked|not allowed|\
         sandbox|policy|protected|allowlist|escapes |outside the|outside of|approval|requires elevat|elevated is|read-only file|\
         hook declined|refusing to|refused the|must be root|are you root|superuser|not fully merged|security error|\
         checksum mismatch|for confirmation|secrets found|would be overwritten|权限|拒绝访问|禁止",
    ),
    (
        Cause::Unavailable,
        "unknown skill|no such tool|unknown tool|tool not found|not configured|api key|api_key|apikey|not available|is disabled|\
         not enabled|not logged in|no credentials|not supported on|agent type '|is not set|environment variable|can't reach the|\
         no supported browser|pairing required|insufficient_quota|current quota|externally-managed|未配置|未启用|不可用",
    ),
    (
        Cause::Usage,
        "unrecognized|unrecognised|illegal option|invalid option|unknown option|unknown flag|unknown shorthand|unknown switch|\
         unknown command|unknown argument|unknown json field|unknown field|unknown action|unknown primary|unknown parameter|\
         no such option|no such command|bad option|unexpected argument|unexpected parameter|invalid choice|invalid argument|\
         invalid value|invalid param|missing script|script not found|none of the selected packages|no rule to make target|\
         is not a git command|doesn't accept|does not accept|validationerror|validation failed|validation error| required|\
         missing required|must specify|must have|must be|must not have|requires a |requires an |is only supported|is not supported|unsupported |too many arguments|did not match any package|invalid command code|expects \\ followed|is not a docker command|not defined: -|\
         not provided but|no tests found|未知选项|无效的选项|参数",
    ),
    (
        Cause::NoPath,
        "no such file|does not exist|enoent|did not match any file|file not found|not a git repository|path not in the working tree|没有那个文件|文件不存在",
    ),
    (
        Cause::Outage,
        "timed out|timeout|econnreset|etimedout|enotfound|resolve host|rate limit|too many requests|temporarily|overloaded|\
         bad gateway|service unavailable|internal server error|hung up|connection reset|fetch failed|network is|\
         tls handshake|http 5|(429)|(500)|(502)|(503)|超时",
    ),
    (Cause::Findings, "assertionerror|assertion failed|expect(received)|error ts"),
];

/// A sign is searched for only if the line has each pair of its bytes.
fn first_with_a_sign(line: &str) -> Option<Cause> {
    static SPLIT: LazyLock<Vec<(&[u8], usize)>> = LazyLock::new(|| {
        let all = SIGNS
            .iter()
            .enumerate()
            .flat_map(|(at, (_, signs))| signs.split('|').map(move |sign| (sign.as_bytes(), at)));
        all.collect()
    });
    let pair = |bytes: &[u8]| usize::from(bytes[0] % 32) * 32 + usize::from(bytes[1] % 32);
    let mut has_pair = [false; 1024];
    line.as_bytes().windows(2).for_each(|bytes| has_pair[pair(bytes)] = true);
    let is_there = |sign: &[u8]| {
        sign.windows(2).all(|bytes| has_pair[pair(bytes)]) && memchr::memmem::find(line.as_bytes(), sign).is_some()
    };
    SPLIT.iter().find(|(sign, _)| is_there(sign)).map(|(_, at)| SIGNS[*at].0)
}

impl Cause {
    pub fn of(line: &str) -> Self {
        let is_a_variable =
            |word: &str| word.contains('_') && word.bytes().all(|byte| byte.is_ascii_uppercase() || byte == b'_');
        let lacks_a_variable = (line.contains('_').then(|| line.split_once("issing ")).flatten())
            .is_some_and(|(_, what)| what.split([' ', ',', '.']).next().is_some_and(is_a_variable));
        let line = line.to_ascii_lowercase();
        let is_missing_program = line.ends_with(": not found") && has_any(&line, &["sh: "]);
        // A site that says no is not down.
        let line = if !line.contains("fetch failed (4") || line.contains("(429)") {
            line
        } else {
            line.replace("fetch failed (4", "(4")
        };
        match first_with_a_sign(&line) {
            _ if is_missing_program => Self::NoProgram,
            // The project's own file, which is still being written.
            Some(Self::NoDependency) if has_any(&line, &["module '.", "module \".", "error ts"]) => Self::Findings,
            Some(Self::NoPath) if has_any(&line, &["role \"", "database \"", "column \"", "relation \""]) => {
                Self::Other
            }
            _ if line.contains("error ts") => Self::Findings,
            Some(cause) => cause,
            None if lacks_a_variable => Self::Unavailable,
            None if line.contains("tool ") && line.ends_with(" not found") => Self::Unavailable,
            None => Self::Other,
        }
    }

    /// The call was wrong as it was written, so the same call will fail again.
    pub fn is_in_the_call(self) -> bool {
        matches!(self, Self::NoProgram | Self::Shell | Self::Usage)
    }

    /// An outage or a red test is a failure, but not one that the agent should have avoided.
    pub fn is_a_mistake(self) -> bool {
        !matches!(self, Self::Outage | Self::Findings)
    }
}
