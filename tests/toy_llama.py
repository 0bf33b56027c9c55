"""Scores IREE's toy Llama. As a program under mpirun, it is one rank of the sharded one."""

import os
import sys
from pathlib import Path

import numpy as np

import ferrule

IDS = [0, 208, 214, 29, 19, 86, 176, 120, 120, 80, 120, 208, 37, 157, 191, 137]
PAGE, PAGE_TOKENS = 5, 32
# How many ids go through prefill, the cross entropy in IREE's test suite, and its tolerance.
FIGURES = [(16, 0.589, 0.1), (0, 0.582, 0.01), (8, 0.589, 0.1)]


def empty_caches(count):
    return [np.zeros((128, 24576 // count), np.float16) for _ in range(count)]


def cross_entropy(llama, prefilled, caches):
    prefill, decode = llama.functions["prefill_bs1"], llama.functions["decode_bs1"]
    pages, rows = np.int64([[PAGE]]), []
    if prefilled:
        ids = np.int64([IDS[:prefilled] + [0] * (PAGE_TOKENS - prefilled)])
        rows += list(prefill(ids, [prefilled], pages, *caches)[0, :prefilled])
    for at in range(prefilled, len(IDS)):
        rows.append(decode([[IDS[at]]], [at + 1], [at], pages, *caches)[0, 0])
    logits = np.float64(rows[:-1])
    losses = np.logaddexp.reduce(logits, axis=1) - logits[range(len(logits)), IDS[1:]]
    return losses.mean()


def check_sharded(test_data, ranks, **options):
    """It must write only the caches of these ranks."""
    model = test_data / "corpus/toy_llama/toy_llama_tp2.mlir"
    endings = [".irpa", ".rank0.irpa", ".rank1.irpa"]
    files = [f"model={model.with_suffix(ending)}" for ending in endings]
    llama = ferrule.compile(model, parameters=files, **options)
    for prefilled, entropy, tolerance in FIGURES:
        caches = empty_caches(2)
        assert abs(cross_entropy(llama, prefilled, caches) / entropy - 1) <= tolerance
        assert [rank for rank, cache in enumerate(caches) if cache.any()] == ranks


if __name__ == "__main__":
    own = int(os.environ["OMPI_COMM_WORLD_RANK"])
    check_sharded(Path(sys.argv[1]), [own], rank="mpi")
    sys.stdout.write(f"rank {own} agrees\n")
