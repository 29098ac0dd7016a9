"""Write the training files that are made from other ones.

usage: augment.py DATA_DIR WORK_DIR

WORK_DIR holds the output of examples.py and lexicons.py.
"""

import random
import re
import sys
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path

from examples import Row, read, write

KATAKANA = re.compile("[ァ-ヶー]{2,}")
SENSITIVE = re.compile(
    "病|症|癌|がん|ガン|炎|腫|傷|怪我|けが|ケガ|骨折|捻挫|損|手術|入院|退院|治療|療養|診|検査|陽性|感染|患|障害|障がい|盲|聾|麻痺|死|亡"
    "|逮捕|容疑|被告|起訴|送検|判決|罪|刑|懲役|服役|拘|捜|被害|殺|盗|詐|暴|襲|誘拐|拉致|少年院|保護|信|教徒|洗礼|改宗|帰依|主義|出家"
    "|系|民族|在日|人種|黒人|部落|嫡出|婚外|同性|ゲイ|レズ"
)
ABOUT_NOBODY = ("medical_", "statutes", "aozora")
TERMS = Path(__file__).resolve().parent.parent / "crates/classify/src/terms.txt"
# A label, its class of terms, the fields that hold a person's own fact, and those that hold a topic.
FIELDS = [
    (
        "medical_history",
        "disease",
        "病名 診断名 既往歴 持病 傷病名 現病歴 主病名 基礎疾患",
        "専門 対象疾患 テーマ 得意分野",
    ),
    ("medical_history", "disease", "病名 診断 既往症 疾患名 病歴", "専門分野 研究対象 演題 特集"),
    ("medical_treatment", "medicine", "服薬 処方薬 内服薬 常用薬", "取扱 テーマ 解説"),
    ("disability", "disability", "障害名 障害種別 障害の状況 手帳", "支援対象 専門 テーマ"),
    ("creed", "faith", "宗教 信仰 宗派", "研究分野 テーマ 講座名"),
    ("criminal_record", "offence", "前科 犯罪歴 確定罪名", "取扱分野 テーマ 相談内容の例"),
    ("criminal_proceedings", "offence", "容疑 罪名 逮捕容疑", "取扱事件 専門 演題"),
]
FORMS = 800
BACKGROUND_ROWS = 1200
LONGEST_PIECE = 1500


def replaced(row: Row, new_word: Callable[[str, str | None], str]) -> Row:
    """`row` with each katakana word changed. `new_word` gets the word and the type of the span that it lies in."""
    spans = [dict(span) for span in row["spans"]]
    text = row["text"]
    for match in reversed(list(KATAKANA.finditer(text))):
        start, end = match.span()
        touched = [span for span in spans if span["start"] < end and start < span["end"]]
        if any(span["start"] > start or span["end"] < end for span in touched):
            continue
        word = new_word(match[0], touched[0]["type"] if touched else None)
        text = text[:start] + word + text[end:]
        for span in spans:
            span.update(
                {edge: span[edge] + len(word) - len(match[0]) for edge in ("start", "end") if span[edge] >= end}
            )
    return {"text": text, "spans": spans, "group": row.get("group", row["text"])}


def other_katakana(rows: list[Row], gazetteer: Path, rng: random.Random) -> Iterator[Row]:
    """Rare loanwords where loanwords stood and rare names where names did, or anything unfamiliar would be a name."""
    classes: defaultdict[str, set[str]] = defaultdict(set)
    for line in gazetteer.read_text(encoding="utf-8").splitlines():
        word, kind = line.split("\t")
        if KATAKANA.fullmatch(word):
            classes[word].add(kind)
    people = [word for word, kinds in classes.items() if kinds == {"person"}]
    things = [word for word, kinds in classes.items() if "word" in kinds or kinds <= {"place"}]

    def new_word(word: str, kind: str | None) -> str:
        if kind == "person":
            return rng.choice(people) if "name_reading" not in classes[word] else word
        if kind or rng.random() < 0.3:
            return word
        return rng.choice(things) + (rng.choice(things) if rng.random() < 0.15 else "")

    return (replaced(row, new_word) for row in rows if KATAKANA.search(row["text"]))


def background(data: Path, rng: random.Random) -> Iterator[Row]:
    """Real text that holds no SCPI: by the nature of its source, or because it has none of the words for it."""
    news = {row["id"] for row in read(data / "train/scpi/news.jsonl.gz")}
    for path in sorted(data.glob("train/text/*")):
        is_about_nobody = path.name.startswith(ABOUT_NOBODY)
        rows = [row for row in read(path) if row["id"] not in news]
        for row in rng.sample(rows, min(len(rows), BACKGROUND_ROWS)):
            lines = row["text"].splitlines(keepends=True)
            start = rng.randrange(max(1, len(lines) - 10))
            text = "".join(line for line in lines[start:] if is_about_nobody or not SENSITIVE.search(line))
            if text.strip():
                yield {"text": text[:LONGEST_PIECE], "labels": [], "group": row["id"]}


