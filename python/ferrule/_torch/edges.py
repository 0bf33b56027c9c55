"""Fits the edges of a graph from AOTAutograd to a module, whose tensors are dense and row-major.

The code around a graph can see strides and aliases. So a tensor crosses with its axes in memory
order, and an output that is a view of an input or of another output is made by PyTorch afterwards.
"""

import operator
from collections import Counter
from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch.fx import Graph, GraphModule, Node, map_arg
from torch.fx.experimental.symbolic_shapes import free_symbols

from ferrule._errors import UnsupportedError

aten = torch.ops.aten


class Input(NamedTuple):
    """One that the graph uses."""

    position: int  # among the arguments, which the graph's constants follow
    order: list[int] | None  # of its axes in memory, unless that is row-major
    is_static: bool  # a tensor with no dynamic size
    is_addressed: bool  # as_strided sees its storage

    def take(self, arguments: list[Any]) -> Any:
        value = arguments[self.position]
        if self.order:
            value = value.permute(self.order)
        if self.is_addressed and (value.storage_offset() or not value.is_contiguous()):
            raise UnsupportedError(
                "as_strided is used on an input that is only a part of its storage\n"
                "  hint: pass a clone"
            )
        return value


class Edges(NamedTuple):
    inputs: list[Input]
    constants: list[torch.Tensor]
    has_results: bool
    finish: Callable[..., Any]  # from the arguments and then the results to the graph's outputs


def _value(node: Node) -> Any:
    return node.meta.get("val")


def _memory_order(value: Any) -> list[int] | None:
    """Goes by the example's sizes, so that it adds no guard. Any order gives the right values."""
    if not isinstance(value, torch.Tensor) or value.layout != torch.strided:
        return None
    strides = [s.node.hint if isinstance(s, torch.SymInt) else s for s in value.stride()]
    sizes: list[Any] = list(value.shape)
    axes = [k for k, size in enumerate(sizes) if isinstance(size, torch.SymInt) or size != 1]
    if not all(strides[k] for k in axes):
        return None
    moved = dict(zip(axes, sorted(axes, key=lambda k: -strides[k]), strict=True))
    order = [moved.get(k, k) for k in range(len(sizes))]
    return None if order == sorted(order) else order


def _inverse(order: list[int]) -> list[int]:
    return [order.index(k) for k in range(len(order))]


def _permuted(graph: Graph, node: Node, order: list[int]) -> Node:
    result = graph.call_function(aten.permute.default, (node, order))
    result.meta["val"] = _value(node).permute(order)
    return result


def _root(node: Node) -> Node:
    """The node that owns the storage which `node` is a view of."""
    producer: Any = node.args[0] if node.target is operator.getitem else node
    return _root(producer.args[0]) if getattr(producer.target, "is_view", False) else node


def _first_step(graph: Graph) -> Node:
    step: Node = next(node for node in graph.nodes if node.op != "placeholder")
    return step


def _lift_constants(module: GraphModule) -> list[torch.Tensor]:
    graph = module.graph
    constants: list[torch.Tensor] = []
    for node in graph.find_nodes(op="get_attr"):
        value = operator.attrgetter(node.target)(module)
        if isinstance(value, torch.Tensor):
            with graph.inserting_before(_first_step(graph)):
                lifted = graph.placeholder(f"constant_{len(constants)}")
            lifted.meta["val"] = node.meta.get("val", value)
            node.replace_all_uses_with(lifted)
            graph.erase_node(node)
            constants.append(value)
    return constants


def _split_outputs(graph: Graph) -> tuple[Callable[..., Any], bool]:
    """Leaves the graph with the results to compute, and gives the function that does the rest."""
    (output,) = graph.find_nodes(op="output")
    roots = Counter(_root(node) for node in output.all_input_nodes)
    rest = Graph()
    results: list[Node] = []
    made = {node: rest.placeholder(node.name) for node in graph.find_nodes(op="placeholder")}
    first_step = rest.output(None)

    def receive(node: Node) -> Node:
        with rest.inserting_before(_first_step(rest)):
            result = rest.placeholder(f"result_{len(results)}")
        order = _memory_order(_value(node))
        results.append(_permuted(graph, node, order) if order else node)
        if not isinstance(_value(node), torch.Tensor):
            return rest.call_method("item", (result,))
        return rest.call_method("permute", (result, _inverse(order))) if order else result

    def make(node: Node) -> Node:
        if node not in made:
            root = _root(node)
            is_alias = root is not node and (root.op == "placeholder" or roots[root] > 1)
            made[node] = rest.node_copy(node, make) if is_alias else receive(node)
        return made[node]

    with graph.inserting_before(output), rest.inserting_before(first_step):
        first_step.args = (list(map_arg(output.args[0], make)),)
    output.args = (tuple(results),)
    graph.eliminate_dead_code()
    return GraphModule({}, rest).forward, bool(results)


def _read_sizes_from_tensors(graph: Graph) -> None:
    """Dynamo passes each dynamic size as a number too, which the compiler could not know is it."""
    axes: dict[Any, tuple[Node, int]] = {}
    for node in graph.find_nodes(op="placeholder"):
        for axis, size in enumerate(getattr(_value(node), "shape", ())):
            if isinstance(size, torch.SymInt):
                axes.setdefault(size.node.expr, (node, axis))
    for node in graph.find_nodes(op="placeholder"):
        value = _value(node)
        if isinstance(value, int | torch.SymInt) and not free_symbols(value):
            _replace(node, int(value))
        elif isinstance(value, torch.SymInt) and node.users and value.node.expr in axes:
            with graph.inserting_before(_first_step(graph)):
                known = graph.call_function(aten.sym_size.int, axes[value.node.expr])
            known.meta["val"] = value
            _replace(node, known)


def _replace(node: Node, value: Any) -> None:
    for user in list(node.users):
        arguments = map_arg((user.args, user.kwargs), lambda n: value if n is node else n)
        user.args, user.kwargs = arguments


def _take_inputs(graph: Graph) -> list[Input]:
    addressed = {_root(node.args[0]) for node in graph.nodes if "as_strided" in str(node.target)}
    inputs = []
    for position, node in enumerate(graph.find_nodes(op="placeholder")):
        if not node.users:
            graph.erase_node(node)
            continue
        value = _value(node)
        order = _memory_order(value)
        if order:
            node.meta["val"] = value.permute(order)
            with graph.inserting_before(_first_step(graph)):
                restored = _permuted(graph, node, _inverse(order))
            node.replace_all_uses_with(restored, lambda user, own=restored: user is not own)
        is_static = isinstance(value, torch.Tensor) and not free_symbols(value.shape)
        inputs.append(Input(position, order, is_static, node in addressed))
    return inputs


def fit_edges(module: GraphModule) -> Edges:
    """Changes the graph, so that its placeholders are `inputs`."""
    constants = _lift_constants(module)
    finish, has_results = _split_outputs(module.graph)
    _read_sizes_from_tensors(module.graph)
    return Edges(_take_inputs(module.graph), constants, has_results, finish)
