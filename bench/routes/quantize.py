"""Makes the suite's quantised models from its float ones."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper
from onnxruntime import quantization

from bench.export import export_quantized
from bench.routes import int8


def round_scales_to_powers_of_two(path: Path) -> None:
    """Rounds each scale of a symmetric QDQ model up, and requantises its weights to match."""
    model = onnx.load(path)
    tensors = {tensor.name: tensor for tensor in model.graph.initializer}
    old = {name: numpy_helper.to_array(tensor) for name, tensor in tensors.items()}
    dequantizers = {n.output[0]: n for n in model.graph.node if n.op_type == "DequantizeLinear"}

    scales = {node.input[1] for node in dequantizers.values()}
    new = {name: np.exp2(np.ceil(np.log2(old[name]))) for name in scales}
    for layer in model.graph.node:
        if layer.op_type in int8.LAYER_TYPES and len(layer.input) == 3:
            data, weight, bias = (dequantizers[name].input[1] for name in layer.input)
            new[bias] = (new[data] * new[weight]).reshape(old[bias].shape)
    for node in dequantizers.values():
        values, scale = node.input[:2]
        if values in old:
            new[values] = np.rint(old[values] * (old[scale].astype(np.float64) / new[scale]))

    for name, array in new.items():
        tensors[name].CopyFrom(numpy_helper.from_array(np.asarray(array, old[name].dtype), name))
    onnx.save(model, path)


def export_power_of_two(float_folder: Path, folder: Path) -> None:
    """Symmetric s8 activations and weights, with scales that are powers of two."""
    export_quantized(
        float_folder,
        folder,
        activation_type=quantization.QuantType.QInt8,
        extra_options={"ActivationSymmetric": True},
        adjust=round_scales_to_powers_of_two,
    )


QUANTIZERS: dict[str, Callable[[Path, Path], None]] = {
    "resnet50_int8": export_quantized,
    "raft_int8": export_quantized,
    "raft_int8_pow2": export_power_of_two,
}
