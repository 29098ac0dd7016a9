"""The measuring half of scripts/bench.

usage: bench.py HAIRYO SHARD PEER_COMMAND...
"""

import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from typing import NamedTuple

ROUNDS = 5


class Cost(NamedTuple):
    cpu_seconds: float
    wall_seconds: float
    peak_mb: float


def cost(command: list[str]) -> tuple[Cost, bytes]:
    """What the whole process took, and what it printed."""
    with tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as log:
        start = time.monotonic()
        _, status, usage = os.wait4(subprocess.Popen(command, stdout=out, stderr=log).pid, 0)
        taken = Cost(usage.ru_utime + usage.ru_stime, time.monotonic() - start, usage.ru_maxrss / 1000)
        log.seek(0)
        out.seek(0)
        if status:
            sys.exit(f"{command[0]} failed: {log.read().decode(errors='replace')}")
        return taken, out.read()


def main(hairyo: str, shard: str, peer: list[str]) -> None:
    costs: defaultdict[str, list[Cost]] = defaultdict(list)
    with tempfile.TemporaryDirectory() as out:
        for _ in range(ROUNDS):
            for name, flags in (("peer", []), ("copy only", ["--copy"])):
                taken, printed = cost([*peer, shard, f"{out}/peer.parquet", *flags])
                figures = json.loads(printed)
                costs[name].append(taken._replace(cpu_seconds=figures["cpu_seconds"]))
            for preset, threads in (("default", "1"), ("default", "2"), ("fast", "1")):
                # A rerun would find nothing to do.
                shutil.rmtree(f"{out}/out", ignore_errors=True)
                command = [hairyo, "filter", shard, "--out", f"{out}/out", "--config", preset, "--threads", threads]
                costs[f"{preset}, --threads {threads}"].append(cost(command)[0])
    medians = {name: Cost(*map(statistics.median, zip(*runs, strict=True))) for name, runs in costs.items()}
    print(f"{figures['text_mb']:.1f} MB of text, median of {ROUNDS}. The peer's CPU time is the one that it prints.\n")
    print("| run | CPU s | MB per CPU s | times the peer | wall s | peak MB |\n| --- | --: | --: | --: | --: | --: |")
    for name, (cpu, wall, peak) in medians.items():
        speed, ratio = figures["text_mb"] / cpu, medians["peer"].cpu_seconds / cpu
        print(f"| {name} | {cpu:.2f} | {speed:.1f} | {ratio:.1f} | {wall:.2f} | {peak:.0f} |")


if __name__ == "__main__":
    if len(sys.argv) < 4:
        sys.exit(__doc__)
    main(sys.argv[1], sys.argv[2], sys.argv[3:])
