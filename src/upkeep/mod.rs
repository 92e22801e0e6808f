//! The jobs that go through everything that is kept. Only they write SQL for tables that other modules own.

pub mod erase;
pub mod erasure;
pub mod forget;
pub mod leaps;
pub mod merge;
pub mod placing;
pub mod restore;
pub mod upgrade;
