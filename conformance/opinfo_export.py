"""Exports the samples of PyTorch's OpInfo entries, many to a program, with what PyTorch computes.

    python -m conformance.opinfo_export FOLDER [--types=float32,int64] [ENTRY...]

FOLDER gets `entries.json`, which names all entries, and a folder `ENTRY.TYPE` for each given one
that it lacks. That holds `programs.json` and, for program N, `N.pt2` with its inputs and
expected results.
"""

import argparse
import functools
import gc
import json
import logging
import re
import shutil
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch.testing._internal import common_methods_invocations as invocations
from torch.utils import _pytree as pytree

SAMPLES_PER_PROGRAM = 64

SPARSE = r"sparse\..*|to_sparse"
RANDOM = (
    r"bernoulli|cauchy|exponential|geometric|log_normal|multinomial|normal.*|uniform"
    r"|rand(n|int)?(_like)?|(pca|svd)_lowrank"
)
FACTORISATIONS = (
    r"(linalg\.)?(cholesky.*|qr|svd(vals)?|eig.*|lu(_.*)?|ldl_.*|lstsq.*|pinv.*|matrix_rank.*|cond"
    r"|householder_product|geqrf|ormqr|polar_decomposition)|linalg\.polar|norm\.nuc"
)
LEFT_OUT = re.compile(f"{SPARSE}|{RANDOM}|{FACTORISATIONS}")


def to_plain(value: Any) -> Any:
    """Complex tensors cross the graph's border as pairs of real numbers."""
    is_complex = isinstance(value, torch.Tensor) and value.is_complex()
    return torch.view_as_real(value.resolve_conj()) if is_complex else value


@dataclass
class Sample:
    number: int
    function: Callable[..., Any]
    leaves: list[Any]
    structure: pytree.TreeSpec
    expected: list[Any]
    exact: list[Any]  # the same from float64 inputs, or else `expected` again

    def inputs(self) -> list[torch.Tensor]:
        return [
            to_plain(leaf.detach()).clone(memory_format=torch.contiguous_format)
            for leaf in self.leaves
            if isinstance(leaf, torch.Tensor)
        ]

    def call(self, inputs: Iterator[torch.Tensor]) -> list[Any]:
        def restore(leaf: Any) -> Any:
            if not isinstance(leaf, torch.Tensor):
                return leaf
            return torch.view_as_complex(next(inputs)) if leaf.is_complex() else next(inputs)

        leaves = [restore(leaf) for leaf in self.leaves]
        arguments, keywords = pytree.tree_unflatten(leaves, self.structure)
        results = pytree.tree_leaves(self.function(*arguments, **keywords))
        return [to_plain(result) for result in results if result is not None]


class Program(torch.nn.Module):
    """Calls each sample on inputs of its own, and notes those that cannot be traced."""

    def __init__(self, samples: list[Sample], untraceable: set[int]) -> None:
        super().__init__()
        self.work = functools.partial(self.call_all, samples, untraceable)

    @staticmethod
    def call_all(samples: list[Sample], untraceable: set[int], inputs: Any) -> list[Any]:
        results = []
        for sample, own in zip(samples, inputs, strict=True):
            try:
                results += sample.call(iter(own))
            except Exception:
                untraceable.add(sample.number)
        return results

    def forward(self, inputs: list[list[torch.Tensor]]) -> Any:
        return self.work(inputs)


def to_array(value: Any) -> Any:
    if not isinstance(value, torch.Tensor):
        return np.array(value)
    if value.dtype == torch.bfloat16:
        return to_array(value.view(torch.int16)).view("V2")
    return np.array(value.detach().resolve_neg().numpy(), order="C")


def exact_results(sample: Sample) -> list[Any]:
    wide = [x.double() if x.dtype == torch.float32 else x for x in sample.inputs()]
    try:
        results = [to_array(result) for result in sample.call(iter(wide))]
    except Exception:
        return sample.expected
    return results if len(results) == len(sample.expected) else sample.expected


