//! Reads what a model said, around its thinking and its code fences.

use std::borrow::Cow;

use anyhow::{Context, Result, anyhow};
use evolve_base::text::pattern;
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer};
use serde_json::Value;

use super::{Completion, Failure, Remedy};

/// A list's item that may have the wrong shape, which must not cost the items beside it.
pub struct Unchecked<T>(pub Result<T>);

impl<'de, T: DeserializeOwned> Deserialize<'de> for Unchecked<T> {
    fn deserialize<D: Deserializer<'de>>(source: D) -> Result<Self, D::Error> {
        Ok(Self(serde_json::from_value(Value::deserialize(source)?).context("it has the wrong shape")))
    }
}

impl<T: JsonSchema> JsonSchema for Unchecked<T> {
    fn schema_name() -> Cow<'static, str> {
        T::schema_name()
    }

    fn inline_schema() -> bool {
        true
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        T::json_schema(generator)
    }
}

pub(super) fn read<T>(completion: &Completion, parse: impl Fn(&str) -> Result<T>) -> Result<T, Failure> {
    let parsed = match without_thinking(&completion.text) {
        "" if completion.text.trim().is_empty() => Err(anyhow!("the answer is empty")),
        "" => Err(anyhow!("the answer has only thinking")),
        said => parse(said),
    };
    let cause = if completion.cut_off { "the output limit was reached: " } else { "" };
    parsed.map_err(|error| Remedy::Explain.after(format!("{cause}{error:#}")))
}

fn without_thinking(text: &str) -> &str {
    let text = text.trim();
    // Some chat templates write the opening tag themselves. In an answer that has begun, a tag is only quoted.
    match pattern!("</think(ing)?>").find(text).filter(|_| !text.starts_with(['{', '`'])) {
        Some(end) => text[end.end()..].trim(),
        None if pattern!("^<think(ing)?>").is_match(text) => "",
        None => text,
    }
}

/// The first JSON object, whatever stands around it.
pub(super) fn json<T: DeserializeOwned>(text: &str) -> Result<T> {
    let start = text.find('{').context("the answer has no JSON object")?;
    T::deserialize(&mut serde_json::Deserializer::from_str(&text[start..])).context("the JSON is malformed")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_object_is_found_behind_thinking_and_inside_fences() {
        let object = r#"{"said": "</think> {"}"#;
        for wrapping in ["@", "<think>{a}</think>\n@", "not {a}</think>@", "```json\n@\n```", "@ Done {}"] {
            let text = wrapping.replace('@', object);
            assert_eq!(json::<Value>(without_thinking(&text)).ok(), serde_json::from_str(object).ok(), "{text}");
        }
        assert_eq!(without_thinking("<think>perhaps {\"said\": 1}"), "");
    }
}
