//! Fits arguments as models really send them to a tool's schema, or says what is allowed.

use anyhow::{Context, Result, bail};
use evolve_base::text;
use evolve_learn::redact;
use serde_json::{Map, Value};

use super::schema::Schema;

/// The arguments under their own names and types, and a warning for each unknown one.
pub fn normalise(schema: &Schema, given: Map<String, Value>) -> Result<(Map<String, Value>, Vec<String>)> {
    let properties = schema.get("properties").and_then(Value::as_object).context("the tool has no schema")?;
    let bare = |name: &str| name.replace(['_', '-'], "").to_lowercase();
    let is_required = |name: &str| {
        schema
            .get("required")
            .and_then(Value::as_array)
            .is_some_and(|names| names.iter().any(|required| required == name))
    };
    let (mut arguments, mut warnings) = (Map::new(), Vec::new());
    for (spelling, value) in given {
        let Some((name, property)) = properties.iter().find(|(name, _)| bare(name) == bare(&spelling)) else {
            warnings.push(format!("the unknown argument `{}` was ignored", quoted(&spelling)));
            continue;
        };
        // Models fill in arguments that they do not need.
        if value.is_null() || (value == "" && !is_required(name)) {
            continue;
        }
        let fitted = fit(property, &value)
            .with_context(|| format!("`{name}` must be {}, not {}", allowed(property), quoted(&value.to_string())))?;
        if arguments.insert(name.clone(), fitted.clone()).is_some_and(|other| other != fitted) {
            bail!("`{name}` is given twice with different values; give it once");
        }
    }
    if let Some((name, property)) =
        properties.iter().find(|(name, _)| is_required(name) && !arguments.contains_key(*name))
    {
        bail!("`{name}` is missing; it must be {}", allowed(property));
    }
    Ok((arguments, warnings))
}

fn quoted(given: &str) -> String {
    text::brief(&redact::mask(&text::clip(given, 400)), 60)
}

fn fit(property: &Value, value: &Value) -> Option<Value> {
    let unquoted =
        || value.as_str().map_or(Some(value.clone()), |text| serde_json::from_str(&text.trim().to_lowercase()).ok());
    let in_range = |number: &f64| {
        property["minimum"].as_f64().is_none_or(|min| *number >= min)
            && property["maximum"].as_f64().is_none_or(|max| *number <= max)
    };
    if let Some(words) = property["enum"].as_array() {
        let bare = |word: &str| word.replace(['_', '-', ' '], "").to_lowercase();
        return words.iter().find(|word| word.as_str().map(bare) == value.as_str().map(bare)).cloned();
    }
    match (property["type"].as_str()?, value) {
        ("string", Value::String(_)) => Some(value.clone()),
        ("string", Value::Number(number)) => Some(number.to_string().into()),
        ("boolean", _) => unquoted().filter(Value::is_boolean),
        ("number", _) => unquoted()?.as_f64().filter(in_range).map(Value::from),
        ("integer", _) => unquoted()?
            .as_f64()
            .filter(|number| in_range(number) && number.fract() == 0.0 && *number <= f64::from(u32::MAX))
            .map(|number| (number as i64).into()),
        ("array", Value::Array(items)) => items.iter().map(|item| fit(&property["items"], item)).collect(),
        ("array", Value::String(text)) => match serde_json::from_str(text) {
            Ok(list @ Value::Array(_)) => fit(property, &list),
            _ => Some(text.split(',').map(str::trim).collect()),
        },
        _ => None,
    }
}

fn allowed(property: &Value) -> String {
    if let Some(words) = property["enum"].as_array() {
        return format!("one of {}", words.iter().filter_map(Value::as_str).collect::<Vec<_>>().join(", "));
    }
    let range = match (property.get("minimum"), property.get("maximum")) {
        (Some(min), Some(max)) => format!(" from {min} to {max}"),
        (Some(min), None) => format!(" of {min} or more"),
        _ => String::new(),
    };
    match property["type"].as_str() {
        Some("integer") => format!("a whole number{range}"),
        Some("number") => format!("a number{range}"),
        Some("boolean") => "true or false".into(),
        Some("array") => "a list of strings".into(),
        _ => "a string".into(),
    }
}
