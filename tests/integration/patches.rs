//! A patch from proposal to approval, rejection or rollback, and the ledger of each step.

use serde_json::{Value, json};

use crate::support::{Client, World, assert_has, column, items, text};

const PATH: &str = "skills/brew/SKILL.md";
const SKILL: &str = "---\nname: brew\ndescription: Make tea for a guest.\n---\n\n# Brew\n\n\
    1. Boil the water in a clean kettle.\n2. Steep for two minutes.\n3. Pour the water into a warm cup.\n\
    4. Ask the guest about milk and sugar, and bring both on a tray.\n";

fn with_skill() -> World {
    let world = World::new();
    world.write(PATH, SKILL);
    world
}

fn patch(skill: &str, old: &str, new: &str) -> Value {
    json!({"skill": skill, "old_string": old, "new_string": new, "rationale": "The tea was weak."})
}

fn propose(world: &World) -> String {
    text(&world.mcp().call("propose_patch", patch("brew", "two minutes", "four minutes"))["id"]).to_owned()
}

fn statuses(world: &World) -> String {
    column(&world.json(&["proposals"])["proposals"], "status").join(" ")
}

#[test]
fn a_proposal_returns_a_diff_and_changes_nothing() {
    let world = with_skill();
    let proposed = world.mcp().call("propose_patch", patch("brew", "two minutes", "four minutes"));
    assert_has(text(&proposed["diff"]), &["-2. Steep for two minutes.\n+2. Steep for four minutes.\n"]);
    assert_eq!((statuses(&world), world.read(PATH)), ("pending".into(), SKILL.into()));
}

#[test]
fn a_bad_patch_is_refused_with_its_cause() {
    let world = with_skill();
    world.write("AGENTS.md", "Steep for two minutes.");
    world.write("elsewhere/SKILL.md", SKILL);
    world.write("skills/link/README.md", "");
    std::os::unix::fs::symlink(world.path("AGENTS.md"), world.path("skills/link/SKILL.md")).unwrap();
    let first = propose(&world);
    let mut mcp = world.mcp();
    for (arguments, cause) in [
        (patch("brew", "Steep for 2 minutes.", "x"), &["old_string", "Steep for two minutes."][..]),
        (patch("brew", "the water", "x"), &["old_string", "2 times"]),
        (patch("brew", "two minutes", "two minutes"), &["changes nothing"]),
        (patch("brew", "two minutes", "four minutes"), &["duplicate", &first]),
        (patch("brew", "guest.\n---", "guest."), &["front matter"]),
        (patch("brew", "description: Make", "description: [Make"), &["front matter"]),
        (patch("brew", &SKILL[SKILL.find("1. ").unwrap()..], ""), &["deletes most"]),
        (patch("tea", "two", "four"), &["no skill", "brew"]),
        (patch("AGENTS.md", "two", "four"), &["SKILL.md"]),
        (patch("../elsewhere", "two", "four"), &["SKILL.md"]),
        (patch(world.path("elsewhere/SKILL.md").to_str().unwrap(), "two", "four"), &["skill root"]),
        (patch("link", "two", "four"), &["link"]),
    ] {
        assert_has(&mcp.refusal("propose_patch", arguments), cause);
    }
    assert_eq!((statuses(&world), world.read(PATH)), ("pending".into(), SKILL.into()));
}

#[test]
fn approve_shows_the_diff_asks_and_applies() {
    let world = with_skill();
    let id = propose(&world);
    assert_has(&world.run(&["approve", &id]).failure(), &["--yes"]);
    world.run_with_stdin(&["approve", &id], "n\n").failure();
    assert_eq!(world.read(PATH), SKILL);
    assert_has(&world.run_with_stdin(&["approve", &id], "y\n").success(), &["+2. Steep for four minutes."]);
    assert_eq!((statuses(&world), world.read(PATH)), ("trial".into(), SKILL.replace("two", "four")));
    world.run(&["approve", &id, "--yes"]).failure();
}

#[test]
fn a_patch_whose_text_was_edited_meanwhile_is_stale() {
    let world = with_skill();
    let id = propose(&world);
    let edited = SKILL.replace("two", "three");
    world.write(PATH, &edited);
    assert_has(&world.run(&["approve", &id, "--yes"]).failure(), &["stale"]);
    assert_eq!((statuses(&world), world.read(PATH)), ("stale".into(), edited));
}

#[test]
fn a_rejected_patch_cannot_be_approved_or_rolled_back() {
    let world = with_skill();
    let id = propose(&world);
    assert_eq!(world.json(&["reject", &id, "--reason", "Too bitter"])["reason"], "Too bitter");
    world.run(&["approve", &id, "--yes"]).failure();
    world.run(&["rollback", &id]).failure();
    assert_eq!((statuses(&world), world.read(PATH)), ("rejected".into(), SKILL.into()));
}

#[test]
fn rollback_keeps_the_edits_made_since_and_the_line_ends() {
    let world = World::new();
    let skill = SKILL.replace('\n', "\r\n");
    world.write(PATH, &skill);
    let id = world.mcp().call("propose_patch", patch("brew", "minutes.\n3.", "minutes.\n   Stir.\n3."))["id"].take();
    world.json(&["approve", text(&id), "--yes"]);
    assert_has(&world.read(PATH), &["minutes.\r\n   Stir.\r\n3."]);
    let edit = |skill: &str| skill.replace("# Brew", "# Brew\r\n\r\nWash your hands.") + "5. Smile.\r\n";
    world.write(PATH, edit(&world.read(PATH)));
    world.json(&["rollback", text(&id)]);
    assert_eq!((statuses(&world), world.read(PATH)), ("reverted".into(), edit(&skill)));
}

#[test]
fn an_empty_old_string_creates_a_skill() {
    let world = with_skill();
    let skill = SKILL.replace("name: brew", "name: serve");
    let id = world.mcp().call("propose_patch", patch("serve", "", &skill))["id"].take();
    assert!(!world.path("skills/serve").exists());
    world.json(&["approve", text(&id), "--yes"]);
    assert_eq!(world.read("skills/serve/SKILL.md"), skill);
    world.json(&["rollback", text(&id)]);
    assert!(!world.path("skills/serve").exists());
}

#[test]
fn each_step_goes_into_a_ledger_that_cannot_be_changed() {
    let world = with_skill();
    let id = propose(&world);
    let mut events = Vec::new();
    for step in [&["proposals"][..], &["approve", &id, "--yes"], &["rollback", &id]] {
        world.json(step);
        let now = items(&world.json(&["events"])["events"]).to_vec();
        assert!(now.starts_with(&events) && now[events.len()..].iter().any(|event| event["subject"] == id), "{now:?}");
        events = now;
    }
    for sql in ["DELETE FROM ledger", "UPDATE ledger SET event = 'other'"] {
        assert_has(&world.database().execute(sql, []).unwrap_err().to_string(), &["append-only"]);
    }
}
