//! The shape that `docs/reference/architecture.md` describes, read from the source.

use std::collections::{BTreeMap, BTreeSet};

use regex::Regex;

use crate::support::in_repository;

/// A module may use only those after it.
const LAYERS: &str = "doors setup service schedule journal exchange remote app upkeep reflect review change observe search llm safety \
    audit chat system";

/// Each file's path and its code, without its unit tests.
fn sources(folder: &str) -> Vec<(String, String)> {
    let files = walkdir::WalkDir::new(in_repository(folder)).into_iter().flatten().map(walkdir::DirEntry::into_path);
    let read = |file: std::path::PathBuf| {
        let code = std::fs::read_to_string(&file).unwrap();
        let path = file.strip_prefix(in_repository("")).unwrap().to_str().unwrap().to_owned();
        (path, code.split("#[cfg(test)]").next().unwrap().to_owned())
    };
    let sources: Vec<_> = files.filter(|file| file.extension().is_some_and(|end| end == "rs")).map(read).collect();
    assert!(!sources.is_empty(), "{folder}");
    sources
}

/// The module of `src/`, or the crate, that a file is in.
fn part(path: &str) -> &str {
    path.split('/').nth(1).unwrap().trim_end_matches(".rs")
}

#[test]
fn each_module_uses_only_those_below_it() {
    let layers: Vec<&str> = LAYERS.split_whitespace().collect();
    let (paths, heads) = (Regex::new(r"crate::(\{[^;]*|\w+)").unwrap(), Regex::new(r"(?:^|[{,])\s*(\w+)").unwrap());
    let inner_lists = Regex::new(r"::\{[^{}]*\}").unwrap();
    let mut upward = Vec::new();
    for (path, code) in sources("src").iter().filter(|(path, _)| !["lib", "main"].contains(&part(path))) {
        let own =
            layers.iter().position(|layer| *layer == part(path)).unwrap_or_else(|| panic!("{path} is in no layer"));
        for used in paths.captures_iter(code) {
            let flat = inner_lists.replace_all(&used[1], "");
            let above = heads.captures_iter(&flat).filter(|head| layers[..own].contains(&&head[1]));
            upward.extend(above.map(|head| format!("{path} uses {}", &head[1])));
        }
        if code.contains(&"super::".repeat(path.matches('/').count() - usize::from(path.ends_with("/mod.rs")))) {
            upward.push(format!("{path} leaves its module by `super`"));
        }
    }
    assert_eq!(upward, [""; 0]);
    let documented = std::fs::read_to_string(in_repository("docs/reference/architecture.md")).unwrap();
    let rows = Regex::new(r"(?m)^\| `src/(\w+)").unwrap();
    assert_eq!(Vec::from_iter(rows.captures_iter(&documented).map(|row| row[1].to_owned())), layers);
}

#[test]
fn only_a_hosts_own_folder_names_it() {
    let table = std::fs::read_to_string(in_repository("crates/hosts/src/lib.rs")).unwrap();
    let rows = Regex::new(r#"(\w+) = "([\w-]+)" => (\w+)::ROW"#).unwrap();
    assert!(rows.find_iter(&table).count() >= 3);
    let all = [sources("src"), sources("crates")].concat();
    for (_, [variant, word, folder]) in rows.captures_iter(&table).map(|row| row.extract()) {
        let names_it = Regex::new(&format!(r#"Host::{variant}\b|(==|!=) "{word}""#)).unwrap();
        let is_free_to =
            |path: &str| path.starts_with(&format!("crates/hosts/src/{folder}/")) || path.contains("/tests/");
        let others = all.iter().filter(|(path, code)| !is_free_to(path) && names_it.is_match(code));
        assert_eq!(Vec::from_iter(others.map(|(path, _)| path)), [""; 0], "{word}");
    }
}

/// `upkeep` is exempt: erasing, merging and restoring are about every table.
#[test]
fn a_tables_sql_is_in_one_module() {
    let world = crate::support::World::new();
    world.json(&["list"]);
    let names = "SELECT group_concat(name, '|') FROM sqlite_schema WHERE type = 'table'";
    let names: String = world.database().query_row(names, [], |row| row.get(0)).unwrap();
    let uses = Regex::new(&format!(r"\b(?:FROM|JOIN|INTO|UPDATE) ({names})\b")).unwrap();
    let mut users: BTreeMap<String, BTreeSet<String>> = BTreeMap::new();
    for (path, code) in [sources("src"), sources("crates/store/src")].concat() {
        for table in uses.captures_iter(&code).filter(|_| part(&path) != "upkeep") {
            users.entry(table[1].to_owned()).or_default().insert(part(&path).to_owned());
        }
    }
    assert!(users.len() > 30, "{users:?}");
    users.retain(|_, modules| modules.len() > 1);
    assert_eq!(users, BTreeMap::new());
}
