"""Seeded Laya checkpoints with mmBERT's traits, and what the `laya` package makes of them."""

import json
import random
import shutil
from pathlib import Path
from typing import Any

import laya
import torch
from examples import Row, written
from laya.common import DecisionModel, build_model, build_sequence, collate_items
from laya.train import save_checkpoint, soft_ce_loss
from tokenizers import AddedToken, Tokenizer, models, normalizers, pre_tokenizers, trainers
from transformers import AutoModel, AutoTokenizer, ModernBertConfig, ModernBertForMaskedLM, PreTrainedTokenizerFast

SPECIAL = ["<pad>", "<eos>", "<bos>", "<unk>", "<mask>"]
SMOOTHING = 0.05
SETTINGS = {
    "encoder": "answerdotai/ModernBERT-base",
    "head_layers": 2,
    "max_len": 160,
    "head_max_len": 72,
    "act_costs": {"escalate": 0.5},
    "temperature": [1.3, 1.0, 0.1],
    "temperature_by_options": {"choice:6-10": "2.5"},
    "model_name": "seeded",
}
KINDS = {"type": "choice", "instructions": "《》の中は?", "criteria": ["person", "company", "place", "other"]}
LONG = "窯の温度は天気を見て決める。"
# Between them they take every branch of Laya's token budget.
CASES: list[tuple[Row, Any]] = [
    (KINDS, "店長の《戸倉美里》さんに聞きました。"),
    (KINDS, "Tel 03-0000-1234\n\n\t《Minato Inc.》  𠮷😀 ｶﾞ か\u3099 <mask> <eos> [MASK] [SEP]"),
    ({"type": "noul", "instructions": "Does this text identify anyone?"}, "山です。"),
    (
        KINDS | {"criteria": {"b": "人の名前", "a": "", "c": None, "d": {"例": [1, "<mask>"]}}},
        {"z": "《海》", "a": [1]},
    ),
    (KINDS, ""),
    (KINDS, LONG * 30),
    (KINDS, ["はじめ", LONG * 30, "おわり"]),
    (KINDS | {"instructions": LONG * 12}, LONG),
    (KINDS | {"criteria": {"long": LONG * 9, "short": None}}, LONG),
    (KINDS | {"instructions": {"問": LONG}, "criteria": {str(number): LONG * 2 for number in range(7)}}, LONG * 3),
    (
        {
            "type": "noul",
            "instructions": "人?",
            "criteria": {"true": "いる"},
            "labels": {"false": " 否 ", "true": "是"},
        },
        LONG,
    ),
]


def tokenizer(learned: int, size: int = 0) -> Any:
    """Gemma's kind of BPE, learned from our own text. Unused pieces then bring it to `size`, with as many merges."""
    made = Tokenizer(models.BPE(unk_token="<unk>", byte_fallback=True, fuse_unk=True))
    made.normalizer = normalizers.Replace(" ", "▁")
    made.pre_tokenizer = pre_tokenizers.Metaspace(prepend_scheme="always", split=True)
    texts = [row["text"] for row in written()][:learned] + ["choice question: What is person company place other"] * 99
    trainer = trainers.BpeTrainer(
        vocab_size=learned, limit_alphabet=learned // 2, max_token_length=6, special_tokens=SPECIAL, show_progress=False
    )
    made.train_from_iterator(texts, trainer)
    stored = json.loads(made.to_str())
    pieces, merges = stored["model"]["vocab"], stored["model"]["merges"]
    for piece in [f"<0x{byte:02X}>" for byte in range(256)] + ["\n", "\n\n", "\t", "<s>", "</s>"]:
        pieces.setdefault(piece, len(pieces))
    unused = [""]
    for stem in unused:
        for piece in (stem + chr(0x1200 + letter) for letter in range(40) if len(pieces) < size):
            pieces[piece] = len(pieces)
            unused.append(piece)
            merges += [[piece[:cut], piece[cut:]] for cut in range(1, len(piece))]
    made = Tokenizer.from_str(json.dumps(stored))
    made.add_tokens([AddedToken(piece, normalized=False) for piece in ["\n", "\n\n", "\t"]])
    names = {"pad_token": "<pad>", "sep_token": "<eos>", "cls_token": "<bos>", "mask_token": "<mask>"}
    return PreTrainedTokenizerFast(tokenizer_object=made, unk_token="<unk>", **names)


def config(tokens: Any, width: int, layers: int, intermediate: int, window: int) -> Any:
    rope = {kind: {"rope_type": "default", "rope_theta": 160000} for kind in ("full_attention", "sliding_attention")}
    return ModernBertConfig(
        vocab_size=len(tokens),
        hidden_size=width,
        num_attention_heads=width // 64,
        num_hidden_layers=layers,
        intermediate_size=intermediate,
        local_attention=window,
        rope_parameters=rope,
        **{"pad_token_id": 0, "cls_token_id": 1, "sep_token_id": 1, "eos_token_id": 1, "bos_token_id": 2},
    )


def redraw(model: Any, skip: tuple[str, ...] = ()) -> None:
    """As built, norms are 1, biases 0 and attention nearly uniform, which would hide mistakes."""
    for name, tensor in model.named_parameters():
        if not name.startswith(skip):
            is_norm = tensor.dim() == 1 and name.endswith("weight")
            tensor.data.normal_(float(is_norm), 0.2 if tensor.dim() == 1 else 1.3 * tensor.shape[1] ** -0.5)


