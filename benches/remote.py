"""Whole hook processes that use a server on loopback, against the same events in a home of their own."""

import json
import os
import statistics
from collections import defaultdict
from pathlib import Path

from corpora import Corpus
from hook import Bench
from options import Options
from replay import Event, events
from report import Section, verdict
from shared import serving
from systems import Evolve

ROUNDS = 30


def session_of(path: Path) -> list[Event]:
    """A transcript's events, with the one before each call."""
    steps: list[Event] = []
    for event in events(path):
        steps += [{**event, "hook_event_name": "PreToolUse"}, event] if "tool_name" in event else [event]
    return steps


def run(options: Options) -> Section:
    server = Evolve(options.work, Corpus("remote", []), options.binary)
    server.prepare(again=True)
    token = json.loads(server.run("token", "create", "--json"))["token"]
    homes = {name: server.home / name for name in ("local", "remote")}
    for home in homes.values():
        home.mkdir()
    sides = {name: Bench(options.binary, Path(), home) for name, home in homes.items()}
    sessions = [session_of(path) for path in sorted((options.data / "transcripts").rglob("*.jsonl"))]
    sessions += [[{"hook_event_name": "SessionStart", "source": "startup"}, {"hook_event_name": "Stop"}]] * ROUNDS
    times: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    answered = dict.fromkeys(sides, 0)
    # A running server holds the database open, which spares a local hook the work of closing it.
    with serving(server) as port, sides["local"].scratch.serving():
        address = f"http://127.0.0.1:{port}"
        sides["remote"].scratch.run("init", "--host", "claude-code", "--server", address, "--token", token)
        for steps in sessions:
            session = os.urandom(16).hex()
            for event in steps:
                for name, side in sides.items():
                    took, answer = side.hook(event, session)
                    times[event["hook_event_name"]][name].append(took)
                    answered[name] += bool(answer)
    medians = {kind: {name: statistics.median(took) for name, took in own.items()} for kind, own in times.items()}
    section = Section("A hook against a server on loopback", {"medians_ms": medians, "answered": answered})
    rows = []
    for kind, own in medians.items():
        ratio = own["remote"] / own["local"]
        cells = [f"{own['local']:.1f} ms", f"{own['remote']:.1f} ms", f"{ratio:.2f}×", verdict(ratio <= 2)]
        rows.append([kind, str(len(times[kind]["local"])), *cells])
    section.table(["Event", "Count", "Local", "Remote", "Ratio", "At most twice"], rows)
    section.say(f"Events that got an answer: {answered['local']} locally, and {answered['remote']} from the server.")
    return section
