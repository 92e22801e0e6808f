use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use super::*;

/// The project's own skills, and those in the folder that `EVOLVE_TEST_SKILLS` names.
fn skills() -> Vec<String> {
    let own = ["examples", "integrations"].map(|folder| std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join(folder));
    let files = own
        .into_iter()
        .chain(std::env::var_os("EVOLVE_TEST_SKILLS").map(Into::into))
        .flat_map(walkdir::WalkDir::new)
        .flatten();
    files
        .filter(|file| file.file_name() == "SKILL.md")
        .filter_map(|file| std::fs::read_to_string(file.path()).ok())
        .collect()
}

#[test]
fn apply_then_revert_is_the_identity_and_keeps_edits_elsewhere() {
    let mut rng = StdRng::seed_from_u64(4);
    let mut applied = 0;
    for skill in skills() {
        for text in
            [skill.clone(), skill.replace('\n', "\r\n"), format!("\u{feff}{skill}"), skill.trim_end().to_owned()]
        {
            for _ in 0..25 {
                let start = text.floor_char_boundary(rng.random_range(4..text.len()));
                let old = &text[start..text.ceil_char_boundary(start + rng.random_range(1..200))];
                let new = [
                    "",
                    "one\ntwo 二\n",
                    &format!("{old}\nmore"),
                    &old[..old.floor_char_boundary(old.len() / 2)],
                    "the",
                ][rng.random_range(0..5)]
                .to_owned();
                let Ok(span) = Span::fitted(text.as_bytes(), old, &new) else { continue };
                let Some((patched, placement)) =
                    span.apply(text.as_bytes()).filter(|(patched, _)| patched != text.as_bytes())
                else {
                    continue;
                };
                applied += 1;
                assert_eq!(span.presence(text.as_bytes(), &placement), Presence::Absent);
                for added_on_top in ["", "an unrelated line\n"] {
                    let edited = [added_on_top.as_bytes(), &patched].concat();
                    let Presence::At(at) = span.presence(&edited, &placement) else { panic!("lost {span:?}") };
                    assert_eq!(span.undo(&edited, at), format!("{added_on_top}{text}").into_bytes());
                }
            }
        }
    }
    assert!(applied > 50, "only {applied} patches were tried");
}

#[test]
fn an_edit_inside_the_span_is_told_from_its_absence() {
    let span = Span { old: "Step one.".into(), new: "Step one.\nAlways check the output folder.".into() };
    let (_, placement) = span.apply(b"Intro\nStep one.\nEnd\n").expect("applies");
    let edited = b"Intro\nStep one.\nAlways check the build folder.\nEnd\n";
    assert_eq!((span.presence(edited, &placement), span.is_missing_from(edited)), (Presence::Edited, false));
    assert!(span.is_missing_from(b"A new version\nStep one.\nGoodbye\n"));
}
