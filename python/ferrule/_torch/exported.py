"""`ferrule.compile` for an `nn.Module` and an `ExportedProgram`."""

import functools
import json
from collections.abc import Mapping
from typing import Any

import torch
from torch._guards import detect_fake_mode
from torch.export import ExportedProgram
from torch.utils._pytree import tree_unflatten

from ferrule._compile import Compiler
from ferrule._errors import InvalidError
from ferrule._module import Module
from ferrule._torch.archive import compile_archive, program_of
from ferrule._torch.trees import spec_text


def export(
    model: torch.nn.Module, inputs: Any, keywords: Mapping[str, Any] | None, dynamic_shapes: Any
) -> ExportedProgram:
    if inputs is None and keywords is None:
        raise TypeError("an nn.Module needs example inputs, as in ferrule.compile(model, (x,))")
    if not isinstance(inputs, tuple):
        inputs = () if inputs is None else (inputs,)
    with torch.no_grad():
        return torch.export.export(model, inputs, keywords, dynamic_shapes=dynamic_shapes)


def _size_names(program: ExportedProgram) -> dict[str, str]:
    """From symbols such as s77 to the names of their `Dim`s, which only the export's state has."""
    inputs = [node.meta.get("val") for node in program.graph.find_nodes(op="placeholder")]
    sizes = getattr(detect_fake_mode(inputs), "shape_env", None)
    given = getattr(sizes, "source_name_to_debug_name", {})
    symbols = getattr(sizes, "source_to_var", {})
    taken = {str(symbol) for symbol in symbols.values()}
    names: dict[str, str] = {}
    for source, name in given.items():
        symbol = symbols.get(source)
        if symbol in program.range_constraints and name.isidentifier() and name not in taken:
            names[str(symbol)] = name
            taken.add(name)
    return names


def _text_of(program: ExportedProgram) -> str:
    stored = program_of(program.graph_module, program.graph_signature, program.range_constraints)
    call: Any = program.module_call_graph[0].signature
    signature = {
        "in_spec": spec_text(call.in_spec),
        "out_spec": spec_text(call.out_spec),
        "forward_arg_names": call.forward_arg_names,
    }
    stored["graph_module"]["module_call_graph"] = [{"fqn": "", "signature": signature}]
    stored["guards_code"] = getattr(program, "_guards_code", [])
    names = _size_names(program)
    ranges = stored["range_constraints"]
    stored["range_constraints"] = {names.get(key, key): ranges[key] for key in ranges}
    text = json.dumps(stored)
    for symbol, size_name in names.items():
        text = text.replace(f"Symbol('{symbol}'", f"Symbol('{size_name}'")
    return text


def compile_programs(
    programs: Mapping[str, ExportedProgram], name: str, compiler: Compiler
) -> Module:
    for function in programs:
        if not isinstance(function, str) or not function or "/" in function or "\0" in function:
            raise InvalidError(f"{function!r} cannot be the name of a function")
    parts = {
        function: (_text_of(program), {**program.state_dict, **program.constants})
        for function, program in programs.items()
    }
    module = compile_archive(parts, name, compiler)
    for compiled, program in zip(module.functions.values(), programs.values(), strict=True):
        call: Any = program.module_call_graph[0].signature
        unflatten = functools.partial(tree_unflatten, treespec=call.out_spec)
        compiled._structure.rebuild_with(unflatten, call.out_spec.num_leaves)
    return module


def compile_program(program: ExportedProgram, name: str, compiler: Compiler) -> Module:
    return compile_programs({"main": program}, name, compiler)
