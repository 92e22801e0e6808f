//! The ways in. A door translates and calls an operation; it holds no logic.

mod buttons;
pub mod cli;
mod hook;
mod mcp;
mod web;
