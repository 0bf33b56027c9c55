"""Small ONNX models for the tests of the Python package."""

import onnx
import onnx.parser


def parsed(text, opset=21):
    return onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["": {opset}]>\n{text}')


def affine():
    return parsed("""
        affine (float[batch,3] x, float[3] bias) => (float[batch,3] y, float[batch] top)
        <float[3] scale = {2, 3, 4}, int64[1] axes = {1}> {
          scaled = Mul(x, scale)
          y = Add(scaled, bias)
          top = ReduceMax<keepdims = 0>(y, axes)
        }""")


def identity(element="float", shape="n"):
    return parsed(f"same ({element}[{shape}] x) => ({element}[{shape}] y) {{ y = Identity(x) }}")
