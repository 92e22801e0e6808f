//! How a lesson gains trust, changes and retires.

use evolve_learn::{Book, Standing, need, terms};

use crate::story::Story;

const NO_PYTHON: &str = "bash: python: command not found";

fn standings(story: &Story) -> Vec<Standing> {
    story.readings().iter().map(|reading| reading.standing).collect()
}

#[test]
fn a_trigger_that_works_again_retires_its_lesson_until_it_fails_again() {
    let mut story = Story::of(1, |story| story.fails("python a.py", NO_PYTHON).works("python3 a.py"));
    story.next_session().works("source .venv/bin/activate && python a.py").works("echo python");
    assert_eq!(standings(&story), [Standing::Confirmed]);
    assert_eq!(standings(story.works("python b.py")), [Standing::Retired]);
    assert_eq!(standings(story.next_session().fails("python a.py", NO_PYTHON)), [Standing::Confirmed]);
}

#[test]
fn the_remedy_changes_with_the_vote() {
    let mut story = Story::of(2, |story| story.fails("python a.py", NO_PYTHON).works("python3 a.py"));
    let mut then = |worked| story.next_session().fails("python a.py", NO_PYTHON).works(worked).briefing().concat();
    assert!(then("uv run python a.py").contains("`python3"));
    then("uv run python a.py");
    assert!(then("uv run python a.py").contains("`uv run python"));
}

#[test]
fn a_step_retires_once_it_is_not_needed_but_not_while_it_is_followed() {
    let learned = || {
        Story::of(2, |story| {
            story.fails("npm test", "Error: Cannot find module 'glob'").works("npm install").works("npm test")
        })
    };
    let (mut followed, mut needless) = (learned(), learned());
    for _ in 0..8 {
        followed.next_session().works("npm install").works("npm test");
        needless.next_session().works("npm test");
    }
    assert_eq!([standings(&followed), standings(&needless)], [[Standing::Confirmed], [Standing::Retired]]);
    assert!(followed.readings()[0].evidence > learned().readings()[0].evidence);
}

#[test]
fn a_step_that_keeps_failing_to_help_is_no_longer_told() {
    let error = "Error: Cannot find module 'glob'";
    let mut story = Story::of(2, |story| story.fails("npm test", error).works("npm install").works("npm test"));
    for _ in 0..3 {
        story.next_session().fails("npm test", error).works("npm install").fails("npm test", error);
    }
    assert_eq!(story.tellable(), [""; 0]);
}

#[test]
fn two_episodes_in_one_sitting_count_as_one() {
    let episode = |story: &mut Story| {
        _ = story.fails("curl localhost:80/up", "curl: (7) Connection refused").works("curl --ipv4 localhost:80/up")
    };
    let mut story = Story::default();
    (0..3).for_each(|_| episode(&mut story));
    assert_eq!(standings(&story), [Standing::Tentative]);
    episode(story.hours_later(20));
    assert_eq!(standings(&story), [Standing::Confirmed]);
}

#[test]
fn the_agent_is_asked_once_when_it_is_past_a_failure_that_keeps_coming() {
    let mut story = Story::default();
    let is_asked = |_: &u32| {
        let asked_too_early = story.next_session().fails("shop sync", "Error: the ledger is out of balance").said.len();
        assert_eq!(asked_too_early, 0);
        story.edits().works("shop sync").said.concat().contains("self_improvement_log")
    };
    assert_eq!((1..7).filter(is_asked).collect::<Vec<_>>(), [3]);
}

#[test]
fn what_is_frequent_and_recent_is_needed_most() {
    let mut story = Story::of(3, |story| story.fails("python a.py", NO_PYTHON).works("python3 a.py"));
    let first = |story: &Story| {
        let weight = |reading: &&evolve_learn::Reading| {
            (1e3 * need(reading.evidence, (story.now() - reading.last).num_days())) as i64
        };
        story.readings().iter().max_by_key(weight).map(|reading| reading.example().error.clone())
    };
    let pip = |story: &mut Story| {
        _ = story.next_session().fails("pip list", "bash: pip: command not found").works("pip3 list")
    };
    pip(&mut story);
    assert_eq!(first(&story).as_deref(), Some(NO_PYTHON));
    pip(story.hours_later(24 * 200));
    assert_eq!(first(&story).as_deref(), Some("bash: pip: command not found"));
}

#[test]
fn a_lesson_is_filed_under_its_cues_and_survives_being_stored() -> anyhow::Result<()> {
    let story = Story::of(1, |story| {
        story.fails("gh pr view 1 --json merged,url", "Unknown JSON field: \"merged\"").works("gh pr view 1 --json url")
    });
    let stored = serde_json::to_string(&story.book.lessons().collect::<Vec<_>>())?;
    let book = Book::new(serde_json::from_str::<Vec<_>>(&stored)?);
    let cued = |prompt| terms::cued_by_prompt(prompt).iter().flat_map(|term| book.under(term)).count();
    assert_eq!([cued("Ask gh whether it is merged"), cued("Write a poem")], [1, 0]);
    assert!(book.lessons().eq(story.book.lessons()));
    Ok(())
}
