"""Runs the evolve binary in a throwaway home, with no embedding model."""

import json
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any


class Scratch:
    def __init__(self, binary: Path, home: Path) -> None:
        self.binary = binary.resolve()
        self.home = home
        self.workspace = home / "workspace"
        self.workspace.mkdir()
        (home / ".evolve").mkdir()
        (home / ".evolve/config.toml").write_text('[embedding]\nprovider = "none"\n')

    def environment(self) -> dict[str, str]:
        return {
            "HOME": str(self.home),
            "EVOLVE_HOME": str(self.home / ".evolve"),
            "CLAUDE_CONFIG_DIR": str(self.home / ".claude"),
            "EVOLVE_WORKSPACE": str(self.workspace),
        }

    @contextmanager
    def serving(self) -> Iterator[None]:
        with subprocess.Popen([self.binary, "serve"], env=self.environment(), stdin=subprocess.PIPE):
            yield

    def run(self, *arguments: str, stdin: str = "") -> str:
        command, environment = [str(self.binary), *arguments], self.environment()
        return subprocess.run(command, input=stdin, env=environment, capture_output=True, text=True, check=True).stdout

    def approve_rule(self, rule: dict[str, str]) -> None:
        """Proposes it as an agent would, and approves it."""
        hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "bench", "version": "0"}}
        messages: list[dict[str, Any]] = [
            {"id": 1, "method": "initialize", "params": hello},
            {"method": "notifications/initialized"},
            {"id": 2, "method": "tools/call", "params": {"name": "propose_rule", "arguments": rule}},
        ]
        answers = self.run("serve", stdin="".join(json.dumps({"jsonrpc": "2.0", **sent}) + "\n" for sent in messages))
        self.run("approve", json.loads(answers.splitlines()[-1])["result"]["structuredContent"]["id"], "--yes")

    def hook(self, event: dict[str, Any]) -> str:
        """The hook's answer to a Claude Code event. A fault is raised, since it would pass for silence."""
        answer = self.run("hook", "claude-code", stdin=json.dumps(event))
        log = self.home / ".evolve/hook.log"
        if log.exists():
            raise RuntimeError(log.read_text())
        return answer
