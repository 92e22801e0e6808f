//! The time, which comes in from outside so that a month can be played in a second.

use anyhow::{Context, Result};
use chrono::{DateTime, TimeDelta, Utc};

pub type Time = DateTime<Utc>;

#[derive(Debug, Clone, Copy, Default)]
pub struct Clock {
    offset: TimeDelta,
}

impl Clock {
    /// The system's clock, or one that starts at `EVOLVE_NOW`.
    pub fn from_environment() -> Result<Self> {
        match std::env::var("EVOLVE_NOW") {
            Ok(start) => Ok(Self::starting_at(parse_time("EVOLVE_NOW", &start)?)),
            Err(_) => Ok(Self::default()),
        }
    }

    pub fn starting_at(start: Time) -> Self {
        Self { offset: start - Utc::now() }
    }

    pub fn now(self) -> Time {
        Utc::now() + self.offset
    }
}

pub fn parse_time(name: &str, text: &str) -> Result<Time> {
    DateTime::parse_from_rfc3339(text.trim())
        .map(|time| time.to_utc())
        .with_context(|| format!("`{name}` must be an RFC 3339 time such as 2026-03-25T14:09:53+08:00"))
}
