"""Installs evolve in each way that a user can, in scratch homes, and runs the demo and `init` from it."""

import argparse
import base64
import hashlib
import json
import os
import select
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from project import NAME, ROOT, TOOLS, VERSION, Json, npm_manifest, read_json, this_triple

LIMIT_S = 60
PATIENCE_S = 120
FAILING, ERROR, FIX = "sh release.sh", "release.sh: the signing key has expired", "Run sh renew-key.sh first"

Command = Sequence[str | Path]


class Fault(Exception):
    pass


def expect(condition: object, otherwise: str) -> None:
    if not condition:
        raise Fault(otherwise)


class Server:
    """An MCP client's end of a server's stdio."""

    def __init__(self, process: subprocess.Popen[bytes]) -> None:
        assert process.stdin is not None and process.stdout is not None
        self.process, self.input, self.output = process, process.stdin, process.stdout

    def send(self, message: Json) -> None:
        self.input.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")

    def line(self, seconds: int) -> bytes:
        expect(select.select([self.output], [], [], seconds)[0], f"the server neither spoke nor ended in {seconds} s")
        return self.output.readline()

    def ask(self, method: str, parameters: Json) -> None:
        self.send({"id": method, "method": method, "params": parameters})
        while line := self.line(PATIENCE_S):
            answer = json.loads(line)
            if answer.get("id") == method:
                return expect("result" in answer and not answer["result"].get("isError"), f"{method} gave {answer}")
        raise Fault(f"the server ended before it answered {method}")


