"""Pretrained GPT-2, a text for it, and what PyTorch makes of that. Each file is made once."""

from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from bench import cases

NAME = "openai-community/gpt2"
LAYERS, HEADS, WIDTH, POSITIONS = 12, 12, 768, 1024
TEXT = Path("/usr/share/common-licenses/GFDL-1.3")
BLOCK = 32  # weights that share a scale
PROMPT = 512  # tokens
FEW_TOKENS = 8  # that are checked one at a time


def kept(name: str, make: Callable[[Path], object]) -> Path:
    """The file of that name, which `make` writes if it is not there yet."""
    path = cases.models_folder() / "gpt2_decode" / name
    if not path.exists():
        print(f"Making {name}", flush=True)
        staged = path.with_name(f"partial-{name}")
        staged.parent.mkdir(parents=True, exist_ok=True)
        make(staged)
        staged.replace(path)
    return path


def published(name: str) -> Path:
    from huggingface_hub import hf_hub_download

    return Path(hf_hub_download(NAME, name))


def weights() -> dict[str, cases.Array]:
    """By their published names. A layer's matrices are [inputs, outputs]."""
    from safetensors.numpy import load_file

    return load_file(published("model.safetensors"))


@cache
def tokenizer() -> Any:
    from tokenizers import Tokenizer

    return Tokenizer.from_file(str(published("tokenizer.json")))


def text() -> str:
    if not TEXT.exists():
        raise SystemExit(f"error: {TEXT} does not exist: it comes with Debian's base-files")
    return " ".join(TEXT.read_text().split())


def tokens() -> cases.Array:
    path = kept("tokens.npy", lambda path: np.save(path, tokenizer().encode(text()).ids))
    found: cases.Array = np.load(path)
    return found


@cache
def in_pytorch() -> Any:
    from examples import causal_export

    return causal_export.load(NAME).eval()


def plainly_rounded(matrix: cases.Array, bits: int) -> tuple[cases.Array, cases.Array]:
    """Signed codes and scales for blocks of each row, as ggml and ONNX Runtime round by default."""
    blocks, half = matrix.reshape(len(matrix), -1, BLOCK), 1 << (bits - 1)
    extremes = np.take_along_axis(blocks, np.abs(blocks).argmax(-1, keepdims=True), -1)
    scales = np.where(extremes == 0, 1, extremes / -half).astype(np.float32)
    return np.clip(np.round(blocks / scales), -half, half - 1), scales


def expected_scores() -> cases.Array:
    """Of the token after the first FEW_TOKENS, and of the one after the prompt.

    They come twice: with the published weights, and with the output layer rounded to 4 bits.
    """

    def make(path: Path) -> None:
        import torch

        with torch.no_grad():
            states = in_pytorch().transformer(torch.tensor(tokens()[None, :PROMPT]))[0]
        table = weights()["wte.weight"]
        rounded = np.multiply(*plainly_rounded(table, 4)).reshape(table.shape)
        last = states[0, [FEW_TOKENS - 1, PROMPT - 1]].numpy()
        np.save(path, [last @ table.T, last @ rounded.T])

    found: cases.Array = np.load(kept("expected.npy", make))
    return found


def step_file() -> Path:
    """One step over a cache, for any number of new tokens."""

    def make(path: Path) -> None:
        import torch

        from examples import causal_export

        torch.export.save(causal_export.export(in_pytorch()), path)

    return kept("step.pt2", make)
