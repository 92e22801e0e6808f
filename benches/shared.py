"""A hundred clients at once on one `serve --http`, in workspaces that must not see each other."""

import json
import os
import re
import socket
import subprocess
import threading
import time
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from http.client import HTTPConnection, HTTPException

import workload
from client import HELLO, CallFailed, Json, result_of, stop
from corpora import LEARNINGS, Corpus, Document
from options import Options
from report import Section, duration, percentile, verdict
from systems import Evolve

CLIENTS = 100
WORKSPACES = 10
ROUNDS = 10
# Every entry has one, which names its workspace.
MARKER = re.compile(r"tenant(\d+)entry\d+")


@dataclass
class Agent:
    port: int
    workspace: int
    token: str
    items: list[Document]
    queries: list[str]
    event: Json
    times: dict[str, list[float]] = field(default_factory=lambda: defaultdict(list))
    errors: list[str] = field(default_factory=list)
    logged: list[str] = field(default_factory=list)
    leaks: int = 0
    told: int = 0
    not_found: int = 0
    without_model: int = 0

    def work(self, together: threading.Barrier) -> None:
        self.connection = HTTPConnection("127.0.0.1", self.port, timeout=120)
        together.wait()
        self.request("initialize", "initialize", HELLO)
        for item, query in zip(self.items, self.queries, strict=True):
            marker = f"tenant{self.workspace}entry{item.key}"
            summary, _, details = item.text.partition("\n")
            summary = f"{marker} {summary}"
            if self.call("log", "self_improvement_log", type="learning", summary=summary, details=details):
                self.logged.append(marker)
            own = self.call("keyword search", "search_learnings", query=marker, mode="keyword")
            self.not_found += marker not in json.dumps(own.get("results"))
            # The query is the text of an entry that a client of another workspace logs.
            found = self.call("hybrid search", "search_learnings", query=query, scope="all")
            self.without_model += found.get("mode") == "keyword"
            self.hook(marker, summary)
        self.connection.close()

    def call(self, label: str, tool: str, **arguments: str) -> Json:
        result = self.request(label, "tools/call", {"name": tool, "arguments": arguments})
        self.leaks += count_foreign(json.dumps(result), self.workspace)
        return dict(result.get("structuredContent", {}))

    def hook(self, marker: str, summary: str) -> None:
        """A failure and then a prompt, as a hook on another machine sends them. The prompt fits the agent's entry."""
        finish = {"report": "error", "output": f"Exit code 1\nError: {summary[:200]}"}
        tool = {"name": "Bash", "input": {"command": f"make {marker}"}}
        for moment in (
            {"AfterCall": {"tool": tool, "finish": finish, "heard": True}},
            {"Prompt": {"message": {"Words": summary}, "opens": False, "heard": True}},
        ):
            event = {**self.event, "session": self.items[0].key, "moment": moment}
            reply = self.post("hook", "/hook", {"now": {"id": os.urandom(8).hex(), "age_ms": 0, "event": event}})
            self.leaks += count_foreign(json.dumps(reply), self.workspace)
            self.told += marker in str(reply.get("answer"))

    def request(self, label: str, method: str, params: Json) -> Json:
        return self.post(label, "/mcp", {"jsonrpc": "2.0", "id": 1, "method": method, "params": params})

    def post(self, label: str, path: str, message: Json) -> Json:
        headers = {
            "Evolve-Machine": self.items[0].key,
            "Authorization": f"Bearer {self.token}",
            "Content-Type": "application/json",
            "Accept": "application/json, text/event-stream",
            "MCP-Protocol-Version": str(HELLO["protocolVersion"]),
        }
        body = json.dumps(message).encode()
        began = time.perf_counter()
        try:
            self.connection.request("POST", path, body, headers)
            response = self.connection.getresponse()
            answer = response.read()
            if response.status != 200:
                raise CallFailed(f"HTTP {response.status}: {answer[:200]!r}")
            return result_of(json.loads(answer)) if path == "/mcp" else dict(json.loads(answer))
        except (OSError, HTTPException, CallFailed) as error:
            self.errors.append(f"{label}: {error!r}")
            self.connection.close()
            return {}
        finally:
            self.times[label].append(time.perf_counter() - began)


def count_foreign(text: str, workspace: int) -> int:
    return sum(int(owner) != workspace for owner in MARKER.findall(text))