class Install(ABC):
    name: str
    limit_s: float = LIMIT_S

    def __init__(self, dist: Path, home: Path) -> None:
        self.dist, self.home = dist, home
        # All that the installer keeps for itself, and that a user may delete at any time.
        self.cache = home / "cache"
        self.project = home / "project"
        for folder in (self.cache, self.project, home / "bin", home / "tmp"):
            folder.mkdir(parents=True)
        models = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "huggingface"
        self.environment = {
            "HOME": str(home),
            "TMPDIR": str(home / "tmp"),
            "PATH": f"{home}/bin:/usr/bin:/bin",
            "EVOLVE_HOME": str(home / ".evolve"),
            "CLAUDE_CONFIG_DIR": str(home / ".claude"),
            "HF_HOME": os.path.abspath(os.environ.get("HF_HOME", models)),
        }

    @abstractmethod
    def install(self) -> Command:
        """Returns the words that run evolve."""

    def steps(self) -> list[Callable[[], None]]:
        return [self.runs_demo_and_init, self.settings_outlive_the_cache]

    def attempt(self, command: Command, stdin: str = "") -> subprocess.CompletedProcess[str]:
        return subprocess.run(
            command,
            cwd=self.project,
            env=self.environment,
            input=stdin,
            capture_output=True,
            text=True,
            timeout=PATIENCE_S,
        )

    def run(self, command: Command, stdin: str = "") -> str:
        done = self.attempt(command, stdin)
        expect(done.returncode == 0, f"{' '.join(map(str, command))} exited with {done.returncode}: {done.stderr}")
        return done.stdout

    @contextmanager
    def serve(self, command: Command, variables: dict[str, str]) -> Iterator[Server]:
        environment, pipe = self.environment | variables, subprocess.PIPE
        with subprocess.Popen(
            command, cwd=self.project, env=environment, stdin=pipe, stdout=pipe, bufsize=0
        ) as process:
            try:
                server = Server(process)
                client = {"name": "install-check", "version": VERSION}
                server.ask("initialize", {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": client})
                server.send({"method": "notifications/initialized"})
                yield server
            finally:
                process.kill()

    def runs_demo_and_init(self) -> None:
        start = time.monotonic()
        evolve = self.install()
        self.run([*evolve, "demo"])
        middle = time.monotonic()
        self.run([*evolve, "init", "--host", "claude-code", "--yes"])
        end = time.monotonic()
        demo, init = middle - start, end - middle
        print(f"{self.name}: install and demo {demo:.1f} s, init {init:.1f} s, in all {demo + init:.1f} s")
        expect(demo + init < self.limit_s, f"it took {self.limit_s} s or more")
        version = self.run([*evolve, "--version"]).split()[-1]
        expect(version == VERSION, f"the binary has version {version}, and Cargo.toml has {VERSION}")

    def settings_outlive_the_cache(self) -> None:
        shutil.rmtree(self.cache)
        entry = read_json(self.home / ".claude/.claude.json")["mcpServers"]["evolve"]
        events = read_json(self.home / ".claude/settings.json")["hooks"]
        expect(str(self.cache) not in json.dumps(entry), f"the server points into the cache: {entry['command']}")
        expect(str(self.cache) not in json.dumps(events), "a hook points into the cache")

        # A hook exits with 0 whatever goes wrong, so it has to bring back a lesson that the server took.
        with self.serve([entry["command"], *entry["args"]], entry.get("env", {})) as server:
            lesson = {"type": "error", "summary": ERROR, "command": FAILING, "error": ERROR, "suggested_action": FIX}
            server.ask("tools/call", {"name": "self_improvement_log", "arguments": lesson})
        event = {
            "hook_event_name": "PostToolUseFailure",
            "session_id": "install-check",
            "cwd": str(self.project),
            "tool_name": "Bash",
            "tool_input": {"command": FAILING},
            "error": f"Exit code 1\n{ERROR}",
        }
        answer = self.run(["sh", "-c", events["PostToolUseFailure"][0]["hooks"][0]["command"]], json.dumps(event))
        expect(FIX in answer, f"the hook did not bring the lesson: {answer!r}")


class Launched(Install):
    """A package whose commands are a launcher in front of the binary."""

    @abstractmethod
    def launcher(self) -> Path:
        """The installed `evolve` command."""

    def steps(self) -> list[Callable[[], None]]:
        return [self.runs_demo_and_init, self.passes_on_exit_code_and_signal, self.settings_outlive_the_cache]

    def passes_on_exit_code_and_signal(self) -> None:
        done = self.attempt([self.launcher(), "no such command"])
        expect(done.returncode == 2 and "no such command" in done.stderr, f"a usage error gave {done}")
        with self.serve([self.launcher(), "serve"], {}) as server:
            server.process.terminate()
            # Its input is still open, so only the signal can make the binary let go of its output.
            while server.line(10):
                pass

    def cached(self, pattern: str) -> Path:
        found = sorted(self.cache.glob(pattern))
        expect(found, f"the cache has no {pattern}")
        return found[0]


class Npx(Launched):
    name = "npx"

    def __init__(self, dist: Path, home: Path, registry: str) -> None:
        super().__init__(dist, home)
        for program in ("node", "npx"):
            (home / "bin" / program).symlink_to(shutil.which(program) or sys.exit(f"{program} is not on the PATH"))
        self.environment |= {
            "npm_config_cache": str(self.cache),
            "npm_config_registry": registry,
            "npm_config_audit": "false",
            "npm_config_update_notifier": "false",
        }

    def install(self) -> Command:
        return ["npx", "--yes", NAME]

    def launcher(self) -> Path:
        return self.cached("_npx/*/node_modules/.bin/evolve")

    def steps(self) -> list[Callable[[], None]]:
        return [self.explains_a_missing_binary, *super().steps()]

    def explains_a_missing_binary(self) -> None:
        # A cache of its own, so that the timed install starts with an empty one.
        npx = ["npx", "--yes", "--omit=optional", f"--cache={self.home}/other-cache"]
        done = self.attempt([*npx, NAME, "demo"])
        expect(done.returncode == 1 and "--include=optional" in done.stderr, f"without the binary's package: {done}")
        pretence = self.home / "pretence.cjs"
        pretence.write_text('Object.defineProperty(process, "arch", { value: "s390x" });\n')
        [launcher] = self.home.glob("other-cache/_npx/*/node_modules/.bin/evolve")
        done = self.attempt(["node", "--require", pretence, launcher, "demo"])
        expect(done.returncode == 1 and "no binary for" in done.stderr, f"on another processor: {done}")


class Uvx(Launched):
    name = "uvx"

    def install(self) -> Command:
        self.environment |= {"UV_CACHE_DIR": str(self.cache), "UV_PYTHON": os.path.realpath(sys.executable)}
        # Among the other files, uv would take the npm tarball for Python sources.
        wheels = self.home / "wheels"
        wheels.mkdir()
        for wheel in self.dist.glob(f"evolve_mcp-{VERSION}-*.whl"):
            (wheels / wheel.name).symlink_to(wheel)
        return [TOOLS / "uvx", "--offline", "--no-index", "--find-links", wheels, NAME]

    def launcher(self) -> Path:
        return self.cached("archive-*/*/bin/evolve")


class Archive(Install):
    name = "archive"

    def install(self) -> Command:
        name = f"evolve-{VERSION}-{this_triple()}"
        self.run(["tar", "-xzf", self.dist / f"{name}.tar.gz", "-C", self.cache])
        shutil.copy(self.cache / name / "evolve", self.home / "bin")
        return ["evolve"]


class Cargo(Install):
    name = "cargo"
    limit_s = float("inf")

    def install(self) -> Command:
        # Cargo needs the real home for its toolchain and its crates. It builds evolve and does not run it.
        environment = dict(os.environ)
        if "CARGO_TARGET_DIR" in environment:
            environment["CARGO_TARGET_DIR"] = os.path.abspath(environment["CARGO_TARGET_DIR"])
        command = ["cargo", "install", "--locked", "--git", ROOT.as_uri(), "--root", str(self.home), NAME]
        expect(subprocess.run(command, cwd=self.project, env=environment).returncode == 0, "cargo install failed")
        return ["evolve"]


class Quiet(SimpleHTTPRequestHandler):
    def log_message(self, format: str, *args: object) -> None:
        """npm also asks for the other platforms' packages, and each miss would be logged."""


@contextmanager
def npm_registry(dist: Path, folder: Path) -> Iterator[str]:
    """Serves the tarballs on loopback, so that npm finds the platform's package as it does for a user."""
    folder.mkdir()
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Quiet, directory=str(folder))) as server:
        url = f"http://127.0.0.1:{server.server_port}"
        for tarball in dist.glob(f"{NAME}*-{VERSION}.tgz"):
            manifest = npm_manifest(tarball)
            digest = base64.b64encode(hashlib.sha512(tarball.read_bytes()).digest()).decode()
            manifest["dist"] = {"tarball": f"{url}/{tarball.name}", "integrity": f"sha512-{digest}"}
            listing = {"name": manifest["name"], "dist-tags": {"latest": VERSION}, "versions": {VERSION: manifest}}
            (folder / manifest["name"]).write_text(json.dumps(listing))
            (folder / tarball.name).symlink_to(tarball)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield url
        finally:
            server.shutdown()


