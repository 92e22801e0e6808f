//! Two clones log an error on the same day, and git merges their files.

use crate::support::{World, assert_has, assert_lacks, column};

const FILE: &str = ".learnings/ERRORS.md";
const ERRORS: [(&str, &str); 2] =
    [("Error: the kettle refused the widget", "Descale it"), ("Error: no oven answers on port 9", "Light it")];

/// The other clone is a branch on which another home logs.
fn merged(attributes: &str) -> World {
    let mut world = World::in_a_clone();
    world.write(".gitattributes", attributes);
    world.commit();
    world.git(&["branch", "theirs"]);
    for (branch, (error, fix)) in ["theirs", "main"].into_iter().zip(ERRORS) {
        world.evolve_home = world.home.join(branch);
        world.configure("");
        world.git(&["switch", branch]);
        assert_eq!(world.log_error(&format!("Logged on {branch}"), error, fix), "ERR-20260325-001");
        world.commit();
    }
    world.git(&["merge", "theirs"]);
    world
}

#[track_caller]
fn assert_apart(world: &World, session: &str) {
    for (own, other) in [(ERRORS[0], ERRORS[1]), (ERRORS[1], ERRORS[0])] {
        let said = world.session(session).fails("make", own.0);
        assert_has(&said, &[own.1]);
        assert_lacks(&said, &[other.1, "<<<<<<<", "======="]);
    }
    for reference in
        column(&world.json(&["list"])["entries"], "ref").into_iter().filter(|name| name.starts_with("ref-"))
    {
        assert_lacks(&world.run(&["show", reference]).success(), &["<<<<<<<", "Logged on main"]);
    }
}

#[test]
fn both_sides_of_a_conflict_are_recalled_and_doctor_names_the_file() {
    let world = merged("");
    let conflicted = world.read(FILE);
    assert_has(&conflicted, &["<<<<<<< HEAD"]);
    assert_apart(&world, "one");
    assert_has(&world.run(&["doctor"]).stdout, &["ERRORS.md has conflict markers"]);
    assert_has(&world.run(&["update", "ERR-20260325-001", "--status", "resolved"]).failure(), &["2 entries"]);
    world.json(&["tick"]);
    assert_eq!(world.read(FILE), conflicted);
    assert_eq!(world.log_error("A third", "Error: a third", "Wait"), "ERR-20260325-002");
}

#[test]
fn a_union_merge_is_read_apart_at_once_and_mended_by_the_scheduler() {
    let world = merged("*.md merge=union\n");
    assert_eq!(world.read(FILE).matches("## [ERR").count(), 1);
    assert_apart(&world, "one");
    world.json(&["tick"]);
    assert_eq!(world.read(FILE).matches("## [ERR").count(), 2);
    assert_apart(&world, "two");
}
