"""Hands a graph and its weights to the compiler, as the part of a .pt2 archive that it reads.

`torch.export.save` takes only a whole ExportedProgram, copies each weight, and writes addresses
that would make every archive new to the cache.
"""

import ctypes
import json
import mmap
import tempfile
import zipfile
from collections.abc import Mapping
from typing import Any, TypeAlias

import torch
from torch._export.serde import schema, serialize
from torch._subclasses import FakeTensor

from ferrule._compile import Compiler
from ferrule._errors import UnsupportedError
from ferrule._module import Module

Json: TypeAlias = dict[str, Any]
# Tensors that share a storage share a member. Holding on to each keeps its address its own.
_Members: TypeAlias = dict[tuple[int, int], tuple[str, object]]


def _metadata(node: torch.fx.Node) -> dict[str, str]:
    """Messages and profiles use only the path of the innermost module."""
    paths = [path for path, _ in (node.meta.get("nn_module_stack") or {}).values()]
    return {"nn_module_stack": f";,{paths[-1]},"} if paths else {}


def _as_json(part: object) -> Json:
    plain: Json = json.loads(serialize._to_json_bytes(part))
    return plain


def program_of(
    graph: torch.fx.GraphModule,
    signature: torch.export.ExportGraphSignature | None = None,
    ranges: Mapping[Any, Any] | None = None,
) -> Json:
    """The archive's models/model.json. Without a signature, that is left for the caller to add."""
    serializer: Any = serialize.GraphModuleSerializer(signature, [])
    serializer.serialize_metadata = _metadata
    try:
        module = {"graph": _as_json(serializer.serialize_graph(graph))}
    except serialize.SerializeError as error:
        raise UnsupportedError(f"PyTorch cannot write this graph out: {error.__cause__}") from error
    if signature:
        module["signature"] = _as_json(serializer.serialize_signature(signature))
    return {
        "schema_version": {"major": schema.SCHEMA_VERSION[0], "minor": schema.SCHEMA_VERSION[1]},
        "graph_module": module,
        "range_constraints": _as_json(serialize.serialize_range_constraints(dict(ranges or {}))),
    }


def _is_plain(value: Any) -> bool:
    return (
        isinstance(value, torch.Tensor)
        and (type(value).__torch_dispatch__ is torch.Tensor.__torch_dispatch__ or _is_unreal(value))
        and value.layout == torch.strided
        and not value.is_quantized
    )


def _is_unreal(tensor: torch.Tensor) -> bool:
    return isinstance(tensor, FakeTensor) or tensor.is_meta


def _write(archive: zipfile.ZipFile, name: str, content: str | memoryview) -> None:
    archive.writestr(zipfile.ZipInfo(f"model/{name}"), content)  # with a fixed date


def _write_weights(archive: zipfile.ZipFile, weights: Mapping[str, Any], written: _Members) -> Json:
    """Returns the list of them."""
    config: Json = {}
    for name, value in weights.items():
        if not _is_plain(value):
            config[name] = {"use_pickle": True}
            continue
        tensor, member = value, "none"
        if not _is_unreal(value):
            tensor = value.detach().cpu().resolve_conj().resolve_neg()
            storage = tensor.untyped_storage()
            address, size = key = storage.data_ptr(), storage.nbytes()
            if size and key not in written:
                written[key] = f"weight_{len(written)}", storage
                content = memoryview((ctypes.c_ubyte * size).from_address(address)).cast("B")
                _write(archive, f"data/weights/{written[key][0]}", content)
            member = written[key][0] if size else member
        meta = _as_json(serialize.serialize_tensor_meta(tensor))
        config[name] = {"path_name": member, "tensor_meta": meta}
    return {"config": config, "shares_members": True}


def compile_archive(
    programs: Mapping[str, tuple[str, Mapping[str, Any]]], name: str, compiler: Compiler
) -> Module:
    """Each function has the text of a `program_of` and its weights. `name` is for messages."""
    written: _Members = {}
    with tempfile.TemporaryFile() as file:
        with zipfile.ZipFile(file, "w") as archive:
            _write(archive, "data/weights/none", "")
            for function, (program, weights) in programs.items():
                listed = json.dumps(_write_weights(archive, weights, written))
                _write(archive, f"models/{function}.json", program)
                _write(archive, f"data/weights/{function}_weights_config.json", listed)
                _write(archive, f"data/constants/{function}_constants_config.json", "{}")
        file.flush()
        with mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as content:
            return compiler(name, content)
