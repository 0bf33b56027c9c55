"""ONNX Runtime's `InferenceSession`, on Ferrule."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ferrule import _runtime
from ferrule._compile import compile
from ferrule._errors import InvalidError, UnsupportedError
from ferrule._module import Bytes, Module, Path, Port, load
from ferrule._structure import Tree, builder

_CPU = "CPUExecutionProvider"


@dataclass(frozen=True)
class NodeArg:
    """An input or an output, such as `NodeArg("x", "tensor(float)", ["batch", 3])`."""

    name: str
    type: str
    shape: list[int | str | None]


def _node_arg(port: Port) -> NodeArg:
    element = {"float32": "float", "float64": "double"}.get(port.dtype, port.dtype.replace("_", ""))
    shape = [None if size == "" else size for size in port.shape]
    return NodeArg(port.name, f"tensor({element})", shape)


def _output(tree: Tree, ports: Sequence[Port]) -> NodeArg:
    if "tensor" in tree:
        return _node_arg(ports[tree["tensor"]])
    if not tree["list"]:
        return NodeArg("", "seq", [])  # a module knows a sequence only by its items
    first = _output(tree["list"][0], ports)
    return NodeArg(first.name.removesuffix(".0"), f"seq({first.type})", [])


class SessionOptions:
    """The settings that mean something here. Any other attribute may be set, and is ignored."""

    def __init__(self) -> None:
        self.intra_op_num_threads = 0
        self.sizes: dict[str, int] = {}

    def add_free_dimension_override_by_name(self, name: str, size: int) -> None:
        self.sizes[name] = size


def _is_compiled(source: Path | Bytes) -> bool:
    if isinstance(source, Bytes):
        return _runtime.is_module(bytes(source[:8]))
    if not os.path.isfile(source) or not os.access(source, os.R_OK):  # noqa: PTH113
        return False  # the compiler says what is wrong
    with open(source, "rb") as file:  # noqa: PTH123
        return _runtime.is_module(file.read(8))


class InferenceSession:
    """Compiles a model, or loads a .frl file, and runs it as ONNX Runtime's class of this name."""

    def __init__(
        self,
        path_or_bytes: Path | Bytes,
        sess_options: Any = None,
        providers: Sequence[str | tuple[str, Any]] | None = None,
        provider_options: Any = None,
    ) -> None:
        names = [name if isinstance(name, str) else name[0] for name in providers or [_CPU]]
        if _CPU not in names:
            raise UnsupportedError(f"the only provider is {_CPU}, which is not among {names}")
        threads = getattr(sess_options, "intra_op_num_threads", None)
        self.module: Module = (
            load(path_or_bytes, threads=threads)
            if _is_compiled(path_or_bytes)
            else compile(path_or_bytes, sizes=getattr(sess_options, "sizes", None), threads=threads)
        )
        self._function = self.module.main
        self._inputs = [port.name for port in self.module.inputs]
        self._all = [builder(tree) for tree in self._function._structure.outputs]
        self._outputs = dict(zip([arg.name for arg in self.get_outputs()], self._all, strict=True))

    def get_inputs(self) -> list[NodeArg]:
        return [_node_arg(port) for port in self.module.inputs]

    def get_outputs(self) -> list[NodeArg]:
        return [_output(tree, self.module.outputs) for tree in self._function._structure.outputs]

    def get_providers(self) -> list[str]:
        return [_CPU]

    def run(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, Any],
        run_options: Any = None,
    ) -> list[Any]:
        """Gives the named outputs, or with None all of them. All are computed either way."""
        inputs = tuple([input_feed[name] for name in self._inputs if name in input_feed])
        if not len(inputs) == len(input_feed) == len(self._inputs):
            raise InvalidError(
                f"the inputs are {self._inputs}, but the feed has {list(input_feed)}"
            )
        try:
            wanted = [self._outputs[name] for name in output_names] if output_names else self._all
        except KeyError as name:
            raise InvalidError(
                f"no output is called {name}; they are {list(self._outputs)}"
            ) from None
        results = self._function._run(inputs)
        return [pick(results) for pick in wanted]
