"""How each real host is configured for the scripted model and given one prompt, in a scratch home."""

import json
import subprocess
import time
import uuid
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from model import Call, Json, Model, Script

PATIENCE_S = 300
SUBAGENT_PATIENCE_S = 60


class Host(ABC):
    name: str
    program: str
    # Whether a hook can change a call.
    rewrites = True
    # Whether a tool other than the shell reaches a hook when it fails, and whether a blocked call is in the history.
    reports_failed_tools = True
    stores_blocked_calls = True
    # Whether a subagent dies with the command that ran its parent's turn.
    ends_subagents = False
    # Whether an agent that has answered can be made to go on.
    sends_back = True

    def __init__(self, installed: Path, evolve: Path, home: Path, model: Model) -> None:
        self.executable, self.home, self.model = str(installed / self.program), home, model
        self.workspace = home / "project"
        self.workspace.mkdir(parents=True)
        (home / "bin").mkdir()
        (home / "tmp").mkdir()
        (home / "bin/evolve").symlink_to(evolve)
        # Nothing else of this process's environment reaches a host.
        self.environment = {
            "HOME": str(home),
            "TMPDIR": str(home / "tmp"),
            "PATH": f"{home}/bin:{installed}/node/bin:/usr/bin:/bin",
            "EVOLVE_HOME": str(home / "evolve home"),
            "CLAUDE_CONFIG_DIR": str(home / ".claude"),
        }
        self.config = home / "evolve home/config.toml"
        self.configure()

    @abstractmethod
    def configure(self) -> None: ...

    @abstractmethod
    def shell(self, command: str) -> Call: ...

    @abstractmethod
    def tool(self, name: str, arguments: Json) -> Call: ...

    @abstractmethod
    def subagent(self, prompt: str) -> Call:
        """The call that starts a subagent with an empty context."""

    @abstractmethod
    def arguments(self, prompt: str) -> list[str]:
        """The command line for the first turn of a new session."""

    @abstractmethod
    def next_turn(self, prompt: str) -> list[str]:
        """The command line for another turn in the newest session."""

    @abstractmethod
    def reset(self) -> None:
        """Clears or compacts the newest session, so that its next turn lacks what hooks added to the first."""

    def edit(self, name: str) -> Call:
        return self.shell(f"echo changed > {name}")

    @contextmanager
    def running(self) -> Iterator[None]:
        yield

    def write(self, path: str | Path, content: str) -> None:
        (self.home / path).parent.mkdir(parents=True, exist_ok=True)
        (self.home / path).write_text(content)

    def run(self, *command: str) -> str:
        done = subprocess.run(
            command,
            cwd=self.workspace,
            env=self.environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=PATIENCE_S,
        )
        with (self.home / "commands.log").open("a") as log:
            log.write(f"$ {command}\n{done.stdout}{done.stderr}\n")
        if done.returncode != 0:
            raise RuntimeError(f"{command} failed: {done.stdout[-2000:]}{done.stderr[-2000:]}")
        return done.stdout

    def evolve(self, *arguments: str) -> Any:
        return json.loads(self.run("evolve", *arguments, "--json"))

    def ask(self, prompt: str, *calls: Call, arguments: list[str] | None = None) -> list[str]:
        """Runs one turn, by default in a new session, and returns the messages of each request that the model got."""
        script = Script(prompt, list(calls))
        self.model.scripts.append(script)
        self.run(self.executable, *(arguments or self.arguments(prompt)))
        return self.requests_of(script)

    def delegate(self, prompt: str, calls: list[Call], task: str, task_calls: list[Call]) -> tuple[list[str], ...]:
        """The agent makes its calls and then gives a subagent the task. Returns the requests of each."""
        # The parent's requests quote the task, so its script has to be the later one.
        script = Script(task, task_calls)
        self.model.scripts.append(script)
        waiting = [self.shell("sleep 10")] if self.ends_subagents else []
        parent = self.ask(prompt, *calls, self.subagent(task), *waiting)
        # A subagent can outlast its parent's turn.
        deadline = time.monotonic() + SUBAGENT_PATIENCE_S
        while len(script.requests) <= len(task_calls) and time.monotonic() < deadline:
            time.sleep(0.2)
        return parent, self.requests_of(script)

    def requests_of(self, script: Script) -> list[str]:
        self.write(f"requests/{self.model.scripts.index(script)}.jsonl", "\n".join(script.requests))
        if len(script.requests) <= len(script.calls):
            raise RuntimeError(f"the model got {len(script.requests)} requests for {len(script.calls)} calls")
        return script.requests


class ClaudeCode(Host):
    name = "claude-code"
    program = "claude-code/node_modules/.bin/claude"
    tool_prefix = "mcp__evolve__"

    def configure(self) -> None:
        self.environment |= {
            "ANTHROPIC_BASE_URL": self.model.url,
            "ANTHROPIC_API_KEY": "not-a-key",
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "CLAUDE_CODE_DISABLE_OFFICIAL_MARKETPLACE_AUTOINSTALL": "1",
        }
        allowed = ["Bash", "mcp__evolve", "mcp__plugin_evolve_evolve"]
        self.write(".claude/settings.json", json.dumps({"permissions": {"allow": allowed}}, indent=2))

    def shell(self, command: str) -> Call:
        return "Bash", {"command": command}

    def tool(self, name: str, arguments: Json) -> Call:
        return self.tool_prefix + name, arguments

    def subagent(self, prompt: str) -> Call:
        return "Agent", {"description": "A side task", "prompt": prompt, "subagent_type": "general-purpose"}

    def arguments(self, prompt: str) -> list[str]:
        return ["-p", prompt]

    def next_turn(self, prompt: str) -> list[str]:
        return [*self.arguments(prompt), "--continue"]

    def reset(self) -> None:
        self.run(self.executable, *self.next_turn("/compact"))


