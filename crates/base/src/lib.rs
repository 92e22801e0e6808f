//! What every part of evolve needs. It knows no database, host or file format.

pub mod choice;
pub mod json;
pub mod paths;
pub mod terms;
pub mod text;
