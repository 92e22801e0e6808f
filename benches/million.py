"""A search among a million items against one among 100,000, with the index's recall and the server's memory.

Embedding a million items would take an hour. So each real sentence is embedded once, and an item gets the mean of its
sentences' vectors, which is written straight into evolve's table. evolve then builds its index by itself.
"""

import sqlite3
import time
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from statistics import median

import lance  # type: ignore[import-not-found]
import numpy as np
import pyarrow as pa  # type: ignore[import-not-found]
import vectors
import workload
from corpora import Corpus
from options import Options
from report import Section, duration, percentile, progress, verdict
from speed import WARM_UPS, megabytes, timed
from systems import Evolve
from vectors import Matrix

SIZES = (100_000, 1_000_000)
# A Markdown file may have 256 MiB.
ITEMS_A_FILE = 100_000
# As evolve's own compaction leaves them.
ROWS_A_FRAGMENT = 8_192


@dataclass
class Figures:
    index_seconds: float
    index_peak_mb: float
    first_search: float
    search: float
    search_p95: float
    searching_mb: float
    recall: vectors.Recall


class Derived(Evolve):
    def __init__(self, options: Options, size: int) -> None:
        documents = workload.corpus(options.data, size).documents
        spread = [replace(item, file=f".learnings/PART-{at // ITEMS_A_FILE}.md") for at, item in enumerate(documents)]
        super().__init__(options.work, Corpus(f"derived-{size}", spread), options.binary)
        self.options = options

    def derive(self) -> Matrix:
        sentences = sorted({sentence for text in workload.texts(self.options.data) for sentence in text})
        real = vectors.embedded(self.options, "sentences", sentences, again=False)
        row_of = {sentence: row for row, sentence in enumerate(sentences)}
        made = np.empty((len(self.corpus.documents), real.shape[1]), np.float32)
        for row, chosen in zip(made, islice(workload.choices(self.options.data), workload.SPARE, None), strict=False):
            row[:] = real[[row_of[sentence] for sentence in chosen]].sum(axis=0)
        made /= np.linalg.norm(made, axis=1, keepdims=True)
        return made

    def load(self) -> float:
        began, made = time.perf_counter(), self.derive()
        (self.workspace / ".learnings").mkdir(parents=True)
        # One real vector makes the table.
        self.run("remember", "The first item")
        # These jobs read every entry, and would run beside some of the searches.
        (self.state / "config.toml").write_text('[schedule]\nreview = "off"\nslow_loop = "off"\n')
        self.run("reindex")
        for file, text in self.files.items():
            (self.workspace / file).write_text(text, encoding="utf-8")
            self.run("search", "item", "--mode", "keyword")
        (folder,) = (self.state / "vectors").glob("*.lance")
        with closing(sqlite3.connect(self.state / "evolve.db")) as db, db:
            rows = db.execute(
                "SELECT vector_key, workspace, kind FROM items WHERE kind = 'learning' ORDER BY file, line"
            )
            columns = [*zip(*rows, strict=True), [1] * len(made)]
            values = pa.FixedSizeListArray.from_arrays(made.reshape(-1), made.shape[1])
            table = pa.table([*columns, values], schema=lance.dataset(folder).schema)
            lance.write_dataset(table, folder, mode="append", max_rows_per_file=ROWS_A_FRAGMENT)
            db.execute("UPDATE items SET embedded = 1")
            db.execute("UPDATE counters SET last = last + 1 WHERE name = 'vectors.batches'")
        return time.perf_counter() - began

    def wait_for_the_index(self) -> tuple[float, float]:
        """The seconds until a new server has looked at the table, and its highest memory meanwhile."""
        with closing(sqlite3.connect(self.state / "evolve.db", isolation_level=None)) as db:
            db.execute("DELETE FROM state WHERE key LIKE 'vectors.index%'")
            with self.start() as client:
                peak = 0.0
                while not db.execute("SELECT 1 FROM state WHERE key = 'vectors.index.looked_at'").fetchone():
                    if client.age() > 1_800 or "WARN" in client.log.read_text():
                        raise RuntimeError(f"no index was built:\n{client.log.read_text()}")
                    peak = max(peak, client.resident_mb())
                    time.sleep(0.2)
                return client.age(), peak


def measure(options: Options, size: int) -> Figures:
    evolve, queries = Derived(options, size), workload.queries(options.data)
    evolve.prepare()
    progress(f"evolve: measuring {evolve.corpus.name}")
    # It makes the day's backup, which the server would else do meanwhile.
    evolve.run("tick")
    index_seconds, index_peak_mb = evolve.wait_for_the_index()
    asked = queries[WARM_UPS : WARM_UPS + options.searches]
    with evolve.start() as client:
        evolve.search(client, queries[0])
        first_search, times, resident = client.age(), [], []
        for query in queries[1:WARM_UPS]:
            evolve.search(client, query)
        for query in asked:
            times.append(timed(partial(evolve.search, client, query)))
            resident.append(client.resident_mb())
    search = (median(times), percentile(times, 95), max(resident))
    return Figures(index_seconds, index_peak_mb, first_search, *search, vectors.recall(options, evolve, asked))


def run(options: Options) -> Section:
    small, large = results = [measure(options, size) for size in SIZES]
    section = Section("A million items", dict(zip(map(str, SIZES), results, strict=True)))
    growth, recall = large.search / small.search, large.recall
    found = f"{recall.share:.3f} over {recall.answered} of {recall.asked} queries"
    section.table(
        ["At a million items", "Target", "Figure", "Result"],
        [
            ["A hybrid search, against 100,000", "3 times", f"{growth:.1f}×", verdict(growth <= 3)],
            ["Recall@10 against an exact search", "0.95", found, verdict(recall.share >= 0.95)],
            ["Memory while searching", "400 MB", megabytes(large.searching_mb), verdict(large.searching_mb < 400)],
        ],
    )
    rows = [
        [f"{size:,}", *map(duration, [f.first_search, f.search, f.search_p95, f.index_seconds])]
        + [megabytes(f.index_peak_mb), megabytes(f.searching_mb), f"{f.recall.share:.3f}"]
        for size, f in zip(SIZES, results, strict=True)
    ]
    section.table(["Items", "First search", "Search", "p95", "Indexing", "Its memory", "Memory", "Recall@10"], rows)
    return section
