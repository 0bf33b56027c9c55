"""Compiled modules and their functions."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

from ferrule import _runtime
from ferrule._devices import DeviceTensor, describe_anywhere, find_device, is_on_gpu, library_for
from ferrule._errors import InvalidError, UnsupportedError
from ferrule._parameters import Parameters, Source, sources_of
from ferrule._structure import Structure
from ferrule._tensors import (
    DTYPE_NAMES,
    NUMPY,
    Description,
    Library,
    as_mutable,
    is_torch,
    write_back,
)

Path: TypeAlias = str | os.PathLike[str]
Bytes: TypeAlias = bytes | bytearray | memoryview


@dataclass(frozen=True)
class Port:
    """An input, a result, a parameter or state. A dynamic size is given as its name or formula."""

    name: str
    dtype: str  # as NumPy and PyTorch call it, such as "float32"
    shape: tuple[int | str, ...]
    is_mutable: bool = False  # an input that calls write to

    def __str__(self) -> str:
        return f"{self.name}: {self.dtype}[{','.join(map(str, self.shape))}]"


def _ports(records: Sequence[tuple[bytes, int, list[int | bytes], bool]]) -> tuple[Port, ...]:
    return tuple(
        Port(
            os.fsdecode(name),
            DTYPE_NAMES[dtype],
            tuple(size if isinstance(size, int) else os.fsdecode(size) for size in shape),
            is_mutable,
        )
        for name, dtype, shape, is_mutable in records
    )


class Function:
    """One function of a module. Any number of threads may call it at once."""

    def __init__(
        self,
        caller: _runtime.Caller,
        number: int,
        name: str,
        inputs: tuple[Port, ...],
        outputs: tuple[Port, ...],
        structure: bytes,
    ) -> None:
        self.name = name
        self.inputs = inputs
        self.outputs = outputs
        self._caller = caller
        self._number = number
        self._structure = Structure(structure, [port.name for port in inputs], len(outputs))
        self._dtypes: dict[Library, tuple[object, ...]] = {}
        # Once this is set, the extension may read arrays by itself.
        self._numpy_dtypes: tuple[object, ...] | None = None

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        """Takes and gives what the model does. PyTorch's tensors give those, and others NumPy's.

        If an input is on the GPU, the results stay there, as PyTorch's or as `DeviceTensor`s.
        """
        structure = self._structure
        if kwargs or len(args) != structure.flat_count:
            args = structure.flatten(args, kwargs)
        return structure.rebuild(self._run(args))

    def __repr__(self) -> str:
        inputs, outputs = (", ".join(map(str, ports)) for ports in (self.inputs, self.outputs))
        return f"{self.name}({inputs}) -> ({outputs})"

    def _run(self, inputs: tuple[Any, ...]) -> tuple[Any, ...]:
        dtypes = self._numpy_dtypes
        if dtypes is not None:
            results = self._caller.call_with_buffers(self._number, inputs, NUMPY.make, dtypes)
            if results is not None:
                return results
        return self._run_in(library_for(inputs), inputs)

    def _run_in(self, library: Library, inputs: Sequence[Any]) -> tuple[Any, ...]:
        described: list[Description] = []
        changed: dict[int, Any] = {}
        for value, port in zip(inputs, self.inputs, strict=True):
            try:
                if port.is_mutable and (is_torch(value) or not is_on_gpu(value)):
                    value = changed[len(described)] = as_mutable(value, port.dtype)
                described.append(describe_anywhere(value, port.dtype))
            except InvalidError as error:
                raise InvalidError(f"input {len(described)} ({port.name}) {error}") from None
        if library not in self._dtypes:
            self._dtypes[library] = tuple(library.dtype_named(port.dtype) for port in self.outputs)
            is_plain = not any(port.is_mutable for port in self.inputs)
            self._numpy_dtypes = self._dtypes.get(NUMPY) if is_plain else None
        results = self._caller.call_with_descriptions(
            self._number, tuple(described), library.make, self._dtypes[library]
        )
        for position, target in changed.items():
            write_back(target, described[position][0])
        return results


class Module:
    """A compiled model, from `compile` or `load`. Calling it calls its main function."""

    def __init__(
        self,
        handle: object,
        threads: int | None,
        device: object = None,
        parameters: list[Source] | None = None,
        prepared: Path | None = None,
    ) -> None:
        place = 0 if device is None else find_device(device).handle
        if device is not None:
            _runtime.select_code(handle, place)
        if prepared is not None and parameters is None:
            raise TypeError("prepared needs parameters")
        if parameters is not None:
            path = None if prepared is None else os.fsencode(prepared)
            _runtime.set_parameters(handle, parameters, path)
        self._device = device
        self._handle = handle
        self._threads = threads
        self._caller = caller = _runtime.Caller(handle, threads or 0, place)
        target, records, state = _runtime.describe(handle)
        self._state = _ports(state)
        functions = [
            Function(caller, number, os.fsdecode(name), _ports(inputs), _ports(results), structure)
            for number, (name, inputs, results, structure) in enumerate(records)
        ]
        self.target = target.decode()
        self.functions: Mapping[str, Function] = {f.name: f for f in functions}
        self._main = functions[0] if len(functions) == 1 else self.functions.get("main")

    @property
    def main(self) -> Function:
        """The only function, or else the one called main."""
        if self._main is None:
            raise InvalidError(
                f"choose one of the module's `functions`: {', '.join(self.functions)}"
            )
        return self._main

    @property
    def inputs(self) -> tuple[Port, ...]:
        return self.main.inputs

    @property
    def outputs(self) -> tuple[Port, ...]:
        return self.main.outputs

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return (self._main or self.main)(*args, **kwargs)

    def __repr__(self) -> str:
        return (
            f"<ferrule.Module for {self.target}: {'; '.join(map(repr, self.functions.values()))}>"
        )

    def __reduce__(self) -> Any:
        raise UnsupportedError("a module cannot be pickled\n  hint: use save and ferrule.load")

    @property
    def parameters(self) -> tuple[Port, ...]:
        """The weights that it was compiled without, which `load` must be given."""
        return _ports(_runtime.describe_parameters(self._handle))

    @property
    def state(self) -> dict[str, Any]:
        """What the model keeps from call to call. Between calls, these may be written to.

        They are NumPy's arrays, or on a GPU `DeviceTensor`s.
        """
        return {port.name: self._state_tensor(i, port) for i, port in enumerate(self._state)}

    def _state_tensor(self, index: int, port: Port) -> Any:
        shape, memory = tuple(map(int, port.shape)), self._caller.state(index)
        if _runtime.place_of(memory)[0]:
            return DeviceTensor(shape, port.dtype, memory)
        return NUMPY.make(shape, NUMPY.dtype_named(port.dtype), memory)

    def reset(self, seed: int = 0) -> None:
        """Gives the state its first values, and starts the random numbers of `seed`."""
        self._caller.reset(seed)

    def fresh(self) -> "Module":
        """Another module with the same code and weights, not copied, and a new state of its own."""
        other = Module(self._handle, self._threads, self._device)
        for name, function in self.functions.items():
            other.functions[name]._structure = function._structure
        return other

    def save(self, path: Path) -> None:
        """Writes a .frl file, which appears whole or not at all. It has the first state."""
        from ferrule import _compiler

        _compiler.save(self._handle, os.fsencode(path))


def load(
    source: Path | Bytes,
    *,
    threads: int | None = None,
    device: object = None,
    parameters: Parameters | None = None,
    prepared: Path | None = None,
) -> Module:
    """Loads a .frl file, or its bytes. It is native code: trust it as you would a shared library.

    `threads` is how many each call uses, by default as many as the process has cores for.
    `device` is where it runs, such as "cuda:1": by default the CPU, or if it has no code for that,
    the first GPU.
    `parameters` are the weights that it was compiled without: a path or "SCOPE=PATH", a mapping
    from names to tensors, or a list of those. They may be used in place, so they must not change.
    `prepared` names a file in which processes share what is made of them.
    """
    name, content = (
        (b"<bytes>", source) if isinstance(source, Bytes) else (os.fsencode(source), None)
    )
    return Module(_runtime.load(name, content), threads, device, sources_of(parameters), prepared)
