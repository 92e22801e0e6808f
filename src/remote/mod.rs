//! Hooks and tools that use a shared server: this machine's side, and what the server does with their events.

mod client;
mod link;
mod shelf;
mod wire;

pub use client::{HOOK_PATIENCE, answer, greet, send_what_waits, stock_up};
pub use link::{Link, MACHINE_HEADER};
pub use shelf::Shelf;
pub use wire::{HOOK_PATH, Request, serve};
