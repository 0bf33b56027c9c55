"""Exports many chains as one program, and runs that in Ferrule and in the route's own runtime."""

import io
import multiprocessing
import os
import tempfile
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import onnxruntime
import torch

import ferrule
from conformance.random_programs.chains import Chain, Tensors


class Program(torch.nn.Module):
    """Unless it `mutates`, the chains get copies of its inputs."""

    def __init__(self, chains: Sequence[Chain], mutates: bool) -> None:
        super().__init__()
        self.chains, self.mutates = chains, mutates

    def forward(self, *inputs: torch.Tensor) -> tuple[torch.Tensor, ...]:
        given = iter(inputs if self.mutates else [x.clone() for x in inputs])
        results: Tensors = []
        for chain in self.chains:
            try:
                results += chain([next(given) for _ in chain.runs[0]])
            except Exception as error:
                raise UntraceableError(chain) from error
        return tuple(results)


class UntraceableError(Exception):
    def __init__(self, chain: Chain) -> None:
        self.chain = chain


def copies(inputs: Sequence[torch.Tensor]) -> Tensors:
    return [x.clone() for x in inputs]


def fits(program: torch.export.ExportedProgram, names: Sequence[str], inputs: Tensors) -> bool:
    """Whether the exporter left these inputs' sizes free enough."""
    nodes = {node.name: node for node in program.graph.find_nodes(op="placeholder")}
    pairs = [
        (traced.node.expr if isinstance(traced, torch.SymInt) else traced, size)
        for name, x in zip(names, inputs, strict=True)
        for traced, size in zip(nodes[name].meta["val"].shape, x.shape, strict=True)
    ]
    sizes = {traced: size for traced, size in pairs if getattr(traced, "is_Symbol", False)}
    for symbol, size in sizes.items():
        limits = program.range_constraints.get(symbol)
        if limits and (size > limits.upper or size < limits.lower > 2):
            return False
    return all((t if isinstance(t, int) else t.subs(sizes)) == size for t, size in pairs)


def without_guards(program: torch.export.ExportedProgram) -> torch.export.ExportedProgram:
    """They rule out many sizes that the graph is right for, and one chain's would stop them all."""
    program._guards_code = []
    return program


class Route:
    """An archive of torch.export."""

    batch = 16  # chains in one program
    mutates = True

    def __init__(self, chains: Sequence[Chain]) -> None:
        self.chains = chains
        self.module = Program(chains, self.mutates).eval()
        self.example = [x for chain in chains for x in chain.runs[0]]
        self.axes = [chain.dynamic_axes(i) for chain in chains for i in range(len(chain.runs[0]))]
        self.content = self.write()

    @cached_property
    def program(self) -> torch.export.ExportedProgram:
        shapes = tuple(dict.fromkeys(axes, torch.export.Dim.AUTO) for axes in self.axes)
        example = tuple(copies(self.example))
        return without_guards(torch.export.export(self.module, example, dynamic_shapes=(shapes,)))

    def write(self) -> bytes:
        file = io.BytesIO()
        torch.export.save(self.program, file)
        return file.getvalue()

    def inputs_of_run(self, run: int) -> list[Tensors]:
        """For each chain. One that cannot take that run's sizes has its first again."""
        names = iter(map(str, self.program.graph_signature.user_inputs))
        chosen = []
        for chain in self.chains:
            inputs = chain.runs[run % len(chain.runs)]
            is_allowed = fits(self.program, [next(names) for _ in inputs], inputs)
            chosen.append(inputs if is_allowed else chain.runs[0])
        return chosen

    def call(self, module: ferrule.Module, inputs: Tensors) -> Sequence[torch.Tensor]:
        results: Sequence[torch.Tensor] = module(*inputs)
        return results

    def call_oracle(self, inputs: Tensors) -> Sequence[torch.Tensor]:
        return as_sequence(self.program.module()(*inputs))


class Decomposed(Route):
    def write(self) -> bytes:
        self.program = without_guards(self.program.run_decompositions())
        return super().write()


def as_sequence(results: Any) -> Sequence[torch.Tensor]:
    return [results] if isinstance(results, torch.Tensor) else list(results)


class TorchMlir(Route):
    batch = 4  # this exporter fails often
    mutates = False

    def write(self) -> bytes:
        from torch_mlir import fx

        self.program = self.program.run_decompositions({})
        return str(fx.export_and_import(self.program, output_type="raw")).encode()

    def call(self, module: ferrule.Module, inputs: Tensors) -> Sequence[torch.Tensor]:
        return as_sequence(module(*inputs))


class Onnx(Route):
    batch = 4  # likewise
    mutates = False

    @property
    def names(self) -> list[str]:
        return [f"input_{i}" for i in range(len(self.example))]

    def write(self) -> bytes:
        exported: Any = torch.onnx.export(self.program, input_names=self.names, verbose=False)
        content: bytes = exported.model_proto.SerializeToString()
        return content

    def call(self, module: ferrule.Module, inputs: Tensors) -> Sequence[torch.Tensor]:
        named = dict(zip(self.names, inputs, strict=True))
        results = module(*(named[port.name] for port in module.inputs))
        if isinstance(results, np.ndarray | torch.Tensor):
            results = [results]
        return [torch.as_tensor(x) for x in results]

    def call_oracle(self, inputs: Tensors) -> Sequence[torch.Tensor]:
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.log_severity_level, options.intra_op_num_threads = 4, 1
        session = onnxruntime.InferenceSession(self.content, options)
        named = dict(zip(self.names, inputs, strict=True))
        feed = {port.name: named[port.name].numpy() for port in session.get_inputs()}
        return [torch.as_tensor(x) for x in session.run(None, feed)]


class LegacyOnnx(Onnx):
    batch = 1  # this exporter starts quickly, and fails often

    def write(self) -> bytes:
        """In another process, since this exporter may crash, and prints whole graphs."""
        with tempfile.NamedTemporaryFile() as file:
            process = multiprocessing.get_context("fork").Process(
                target=self.save, args=[file.name]
            )
            process.start()
            process.join(timeout=60)
            process.kill()
            process.join()
            if process.exitcode:
                raise UntraceableError(self.chains[0])
            return file.read()

    def save(self, path: str) -> None:
        torch.set_num_threads(1)  # the threads of the parent are not here
        for descriptor in (1, 2):
            os.dup2(os.open(os.devnull, os.O_WRONLY), descriptor)
        torch.onnx.export(
            self.module,
            tuple(copies(self.example)),
            path,
            input_names=self.names,
            dynamic_axes=dict(zip(self.names, self.axes, strict=True)),
            opset_version=(13, 17, 18, 20)[self.chains[0].seed % 4],
            dynamo=False,
        )

    def inputs_of_run(self, run: int) -> list[Tensors]:
        return [chain.runs[run % len(chain.runs)] for chain in self.chains]


ROUTES: dict[str, type[Route]] = {
    "pt2": Route,
    "pt2_decomposed": Decomposed,
    "onnx": Onnx,
    "onnx_legacy": LegacyOnnx,
    "torch_mlir": TorchMlir,
}