def save(model: Any, tokens: Any, settings: Row, folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    save_checkpoint(model, tokens, settings, str(folder))
    path = folder / "tokenizer/tokenizer.json"
    stale = {"direction": "Right", "max_length": 48, "strategy": "LongestFirst", "stride": 0}
    path.write_text(json.dumps(json.loads(path.read_bytes()) | {"truncation": stale}, ensure_ascii=False), "utf-8")


def seeded(folder: Path, is_full_size: bool = False) -> None:
    torch.manual_seed(0)
    tokens = tokenizer(30_000, 256_000) if is_full_size else tokenizer(400)
    shape = config(tokens, 768, 22, 1152, 128) if is_full_size else config(tokens, 128, 4, 72, 16)
    model = DecisionModel(AutoModel.from_config(shape, attn_implementation="sdpa"), head_layers=2, n_act=2)
    redraw(model)
    save(model, tokens, SETTINGS | ({"max_len": 1024, "head_max_len": 256} if is_full_size else {}), folder)


def bare_encoder(folder: Path) -> None:
    """As it comes from pre-training, in PyTorch's own format."""
    torch.manual_seed(0)
    tokens = tokenizer(400)
    model = ModernBertForMaskedLM(config(tokens, 64, 2, 32, 16)).bfloat16()
    tokens.save_pretrained(folder)
    model.config.save_pretrained(folder)
    torch.save(model.state_dict(), folder / "pytorch_model.bin")


def modernbert(folder: Path) -> None:
    """The real encoder under a seeded head."""
    torch.manual_seed(0)
    model = build_model(SETTINGS)
    redraw(model, skip=("encoder.",))
    save(model, AutoTokenizer.from_pretrained(SETTINGS["encoder"]), SETTINGS, folder)


def forward(agent: Any, cases: list[tuple[Row, Any]]) -> tuple[list[Row], Row, Any]:
    items = []
    for question, state in cases:
        budgets = agent.cfg.get("max_len", 512), agent.cfg.get("head_max_len", 192)
        asked = laya.Agent._to_internal(question)
        ids, markers = build_sequence(agent.tok, state, asked, *budgets, truncate_left=isinstance(state, list))
        items.append({"ids": ids, "markers": markers, "qtype": {"choice": 0, "noul": 2}[question["type"]]})
    batch = collate_items([items], agent.tok.pad_token_id)
    inputs = (batch[key] for key in ("input_ids", "attention_mask", "marker_pos", "marker_mask", "qtype"))
    return items, batch, agent.model(*inputs)[0]


def answers(agent: Any, cases: list[tuple[Row, Any]]) -> list[Row]:
    """The ids of each case, and the probabilities that `predict` gives. It rounds them to four decimals."""
    with torch.no_grad():
        items = forward(agent, cases)[0]
    rows = []
    for item, (question, state) in zip(items, cases, strict=True):
        answer = agent.predict(state, {"q": question})["answers"]["q"]
        shares = [1 - answer["noul"], answer["noul"]] if "noul" in answer else list(answer["probabilities"].values())
        rows.append({"question": question, "state": state, "ids": item["ids"], "probabilities": shares})
    return rows


def step(agent: Any) -> Row:
    """One step's loss on the first cases, and each gradient's length and its product with a fixed pattern of signs."""
    items, batch, logits = forward(agent, CASES[:8])
    rights = [random.Random(index).randrange(len(item["markers"])) for index, item in enumerate(items)]
    mask = batch["marker_mask"]
    target = (1 - SMOOTHING) * torch.eye(mask.shape[1])[rights] + SMOOTHING * mask / mask.sum(1, keepdim=True)
    loss = soft_ce_loss(logits, target, mask)
    loss.backward()
    gradients = {}
    for name, tensor in agent.model.named_parameters():
        if tensor.grad is not None and "tok_embeddings" not in name:
            values = tensor.grad.double().flatten()
            signs = 1 - 2 * (torch.arange(len(values)) ** 2 % 1_000_003 * 7919 % 1_000_003 % 2)
            gradients[name] = [values.norm().item(), (values * signs).sum().item()]
    return {"rights": rights, "loss": loss.item(), "gradients": gradients}


def expect(folder: Path) -> None:
    """Write expected.json: under the checkpoint's own config, and under one in the old spelling with other thetas."""
    path, stale = folder / "encoder/config.json", (folder / "tokenizer/tokenizer.json").read_bytes()
    own = json.loads(path.read_bytes())
    old = {key: value for key, value in own.items() if key not in ("rope_parameters", "layer_types")}
    old |= {"global_rope_theta": 50000, "local_rope_theta": 300.0, "global_attn_every_n_layers": 2}
    variants = []
    for variant in (old, own):
        path.write_text(json.dumps(variant, indent=1))
        agent = laya.Agent(str(folder), device="cpu")
        variants.append({"config": variant, "cases": answers(agent, CASES)})
    assert stale == (folder / "tokenizer/tokenizer.json").read_bytes()
    expected = {"variants": variants, "step": step(agent)}
    (folder / "expected.json").write_text(json.dumps(expected, ensure_ascii=False) + "\n", "utf-8")
