"""What a quantised model is judged by. The judge is ONNX Runtime with its optimisations off."""

import functools
import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from onnx import helper

from bench import cases

LAYER_TYPES = ("Conv", "ConvTranspose", "Gemm", "MatMul")
INPUT_NOISE = 1e-4
NOISE_DRAWS = 3


def plain_session(model: onnx.ModelProto) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(model.SerializeToString(), options)


def load_case(case: Path) -> tuple[onnx.ModelProto, dict[str, cases.Array]]:
    """The model of an ONNX case, and its first run's inputs by name."""
    model, run = onnx.load(case / cases.MODEL_FILE), cases.read_runs(case)[0]
    arguments = zip(model.graph.input, run.inputs, strict=True)
    return model, {argument.name: np.load(path) for argument, path in arguments}


@functools.cache
def noisy_results(case: Path) -> list[cases.Array]:
    """The model's one result, for each of a few draws of Gaussian noise on its inputs."""
    model, inputs = load_case(case)
    session, random = plain_session(model), np.random.default_rng(0)

    def disturb(array: cases.Array) -> cases.Array:
        noisy: cases.Array = array + INPUT_NOISE * random.standard_normal(array.shape, np.float32)
        return noisy

    return [
        session.run(None, {name: disturb(array) for name, array in inputs.items()})[0]
        for _ in range(NOISE_DRAWS)
    ]


def mean_noise(case: Path) -> float:
    """The mean error that input noise causes."""
    expected = np.load(cases.read_runs(case)[0].expected[0])
    return statistics.mean(float(np.abs(noisy - expected).mean()) for noisy in noisy_results(case))


def element_tolerance(folder: Path) -> float:
    """For `ferrule test`: twice the most that input noise moves a result, over its largest."""
    expected = [np.load(path) for path in cases.read_runs(folder)[0].expected]
    moved = max(cases.relative_error([noisy], expected) for noisy in noisy_results(folder))
    return max(cases.TOLERANCE, 2 * moved)


def error_over_noise(result: cases.Array, case: Path) -> float:
    """The mean error of `result`, as a multiple of the mean error that input noise causes."""
    expected = np.load(cases.read_runs(case)[0].expected[0])
    if result.shape != expected.shape or not np.isfinite(result).all():
        return math.inf
    error = float(np.abs(result - expected).mean())
    noise = mean_noise(case)
    return error / noise if noise else (math.inf if error else 0.0)


@dataclass(frozen=True)
class Layer:
    """A convolution or matmul between its DequantizeLinear nodes and its QuantizeLinear."""

    dequantizers: list[onnx.NodeProto]
    node: onnx.NodeProto
    quantizer: onnx.NodeProto


def find_layers(graph: onnx.GraphProto) -> list[Layer]:
    """Every convolution and matmul. One that is not quantised is a KeyError."""
    dequantizers = {n.output[0]: n for n in graph.node if n.op_type == "DequantizeLinear"}
    quantizers = {n.input[0]: n for n in graph.node if n.op_type == "QuantizeLinear"}
    return [
        Layer([dequantizers[name] for name in node.input], node, quantizers[node.output[0]])
        for node in graph.node
        if node.op_type in LAYER_TYPES
    ]


def count_run_time_layers(case: Path) -> int:
    """A layer whose operands are all constant is computed while compiling, and never launched."""
    graph = onnx.load(case / cases.MODEL_FILE).graph
    constants = {tensor.name for tensor in graph.initializer}
    return sum(
        any(node.input[0] not in constants for node in layer.dequantizers)
        for layer in find_layers(graph)
    )


def describe(name: str, array: cases.Array) -> onnx.ValueInfoProto:
    element_type = helper.np_dtype_to_tensor_dtype(array.dtype)
    return helper.make_tensor_value_info(name, element_type, array.shape)


def record_layers(
    model: onnx.ModelProto, layers: Sequence[Layer], inputs: dict[str, cases.Array]
) -> dict[str, cases.Array]:
    """Runs the whole model, and returns the integers that go into and come out of each layer."""
    names = {node.input[0] for layer in layers for node in layer.dequantizers}
    names |= {layer.quantizer.output[0] for layer in layers}
    wanted = sorted(names - {tensor.name for tensor in model.graph.initializer})
    exposed = onnx.ModelProto()
    exposed.CopyFrom(model)
    exposed.graph.output.extend(onnx.ValueInfoProto(name=name) for name in wanted)
    return dict(zip(wanted, plain_session(exposed).run(wanted, inputs), strict=True))


def copy_node(node: onnx.NodeProto, inputs: Sequence[str], output: str) -> onnx.NodeProto:
    copy = helper.make_node(node.op_type, inputs, [output])
    copy.attribute.extend(node.attribute)
    return copy


def write_layers_case(case: Path, folder: Path) -> None:
    """Writes a case whose model is the layers of `case` side by side, each with its own inputs.

    These are what the layer got in the whole model, so no rounding flip reaches another layer.
    """
    model, model_inputs = load_case(case)
    layers = find_layers(model.graph)
    recorded = record_layers(model, layers, model_inputs)
    nodes, inputs, outputs = [], {}, {}
    for index, layer in enumerate(layers):
        name = f"layer{index}"
        operands = [f"{name}_operand{position}" for position in range(len(layer.dequantizers))]
        for operand, dequantizer in zip(operands, layer.dequantizers, strict=True):
            integers, *parameters = dequantizer.input
            if integers in recorded:
                inputs[f"{operand}_integers"] = recorded[integers]
                integers = f"{operand}_integers"
            nodes.append(copy_node(dequantizer, [integers, *parameters], operand))
        nodes.append(copy_node(layer.node, operands, f"{name}_sum"))
        nodes.append(copy_node(layer.quantizer, [f"{name}_sum", *layer.quantizer.input[1:]], name))
        outputs[name] = recorded[layer.quantizer.output[0]]

    used = {name for node in nodes for name in node.input}
    graph = helper.make_graph(
        nodes,
        "layers",
        [describe(name, array) for name, array in inputs.items()],
        [describe(name, array) for name, array in outputs.items()],
        [tensor for tensor in model.graph.initializer if tensor.name in used],
    )
    apart = helper.make_model(graph, opset_imports=model.opset_import, ir_version=model.ir_version)
    onnx.save(apart, folder / cases.MODEL_FILE)
    cases.write_run(folder, 0, list(inputs.values()), list(outputs.values()))


def steps_apart(result: cases.Array, expected: cases.Array) -> float:
    """The largest difference between two tensors of integers."""
    if result.shape != expected.shape or result.itemsize != expected.itemsize:
        return math.inf
    return float(np.abs(result.view(expected.dtype).astype(np.int32) - expected).max())
