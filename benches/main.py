"""Runs the benchmark's sections, prints them as Markdown and saves their figures. `benches/run` calls it."""

import importlib
import json
import os
import platform
import re
import shutil
import subprocess
import sys
import tempfile
import traceback
from collections.abc import Iterator
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path

import options as command_line
from client import Json
from corpora import Corpus
from options import Options
from report import Section, progress, verdict
from systems import Evolve


def setting(options: Options) -> Section:
    evolve = Evolve(options.work, Corpus("version", []), options.binary)
    evolve.home.mkdir(parents=True, exist_ok=True)
    cpu = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    disk = subprocess.check_output(["df", "--output=fstype", options.work], text=True).split()[-1]
    package = options.peers / "node/node_modules/@cablate/memory-lancedb-mcp/package.json"
    node = subprocess.check_output(["node", "--version"], text=True).strip()
    figures = {
        "Hardware": f"{cpu[1] if cpu else platform.machine()}, {len(os.sched_getaffinity(0))} cores, "
        f"{memory / 2**30:.0f} GiB, {disk}, Linux {platform.release()}",
        "Load average at the start": f"{os.getloadavg()[0]:.2f}",
        "evolve": f"{evolve.run('--version').split()[-1]}, {options.binary.stat().st_size / 1e6:.1f} MB, "
        "default configuration",
        "mcp-memory-service": f"{version('mcp-memory-service')} on Python {platform.python_version()}, "
        f"all-MiniLM-L6-v2 on ONNX Runtime {version('onnxruntime')}",
        "memory-lancedb-mcp": f"{json.loads(package.read_text())['version']} on Node {node}, the same model "
        "through a loopback endpoint, whose memory is not counted",
    }
    section = Section("Setting", figures)
    section.table(["", ""], list(figures.items()))
    return section


def run_section(name: str, options: Options) -> Section:
    if name in ("hook", "ingest"):
        return run_script(name, options)
    section: Section = importlib.import_module(name).run(options)
    return section


def run_script(name: str, options: Options) -> Section:
    """A stand-alone benchmark, which prints one JSON object."""
    script = Path(__file__).with_name(f"{name}.py")
    figures = json.loads(subprocess.check_output([sys.executable, script, options.binary, options.data]))
    section = Section(name.capitalize(), figures)
    section.table(["Measure", "Target", "Ratio", "Result"], list(judged(name, figures)))
    section.table(["Measure", "Figure"], list(leaves(figures)))
    return section


def judged(name: str, figures: Json) -> Iterator[list[str]]:
    if name == "hook":
        hits = ("failure_with_a_lesson", "prompt_matched_by_keywords", "failure_with_an_observed_lesson")
        cases = [(setting, hit) for setting in ("database_held_open", "alone") for hit in hits]
        ratios = [(f"{setting}.{hit}", figures[setting][hit]["ratio"], 3.0) for setting, hit in cases]
    else:
        runs = {case: figures[case] for case in ("many_sessions", "long_sessions")}
        ratios = [(case, run["evolve_seconds"] / run["python_seconds"], 1.0) for case, run in runs.items()]
        growth = figures["many_sessions"]["evolve_peak_mb"] / figures["a_tenth"]["evolve_peak_mb"]
        ratios.append(("peak memory against a tenth of the input", growth, 1.5))
    for case, ratio, most in ratios:
        yield [case, f"at most {most:g}×", f"{ratio:.2f}×", verdict(ratio <= most)]


def leaves(figures: Json, prefix: str = "") -> Iterator[tuple[str, str]]:
    for key, value in figures.items():
        if isinstance(value, dict):
            yield from leaves(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", str(value)


def run(options: Options) -> bool:
    if options.rebuild:
        shutil.rmtree(Evolve.homes(options.work), ignore_errors=True)
    saved = options.json or options.peers / "figures.json"
    sections = {"setting": setting(options)}
    print(sections["setting"].markdown(), flush=True)
    complete = True
    for name in options.sections:
        progress(f"section {name}")
        try:
            sections[name] = run_section(name, options)
        except Exception as error:
            # The other sections take many minutes, and are still worth having.
            traceback.print_exc()
            sections[name] = Section(name, {"failed": repr(error)}, [f"**Failed**: {error!r}"])
            complete = False
        print(sections[name].markdown(), flush=True)
        figures = {key: section.figures for key, section in sections.items()}
        saved.write_text(json.dumps(figures, indent=2, default=asdict) + "\n")
    progress(f"figures saved in {saved}")
    return complete


if __name__ == "__main__":
    # Not in /tmp, which may be in memory, where a sync costs nothing.
    cache = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"))
    cache.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="evolve-bench-", dir=cache) as scratch:
        sys.exit(0 if run(command_line.parse(Path(scratch))) else 1)
