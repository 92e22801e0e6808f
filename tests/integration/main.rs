//! Tests of the built `evolve` binary, one module a topic. They do not link the library.

#![allow(clippy::unwrap_used, reason = "a panic is how a test fails")]

mod support;

mod doctor;
mod entries;
mod forms;
mod host_results;
mod http;
mod input;
mod memory;
mod outbox;
mod patches;
mod protocol;
mod review;
mod schedule;
mod search;
mod setup;
mod vectors;
mod workspaces;
