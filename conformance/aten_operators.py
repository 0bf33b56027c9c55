"""Reads the table of ATen operators from its sources, and holds it against PyTorch's schemas."""

import ast
import re
from collections.abc import Iterator
from typing import Any

from conformance import page
from tools.command import REPOSITORY, output_of

STRINGS = r'((?:"[^"]*"\s*)+)'
ROW = re.compile(rf"\{{\s*{STRINGS},\s*{STRINGS},\s*\.")


def table_rows() -> Iterator[tuple[str, list[str]]]:
    """Each overload's name, with the entries of its row's signature."""
    sources = sorted((REPOSITORY / "src/import/aten").glob("*.c"))
    for names, signature in ROW.findall(
        output_of(["cc", "-E", "-P", "-Iinclude", "-Isrc", *sources])
    ):
        for name in ast.literal_eval(f"({names})").split():
            yield name, ast.literal_eval(f"({signature})").split(", ")


def schemas() -> dict[str, Any]:
    """By the names that rows use."""
    import torch

    found = {}
    for schema in torch._C._jit_get_all_schemas():
        name = schema.name.replace("::", ".").removeprefix("aten.")
        found[f"{name}.{schema.overload_name}".rstrip(".")] = schema
    return found


def tensor_operators() -> dict[str, Any]:
    """ATen's overloads, without TorchScript's operators on Python's own types."""
    import torch

    return {
        name: getattr(getattr(torch.ops.aten, name.partition(".")[0]), s.overload_name or "default")
        for name, s in schemas().items()
        if s.name.startswith("aten::") and torch._C._dispatch_has_kernel(f"aten::{name}")
    }


def describe() -> str:
    rows = dict(table_rows())
    functional = [
        name
        for name, op in tensor_operators().items()
        if name in rows and not op._schema.is_mutable
    ]
    names = sorted({name.partition(".")[0] for name in functional})
    summary = page.paragraph(
        f"The table has {len(functional):,} functional overloads of these {len(names)} ATen "
        "operators. Their in-place, `out=`, `_copy` and `_scatter` forms work too, and are not "
        "counted."
    )
    return f"{summary}\n\n{page.paragraph(' '.join(f'`{name}`' for name in names))}"
