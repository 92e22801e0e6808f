"""Times whole hook processes, with 10,000 entries, 10,000 learned lessons and a million calls, beside a floor.

Usage: python3 benches/hook.py EVOLVE DATA [--floor PROGRAM] [--runs 200]

The floor is built by `cargo build --release --example hook-floor`. DATA holds transcripts/, whose calls are repeated
and whose failures are the ones timed, and retrieval/hadoop_bugs.csv, which gives the other lessons their text.
"""

import argparse
import csv
import itertools
import json
import os
import sqlite3
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from pathlib import Path

from replay import Event, events
from scratch import Scratch

LESSONS = 10_000
CALLS = 1_000_000
HIT = "Recorded fix: Remedy for a transcript's failure"
NO_PROGRAM = "bash: {}: command not found"
PAIRS = Path(__file__).parent.parent / "crates/learn/tests/data/error-pairs-tools.json"


@dataclass
class Case:
    events: list[Event]
    # What each answer must hold. With None there must be no answer.
    answer: str | None
    # Each event opens a session of its own.
    opens: bool = False
    # What the session has just done. Without it a prompt comes after a pause, and gets a briefing too.
    after: Event | None = None


class Bench:
    def __init__(self, binary: Path, floor: Path, home: Path) -> None:
        self.scratch = Scratch(binary, home)
        self.database = home / ".evolve/evolve.db"
        self.floor = [str(floor), str(self.database)]
        self.sessions: Iterator[str] = iter(())
        self.environment = {
            "HOME": str(home),
            "EVOLVE_HOME": str(home / ".evolve"),
            "CLAUDE_CONFIG_DIR": str(home / ".claude"),
            "CLAUDE_PROJECT_DIR": str(self.scratch.workspace),
        }

    def spawn(self, command: list[str], stdin: str) -> tuple[float, str]:
        """Milliseconds from start to exit, and the output. `subprocess` would add its own time to both sides."""
        with tempfile.TemporaryFile() as given:
            given.write(stdin.encode())
            given.seek(0)
            read_end, write_end = os.pipe()
            streams = [(os.POSIX_SPAWN_DUP2, given.fileno(), 0), (os.POSIX_SPAWN_DUP2, write_end, 1)]
            start = time.perf_counter()
            _, status = os.waitpid(os.posix_spawn(command[0], command, self.environment, file_actions=streams), 0)
            elapsed = time.perf_counter() - start
        os.close(write_end)
        with open(read_end) as output:
            if status:
                raise RuntimeError(f"{command[0]} ended with status {status}")
            return elapsed * 1e3, output.read()

    def hook(self, event: Event, session: str | None = None) -> tuple[float, str]:
        """Each event goes to another recorded session, since a lesson is given only once in each."""
        session = session or next(self.sessions)
        event = {**event, "session_id": session, "tool_use_id": f"toolu_{os.urandom(12).hex()}"}
        result = self.spawn([str(self.scratch.binary), "hook", "claude-code"], json.dumps(event))
        if (log := self.database.with_name("hook.log")).exists():
            raise RuntimeError(log.read_text())
        return result

    def time(self, case: Case, runs: int) -> dict[str, float]:
        floors, hooks = [], []
        for event in itertools.islice(itertools.cycle(case.events), runs):
            session = os.urandom(16).hex() if case.opens else next(self.sessions)
            if case.after:
                self.hook(case.after, session)
            floors.append(self.spawn(self.floor, "")[0])
            elapsed, answer = self.hook(event, session)
            if not (case.answer in answer if case.answer else answer == ""):
                raise RuntimeError(f"expected {case.answer!r} for {event}, got {answer!r}")
            hooks.append(elapsed)
        floor, hook = statistics.median(floors), statistics.median(hooks)
        return {
            "distinct_events": min(runs, len(case.events)),
            "floor_ms": round(floor, 2),
            "hook_ms": round(hook, 2),
            "ratio": round(hook / floor, 2),
            "floor_p95_ms": round(statistics.quantiles(floors, n=20)[-1], 2),
            "hook_p95_ms": round(statistics.quantiles(hooks, n=20)[-1], 2),
        }


