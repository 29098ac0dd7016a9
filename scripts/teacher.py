"""Fine-tune an encoder on labelled spans, and let it label plain text for the tagger to learn from.

Needs torch and transformers. A run that is stopped goes on from the last finished epoch or text file in WORK.
It writes WORK/teacher.tsv.xz, which belongs in data/labels.
"""

import argparse
import lzma
import random
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from examples import TEACHER_TYPES, Row, read
from transformers import AutoModel, AutoTokenizer

# Tag 0 is outside; then come a first and a later character for each type.
TAGS = 1 + 2 * len(TEACHER_TYPES)
PIECE_CHARS = 250
DOUBTED, SURE = 0.2, 0.65
DEVICE = "cuda" if torch.cuda.is_available() else "cpu"


class Piece(NamedTuple):
    text: str
    allowed: Any  # For each character, which tags the labels allow.


def cuts(text: str) -> Iterator[tuple[int, int]]:
    """Whole sentences, up to PIECE_CHARS at a time."""
    start = 0
    while start < len(text):
        end = min(len(text), start + PIECE_CHARS)
        if end < len(text) and (match := re.match(r".{30,}[。\n]", text[start:end], re.S)):
            end = start + match.end()
        yield start, end
        start = end


def pieces(row: Row) -> Iterator[Piece]:
    allowed = np.zeros((len(row["text"]), TAGS), bool)
    allowed[:, 0] = True
    for span in row["spans"]:
        inside = allowed[span["start"] : span["end"]]
        kind = "company" if span["type"] == "facility" else span["type"]
        if span.get("source_type") == "OPTIONAL":
            inside[:] = True
        elif kind in ("org", "location"):
            inside[:1, 3] = inside[1:, 4] = True
        elif kind in TEACHER_TYPES:
            first = 1 + 2 * TEACHER_TYPES.index(kind)
            inside[:] = False
            inside[:1, first] = inside[1:, first + 1] = True
    return (Piece(row["text"][start:end], allowed[start:end]) for start, end in cuts(row["text"]))


class Teacher(torch.nn.Module):
    """Tags characters, not tokens, because a token can straddle the edge of a name."""

    def __init__(self, name: str) -> None:
        super().__init__()
        self.tokenizer = AutoTokenizer.from_pretrained(name)
        self.encoder = AutoModel.from_pretrained(name, add_pooling_layer=False)
        width = self.encoder.config.hidden_size
        self.place = torch.nn.Embedding(17, 32)
        self.char = torch.nn.Embedding(1 << 16, 32)
        self.head = torch.nn.Sequential(torch.nn.Linear(width + 64, 256), torch.nn.GELU(), torch.nn.Linear(256, TAGS))

    def forward(self, texts: list[str]) -> torch.Tensor:
        """Log probabilities for the characters of `texts`, one after another."""
        # The tokenizer would read a line break as a space.
        shown = [text.replace("\n", "|") for text in texts]
        batch = self.tokenizer(shown, padding=True, truncation=True, return_offsets_mapping=True, return_tensors="np")
        tokens, places = [], []
        for index, (text, offsets) in enumerate(zip(texts, batch["offset_mapping"], strict=True)):
            at = np.arange(len(text))
            token = np.maximum.accumulate(offsets[:, 1]).searchsorted(at, "right").clip(max=len(offsets) - 1)
            before, after = at - offsets[token, 0], offsets[token, 1] - 1 - at
            tokens.append(token + index * len(offsets))
            places.append(np.where(before < 0, 16, before.clip(0, 3) * 4 + after.clip(0, 3)))
        codes = np.frombuffer("".join(texts).encode("utf-32-le"), np.uint32).astype(np.int64) & 0xFFFF
        ids, mask, token, place, char = (
            torch.as_tensor(array, device=DEVICE)
            for array in (batch["input_ids"], batch["attention_mask"], np.hstack(tokens), np.hstack(places), codes)
        )
        with torch.autocast(DEVICE, torch.bfloat16, enabled=DEVICE == "cuda"):
            hidden = self.encoder(input_ids=ids, attention_mask=mask).last_hidden_state.flatten(0, 1)
            scores = self.head(torch.cat([hidden[token], self.place(place), self.char(char)], 1))
        return torch.log_softmax(scores.float(), 1)


