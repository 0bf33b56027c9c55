"""Compiles ONNX, PyTorch and MLIR models to native code, and runs them.

model = ferrule.compile("model.onnx")
y = model(x)
model.save("model.frl")  # for ferrule.load, which needs no compiler
"""

from ferrule import _runtime
from ferrule._compile import compile
from ferrule._devices import DeviceTensor, to_device
from ferrule._errors import (
    DeviceError,
    Diagnostic,
    Error,
    InvalidError,
    ModelWarning,
    OutOfMemoryError,
    UnsupportedError,
)
from ferrule._module import Function, Module, Port, load
from ferrule._session import InferenceSession, NodeArg, SessionOptions

__version__ = _runtime.version()

__all__ = [
    "DeviceError",
    "DeviceTensor",
    "Diagnostic",
    "Error",
    "Function",
    "InferenceSession",
    "InvalidError",
    "ModelWarning",
    "Module",
    "NodeArg",
    "OutOfMemoryError",
    "Port",
    "SessionOptions",
    "UnsupportedError",
    "compile",
    "load",
    "to_device",
]

# Tracebacks and pickles should name the public place, since the private files may move.
for _name in __all__:
    globals()[_name].__module__ = __name__