class ClaudeCodePlugin(ClaudeCode):
    """The plugin folder in place of `evolve init`."""

    tool_prefix = "mcp__plugin_evolve_evolve__"

    def arguments(self, prompt: str) -> list[str]:
        return ["-p", prompt, "--plugin-dir", str(Path(__file__).resolve().parents[2] / "integrations/claude-code")]


class Hermes(Host):
    name = "hermes"
    program = "hermes/bin/hermes"
    rewrites = False
    ends_subagents = True

    def configure(self) -> None:
        model = f"default: scripted\n  provider: custom\n  base_url: {self.model.url}/v1\n  api_key: not-a-key"
        # Hermes would otherwise try to download its command scanner and optional packages.
        security = "tirith_enabled: false\n  allow_lazy_installs: false"
        # By default compaction spares the first 3 and the last 20 messages.
        compression = "protect_first_n: 0\n  protect_last_n: 1"
        config = f"model:\n  {model}\nsecurity:\n  {security}\ncompression:\n  {compression}\n"
        self.write(".hermes/config.yaml", config)

    def shell(self, command: str) -> Call:
        return "terminal", {"command": command}

    def edit(self, name: str) -> Call:
        return "write_file", {"path": str(self.workspace / name), "content": "changed"}

    def tool(self, name: str, arguments: Json) -> Call:
        return f"mcp__evolve__{name}", arguments

    def subagent(self, prompt: str) -> Call:
        return "delegate_task", {"goal": prompt}

    def arguments(self, prompt: str) -> list[str]:
        return ["chat", "--quiet", "--query", prompt]

    def next_turn(self, prompt: str) -> list[str]:
        return [*self.arguments(prompt), "--continue"]

    def reset(self) -> None:
        """Only the interactive chat has /compress, so long prompts overfill a small window."""
        config = self.home / ".hermes/config.yaml"
        usual = config.read_text()
        config.write_text(usual.replace("default: scripted", "default: scripted\n  context_length: 64000"))
        try:
            for prompt in ("Thanks", "Thanks again " * 9000, "Many thanks " * 9000, "That is all"):
                self.run(self.executable, *self.next_turn(prompt))
        finally:
            config.write_text(usual)


class OpenClaw(Host):
    """One gateway with four agents."""

    name = "openclaw"
    program = "openclaw/node_modules/.bin/openclaw"

    def configure(self) -> None:
        self.agents = {
            "main": self.workspace,
            "ops": self.home / ".openclaw/workspace-ops",
            "research": self.home / ".openclaw/workspace-research",
            "writer": self.home / "写作 desk",
        }
        for folder in self.agents.values():
            folder.mkdir(parents=True, exist_ok=True)
        entries = {
            "main": {"workspace": "~/project"},
            "ops": {},
            "research": {},
            "writer": {"workspace": "~/写作 desk"},
        }
        provider = {"baseUrl": f"{self.model.url}/v1", "apiKey": "not-a-key", "api": "openai-completions"}
        config = {
            "gateway": {"mode": "local", "bind": "loopback", "auth": {"mode": "token", "token": uuid.uuid4().hex}},
            "logging": {"file": str(self.home / "openclaw.log")},
            "discovery": {"mdns": {"mode": "off"}},
            "update": {"checkOnStart": False},
            "models": {"providers": {"loopback": {**provider, "models": [{"id": "scripted", "name": "scripted"}]}}},
            "agents": {
                "ownership": "explicit",
                "defaults": {"model": "loopback/scripted", "skipBootstrap": True, "heartbeat": {"every": "0m"}},
                "entries": entries,
            },
        }
        self.write(".openclaw/openclaw.json", f"// Four agents on one gateway.\n{json.dumps(config, indent=2)}\n")

    @contextmanager
    def running(self) -> Iterator[None]:
        with (self.home / "gateway.log").open("w") as log:
            command = [self.executable, "gateway", "run"]
            gateway = subprocess.Popen(command, cwd=self.home, env=self.environment, stdout=log, stderr=log)
        try:
            deadline = time.monotonic() + PATIENCE_S
            while "[gateway] ready" not in (self.home / "gateway.log").read_text():
                if gateway.poll() is not None or time.monotonic() > deadline:
                    raise RuntimeError(f"the gateway did not start; see {self.home}/gateway.log")
                time.sleep(0.5)
            yield
        finally:
            gateway.terminate()
            gateway.wait()

    def shell(self, command: str) -> Call:
        return "exec", {"command": command}

    def tool(self, name: str, arguments: Json) -> Call:
        # By default OpenClaw keeps MCP tools behind its tool search.
        return "tool_call", {"id": f"evolve__{name}", "args": arguments}

    def subagent(self, prompt: str) -> Call:
        return "tool_call", {"id": "sessions_spawn", "args": {"task": prompt}}

    def arguments(self, prompt: str, agent: str = "main", chat: str = "direct") -> list[str]:
        self.session = ["--agent", agent, "--session-key", f"agent:{agent}:telegram:{chat}:{uuid.uuid4().hex[:8]}"]
        return self.next_turn(prompt)

    def next_turn(self, prompt: str) -> list[str]:
        return ["agent", *self.session, "--message", prompt]

    def reset(self) -> None:
        self.run(self.executable, *self.next_turn("/new"))
