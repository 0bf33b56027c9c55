"""Holds small ONNX graphs against ONNX Runtime. A row is a graph, and the sizes to run it at."""

import numpy as np
import onnxruntime
from onnx import helper
from onnx_cases import DEVICES, parse_model, run_cases

from conformance.onnx_folders import write_case

SIZES = ({"n": 1, "m": 1}, {"n": 3, "m": 7}, {"n": 8, "m": 2})
LARGER = ({"n": 5, "m": 6}, {"n": 8, "m": 13})
WITH_EMPTY = (*SIZES, {"n": 0, "m": 2})


def row(inputs, body, outputs="y", opset=21, sizes=SIZES, weights="", **given):
    """Inputs are random, but for those `given` as functions of the sizes."""
    return {
        "graph": f"main ({inputs}) => ({outputs}) <{weights}> {{ {body} }}".replace("<>", ""),
        "opset": opset,
        "sizes": sizes,
        "given": given,
    }


def make_input(declared, sizes, given, generator):
    tensor = declared.type.tensor_type
    dtype = helper.tensor_dtype_to_np_dtype(tensor.elem_type)
    if declared.name in given:
        return np.asarray(given[declared.name](**sizes), dtype)
    shape = [
        sizes[size.dim_param] if size.dim_param else size.dim_value for size in tensor.shape.dim
    ]
    if dtype.kind == "f":
        return np.asarray(generator.standard_normal(shape, "f"), dtype)
    return generator.integers(np.iinfo(dtype).min // 2, np.iinfo(dtype).max // 2, shape, dtype)


def write_row(folder, graph, opset, sizes, given):
    model = parse_model(graph, opset)
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level = 3
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    generator = np.random.default_rng(0)
    feeds = [
        {each.name: make_input(each, run, given, generator) for each in model.graph.input}
        for run in sizes
    ]
    write_case(folder, model, [(feed.values(), session.run(None, feed)) for feed in feeds])


def assert_matches(ferrule, folder, a_row):
    write_row(folder, **a_row)
    for device in DEVICES:
        failed, errors = run_cases(ferrule, device, [folder])
        assert not failed, f"on {device}: {errors}"
