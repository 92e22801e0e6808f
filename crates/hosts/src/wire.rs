//! The pieces that hosts' wire types are made of.
//!
//! Hosts change their formats without notice, so a field that has another shape than expected counts as missing. Fields
//! that a type does not name, which hold most of a transcript's bytes, are skipped unread.

use std::marker::PhantomData;
use std::ops::Deref;

use chrono::{DateTime, Datelike};
use evolve_base::clock::Time;
use serde::Deserialize;
use serde::de::value::MapAccessDeserializer;
use serde::de::{self, DeserializeOwned, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};

#[derive(Debug, Default)]
pub struct Text(Option<String>);

#[derive(Debug, Default, Clone, Copy)]
pub struct Flag(pub Option<bool>);

#[derive(Debug, Default, Clone, Copy)]
pub struct Number(pub Option<f64>);

/// RFC 3339, or milliseconds since 1970.
#[derive(Debug, Default, Clone, Copy)]
pub struct Stamp(Option<Time>);

/// The text of a content, which is a string, a list of blocks, or something that has either.
#[derive(Debug, Default)]
pub struct Prose(pub String);

#[derive(Debug, Default)]
pub struct Table<T>(pub T);

/// A plain string, or a list of blocks.
#[derive(Debug, Default)]
pub struct Blocks<T> {
    pub plain: Option<String>,
    pub list: Vec<T>,
}

/// A result that is only text, or that has fields.
#[derive(Debug, Default)]
pub struct ProseOr<T> {
    pub prose: Option<String>,
    pub fields: T,
}

impl Text {
    /// `None` for a blank one too.
    pub fn get(&self) -> Option<&str> {
        self.0.as_deref().filter(|text| !text.trim().is_empty())
    }

    pub fn owned(&self) -> Option<String> {
        self.get().map(str::to_owned)
    }
}

impl Deref for Text {
    type Target = str;

    fn deref(&self) -> &str {
        self.0.as_deref().unwrap_or_default()
    }
}

impl PartialEq<&str> for Text {
    fn eq(&self, other: &&str) -> bool {
        **self == **other
    }
}

impl Flag {
    pub fn is_true(self) -> bool {
        self.0 == Some(true)
    }

    pub fn is_false(self) -> bool {
        self.0 == Some(false)
    }
}

impl Number {
    /// As an exit code: one other than 0.
    pub fn failure(self) -> Option<i64> {
        self.0.map(|code| code as i64).filter(|code| *code != 0)
    }
}

impl Stamp {
    pub fn of_millis(milliseconds: i64) -> Self {
        Self(DateTime::from_timestamp_millis(milliseconds))
    }

    /// A year that SQLite cannot order is as good as none.
    pub fn or(self, fallback: Time) -> Time {
        self.0.filter(|at| (2000..3000).contains(&at.year())).unwrap_or(fallback)
    }
}

impl<T> Deref for Table<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

impl<T> Blocks<T> {
    pub fn text(&self, of_block: impl Fn(&T) -> &Text) -> String {
        let joined =
            || self.list.iter().filter_map(|block| of_block(block).0.as_deref()).collect::<Vec<_>>().join("\n");
        self.plain.clone().unwrap_or_else(joined)
    }
}

/// What a type makes of each kind of JSON value.
trait Shape: Default {
    fn of_text(_: &str) -> Self {
        Self::default()
    }

    fn of_flag(_: bool) -> Self {
        Self::default()
    }

    fn of_number(_: f64) -> Self {
        Self::default()
    }

    fn of_list<'de, A: SeqAccess<'de>>(items: A) -> Result<Self, A::Error> {
        IgnoredAny.visit_seq(items).map(|_| Self::default())
    }

    fn of_table<'de, A: MapAccess<'de>>(fields: A) -> Result<Self, A::Error> {
        IgnoredAny.visit_map(fields).map(|_| Self::default())
    }
}

impl Shape for Text {
    fn of_text(text: &str) -> Self {
        Self(Some(text.to_owned()))
    }
}

impl Shape for Flag {
    fn of_flag(flag: bool) -> Self {
        Self(Some(flag))
    }
}

