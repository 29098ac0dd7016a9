"""Write the tagger's gazetteer and the source of lindera's dictionary.

usage: lexicons.py DATA_DIR IPADIC_DIR OUT_DIR
"""

import re
import sys
import unicodedata
from collections.abc import Iterator
from pathlib import Path

import sudachipy

OWN_WORDS = Path(__file__).resolve().parent.parent / "data/synth/words"
COMMON_SURNAMES = 1000
KATAKANA = re.compile("[ァ-ヶー]{2,}")
IPADIC_CLASSES = {"姓": "surname", "名": "given_name", "人名": "person", "組織": "organisation", "地域": "place"}


def table(path: Path, header: int = 1) -> list[list[str]]:
    return [line.split("\t") for line in path.read_text(encoding="utf-8").splitlines()[header:]]


def ipadic(folder: Path) -> list[list[str]]:
    lines = (line for path in sorted(folder.glob("*.csv")) for line in path.read_text(encoding="euc_jp").splitlines())
    return [line.split(",") for line in lines]


def katakana(text: str) -> str:
    return re.sub("[ぁ-ゖ]", lambda match: chr(ord(match[0]) + 0x60), text)


def gazetteer(lexicon: Path, words: list[list[str]]) -> Iterator[tuple[str, str]]:
    surnames, given_names = table(lexicon / "surnames.tsv"), table(lexicon / "given_names.tsv")
    for rank, (name, *_) in enumerate(surnames):
        yield name, "common_surname" if rank < COMMON_SURNAMES else "surname"
    for name, *_ in given_names:
        yield name, "given_name"
    for _, kana, romaji, _ in surnames + given_names:
        if len(kana) > 1:
            yield from ((form, "name_reading") for form in (kana, katakana(kana), romaji.title(), romaji.upper()))
    for file in ("foreign_given.txt", "foreign_surnames.txt"):
        # Half of them, or the tagger would learn from `synth` that every foreign name is listed.
        yield from ((form, "person") for row in table(OWN_WORDS / file, 0)[::2] for form in row)
    for prefecture, municipality, town in table(lexicon / "towns.tsv"):
        yield re.sub("^大字|[一二三四五六七八九十]+丁目$", "", town) or town, "town"
        parts = re.fullmatch("(.+?[市郡])(.+[区町村])", municipality)
        yield from ((name, "municipality") for name in (prefecture, municipality, *(parts.groups() if parts else ())))
    for surface, _, _, _, part, kind, proper, person, *_ in words:
        if kind == "固有名詞":
            yield surface, IPADIC_CLASSES.get(person) or IPADIC_CLASSES.get(proper, "place")
        elif part in ("名詞", "副詞") and len(surface) > 1:
            yield surface, "word"


def sudachi() -> Iterator[tuple[str, str]]:
    """SudachiDict knows the loanwords, brands and rare names that IPADIC lacks."""
    for entry in sudachipy.Dictionary().entries():
        word, (part, kind, proper, *_) = unicodedata.normalize("NFKC", entry.surface()), entry.part_of_speech()
        if part not in ("名詞", "形状詞", "副詞", "感動詞") or not 1 < len(word) <= 12 or re.search(r"[\s\d]", word):
            continue
        if kind != "固有名詞":
            yield word, "word"
        elif proper != "地名":
            yield word, "person" if proper == "人名" else "organisation"
        elif len(word) <= 3 or KATAKANA.fullmatch(word):  # The rest are addresses.
            yield word, "place"


def main(data: Path, source: Path, out: Path) -> None:
    words = ipadic(source)
    entries = sorted(set(gazetteer(data / "train/lexicon", words)) | set(sudachi()))
    (out / "ipadic").mkdir(parents=True, exist_ok=True)
    lines = (f"{word}\t{kind}\n" for word, kind in entries if word.strip())
    (out / "gazetteer.tsv").write_text("".join(lines), encoding="utf-8")
    for name in ("char.def", "matrix.def", "unk.def"):
        (out / "ipadic" / name).write_text((source / name).read_text(encoding="euc_jp"), encoding="utf-8")
    # lindera reads the normalised view, so its words are normalised too. The context id is the part of speech.
    rows = {(unicodedata.normalize("NFKC", word[0]), *word[1:4], word[1]) for word in words}
    lines = (",".join(row) + "\n" for row in sorted(rows) if not re.search('[,"\\s]', row[0]))
    (out / "ipadic/words.csv").write_text("".join(lines), encoding="utf-8")


if __name__ == "__main__":
    if len(sys.argv) != 4:
        sys.exit(__doc__)
    main(*map(Path, sys.argv[1:]))
