"""Start, log and search times and resident memory, of evolve and its peers, at each size."""

import os
import time
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import median

import vectors
import workload
from corpora import Document
from options import Options
from report import Section, duration, percentile, progress, verdict
from systems import Evolve, LanceMemory, MemoryService, System, TooSlow, minilm_endpoint

STARTS = 5
WARM_UPS = 5
LOGS = 100
LOGS_THEN_SEARCHES = 20


@dataclass
class Figures:
    """Times are in seconds."""

    load: float
    start: float
    first_search: float
    search: float
    search_p95: float
    log: float
    log_p95: float
    disk_sync: float
    search_after_log: float
    resting_mb: float
    searching_mb: float
    tools: int
    tool_bytes: int


def timed(work: Callable[[], object]) -> float:
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def disk_sync(folder: Path, items: list[Document]) -> float:
    """What the disk alone takes to append an entry and sync it."""
    with (folder / "sync-probe").open("ab", buffering=0) as file:

        def append(item: Document) -> None:
            file.write(item.markdown.encode())
            os.fsync(file.fileno())

        return median(timed(partial(append, item)) for item in items)


def measure(system: System, queries: list[str], searches: int, spare: list[Document]) -> Figures:
    load = system.prepare()
    progress(f"{system.name}: measuring {system.corpus.name}")
    unused = iter(queries)
    with ExitStack() as stack:
        stack.enter_context(system.restored_afterwards())
        # Untimed: a copied home's files look changed, and are not in the page cache.
        with system.start() as client:
            system.search(client, next(unused))
        os.sync()

        starts, first_searches = [], []
        for _ in range(STARTS):
            with system.start() as client:
                system.search(client, next(unused))
                first_searches.append(client.age())
                starts.append(client.start_seconds)

        client = stack.enter_context(system.start())
        time.sleep(2)
        resting_mb = client.resident_mb()
        for _ in range(WARM_UPS):
            system.search(client, next(unused))
        search_times, resident = [], []
        for number in range(searches):
            search_times.append(timed(partial(system.search, client, next(unused))))
            if number % 10 == 0 or number == searches - 1:
                resident.append(client.resident_mb())

        after_log = []
        for item in spare[LOGS : LOGS + LOGS_THEN_SEARCHES]:
            system.store(client, item)
            after_log.append(timed(partial(system.search, client, next(unused))))
        sync = disk_sync(system.home, spare[:LOGS])
        log_times = [timed(partial(system.store, client, item)) for item in spare[:LOGS]]
        return Figures(
            load=load,
            start=median(starts),
            first_search=median(first_searches),
            search=median(search_times),
            search_p95=percentile(search_times, 95),
            log=median(log_times),
            log_p95=percentile(log_times, 95),
            disk_sync=sync,
            search_after_log=median(after_log),
            resting_mb=resting_mb,
            searching_mb=max(resident),
            tools=len(client.tools),
            tool_bytes=client.tool_bytes(),
        )


def megabytes(amount: float) -> str:
    return f"{amount:.0f} MB"


def against_peer(ours: Figures, peer: Figures) -> list[list[str]]:
    def row(
        name: str, target: str, mine: float, theirs: float, factor: float, show: Callable[[float], str]
    ) -> list[str]:
        return [name, target, show(mine), show(theirs), f"{theirs / mine:.1f}×", verdict(mine * factor <= theirs)]

    log = f"Log, durable, median (the disk's append and sync: {duration(ours.disk_sync)})"
    first = "First search of a new process, from its start"
    sizes = [f"{figures.tool_bytes:,} bytes" for figures in (ours, peer)]
    return [
        row("Start to `tools/list`", "50 times faster", ours.start, peer.start, 50, duration),
        row(log, "10 times faster", ours.log, peer.log, 10, duration),
        row("Hybrid search, median", "3 times faster", ours.search, peer.search, 3, duration),
        row(first, "within the peer's start", ours.first_search, peer.start, 1, duration),
        row("Resident memory before a search", "a fifth", ours.resting_mb, peer.resting_mb, 5, megabytes),
        row("Resident memory while searching", "no more", ours.searching_mb, peer.searching_mb, 1, megabytes),
        ["Tool definitions", "9,000 bytes", *sizes, "", verdict(ours.tool_bytes <= 9_000)],
    ]


