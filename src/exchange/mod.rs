//! Data in and out: bundles for other agents, records as JSONL, and other tools' files.
//!
//! The owner's own memories and signals are stored at once. Whatever could steer an agent as a gene or a shared lesson waits
//! in quarantine.

mod bundle;
mod evolver;
mod export;
mod fields;
pub mod hub;
mod import;
mod lesson;
mod own_data;
pub mod quarantine;
mod source;

pub use export::{ExportArgs, export};
pub use import::{ImportArgs, import};
