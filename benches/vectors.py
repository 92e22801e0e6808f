"""Reads the vectors that evolve stored, and checks its semantic search against an exact one."""

import sqlite3
from contextlib import closing
from dataclasses import dataclass
from datetime import date

import corpora
import lance  # type: ignore[import-not-found]
import numpy as np
from corpora import Corpus
from numpy.typing import NDArray
from options import Options
from systems import Evolve

Matrix = NDArray[np.float32]


@dataclass
class Recall:
    share: float
    answered: int
    asked: int


def table(evolve: Evolve) -> tuple[list[str], Matrix]:
    """The keys and the vectors of LanceDB's table."""
    (folder,) = (evolve.state / "vectors").glob("*.lance")
    rows = lance.dataset(folder).to_table(columns=["key", "vector"])
    values = rows["vector"].combine_chunks().flatten().to_numpy().astype(np.float32)
    return rows["key"].to_pylist(), values.reshape(rows.num_rows, -1)


def stored(evolve: Evolve) -> Matrix:
    """A unit vector for each document of the corpus, in its order."""
    keys, matrix = table(evolve)
    row_of = {key: row for row, key in enumerate(keys)}
    with closing(sqlite3.connect(evolve.state / "evolve.db")) as db:
        items = db.execute("SELECT file, line, vector_key FROM items WHERE present").fetchall()
    key_of = {evolve.key_at(file, line): key for file, line, key in items}
    matrix = matrix[[row_of[key_of[document.key]] for document in evolve.corpus.documents]]
    return np.asarray(matrix / np.linalg.norm(matrix, axis=1, keepdims=True))


def embedded(options: Options, name: str, texts: list[str], again: bool = True) -> Matrix:
    """evolve's own vectors of any texts: each is the whole of an entry in a home of its own."""
    entries = [corpora.lesson(number, date(2026, 1, 1), text) for number, text in enumerate(texts, 1)]
    evolve = Evolve(options.work, Corpus(name, entries), options.binary)
    evolve.prepare(again)
    return stored(evolve)


def recall(options: Options, evolve: Evolve, queries: list[str]) -> Recall:
    """Both searches use the same vectors, so only the index can differ.

    A query for which the score floor leaves fewer than ten results says nothing of the index, and is not counted.
    """
    queries = [corpora.one_line(query) for query in queries]
    cosines = embedded(options, "queries", queries) @ stored(evolve).T
    column_of = {document.key: column for column, document in enumerate(evolve.corpus.documents)}
    shares = []
    with evolve.start() as client:
        for query, row in zip(queries, cosines, strict=True):
            ranking = evolve.ranking(evolve.search(client, query, "semantic", 10))
            found = [column_of[key] for keys in ranking for key in keys]
            if len(found) == 10:
                shares.append(np.mean(row[found] >= np.partition(row, -10)[-10] - 1e-6))
    return Recall(float(np.mean(shares)), len(shares), len(queries))
