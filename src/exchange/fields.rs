//! Reads the fields of another program's JSON object: in snake_case or camelCase, with numbers as numbers or strings.

use anyhow::{Context, Result, bail};
use chrono::{DateTime, NaiveDateTime, TimeDelta};
use evolve_base::clock::Time;
use evolve_base::text;
use evolve_store::{Cx, limits};
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

#[derive(Clone, Copy)]
pub struct Fields<'a>(pub &'a Map<String, Value>);

impl<'a> Fields<'a> {
    /// `names` are alternatives, joined by `|`. A null counts as absent.
    pub fn get(self, names: &str) -> Option<&'a Value> {
        let find = |name| self.0.iter().find(|(key, value)| plain(key) == plain(name) && !value.is_null());
        names.split('|').find_map(find).map(|(_, value)| value)
    }

    pub fn has(self, names: &str) -> bool {
        self.get(names).is_some()
    }

    /// The keys that are none of `names`.
    pub fn other_than(self, names: &str) -> Vec<String> {
        self.0.keys().filter(|key| names.split('|').all(|name| plain(name) != plain(key))).cloned().collect()
    }

    pub fn object(self, name: &str) -> Result<Option<Self>> {
        let object = |value: &'a Value| value.as_object().map(Self).with_context(|| must_be(name, "an object"));
        self.get(name).map(object).transpose()
    }

    /// As it is written; a blank one counts as absent.
    pub fn text(self, names: &str) -> Result<Option<String>> {
        Ok(self.get(names).map(|value| text_of(names, value)).transpose()?.and_then(|text| text::non_empty(&text)))
    }

    pub fn required(self, names: &str) -> Result<String> {
        self.text(names)?.with_context(|| format!("`{}` is missing or empty", first(names)))
    }

    /// Masked and within its limit.
    pub fn checked(self, names: &str, max: usize) -> Result<Option<String>> {
        limits::optional(first(names), self.text(names)?.as_deref(), max)
    }

    /// A lone value counts as a list of one.
    pub fn list(self, names: &str) -> Result<Vec<String>> {
        match self.get(names) {
            Some(Value::Array(values)) => values.iter().map(|value| text_of(names, value)).collect(),
            _ => Ok(Vec::from_iter(self.text(names)?)),
        }
    }

    pub fn number(self, name: &str, max: f64) -> Result<Option<f64>> {
        let Some(text) = self.text(name)? else { return Ok(None) };
        limits::within(name, text.trim().parse().ok().with_context(|| must_be(name, "a number"))?, 0.0, max).map(Some)
    }

    pub fn count(self, name: &str) -> Result<Option<u32>> {
        match self.number(name, f64::from(u32::MAX))? {
            Some(number) if number.fract() != 0.0 => bail!(must_be(name, "a whole number")),
            number => Ok(number.map(|number| number as u32)),
        }
    }

    /// One of a closed set of words, in any letter case.
    pub fn word<T: DeserializeOwned>(self, name: &str) -> Result<Option<T>> {
        let word = |word: String| serde_json::from_value(word.trim().to_lowercase().into());
        self.text(name)?.map(word).transpose().with_context(|| format!("`{name}`"))
    }

    /// Seconds or milliseconds since 1970, or an ISO time. One without an offset is in the workspace's zone.
    pub fn time(self, cx: Cx, names: &str) -> Result<Time> {
        let written = self.required(names)?.trim().replacen(' ', "T", 1);
        let local = || Some(written.parse::<NaiveDateTime>().ok()?.and_local_timezone(cx.ws.zone).earliest()?.to_utc());
        let time = match written.parse::<f64>() {
            // From 2001 on, the two ranges do not meet. A smaller number is no time at all.
            Ok(seconds @ 1e9..1e10) => DateTime::from_timestamp_millis((1e3 * seconds) as i64),
            Ok(milliseconds) => DateTime::from_timestamp_millis(milliseconds as i64).filter(|_| milliseconds >= 1e12),
            Err(_) => written.parse::<Time>().ok().or_else(local),
        };
        let time = time.with_context(|| {
            must_be(names, "seconds or milliseconds since 1970, or a time such as 2026-03-25T14:09:53Z")
        })?;
        anyhow::ensure!(time <= cx.now() + TimeDelta::days(1), "`{}` is in the future", first(names));
        Ok(time)
    }
}

fn plain(name: &str) -> String {
    name.replace(['_', '-', ' '], "").to_lowercase()
}

fn text_of(names: &str, value: &Value) -> Result<String> {
    match value {
        Value::String(text) => Ok(text.clone()),
        Value::Number(number) => Ok(number.to_string()),
        _ => bail!(must_be(names, "text or a number")),
    }
}

fn first(names: &str) -> &str {
    names.split('|').next().unwrap_or(names)
}

fn must_be(names: &str, what: &str) -> String {
    format!("`{}` must be {what}", first(names))
}
