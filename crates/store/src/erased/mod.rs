//! How a text is found and blotted out, and the traces that keep it from coming back.

mod blot;
mod needle;
pub mod traces;

pub use blot::Blot;
pub use needle::{ERASED, Needle};
