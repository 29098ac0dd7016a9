"""The slow checks of `scripts/test --full`, and those that need pyarrow, Chromium or llama.cpp."""

import json
import os
import resource
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parent.parent.parent
HAIRYO = str(Path(os.environ["HAIRYO"]).resolve())
PLAIN = "今日は天気がよかったので、洗濯をしてから買い物に出かけました。"
NAMED, MASKED = "店長の戸倉美里さんに聞きました。", "店長の[人名1]さんに聞きました。"
SENSITIVE = "陶芸家の三池川聡子さん（58）は昨年、胃がんと診断され、手術を受けた。"
# A child's peak memory starts from its parent's, so a small process runs the command and reports on it.
MEASURE = """
import json, os, subprocess, sys, time
start = time.monotonic()
_, status, used = os.wait4(subprocess.Popen(sys.argv[1:], stdout=subprocess.DEVNULL).pid, 0)
seconds = time.monotonic() - start
print(json.dumps([os.waitstatus_to_exitcode(status), used.ru_maxrss / 1000, used.ru_utime + used.ru_stime, seconds]))
"""


class Run(NamedTuple):
    status: int
    peak_mb: float
    cpu_seconds: float
    seconds: float
    log: str


def run(*arguments, status=0, cap_mb=None):
    def cap():
        if cap_mb:
            resource.setrlimit(resource.RLIMIT_DATA, (cap_mb << 20, cap_mb << 20))

    command = [sys.executable, "-c", MEASURE, HAIRYO, *map(str, arguments), "--threads", "2"]
    done = subprocess.run(command, capture_output=True, text=True, preexec_fn=cap, check=True)
    result = Run(*json.loads(done.stdout), done.stderr)
    assert result.status == status, result.log[-2000:]
    return result


def write_lines(path, rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows), encoding="utf-8")
    return path


def read_lines(path):
    return [json.loads(line) for line in path.read_bytes().splitlines()]


def counts(out):
    report = json.loads((out / "report.json").read_text())
    return [report[key] for key in ("read", "kept", "dropped", "bad")]
