"""What PyTorch knows about containers."""

import json
from typing import Any

from torch.utils import _pytree as pytree


def children_of(value: Any) -> list[Any] | None:
    """The items of any container that is registered with PyTorch, or None for another object."""
    items, spec = pytree.tree_flatten(value, is_leaf=lambda item: item is not value)
    return None if spec.is_leaf() else items


def _node(spec: Any) -> dict[str, Any]:
    if spec.is_leaf():
        return {"type": None}
    try:
        context = json.dumps(getattr(spec.context, "_fields", spec.context))
    except TypeError:
        context = "null"
    children = spec.children() if hasattr(spec, "children") else spec.children_specs
    return {
        "type": f"{spec.type.__module__}.{spec.type.__qualname__}",
        "context": context,
        "children_spec": [_node(child) for child in children],
    }


def spec_text(spec: Any) -> str:
    """As `treespec_dumps`, which refuses any class that was registered without a name."""
    return json.dumps([1, _node(spec)])
