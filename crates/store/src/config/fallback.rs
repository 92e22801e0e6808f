//! What stands in for a `config.toml` that cannot be used, so that one typing error does not switch evolve off.

use std::io::Write;
use std::path::PathBuf;

use anyhow::Result;
use evolve_base::text::{self, pattern};
use evolve_learn::redact;

use super::{Config, Server};
use crate::home::Home;

const LAST_GOOD: &str = "config.last-good.toml";

/// The settings without keys and tokens. Feishu's are of no use without theirs.
pub fn without_credentials(source: &str) -> Result<String> {
    fn strip(value: &mut toml::Value) {
        match value {
            toml::Value::Table(table) => table.retain(|key, value| {
                strip(value);
                (!text::among("token api_key feishu", key) || value.as_str() == Some(Server::TOKEN_LEFT_OUT))
                    && value.as_str().is_none_or(|text| redact::mask(text) == text)
            }),
            toml::Value::Array(values) => values.iter_mut().for_each(strip),
            _ => {}
        }
    }
    // The parser's report quotes the line, which may hold a token.
    let mut settings =
        toml::Value::Table(source.parse().map_err(|_| anyhow::anyhow!("config.toml is not valid TOML"))?);
    // Hooks are to go on with that server's rules, and to keep their events for it.
    if let Some(server) = settings.get_mut("server").and_then(toml::Value::as_table_mut) {
        for (key, value) in server.iter_mut() {
            match (key.as_str(), value) {
                ("token", token) => *token = Server::TOKEN_LEFT_OUT.into(),
                ("projects", toml::Value::Table(projects)) => {
                    projects.iter_mut().for_each(|(_, token)| *token = Server::TOKEN_LEFT_OUT.into())
                }
                _ => {}
            }
        }
    }
    strip(&mut settings);
    Ok(toml::to_string(&settings)?)
}

pub fn keep_as_last_good(home: &Home, source: &str) -> Result<()> {
    let heading = format!("# A copy of config.toml ({}), for when that has an error.\n", &text::sha256(source)[..16]);
    let kept = std::fs::read_to_string(home.path(LAST_GOOD)).unwrap_or_default();
    if kept.starts_with(&heading) || (kept.is_empty() && source.is_empty()) {
        return Ok(());
    }
    let mut draft = tempfile::NamedTempFile::new_in(home.path(""))?;
    draft.write_all((heading + &without_credentials(source)?).as_bytes())?;
    draft.persist(home.path(LAST_GOOD))?;
    Ok(())
}

pub fn last_good(home: &Home) -> String {
    std::fs::read_to_string(home.path(LAST_GOOD)).unwrap_or_default()
}

/// The good settings, which also exclude whatever the broken file may be meant to.
pub fn standing_in(home: &Home, good: &str) -> Result<Config> {
    // With neither, nobody knows what is excluded.
    let bytes = std::fs::read(home.path("config.toml"))
        .or_else(|error| if good.is_empty() { Err(error) } else { Ok(Vec::new()) })?;
    let broken = String::from_utf8_lossy(&bytes).replace('\0', "");
    let mut config = Config::parse(good).unwrap_or_default();
    config.exclude.extend(perhaps_excluded(&broken));
    // The good copy has no token.
    let server =
        broken.parse::<toml::Table>().ok().and_then(|mut table| table.remove("server")?.try_into::<Server>().ok());
    config.server = server.filter(|server| server.check().is_ok()).unwrap_or(config.server);
    Ok(config)
}

/// The paths under any key that is not known to take others, since `exclude` may be the very key that is misspelt.
fn perhaps_excluded(source: &str) -> Vec<PathBuf> {
    let (mut paths, mut key) = (Vec::new(), String::new());
    for line in source.split(['\n', '\r']).filter(|line| !line.trim_start().starts_with('#')) {
        if let Some(found) = pattern!(r#"^[^A-Za-z/~]*([A-Za-z_.-]+)["']? *[=:]"#).captures(line) {
            key = found[1].rsplit('.').next().unwrap_or_default().to_owned();
        }
        if !text::among("path folder url workspaces skill_roots protected model evaluator validation_programs", &key) {
            let written = pattern!(r#"["'“”‘’]([/~][^"'“”‘’]*)|[ \[,=]([/~][^ ,\]"']+)"#).captures_iter(line);
            paths.extend(written.filter_map(|found| {
                Some(PathBuf::from(found.get(1).or(found.get(2))?.as_str().trim_end_matches([']', ',', ' '])))
            }));
        }
    }
    paths
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_excluded_folder_is_found_however_its_line_is_broken() {
        for source in [
            "exlude = ['~/my work']",
            "exclude = \"~/my work\"",
            "[telegram]\nchatid = 1\nexclude = [\n  \"~/my work\",\n]",
            "exclude = [“~/my work”]\n[[workspaces]]\npath = '/srv/agent'",
            "proxy = 'http://127.0.0.1:1' # a / b\nexclude = [\"~/my work]",
        ] {
            assert_eq!(perhaps_excluded(source), [PathBuf::from("~/my work")], "{source}");
        }
    }
}
