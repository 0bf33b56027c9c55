"""`ferrule.compile`. The compiler, PyTorch and ONNX are each imported only once they are needed."""

import os
import sys
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

from ferrule import _runtime
from ferrule._devices import find_device
from ferrule._errors import UnsupportedError
from ferrule._module import Bytes, Module, Path
from ferrule._parameters import Parameters, sources_of

if TYPE_CHECKING:
    from mmap import mmap

    import onnx
    import torch

    Model: TypeAlias = (
        Path
        | Bytes
        | onnx.ModelProto
        | torch.nn.Module
        | torch.export.ExportedProgram
        | Mapping[str, torch.export.ExportedProgram]
    )


class Compiler:
    """Compiles with one choice of the options that `compile` describes."""

    def __init__(
        self,
        sizes: Mapping[str, int] | None = None,
        shapes: Mapping[str, Sequence[int]] | None = None,
        threads: int | None = None,
        cache: bool = True,
        device: Any = None,
        parameters: Parameters | None = None,
        prepared: Path | None = None,
        **flags: Path | Sequence[Path] | None,
    ) -> None:
        self.threads = threads
        self.device = device
        self.parameters = sources_of(parameters)
        self.prepared = prepared
        if prepared is not None and flags.get("weights") is None:
            flags["weights"] = "outside"
        if device is not None and flags.get("target") is None:
            flags["target"] = find_device(device).target
        self.options = [("cache", "on" if cache else "off")]
        self.options += [("size", f"{name}={size}") for name, size in (sizes or {}).items()]
        for name, shape in (shapes or {}).items():
            self.options.append(("shape", f"{name}={'x'.join(map(str, shape))}"))
        for name, given in flags.items():
            values = given if isinstance(given, list | tuple) else [given]
            self.options += [(name, str(value)) for value in values if value is not None]

    def __call__(self, name: Path, content: "Bytes | mmap | None" = None) -> Module:
        from ferrule import _compiler

        options = [(os.fsencode(key), os.fsencode(value)) for key, value in self.options]
        handle = _compiler.compile(os.fsencode(name), content, options, self.parameters)
        is_complete = not _runtime.describe_parameters(handle)
        if is_complete and self.parameters is not None:
            return Module(handle, self.threads, self.device)
        return Module(handle, self.threads, self.device, self.parameters, self.prepared)


def _is_instance(value: object, package: str, name: str) -> bool:
    """An object of a package that has not been imported cannot exist."""
    return isinstance(value, getattr(sys.modules.get(package), name, ()))


def _serialized(model: Any) -> bytes:
    try:
        content: bytes = model.SerializeToString()
    except Exception as error:  # the class differs between protobuf's implementations
        raise UnsupportedError(
            f"the ModelProto cannot be serialised: {error}\n"
            "  hint: past 2 GB, save it with external data and compile the path"
        ) from error
    return content


def compile(
    model: "Model",
    example_inputs: Any = None,
    example_kwargs: Mapping[str, Any] | None = None,
    *,
    dynamic_shapes: Any = None,
    target: str | None = None,
    device: Any = None,
    precision: str | None = None,
    quantize: str | None = None,
    parameters: Parameters | None = None,
    prepared: Path | None = None,
    sizes: Mapping[str, int] | None = None,
    shapes: Mapping[str, Sequence[int]] | None = None,
    threads: int | None = None,
    cache: bool = True,
    **flags: Path | Sequence[Path] | None,
) -> Module:
    """Compiles a model, or raises an `Error` that lists every problem in it.

    Args:
        model: The path or the bytes of a .onnx, .pt2 or .mlir file, an `onnx.ModelProto`, an
            `ExportedProgram` or an `nn.Module`. The result has its own copy of the weights. A
            mapping from names to `ExportedProgram`s gives a function for each, and they share the
            weights and buffers that the programs share.
        example_inputs: For an `nn.Module`, a tuple of its arguments or one argument.
        example_kwargs: Likewise, its keyword arguments.
        dynamic_shapes: Likewise, as `torch.export.export` takes them.
        target: A processor such as "x86-64-v3" or a GPU such as "sm_90", by default the device's.
        device: Where it runs: "cpu", "cuda", "hip" or "opencl", with ":1" for the second of its
            kind, or a `torch.device`. By default it is the first that the target is for.
        precision: "bf16", "f16" or "int8" lets products round their operands to that type.
        quantize: "int8" or "int4" rounds the weights of matmuls to that type.
        parameters: Weights by name: a path or "SCOPE=PATH", a mapping from names to tensors, or a
            list of those. With `weights="outside"` they are not copied, and are as for `load`.
        prepared: As for `load`. It implies `weights="outside"`.
        sizes: Pins dynamic sizes by name, as in `{"batch": 1}`.
        shapes: Pins the shapes of inputs, as in `{"x": (1, 3, 224, 224)}`.
        threads: How many each call uses, by default as many as the process has cores for.
        cache: Whether to use the compile cache.
        flags: Any other flag of the compile command, such as `dump="stages"`.
    """
    compiler = Compiler(
        sizes,
        shapes,
        threads,
        cache,
        device,
        parameters,
        prepared,
        target=target,
        precision=precision,
        quantize=quantize,
        **flags,
    )
    source: Any = model
    if _is_instance(source, "torch.nn", "Module"):
        from ferrule._torch.exported import compile_program, export

        program = export(source, example_inputs, example_kwargs, dynamic_shapes)
        return compile_program(program, type(source).__name__, compiler)
    if any(given is not None for given in (example_inputs, example_kwargs, dynamic_shapes)):
        raise TypeError("example inputs and dynamic_shapes are only for an nn.Module")
    if _is_instance(source, "torch.export", "ExportedProgram"):
        from ferrule._torch.exported import compile_program

        return compile_program(source, "ExportedProgram", compiler)
    if isinstance(source, Mapping):
        if not source or not all(
            _is_instance(v, "torch.export", "ExportedProgram") for v in source.values()
        ):
            raise TypeError("a mapping must be from the names of functions to ExportedPrograms")
        from ferrule._torch.exported import compile_programs

        return compile_programs(source, "ExportedProgram", compiler)
    if _is_instance(source, "onnx", "ModelProto"):
        return compiler("ModelProto", _serialized(source))
    if isinstance(source, Bytes):
        return compiler("<bytes>", source)
    if isinstance(source, str | os.PathLike):
        return compiler(source)
    raise TypeError(
        f"cannot compile {type(source).__name__}: give a path, bytes, an onnx.ModelProto, "
        "an ExportedProgram or an nn.Module"
    )