impl Shape for Number {
    fn of_number(number: f64) -> Self {
        Self(Some(number))
    }
}

impl Shape for Stamp {
    fn of_text(text: &str) -> Self {
        Self(text.parse().ok())
    }

    fn of_number(milliseconds: f64) -> Self {
        Self::of_millis(milliseconds as i64)
    }
}

impl Shape for Prose {
    fn of_text(text: &str) -> Self {
        Self(text.to_owned())
    }

    fn of_list<'de, A: SeqAccess<'de>>(mut items: A) -> Result<Self, A::Error> {
        let mut parts = Vec::new();
        while let Some(Self(part)) = items.next_element()? {
            parts.extend((!part.is_empty()).then_some(part));
        }
        Ok(Self(parts.join("\n")))
    }

    fn of_table<'de, A: MapAccess<'de>>(fields: A) -> Result<Self, A::Error> {
        #[derive(Default, Deserialize)]
        #[serde(default)]
        struct Holder {
            text: Text,
            content: Prose,
        }
        let Holder { text, content } = Holder::deserialize(MapAccessDeserializer::new(fields))?;
        Ok(text.0.map_or(content, Self))
    }
}

impl<T: Default + DeserializeOwned> Shape for Table<T> {
    fn of_table<'de, A: MapAccess<'de>>(fields: A) -> Result<Self, A::Error> {
        T::deserialize(MapAccessDeserializer::new(fields)).map(Self)
    }
}

impl<T: Default + DeserializeOwned> Shape for Blocks<T> {
    fn of_text(text: &str) -> Self {
        Self { plain: Some(text.to_owned()), list: Vec::new() }
    }

    fn of_list<'de, A: SeqAccess<'de>>(mut items: A) -> Result<Self, A::Error> {
        let mut list = Vec::new();
        while let Some(Table(block)) = items.next_element()? {
            list.push(block);
        }
        Ok(Self { plain: None, list })
    }
}

impl<T: Default + DeserializeOwned> Shape for ProseOr<T> {
    fn of_text(text: &str) -> Self {
        Self { prose: Some(text.to_owned()), fields: T::default() }
    }

    fn of_list<'de, A: SeqAccess<'de>>(items: A) -> Result<Self, A::Error> {
        Prose::of_list(items).map(|Prose(text)| Self { prose: Some(text), fields: T::default() })
    }

    fn of_table<'de, A: MapAccess<'de>>(fields: A) -> Result<Self, A::Error> {
        Table::of_table(fields).map(|Table(fields)| Self { prose: None, fields })
    }
}

struct AnyValue<S>(PhantomData<S>);

impl<'de, S: Shape> Visitor<'de> for AnyValue<S> {
    type Value = S;

    fn expecting(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str("any JSON")
    }

    fn visit_unit<E: de::Error>(self) -> Result<S, E> {
        Ok(S::default())
    }

    fn visit_bool<E: de::Error>(self, flag: bool) -> Result<S, E> {
        Ok(S::of_flag(flag))
    }

    fn visit_i64<E: de::Error>(self, number: i64) -> Result<S, E> {
        Ok(S::of_number(number as f64))
    }

    fn visit_u64<E: de::Error>(self, number: u64) -> Result<S, E> {
        Ok(S::of_number(number as f64))
    }

    fn visit_f64<E: de::Error>(self, number: f64) -> Result<S, E> {
        Ok(S::of_number(number))
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<S, E> {
        Ok(S::of_text(text))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, items: A) -> Result<S, A::Error> {
        S::of_list(items)
    }

    fn visit_map<A: MapAccess<'de>>(self, fields: A) -> Result<S, A::Error> {
        S::of_table(fields)
    }
}

macro_rules! read_by_shape {
    ($($name:ident $(<$inner:ident>)?),+) => {
        $(impl<'de $(, $inner: Default + DeserializeOwned)?> Deserialize<'de> for $name $(<$inner>)? {
            fn deserialize<D: Deserializer<'de>>(value: D) -> Result<Self, D::Error> {
                value.deserialize_any(AnyValue(PhantomData))
            }
        })+
    };
}

read_by_shape!(Text, Flag, Number, Stamp, Prose, Table<T>, Blocks<T>, ProseOr<T>);
