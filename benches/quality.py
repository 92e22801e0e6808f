"""Retrieval quality: how often a right answer is in the top five, and how often an unrelated query gets nothing."""

import math
from dataclasses import dataclass

import corpora
from corpora import Query, Task
from options import Options
from report import Section, progress, verdict
from systems import Evolve, MemoryService, Ranker

TOP = 5
PEER_SETS = ("see-also", "hadoop", "cmrc")
PEER_MODES = ["hybrid", "semantic"]


@dataclass
class Score:
    right: int = 0
    asked: int = 0

    @property
    def share(self) -> float:
        return self.right / self.asked

    @property
    def misses(self) -> int:
        return self.asked - self.right

    def __str__(self) -> str:
        return f"{self.share:.1%}"


def is_right(query: Query, ranking: list[set[str]]) -> bool:
    if not query.answers:
        return not ranking
    others = [keys for keys in ranking if keys != {query.source}]
    return any(keys & query.answers for keys in others[:TOP])


def ask(system: Ranker, queries: list[Query], modes: list[str]) -> dict[str, list[bool]]:
    system.prepare()
    outcomes: dict[str, list[bool]] = {mode: [] for mode in modes}
    with system.start() as client:
        for mode in modes:
            for query in queries:
                answer = system.search(client, query.text, mode, TOP + (query.source is not None))
                outcomes[mode].append(is_right(query, system.ranking(answer)))
    return outcomes


def measure(options: Options, name: str, tasks: list[Task]) -> dict[str, dict[str, Score]]:
    """The scores of one set, by half and then by column."""
    halves = ["all", "held-out"] if options.split == "all" else [options.split]
    scores: dict[str, dict[str, Score]] = {half: {} for half in halves}
    for task in tasks:
        queries = corpora.sample(task.queries, options.queries)
        queries = [query for query in queries if options.split in ("all", half_of(query))]
        if not queries:
            continue
        outcomes = ask(Evolve(options.work, task.corpus, options.binary), queries, options.modes)
        if options.misses:
            for query, right in zip(queries, outcomes[options.modes[0]], strict=True):
                if not right:
                    progress(f"{name} missed {query.text[:200]!r}, wanted {sorted(query.answers)}")
        if MemoryService.name in options.against and name.startswith(PEER_SETS):
            peer = MemoryService(options.work, task.corpus, options.peers, math.inf)
            outcomes |= {f"peer {mode}": rights for mode, rights in ask(peer, queries, PEER_MODES).items()}
        for column, rights in outcomes.items():
            for query, right in zip(queries, rights, strict=True):
                for half in {"all", half_of(query)} & scores.keys():
                    score = scores[half].setdefault(column, Score())
                    score.right += right
                    score.asked += 1
    return {half: columns for half, columns in scores.items() if columns}


def half_of(query: Query) -> str:
    return "held-out" if query.held_out else "tune"


def judge(name: str, scores: dict[str, Score]) -> tuple[str, str]:
    """The set's target, and whether the default mode meets it."""
    ours, keyword, semantic = (scores.get(mode) for mode in ("hybrid", "keyword", "semantic"))
    peer = max((score for column, score in scores.items() if "peer" in column), key=lambda s: s.right, default=None)
    unknown = "not judged"
    if name.startswith("locomo"):
        return "77%", verdict(ours.share >= 0.77) if ours else unknown
    if name.startswith("unrelated"):
        return "no result for 90%", verdict(ours.share >= 0.9) if ours else unknown
    if name.startswith("see-also"):
        target = "40% fewer misses than the peer, and fewer than keyword"
        if not (ours and keyword and peer):
            return target, unknown
        met = ours.misses <= 0.6 * peer.misses and ours.misses < keyword.misses
        return target, f"{verdict(met)}: {ours.misses} misses, peer {peer.misses}, keyword {keyword.misses}"
    target = "above the peer, and no worse than either mode"
    if not (ours and keyword and semantic and peer):
        return target, unknown
    return target, verdict(ours.right > peer.right and ours.right >= max(keyword.right, semantic.right))


def run(options: Options) -> Section:
    section = Section("Retrieval quality")
    sets = corpora.load(options.data)
    if unknown := set(options.sets) - sets.keys():
        raise SystemExit(f"{', '.join(unknown)} is not one of {', '.join(sets)}")
    columns = options.modes + [f"peer {mode}" for mode in PEER_MODES if MemoryService.name in options.against]
    rows, sampled = [], []
    for name in options.sets or sets:
        halves = measure(options, name, sets[name])
        section.figures[name] = halves
        for half, scores in halves.items():
            cells = [str(scores.get(column, "")) for column in columns]
            rows.append([name, half, str(scores[columns[0]].asked), *cells, *judge(name, scores)])
            progress(" | ".join(rows[-1][:-2]))
        if any(len(task.queries) > options.queries for task in sets[name]):
            sampled.append(f"{name} ({sum(len(task.queries) for task in sets[name]):,} in all)")
    section.table(["Set", "Half", "Queries", *columns, "Target for hybrid", "Result"], rows)
    section.say(
        f"A figure is the share of queries with a right answer in the top {TOP}, or for the unrelated sets with no "
        f"result. The peer is {MemoryService.name}, and its better mode is the bar."
    )
    if sampled:
        section.say(f"Sampled by hash to {options.queries} queries a workspace, for all alike: {', '.join(sampled)}.")
    return section
