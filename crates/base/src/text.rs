//! The learner's helpers on text, and hashes of text.

pub use evolve_learn::text::*;
use sha2::{Digest, Sha256};

pub fn sha256(bytes: impl AsRef<[u8]>) -> String {
    hex::encode(Sha256::digest(bytes))
}

/// A 128-bit key for a sequence of parts.
pub fn key_of(parts: &[&str]) -> String {
    sha256(parts.join("\0"))[..32].to_owned()
}

pub fn random_hex(digits: usize) -> String {
    hex::encode(rand::random::<[u8; 32]>())[..digits].to_owned()
}
