"""A section's figures, as Markdown for people and as JSON for programs."""

import statistics
import sys
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

BEGAN = time.monotonic()


@dataclass
class Section:
    title: str
    figures: dict[str, Any] = field(default_factory=dict)
    blocks: list[str] = field(default_factory=list)

    def say(self, paragraph: str) -> None:
        self.blocks.append(paragraph)

    def table(self, header: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
        if rows:
            self.say("\n".join(f"| {' | '.join(row)} |" for row in [header, ["---"] * len(header), *rows]))

    def markdown(self) -> str:
        return "\n\n".join([f"## {self.title}", *self.blocks]) + "\n"


def verdict(met: bool) -> str:
    return "met" if met else "**missed**"


def duration(seconds: float) -> str:
    if seconds >= 1:
        return f"{seconds:.2f} s" if seconds < 100 else f"{seconds:.0f} s"
    return f"{seconds * 1e3:.2f} ms" if seconds < 0.01 else f"{seconds * 1e3:.1f} ms"


def percentile(values: Sequence[float], percent: int) -> float:
    return statistics.quantiles(values, n=100, method="inclusive")[percent - 1]


def progress(message: str) -> None:
    print(f"[{time.monotonic() - BEGAN:5.0f} s] {message}", file=sys.stderr, flush=True)
