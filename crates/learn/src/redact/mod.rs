//! Masks secrets before text is stored or sent.

mod arguments;
mod programs;
mod shapes;
mod words;

pub const MASK: &str = "[REDACTED]";

/// Raise it whenever more is masked. Each home then masks what it has stored again.
pub const VERSION: u32 = 1;

/// The text with every recognised secret replaced by `[REDACTED]`.
pub fn mask(text: &str) -> String {
    let mut spans = arguments::credentials(text);
    spans.sort_by_key(|span| span.start);
    let (mut masked, mut done) = (String::with_capacity(text.len()), 0);
    for span in &spans {
        if span.start >= done {
            masked.extend([&text[done..span.start], MASK]);
        }
        done = done.max(span.end);
    }
    masked += &text[done..];
    // An error often repeats the password that it was given.
    let is_telling = |secret: &&str| secret.len() >= 8 && shapes::looks_random(secret);
    let secrets = spans.into_iter().map(|span| &text[span]).filter(is_telling).take(8);
    shapes::mask(secrets.fold(masked, |masked, secret| masked.replace(secret, MASK)))
}
