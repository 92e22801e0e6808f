"""Real lessons, logged one after another into an empty home."""

import os
import re
from functools import partial
from itertools import cycle, islice
from statistics import mean, median

import corpora
from client import Client
from corpora import Corpus, Document
from options import Options
from report import Section, duration, percentile, verdict
from speed import timed
from systems import Evolve, MemoryService

LESSONS = 960
# evolve is done in seconds, and a shared machine changes its pace as quickly, so the two take turns.
ROUNDS = 5
EMPTY = Corpus("first-logs", [])
SECTION = re.compile(r"^### (.+)\n((?:(?!^### ).*\n?)*)", re.MULTILINE)
ARGUMENTS = {"Details": "details", "Context": "details", "Error": "error"}
ARGUMENTS |= {"Suggested Action": "suggested_action", "Suggested Fix": "suggested_action"}


def lessons(options: Options) -> list[dict[str, str]]:
    """The data has fewer, so each comes again under another number, which makes it no exact repeat."""
    entries = [entry for entry in corpora.entries(options.data) if entry.summary]
    made = []
    for number, entry in enumerate(islice(cycle(entries), LESSONS)):
        parts = SECTION.findall(entry.document.text)
        fields = {ARGUMENTS[title.strip()]: text.strip() for title, text in parts if title.strip() in ARGUMENTS}
        made.append({"summary": f"{entry.summary} ({number})", **fields})
    return made


def log(client: Client, lesson: dict[str, str]) -> None:
    logged = client.call("self_improvement_log", type="error" if "error" in lesson else "learning", **lesson)
    if not logged["structuredContent"]["created"]:
        raise RuntimeError(f"no entry was added for {lesson['summary']}")


def time_evolve(options: Options, given: list[dict[str, str]]) -> list[float]:
    evolve = Evolve(options.work, EMPTY, options.binary)
    evolve.prepare(again=True)
    # What the round before left unwritten would be timed with this one.
    os.sync()
    with evolve.start() as client:
        return [timed(partial(log, client, lesson)) for lesson in given]


def time_peer(options: Options, given: list[dict[str, str]]) -> list[float]:
    peer = MemoryService(options.work, EMPTY, options.peers, options.load_limit)
    peer.prepare(again=True)
    os.sync()
    documents = [Document("", "\n".join(lesson.values()), "", "") for lesson in given]
    with peer.start() as client:
        return [timed(partial(peer.store, client, document)) for document in documents]


def run(options: Options) -> Section:
    given, timers = lessons(options), {Evolve.name: time_evolve}
    if MemoryService.name in options.against:
        timers[MemoryService.name] = time_peer
    rounds = [{name: timer(options, given) for name, timer in timers.items()} for _ in range(ROUNDS)]
    times = {name: [took for one in rounds for took in one[name]] for name in timers}
    figures = {name: [median(took), mean(took), percentile(took, 95)] for name, took in times.items()}
    section = Section("Logging into an empty home", figures)
    rows = [[name, *map(duration, row)] for name, row in figures.items()]
    if theirs := figures.get(MemoryService.name):
        ratios = [peers / ours for ours, peers in zip(figures[Evolve.name], theirs, strict=True)]
        rows.append([f"Ratio (target 10: {verdict(ratios[0] >= 10)})", *(f"{ratio:.1f}×" for ratio in ratios)])
        each = (median(one[MemoryService.name]) / median(one[Evolve.name]) for one in rounds)
        rows.append(["Ratio in each round", ", ".join(f"{ratio:.1f}×" for ratio in each), "", ""])
    section.table([f"{LESSONS} real lessons", "Median", "Mean", "p95"], rows)
    return section
