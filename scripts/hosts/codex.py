"""Codex, under the name of a current model, which calls its tools from scripts ("code mode")."""

import json
import subprocess
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from hosts import PATIENCE_S, Host
from model import Call, Json, Script

CONFIG = """\
model = "gpt-6.2-sol"
model_provider = "loopback"
approval_policy = "never"
sandbox_mode = "danger-full-access"

[model_providers.loopback]
name = "loopback"
base_url = "{url}/v1"
wire_api = "responses"
"""


class AppServer:
    """The protocol behind Codex's terminal interface, for what `codex exec` cannot do."""

    def __init__(self, process: subprocess.Popen[str]) -> None:
        assert process.stdin and process.stdout
        self.input, self.output = process.stdin, process.stdout
        self.request("initialize", {"clientInfo": {"name": "evolve-check", "version": "1"}})

    def request(self, method: str, parameters: Json) -> Any:
        print(json.dumps({"id": method, "method": method, "params": parameters}), file=self.input, flush=True)
        answer = self.wait_for(lambda message: message.get("id") == method)
        if "error" in answer:
            raise RuntimeError(f"{method} failed: {answer['error']}")
        return answer["result"]

    def wait_for(self, fits: Callable[[Json], bool]) -> Json:
        for line in self.output:
            message: Json = json.loads(line)
            if fits(message):
                return message
        raise RuntimeError("the app server ended early")


class Codex(Host):
    name = "codex"
    program = "codex/node_modules/.bin/codex"
    rewrites = False
    reports_failed_tools = False
    stores_blocked_calls = False

    def configure(self) -> None:
        self.write(".codex/config.toml", CONFIG.format(url=self.model.url))

    @contextmanager
    def app_server(self) -> Iterator[AppServer]:
        with (
            (self.home / "app-server.log").open("a") as log,
            subprocess.Popen(
                [self.executable, "app-server"],
                cwd=self.workspace,
                env=self.environment,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                text=True,
            ) as process,
        ):
            deadline = threading.Timer(PATIENCE_S, process.terminate)
            deadline.start()
            try:
                yield AppServer(process)
            finally:
                deadline.cancel()

    @contextmanager
    def running(self) -> Iterator[None]:
        """Trusts the hooks, as the owner does when Codex next starts."""
        with self.app_server() as server:
            hooks = server.request("hooks/list", {"cwds": [str(self.workspace)]})["data"][0]["hooks"]
            if trust := {hook["key"]: {"trusted_hash": hook["currentHash"]} for hook in hooks}:
                edit = {"keyPath": "hooks.state", "mergeStrategy": "upsert", "value": trust}
                server.request("config/batchWrite", {"edits": [edit]})
        yield

    def scripted(self, tool: str, arguments: Json) -> Call:
        return "exec", {"input": f"text(await tools.{tool}({json.dumps(arguments)}))"}

    def shell(self, command: str) -> Call:
        return self.scripted("exec_command", {"cmd": command})

    def tool(self, name: str, arguments: Json) -> Call:
        return self.scripted(f"mcp__evolve__{name}", arguments)

    def subagent(self, prompt: str) -> Call:
        return "collaboration.spawn_agent", {"task_name": "side_task", "message": prompt, "fork_turns": "none"}

    def delegate(self, prompt: str, calls: list[Call], task: str, task_calls: list[Call]) -> tuple[list[str], ...]:
        script = Script(task, task_calls)
        self.model.scripts.append(script)
        # A subagent ends with `codex exec`, so its parent has to wait.
        parent = self.ask(prompt, *calls, self.subagent(task), ("collaboration.wait_agent", {"timeout_ms": 60_000}))
        return parent, self.requests_of(script)

    def arguments(self, prompt: str) -> list[str]:
        return ["exec", "--skip-git-repo-check", prompt]

    def next_turn(self, prompt: str) -> list[str]:
        return ["exec", "--skip-git-repo-check", "resume", "--last", prompt]

    def reset(self) -> None:
        with self.app_server() as server:
            newest = server.request("thread/list", {"sourceKinds": ["exec"], "limit": 1})["data"][0]
            thread = {"threadId": newest["id"]}
            server.request("thread/resume", thread)
            server.request("thread/compact/start", thread)
            server.wait_for(lambda message: message.get("method") == "turn/completed")
