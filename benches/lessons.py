"""Replays real histories through the learner alone, in seconds, and scores what it would have said.

Usage: python3 benches/lessons.py REPLAY HISTORY... [--log FOLDER]

REPLAY is built by `cargo build --example replay`. A HISTORY is a folder of Claude Code transcripts with a causes.json;
docs/reference/learning.md defines the figures.
--log keeps each line that was said, each miss, and each step with its verdict.
"""

import argparse
import json
import re
import subprocess
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

Json = dict[str, Any]
REPEATS_A_CAUSE = 10
TARGET_KEYS = ("command", "pattern", "query", "file_path", "path", "url", "skill", "name")
NOT_RUN = ("doesn't want to proceed", "Sibling tool call", "Cancelled: parallel", "[Request interrupted")


def report_of(result: Json) -> str:
    start = result["content"][:200]
    if result.get("is_error"):
        return "cancelled" if any(sign in start for sign in NOT_RUN) else "error"
    return "running" if start.startswith("Command running in background") else "ok"


def steps_of(transcript: Path) -> Iterator[tuple[str, Json]]:
    """Each prompt and each call that has a result, under its id."""
    waiting: dict[str, Json] = {}
    for record in map(json.loads, transcript.read_text().splitlines()):
        content = record.get("message", {}).get("content", [])
        step = {"at": record.get("timestamp"), "session": transcript.stem, "folder": record.get("cwd", "")}
        step |= {"tool": "", "target": "", "input": {}, "report": "ok", "output": ""}
        if isinstance(content, str):
            if record["type"] == "user" and not record.get("isMeta"):
                yield record["uuid"], step | {"prompt": content}
            continue
        for block in content:
            if block["type"] == "tool_use":
                target = next((block["input"][key] for key in TARGET_KEYS if key in block["input"]), "")
                waiting[block["id"]] = step | {"tool": block["name"], "input": block["input"], "target": str(target)}
            elif block["type"] == "tool_result" and (call := waiting.pop(block["tool_use_id"], None)):
                yield block["tool_use_id"], call | {"report": report_of(block), "output": block["content"]}


def history(folder: Path) -> list[Json]:
    """In the order of time. A resumed session repeats earlier steps, which count where they came first."""
    sessions = [list(steps_of(transcript)) for transcript in folder.glob("*.jsonl")]
    first: dict[str, Json] = {}
    for session in sorted(filter(None, sessions), key=lambda steps: max(step["at"] for _, step in steps)):
        for key, step in session:
            first.setdefault(key, step)
    numbers: dict[str, int] = {}
    ordered = sorted(first.values(), key=lambda step: step["at"])
    return [step | {"session": numbers.setdefault(step["session"], len(numbers))} for step in ordered]


def says(pattern: str, text: str) -> bool:
    return bool(re.search(pattern, text, re.IGNORECASE))


def teaches(cause: Json, line: str) -> bool:
    return says(cause["about"], line) and says(cause["must_say"], line)


def score(steps: list[Json], answers: list[Json], causes: list[Json], log: list[str]) -> Counter[str]:
    figures: Counter[str] = Counter()
    context: dict[int, list[str]] = defaultdict(list)
    sessions: dict[str, set[int]] = defaultdict(set)
    repeats: Counter[str] = Counter()
    solved = {cause["id"] for cause in causes if cause.get("self_explaining")}
    for number, (step, answer) in enumerate(zip(steps, answers, strict=True)):
        known = context[step["session"]]
        known += answer["briefing"]
        call = f"{step['tool']} {step['target']}"
        cases = [c for c in causes if re.search(c["error"], step["output"]) and re.search(c.get("call", ""), call)]
        for cause in cases:
            name, met = cause["id"], sessions[cause["id"]]
            if met and step["session"] not in met and name in solved and repeats[name] < REPEATS_A_CAUSE:
                repeats[name] += 1
                early = any(teaches(cause, line) for line in known)
                told = early or says(cause["must_say"], "\n".join(answer["answer"] + answer["cued"]))
                puzzling = not cause.get("self_explaining")
                figures.update(repeats=1, headed_off=early, puzzles=puzzling, told=puzzling and told)
                log.append(f"{'headed off' if early else 'told' if told else 'MISSED'}: {name} at step {number}")
            met.add(step["session"])
        if step["tool"] and step["report"] in ("ok", "running") and not cases:
            worked = f"{call} {json.dumps(step['input'], ensure_ascii=False)}"
            solved |= {c["id"] for c in causes if sessions[c["id"]] and says(c["must_say"], worked)}
        known += answer["answer"] + answer["cued"]
    lines = Counter(line for known in context.values() for line in known)
    log += [f"said {times}x: {line}" for line, times in lines.items()]
    figures.update(sessions=len(context), characters=sum((len(line) + 3) * times for line, times in lines.items()))
    return figures


def replay(program: Path, folder: Path, logs: Path | None) -> Counter[str]:
    steps, causes, log = history(folder), json.loads((folder / "causes.json").read_text()), list[str]()
    given = "\n".join(map(json.dumps, steps))
    printed = subprocess.run([program], input=given, stdout=subprocess.PIPE, text=True, check=True).stdout
    *answers, entries = map(json.loads, printed.rstrip("\n").split("\n"))
    figures = score(steps, answers, causes, log)
    labelled = [any(teaches(cause, entry) for cause in causes) for entry in entries]
    figures.update(entries=len(entries), labelled=sum(labelled))
    log += [f"entry{'' if known else ' (no label)'}: {entry}" for entry, known in zip(entries, labelled, strict=True)]
    if logs:
        logs.mkdir(parents=True, exist_ok=True)
        (logs / f"{folder.name}.txt").write_text("\n".join(log) + "\n")
        judged = (json.dumps(step | answer) for step, answer in zip(steps, answers, strict=True))
        (logs / f"{folder.name}.jsonl").write_text("\n".join(judged) + "\n")
    return figures


def summary(figures: Counter[str]) -> str:
    shares = {"told": "puzzles", "headed_off": "repeats", "labelled": "entries"}
    parts = [f"{part} {figures[part]}/{figures[whole]}" for part, whole in shares.items()]
    return ", ".join([*parts, f"{figures['characters'] // figures['sessions']} characters a session"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("replay", type=Path)
    parser.add_argument("histories", type=Path, nargs="+")
    parser.add_argument("--log", type=Path)
    given = parser.parse_args()
    total: Counter[str] = Counter()
    for folder in given.histories:
        figures = replay(given.replay, folder, given.log)
        total.update(figures)
        print(f"{folder.name}: {summary(figures)}")
    print(f"all: {summary(total)}")


if __name__ == "__main__":
    main()
