"""evolve and its peers, each in a scratch home of its own, behind one interface."""

import hashlib
import json
import os
import re
import shutil
import statistics
import subprocess
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from client import CallFailed, Client, Json, stop
from corpora import Corpus, Document, digest
from report import progress

# What a model's download needs. Nothing else of the caller's environment reaches evolve.
FOR_DOWNLOADS = re.compile(r"HF_HOME|HF_ENDPOINT|SSL_CERT_(FILE|DIR)|(HTTPS?|ALL|NO)_PROXY", re.IGNORECASE)


class TooSlow(Exception):
    """A peer cannot load a corpus in the time allowed."""


class System(ABC):
    name: str

    def __init__(self, work: Path, corpus: Corpus) -> None:
        self.corpus = corpus
        self.home = self.homes(work) / corpus.name

    @classmethod
    def homes(cls, work: Path) -> Path:
        return work / f"{cls.name}-homes"

    def prepare(self, again: bool = False) -> float:
        """Loads the corpus unless an earlier run did, and returns the seconds that loading took."""
        stamp = self.home / "loaded.json"
        content = digest("".join(document.markdown for document in self.corpus.documents)).hex()
        if not again and stamp.exists() and (loaded := json.loads(stamp.read_text()))["content"] == content:
            return float(loaded["seconds"])
        shutil.rmtree(self.home, ignore_errors=True)
        self.home.mkdir(parents=True)
        progress(f"{self.name}: loading {self.corpus.name}, {len(self.corpus.documents):,} items")
        seconds = self.load()
        stamp.write_text(json.dumps({"content": content, "seconds": seconds}))
        return seconds

    @contextmanager
    def restored_afterwards(self) -> Iterator[None]:
        """Lets a run add items to a home that is used again."""
        saved = self.home.with_name(f"{self.home.name}.saved")
        shutil.rmtree(saved, ignore_errors=True)
        shutil.copytree(self.home, saved, symlinks=True)
        (self.home / "loaded.json").unlink()
        try:
            yield
        finally:
            shutil.rmtree(self.home)
            saved.rename(self.home)

    def environment(self) -> dict[str, str]:
        return {"HOME": str(self.home), "PATH": os.environ["PATH"], "TZ": "UTC", "LANG": "C.UTF-8"}

    def start(self) -> Client:
        return Client(self.command(), self.environment(), self.home)

    @abstractmethod
    def command(self) -> list[str]: ...

    @abstractmethod
    def load(self) -> float: ...

    @abstractmethod
    def store(self, client: Client, document: Document) -> None: ...

    @abstractmethod
    def search(self, client: Client, query: str, mode: str = "hybrid", limit: int = 5) -> Json: ...


class Ranker(System):
    """A system whose results can be traced to their documents."""

    @abstractmethod
    def ranking(self, answer: Json) -> list[set[str]]:
        """For each result, the keys of the documents that it stands for."""


class Evolve(Ranker):
    name = "evolve"

    def __init__(self, work: Path, corpus: Corpus, binary: Path) -> None:
        super().__init__(work, corpus)
        self.binary = binary
        self.workspace = self.home / "workspace"
        self.state = self.home / ".evolve"
        self.files, self.places = corpus.lay_out()

    def environment(self) -> dict[str, str]:
        return {
            **super().environment(),
            **{name: value for name, value in os.environ.items() if FOR_DOWNLOADS.fullmatch(name)},
            "EVOLVE_HOME": str(self.state),
            "CLAUDE_CONFIG_DIR": str(self.home / ".claude"),
            "EVOLVE_WORKSPACE": str(self.workspace),
        }

    def command(self) -> list[str]:
        return [str(self.binary), "serve"]

    def run(self, *arguments: str) -> str:
        command = [str(self.binary), *arguments]
        done = subprocess.run(command, env=self.environment(), cwd=self.home, capture_output=True, text=True)
        if done.returncode:
            raise RuntimeError(f"evolve {' '.join(arguments)} failed: {done.stderr}")
        return done.stdout

    def load(self) -> float:
        began = time.perf_counter()
        self.workspace.mkdir()
        for file, text in self.files.items():
            (self.workspace / file).parent.mkdir(exist_ok=True)
            (self.workspace / file).write_text(text, encoding="utf-8")
        self.run("status")
        self.run("reindex")
        return time.perf_counter() - began

    def store(self, client: Client, document: Document) -> None:
        summary, _, details = document.text.partition("\n")
        client.call("self_improvement_log", type="learning", summary=summary, details=details)

    def search(self, client: Client, query: str, mode: str = "hybrid", limit: int = 5) -> Json:
        """Fails unless the model was used as asked, and on every item."""
        answer: Json = client.call("search_learnings", query=query, mode=mode, limit=limit)["structuredContent"]
        if answer["mode"] != mode or answer.get("warnings"):
            raise CallFailed(f"a {mode} search ran as {answer['mode']}: {answer.get('warnings')}")
        return answer

    def key_at(self, file: str | None, line: int | None) -> str | None:
        return self.places.get((str(file).removeprefix(f"{self.workspace}/"), line or 0))

    def ranking(self, answer: Json) -> list[set[str]]:
        keys = (self.key_at(result.get("file"), result.get("line")) for result in answer["results"])
        return [{key} if key else set() for key in keys]