def sample_event(evolve: Evolve) -> Json:
    """An event as a real hook sends it. With a server that is not there, the hook leaves it in a file."""
    home = evolve.home / "laptop"
    home.mkdir()
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        (home / "config.toml").write_text(f'[server]\nurl = "http://127.0.0.1:{closed.getsockname()[1]}"\ntoken = "a"')
        environment = {**evolve.environment(), "EVOLVE_HOME": str(home)}
        stop_event = b'{"hook_event_name": "Stop"}'
        subprocess.run([evolve.binary, "hook", "claude-code"], input=stop_event, env=environment, check=True)
    (waiting,) = home.glob("spool/*/events/*.json")
    return dict(json.loads(waiting.read_text())["event"])


@contextmanager
def serving(evolve: Evolve) -> Iterator[int]:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    log = evolve.home / "stderr.log"
    with log.open("wb") as stderr:
        command = [*evolve.command(), "--http", f"127.0.0.1:{port}"]
        server = subprocess.Popen(command, env=evolve.environment(), cwd=evolve.home, stderr=stderr)
    try:
        while "listening on" not in log.read_text():
            if server.poll() is not None:
                raise RuntimeError(log.read_text())
            time.sleep(0.05)
        yield port
    finally:
        stop(server)


def run(options: Options) -> Section:
    items = workload.corpus(options.data, CLIENTS * ROUNDS).documents
    # One item of its own makes the load fetch the model.
    evolve = Evolve(options.work, Corpus("shared", items[:1]), options.binary)
    evolve.prepare(again=True)
    folders = [evolve.home / f"tenant-{number}" for number in range(WORKSPACES)]
    tokens = []
    for folder in folders:
        (folder / ".learnings").mkdir(parents=True)
        tokens.append(json.loads(evolve.run("token", "create", "--workspace", str(folder), "--json"))["token"])

    event = sample_event(evolve)
    with serving(evolve) as port, ThreadPoolExecutor(CLIENTS) as pool:
        agents = []
        for number in range(CLIENTS):
            workspace = number % WORKSPACES
            neighbours = [item.text for item in items[(number + 1) % CLIENTS :: CLIENTS]]
            # A round behind, so that the neighbour has probably logged it.
            queries = [neighbours[0], *neighbours[:-1]]
            agents.append(Agent(port, workspace, tokens[workspace], items[number::CLIENTS], queries, event))
        together, began = threading.Barrier(CLIENTS), time.perf_counter()
        list(pool.map(lambda agent: agent.work(together), agents))
        seconds = time.perf_counter() - began

    files = [(folder / LEARNINGS).read_text(encoding="utf-8") for folder in folders]
    errors = [error for agent in agents for error in agent.errors]
    faults = {
        "Errors": len(errors),
        "Another workspace's text in an answer": sum(agent.leaks for agent in agents),
        "Another workspace's text in a file": sum(count_foreign(text, at) for at, text in enumerate(files)),
        "Logged, and not found by the next search": sum(agent.not_found for agent in agents),
        "Logged, and not in the file": sum(f"{m} " not in files[a.workspace] for a in agents for m in a.logged),
        "Hybrid searches that ran without the model": sum(agent.without_model for agent in agents),
    }
    times = {label: [took for agent in agents for took in agent.times[label]] for label in agents[0].times}
    latency = {label: {f"p{p}": percentile(took, p) for p in (50, 95, 99)} for label, took in times.items()}
    requests = sum(map(len, times.values()))
    section = Section("A shared server", {"requests": requests, "seconds": seconds, **faults, "latency": latency})
    section.say(
        f"{CLIENTS} clients in {WORKSPACES} workspaces, each workspace with its own token, sent {requests:,} requests "
        f"without a pause in {duration(seconds)}: {requests / seconds:.0f} a second."
    )
    section.table(["Fault", "Count", "Result"], [[name, str(n), verdict(n == 0)] for name, n in faults.items()])
    rows = []
    for label, cuts in latency.items():
        ratio = cuts["p99"] / cuts["p50"]
        rows.append(
            [label, f"{len(times[label]):,}", *map(duration, cuts.values()), f"{ratio:.1f}×", verdict(ratio <= 4)]
        )
    section.table(["Request", "Count", "Median", "p95", "p99", "p99 over the median", "At most 4 times"], rows)
    section.say(f"Hooks that were told their own entry: {sum(agent.told for agent in agents):,}.")
    section.blocks += sorted(set(errors))[:5]
    return section
