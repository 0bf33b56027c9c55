"""Builds an ONNX model node by node, and compiles, measures and checks it."""

import subprocess
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import helper, numpy_helper

from tools.command import FERRULE, CommandError, ferrule

Array = NDArray[Any]


@dataclass
class Case:
    """A model in a folder, with one call's inputs and what NumPy makes of them."""

    folder: Path
    nodes: list[onnx.NodeProto] = field(default_factory=list)
    weights: list[onnx.TensorProto] = field(default_factory=list)
    inputs: list[onnx.ValueInfoProto] = field(default_factory=list)
    outputs: list[onnx.ValueInfoProto] = field(default_factory=list)

    def input(self, value: Array, *, dynamic: bool = False) -> str:
        """With `dynamic`, the model takes any number of rows."""
        name = f"x{len(self.inputs)}"
        shape = ["n", *value.shape[1:]] if dynamic else value.shape
        dtype = helper.np_dtype_to_tensor_dtype(value.dtype)
        self.inputs.append(helper.make_tensor_value_info(name, dtype, shape))
        with (self.folder / "inputs.npy").open("ab") as file:
            np.save(file, value)
        return name

    def weight(self, value: Array) -> str:
        self.weights.append(numpy_helper.from_array(value, f"w{len(self.weights)}"))
        return self.weights[-1].name

    def external_weight(self, dtype: type, shape: tuple[int, ...]) -> tuple[str, Array]:
        """A weight in a file of its own, and that file mapped for the caller to fill."""
        name = f"w{len(self.weights)}"
        code = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
        tensor = onnx.TensorProto(name=name, data_type=code, dims=shape)
        tensor.data_location = onnx.TensorProto.EXTERNAL
        tensor.external_data.add(key="location", value=name)
        self.weights.append(tensor)
        return name, np.memmap(self.folder / name, dtype, "w+", shape=shape)

    def node(self, op: str, *inputs: str, **attributes: Any) -> str:
        name = f"v{len(self.nodes)}"
        self.nodes.append(helper.make_node(op, inputs, [name], **attributes))
        return name

    def output(self, name: str, expected: Array) -> None:
        self.outputs.append(helper.make_empty_tensor_value_info(name))
        with (self.folder / "expected.npy").open("ab") as file:
            np.save(file, expected)

    def compile(self) -> tuple[float, int]:
        """Gives the processor's seconds and the peak of resident bytes."""
        graph = helper.make_graph(self.nodes, "scale", self.inputs, self.outputs, self.weights)
        model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 21)])
        (self.folder / "model.onnx").write_bytes(model.SerializeToString())
        # A child's peak starts from its parent's, so a small process stands between.
        words = ["time", "-f", "%U %S %M", FERRULE, "compile", "model.onnx", "-o", "model.frl"]
        process = subprocess.run(
            list(map(str, words)), cwd=self.folder, capture_output=True, text=True
        )
        *messages, figures = process.stderr.splitlines()
        if process.returncode or messages:
            raise CommandError(f"error: status {process.returncode}\n{process.stderr}")
        user, system, kilobytes = figures.split()
        return float(user) + float(system), int(kilobytes) << 10

    def check(self) -> None:
        """Runs the compiled module, and fails unless its results are NumPy's."""
        ferrule(
            "run",
            self.folder / "model.frl",
            f"--input=*{self.folder}/inputs.npy",
            f"--expected_output=*{self.folder}/expected.npy",
            "--atol=1e-3",
            "--rtol=1e-3",
        )