class Peer(System):
    """Loaded through its own tool, an item a call."""

    def __init__(self, work: Path, corpus: Corpus, installed: Path, load_limit: float) -> None:
        super().__init__(work, corpus)
        self.installed = installed
        self.load_limit = load_limit

    def load(self) -> float:
        total = len(self.corpus.documents)
        times: list[float] = []
        with self.start() as client:
            for document in self.corpus.documents:
                began = time.perf_counter()
                self.store(client, document)
                times.append(time.perf_counter() - began)
                # Stores get no faster as a table grows, so this estimate errs in the peer's favour.
                pace = statistics.median(times[-100:])
                if len(times) >= 100 and client.age() + pace * (total - len(times)) > self.load_limit:
                    raise TooSlow(
                        f"stored {len(times):,} in {client.age():.0f} s, lately at {pace * 1e3:.0f} ms each, "
                        f"so {total:,} would take over {self.load_limit:.0f} s"
                    )
        return sum(times)


class MemoryService(Peer, Ranker):
    name = "mcp-memory-service"

    def __init__(self, work: Path, corpus: Corpus, installed: Path, load_limit: float) -> None:
        super().__init__(work, corpus, installed, load_limit)
        # It names a memory by this hash, and keeps one memory for equal texts.
        self.by_hash: dict[str, set[str]] = {}
        for document in corpus.documents:
            content_hash = hashlib.sha256(document.text.strip().lower().encode()).hexdigest()
            self.by_hash.setdefault(content_hash, set()).add(document.key)

    def environment(self) -> dict[str, str]:
        return {
            **super().environment(),
            "MCP_MEMORY_USE_ONNX": "1",
            "MCP_MEMORY_ONNX_ALLOW_DOWNLOAD": "0",
            "MCP_MDNS_ENABLED": "false",
            "MCP_QUALITY_SYSTEM_ENABLED": "false",
            "MCP_SEMANTIC_DEDUP_ENABLED": "false",
            "MCP_MEMORY_SQLITE_PATH": str(self.home / "memory.db"),
        }

    def command(self) -> list[str]:
        return [str(self.installed / "python/bin/memory"), "server"]

    def load(self) -> float:
        model = self.home / ".cache/mcp_memory/onnx_models/all-MiniLM-L6-v2/onnx"
        model.parent.mkdir(parents=True)
        model.symlink_to(self.installed / "minilm")
        return super().load()

    def store(self, client: Client, document: Document) -> None:
        try:
            client.call("memory_store", content=document.text)
        except CallFailed as failure:
            if "Duplicate content" not in str(failure):
                raise

    def search(self, client: Client, query: str, mode: str = "hybrid", limit: int = 5) -> Json:
        answer = client.call("memory_search", query=query, mode=mode, limit=limit)
        if answer["content"][0]["text"].startswith("Error"):
            raise CallFailed(answer)
        return answer

    def ranking(self, answer: Json) -> list[set[str]]:
        return [self.by_hash[found] for found in re.findall(r"Hash: ([0-9a-f]{64})", answer["content"][0]["text"])]


class LanceMemory(Peer):
    name = "memory-lancedb-mcp"

    def __init__(self, work: Path, corpus: Corpus, installed: Path, load_limit: float, endpoint: str) -> None:
        super().__init__(work, corpus, installed, load_limit)
        self.endpoint = endpoint

    def environment(self) -> dict[str, str]:
        return {
            **super().environment(),
            "EMBEDDING_BASE_URL": self.endpoint,
            "EMBEDDING_API_KEY": "none",
            "EMBEDDING_MODEL": "all-MiniLM-L6-v2",
            "EMBEDDING_DIMENSIONS": "384",
            "MEMORY_DB_PATH": str(self.home / "lancedb"),
            "MEMORY_WORKSPACE_DIR": str(self.home),
            "MEMORY_ENABLE_SELF_IMPROVEMENT": "true",
        }

    def command(self) -> list[str]:
        return ["node", str(self.installed / "node/node_modules/@cablate/memory-lancedb-mcp/dist/server.js")]

    def store(self, client: Client, document: Document) -> None:
        client.call("memory_store", text=document.text)

    def search(self, client: Client, query: str, mode: str = "hybrid", limit: int = 5) -> Json:
        return client.call("memory_recall", query=query, limit=limit)


@contextmanager
def minilm_endpoint(installed: Path) -> Iterator[str]:
    script = Path(__file__).with_name("minilm.py")
    command = [f"{installed}/python/bin/python", str(script), "serve", f"{installed}/minilm"]
    process = subprocess.Popen(command, stdout=subprocess.PIPE)
    assert process.stdout
    try:
        yield f"http://127.0.0.1:{int(process.stdout.readline())}/v1"
    finally:
        stop(process)
