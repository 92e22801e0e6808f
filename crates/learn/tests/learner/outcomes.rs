use evolve_learn::Outcome::{Failed, Hidden, Running, Unknown, Worked};
use evolve_learn::{Call, Cause, Report, Verdict, output};

use crate::story::assert_rows;

fn judge(command: &str, report: Report, printed: &str) -> Verdict {
    let kept = if report == Report::Error || output::can_hold_an_error(printed) {
        output::excerpt(printed)
    } else {
        String::new()
    };
    Verdict::of(&Call::new("Bash", command, &Default::default(), report, &kept))
}

#[test]
fn exit_code_0_can_hide_a_failure() {
    let missing = "bash: line 1: python: command not found";
    assert_rows(
        [
            ("python a.py 2>&1 | tail -5", missing, Hidden),
            ("python a.py; echo done", missing, Hidden),
            ("python a.py || true", "(eval):1: command not found: python", Hidden),
            ("cat -A a | head", "cat: illegal option -- A\nusage: cat [-belnstuv]", Hidden),
            ("ls tests/ | wc -l", "ls: cannot access 'tests/': No such file or directory\n0", Hidden),
            ("npm run x 2>&1 | tail", "npm error Missing script: \"x\"", Hidden),
            ("git pull 2>&1 | tail -3", "fatal: Need to specify how to reconcile divergent branches.", Hidden),
            ("pytest | tail", "FAILED a.py::t\n=== 1 failed, 3 passed in 1s ===", Hidden),
            ("make > log 2>&1; echo EXIT=$?", "EXIT=2", Hidden),
            ("curl -s localhost:3000/api/task", "{\"detail\":\"Not Found\"}", Hidden),
            ("cat build.log", missing, Worked),
            ("cat build.log | tail -3", "Error: connection refused\nfatal: bad object", Worked),
            ("grep -rn 'command not found' . | head", "a.log:3:bash: x: command not found", Worked),
            ("git show HEAD:old.log | cat", "fatal: was a line in that file", Worked),
            ("npm test 2>&1 | tail -20", "Error: a test expects this\nTests: 0 failed, 9 passed", Worked),
            ("pytest -v | tail", "test_error: ok\n=== 4 passed in 1s ===", Worked),
            ("./deploy.sh", "Error: first try failed\nDeployed", Worked),
            ("make | tail; cat old.log", "Error: from last week", Unknown),
            ("npm run dev &", "", Running),
        ]
        .map(|(command, printed, outcome)| (command.to_owned(), judge(command, Report::Ok, printed).outcome, outcome)),
    );
}

#[test]
fn a_flagged_call_has_a_cause_and_a_word_to_blame() {
    let seen = |command, printed: &str| {
        let verdict = judge(command, Report::Error, &format!("Exit code 1\n{printed}"));
        (verdict.outcome, verdict.fault.map(|fault| (fault.cause, fault.blamed)))
    };
    assert_rows(
        [
            ("grep -rn needle src", "", None),
            ("cd src && rg needle | head && grep -c x a", "0", None),
            ("diff a b", "< error: one\n> error: two", None),
            ("grep x absent", "grep: absent: No such file or directory", Some((Cause::NoPath, Some("absent")))),
            ("cd a && python b.py", "bash: python: command not found", Some((Cause::NoProgram, Some("python")))),
            ("npm run build", "sh: 1: tsc: not found", Some((Cause::NoDependency, None))),
            (
                "gh pr view 3 --json a,merged && git pull",
                "Unknown JSON field: \"merged\"",
                Some((Cause::Usage, Some("merged"))),
            ),
            ("pytest -x", "E   PermissionError: denied\n1 failed in 2s", Some((Cause::Findings, None))),
            ("git commit -m x", "a.ts(1,1): error TS2304: Cannot find name 'y'.", Some((Cause::Findings, None))),
            ("git pull", "fatal: unable to access: Could not resolve host: example.org", Some((Cause::Outage, None))),
        ]
        .map(|(command, printed, fault)| {
            let fault = fault.map(|(cause, blamed): (_, Option<&str>)| (cause, blamed.map(str::to_owned)));
            (command.to_owned(), seen(command, printed), (if fault.is_some() { Failed } else { Worked }, fault))
        }),
    );
}

#[test]
fn a_piped_command_whose_output_was_not_seen_is_unknown() {
    let outcomes = ["make | tail", "make", "ls | head"].map(|command| judge(command, Report::Unseen, "").outcome);
    assert_eq!(outcomes, [Unknown, Worked, Worked]);
}

#[test]
fn an_excerpt_is_bounded_and_masked_and_keeps_an_error_from_the_middle() {
    let filler = "compiling a crate 中\n".repeat(600);
    let excerpt = output::excerpt(&format!("key sk-abcdefghij0123456789\n{filler}error: no linker\n{filler}the end"));
    assert!(excerpt.len() <= 4_000, "{}", excerpt.len());
    assert!(
        excerpt.starts_with("key [REDACTED]")
            && excerpt.contains("\nerror: no linker\n")
            && excerpt.ends_with("the end")
    );
    assert!(output::excerpt(&"中".repeat(1 << 20)).len() <= 4_000);
}
