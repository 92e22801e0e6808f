//! Learnings files as people really write them: each reads as expected, and a write changes only its own lines.

use std::collections::BTreeMap;
use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};

use regex::bytes::Regex;
use serde_json::{Value, json};
use similar::{Algorithm, DiffOp};

use crate::support::{Client, World, assert_has, column, in_repository, items, text};

const FIELDS: [&str; 10] =
    ["id", "kind", "summary", "priority", "status", "area", "logged", "pattern_key", "recurrence_count", "see_also"];
const LEARNINGS: &str = ".learnings/LEARNINGS.md";
const ENTRY: &str = "## [LRN-20260101-001] insight\n\n**Status**: pending\n\n### Summary\nOil the hinge.\n";

struct Form {
    name: String,
    /// Where it goes in a workspace.
    path: String,
    bytes: Vec<u8>,
    entries: Vec<Value>,
}

fn forms() -> Vec<Form> {
    let read = |name: &str| fs::read(in_repository("tests/data/forms").join(name)).unwrap();
    let expected: BTreeMap<String, Value> = serde_json::from_slice(&read("expected.json")).unwrap();
    assert_eq!(expected.len(), 15);
    let form = |(name, expected): (String, Value)| Form {
        path: format!(".learnings/{}", name.split_once('.').unwrap().1),
        bytes: read(&name),
        entries: items(&expected["entries"]).to_vec(),
        name,
    };
    expected.into_iter().map(form).collect()
}

fn replace(bytes: &[u8], pattern: &str, with: impl regex::bytes::Replacer) -> Vec<u8> {
    Regex::new(pattern).unwrap().replace_all(bytes, with).into_owned()
}

fn with_crlf(bytes: &[u8]) -> Vec<u8> {
    replace(bytes, r"\r?\n", b"\r\n")
}

/// The listed entries, with only the fields that `expected.json` speaks of.
fn listed(world: &World) -> Vec<Value> {
    let known = |entry: &Value| {
        let mut entry = entry.as_object().unwrap().clone();
        entry.retain(|field, _| FIELDS.contains(&field.as_str()));
        Value::Object(entry)
    };
    items(&world.json(&["list"])["entries"]).iter().map(known).collect()
}

#[test]
fn every_form_reads_as_expected() {
    for form in forms() {
        let (world, bytes) = (World::new(), form.bytes);
        world.write(&form.path, &bytes);
        assert_eq!(listed(&world), form.entries, "{}", form.name);
        assert_eq!(world.bytes(&form.path), bytes, "reading changed {}", form.name);
    }
}

/// The lines of `before` that are not in `after`, as bytes.
fn lines_lost(before: &[u8], after: &[u8]) -> Vec<String> {
    let [before, after] = [before, after].map(|bytes| bytes.split(|byte| *byte == b'\n').collect::<Vec<_>>());
    let changes = similar::capture_diff_slices(Algorithm::Myers, &before, &after);
    let lost = changes.iter().filter(|change| !matches!(change, DiffOp::Equal { .. })).flat_map(DiffOp::old_range);
    // A last line without an end gets one if something is added after it.
    let was_ended = |at: &usize| *at + 1 == before.len() && after.contains(&&[before[*at], b"\r"].concat()[..]);
    lost.filter(|at| !was_ended(at)).map(|at| String::from_utf8_lossy(before[at]).into_owned()).collect()
}

fn every_write_changes_only_its_own_lines(saved: fn(&[u8]) -> Vec<u8>) -> Vec<Vec<u8>> {
    let write_to = |form: Form| {
        let world = World::new();
        world.write(&form.path, saved(&form.bytes));
        let mut mcp = world.mcp();
        let mut entries = items(&world.json(&["list"])["entries"]).to_vec();
        let kind = ["ERROR", "FEATURE"].into_iter().find(|kind| form.path.contains(kind)).unwrap_or("learning");
        let before = world.bytes(&form.path);
        let new = mcp.call("self_improvement_log", json!({"type": kind, "summary": "A new one", "error": "boom"}));
        assert!(world.bytes(&form.path).starts_with(&before), "{}", form.name);

        for entry in &mut entries {
            let mut write = |tool: &str, arguments: Value, own_lines: &[&str]| {
                let before = world.bytes(&form.path);
                let result = mcp.call(tool, arguments);
                for line in lines_lost(&before, &world.bytes(&form.path)) {
                    assert!(own_lines.iter().any(|own| line.contains(own)), "{} lost {line:?}", form.name);
                }
                result
            };
            let id = entry["ref"].clone();
            let mut repeat = json!({"type": entry["kind"]});
            for field in ["summary", "details", "error", "command", "suggested_action"] {
                repeat[field] = entry[field].clone();
            }
            let repeated = write(
                "self_improvement_log",
                repeat,
                &["Status", "状态", "Recurrence-Count", "Last-Seen", "**Resolved**"],
            );
            assert_eq!((&repeated["ref"], &repeated["created"]), (&id, &json!(false)), "{}", form.name);
            write("update_learning", json!({"id": id, "note": "Seen on Monday"}), &[]);
            write("update_learning", json!({"id": id, "verdict": "helped"}), &[]);
            write("update_learning", json!({"id": id, "repeat_of": new["id"]}), &["Recurrence-Count", "See Also"]);
            *entry =
                write("update_learning", json!({"id": id, "status": "wont_fix", "note": "No"}), &["Status", "状态"]);
            assert_eq!((&entry["ref"], text(&entry["status"])), (&id, "wont_fix"), "{}", form.name);
            assert_eq!(items(&entry["see_also"]).last(), Some(&new["id"]), "{}", form.name);
            assert!(entry["recurrence_count"].as_u64() >= Some(3), "{}: {entry}", form.name);
        }
        let after = listed(&world);
        assert_eq!(after.len(), form.entries.len() + 1, "{}", form.name);
        for (after, before) in after.iter().zip(&form.entries) {
            for field in ["id", "kind", "summary", "priority", "area", "logged", "pattern_key"] {
                assert_eq!(after[field], before[field], "{}", form.name);
            }
        }
        world.bytes(&form.path)
    };
    forms().into_iter().map(write_to).collect()
}