def samples_of(entry: Any, dtype: torch.dtype) -> Iterator[Sample]:
    """Leaves out those that draw random numbers, or that PyTorch refuses on dense inputs."""
    torch.manual_seed(0)
    for number, given in enumerate(list(entry.sample_inputs("cpu", dtype))):
        leaves, structure = pytree.tree_flatten(((given.input, *given.args), given.kwargs))
        sample = Sample(number, entry.op, leaves, structure, [], [])
        generator = torch.get_rng_state()
        try:
            sample.expected = [to_array(result) for result in sample.call(iter(sample.inputs()))]
        except Exception:
            continue
        if sample.expected and torch.equal(generator, torch.get_rng_state()):
            sample.exact = exact_results(sample)
            yield sample


def save_arrays(path: Path, arrays: list[Any]) -> None:
    with path.open("wb") as file:
        for array in arrays:
            np.save(file, array)


def export_samples(samples: list[Sample], folder: Path, programs: list[Any]) -> None:
    """Writes one program, or several if the exporter fails on the whole, and lists them."""
    if not samples:
        return
    stem = folder / str(len(programs))
    untraceable: set[int] = set()
    inputs = [sample.inputs() for sample in samples]
    try:
        program = torch.export.export(Program(samples, untraceable), (inputs,))
        if not untraceable:
            program.example_inputs = None
            torch.export.save(program, f"{stem}.pt2")
    except Exception:
        if not untraceable:
            if len(samples) > 1:
                export_samples(samples[: len(samples) // 2], folder, programs)
                export_samples(samples[len(samples) // 2 :], folder, programs)
            return
    if untraceable:
        export_samples([s for s in samples if s.number not in untraceable], folder, programs)
        return
    save_arrays(Path(f"{stem}.inputs.npy"), [to_array(x) for s in samples for x in s.inputs()])
    save_arrays(Path(f"{stem}.expected.npy"), [x for s in samples for x in s.expected])
    save_arrays(Path(f"{stem}.exact.npy"), [x for s in samples for x in s.exact])
    programs.append([[sample.number, len(sample.expected)] for sample in samples])


def export_entry(entry: Any, dtype: torch.dtype, folder: Path) -> None:
    partial = folder.with_name(f"{folder.name}.partial")
    shutil.rmtree(partial, ignore_errors=True)
    partial.mkdir(parents=True)
    samples = list(samples_of(entry, dtype)) if dtype in entry.supported_dtypes("cpu") else []
    programs: list[Any] = []
    for first in range(0, len(samples), SAMPLES_PER_PROGRAM):
        export_samples(samples[first : first + SAMPLES_PER_PROGRAM], partial, programs)
    (partial / "programs.json").write_text(json.dumps({"samples": len(samples), "all": programs}))
    partial.rename(folder)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--types", default="float32,int64")
    parser.add_argument("entries", nargs="*")
    options = parser.parse_intermixed_args()

    warnings.simplefilter("ignore")
    logging.disable(logging.CRITICAL)
    torch.set_num_threads(1)
    torch.fx.config.do_not_emit_stack_traces = True
    # The wrapper would hide which samples draw random numbers.
    vars(invocations)["wrapper_set_seed"] = lambda op, *args, **kwargs: op(*args, **kwargs)
    gc.freeze()
    gc.set_threshold(50_000)

    entries = {e.full_name: e for e in invocations.op_db if not LEFT_OUT.fullmatch(e.full_name)}
    options.folder.mkdir(parents=True, exist_ok=True)
    (options.folder / "entries.json").write_text(json.dumps(sorted(entries)))
    for type_name in options.types.split(","):
        for name in options.entries:
            folder = options.folder / f"{name}.{type_name}"
            if name in entries and not folder.exists():
                export_entry(entries[name], getattr(torch, type_name), folder)


if __name__ == "__main__":
    main()
