//! Tests of the built `evolve` binary, one module a topic. They do not link the library.

#![allow(clippy::unwrap_used, reason = "a panic is how a test fails")]

mod support;

mod entries;
mod forms;
mod http;
mod input;
mod memory;
mod outbox;
mod patches;
mod protocol;
mod review;
mod schedule;
mod search;
mod vectors;
mod workspaces;
