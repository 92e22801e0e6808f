"""The retrieval sets: documents, queries and right answers, read from the data folder.

`load(DATA)` gives every set by name. A query is in the tune half or the held-out half for good.
"""

import csv
import hashlib
import json
import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import date, datetime
from pathlib import Path
from typing import Any

LEARNINGS = ".learnings/LEARNINGS.md"
ENTRY_ID = re.compile(r"\b(?:LRN|ERR|FEAT)-\d{8}-\w+")
LINK_LINE = re.compile(r"^.*\bSee Also\b.*\n?", re.MULTILINE)
SUMMARY = re.compile(r"^### (?:Summary|Title|Requested Capability)\n(.*?)(?=^#|^---|\Z)", re.MULTILINE | re.DOTALL)

# A file in the workspace, and the line where an item starts.
Place = tuple[str, int]


@dataclass(frozen=True)
class Document:
    key: str
    # What a system that takes plain text is given.
    text: str
    # The same as evolve's user has it: a block of Markdown in a file.
    file: str
    markdown: str


@dataclass
class Corpus:
    name: str
    documents: list[Document]

    def lay_out(self) -> tuple[dict[str, str], dict[Place, str]]:
        """The workspace's files, and the key of the document that starts at each place."""
        blocks: dict[str, list[str]] = defaultdict(list)
        lines: dict[str, int] = defaultdict(int)
        places = {}
        for document in self.documents:
            places[document.file, lines[document.file] + 1] = document.key
            blocks[document.file].append(document.markdown)
            lines[document.file] += document.markdown.count("\n")
        return {file: "".join(parts) for file, parts in blocks.items()}, places


@dataclass(frozen=True)
class Query:
    text: str
    held_out: bool
    # Any of these documents is a right answer. With none, the right answer is no result.
    answers: frozenset[str] = frozenset()
    # The document that the query was taken from, which is left out of its results.
    source: str | None = None


@dataclass
class Task:
    corpus: Corpus
    queries: list[Query] = field(default_factory=list)


def digest(text: str) -> bytes:
    return hashlib.sha256(text.encode()).digest()


def is_held_out(key: str) -> bool:
    return digest(key)[-1] % 2 == 1


def one_line(text: str) -> str:
    """Text that Markdown cannot take for a heading, a fence or a rule."""
    return " ".join(text.split()).lstrip("#`~-*=<> ")


def lesson(number: int, day: date, summary: str, details: str = "") -> Document:
    markdown = (
        f"## [LRN-{day:%Y%m%d}-{number:03}] best_practice\n\n**Logged**: {day}T12:00:00Z\n**Priority**: medium\n"
        f"**Status**: pending\n**Area**: config\n\n### Summary\n{summary}\n\n"
        + (f"### Details\n{details}\n\n" if details else "")
        + "---\n\n"
    )
    return Document(str(number), f"{summary}\n{details}".strip(), LEARNINGS, markdown)


@dataclass
class Entry:
    workspace: str
    id: str
    summary: str
    links: list[str]
    document: Document


def entries(data: Path) -> list[Entry]:
    """The entries of the real workspaces, without their link lines."""
    found = []
    for path in sorted(data.glob("workspaces/*/.learnings/*.md")):
        workspace = path.parents[1].name
        blocks = re.split(r"^(?=## \[)", path.read_text(encoding="utf-8-sig", errors="replace"), flags=re.MULTILINE)
        for number, block in enumerate(blocks[1:]):
            text = LINK_LINE.sub("", block).strip().removesuffix("---").strip()
            summary = SUMMARY.search(text)
            found.append(
                Entry(
                    workspace,
                    id=block[len("## [") : block.index("]")],
                    summary=" ".join(summary[1].split()) if summary else "",
                    links=ENTRY_ID.findall("".join(LINK_LINE.findall(block))),
                    document=Document(
                        f"{workspace}/{path.name}/{number}", text, f".learnings/{path.name}", f"{text}\n\n---\n\n"
                    ),
                )
            )
    return found


def see_also(lessons: list[Entry], backwards: bool) -> list[Query]:
    """An id means something only in its own workspace. Where it was reused there, either entry is right."""
    answers = defaultdict(set)
    for entry in lessons:
        for other in lessons:
            if other is not entry and other.workspace == entry.workspace and other.id in entry.links:
                source, target = (other, entry) if backwards else (entry, other)
                answers[source.document.key].add(target.document.key)
    return [
        Query(entry.summary, is_held_out(key), frozenset(answers[key]), key)
        for entry in lessons
        if entry.summary and (key := entry.document.key) in answers
    ]


