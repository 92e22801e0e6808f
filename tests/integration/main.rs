//! Tests of the built `evolve` binary, one module a topic. They do not link the library.

#![allow(clippy::unwrap_used, reason = "a panic is how a test fails")]

mod support;

mod analysis;
mod approvals;
mod audit;
mod dashboard;
mod distill;
mod doctor;
mod durability;
mod entries;
mod erasing;
mod evaluator;
mod faults;
mod feishu;
mod fingerprints;
mod forms;
mod genes;
mod growth;
mod guards;
mod hooks;
mod host_results;
mod http;
mod ingest;
mod input;
mod learning;
mod lessons;
mod memory;
mod merges;
mod models;
mod one_truth;
mod outbox;
mod patches;
mod privacy;
mod protocol;
mod recovery;
mod reflection;
mod repositories;
mod review;
mod rewrites;
mod rules;
mod schedule;
mod search;
mod service;
mod setup;
mod sharing;
mod skill_cases;
mod status;
mod stress;
mod trials;
mod vectors;
mod workspaces;
