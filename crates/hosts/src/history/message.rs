//! Parses a transcript's message without the parts that nothing reads, such as thinking, images and token counts.

use serde::de::{Deserialize, DeserializeSeed, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_json::{Map, Value};

/// What becomes of a field of a message, or of a block in it.
enum Field {
    Whole(&'static str),
    /// It holds blocks, which are pruned in turn.
    Pruned(&'static str),
    Skipped,
}

const WHOLE: [&str; 22] = [
    "type",
    "text",
    "id",
    "role",
    "model",
    "name",
    "input",
    "arguments",
    "stop_reason",
    "stopReason",
    "errorMessage",
    "tool_use_id",
    "toolCallId",
    "is_error",
    "isError",
    "status",
    "exitCode",
    "error",
    "message",
    "sessionId",
    "toolName",
    "ok",
];
const PRUNED: [&str; 3] = ["content", "details", "result"];

pub fn pruned<'de, D: Deserializer<'de>>(message: D) -> Result<Value, D::Error> {
    Pruner.deserialize(message)
}

struct Pruner;

impl<'de> DeserializeSeed<'de> for Pruner {
    type Value = Value;

    fn deserialize<D: Deserializer<'de>>(self, value: D) -> Result<Value, D::Error> {
        value.deserialize_any(self)
    }
}

macro_rules! keep_scalars {
    ($($visit:ident: $scalar:ty),*) => {
        $(fn $visit<E>(self, scalar: $scalar) -> Result<Value, E> {
            Ok(scalar.into())
        })*
    };
}

impl<'de> Visitor<'de> for Pruner {
    type Value = Value;

    fn expecting(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str("any JSON")
    }

    keep_scalars!(visit_bool: bool, visit_i64: i64, visit_u64: u64, visit_f64: f64, visit_str: &str);

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Value, A::Error> {
        std::iter::from_fn(|| items.next_element_seed(Self).transpose()).collect()
    }

    fn visit_map<A: MapAccess<'de>>(self, mut fields: A) -> Result<Value, A::Error> {
        let mut kept = Map::with_capacity(7);
        while let Some(field) = fields.next_key()? {
            match field {
                Field::Whole(name) => drop(kept.insert(name.to_owned(), fields.next_value()?)),
                Field::Pruned(name) => drop(kept.insert(name.to_owned(), fields.next_value_seed(Self)?)),
                Field::Skipped => fields.next_value().map(|IgnoredAny| ())?,
            }
        }
        Ok(kept.into())
    }
}

impl<'de> Deserialize<'de> for Field {
    fn deserialize<D: Deserializer<'de>>(name: D) -> Result<Self, D::Error> {
        name.deserialize_str(FieldName)
    }
}

struct FieldName;

impl Visitor<'_> for FieldName {
    type Value = Field;

    fn expecting(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str("a field's name")
    }

    fn visit_str<E>(self, name: &str) -> Result<Field, E> {
        let among = |names: &[&'static str]| names.iter().copied().find(|known| *known == name);
        Ok(among(&WHOLE).map(Field::Whole).or_else(|| among(&PRUNED).map(Field::Pruned)).unwrap_or(Field::Skipped))
    }
}
