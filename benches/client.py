"""One small MCP client over stdio for every server, and what Linux says of the server's processes."""

import json
import os
import select
import subprocess
import time
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

Json = dict[str, Any]

HELLO = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "benchmark", "version": "1"}}
PATIENCE_SECONDS = 300


class CallFailed(Exception):
    pass


def result_of(answer: Json) -> Json:
    if "error" in answer or answer["result"].get("isError"):
        raise CallFailed(json.dumps(answer, ensure_ascii=False)[:1_000])
    return dict(answer["result"])


def stop(process: subprocess.Popen[bytes]) -> None:
    process.terminate()
    try:
        process.wait(15)
    except subprocess.TimeoutExpired:
        process.kill()
        process.wait()


def process_tree(pid: int) -> list[int]:
    children: list[str] = []
    for thread in Path(f"/proc/{pid}/task").iterdir():
        with suppress(OSError):
            children += (thread / "children").read_text().split()
    return [pid, *(descendant for child in children for descendant in process_tree(int(child)))]


class Client:
    """Starts a server, and returns when it has listed its tools."""

    def __init__(self, command: list[str], environment: dict[str, str], home: Path) -> None:
        self.log = home / "stderr.log"
        self.requests = 0
        self.unread = b""
        with self.log.open("ab") as log:
            self.started = time.perf_counter()
            self.process = subprocess.Popen(
                command, env=environment, cwd=home, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=log
            )
        try:
            self.request("initialize", HELLO)
            self.send({"method": "notifications/initialized"})
            self.tools: list[Json] = self.request("tools/list", {})["tools"]
        except BaseException:
            stop(self.process)
            raise
        self.start_seconds = self.age()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        assert self.process.stdin
        with suppress(BrokenPipeError, subprocess.TimeoutExpired):
            self.process.stdin.close()
            self.process.wait(2)
        stop(self.process)

    def age(self) -> float:
        return time.perf_counter() - self.started

    def send(self, message: Json) -> None:
        assert self.process.stdin
        self.process.stdin.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")
        self.process.stdin.flush()

    def read_line(self) -> bytes:
        assert self.process.stdout
        while b"\n" not in self.unread:
            ready, _, _ = select.select([self.process.stdout], [], [], PATIENCE_SECONDS)
            if not ready or not (chunk := os.read(self.process.stdout.fileno(), 1 << 16)):
                raise RuntimeError(f"the server does not answer:\n{self.log.read_text(errors='replace')[-2_000:]}")
            self.unread += chunk
        line, _, self.unread = self.unread.partition(b"\n")
        return line

    def request(self, method: str, params: Json) -> Json:
        self.requests += 1
        self.send({"id": self.requests, "method": method, "params": params})
        while True:
            # The peers also print plain text to stdout.
            line = self.read_line()
            if line.startswith(b"{") and (answer := json.loads(line)).get("id") == self.requests:
                return result_of(answer)

    def call(self, tool: str, **arguments: object) -> Json:
        return self.request("tools/call", {"name": tool, "arguments": arguments})

    def tool_bytes(self) -> int:
        definitions = [{key: tool[key] for key in ("name", "description", "inputSchema")} for tool in self.tools]
        return len(json.dumps(definitions, separators=(",", ":"), ensure_ascii=False).encode())

    def resident_mb(self) -> float:
        pages = sum(int(Path(f"/proc/{pid}/statm").read_text().split()[1]) for pid in process_tree(self.process.pid))
        return pages * os.sysconf("SC_PAGE_SIZE") / 1e6

    def cpu_seconds(self) -> float:
        stats = (Path(f"/proc/{pid}/stat").read_text() for pid in process_tree(self.process.pid))
        return sum(int(ticks) for stat in stats for ticks in stat.rpartition(")")[2].split()[11:13]) / os.sysconf(
            "SC_CLK_TCK"
        )