def passes(install: Install, step: Callable[[], None]) -> bool:
    title = f"{install.name} {step.__name__.replace('_', ' ')}"
    try:
        step()
    except (Fault, OSError, subprocess.TimeoutExpired) as fault:
        print(f"FAILED  {title}: {fault}", flush=True)
        return False
    print(f"ok      {title}", flush=True)
    return True


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--dist", type=Path, default=ROOT / "dist", help="what scripts/release.sh made (default: dist/)"
    )
    parser.add_argument("--cargo", action="store_true", help="also build the last commit with cargo install --git")
    arguments = parser.parse_args()
    dist = arguments.dist.resolve()
    if not (dist / f"{NAME}-{VERSION}.tgz").is_file():
        parser.error(f"{dist} has no packages of version {VERSION}: run scripts/release.sh first")

    with tempfile.TemporaryDirectory() as folder, npm_registry(dist, Path(folder, "registry")) as registry:
        # evolve writes resolved paths, and the temporary folder of macOS is behind a link.
        scratch = Path(folder).resolve()
        installs = [
            Npx(dist, scratch / "npx", registry),
            Uvx(dist, scratch / "uvx"),
            Archive(dist, scratch / "archive"),
        ]
        if arguments.cargo:
            installs.append(Cargo(dist, scratch / "cargo"))
        results = [passes(install, step) for install in installs for step in install.steps()]
    print(f"{results.count(True)} passed, {results.count(False)} failed")
    sys.exit(0 if all(results) else 1)


if __name__ == "__main__":
    main()
