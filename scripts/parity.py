"""The Python half of scripts/parity.

usage: parity.py fixtures|checkpoints|written|speed FOLDER [TEXTS]
"""

import json
import shutil
import statistics
import subprocess
import sys
import time
from collections import defaultdict
from pathlib import Path
from typing import Any

import checkpoints
import laya
import torch
from bench import cost
from examples import Row, read, write

ROOT = Path(__file__).resolve().parent.parent
HAIRYO, ASK = str(ROOT / "target/release/hairyo"), str(ROOT / "target/release/examples/ask")
QUESTIONS = json.loads((ROOT / "configs/questions.json").read_bytes())
TEXTS, SAME_ROWS, ROUNDS = 40, 48, 3
# The tagger's fainter guesses are left out, so that `laya` is not charged for them.
LEAST_SCORE = 0.05


def peak_mb(command: list[str]) -> float:
    """A child starts with its parent's peak, and ours holds torch. So a small process runs the command."""
    script = "import bench, sys; print(bench.cost(sys.argv[1:])[0].peak_mb)"
    return float(subprocess.check_output([sys.executable, "-c", script, *command], cwd=ROOT / "scripts"))


def ask(folder: Path, cases: list[tuple[Row, Any]]) -> Any:
    """Our answers, and the seconds that they took."""
    path = folder.with_name("asked.json")
    path.write_text(json.dumps(cases))
    return json.loads(cost([ASK, str(folder), str(path)])[1])


def check_written(work: Path) -> None:
    (work / "examples.jsonl").write_bytes(cost([HAIRYO, "synth", "--count", "40"])[1])
    for start in (work / "mmbert", work / "encoder"):
        out = work / "written"
        shutil.rmtree(out, ignore_errors=True)
        cost([HAIRYO, "train", "judge", str(work / "examples.jsonl"), "--from", str(start), "--out", str(out)])
        ours = ask(out, checkpoints.CASES)["answers"]
        theirs = checkpoints.answers(laya.Agent(str(out), device="cpu"), checkpoints.CASES)
        assert [ids for ids, _ in ours] == [row["ids"] for row in theirs]
        pairs = (zip(shares, row["probabilities"], strict=True) for (_, shares), row in zip(ours, theirs, strict=True))
        gap = max(abs(a - b) for pair in pairs for a, b in pair)
        print(f"parity: trained from {start.name} and read by laya: probabilities within {gap:.1e}")
        assert gap < 1e-4


def candidates(work: Path, rows: list[Row]) -> list[list[str]]:
    """For each text, the state of each of its candidates."""
    thresholds = "".join(f"find.thresholds.{kind} = {LEAST_SCORE}\n" for kind in ("person", "company", "address"))
    (work / "all.toml").write_text(f'judge.kind = "none"\n{thresholds}')
    lines = cost([HAIRYO, "scan", str(work / "texts.jsonl"), "--config", str(work / "all.toml")])[1].splitlines()
    states, reach = [], QUESTIONS["context"]
    for text, line in zip((row["text"] for row in rows), lines, strict=True):
        spans = json.loads(line)["spans"]
        places = [(span["start"], span["end"]) for span in spans if span["type"] in ("person", "company", "address")]
        states.append([f"{text[max(0, a - reach) : a]}《{text[a:b]}》{text[b : b + reach]}" for a, b in places])
    return states


def speed(work: Path, texts: Path) -> None:
    folder, rows = work / "full", read(texts)[:TEXTS]
    if not folder.exists():
        checkpoints.seeded(folder, is_full_size=True)
    write(work / "texts.jsonl", rows)
    (work / "judge.toml").write_text('preset = "mmbert"\njudge.model = "full"\njudge.probe = false\n')
    states = candidates(work, rows)
    same = [state for some in states for state in some][:SAME_ROWS]
    torch.set_num_threads(1)
    agent = laya.Agent(str(folder), device="cpu")

    def theirs(batches: list[list[str]]) -> float:
        start = time.monotonic()
        for batch in filter(None, batches):
            agent.predict_batch(batch, {"q": QUESTIONS["span"]}, batch_size=16, sort_by_length=True)
        return time.monotonic() - start

    theirs([same[:4]])
    figures: defaultdict[str, list[float]] = defaultdict(list)
    for _ in range(ROUNDS):
        ours = ask(folder, [(QUESTIONS["span"], state) for state in same])
        figures["tokens in a row"].append(statistics.mean(len(ids) for ids, _ in ours["answers"]))
        figures["ms a row: hairyo"].append(1000 * ours["seconds"] / len(same))
        figures["ms a row: laya"].append(1000 * theirs([same]) / len(same))
        shutil.rmtree(work / "out", ignore_errors=True)
        flags = ["--out", str(work / "out"), "--config", str(work / "judge.toml"), "--threads", "1"]
        taken = cost([HAIRYO, "filter", str(work / "texts.jsonl"), *flags])[0]
        seconds = sum(
            stage["seconds"] for stage in json.loads((work / "out/report.json").read_bytes())["stages"].values()
        )
        figures["candidates in a text"].append(sum(map(len, states)) / len(rows))
        figures["ms a text: hairyo"].append(1000 * seconds / len(rows))
        figures["ms a text: laya on every candidate"].append(1000 * theirs(states) / len(rows))
        figures["seconds to load: hairyo"].append(taken.wall_seconds - seconds)
    figures["peak MB: hairyo"].append(peak_mb([HAIRYO, "scan", str(work / "texts.jsonl"), *flags[2:4]]))
    for name, values in figures.items():
        print(f"{name}: {statistics.median(values):.1f}")


def main(command: str, folder: Path, rest: list[str]) -> None:
    if command in ("fixtures", "checkpoints"):
        checkpoints.seeded(folder / "mmbert")
        checkpoints.expect(folder / "mmbert")
        checkpoints.bare_encoder(folder / "encoder")
    if command == "checkpoints":
        checkpoints.modernbert(folder / "modernbert")
        checkpoints.expect(folder / "modernbert")
    elif command == "written":
        check_written(folder)
    elif command == "speed":
        speed(folder, Path(rest[0]))


if __name__ == "__main__":
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    main(sys.argv[1], Path(sys.argv[2]), sys.argv[3:])
