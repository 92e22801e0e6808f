//! The ways out of a shell command's failure, and what is no way out.

use evolve_learn::{Language, Report};
use serde_json::json;

use crate::story::{ROOT, Story, assert_rows};

const NO_PYTHON: &str = "bash: python: command not found";

#[test]
fn one_episode_is_enough_where_the_error_names_what_was_changed() {
    assert_rows(
        [
            ("cd a && python b.py 2>&1 | tail", NO_PYTHON, "cd a && python3 b.py", "`python` fails here (command not found). `python3 PATH` works."),
            ("cat -A a.ts", "cat: illegal option -- A", "sed -n 3p a.ts | cat -vet", "`cat -A` fails here (illegal option -- A). `cat -vet` works."),
            ("pytest t/a.py", "zsh: command not found: pytest", "uv run --with pytest pytest t/a.py", "`pytest` fails here (command not found). `uv run --with pytest pytest PATH` works."),
            ("rg -n cart src/", "sh: 1: rg: not found", "grep -rn cart src/", "`rg` fails here (command not found). `grep -rn cart PATH` works."),
            ("wrap bun run test", "error: unrecognized subcommand 'bun'", "bun run test", "`wrap bun` fails here (unrecognized subcommand 'bun'). It works without `wrap`: `bun run test`."),
            ("gh pr view 19 --json state,merged", "Unknown JSON field: \"merged\"", "gh pr view 19 --json state", "`gh pr view --json merged` fails here (Unknown JSON field: \"merged\"). It works without `merged`: `gh pr view N --json state`."),
            ("vault run -- make", "Error: You must specify a project", "vault run --project shop -- make", "`vault run` without `--project` fails here (You must specify a project). `vault run --project shop -- make` works."),
            ("npm run typecheck", "npm error Missing script: \"typecheck\"", "npx tsc --noEmit", "`npm run typecheck` fails here (Missing script: \"typecheck\"). `npx tsc --noEmit` works."),
            ("shop restart", "error: unknown command 'restart'", "shop gateway restart", "`shop restart` fails here (unknown command 'restart'). `shop gateway restart` works."),
            ("git add app/[id]/a.ts", "(eval):1: no matches found: app/[id]/a.ts", "git add 'app/[id]/a.ts'", "The shell refuses an unquoted glob or `[…]` that matches no file, as for `git add` (no matches found). Put such a word in quotes."),
        ]
        .map(|(failed, error, worked, line)| {
            let story = Story::of(1, |story| story.fails(failed, error).works("ls").works(worked));
            (failed.to_owned(), story.briefing(), vec![line.to_owned()])
        }),
    );
}

#[test]
fn what_is_not_the_same_job_is_no_remedy() {
    let no_yaml = "ModuleNotFoundError: No module named 'yaml'";
    assert_rows(
        [
            ("make site", "Error: the theme is unknown", "make site 2>&1 | tail -20"),
            ("ls docs/guide", "ls: cannot access 'docs/guide': No such file or directory", "git checkout -b guide"),
            ("git pull", "fatal: the remote end hung up unexpectedly", "git pull --rebase"),
            ("python a.py", no_yaml, "python b.py"),
            ("python a.py", NO_PYTHON, "cat a.py"),
            ("python a.py", NO_PYTHON, "which python3"),
            ("python a.py", NO_PYTHON, "python3 a.py &"),
            ("python a.py", NO_PYTHON, "python3 a.py 2>/dev/null | head"),
            ("npm run deploy", "npm error Missing script: \"deploy\"", "npm run lint"),
            ("pnpm add a@workspace:*", "(eval):1: no matches found: a@workspace:*", "git add a.ts"),
            ("pytest -x", "FAILED t.py::total - ZeroDivisionError: division by zero\n1 failed", "pytest -x -k other"),
            ("shop --version", "error: unrecognized arguments: --version", "shop --help"),
            (
                "cat notes/2026-03-02.md",
                "cat: notes/2026-03-02.md: No such file or directory",
                "cat notes/2026-03-01.md",
            ),
            ("cat /etc/shop", "cat: /etc/shop: Permission denied", "cat README.md"),
        ]
        .map(|(failed, error, worked)| {
            let story = Story::of(3, |story| story.fails(failed, error).works(worked));
            let remedies = story
                .readings()
                .iter()
                .filter_map(|reading| reading.words(Language::English).remedy)
                .collect::<Vec<_>>();
            (format!("{failed} then {worked}"), remedies, Vec::new())
        }),
    );
}

#[test]
fn only_a_call_that_worked_proves_a_remedy() {
    let story = Story::of(1, |story| {
        story.fails("python a.py", NO_PYTHON).prints("python2 a.py | tail", "bash: python2: command not found");
        story.call("Bash", json!({"command": "python3 a.py"}), Report::Running, "")
    });
    assert_eq!(story.tellable(), [""; 0]);
}

