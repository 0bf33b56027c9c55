"""Greedy decoding by PyTorch, and by the C runtime through tests/decode.c."""

import json
import subprocess
from pathlib import Path

import torch

from examples import causal_export

REPOSITORY = Path(__file__).resolve().parent.parent
COUNTED = ("malloc", "calloc", "realloc", "aligned_alloc", "mmap")


def build_decoder(build_folder, folder):
    """Returns a function of a module, a prompt and a count, which gives what decode.c prints."""
    program = folder / "decode"
    words = ["cc", "-O1", "-Iinclude", "tests/decode.c", build_folder / "libferrule_runtime.a"]
    words += [f"-Wl,--wrap={name}" for name in COUNTED]
    subprocess.run([*words, "-lm", "-pthread", "-o", program], cwd=REPOSITORY, check=True)

    def decode(module, prompt, count):
        words = [program, module, str(count), *map(str, prompt)]
        process = subprocess.run(words, capture_output=True, text=True, timeout=600)
        assert process.returncode == 0, process.stderr
        return json.loads(process.stdout)

    return decode


def save_both(model, folder, padded=False):
    program = causal_export.export(model, padded)
    torch.export.save(program, folder / "model.pt2")
    causal_export.save_onnx(program, folder / "model.onnx")


def greedy_tokens(model, prompt, count):
    ids = torch.tensor([prompt])
    options = {"max_new_tokens": count, "do_sample": False, "eos_token_id": None}
    tokens = model.generate(ids, attention_mask=torch.ones_like(ids), **options)
    return tokens[0, len(prompt) :].tolist()
