"""Any number of distinct lesson-sized items, and distinct queries, made of the real texts in the data folder."""

import random
import re
from collections.abc import Iterable, Iterator
from datetime import date, timedelta
from itertools import groupby, islice
from pathlib import Path

import corpora
from corpora import Corpus, Document

# Kept out of every corpus, for the logs that are timed.
SPARE = 200
ENTRIES_A_DAY = 200
SENTENCE_END = re.compile(r"(?<=[.!?])\s+|(?<=[。！？；])|\n")


def sentences(text: str) -> list[str]:
    parts = map(corpora.one_line, SENTENCE_END.split(text))
    return list(dict.fromkeys(part for part in parts if 30 <= len(part.encode()) <= 240))


def sources(data: Path) -> Iterator[str]:
    """Texts that each keep to one subject: lessons, bug reports, passages and days of conversation."""
    for entry in corpora.entries(data):
        yield re.sub(r"^(#|\*\*|- \*\*).*", "", entry.document.text, flags=re.MULTILINE)
    for report in corpora.bug_reports(data):
        yield f"{report['Summary']}\n{report['Description'][:3_000]}"
    for passage in corpora.cmrc(data).corpus.documents:
        yield passage.text
    for task in corpora.locomo(data):
        for _, turns in groupby(task.corpus.documents, key=lambda turn: turn.file):
            yield "\n".join(turn.text for turn in turns)


def texts(data: Path) -> list[list[str]]:
    return [parts for parts in map(sentences, sources(data)) if len(parts) >= 3]


def choices(data: Path) -> Iterator[list[str]]:
    """Two or three sentences of one text at a time, and never the same ones again."""
    weighted = [parts for parts in texts(data) for _ in parts]
    chance = random.Random(0)
    seen: set[frozenset[str]] = set()
    while True:
        chosen = chance.sample(chance.choice(weighted), chance.choice([2, 3]))
        if frozenset(chosen) not in seen:
            seen.add(frozenset(chosen))
            yield chosen


def items(data: Path) -> Iterator[Document]:
    """A sentence as the summary, and one or two more of the same text as details."""
    for count, chosen in enumerate(choices(data)):
        days, number = divmod(count, ENTRIES_A_DAY)
        item = corpora.lesson(number + 1, date(2024, 1, 1) + timedelta(days), chosen[0], " ".join(chosen[1:]))
        yield Document(str(count + 1), item.text, item.file, item.markdown)


def spare_items(data: Path) -> list[Document]:
    return list(islice(items(data), SPARE))


def corpus(data: Path, size: int) -> Corpus:
    """A smaller corpus is the start of a larger one."""
    return Corpus(f"items-{size}", list(islice(items(data), SPARE, SPARE + size)))


def shuffled(texts: Iterable[str]) -> list[str]:
    return sorted(set(filter(None, texts)), key=corpora.digest)


def queries(data: Path) -> list[str]:
    """In turn a lesson's summary, a bug's title, an English question and a Chinese one."""
    kinds = [
        shuffled(entry.summary for entry in corpora.entries(data)),
        shuffled(corpora.one_line(report["Summary"]) for report in corpora.bug_reports(data)),
        shuffled(query.text for task in corpora.locomo(data) for query in task.queries),
        shuffled(query.text for query in corpora.cmrc(data).queries),
    ]
    return [query for turn in zip(*kinds, strict=False) for query in turn]
