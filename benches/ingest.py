"""Times `evolve ingest` of 1 GB of transcripts beside a Python loop that only parses each line.

Usage: python3 benches/ingest.py EVOLVE DATA [--megabytes 1000] [--rounds 3]

DATA holds transcripts/ with counts.tsv. The gigabyte is copies of them, each with ids and times of its own.
"""

import argparse
import csv
import hashlib
import json
import os
import re
import sqlite3
import statistics
import subprocess
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path

UUID = r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"
TIME = r'(?<="timestamp":")[^"]+|(?<="timestamp": ")[^"]+'
VARYING = re.compile(rf"({UUID}|(?:toolu|msg|req)_\w{{20,}}|{TIME})")
SPAN = timedelta(days=85)


@dataclass
class Run:
    seconds: float
    cpu_seconds: float
    peak_mb: float


def another_id(original: str, copy: int) -> str:
    """As long as the original, and as random."""
    digits = hashlib.sha256(f"{copy} {original}".encode()).hexdigest()
    prefix, _, rest = original.partition("_")
    if rest:
        return f"{prefix}_{digits[: len(rest)]}"
    return "-".join((digits[:8], digits[8:12], digits[12:16], digits[16:20], digits[20:32]))


def write_copies(originals: list[Path], folder: Path, copies: int, one_session: bool) -> None:
    """Spreads the copies over the last months. With `one_session`, those of a transcript follow each other in it."""
    folder.mkdir()
    start = datetime.now(UTC) - SPAN - timedelta(days=2)
    for original in originals:
        source = original.read_text().rstrip("\n") + "\n"
        parts = VARYING.split(source)
        times = {part: datetime.fromisoformat(part) for part in re.findall(TIME, source)}
        first = min(times.values())
        sessions = set(re.findall(rf'(?:"sessionId": ?|"session", ?"id": ?)"({UUID})', source))
        for copy in range(copies):
            shift = start + SPAN * copy / copies - first
            new = {part: another_id(part, copy) for part in set(parts[1::2]) - times.keys()}
            new |= {part: f"{at + shift:%FT%T.%f}"[:-3] + "Z" for part, at in times.items()}
            new |= {session: session for session in sessions if one_session}
            text = parts.copy()
            text[1::2] = [new[part] for part in parts[1::2]]
            with (folder / f"{another_id(original.stem, 0 if one_session else copy)}.jsonl").open("a") as file:
                file.write("".join(text))


def parse_only(folder: Path) -> float:
    start = time.perf_counter()
    for path in sorted(folder.iterdir()):
        with path.open(encoding="utf-8") as lines:
            for line in lines:
                json.loads(line)
    return time.perf_counter() - start


def ingest(binary: Path, folder: Path, expected: dict[str, int]) -> Run:
    with tempfile.TemporaryDirectory() as scratch:
        home = Path(scratch)
        (home / "workspace").mkdir()
        environment = {"HOME": scratch, "EVOLVE_HOME": f"{home}/.evolve", "CLAUDE_CONFIG_DIR": f"{home}/.claude"}
        command = [str(binary), "--json", "--workspace", f"{home}/workspace", "ingest", str(folder)]
        start = time.perf_counter()
        with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE) as process:
            output = process.stdout.read() if process.stdout else b""
            _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        if status:
            raise RuntimeError(f"ingest failed: {output!r}")
        with closing(sqlite3.connect(home / ".evolve/evolve.db")) as db:
            (stored,) = db.execute("SELECT count(*) FROM calls").fetchone()
        totals = json.loads(output)
        if {key: totals[key] for key in expected} != expected or stored != expected["tool_calls"]:
            raise RuntimeError(f"expected {expected}, got {totals} and {stored} stored calls")
        return Run(seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)


def measure(binary: Path, data: Path, megabytes: int, rounds: int, one_session: bool) -> dict[str, float]:
    with (data / "transcripts/counts.tsv").open() as table:
        rows = list(csv.DictReader(table, delimiter="\t"))
    originals = [data / "transcripts" / row["file"] for row in rows]
    copies = -(-megabytes * 10**6 // sum(path.stat().st_size for path in originals))
    expected = {key: copies * sum(int(row[key]) for row in rows) for key in ("tool_calls", "flagged_errors")}
    expected |= {"sessions": len(rows) * (1 if one_session else copies), "skipped_lines": 0}
    # The work is done in another process, since a child's peak memory starts at its parent's.
    with tempfile.TemporaryDirectory() as scratch, ProcessPoolExecutor(1) as worker:
        folder = Path(scratch) / "transcripts"
        worker.submit(write_copies, originals, folder, copies, one_session).result()
        os.sync()
        pairs = [(worker.submit(parse_only, folder).result(), ingest(binary, folder, expected)) for _ in range(rounds)]
        size = sum(path.stat().st_size for path in folder.iterdir())
    python = statistics.median(seconds for seconds, _ in pairs)
    evolve = statistics.median(run.seconds for _, run in pairs)
    return {
        "megabytes": round(size / 10**6),
        **expected,
        "python_seconds": round(python, 2),
        "evolve_seconds": round(evolve, 2),
        "ratio": round(evolve / python, 2),
        "evolve_cpu_seconds": round(statistics.median(run.cpu_seconds for _, run in pairs), 2),
        "evolve_peak_mb": round(max(run.peak_mb for _, run in pairs), 1),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=Path)
    parser.add_argument("data", type=Path)
    parser.add_argument("--megabytes", type=int, default=1000)
    parser.add_argument("--rounds", type=int, default=3)
    given = parser.parse_args()
    binary = given.binary.resolve()
    figures = {
        "many_sessions": measure(binary, given.data, given.megabytes, given.rounds, one_session=False),
        "a_tenth": measure(binary, given.data, given.megabytes // 10, given.rounds, one_session=False),
        "long_sessions": measure(binary, given.data, given.megabytes, given.rounds, one_session=True),
    }
    print(json.dumps(figures, indent=2))


if __name__ == "__main__":
    main()
