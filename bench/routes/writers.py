"""One function for each route, which writes a model with the real tool at its defaults."""

import sys
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import Any

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel

from bench.export import write_onnx, write_onnx_by_tracing
from bench.models import Inputs, Model
from tools.command import output_of


class Source:
    """A model with its seeded weights and inputs. Each part is made when first needed."""

    def __init__(self, model: Model) -> None:
        self.model = model

    @cached_property
    def seeded(self) -> tuple[torch.nn.Module, list[Inputs]]:
        return self.model.build_seeded(), self.model.make_runs()

    @property
    def module(self) -> torch.nn.Module:
        return self.seeded[0]

    @property
    def runs(self) -> list[Inputs]:
        return self.seeded[1]

    @cached_property
    def program(self) -> torch.export.ExportedProgram:
        if not self.model.dynamic_axes:
            return torch.export.export(self.module, self.runs[0])
        # Tracing takes an axis of size 1 for a constant, so trace at twice the batch.
        example = tuple(torch.cat([tensor, tensor]) for tensor in self.runs[0])
        axes = dict.fromkeys(range(len(self.model.dynamic_axes)), torch.export.Dim.DYNAMIC)
        # Traced with the fused attention's strides, the program could not be decomposed.
        with sdpa_kernel(SDPBackend.MATH):
            shapes = (tuple(axes for _ in example),)
            return torch.export.export(self.module, example, dynamic_shapes=shapes)


def write_dynamo_onnx(source: Source, path: Path) -> None:
    model = source.model
    write_onnx(source.module, source.runs[0], path, model.input_names, model.dynamic_axes)


def write_legacy_onnx(source: Source, path: Path) -> None:
    model = source.model
    write_onnx_by_tracing(
        source.module, source.runs[0], path, model.input_names, model.dynamic_axes
    )


def write_pt2(source: Source, path: Path) -> None:
    torch.export.save(source.program, path)


def write_decomposed_pt2(source: Source, path: Path) -> None:
    torch.export.save(source.program.run_decompositions(), path)


def write_with_torch_mlir(source: Source, path: Path, output_type: str) -> None:
    from torch_mlir import fx

    module: Any = fx.export_and_import(
        source.program,
        output_type=output_type,
        import_symbolic_shape_expressions=bool(source.model.dynamic_axes),
    )
    with path.open("wb") as file:
        module.operation.print(file=file, binary=True)


def write_with_turbine(source: Source, path: Path) -> None:
    from iree.turbine import aot

    # Turbine decomposes a module in this way, but takes a program as it is.
    program = source.program.run_decompositions(aot.current_aot_decompositions())
    aot.export(program).save_mlir(path)


def convert_onnx_to_mlir(onnx_file: Path, path: Path) -> None:
    """Runs `iree-import-onnx`."""
    output_of([sys.executable, "-m", "iree.compiler.tools.import_onnx", onnx_file, "-o", path])


WRITERS: dict[str, Callable[[Source, Path], None]] = {
    "onnx": write_dynamo_onnx,
    "onnx_legacy": write_legacy_onnx,
    "pt2": write_pt2,
    "pt2_decomposed": write_decomposed_pt2,
    "torch_mlir": lambda source, path: write_with_torch_mlir(source, path, "raw"),
    "turbine": write_with_turbine,
    "linalg": lambda source, path: write_with_torch_mlir(source, path, "linalg-on-tensors"),
}
