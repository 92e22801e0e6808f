"""Replays transcripts through the hook against unrelated workspaces, and counts the calls that get any answer.

Usage: python3 benches/replay.py EVOLVE DATA

DATA holds transcripts/ (Claude Code or OpenClaw JSONL) and workspaces/, whose folders are copied and never changed.
"""

import json
import shutil
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from scratch import Scratch

Event = dict[str, Any]


def blocks(content: str | list[Event] | None) -> list[Event]:
    return [{"type": "text", "text": content}] if isinstance(content, str) else content or []


def text_of(content: str | list[Event] | None) -> str:
    return "\n".join(block.get("text", "") for block in blocks(content))


def events(transcript: Path) -> Iterator[Event]:
    """The transcript as Claude Code's hook events. No rule is in force, so those before a call are left out."""
    calls: dict[str, Event] = {}

    def result(call: str, failed: bool, output: str) -> Iterator[Event]:
        if call in calls:
            name = "PostToolUseFailure" if failed else "PostToolUse"
            yield {"hook_event_name": name, "error": output if failed else None, **calls.pop(call)}

    with transcript.open() as lines:
        for record in map(json.loads, filter(str.strip, lines)):
            message = record.get("message") or {}
            content = message.get("content")
            if message.get("role") == "toolResult":
                yield from result(message["toolCallId"], message.get("isError", False), text_of(content))
            elif message.get("role") == "user" and not record.get("isMeta") and text_of(content).strip():
                yield {"hook_event_name": "UserPromptSubmit", "prompt": text_of(content)}
            for block in blocks(content):
                if block["type"] in ("tool_use", "toolCall"):
                    arguments = block.get("input", block.get("arguments"))
                    calls[block["id"]] = {
                        "tool_use_id": block["id"],
                        "tool_name": block["name"],
                        "tool_input": arguments,
                    }
                elif block["type"] == "tool_result":
                    yield from result(block["tool_use_id"], block.get("is_error", False), text_of(block.get("content")))


def replay(binary: Path, workspace: Path, transcripts: list[Path]) -> None:
    seen: Counter[str] = Counter()
    answered: Counter[str] = Counter()
    with tempfile.TemporaryDirectory() as home:
        scratch = Scratch(binary, Path(home))
        shutil.copytree(workspace, scratch.workspace, dirs_exist_ok=True, copy_function=shutil.copyfile)
        for transcript in transcripts:
            for event in events(transcript):
                kind = "prompts" if "prompt" in event else "calls"
                seen[kind] += 1
                if answer := scratch.hook({**event, "session_id": transcript.stem}):
                    answered[kind] += 1
                    print(f"  {kind}: {answer.strip()[:400]}")
    for kind, total in sorted(seen.items()):
        print(
            f"{workspace.name}: {answered[kind]} of {total} {kind} answered ({answered[kind] / total:.2%})", flush=True
        )


def main(binary: Path, data: Path) -> None:
    transcripts = sorted((data / "transcripts").rglob("*.jsonl"))
    for workspace in sorted(filter(Path.is_dir, (data / "workspaces").iterdir())):
        replay(binary, workspace, transcripts)


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
