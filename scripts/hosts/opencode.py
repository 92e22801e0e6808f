"""OpenCode, with the scripted model as an OpenAI-compatible provider."""

import json
import subprocess
import time
import urllib.request
from typing import Any

from hosts import PATIENCE_S, Host
from model import Call, Json

SERVER_PORT = "4096"


class OpenCode(Host):
    name = "opencode"
    sends_back = False
    program = "opencode/node_modules/.bin/opencode"

    def configure(self) -> None:
        self.environment["OPENCODE_DISABLE_MODELS_FETCH"] = "1"
        # Unless its plugin SDK looks installed, each start waits 70 seconds for npm. evolve's plugin does not use it.
        lock = {"packages": {"": {"dependencies": {"@opencode-ai/plugin": "*"}}}}
        self.write(".config/opencode/package-lock.json", json.dumps(lock))
        (self.home / ".config/opencode/node_modules").mkdir()
        options = {"baseURL": f"{self.model.url}/v1", "apiKey": "not-a-key"}
        provider = {"npm": "@ai-sdk/openai-compatible", "options": options, "models": {"scripted": {}}}
        config = {
            "$schema": "https://opencode.ai/config.json",
            "model": "loopback/scripted",
            "provider": {"loopback": provider},
            # Otherwise a short session's last turns outlive its compaction.
            "compaction": {"tail_turns": 0},
        }
        self.write(".config/opencode/opencode.json", json.dumps(config, indent=2))

    def shell(self, command: str) -> Call:
        return "bash", {"command": command, "description": "A step"}

    def tool(self, name: str, arguments: Json) -> Call:
        return f"evolve_{name}", arguments

    def subagent(self, prompt: str) -> Call:
        return "task", {"description": "A side task", "prompt": prompt, "subagent_type": "general"}

    def arguments(self, prompt: str) -> list[str]:
        # An argument with a space in it would reach the model in quotes.
        return ["run", *prompt.split(" ")]

    def next_turn(self, prompt: str) -> list[str]:
        return [*self.arguments(prompt), "--continue"]

    def reset(self) -> None:
        """`opencode run` cannot compact, so this asks a server."""
        log_file = self.home / "server.log"
        with log_file.open("w") as log:
            command = [self.executable, "serve", "--port", SERVER_PORT]
            server = subprocess.Popen(command, cwd=self.workspace, env=self.environment, stdout=log, stderr=log)
        try:
            deadline = time.monotonic() + PATIENCE_S
            while "listening" not in log_file.read_text():
                if server.poll() is not None or time.monotonic() > deadline:
                    raise RuntimeError(f"the server did not start; see {log_file}")
                time.sleep(0.2)
            newest = request("session?roots=true")[0]["id"]
            request(f"session/{newest}/summarize", {"providerID": "loopback", "modelID": "scripted"})
            # The plugin reports the compaction in the background, and finishes that when it is disposed of.
            request("global/dispose", {})
        finally:
            server.terminate()
            server.wait()


def request(path: str, body: Json | None = None) -> Any:
    data = None if body is None else json.dumps(body).encode()
    call = urllib.request.Request(f"http://127.0.0.1:{SERVER_PORT}/{path}", data, {"Content-Type": "application/json"})
    with urllib.request.urlopen(call, timeout=PATIENCE_S) as response:
        return json.load(response)
