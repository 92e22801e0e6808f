//! Table tests of the learner, on invented calls.

mod fingerprints;
mod guards;
mod hosts;
mod lessons;
mod life;
mod outcomes;
mod owner;
mod secrets;
mod shell;
mod story;
mod tools;
