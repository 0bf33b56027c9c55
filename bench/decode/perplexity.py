"""What each way of quantising costs pretrained GPT-2, measured as llama-perplexity does it."""

import argparse
import math
from pathlib import Path

import numpy as np

from bench import tables
from bench.decode import llama_cpp, model, ours
from bench.report import write_part
from tools import command

BEGIN = "<!-- `make perplexity BENCH_ARGS=--publish` writes what follows. -->"
CHUNKS, SCORED = 8, model.PROMPT // 2  # the first half of each chunk is only context
FLAGS = (
    "",
    "--quantize=int8",
    "--precision=int8",
    "--quantize=int4",
    "--quantize=int4 --precision=int8",
)


def export(path: Path) -> None:
    import torch

    class Scores(torch.nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.model = model.in_pytorch()

        def forward(self, ids: torch.Tensor) -> torch.Tensor:
            scores: torch.Tensor = self.model(ids, use_cache=False, logits_to_keep=SCORED).logits
            return scores[0, :-1].log_softmax(-1).gather(1, ids[0, 1 - SCORED :, None])

    with torch.no_grad():
        ids = torch.zeros(1, model.PROMPT, dtype=torch.int64)
        torch.export.save(torch.export.export(Scores(), (ids,)), path)


def measure(flags: str) -> tuple[int, float]:
    """The bytes of the weights, and the perplexity."""
    module, size = ours.compiled(model.kept("scores.pt2", export), flags.split(), threads=None)
    chunks = model.tokens()[: CHUNKS * model.PROMPT].reshape(CHUNKS, 1, -1)
    return size, math.exp(-np.mean([module(chunk) for chunk in chunks]))


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.decode.perplexity", description=__doc__)
    parser.add_argument("--alone", action="store_true", help="leave llama.cpp out")
    parser.add_argument("--publish", action="store_true", help="write the table into docs/")
    arguments = parser.parse_args()
    found = {f"`{flags}`" if flags else "no flag": measure(flags) for flags in FLAGS}
    for kind in [] if arguments.alone else ["Q8_0", "Q4_0", "pure Q4_0"]:
        size, name = llama_cpp.model_file(kind).stat().st_size, f"llama.cpp b{llama_cpp.BUILD}"
        found[f"{name}, {kind}"] = size, llama_cpp.perplexity(kind, CHUNKS)
    exact = found["no flag"][1]
    rows = [
        [name, f"{size / 1e6:.0f}", f"{value:.2f}", f"{value / exact - 1:+.1%}"]
        for name, (size, value) in found.items()
    ]
    table = tables.table("Perplexity", ["", "Weights, MB", "Perplexity", "Change"], rows)
    print(table)
    if arguments.publish:
        write_part(command.REPOSITORY / "docs" / "quantisation.md", BEGIN, table)


if __name__ == "__main__":
    main()
