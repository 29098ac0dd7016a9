"""Write the test sets that are made from other files. docs/accuracy.md says what each is for.

usage: measure.py DATA_DIR WORK_DIR

WORK_DIR holds the output of examples.py.
"""

import random
import sys
import zlib
from collections.abc import Iterator
from pathlib import Path

from examples import Row, read, write

FOLDS = 3
PAGES_A_POSITIVE = 3


def pages(data: Path, rng: random.Random) -> Iterator[list[str]]:
    """The lines of 5 to 20 KB of real crawl text, without end."""
    texts = [
        row["text"] for name in ("web_cc_raw", "web_oscar") for row in read(data / f"measure/text/{name}.jsonl.gz")
    ]
    while True:
        size, page = rng.randint(5000, 20000), b""
        while len(page) < size:
            page += rng.choice(texts).encode() + b"\n"
        yield page[:size].decode(errors="ignore").splitlines()


def main(data: Path, work: Path) -> None:
    rng = random.Random(0)
    rows = read(data / "measure/scpi/written.jsonl")
    positives = [row for row in rows if set(row["labels"]) - {"lgbt"} and not row.get("borderline")]
    full: list[Row] = []
    empty: list[Row] = []
    for index, (row, lines) in enumerate(zip(positives * PAGES_A_POSITIVE, pages(data, rng), strict=False)):
        at = rng.randint(0, len(lines))
        full.append(row | {"id": str(index), "text": "\n".join([*lines[:at], row["text"], *lines[at:]])})
        empty.append({"id": str(index), "text": "\n".join(lines), "labels": []})
    write(work / "test_buried.jsonl", full)
    write(work / "test_nothing_buried.jsonl", empty)
    news = read(work / "news.jsonl")
    for fold in range(FOLDS):
        held = [row for row in news if zlib.crc32(row["id"].encode()) % FOLDS == fold]
        write(work / f"test_news_{fold}.jsonl", held)
        write(work / f"news_without_{fold}.jsonl", (row for row in news if row not in held))


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(Path(sys.argv[1]), Path(sys.argv[2]))
