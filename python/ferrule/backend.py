"""ONNX's backend interface. Use this module wherever you would `onnxruntime.backend`."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from onnx.backend import base

import ferrule

__all__ = [
    "Backend",
    "PreparedModel",
    "is_compatible",
    "prepare",
    "run",
    "run_model",
    "run_node",
    "supports_device",
]


class PreparedModel(base.BackendRep):
    def __init__(self, module: ferrule.Module, output_names: Sequence[str]) -> None:
        self.module = module
        self._is_single = len(output_names) == 1
        self._outputs = base.namedtupledict("Outputs", output_names)

    def run(self, inputs: Any, **kwargs: Any) -> tuple[Any, ...]:
        """Takes a list, a dictionary by name or one tensor. The outputs go by position or name."""
        if isinstance(inputs, Mapping):
            results = self.module(**inputs)
        else:
            results = self.module(*(inputs if isinstance(inputs, list | tuple) else [inputs]))
        return self._outputs(*([results] if self._is_single else results))


class Backend(base.Backend):
    """Keyword arguments are those of `ferrule.compile`, and others are ignored."""

    @classmethod
    def supports_device(cls, device: str) -> bool:
        return device.partition(":")[0] == "CPU"

    @classmethod
    def is_compatible(cls, model: onnx.ModelProto, device: str = "CPU", **kwargs: Any) -> bool:
        try:
            cls.prepare(model, device, **kwargs)
        except ferrule.UnsupportedError:
            return False
        return True

    @classmethod
    def prepare(cls, model: onnx.ModelProto, device: str = "CPU", **kwargs: Any) -> PreparedModel:
        if not cls.supports_device(device):
            raise ferrule.UnsupportedError(f"the only device is CPU, not {device}")
        # ONNX's test runner passes its tolerances here too.
        known = ("target", "precision", "quantize", "sizes", "shapes", "threads", "cache")
        options = {name: kwargs[name] for name in known if name in kwargs}
        names = [output.name for output in model.graph.output]
        return PreparedModel(ferrule.compile(model, **options), names)

    @classmethod
    def run_node(
        cls,
        node: onnx.NodeProto,
        inputs: Any,
        device: str = "CPU",
        outputs_info: Sequence[tuple[np.dtype, tuple[int, ...]]] | None = None,
        **kwargs: Any,
    ) -> tuple[Any, ...]:
        """Runs one node, in the newest opset unless there is an `opset_version`."""
        if not isinstance(inputs, Mapping):
            inputs = dict(zip(filter(None, node.input), inputs, strict=True))
        arrays = {name: np.asarray(value) for name, value in inputs.items()}
        declared = [
            onnx.helper.make_tensor_value_info(
                name, onnx.helper.np_dtype_to_tensor_dtype(array.dtype), array.shape
            )
            for name, array in arrays.items()
        ]
        outputs = [onnx.helper.make_empty_tensor_value_info(name) for name in node.output if name]
        newest = 1 if node.domain else onnx.defs.onnx_opset_version()
        model = onnx.helper.make_model(
            onnx.helper.make_graph([node], node.op_type, declared, outputs),
            opset_imports=[
                onnx.helper.make_opsetid(node.domain, kwargs.get("opset_version", newest))
            ],
        )
        return cls.prepare(model, device, **kwargs).run(arrays)


is_compatible = Backend.is_compatible
prepare = Backend.prepare
run = run_model = Backend.run_model
run_node = Backend.run_node
supports_device = Backend.supports_device
