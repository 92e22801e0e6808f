//! Secrets that are known by their shape, or by a label before them.

use std::borrow::Cow;
use std::sync::OnceLock;

use regex::{Captures, Regex};

use super::MASK;

struct Secret {
    /// Lower-case text without which the pattern cannot match. A hook compiles only what it needs.
    hints: &'static [&'static str],
    /// A further such check, where the hints are common.
    may_match: fn(&str) -> bool,
    /// The group `secret` is masked, or else the whole match.
    pattern: &'static str,
    /// Ordinary words also fit the pattern, so the value must look random too.
    doubtful: bool,
    /// The parts of a text that must be masked; the second is the secret's own.
    #[cfg_attr(not(test), expect(dead_code))]
    sample: [&'static str; 2],
}

const fn secret(hints: &'static [&'static str], pattern: &'static str, sample: [&'static str; 2]) -> Secret {
    Secret { hints, may_match: |_| true, pattern, doubtful: false, sample }
}

const SECRETS: [Secret; 24] = [
    secret(
        &["private key"],
        r"(?s)-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----.*?(?:-----END [A-Z ]*PRIVATE KEY[A-Z ]*-----|\z)",
        ["-----BEGIN RSA PRIVATE KEY-----\n", "MIIEowIBAAKCAQEA"],
    ),
    Secret {
        may_match: |text| text.contains('@'),
        ..secret(&["://"], r"://[^ \t\n/:@]*:(?<secret>[^ \t\n/]+)@", ["postgres://app:", "hun@ter2@"])
    },
    Secret {
        may_match: |text| text.contains('@'),
        ..secret(
            &["://"],
            r#"://[A-Za-z0-9_.-]+:(?<secret>[0-9]*[A-Za-z+=][A-Za-z0-9+=]*/[A-Za-z0-9+=/]*[A-Za-z0-9+=])@"#,
            ["postgres://app:", "hun/ter2@"],
        )
    },
    Secret {
        may_match: |text| text.contains('@'),
        doubtful: true,
        ..secret(&["://"], r"(?:https?|rediss?)://(?<secret>[A-Za-z0-9_-]{8,})@", ["https://", "9f8e7d6c5b4a@"])
    },
    secret(&["@tcp("], r"[A-Za-z0-9_]:(?<secret>[^ \t\n:]+)@tcp\(", ["root:", "tigerlily@tcp("]),
    Secret {
        doubtful: true,
        ..secret(&["?key=", "&key="], r"[?&]key=(?<secret>[A-Za-z0-9_-]{8,})", ["/maps?key=", "9f8e7d6c5b4a"])
    },
    secret(
        &["sk-", "k_live_", "k_test_"],
        r"(?-u:\b)(?:sk-|[sr]k_live_|[sr]k_test_)[A-Za-z0-9_-]{16,}",
        ["key sk-", "ant-api03-abcdefghij0123456789"],
    ),
    secret(
        &["ghp_", "gho_", "ghu_", "ghs_", "ghr_", "github_pat_", "glpat-"],
        r"(?:gh[pousr]_|github_pat_|glpat-)[A-Za-z0-9_-]{20,}",
        ["ghp_", "abcdefghijklmnopqrstuvwxyz0123456789"],
    ),
    secret(
        &["hf_", "npm_", "gsk_", "xai-", "tvly-", "pypi-"],
        r"(?-u:\b)(?:hf_|npm_|gsk_|xai-|tvly-(?:dev-)?|pypi-)[A-Za-z0-9]{30,}",
        ["hf_", "abcdefghijklmnopqrstuvwxyzABCDEFGH"],
    ),
    secret(&["evolve_"], r"evolve_[0-9a-f]{48}", ["evolve_", "0123456789abcdef0123456789abcdef0123456789abcdef"]),
    secret(&["akia", "asia"], r"(?-u:\b)(?:AKIA|ASIA)[A-Z0-9]{16}(?-u:\b)", ["AKIA", "IOSFODNN7EXAMPLE"]),
    secret(&["aiza"], r"AIza[A-Za-z0-9_-]{30,}", ["AIza", "SyA-abcdefghijklmnopqrstuvwxyz01234"]),
    secret(
        &["xox", "hooks.slack.com", "/bot/v2/hook/"],
        r"(?:xox[abeprs]-|hooks\.slack\.com/services/|/bot/v2/hook/)(?<secret>[A-Za-z0-9/-]{10,})",
        ["xoxb-", "1234567890-abcdefghij"],
    ),
    Secret {
        may_match: |text| {
            text.split(':').rev().skip(1).any(|before| before.bytes().rev().take_while(u8::is_ascii_digit).count() >= 6)
        },
        ..secret(
            &["0:", "1:", "2:", "3:", "4:", "5:", "6:", "7:", "8:", "9:"],
            r"[0-9]{6,12}:[A-Za-z0-9_-]{30,}",
            ["/bot123456789:", "AAE_abcdefghijklmnopqrstuvwxyz01234"],
        )
    },
    secret(
        &["eyj"],
        r"eyJ[A-Za-z0-9_-]{8,}\.eyJ[A-Za-z0-9_-]{8,}\.[A-Za-z0-9_-]*",
        ["eyJhbGciOiJIUzI1NiJ9.", "eyJzdWIiOiIxMjM0In0.c2lnbmF0dXJl"],
    ),
    secret(
        &["authorization"],
        r#"(?i-u:authorization)\\?["']? *[:=] *\\?["']?(?i-u:bearer|basic|token|digest|negotiate|ntlm|apikey|api-key|bot|oauth|ssws) +(?<secret>[A-Za-z0-9._~+/=:-]{6,})"#,
        ["Authorization: Basic ", "dXNlcjpwYXNz"],
    ),
    secret(
        &["cookie:"],
        r#"(?i-u:cookie): *(?<secret>[A-Za-z0-9_.-]+=[^\n"'`$\\][^\n"'`\\]*)"#,
        ["< Set-Cookie: ", "sid=tigerlily"],
    ),
    secret(
        &["pass"],
        r#"(?i-u:password|passwd|passphrase)=["']?(?<secret>[^ \t\n"'`&;,)$<{\[*=][^ \t\n"'`&;,)]{2,})"#,
        ["PGPASSWORD=", "swordfish"],
    ),
    secret(
        &["pass"],
        r#"(?i-u:password|passwd|passphrase)\\?["']? *[:=] *\\?["'](?<secret>[^\n"'\\$<{\[* ][^\n"'\\]{2,})\\?["']"#,
        ["{\"password\": \"", "correct horse\""],
    ),
    secret(
        &["identified ", "password '", "password('", r"password \"],
        r#"(?i-u:identified +(?:with +[a-z0-9_]+ +)?by|(?:with|encrypted|login|(?:user|role) +[!-~]+) +password) +\\?["'](?<secret>[^\n"'\\$<\[][^\n"'\\]*)"#,
        ["CREATE USER shop IDENTIFIED BY '", "tigerlily'"],
    ),
    secret(
        &["accountkey=", "accesskey=", ";pwd=", "_authtoken", "&sig=", "-signature="],
        r#"(?i-u:accountkey|accesskey|;pwd|_authtoken|&sig|x-(?:amz|goog)-signature)=(?<secret>[^ \t\n"'`&;$<{\[][^ \t\n"'`&;]{2,})"#,
        ["Server=db;Uid=shop;Pwd=", "tigerlily"],
    ),
    secret(
        &["machine "],
        r#"machine +[^ \n]+[ \n\t]+login +[^ \n]+[ \n\t]+password +(?<secret>[^ \n"'$<\[\\][^ \n"'\\]*)"#,
        ["machine api.example.com login shop password ", "tigerlily"],
    ),
    Secret {
        doubtful: true,
        ..secret(&["bearer"], r"(?i-u:bearer) +(?<secret>[A-Za-z0-9._~+/=-]{12,})", ["Bearer ", "abc123def456ghi789"])
    },
    Secret {
        doubtful: true,
        ..secret(
            &["key", "secret", "token", "pass", "密"],
            r#"(?:(?:(?i-u:api[_ -]?key|access[_-]?key|private[_-]?key|secret(?:[_-]?key)?|token|password|passwd)|密码|密钥)\\?["']? *[:=：] *|--(?:api-key|token|password) +)\\?["']?(?<secret>[A-Za-z0-9_+][A-Za-z0-9_+/=.!@#%^*~-]{6,})"#,
            ["\"api_key\": \"", "9f8e7d6c5b4a39281706"],
        )
    },
];

pub fn mask(text: String) -> String {
    static COMPILED: [OnceLock<Regex>; SECRETS.len()] = [const { OnceLock::new() }; SECRETS.len()];
    let hinted = hinted_secrets(text.as_bytes());
    let mut masked = text;
    for (at, (secret, compiled)) in SECRETS.iter().zip(&COMPILED).enumerate() {
        if hinted & (1 << at) == 0 || !(secret.may_match)(&masked) {
            continue;
        }
        let regex = compiled.get_or_init(|| Regex::new(secret.pattern).expect("a valid built-in pattern"));
        if let Cow::Owned(changed) = regex.replace_all(&masked, |found: &Captures| hide(secret, found)) {
            masked = changed;
        }
    }
    masked
}

/// A bit for each of [`SECRETS`] that has a hint in the text. It takes one pass, however many hints there are.
fn hinted_secrets(text: &[u8]) -> u32 {
    static FIRST: [u32; 256] = secrets_by_byte(0);
    static SECOND: [u32; 256] = secrets_by_byte(1);
    static THIRD: [u32; 256] = secrets_by_byte(2);
    let mut hinted = 0;
    for (at, pair) in text.windows(2).enumerate() {
        let third = THIRD[usize::from(text.get(at + 2).copied().unwrap_or(0))];
        let mut candidates = FIRST[usize::from(pair[0])] & SECOND[usize::from(pair[1])] & third & !hinted;
        while candidates != 0 {
            let secret = candidates.trailing_zeros();
            let is_here = |hint: &&str| {
                text[at..].get(..hint.len()).is_some_and(|here| here.eq_ignore_ascii_case(hint.as_bytes()))
            };
            hinted |= u32::from(SECRETS[secret as usize].hints.iter().any(is_here)) << secret;
            candidates &= candidates - 1;
        }
    }
    hinted
}

/// For each byte, a bit for each of [`SECRETS`] with a hint that allows it at this position.
const fn secrets_by_byte(position: usize) -> [u32; 256] {
    let (mut table, mut secret) = ([0; 256], 0);
    while secret < SECRETS.len() {
        let mut hints = SECRETS[secret].hints;
        while let [hint, others @ ..] = hints {
            assert!(hint.len() >= 2, "hints are looked for by their first two bytes");
            let mut byte = 0;
            while byte < table.len() {
                if position >= hint.len() || hint.as_bytes()[position] == (byte as u8).to_ascii_lowercase() {
                    table[byte] |= 1 << secret;
                }
                byte += 1;
            }
            hints = others;
        }
        secret += 1;
    }
    table
}

fn hide(secret: &Secret, found: &Captures) -> String {
    let whole = found.get_match();
    let value = found.name("secret").unwrap_or(whole);
    if secret.doubtful && !looks_random(value.as_str()) {
        return whole.as_str().to_owned();
    }
    let (start, end) = (value.start() - whole.start(), value.end() - whole.start());
    format!("{}{MASK}{}", &whole.as_str()[..start], &whole.as_str()[end..])
}

pub fn looks_random(value: &str) -> bool {
    let has = |class: fn(&char) -> bool| value.chars().any(|c| class(&c));
    has(char::is_ascii_digit) || (value.len() >= 24 && !value.contains(['.', '_']))
}

#[cfg(test)]
mod tests {
    use super::{MASK, SECRETS, Secret, hinted_secrets};
    use crate::redact::mask;

    #[test]
    fn each_pattern_masks_its_sample_once() {
        for Secret { sample: [before, value], .. } in SECRETS {
            let masked = mask(&format!("{before}{value}"));
            assert!(masked.contains(MASK) && !masked.contains(&value[1..]), "{masked}");
            assert_eq!(mask(&masked), masked);
        }
    }

    #[test]
    fn each_hint_is_found_anywhere_and_in_any_case() {
        for (at, secret) in SECRETS.iter().enumerate() {
            for hint in secret.hints {
                for text in [hint.to_string(), format!("é {}", hint.to_uppercase()), format!("{hint} é")] {
                    assert_ne!(hinted_secrets(text.as_bytes()) & (1 << at), 0, "{text}");
                }
            }
        }
        assert_eq!(hinted_secrets(b"ls: cannot access 'kept': No such file"), 0);
    }

    #[test]
    fn ordinary_text_is_left_alone() {
        for text in [
            "the token: expired yesterday",
            "use Bearer authentication for task-management-service-api",
            "password=$DB_PASSWORD and api_key = os.environ",
            "git@example.com:a/b.git at http://localhost:8080/a@b",
            "Pattern-Key: cron.telegram2 max_tokens=4096",
        ] {
            assert_eq!(mask(text), text);
        }
    }
}
