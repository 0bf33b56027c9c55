"""Asks `ferrule check` which ONNX operators it has."""

import subprocess
from collections.abc import Iterable

import onnx
from onnx import helper
from onnxruntime.capi.onnxruntime_pybind11_state import get_all_operator_schema

from conformance import page
from tools.command import FERRULE

MICROSOFT = "com.microsoft"


def is_supported(domain: str, name: str) -> bool:
    """An operator that has a row is faulted for its missing inputs, and never as unsupported."""
    node = helper.make_node(name, [], ["y"], domain=domain)
    graph = helper.make_graph([node], "main", [], [helper.make_empty_tensor_value_info("y")])
    opset = helper.make_opsetid(domain, 1 if domain else onnx.defs.onnx_opset_version())
    model = helper.make_model(graph, opset_imports=[opset]).SerializeToString()
    process = subprocess.run([FERRULE, "check", "-"], input=model, capture_output=True)
    return f"{name} is not supported".encode() not in process.stderr


def sentence(start: str, names: Iterable[str]) -> str:
    return page.paragraph(f"{start}: {', '.join(sorted(names))}.")


def describe() -> str:
    names = {schema.name for schema in onnx.defs.get_all_schemas() if not schema.domain}
    supported = {name for name in names if is_supported("", name)}
    others = {s.name for s in get_all_operator_schema() if s.domain == MICROSOFT}
    others = {name for name in others if is_supported(MICROSOFT, name)}
    return "\n\n".join(
        [
            sentence(f"{len(supported)} of the {len(names)} standard operators are in", supported),
            sentence("These are not", names - supported),
            sentence(f"{len(others)} operators of `{MICROSOFT}` are in", others),
        ]
    )
