//! Reads JSON as JavaScript writes it.

use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::text::pattern;

/// A string that was cut inside an emoji holds half of it, such as `\ud83d`. That reads as U+FFFD.
pub fn parse<T: DeserializeOwned>(json: &str) -> serde_json::Result<T> {
    let json = json.trim_start_matches('\u{feff}');
    serde_json::from_str(json).or_else(|_| serde_json::from_str(&without_halves(json)))
}

pub fn without_halves(json: &str) -> std::borrow::Cow<'_, str> {
    if !json.contains(r"\ud") && !json.contains(r"\uD") {
        return json.into();
    }
    let escapes = pattern!(r"(?i-u)\\\\|\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2}|(?<half>\\ud[89a-f][0-9a-f]{2})");
    escapes.replace_all(json, |found: &regex::Captures| found.name("half").map_or(&found[0], |_| r"\ufffd").to_owned())
}

/// The value with each of its strings changed, at any depth. Keys stay as they are.
pub fn map_strings(value: Value, change: &impl Fn(&str) -> String) -> Value {
    match value {
        Value::String(text) => change(&text).into(),
        Value::Array(values) => values.into_iter().map(|value| map_strings(value, change)).collect(),
        Value::Object(fields) => fields.into_iter().map(|(name, value)| (name, map_strings(value, change))).collect(),
        other => other,
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_half_an_emoji_is_replaced() -> serde_json::Result<()> {
        let read: String = super::parse(r#""a\ud83d \uDE00 \ud83d\ude00 \\ud83d \ud83d\ud83d\ude00\ud83d""#)?;
        assert_eq!(read, "a\u{fffd} \u{fffd} 😀 \\ud83d \u{fffd}😀\u{fffd}");
        Ok(())
    }
}
