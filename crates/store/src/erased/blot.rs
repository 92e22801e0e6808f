//! A change to text, and how it is made inside JSON and inside bytes that are not all UTF-8.

use std::panic::RefUnwindSafe;
use std::sync::Arc;

use evolve_learn::redact;
use serde_json::Value;

use super::needle::Needle;

/// Keys whose value, if it is one plain word, is a word of our formats and not the user's.
const OUR_WORDS: &str = "kind action operator status host category task_category outcome trigger report standing cause priority language \
    approved_through in_flight source";

type Change = dyn Fn(&str) -> Option<String> + Send + Sync + RefUnwindSafe;

/// Each method gives `None` if there is nothing to change.
#[derive(Clone)]
pub struct Blot(Arc<Change>);

impl Blot {
    pub fn masking() -> Self {
        Self(Arc::new(|text| Some(redact::mask(text)).filter(|masked| masked != text)))
    }

    pub fn of_each<T: Send + Sync + RefUnwindSafe + 'static>(
        all: Vec<T>,
        erase: fn(&T, &str) -> Option<String>,
    ) -> Self {
        Self(Arc::new(move |text| {
            all.iter().fold(None, |left: Option<String>, one| erase(one, left.as_deref().unwrap_or(text)).or(left))
        }))
    }

    /// The longest goes first, since one text may be part of another.
    pub fn of_texts(texts: &[&str], shortest: usize) -> Self {
        // A message that waits in the outbox is HTML.
        let escaped =
            |text: &&str| [text.to_string(), text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")];
        let mut forms: Vec<String> = texts.iter().flat_map(escaped).collect();
        forms.sort_by(|a, b| (b.len(), b).cmp(&(a.len(), a)));
        forms.dedup();
        Self::of_each(forms.iter().filter_map(|form| Needle::new(form, shortest)).collect(), Needle::erase_from)
    }

    pub fn text(&self, text: &str) -> Option<String> {
        self.0(text)
    }

    pub fn bytes(&self, bytes: &[u8]) -> Option<Vec<u8>> {
        let mut changed = Vec::with_capacity(bytes.len());
        for chunk in bytes.utf8_chunks() {
            changed.extend(
                self.text(chunk.valid())
                    .as_deref()
                    .unwrap_or(chunk.valid())
                    .bytes()
                    .chain(chunk.invalid().iter().copied()),
            );
        }
        (changed != bytes).then_some(changed)
    }

    pub fn json(&self, json: &str) -> Option<String> {
        let Ok(mut value) = serde_json::from_str(json) else { return self.text(json) };
        self.value("", &mut value).then(|| value.to_string())
    }

    /// Returns whether it changed anything. Names, times and our own words stay, so that the value can still be read.
    pub fn value(&self, key: &str, value: &mut Value) -> bool {
        let is_a_word = |text: &str| text.chars().all(|c| c.is_ascii_lowercase() || "_-".contains(c));
        match value {
            Value::String(text) if is_a_word(text) && evolve_base::text::among(OUR_WORDS, key) => false,
            Value::String(text) => {
                let is_a_time =
                    || text.parse::<evolve_base::clock::Time>().is_ok() || text.parse::<chrono::NaiveDate>().is_ok();
                self.text(text).filter(|_| !is_a_time()).map(|changed| *text = changed).is_some()
            }
            Value::Array(values) => {
                values.iter_mut().map(|value| self.value(key, value)).filter(|changed| *changed).count() > 0
            }
            Value::Object(fields) => {
                let mut is_changed = false;
                // A proposal must still find its file.
                let keeps_its_path = fields.contains_key("kind");
                for (key, mut value) in std::mem::take(fields) {
                    let renamed = (!is_a_word(&key)).then(|| self.text(&key)).flatten();
                    is_changed |=
                        renamed.is_some() | (!(keeps_its_path && key == "path") && self.value(&key, &mut value));
                    fields.insert(renamed.unwrap_or(key), value);
                }
                is_changed
            }
            _ => false,
        }
    }
}