def inserted(row: Row, at: int, text: str) -> Row:
    """`row` with `text` put in at a place that no fact crosses."""
    facts = [
        fact | {"start": fact["start"] + len(text), "end": fact["end"] + len(text)} if fact["start"] >= at else fact
        for fact in row["facts"]
    ]
    return {"text": row["text"][:at] + text + row["text"][at:], "facts": facts} | {
        key: row[key] for key in ("labels", "group")
    }


def moved(rows: list[Row], sentences: list[str], rng: random.Random) -> Iterator[Row]:
    """Nameless sentences put in beside a fact, which moves it away from the name."""
    for row in rows:
        ends = [match.end() for match in re.finditer("。(?!」)|\n", row["text"])]
        free = [at for at in ends if not any(fact["start"] < at < fact["end"] for fact in row["facts"])]
        if row["facts"] and free:
            for at in sorted(rng.sample(free, min(2, len(free))), reverse=True):
                row = inserted(row, at, "".join(rng.sample(sentences, rng.randint(1, 5))) + rng.choice(["", "\n"]))
            yield row


def buried(rows: list[Row], pages: list[str], rng: random.Random) -> Iterator[Row]:
    """Each document between other pages' text and menus, whose names have nothing to do with it."""
    for row in rows:
        before, after = ("\n".join(page[:400] for page in rng.sample(pages, 3)) for _ in range(2))
        if row["facts"] or not row["labels"]:
            yield inserted(inserted(row, len(row["text"]), "\n" + after), 0, before + "\n")


def forms(written: list[Row], rng: random.Random) -> Iterator[Row]:
    """Forms, tables and lists, which state a fact with no sentence. Half have the same words with no one's fact."""
    terms: defaultdict[str, list[str]] = defaultdict(list)
    for line in TERMS.read_text(encoding="utf-8").splitlines():
        kind, *words = line.split()
        terms[kind] += [word for word in words[:30] if len(word) > 2 and not re.search("[ぁ-ん]$", word)]
    people = (
        row["text"][span["start"] : span["end"]] for row in written for span in row["spans"] if span["type"] == "person"
    )
    names = sorted({name for name in people if re.fullmatch("[一-龥]{2,3} ?[一-龥]{2}", name)})
    for index in range(FORMS):
        label, kind, own_fields, other_fields = rng.choice(FIELDS)
        is_own = index % 2 == 0
        colon, gap = rng.choice(["：", ": ", "　", "】"]), rng.choice(["\n", "\n", "　", " / "])
        who = rng.choice(
            ("氏名 名前 お名前 患者名 利用者 対象者" if is_own else "担当 講師 監修 著者 相談員 担当医").split()
        )
        field = rng.choice((own_fields if is_own else other_fields).split())
        name, value = rng.choice(names), "、".join(rng.sample(terms[kind][:150], rng.choice([1, 1, 2])))
        if index % 8 < 2:
            comma = rng.choice([",", "\t", " | "])
            before, fact = f"{who}{comma}{field}\n", f"{name}{comma}{value}"
        else:
            extras = rng.sample(
                ["年齢：45歳", "性別：女", "住所：市内", "更新日：4月1日", "備考：なし"], rng.randint(0, 2)
            )
            bracket = "【" if colon == "】" else ""
            before, fact = gap.join([bracket + who + colon + name, *extras, ""]), bracket + field + colon + value
        facts = [{"start": len(before), "end": len(before + fact), "labels": [label], "named": is_own}]
        yield {"text": before + fact, "labels": [label] if is_own else [], "facts": facts, "group": value}


def main(data: Path, work: Path) -> None:
    rng = random.Random(0)
    written, gold = read(work / "written.jsonl"), read(work / "gold.jsonl")
    write(work / "katakana.jsonl", other_katakana(written * 3 + gold, work / "gazetteer.tsv", rng))
    write(work / "background.jsonl", background(data, rng))
    harmless = [row for row in written if not row["facts"] and not SENSITIVE.search(row["text"])]
    sentences = [line for row in harmless if not row["spans"] for line in re.findall("[^。\n]+。", row["text"])]
    marked = [row for row in written if row["facts"]]
    write(work / "forms.jsonl", forms(written, random.Random(1)))
    write(work / "to_swap.jsonl", marked[1::2])
    write(work / "moved.jsonl", moved(marked[::2], sentences, rng))
    write(work / "buried.jsonl", buried(rng.sample(marked, len(marked) // 2), [row["text"] for row in harmless], rng))


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(Path(sys.argv[1]), Path(sys.argv[2]))
