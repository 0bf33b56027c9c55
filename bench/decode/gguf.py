"""Writes GPT-2 as the f32 GGUF file that llama.cpp's converter would."""

import json
import re
import struct
from pathlib import Path
from typing import Any

import numpy as np

from bench import cases
from bench.decode import model

ALIGNMENT = 32
VALUE_TYPES = {int: 4, float: 6, str: 8, list: 9}  # an int is a u32, and a float an f32
PARTS = {
    "wte": "token_embd",
    "wpe": "position_embd",
    "ln_f": "output_norm",
    "ln_1": "attn_norm",
    "ln_2": "ffn_norm",
    "attn.c_attn": "attn_qkv",
    "attn.c_proj": "attn_output",
    "mlp.c_fc": "ffn_up",
    "mlp.c_proj": "ffn_down",
}


def encoded(value: Any) -> bytes:
    if isinstance(value, list):
        head = struct.pack("<IQ", VALUE_TYPES[type(value[0])], len(value))
        return head + b"".join(map(encoded, value))
    if isinstance(value, str):
        return struct.pack("<Q", len(value.encode())) + value.encode()
    return struct.pack("<I" if isinstance(value, int) else "<f", value)


def metadata() -> dict[str, Any]:
    pairs = json.loads(model.published("tokenizer.json").read_text())["model"]
    words = sorted(pairs["vocab"], key=pairs["vocab"].get)
    merges = [pair if isinstance(pair, str) else " ".join(pair) for pair in pairs["merges"]]
    return {
        "general.architecture": "gpt2",
        "gpt2.block_count": model.LAYERS,
        "gpt2.context_length": model.POSITIONS,
        "gpt2.embedding_length": model.WIDTH,
        "gpt2.feed_forward_length": 4 * model.WIDTH,
        "gpt2.attention.head_count": model.HEADS,
        "gpt2.attention.layer_norm_epsilon": 1e-5,
        "tokenizer.ggml.model": "gpt2",
        "tokenizer.ggml.pre": "gpt-2",
        "tokenizer.ggml.tokens": words,
        "tokenizer.ggml.merges": merges,
        "tokenizer.ggml.bos_token_id": len(words) - 1,
        "tokenizer.ggml.eos_token_id": len(words) - 1,
    }


def tensors() -> dict[str, cases.Array]:
    """Matrices are [outputs, inputs]."""
    found = {}
    for name, array in model.weights().items():
        parts = re.fullmatch(r"(?:h\.(\d+)\.)?(.*)\.(weight|bias)", name)
        if parts and parts[2] in PARTS:
            layer = f"blk.{parts[1]}." if parts[1] else ""
            found[f"{layer}{PARTS[parts[2]]}.{parts[3]}"] = array.T if layer else array
    return found


def write(path: Path) -> None:
    facts, arrays, offset = metadata(), tensors(), 0
    head = [b"GGUF", struct.pack("<IQQ", 3, len(arrays), len(facts))]
    for key, value in facts.items():
        head += [encoded(key), encoded(VALUE_TYPES[type(value)]), encoded(value)]
    for name, array in arrays.items():  # each is a multiple of the alignment
        sizes = struct.pack(f"<I{array.ndim}Q", array.ndim, *reversed(array.shape))
        head += [encoded(name), sizes, struct.pack("<IQ", 0, offset)]
        offset += array.nbytes
    with path.open("wb") as file:
        file.write(b"".join(head))
        file.write(bytes(-file.tell() % ALIGNMENT))
        for array in arrays.values():
            file.write(np.ascontiguousarray(array).data)