def train(teacher: Teacher, data: list[Piece], epochs: int, checkpoint: Path) -> None:
    teacher.encoder.get_input_embeddings().requires_grad_(False)
    fresh = [value for name, value in teacher.named_parameters() if not name.startswith("encoder.")]
    tuned = [value for value in teacher.encoder.parameters() if value.requires_grad]
    optimizer = torch.optim.AdamW([{"params": tuned, "lr": 5e-5}, {"params": fresh, "lr": 1e-3}])
    size, done = 48, 0
    steps = epochs * -(-len(data) // size)
    schedule = torch.optim.lr_scheduler.LambdaLR(optimizer, lambda step: min((step + 1) / 150, 1 - step / steps))
    parts: list[Any] = [teacher, optimizer, schedule]
    if checkpoint.exists():
        done, states = torch.load(checkpoint, map_location=DEVICE)
        for part, state in zip(parts, states, strict=True):
            part.load_state_dict(state)
    teacher.train()
    for epoch in range(done, epochs):
        order = random.Random(epoch).sample(data, len(data))
        for start in range(0, len(order), size):
            batch = order[start : start + size]
            allowed = torch.as_tensor(np.vstack([piece.allowed for piece in batch]), device=DEVICE)
            scores = teacher([piece.text for piece in batch])
            loss = -scores.masked_fill(~allowed, -1e4).logsumexp(1).mean()
            optimizer.zero_grad()
            loss.backward()
            torch.nn.utils.clip_grad_norm_(teacher.parameters(), 1.0)
            optimizer.step()
            schedule.step()
        torch.save((epoch + 1, [part.state_dict() for part in parts]), checkpoint)
        print(f"epoch {epoch + 1} of {epochs}", flush=True)


def items(probabilities: Any) -> Iterator[str]:
    """The spans of one text, as `examples.taught` reads them."""
    inside = 1 - probabilities[:, 0]
    kinds = (probabilities[:, 1::2] + probabilities[:, 2::2]).argmax(1) + 1
    kinds = np.where(inside >= SURE, kinds, -kinds) * (inside >= DOUBTED)
    begins = probabilities[:, 1::2].sum(1) > probabilities[:, 2::2].sum(1)
    edges = np.flatnonzero((np.diff(kinds, prepend=0) != 0) | (begins & (kinds > 0))).tolist()
    last = 0
    for start, end in zip(edges, [*edges[1:], len(kinds)], strict=False):
        if kinds[start]:
            yield f"{start - last},{end - start},{kinds[start]}"
            last = end


@torch.no_grad()
def label(teacher: Teacher, rows: list[Row]) -> Iterator[str]:
    teacher.eval()
    texts = [row["text"][start:end] for row in rows for start, end in cuts(row["text"])]
    batches = (teacher(texts[start : start + 256]).exp().cpu().numpy() for start in range(0, len(texts), 256))
    ends = np.cumsum([len(row["text"]) for row in rows])
    for row, probabilities in zip(rows, np.split(np.vstack(list(batches)), ends), strict=False):
        yield "\t".join([row["id"], *items(probabilities)]) + "\n"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path)
    parser.add_argument("--train", type=Path, nargs="+", required=True, help="JSON Lines with `text` and `spans`")
    parser.add_argument("--label", type=Path, nargs="+", required=True, help="JSON Lines with `id` and `text`")
    parser.add_argument("--model", default="FacebookAI/xlm-roberta-base")
    parser.add_argument("--epochs", type=int, default=3)
    args = parser.parse_args()
    args.work.mkdir(parents=True, exist_ok=True)
    torch.manual_seed(0)
    teacher = Teacher(args.model).to(DEVICE)
    data = [piece for path in args.train for row in read(path) for piece in pieces(row)]
    train(teacher, data, args.epochs, args.work / "teacher.pt")
    outputs = [args.work / f"{path.name}.tsv" for path in args.label]
    for path, output in zip(args.label, outputs, strict=True):
        if not output.exists():
            partial = output.with_suffix(".part")
            partial.write_text("".join(label(teacher, read(path))), encoding="utf-8")
            partial.rename(output)
            print(f"labelled {path.name}", flush=True)
    (args.work / "teacher.tsv.xz").write_bytes(lzma.compress(b"".join(path.read_bytes() for path in outputs)))


if __name__ == "__main__":
    main()
