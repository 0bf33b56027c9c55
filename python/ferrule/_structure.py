"""From nested arguments to a function's flat inputs, and from its flat results to nested ones.

The trees are those of docs/module-format.md.
"""

import json
import operator
import sys
from collections import namedtuple
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, TypeAlias

from ferrule._errors import InvalidError

Tree: TypeAlias = dict[str, Any]
Builder: TypeAlias = Callable[[Sequence[Any]], Any]


class Record(dict[str, Any]):
    """Stands for an object whose class is not at hand. Its items are attributes too."""

    def __getattr__(self, name: str) -> Any:
        if name not in self:
            raise AttributeError(name)
        return self[name]


def _parts(tree: Tree) -> tuple[str, Any]:
    """The kind of a node, and its content."""
    return next(iter(tree.items()))


# ---- Arguments


def _children(value: Any, keys: list[Any] | None, count: int, place: str) -> Sequence[Any]:
    if keys is not None and isinstance(value, Mapping):
        if value.keys() != set(keys):
            raise InvalidError(f"{place} must have the keys {keys}, but has {list(value)}")
        return [value[key] for key in keys]
    if keys and all(isinstance(key, str) and hasattr(value, key) for key in keys):
        return [getattr(value, key) for key in keys]
    items = value
    if not isinstance(value, tuple | list) and "torch" in sys.modules:
        from ferrule._torch.trees import children_of

        items = children_of(value)
    if not isinstance(items, tuple | list):
        raise InvalidError(f"{place} must hold {count} items, but is {type(value).__name__}")
    if len(items) != count:
        raise InvalidError(f"{place} must hold {count} items, but holds {len(items)}")
    return items


def _is_constant(value: Any, constant: Any) -> bool:
    if isinstance(value, float) and json.dumps(value) == constant:
        return True  # JSON has infinities and NaN only as strings
    return isinstance(value, str | int | float | None) and value == constant


def _gather(tree: Tree, value: Any, place: str, inputs: list[Any]) -> None:
    kind, content = _parts(tree)
    if kind in ("tensor", "number"):
        inputs[content] = value
    elif kind == "constant":
        if not _is_constant(value, content):
            raise InvalidError(f"{place} was {content!r} when exported, and cannot be {value!r}")
    else:
        keys = tree.get("keys")
        if kind == "dict" and keys is not None and not isinstance(value, Mapping):
            raise InvalidError(f"{place} must be a dict, but is {type(value).__name__}")
        children = _children(value, keys, len(content), place)
        for key, child, item in zip(keys or range(len(content)), content, children, strict=True):
            _gather(child, item, f"{place}[{key!r}]", inputs)


# ---- Results


def _container(kind: str, keys: list[Any] | None) -> Callable[[list[Any]], Any]:
    if keys is None:
        return list if kind == "list" else tuple
    if kind == "tuple":
        return namedtuple("Results", keys, rename=True)._make  # type: ignore[attr-defined, no-any-return]
    mapping = Record if kind == "object" else dict
    return lambda items: mapping(zip(keys, items, strict=True))


def builder(tree: Tree) -> Builder:
    kind, content = _parts(tree)
    if kind == "tensor":
        return operator.itemgetter(content)
    if kind == "number":
        return lambda results: results[content].item()
    if kind == "constant":
        return lambda results: content
    make, children = _container(kind, tree.get("keys")), [builder(child) for child in content]
    return lambda results: make([child(results) for child in children])


def _leaves(tree: Tree) -> Iterator[Tree]:
    kind, content = _parts(tree)
    if kind in ("tensor", "number", "constant"):
        yield tree
    else:
        for child in content:
            yield from _leaves(child)


class Structure:
    """How one function is called. `rebuild` nests its flat results."""

    def __init__(self, text: bytes, input_names: Sequence[str], result_count: int) -> None:
        self._input_count = len(input_names)
        stored = json.loads(text or "{}")
        # As ONNX has them: each is a tensor, or a list of those.
        self.outputs: list[Tree] = stored.get(
            "outputs", [{"tensor": i} for i in range(result_count)]
        )
        if "arguments" in stored:
            keywords = stored["keywords"]
            self._trees: list[Tree] = stored["arguments"]["tuple"] + keywords["dict"]
            self._positional = len(stored["arguments"]["tuple"])
            self._names: list[str] = (stored["names"] or [])[: self._positional]
            self._names += [f"argument {i}" for i in range(len(self._names), self._positional)]
            self._names += keywords["keys"]
            self._results: Tree = stored["results"]
        else:
            self._trees = [{"tensor": i} for i in range(len(input_names))]
            self._positional = len(input_names)
            self._names = list(input_names)
            self._results = self.outputs[0] if len(self.outputs) == 1 else {"tuple": self.outputs}
        self._positions = {name: i for i, name in enumerate(self._names)}
        is_flat = self._positional == len(self._trees) and all(
            _parts(tree)[0] in ("tensor", "number") for tree in self._trees
        )
        # So many arguments by position are the inputs as they are.
        self.flat_count = self._positional if is_flat else -1
        self.rebuild = builder(self._results)

    def rebuild_with(self, unflatten: Callable[[list[Any]], Any], leaf_count: int) -> None:
        """Leaves the nesting of results to a function that has their real classes.

        That takes all the model's results, so it cannot serve once some have become state.
        """
        leaves = [builder(leaf) for leaf in _leaves(self._results)]
        if len(leaves) == leaf_count:
            self.rebuild = lambda results: unflatten([leaf(results) for leaf in leaves])

    def _refuse(self, problem: str) -> InvalidError:
        return InvalidError(f"{problem}\n  arguments: {', '.join(self._names) or 'none'}")

    def flatten(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> tuple[Any, ...]:
        if len(args) > self._positional:
            raise self._refuse(
                f"{len(args)} arguments are more than {self._positional} by position"
            )
        given = dict(enumerate(args))
        for name, value in kwargs.items():
            position = self._positions.get(name)
            if position is None:
                raise self._refuse(f"no argument is called {name!r}")
            if position in given:
                raise self._refuse(f"{name!r} is given twice")
            given[position] = value
        inputs = [None] * self._input_count
        for position, tree in enumerate(self._trees):
            if position in given:
                _gather(tree, given[position], self._names[position], inputs)
            elif "constant" not in tree:
                raise self._refuse(f"{self._names[position]!r} is missing")
        return tuple(inputs)
