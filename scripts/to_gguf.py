"""Write a SmolLM2 model from the Hub in llama.cpp's format. Its own converter would need torch.

usage: to_gguf.py HUB_ID OUT
"""

import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from huggingface_hub import hf_hub_download


def tensors(path: Path) -> Iterator[tuple[str, Any]]:
    """Those of a safetensors file in BF16, which numpy has no type for."""
    data = path.read_bytes()
    start = 8 + int.from_bytes(data[:8], "little")
    for name, info in json.loads(data[8:start]).items():
        if name != "__metadata__":
            first, last = info["data_offsets"]
            halves = np.frombuffer(data[start + first : start + last], np.uint16)
            yield name, (halves.astype(np.uint32) << 16).view(np.float32).reshape(info["shape"])


def main(model: str, out: Path) -> None:
    files = ("config.json", "tokenizer.json", "tokenizer_config.json")
    config, tokenizer, chat = (json.loads(Path(hf_hub_download(model, name)).read_bytes()) for name in files)
    out.parent.mkdir(parents=True, exist_ok=True)
    writer = gguf.GGUFWriter(out.with_suffix(".part"), "llama")
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])

    pieces = sorted(tokenizer["model"]["vocab"], key=tokenizer["model"]["vocab"].get)
    special = {token["content"] for token in tokenizer["added_tokens"]}
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(pieces)
    writer.add_token_types([gguf.TokenType.CONTROL if piece in special else gguf.TokenType.NORMAL for piece in pieces])
    writer.add_token_merges(tokenizer["model"]["merges"])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_chat_template(chat["chat_template"])

    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    size = config["hidden_size"] // config["num_attention_heads"]
    for name, values in tensors(Path(hf_hub_download(model, "model.safetensors"))):
        if "q_proj" in name or "k_proj" in name:
            # llama.cpp turns adjacent dimensions together, and transformers the two halves of a head.
            values = values.reshape(-1, 2, size // 2, values.shape[1]).swapaxes(1, 2).reshape(values.shape)
        writer.add_tensor(names.get_name(name, (".weight",)), values.astype(np.float16) if values.ndim > 1 else values)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    out.with_suffix(".part").rename(out)


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(sys.argv[1], Path(sys.argv[2]))
