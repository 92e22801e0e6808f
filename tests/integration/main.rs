//! Tests of the built `evolve` binary, one module a topic. They do not link the library.

#![allow(clippy::unwrap_used, reason = "a panic is how a test fails")]

mod support;

mod protocol;
