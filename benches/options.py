"""The benchmark's command line."""

import argparse
from dataclasses import dataclass
from pathlib import Path

SECTIONS = [
    "quality",
    "speed",
    "first_logs",
    "million",
    "cosine",
    "storage",
    "idle",
    "shared",
    "remote",
    "hook",
    "ingest",
]
MODES = ["hybrid", "keyword", "semantic"]
PEERS = ["mcp-memory-service", "memory-lancedb-mcp"]


@dataclass
class Options:
    data: Path
    binary: Path
    peers: Path
    work: Path
    rebuild: bool
    json: Path | None
    sections: list[str]
    against: list[str]
    load_limit: float
    sets: list[str]
    modes: list[str]
    split: str
    queries: int
    misses: bool
    sizes: list[int]
    searches: int
    logs: int
    wait_for_release: bool


def parse(scratch: Path) -> Options:
    parser = argparse.ArgumentParser("benches/run", description="Measures evolve beside its peers.")

    def add_list(name: str, allowed: list[str]) -> None:
        def read(text: str) -> list[str]:
            if unknown := set(text.split(",")) - set(allowed):
                raise argparse.ArgumentTypeError(f"{', '.join(unknown)} is not one of {', '.join(allowed)}")
            return text.split(",")

        parser.add_argument(name, type=read, default=allowed, metavar="A,B", help=f"some of {', '.join(allowed)}")

    def path(text: str) -> Path:
        return Path(text).resolve()

    def numbers(text: str) -> list[int]:
        return sorted(map(int, text.split(",")))

    add = parser.add_argument
    add("data", type=path, help="the folder with workspaces/, retrieval/ and transcripts/")
    add("--binary", type=path, required=True, help="measure this evolve, and build none")
    add("--peers", type=path, required=True, help=argparse.SUPPRESS)
    add("--work", type=path, help="keep the loaded homes here, and use them again")
    add("--rebuild", action="store_true", help="load evolve's homes in --work anew")
    add("--json", type=path, help="where to save the figures (default: in the cache folder)")
    add_list("--sections", SECTIONS)
    add_list("--against", PEERS)
    add("--no-peers", dest="against", action="store_const", const=[], help="measure evolve alone")
    add("--load-limit", type=float, default=600, help="seconds that a peer may take to load a size (600)")
    add("--sets", type=lambda text: text.split(","), default=[], metavar="A,B", help="quality: only these sets")
    add_list("--modes", MODES)
    add("--split", choices=["tune", "held-out", "all"], default="all", help="quality: which half of the queries")
    add("--queries", type=int, default=5_000, help="quality: most queries for one workspace (5,000)")
    add("--misses", action="store_true", help="quality: print the queries that evolve's first mode gets wrong")
    add("--sizes", type=numbers, default=[1_000, 10_000, 100_000], metavar="N,N", help="speed: numbers of items")
    add("--searches", type=int, default=200, help="speed: timed searches at each size (200)")
    add("--logs", type=int, default=10_000, help="storage: single logs (10,000)")
    add("--wait-for-release", action="store_true", help="idle: wait up to 15 minutes for the model's release")
    given = vars(parser.parse_args())
    return Options(**{**given, "work": given["work"] or scratch})
