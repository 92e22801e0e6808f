"""The size of `vectors/` after many single logs and the scheduled maintenance, against the raw vectors."""

from datetime import UTC, datetime, timedelta
from pathlib import Path

import vectors
import workload
from corpora import Corpus
from options import Options
from report import Section, verdict
from systems import Evolve

# The search command stores the vectors of what is waiting, so the table grows by small writes, as it does in use.
LOGS_A_SEARCH = 100


def size_of(folder: Path) -> int:
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


def run(options: Options) -> Section:
    evolve = Evolve(options.work, Corpus("storage", []), options.binary)
    evolve.prepare(again=True)
    with evolve.start() as client:
        for number, item in enumerate(workload.corpus(options.data, options.logs).documents, 1):
            evolve.store(client, item)
            if number % LOGS_A_SEARCH == 0 or number == options.logs:
                evolve.run("search", "--", item.text[:60])
    before = size_of(evolve.state / "vectors")
    evolve.run("tick", "--now", (datetime.now(UTC) + timedelta(days=1)).isoformat())
    after = size_of(evolve.state / "vectors")
    keys, matrix = vectors.table(evolve)
    if len(keys) < options.logs:
        raise RuntimeError(f"{options.logs} logs left only {len(keys)} vectors")
    raw = options.logs * matrix.shape[1] * 4
    section = Section("Storage", {"logs": options.logs, "raw": raw, "before_tick": before, "after_tick": after})
    sizes = [f"{size / 1e6:.1f} MB" for size in (raw, before, after)]
    section.table(
        ["Single logs", "Raw f32 vectors", "`vectors/`", "After a day's `tick`", "Target", "Ratio", "Result"],
        [[f"{options.logs:,}", *sizes, "at most twice", f"{after / raw:.2f}×", verdict(after <= 2 * raw)]],
    )
    return section
