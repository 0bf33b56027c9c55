"""Exports an architecture as a case folder for each route, with PyTorch's results as expected."""

import zlib
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from unittest import mock

import torch

from bench.cases import Array
from zoo.cases import ExportError, Oracle, Run, write_runs
from zoo.model import ROUTES, Flattened, Model, Sizes
from zoo.weights import seed_weights

LEGACY_OPSET = 17


def arrays(tensors: Sequence[torch.Tensor]) -> list[Array]:
    return [tensor.numpy() for tensor in tensors]


class Exporter:
    """One model with its seeded weights and runs, which its routes share."""

    def __init__(self, name: str, model: Model) -> None:
        torch.manual_seed(zlib.crc32(name.encode()))
        self.model = model
        self.module = Flattened(model.build(), model.call).eval().requires_grad_(False)
        self.example = self.draw(model.sizes[0])
        seed_weights(self.module, self.example)
        self.runs = [self.run(self.draw(sizes)) for sizes in model.sizes]
        self.runs[0].check_is_telling(self.run(self.example).expected)

    def draw(self, sizes: Sizes) -> tuple[torch.Tensor, ...]:
        return tuple(spec.make(sizes) for spec in self.model.inputs)

    def run(self, inputs: Sequence[torch.Tensor]) -> Run:
        return Run(arrays(inputs), arrays(self.module(*inputs)))

    @cached_property
    def program(self) -> torch.export.ExportedProgram:
        dynamic = torch.export.Dim.DYNAMIC
        shapes = tuple(dict.fromkeys(spec.dynamic_axes(), dynamic) for spec in self.model.inputs)
        return torch.export.export(self.module, self.example, dynamic_shapes=(shapes,))

    def write_legacy_onnx(self, path: Path) -> None:
        axes = {f"input_{i}": spec.dynamic_axes() for i, spec in enumerate(self.model.inputs)}
        # This exporter cannot write transformers' search for packed sequences. We have none.
        with mock.patch("transformers.masking_utils.find_packed_sequence_indices") as search:
            search.return_value = None
            torch.onnx.export(
                self.module,
                self.example,
                path,
                input_names=list(axes),
                dynamic_axes=axes,
                opset_version=LEGACY_OPSET,
                dynamo=False,
            )

    def check_onnx(self, path: Path) -> None:
        """Exporters have bugs too: an export counts only once ONNX Runtime agrees with PyTorch."""
        oracle = Oracle(path)
        for number, run in enumerate(self.runs):
            excess = max(run.excess(oracle(run.inputs)))
            if not excess <= 1:
                raise ExportError(f"ONNX Runtime is {excess:.1f} tolerances off in run {number}")

    def write(self, route: str, folder: Path) -> None:
        path = folder / ROUTES[route]
        if route == "pt2":
            torch.export.save(self.program, path)
        elif route == "onnx":
            torch.onnx.export(self.program, f=path, dynamo=True, verbose=False)
        else:
            self.write_legacy_onnx(path)
        if path.suffix == ".onnx":
            self.check_onnx(path)
        write_runs(folder, self.runs)
