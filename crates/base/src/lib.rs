//! What every part of evolve needs. It knows no database, host or file format.

pub mod choice;
pub mod clock;
pub mod file;
pub mod json;
pub mod lines;
pub mod paths;
pub mod program;
pub mod search_terms;
pub mod text;