#[test]
fn writes_keep_every_other_byte() {
    every_write_changes_only_its_own_lines(<[u8]>::to_vec);
}

#[test]
fn writes_to_a_crlf_file_use_crlf() {
    for written in every_write_changes_only_its_own_lines(with_crlf) {
        assert_eq!(with_crlf(&written), written);
    }
}

#[test]
fn a_utf16_file_is_named_and_left_alone_while_the_others_work() {
    let world = World::new();
    let utf16: Vec<u8> = format!("\u{feff}{ENTRY}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    world.write(LEARNINGS, &utf16);
    assert_has(&world.run(&["log", "--summary", "New"]).failure(), &["LEARNINGS.md", "UTF-16", "UTF-8"]);
    world.json(&["log", "--type", "error", "--summary", "Elsewhere"]);
    let list = world.json(&["list"]);
    assert_eq!(column(&list["entries"], "summary"), ["Elsewhere"]);
    assert_has(text(&list["warnings"][0]), &["LEARNINGS.md", "UTF-16"]);
    assert_eq!(world.bytes(LEARNINGS), utf16);
}

#[test]
fn a_file_with_cr_line_ends_is_named_and_not_taken_for_empty() {
    let world = World::new();
    world.write(LEARNINGS, ENTRY.replace('\n', "\r"));
    assert_has(text(&world.json(&["list"])["warnings"][0]), &["LEARNINGS.md", "CR", "LF"]);
    assert_has(&world.run(&["log", "--summary", "New"]).failure(), &["LEARNINGS.md", "CR"]);
}

#[test]
fn a_read_only_file_is_read_but_not_written() {
    let world = World::new();
    world.write(LEARNINGS, ENTRY);
    fs::set_permissions(world.path(LEARNINGS), Permissions::from_mode(0o444)).unwrap();
    assert_eq!(listed(&world).len(), 1);
    for command in [&["log", "--summary", "New"][..], &["update", "LRN-20260101-001", "--status", "resolved"]] {
        assert_has(&world.run(command).failure(), &["LEARNINGS.md", "read-only"]);
    }
    assert_eq!(world.read(LEARNINGS), ENTRY);
}

#[test]
fn a_write_keeps_the_link_and_the_mode() {
    let world = World::new();
    let real = world.home.join("dotfiles/lessons.md");
    world.write(&real, ENTRY);
    fs::set_permissions(&real, Permissions::from_mode(0o640)).unwrap();
    fs::create_dir(world.path(".learnings")).unwrap();
    symlink(&real, world.path(LEARNINGS)).unwrap();
    world.json(&["log", "--summary", "New"]);
    world.json(&["update", "LRN-20260101-001", "--status", "resolved"]);
    assert_eq!(fs::read_link(world.path(LEARNINGS)).unwrap(), real);
    assert_eq!(fs::metadata(&real).unwrap().permissions().mode() & 0o777, 0o640);
    assert_eq!(fs::read_dir(real.parent().unwrap()).unwrap().count(), 1);
    assert_has(&world.read(&real), &["**Status**: resolved", "New"]);
}

#[test]
fn a_file_name_in_another_letter_case_is_the_one_written() {
    let world = World::new();
    world.write(".learnings/learnings.md", ENTRY);
    world.json(&["log", "--summary", "New"]);
    assert_eq!(fs::read_dir(world.path(".learnings")).unwrap().count(), 1);
    assert_eq!(listed(&world).len(), 2);
}