def growth(small: Figures, large: Figures) -> list[list[str]]:
    return [
        [name, "at most 3 times slower", f"{duration(a)} to {duration(b)}, {b / a:.1f}×", verdict(b <= 3 * a)]
        for name, a, b in [("Log, median", small.log, large.log), ("Hybrid search, median", small.search, large.search)]
    ]


def every_figure(section: Section, results: dict[str, dict[int, Figures]]) -> None:
    header = ["System", "Items", "Load", "Start", "First search", "Search", "p95", "Search after a log", "Log", "p95"]
    rows = []
    for name, by_size in results.items():
        for size, f in by_size.items():
            times = [f.load, f.start, f.first_search, f.search, f.search_p95, f.search_after_log, f.log, f.log_p95]
            memory = [megabytes(f.resting_mb), megabytes(f.searching_mb)]
            rows.append([name, f"{size:,}", *map(duration, [*times, f.disk_sync]), *memory])
    section.table([*header, "Disk sync", "Resting", "Searching"], rows)


def run(options: Options) -> Section:
    queries, spare = workload.queries(options.data), workload.spare_items(options.data)
    searches = min(options.searches, len(queries) - 1 - STARTS - WARM_UPS - LOGS_THEN_SEARCHES)
    results: dict[str, dict[int, Figures]] = {name: {} for name in [Evolve.name, *options.against]}
    skipped: dict[str, str] = {}
    with ExitStack() as stack:
        endpoint = stack.enter_context(minilm_endpoint(options.peers)) if LanceMemory.name in results else ""
        for size in options.sizes:
            corpus = workload.corpus(options.data, size)
            evolve = Evolve(options.work, corpus, options.binary)
            for system in [
                evolve,
                MemoryService(options.work, corpus, options.peers, options.load_limit),
                LanceMemory(options.work, corpus, options.peers, options.load_limit, endpoint),
            ]:
                if system.name in results and system.name not in skipped:
                    try:
                        results[system.name][size] = measure(system, queries, searches, spare)
                        progress(str(results[system.name][size]))
                    except TooSlow as reason:
                        skipped[system.name] = f"{system.name} is skipped at {size:,} items and above: it {reason}."
                        progress(skipped[system.name])

    smallest, largest = options.sizes[0], options.sizes[-1]
    ours = results[Evolve.name]
    section = Section("Speed", {"systems": results, "skipped": skipped})
    if peer := results.get(MemoryService.name, {}).get(smallest):
        header = [f"At {smallest:,} items", "Target", Evolve.name, MemoryService.name, "Ratio", "Result"]
        section.table(header, against_peer(ours[smallest], peer))
    rows = growth(ours[smallest], ours[largest]) if largest > smallest else []
    try:
        recall = section.figures["recall"] = vectors.recall(options, evolve, queries[:searches])
        figure = f"{recall.share:.3f} over the {recall.answered} of {recall.asked} queries that got ten results"
        rows.append(["Vector recall@10 against exact search", "0.95", figure, verdict(recall.share >= 0.95)])
    except Exception as error:
        # It reads evolve's own files, and a change in those must not cost the times.
        rows.append(["Vector recall@10 against exact search", "0.95", repr(error), "**failed**"])
    section.table([f"From {smallest:,} to {largest:,} items", "Target", "Figure", "Result"], rows)
    every_figure(section, results)
    section.say(
        f"Medians of {STARTS} starts, {searches} distinct searches and {LOGS} logs. Resting memory is read two seconds "
        "after `tools/list`, and the other is the highest reading between searches. evolve loads by reading a "
        "Markdown file and `reindex`, and a peer by its store tool."
    )
    section.blocks += skipped.values()
    return section
