"""Small ONNX models for the tests of the command."""

import numpy as np
from onnx import TensorProto, helper, numpy_helper

WEIGHT = np.arange(12, dtype=np.float32).reshape(3, 4) / 8 - 0.5


def value(name, shape, element=TensorProto.FLOAT):
    return helper.make_tensor_value_info(name, element, shape)


def model_of(nodes, inputs, outputs, **weights):
    initializers = [numpy_helper.from_array(array, name) for name, array in weights.items()]
    graph = helper.make_graph(nodes, "model", inputs, outputs, initializers)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=9)


def dense_model():
    """product = x @ WEIGHT and total = product + bias, with a dynamic batch."""
    return model_of(
        [
            helper.make_node("MatMul", ["x", "weight"], ["product"], name="project"),
            helper.make_node("Add", ["product", "bias"], ["total"], name="shift"),
        ],
        [value("x", ["batch", 3]), value("bias", [4])],
        [value("total", ["batch", 4]), value("product", ["batch", 4])],
        weight=WEIGHT,
    )


def identity_model(element, shape):
    node = helper.make_node("Identity", ["x"], ["y"])
    return model_of([node], [value("x", shape, element)], [value("y", shape, element)])


def lookup_model():
    """rows = WEIGHT[index]"""
    return model_of(
        [helper.make_node("Gather", ["weight", "index"], ["rows"], name="lookup")],
        [value("index", ["count"], TensorProto.INT64)],
        [value("rows", ["count", 4])],
        weight=WEIGHT,
    )


def write(path, model):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(model.SerializeToString())
    return path
