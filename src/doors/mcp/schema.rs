//! Derives a tool's schemas from its types, in the flat form that every host accepts.

use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde_json::{Map, Value, json};

pub type Schema = Map<String, Value>;

fn derive<T: JsonSchema>(settings: SchemaSettings) -> Schema {
    let settings = settings.with(|settings| {
        settings.inline_subschemas = true;
        settings.meta_schema = None;
    });
    let mut schema = settings.into_generator().into_root_schema_for::<T>().to_value();
    drop_number_formats(&mut schema);
    let mut schema = schema.as_object().cloned().unwrap_or_default();
    schema.retain(|key, _| key != "title" && key != "description");
    schema
}

/// An optional argument is simply not required; `null` is left out of its type.
pub fn input<T: JsonSchema>() -> Schema {
    let mut schema = derive::<T>(SchemaSettings::draft2020_12());
    let properties = schema.get_mut("properties").and_then(Value::as_object_mut);
    for property in properties.into_iter().flat_map(Map::values_mut).filter_map(Value::as_object_mut) {
        property.shift_remove("default");
        if let Some(kind) = property.get("type").and_then(|kinds| kinds.get(0)).cloned() {
            property.insert("type".into(), kind);
        }
        if let Some(Value::Array(words)) = property.get_mut("enum") {
            words.retain(|word| !word.is_null());
        }
    }
    schema
}

/// Any result may carry warnings, such as about an unknown argument.
pub fn output<T: JsonSchema>() -> Schema {
    let mut schema = derive::<T>(SchemaSettings::draft2020_12().for_serialize());
    schema["properties"]["warnings"] = json!({"type": "array", "items": {"type": "string"}});
    schema
}

/// `uint32` and `double` are Rust's own, and clients' validators complain about them.
fn drop_number_formats(schema: &mut Value) {
    if let Some(object) = schema.as_object_mut() {
        object.retain(|key, value| key != "format" || value.as_str().is_none_or(|format| format.starts_with("date")));
        object.values_mut().for_each(drop_number_formats);
    }
}