def locomo(data: Path, form: str = "{speaker}: {text}") -> list[Task]:
    tasks = []
    for number, sample in enumerate(json.loads((data / "retrieval/locomo-first-5.json").read_bytes())):
        conversation, turns = sample["conversation"], []
        for session in filter(re.compile(r"session_\d+").fullmatch, conversation):
            day = datetime.strptime(conversation[f"{session}_date_time"].split(" on ")[1], "%d %B, %Y").date()
            for turn in conversation[session]:
                text = one_line(form.format_map(turn))
                turns.append(Document(turn["dia_id"], text, f"memory/{day}.md", f"- {text}\n"))
        task = Task(Corpus(f"locomo-{sample['sample_id']}-{digest(form).hex()[:4]}", turns))
        for question in sample["qa"]:
            evidence = frozenset(re.findall(r"D\d+:\d+", " ".join(question["evidence"]))) & {t.key for t in turns}
            if question["category"] != 5 and evidence:
                task.queries.append(Query(question["question"], number % 2 == 1, evidence))
        tasks.append(task)
    return tasks


def rows(path: Path) -> list[dict[str, str]]:
    csv.field_size_limit(1 << 24)
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def bug_reports(data: Path) -> list[dict[str, str]]:
    return rows(data / "retrieval/hadoop_bugs.csv")


def hadoop(data: Path) -> tuple[Task, Task]:
    """Duplicates by a report's title, and by its title with the start of its description."""
    reports: dict[str, Document] = {}
    for row in bug_reports(data):
        day = datetime.strptime(row["Created"], "%d/%b/%y %H:%M").date()
        reports[row["Issue id"]] = lesson(
            len(reports) + 1, day, one_line(row["Summary"]), one_line(row["Description"])[:20_000]
        )
    duplicates = defaultdict(set)
    for row in rows(data / "retrieval/hadoop_bugs-combined.csv"):
        for other in re.findall(r"\d+", row["Duplicate id"]):
            if row["Issue id"] in reports and other in reports:
                duplicates[row["Issue id"]].add(other)
                duplicates[other].add(row["Issue id"])
    corpus = Corpus("hadoop", list(reports.values()))
    titles, whole = Task(corpus), Task(corpus)
    for issue, others in duplicates.items():
        report, answers = reports[issue], frozenset(reports[other].key for other in others)
        # Both directions of a pair fall into the same half.
        held_out = is_held_out(min(issue, *others))
        titles.queries.append(Query(report.text.split("\n")[0], held_out, answers, report.key))
        whole.queries.append(Query(report.text[:1_000], held_out, answers, report.key))
    return titles, whole


def articles(data: Path) -> list[dict[str, Any]]:
    return list(json.loads((data / "retrieval/cmrc2018_dev.json").read_bytes())["data"])


def cmrc(data: Path) -> Task:
    """Passages without their titles. All questions about one passage fall into the same half."""
    task = Task(Corpus("cmrc", []))
    for number, paragraph in enumerate((p for article in articles(data) for p in article["paragraphs"]), 1):
        passage = lesson(number, date(2026, 1, 1), one_line(paragraph["context"]))
        task.corpus.documents.append(passage)
        held_out = is_held_out(paragraph["id"])
        task.queries += [Query(qa["question"], held_out, frozenset([passage.key])) for qa in paragraph["qas"]]
    return task


def unanswerable(texts: Iterable[str]) -> list[Query]:
    return [Query(text, is_held_out(text)) for text in texts]


def sample(queries: list[Query], most: int) -> list[Query]:
    """Always the same ones, and a smaller sample is part of a larger."""
    return sorted(queries, key=lambda query: digest(query.text))[:most]


def load(data: Path) -> dict[str, list[Task]]:
    lessons = entries(data)
    pooled = Corpus("lessons", [entry.document for entry in lessons])
    apart = [
        Corpus(f"lessons-{name}", [entry.document for entry in lessons if entry.workspace == name])
        for name in sorted({entry.workspace for entry in lessons})
    ]
    conversations, passages, (titles, whole) = locomo(data), cmrc(data), hadoop(data)
    lines = Path(__file__).with_name("unrelated.txt").read_text(encoding="utf-8").splitlines()
    everyday = unanswerable(line for line in lines if not line.startswith("#"))
    questions = sample([q for task in conversations for q in task.queries], 150) + sample(passages.queries, 150)
    return {
        "see-also": [Task(pooled, see_also(lessons, backwards=False))],
        "see-also-back": [Task(pooled, see_also(lessons, backwards=True))],
        "locomo": conversations,
        # The speaker is no note's topic here.
        "locomo-speaker-last": locomo(data, "{text} ({speaker})"),
        "hadoop": [titles],
        "hadoop-long": [whole],
        "cmrc": [passages],
        "unrelated": [Task(pooled, everyday)],
        "unrelated-apart": [Task(corpus, everyday) for corpus in apart],
        "unrelated-questions": [Task(pooled, unanswerable(query.text for query in questions))],
    }