def entry(number: int, summary: str, error: str, fix: str) -> str:
    day = date(2025, 1, 1) + timedelta(days=number // 30)
    return (
        f"## [ERR-{day:%Y%m%d}-{number % 30 + 1:03}] failure\n\n**Logged**: {day}T09:00:00Z\n**Status**: pending\n\n"
        f"### Summary\n{summary}\n\n### Error\n`````\n{error}\n`````\n\n### Suggested Fix\n{fix}\n\n---\n\n"
    )


def write_lessons(workspace: Path, errors: list[str], reports: list[dict[str, str]]) -> None:
    lessons = [("A call failed", error, HIT.removeprefix("Recorded fix: ")) for error in errors]
    for report in itertools.islice(itertools.cycle(reports), LESSONS - len(lessons)):
        summary, details = (" ".join(report[column].split()) for column in ("Summary", "Description"))
        lessons.append((summary, f"java.io.IOException: {summary}", f"See: {details[:400]}"))
    (workspace / ".learnings").mkdir(exist_ok=True)
    (workspace / ".learnings/ERRORS.md").write_text("".join(entry(n, *lesson) for n, lesson in enumerate(lessons)))


def write_episodes(path: Path) -> None:
    """A missing program and the one that does its job, for each lesson that evolve is to learn by itself."""
    start = datetime.now(UTC) - timedelta(days=30)
    with path.open("w") as file:
        for number in range(LESSONS):
            program = "tool" + "".join(chr(ord("a") + int(digit)) for digit in str(number))
            for step, (command, error) in enumerate([(program, NO_PROGRAM.format(program)), (f"{program}3", "")]):
                key, at = f"toolu_{os.urandom(12).hex()}", start + timedelta(minutes=4 * number, seconds=step)
                call = {"type": "tool_use", "id": key, "name": "Bash", "input": {"command": f"{command} run"}}
                result = {"type": "tool_result", "tool_use_id": key, "content": error, "is_error": bool(error)}
                for role, block in (("assistant", call), ("user", result)):
                    record = {"type": role, "sessionId": f"learned-{number // 20}", "timestamp": at.isoformat()}
                    print(json.dumps(record | {"message": {"content": [block]}}), file=file)


def repeat_calls(db: sqlite3.Connection) -> None:
    """Copies the recorded sessions, each an hour earlier than the last, until there are enough calls."""
    sessions, calls = db.execute("SELECT (SELECT max(key) FROM sessions), count(*) FROM calls").fetchone()
    earlier = "strftime('%Y-%m-%d %H:%M:%f+00:00', {}, -:copy || ' hours')"
    changes = {
        "sessions": {"key": "key + :offset", "id": "lower(hex(randomblob(16)))"},
        "calls": {"key": "NULL", "session": "session + :offset", "id": "'toolu_' || hex(randomblob(12))"},
        "turns": {"session": "session + :offset"},
    }
    statements = []
    for table, changed in changes.items():
        changed |= {column: earlier.format(column) for column in ("at", "started", "last_active", "written_until")}
        db.execute(f"CREATE TEMP TABLE first_{table} AS SELECT * FROM {table}")
        columns = [changed.get(name, name) for _, name, *_ in db.execute(f"PRAGMA table_info({table})")]
        statements.append(f"INSERT INTO {table} SELECT {', '.join(columns)} FROM first_{table}")
    db.execute("PRAGMA cache_size = -400000")
    with db:
        for copy in range(1, -(-CALLS // calls)):
            for statement in statements:
                db.execute(statement, {"copy": copy, "offset": copy * sessions})


def prepare(bench: Bench, data: Path) -> dict[str, Case]:
    seen = [event for path in sorted((data / "transcripts").rglob("*.jsonl")) for event in events(path)]
    failures = [event for event in seen if event.get("error")]
    with (data / "retrieval/hadoop_bugs.csv").open(newline="") as table:
        csv.field_size_limit(1 << 24)
        reports = list(csv.DictReader(table))
    rule = {"message": "Use the new one", "rationale": "A drill", "action": "rewrite", "operator": "runs"}
    bench.scratch.approve_rule({**rule, "pattern": "oldtool", "replacement": "newtool"})
    write_lessons(bench.scratch.workspace, [event["error"] for event in failures], reports)
    bench.scratch.run("search", "failure")
    bench.scratch.run("ingest", str(data / "transcripts"))
    with closing(sqlite3.connect(bench.database)) as db:
        repeat_calls(db)
        db.execute("CREATE TABLE floor (ref TEXT)")
        used = "host = 'claude-code' AND asked IS NOT NULL AND key IN (SELECT session FROM calls)"
        ids = db.execute(f"SELECT id FROM sessions WHERE {used} ORDER BY key").fetchall()
    bench.sessions = itertools.cycle(session for (session,) in ids)
    write_episodes(episodes := bench.database.with_name("episodes.jsonl"))
    bench.scratch.run("ingest", str(episodes))

    failed = {"hook_event_name": "PostToolUseFailure", "tool_name": "Bash"}
    unknown = [
        {**failed, "tool_input": {"command": pair["later_command"]}, "error": pair["later_error"]}
        for pair in json.loads(PAIRS.read_text())
    ]
    # evolve writes this lesson into the file itself, and it gains an episode with each further session.
    recurring = {**failed, "tool_input": {"command": "brew-tea"}, "error": "brew-tea: error: --fill is required"}
    for session in itertools.islice(bench.sessions, 2):
        bench.hook(recurring, session)
        bench.hook({**failed, "hook_event_name": "PostToolUse", "tool_input": {"command": "brew-tea --fill"}}, session)
    worked = [event for event in seen if event["hook_event_name"] == "PostToolUse"][::3]
    hidden = {**worked[0], "tool_name": "Bash", "tool_input": {"command": "toolb run 2>&1 | tail"}}
    hidden["tool_response"] = {"stdout": NO_PROGRAM.format("toolb")}
    before = {"hook_event_name": "PreToolUse", "tool_name": "Bash"}
    prompts = [{"hook_event_name": "UserPromptSubmit", "prompt": report["Summary"]} for report in reports[:100]]

    def settled(tried: list[Event], holds: Callable[[str], bool]) -> list[Event]:
        """The events that get such an answer however often they come, though evolve learns from them."""
        return [event for event in tried if all([holds(bench.hook(event)[1]) for _ in range(4)])]

    def fits(prompt: Event) -> bool:
        bench.hook(quiet, session := next(bench.sessions))
        return "[ERR-" in bench.hook(prompt, session)[1]

    quiet = {"hook_event_name": "PostToolUse", "tool_name": "Read", "tool_input": {"file_path": "a"}}
    prompts = list(filter(fits, prompts))
    # A refusal or a bare exit code has no lesson, and a title may be too short to fit clearly.
    return {
        "failure_with_a_lesson": Case(settled(failures, lambda answer: HIT in answer), HIT),
        "failure_without_a_lesson": Case(settled(unknown, lambda answer: not answer), None),
        "successful_call": Case(settled(worked, lambda answer: not answer), None),
        "failure_behind_a_pipe": Case([hidden], "`toolb3 run` works"),
        "prompt_matched_by_keywords": Case(prompts, "[ERR-", after=quiet),
        "prompt_after_a_pause": Case(prompts, "[ERR-"),
        "failure_with_an_observed_lesson": Case([recurring], "`brew-tea --fill` works"),
        "session_start": Case([{"hook_event_name": "SessionStart", "source": "startup"}], " works.", opens=True),
        "before_a_call": Case([{**event, "hook_event_name": "PreToolUse"} for event in worked], None),
        "rewritten_call": Case([{**before, "tool_input": {"command": "cd a && oldtool -x | tail"}}], "newtool -x"),
        "stop": Case([{"hook_event_name": "Stop"}], None),
        "session_end": Case([{"hook_event_name": "SessionEnd"}], None, after=quiet),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=Path)
    parser.add_argument("data", type=Path)
    parser.add_argument("--floor", type=Path)
    parser.add_argument("--runs", type=int, default=200)
    given = parser.parse_args()
    floor = (given.floor or given.binary.parent / "examples/hook-floor").resolve(strict=True)
    with tempfile.TemporaryDirectory() as home:
        bench = Bench(given.binary, floor, Path(home))
        cases = prepare(bench, given.data.resolve())
        os.sync()
        # The last process to close the database also folds its log back in, and waits for the disk.
        alone = {name: bench.time(case, given.runs) for name, case in cases.items()}
        with closing(sqlite3.connect(bench.database)) as db:
            counts = "SELECT count(*), (SELECT count(*) FROM calls) FROM items WHERE kind = 'error' AND present"
            ((entries, calls),) = db.execute(counts).fetchall()
            (learned,) = db.execute("SELECT count(*) FROM lessons WHERE standing = 'confirmed'").fetchone()
            held_open = {name: bench.time(case, given.runs) for name, case in cases.items()}
    if min(entries, learned) < LESSONS or calls < CALLS:
        raise RuntimeError(f"only {entries} entries, {learned} lessons and {calls} calls were stored")
    sizes = {"entries": entries, "learned_lessons": learned, "calls": calls}
    print(json.dumps({**sizes, "database_held_open": held_open, "alone": alone}, indent=2))


if __name__ == "__main__":
    main()
