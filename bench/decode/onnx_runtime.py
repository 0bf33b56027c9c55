"""ONNX Runtime, on a graph of the fused operators that its own model builder uses for decoders.

GroupQueryAttention updates its cache in place, which a model as PyTorch exports it would copy.
"""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
from onnx import TensorProto, helper, numpy_helper

from bench import cases
from bench.decode import model
from bench.decode.engine import Engine, Stepper

KEY, VERSION = "onnxruntime", onnxruntime.__version__
CACHES = [f"{part}{layer}" for layer in range(model.LAYERS) for part in ("key", "value")]
CACHE_SHAPE = (1, model.HEADS, model.POSITIONS, model.WIDTH // model.HEADS)


def quantised(matrix: cases.Array, bits: int) -> tuple[cases.Array, cases.Array]:
    """The bytes and the scales of MatMulNBits."""
    steps, scales = model.plainly_rounded(matrix.T, bits)
    codes = (steps + (1 << (bits - 1))).astype(np.uint8)
    return codes if bits == 8 else codes[..., ::2] | codes[..., 1::2] << 4, scales[..., 0]


class Graph:
    def __init__(self, bits: int | None) -> None:
        self.bits, self.weights = bits, model.weights()
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[TensorProto] = []

    def op(self, name: str, *operands: Any, more: tuple[str, ...] = (), **attributes: Any) -> str:
        """An operand is a name or an array. Gives the first result, and `more` names the others."""
        domain, _, name = name.rpartition(".")
        result, names = f"v{len(self.nodes)}", []
        for number, operand in enumerate(operands):
            names.append(operand if isinstance(operand, str) else f"{result}_{number}")
            if not isinstance(operand, str):
                self.constants.append(numpy_helper.from_array(operand.copy(), names[-1]))
        node = helper.make_node(name, names, [result, *more], domain=domain, **attributes)
        self.nodes.append(node)
        return result

    def product(self, x: str, matrix: cases.Array, *bias: cases.Array) -> str:
        if not self.bits:
            y = self.op("MatMul", x, matrix)
            return self.op("Add", y, *bias) if bias else y
        (depth, columns), absent = matrix.shape, ["", ""] * len(bias)
        operands = [x, *quantised(matrix, self.bits), *absent, *bias]
        sizes: dict[str, Any] = {
            "K": depth,
            "N": columns,
            "bits": self.bits,
            "block_size": model.BLOCK,
        }
        return self.op("com.microsoft.MatMulNBits", *operands, accuracy_level=4, **sizes)

    def layer(self, name: str) -> tuple[cases.Array, cases.Array]:
        return self.weights[f"{name}.weight"], self.weights[f"{name}.bias"]

    def norm(self, x: str, skip: str, name: str) -> tuple[str, str]:
        """The norm of the sum, and the sum."""
        operands, total = (x, skip, *self.layer(name)), f"{name}.sum"
        kind = "com.microsoft.SkipLayerNormalization"
        return self.op(kind, *operands, more=("", "", total), epsilon=1e-5), total

    def block(self, x: str, skip: str, number: int) -> tuple[str, str]:
        name, caches = f"h.{number}", CACHES[2 * number : 2 * number + 2]
        x, skip = self.norm(x, skip, f"{name}.ln_1")
        x = self.product(x, *self.layer(f"{name}.attn.c_attn"))
        x = self.op(
            "com.microsoft.GroupQueryAttention",
            *(x, "", "", *caches, "last", "total"),
            more=tuple(f"new_{cache}" for cache in caches),
            num_heads=model.HEADS,
            kv_num_heads=model.HEADS,
        )
        x = self.product(x, *self.layer(f"{name}.attn.c_proj"))
        x, skip = self.norm(x, skip, f"{name}.ln_2")
        matrix, bias = self.layer(f"{name}.mlp.c_fc")
        x = self.op("com.microsoft.FastGelu", self.product(x, matrix), bias)
        return self.product(x, *self.layer(f"{name}.mlp.c_proj")), skip


def write(bits: int | None, path: Path) -> None:
    graph = Graph(bits)
    table = graph.weights["wte.weight"]
    x = graph.op("Gather", table, "ids")
    skip = graph.op("Gather", graph.weights["wpe.weight"], "positions")
    for number in range(model.LAYERS):
        x, skip = graph.block(x, skip, number)
    x = graph.op("Gather", graph.norm(x, skip, "ln_f")[0], np.array([-1]), axis=1)
    scores, port = graph.product(x, table.T), helper.make_tensor_value_info
    inputs = [port(name, TensorProto.INT64, [1, "n"]) for name in ("ids", "positions")]
    inputs += [port("last", TensorProto.INT32, [1]), port("total", TensorProto.INT32, [])]
    inputs += [port(name, TensorProto.FLOAT, CACHE_SHAPE) for name in CACHES]
    outputs = [port(n, TensorProto.FLOAT, None) for n in (scores, *(f"new_{c}" for c in CACHES))]
    body = helper.make_graph(graph.nodes, "gpt2", inputs, outputs, graph.constants)
    opsets = [helper.make_opsetid("", 21), helper.make_opsetid("com.microsoft", 1)]
    onnx.save(helper.make_model(body, opset_imports=opsets, ir_version=10), path)


class OnnxRuntime(Stepper):
    def __init__(self, width: str, threads: int) -> None:
        bits = {"int8": 8, "int4": 4}.get(width)
        path = model.kept(f"fused-{width}.onnx", partial(write, bits))
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        options.add_session_config_entry("session.intra_op.allow_spinning", "1")
        self.session = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
        self.key, self.weight_bytes = KEY, path.stat().st_size
        self.setting = "MatMulNBits at accuracy level 4" if bits else ""
        self.length, self.positions = 0, np.arange(model.POSITIONS)[None]
        self.last, self.total = np.zeros(1, np.int32), np.zeros((), np.int32)
        self.result = np.zeros((1, 1, model.expected_scores().shape[-1]), np.float32)
        self.caches = [np.zeros(CACHE_SHAPE, np.float32) for _ in CACHES]
        self.binding = self.session.io_binding()
        inputs = zip(["last", "total", *CACHES], [self.last, self.total, *self.caches], strict=True)
        for name, array in inputs:
            self.binding.bind_input(name, "cpu", 0, array.dtype, array.shape, array.ctypes.data)
        for port, array in zip(
            self.session.get_outputs(), [self.result, *self.caches], strict=True
        ):
            self.binding.bind_output(
                port.name, "cpu", 0, array.dtype, array.shape, array.ctypes.data
            )

    def reset(self) -> None:
        self.length = 0

    def step(self, tokens: cases.Array) -> cases.Array:
        start, self.length = self.length, self.length + tokens.shape[1]
        self.last[...], self.total[...] = self.length - 1, self.length
        self.binding.bind_cpu_input("ids", tokens)
        self.binding.bind_cpu_input("positions", self.positions[:, start : self.length])
        self.session.run_with_iobinding(self.binding)
        return self.result


def engines(width: str, threads: int) -> list[Engine]:
    return [OnnxRuntime(width, threads)]
