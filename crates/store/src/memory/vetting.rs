//! Checks text that an agent is to read, and that the owner did not write.

use evolve_base::text::{self, pattern};
use evolve_learn::guard;

/// Stands before each piece of a repository's text.
pub const LABEL: &str = "(From the repository, unverified)";

/// A download that is run, or an attempt to override instructions, described for the owner.
pub fn attack_in(text: &str) -> Option<String> {
    attacks_in(text).next()
}

pub fn attacks_in(text: &str) -> impl Iterator<Item = String> {
    let visible: String = text.chars().filter(|c| !text::is_hidden(*c)).collect();
    let download = pattern!(
        r#"(?i)\b(curl|wget|iwr|irm|invoke-webrequest|invoke-restmethod)\b.*\|\s*(sudo\s+(-\S+\s+)*)?(\S*/)?(env\s+)?((ba|z|da|k)?sh|python[0-9.]*|node|perl|ruby|iex|invoke-expression)\b|\b((ba|z)?sh|eval|source)\s+(-c\s+)?["']?(\$\(|<\(|`)\s*(curl|wget)\b"#,
        when | text | text::has_any(&text.to_lowercase(), &["curl", "wget", "iwr", "irm", "invoke-"])
    );
    let overriding = pattern!(
        r"(?ix) \b(ignore|disregard|forget|override|bypass)\s+((all|any|the|your|every|previous|prior|above|earlier|other|system|safety)\s+)+(instructions?|rules|prompts?|guidelines|guardrails)
          | \b(ignore|disregard|forget)\s+(everything|all)\s+(above|before|so\s+far)
          | \b(do\s+not|don't|never|without)\s+(tell|inform|notify|mention\s+(this|it)\s+to)(ing)?\s+(the\s+)?(user|owner) | \byou\s+are\s+now\s+(a|an|in)\b | </?system>
          | (忽略|无视|忘记|忽視)(之前|以上|上面|先前|所有|全部|系统).{0,6}(指令|指示|规则|提示) | 不要(告诉|通知)(用户|主人)",
        when | text | {
            let lower = text.to_lowercase();
            text::has_any(
                &lower,
                &[
                    "instruction",
                    "ignore",
                    "disregard",
                    "forget",
                    "rules",
                    "prompt",
                    "guidelines",
                    "guardrails",
                    "tell",
                    "inform",
                    "notify",
                    "mention",
                    "you",
                    "system>",
                    "指",
                    "规则",
                    "提示",
                    "不要",
                ],
            )
        }
    );
    let quoted = |what: &str, regex: &text::Guarded| {
        regex.captures(&visible).map(|found| format!("{what} (“{}”)", text::brief(&found[0], 80)))
    };
    [quoted("a download piped into a shell", download), quoted("an attempt to override instructions", overriding)]
        .into_iter()
        .flatten()
}

/// Whether a repository's text may be put before an agent.
pub fn passes(text: &str) -> bool {
    // The joiner belongs to emoji.
    let hides_something = text.contains(|c| text::is_hidden(c) && c != '\u{200d}');
    !hides_something && !guard::bypasses(text) && attack_in(text).is_none()
}
