//! LRN, ERR and FEAT entries.

mod amend;
mod labels;
mod parse;
mod render;
#[cfg(test)]
mod tests;

pub use amend::{Amendment, without};
pub use labels::without_marks;
pub use parse::{parse, places};
pub use render::render;
