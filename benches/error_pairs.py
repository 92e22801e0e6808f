"""Logs the first error of each pair, and sees whether the hook recalls it at the later one.

Usage: python3 benches/error_pairs.py EVOLVE PAIRS.json
"""

import json
import sys
import tempfile
from pathlib import Path
from typing import Any

from scratch import Scratch


def is_recalled(binary: Path, pair: dict[str, Any]) -> bool:
    with tempfile.TemporaryDirectory() as home:
        scratch = Scratch(binary, Path(home))
        scratch.run("log", "--type=error", "--summary=It failed", f"--error={pair['first_error']}")
        event = {
            "hook_event_name": "PostToolUseFailure",
            "session_id": "later",
            "tool_name": "Bash",
            "tool_input": {"command": pair["later_command"]},
            "error": pair["later_error"],
        }
        return "ERR-" in scratch.hook(event)


def main(binary: Path, pairs: Path) -> None:
    results: dict[bool, list[bool]] = {True: [], False: []}
    for pair in json.loads(pairs.read_text()):
        recalled = is_recalled(binary, pair)
        results[pair["same"]].append(recalled)
        if recalled != pair["same"]:
            print("false match:" if recalled else "missed:", repr(pair["later_error"][:100]))
    same, different = results[True], results[False]
    print(f"recalled {sum(same)} of {len(same)}; false matches {sum(different)} of {len(different)}")


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
