//! The bundle: genes, capsules and lessons under a hash of their content.

use anyhow::{Result, ensure};
use evolve_base::text;
use serde::Serialize;
use serde_json::{Value, json};

use super::lesson::Lesson;
use crate::change::genes::{Capsule, Gene};

pub const FILE: &str = "bundle.json";
const FORMAT: &str = "evolve-bundle";
const VERSION: u32 = 1;

/// It holds no fractions, whose spelling would differ between programs and so change the hash.
#[derive(Serialize)]
pub struct Content {
    pub genes: Vec<Gene>,
    pub capsules: Vec<Capsule>,
    pub lessons: Vec<Lesson>,
}

/// The bundle and its hash. The same content always gives the same bytes.
pub fn seal(content: Value) -> (Value, String) {
    let hash = hash_of(&content);
    (json!({"format": FORMAT, "version": VERSION, "sha256": hash, "content": content}), hash)
}

pub fn is_one(document: &Value) -> bool {
    document["format"] == FORMAT
}

pub fn verified_content(mut bundle: Value) -> Result<Value> {
    let version = &bundle["version"];
    ensure!(
        version.as_f64() == Some(VERSION.into()),
        "the bundle's `version` is {version}, and this evolve reads only the number {VERSION}"
    );
    ensure!(
        bundle["sha256"] == hash_of(&bundle["content"]),
        "the bundle's content does not match its `sha256`, so it was changed or damaged since it was exported"
    );
    Ok(bundle["content"].take())
}

/// Of compact JSON with sorted keys, so that reformatting the file does not matter.
fn hash_of(content: &Value) -> String {
    let mut sorted = content.clone();
    sorted.sort_all_objects();
    text::sha256(sorted.to_string())
}
