"""What a server costs while nothing happens."""

import time
from pathlib import Path

import workload
from client import Client
from options import Options
from report import Section, verdict
from systems import Evolve

SETTLING_SECONDS = 5
WATCHED_SECONDS = 30
RELEASE_SECONDS = 900


def anonymous_mb(client: Client) -> float:
    """Without the pages of files, which the system may take back by itself."""
    status = Path(f"/proc/{client.process.pid}/status").read_text()
    return int(status.partition("RssAnon:")[2].split()[0]) * 1024 / 1e6


def run(options: Options) -> Section:
    evolve = Evolve(options.work, workload.corpus(options.data, options.sizes[0]), options.binary)
    evolve.prepare()
    with evolve.start() as client:
        for query in workload.queries(options.data)[:20]:
            evolve.search(client, query)
        last_use, loaded = client.age(), anonymous_mb(client)
        time.sleep(SETTLING_SECONDS)
        before = client.cpu_seconds()
        time.sleep(WATCHED_SECONDS)
        share = (client.cpu_seconds() - before) / WATCHED_SECONDS
        section = Section("An idle server", {"cpu_share": share, "loaded_mb": loaded})
        rows = [[f"CPU over {WATCHED_SECONDS} s", "at most 0.1% of a core", f"{share:.2%}", verdict(share <= 0.001)]]
        if options.wait_for_release:
            while anonymous_mb(client) > 0.75 * loaded and client.age() < last_use + RELEASE_SECONDS:
                time.sleep(5)
            waited = client.age() - last_use
            time.sleep(SETTLING_SECONDS)
            left = anonymous_mb(client)
            section.figures |= {"released_mb": left, "released_after": waited}
            figure = f"{loaded:.0f} MB to {left:.0f} MB after {waited:.0f} s"
            rows.append(["Anonymous memory", "falls by a quarter or more", figure, verdict(left <= 0.75 * loaded)])
    section.table([f"At {options.sizes[0]:,} items", "Target", "Figure", "Result"], rows)
    return section
