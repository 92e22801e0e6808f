//! Size limits, and the check that every text from a caller passes before it is used.

use anyhow::{Result, ensure};
use evolve_base::text;
use evolve_learn::redact;

/// Characters in a name, a key, a tag or an id.
pub const NAME: usize = 200;
/// Characters in a summary or a title.
pub const LINE: usize = 4_000;
/// Characters in any other text.
pub const TEXT: usize = 200_000;
/// Values in a list.
pub const LIST: usize = 100;
/// Bytes in one MCP message, on any transport.
pub const MESSAGE: usize = 4 << 20;
/// Open HTTP connections of one server.
pub const CONNECTIONS: usize = 512;
/// Tool calls and resource reads for each workspace.
pub const REQUESTS_A_SECOND: f64 = 1_000.0;
pub const REQUEST_BURST: f64 = 10_000.0;

pub fn check(name: &str, value: &str, max: usize) -> Result<()> {
    let length = value.chars().count();
    ensure!(length <= max, "`{name}` has {length} characters; at most {max} are allowed");
    ensure!(!value.contains('\0'), "`{name}` contains a NUL character; only text is allowed");
    Ok(())
}

/// Text that may be absent: masked, with plain line ends, and without blank lines around it.
pub fn optional(name: &str, value: Option<&str>, max: usize) -> Result<Option<String>> {
    let Some(value) = value else { return Ok(None) };
    check(name, value, max)?;
    let masked = redact::mask(&value.replace("\r\n", "\n").replace('\r', "\n"));
    let lines: Vec<&str> = masked.trim_end().lines().skip_while(|line| line.trim().is_empty()).collect();
    Ok(text::non_empty(&lines.join("\n")))
}

pub fn required(name: &str, value: &str, max: usize) -> Result<String> {
    optional(name, Some(value), max)?.ok_or_else(|| anyhow::anyhow!("`{name}` is empty; give 1 to {max} characters"))
}

/// A short value on one line.
pub fn name(name: &str, value: Option<&str>) -> Result<Option<String>> {
    Ok(optional(name, value, NAME)?.map(|value| text::one_line(&value)))
}

pub fn names(argument: &str, values: &[String]) -> Result<Vec<String>> {
    ensure!(values.len() <= LIST, "`{argument}` has {} values; at most {LIST} are allowed", values.len());
    values.iter().filter_map(|value| name(argument, Some(value)).transpose()).collect()
}

pub fn within<T: PartialOrd + std::fmt::Display + Copy>(name: &str, value: T, min: T, max: T) -> Result<T> {
    ensure!(value >= min && value <= max, "`{name}` is {value}; it must be from {min} to {max}");
    Ok(value)
}
