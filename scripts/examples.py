"""Turn the public data and the labels and text in data/ into training files.

usage: examples.py DATA_DIR OUT_DIR

DATA_DIR holds train/ner, train/scpi, train/text and train/lexicon, as docs/training.md describes.
"""

import csv
import gzip
import json
import lzma
import re
import sys
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

Row = dict[str, Any]
OWN_DATA = Path(__file__).resolve().parent.parent / "data"
TEACHER_LABELS = OWN_DATA / "labels/teacher.tsv.xz"
TEACHER_TYPES = ["person", "company", "address"]
MARKS = {"s": "person", "p": "person", "c": "company", "a": "address", "t": "phone", "e": "email", "z": "postal"}
MARK = re.compile(r"\{([a-z]):|⟦(\??)([a-z_,?]+)\||[}⟧]")
READING = re.compile(r"(?:さん|氏)?[（(]([ぁ-んァ-ヶー]{1,8}[ 　・]?[ぁ-んァ-ヶー]{2,8})[）)、／=＝]")


def read(path: Path) -> list[Row]:
    with (gzip.open if path.suffix == ".gz" else open)(path, "rb") as lines:
        return [json.loads(line) for line in lines]


def write(path: Path, rows: Iterable[Row]) -> None:
    with path.open("w", encoding="utf-8") as out:
        out.writelines(json.dumps(row, ensure_ascii=False) + "\n" for row in rows)


def texts(data: Path) -> dict[str, str]:
    return {row["id"]: row["text"] for path in sorted(data.glob("train/text/*")) for row in read(path)}


def is_held_out(row: Row) -> bool:
    """A fifth of Stockmark's articles, which no model trains on."""
    return row["id"].startswith("stockmark-") and zlib.crc32(row["id"].split("-")[1].encode()) % 5 == 0


def gold(row: Row) -> Row:
    """Drop the `org` and `location` spans that their source says are no company or facility."""
    unmasked = {"政治的組織名", "その他の組織名", "地名", "GPE"}
    return row | {"spans": [span for span in row["spans"] if span["source_type"] not in unmasked]}


def unmark(marked: str) -> Row:
    """Read the marks of data/written/README.md."""
    text, position = "", 0
    spans: list[Row] = []
    facts: list[Row] = []
    opened: list[Row] = []
    for mark in MARK.finditer(marked):
        text += marked[position : mark.start()]
        position = mark.end()
        if mark[1]:
            opened.append({"start": len(text), "type": MARKS.get(mark[1], "other")})
            spans.append(opened[-1])
        elif mark[3]:
            opened.append({"start": len(text), "labels": mark[3].replace("?", "").split(","), "named": not mark[2]})
            facts.append(opened[-1])
        else:
            opened.pop()["end"] = len(text)
    text += marked[position:]
    if opened or "{" in text or "⟦" in text:
        raise ValueError(f"a mark is broken in {marked[:40]!r}")
    starts = {span["start"] for span in spans}
    for span in list(spans):  # The reading after a name is a name too, marked or not.
        if span["type"] == "person" and (match := READING.match(text, span["end"])) and match.start(1) not in starts:
            spans.append({"start": match.start(1), "end": match.end(1), "type": "person"})
    labels = sorted({label for fact in facts if fact["named"] for label in fact["labels"]})
    return {"text": text, "spans": sorted(spans, key=lambda span: span["start"]), "facts": facts, "labels": labels}


def written() -> Iterator[Row]:
    for path in sorted(OWN_DATA.glob("written/*.txt")):
        group = ""
        for index, document in enumerate(re.split(r"^=== ", path.read_text(encoding="utf-8"), flags=re.M)[1:]):
            header, marked = document.split("\n", 1)
            name = f"{path.stem}-{index}"
            group = group if "twin" in header.split() and group else name
            yield {"id": name, "group": group, "kind": header.split()[1], **unmark(marked.strip("\n"))}


def taught(text_of: dict[str, str]) -> Iterator[Row]:
    """The teacher's spans. Each is `GAP,LENGTH,TYPE`, where a negative type is one that the teacher doubts."""
    with lzma.open(TEACHER_LABELS, "rt", encoding="utf-8") as lines:
        for line in lines:
            name, *items = line.rstrip("\n").split("\t")
            spans: list[Row] = []
            end = 0
            for item in items:
                gap, length, kind = map(int, item.split(","))
                start, end = end + gap, end + gap + length
                doubt = {"source_type": "OPTIONAL"} if kind < 0 else {}
                spans.append({"start": start, "end": end, "type": TEACHER_TYPES[abs(kind) - 1], **doubt})
            yield {"id": name, "text": text_of[name], "spans": spans}


def passages(name: str, text_of: dict[str, str]) -> Iterator[Row]:
    with (OWN_DATA / "labels" / name).open(encoding="utf-8") as lines:
        for row in csv.DictReader(lines, delimiter="\t"):
            if row["facts"] == "borderline":
                continue
            start, end = int(row["start"]), int(row["end"])
            facts: list[Row] = [
                {"start": int(first) - start, "end": int(last) - start, "labels": labels.split(",")}
                for first, last, labels in re.findall(r"(\d+)-(\d+):(\S+)", row["facts"])
            ]
            labels = sorted({label for fact in facts for label in fact["labels"]})
            text = text_of[row["id"]][start:end]
            yield {"id": f"{row['id']}:{start}", "group": row["id"], "text": text, "labels": labels, "facts": facts}


def main(data: Path, out: Path) -> None:
    out.mkdir(parents=True, exist_ok=True)
    ner = [row for path in sorted(data.glob("train/ner/*")) for row in read(path)]
    write(out / "gold.jsonl", (gold(row) for row in ner if not is_held_out(row)))
    write(out / "stockmark_held_out.jsonl", filter(is_held_out, ner))
    write(out / "written.jsonl", written())
    text_of = texts(data)
    if TEACHER_LABELS.exists():
        write(out / "taught.jsonl", taught(text_of))
    write(out / "passages.jsonl", {row["text"]: row for row in passages("passages.tsv", text_of)}.values())
    news = read(data / "train/scpi/news.jsonl.gz")
    facts = {row["group"]: row["facts"] for row in passages("news_facts.tsv", {r["id"]: r["text"] for r in news})}
    write(out / "news.jsonl", (row | {"group": row["id"], "facts": facts.get(row["id"], [])} for row in news))


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(Path(sys.argv[1]), Path(sys.argv[2]))