#[test]
fn a_step_first_takes_two_episodes_and_makes_one_lesson_for_all_its_errors() {
    let mut story = Story::of(1, |story| {
        story.fails("bun run build", "sh: tsc: command not found").works("bun install").works("bun run build")
    });
    assert_eq!(story.briefing(), [""; 0]);
    story
        .next_session()
        .fails("bun test", "error: Cannot find package 'glob'")
        .works("bun install 2>&1 | tail")
        .works("bun test");
    assert_eq!(
        story.briefing(),
        ["`bun test` or `bun run build` sometimes fails here (Cannot find package 'glob'). Run `bun install` first."]
    );
}

#[test]
fn a_red_run_teaches_only_a_formatter_that_cured_it() {
    let unformatted = "[warn] a.js\n[warn] Code style issues found in 2 files. Run Prettier with --write to fix.";
    let tidied = Story::of(1, |story| {
        story.fails("npm test", unformatted).works("npx prettier --write a.js b.js").works("npm test")
    });
    assert_eq!(
        tidied.briefing(),
        [
            "`npm test` sometimes fails here (Code style issues found in N files). Run `npx prettier --write PATH` first."
        ]
    );
    let red = "AssertionError: expected 1 to be 2\nTests: 1 failed";
    let edited = Story::of(4, |story| story.fails("npm test", red).edits().works("npm run format").works("npm test"));
    assert_eq!((edited.tellable(), edited.said), (vec![], vec![]));
}

#[test]
fn a_wrong_guess_is_answered_at_once_and_briefed_when_it_recurs() {
    let guess = |story: &mut Story| {
        story.tool_fails("Read", json!({"file_path": format!("{ROOT}/steps/02-detect.md")}), "File does not exist.");
        story.said.clone()
    };
    let mut story = Story::default();
    guess(story.next_session());
    story.tool_works("Read", json!({"file_path": format!("{ROOT}/README.md")}));
    story.tool_works("Read", json!({"file_path": format!("{ROOT}/steps/02-detect-changes.md")}));
    assert_eq!(story.briefing(), [""; 0]);
    let line = "`steps/02-detect.md` does not exist. Its name is `02-detect-changes.md` (seen once).";
    assert_eq!((guess(story.next_session()), story.briefing()), (vec![line.to_owned()], vec![line.to_owned()]));
    assert_eq!(story.tool_fails("Read", json!({"file_path": "other.md"}), "File does not exist.").said, [""; 0]);
}

#[test]
fn a_route_and_a_name_inside_a_command_can_be_guessed_too() {
    let route = Story::of(2, |story| {
        story
            .prints("curl -s http://localhost:81/api/task/7", "Cannot GET /api/task/7")
            .works("curl -s http://localhost:81/api/tasks/7")
    });
    assert_eq!(route.briefing(), ["`localhost:81/api/task/N` does not exist. It is at `localhost:81/api/tasks/N`."]);
    let unknown = "GraphQL: Could not resolve to a Repository with the name 'me/shop'.";
    let owner = Story::of(2, |story| {
        story.fails("gh pr comment 4 --repo me/shop", unknown).works("gh pr comment 4 --repo acme/shop")
    });
    assert_eq!(
        owner.briefing(),
        [
            "`gh pr comment` with `me/shop` fails here (Could not resolve to a Repository with the name 'me/shop'). It works with `acme/shop`."
        ]
    );
}

#[test]
fn the_folder_of_a_command_can_be_the_mistake() {
    let stayed = Story::of(1, |story| {
        story.left_in("api").fails("git add api/a.ts", "fatal: pathspec 'api/a.ts' did not match any files")
    });
    assert_eq!(
        stayed.briefing(),
        [
            "The shell stays in the folder of an earlier `cd`, and paths from the project root then fail. `cd` back first."
        ]
    );
    let elsewhere = Story::of(2, |story| {
        story.fails("npm run dev", "npm error Missing script: \"dev\"").works("cd web && npm run dev")
    });
    assert_eq!(
        elsewhere.briefing(),
        ["`npm run dev` sometimes fails here (Missing script: \"dev\"). `cd web && npm run dev` works."]
    );
}

#[test]
fn a_lesson_can_be_worded_in_chinese() {
    let story = Story::of(1, |story| story.fails("python a.py", "bash: python: 未找到命令").works("python3 a.py"));
    assert_eq!(
        story.readings()[0].words(Language::Chinese).line(),
        "`python` 在这里会失败（command not found）。`python3 PATH` 可以。"
    );
}
