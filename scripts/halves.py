"""Split labelled files in two, keeping each group of near copies together.

usage: halves.py FILE...

NAME.jsonl gives NAME_0.jsonl and NAME_1.jsonl.
"""

import sys
import zlib
from pathlib import Path

from examples import read, write


def main(paths: list[Path]) -> None:
    for path in paths:
        rows = read(path)
        for half in (0, 1):
            chosen = (row for row in rows if zlib.crc32(str(row.get("group", row["text"])).encode()) % 2 == half)
            write(path.with_stem(f"{path.stem}_{half}"), chosen)


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    main([Path(name) for name in sys.argv[1:]])
