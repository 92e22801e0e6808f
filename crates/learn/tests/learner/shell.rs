use evolve_learn::Shape;
use evolve_learn::shell::{self, Role};

use crate::story::assert_rows;

#[test]
fn a_line_is_read_as_its_commands_with_those_marked_whose_status_is_lost() {
    let read = |line| {
        let part = |part: &shell::Part| format!("{}{}", part.gist(), if part.masked { "?" } else { "" });
        shell::parse(line).iter().map(part).collect::<Vec<_>>().join(", ")
    };
    assert_rows(
        [
            ("cd app && CI=1 npm run build -- -q 2>&1 | tail", "cd, npm run build?, tail"),
            ("make; echo 'a; rm b'", "make?, echo"),
            ("timeout 60 env A=1 cargo test || true", "cargo test?, true"),
            ("set -o pipefail\nmake | tee log", "set?, make, tee"),
            ("git commit -m \"$(cat <<'EOF'\npython is gone\nEOF\n)\" && git push", "git commit, cat?, git push"),
            ("cat <<EOF > a.sh && sh a.sh\npython x.py\nEOF", "cat, sh"),
            ("for f in *.py; do ruff check $f; done\nls", "ruff check?, ls"),
            ("export A=1; source .env", "export?, source"),
            ("", ""),
        ]
        .map(|(line, parts)| (line.to_owned(), read(line), parts.to_owned())),
    );
}

#[test]
fn a_command_has_a_role() {
    assert_rows(
        [
            ("git -C app log -3", Role::Looks),
            ("gh pr view 7", Role::Looks),
            ("sed -i s/a/b/ x", Role::Edits),
            ("echo a > b", Role::Edits),
            ("uv run pytest -x", Role::Checks),
            ("node --test", Role::Checks),
            ("./gradlew build", Role::Checks),
            ("cargo fmt --check", Role::Checks),
            ("npm run lint:fix", Role::Tidies),
            ("pip install pytest", Role::Acts),
            ("cargo testify", Role::Acts),
            ("git commit -m test", Role::Acts),
        ]
        .map(|(line, role)| (line.to_owned(), shell::parse(line)[0].role(), role)),
    );
}

#[test]
fn a_shape_matches_commands_and_not_text() {
    assert_rows(
        [
            ("python", "DEBUG=1 python x.py", true),
            ("python", "cd app\npython x.py | tail", true),
            ("python", "echo $(timeout 5 python -V)", true),
            ("python", "git commit -m \"python is gone\"", false),
            ("python", "cat <<EOF\npython x.py\nEOF", false),
            ("python", "grep -r 'python' . | grep python", false),
            ("python", "python3 x.py; .venv/bin/python x.py; uv run python x.py", false),
            ("git push", "git -c a=b commit -m push", false),
            ("cat -A", "sed -n 1p a | cat -n -A", true),
            ("grep -P", "grep -e '-P' a", false),
            ("gh pr view --json merged", "gh pr view 3 --json state,merged", true),
            ("gh pr view --json merged", "gh pr view 3 --json mergedAt", false),
            ("pnpm typecheck", "pnpm --filter web typecheck", true),
            ("vault run !--project", "vault run --project=a -- make", false),
        ]
        .map(|(shape, line, fits)| (format!("{shape} in {line}"), Shape::parse(shape).is_in(line), fits)),
    );
}

#[test]
fn a_rewrite_changes_only_the_matching_words() {
    assert_rows(
        [
            (
                "python",
                "python3",
                "A=1 python 'a  b.py' && echo python\npython -V",
                Some("A=1 python3 'a  b.py' && echo python\npython3 -V"),
            ),
            ("wrap bun", "bun", "wrap bun run test 2>&1 | tail", Some("bun run test 2>&1 | tail")),
            ("git show --no-stat", "git show", "git show 1a2b3c4 --no-stat -p", Some("git show 1a2b3c4 -p")),
            ("cat -A", "cat -vet", "cat -n -A é.txt", Some("cat -n -vet é.txt")),
            (
                "vault run !--project",
                "vault run --project a",
                "vault run -- make",
                Some("vault run --project a -- make"),
            ),
            ("gh pr view merged", "gh pr view", "gh pr view --json a,merged", None),
            ("python", "python3", "echo python", None),
        ]
        .map(|(shape, new, line, after)| {
            (line.to_owned(), Shape::parse(shape).rewrite(line, new), after.map(str::to_owned))
        }),
    );
}

#[test]
fn a_very_long_or_deep_line_is_read_without_overflowing_the_stack() {
    assert_eq!(shell::parse(&format!("{}ls", "a && ".repeat(20_000))).len(), 20_001);
    assert!(shell::parse(&format!("{}ls{}", "$(".repeat(5_000), ")".repeat(5_000))).len() <= 5_001);
}

#[test]
fn a_rule_leaves_alone_a_line_that_may_well_work() {
    for (shape, line) in [
        ("pytest", "source .venv/bin/activate && pytest"),
        ("pytest", "PATH=.venv/bin:$PATH pytest"),
        ("rg", "command -v rg && rg foo || grep -r foo ."),
        ("cargo run !--bin !-*", "cargo run --example demo"),
    ] {
        let shape = evolve_learn::Shape::parse(shape);
        assert!(!shape.is_in(line) && shape.rewrite(line, "other").is_none(), "{line}");
    }
    assert!(evolve_learn::Shape::parse("cargo run !--bin !-*").is_in("cargo run"));
}
