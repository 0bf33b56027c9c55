"""The backend of `torch.compile(model, backend="ferrule")`.

AOTAutograd makes each of Dynamo's graphs a pure function of ATen operators, and carries out its
writes to inputs. Weights come as arguments, and one graph serves every instance of a class. So the
graph is compiled when it is called, once for each set of weights.
"""

import json
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NoReturn

import torch
from torch._dynamo.backends.common import aot_autograd
from torch._guards import TracingContext
from torch.fx import GraphModule

from ferrule._compile import Compiler
from ferrule._errors import InvalidError, UnsupportedError
from ferrule._module import Module
from ferrule._tensors import TORCH
from ferrule._torch.archive import compile_archive, program_of
from ferrule._torch.edges import Input, fit_edges
from ferrule._torch.fast_paths import DECOMPOSITIONS
from ferrule._torch.weights import Watch

# A weight that changes this often, each time within so many calls, is passed from then on.
QUICK_CHANGES, QUICK_CALLS = 2, 10


class _Instance:
    """A graph compiled with the weights of one instance of a model."""

    def __init__(self, packed: list[Input]) -> None:
        self.packed = packed
        self.passed: list[Input] = []
        self.module: Module | None = None
        self.watch: Watch | None = None
        self.calls = 0
        self.quick_changes: Counter[int] = Counter()

    def release(self) -> None:
        self.module = None

    def weights(self, arguments: list[Any]) -> list[torch.Tensor]:
        return [arguments[weight.position] for weight in self.packed]

    def unpack_restless_weights(self, arguments: list[Any]) -> None:
        if self.watch and self.calls < QUICK_CALLS:
            changes = self.watch.changes(self.weights(arguments))
            for weight, has_changed in zip(self.packed, changes, strict=True):
                self.quick_changes[weight.position] += has_changed
        self.packed = [w for w in self.packed if self.quick_changes[w.position] < QUICK_CHANGES]


class _CompiledGraph:
    _boxed_call = True  # AOTAutograd passes the arguments as one list

    def __init__(self, graph: GraphModule, options: dict[str, Any]) -> None:
        facts: Any = TracingContext.get().fw_metadata
        argument_count = len(graph.graph.find_nodes(op="placeholder"))
        written = {i for i, info in enumerate(facts.input_info) if info.mutates_data}
        lasting = set(facts.static_input_indices) - written

        self.watches_whole = options.pop("hash_weights", False)
        self.options = options
        self.edges = fit_edges(graph)
        self.program = json.dumps(program_of(graph))
        self.weights = [
            given
            for given in self.edges.inputs
            if given.is_static and (given.position in lasting or given.position >= argument_count)
        ]
        self.parameters: list[int] | None = None  # the positions of what tells instances apart
        self.instances: dict[tuple[int, ...], _Instance] = {}

    def __call__(self, arguments: list[Any]) -> Any:
        arguments = arguments + self.edges.constants
        results: Sequence[torch.Tensor] = ()
        if self.edges.has_results:
            instance = self._instance_for(arguments)
            module, watch = instance.module, instance.watch
            if not (module and watch and watch.is_unchanged(instance.weights(arguments))):
                module = self._compile(instance, arguments)
            instance.calls += 1
            if module._state:  # a pure graph has none but that of its random numbers
                module.reset(int(torch.empty((), dtype=torch.int64, device="cpu").random_()))
            inputs = [given.take(arguments) for given in instance.passed]
            results = module.main._run_in(TORCH, inputs)
        return self.edges.finish(*arguments, *results)

    def _instance_for(self, arguments: list[Any]) -> _Instance:
        if self.parameters is None:
            positions = [weight.position for weight in self.weights]
            self.parameters = [i for i in positions if isinstance(arguments[i], torch.nn.Parameter)]
        key = tuple([id(arguments[position]) for position in self.parameters])
        instance = self.instances.get(key)
        if instance is None:
            instance = _Instance(self.weights)
            living = {key: other for key, other in self.instances.items() if other.module}
            self.instances = {**living, key: instance}
        return instance

    def _compile(self, instance: _Instance, arguments: list[Any]) -> Module:
        for value in arguments:
            if isinstance(value, torch.Tensor) and not value.is_cpu:
                raise UnsupportedError(
                    f"the backend takes tensors on the CPU, not on {value.device}\n"
                    "  hint: ferrule.compile(model, inputs, device=...) takes those on a GPU"
                )
        options = {"threads": torch.get_num_threads(), **self.options}
        if instance.watch:
            options["cache"] = False  # weights that have changed once will not be met again
        instance.release()
        instance.unpack_restless_weights(arguments)
        instance.watch = Watch(instance.weights(arguments), self.watches_whole, instance.release)
        instance.calls = 0

        packed = {weight.position for weight in instance.packed}
        instance.passed = [given for given in self.edges.inputs if given.position not in packed]
        program = json.loads(self.program)
        graph = program["graph_module"]["graph"]
        specs: list[dict[str, Any]] = []
        weights = {}
        for given, argument in zip(self.edges.inputs, graph["inputs"], strict=True):
            if given.position in packed:
                name = argument["as_tensor"]["name"]
                weights[name] = given.take(arguments)
                specs.append({"parameter": {"arg": {"name": name}, "parameter_name": name}})
            else:
                specs.append({"user_input": {"arg": argument}})
        program["graph_module"]["signature"] = {
            "input_specs": specs,
            "output_specs": [{"user_output": {"arg": output}} for output in graph["outputs"]],
        }
        programs = {"main": (json.dumps(program), weights)}
        module = compile_archive(programs, "torch.compile", Compiler(**options))
        instance.module = module
        return module


def _refuse_backward(*_: Any) -> NoReturn:
    raise UnsupportedError("the ferrule backend is for inference, and computes no gradients")


class _NoGradient(torch.autograd.Function):
    """Makes `backward` fail, where it would otherwise leave the model out without a word."""

    @staticmethod
    def forward(context: Any, anchor: torch.Tensor, hidden: list[torch.Tensor]) -> torch.Tensor:
        return hidden[0].detach()

    @staticmethod
    def backward(context: Any, *gradients: Any) -> Any:
        _refuse_backward()


def _detach_outputs(module: GraphModule) -> list[int]:
    """Spares the graph from saving values for a backward pass. Gives the outputs' positions."""
    (output,) = module.graph.find_nodes(op="output")
    values, positions = list(output.args[0]), []
    for position, value in enumerate(values):
        example = getattr(value, "meta", {}).get("example_value")
        if getattr(example, "requires_grad", False):
            with module.graph.inserting_before(output):
                values[position] = module.graph.call_method("detach", (value,))
            positions.append(position)
    output.args = (tuple(values),)
    module.recompile()
    return positions


def compile_graph(
    graph: GraphModule,
    example_inputs: Sequence[Any],
    options: Mapping[str, Any] | None = None,
    mode: str | None = None,
) -> Callable[..., Any]:
    """`options` are keywords of `ferrule.compile`, and `hash_weights`. Every mode is the same."""
    if options and ("sizes" in options or "shapes" in options):
        raise InvalidError("under torch.compile it is Dynamo that decides which sizes are static")
    differentiable = _detach_outputs(graph)
    run: Callable[..., Any] = aot_autograd(
        fw_compiler=lambda pure, _: _CompiledGraph(pure, dict(options or {})),
        bw_compiler=lambda *_: _refuse_backward,
        decompositions=DECOMPOSITIONS,
        keep_inference_input_mutations=False,
    )(graph, example_inputs)
    if not differentiable:
        return run

    def run_without_gradients(*arguments: Any) -> list[Any]:
        outputs = list(run(*arguments))
        anchor = torch.empty(0, requires_grad=True)
        with torch.enable_grad():
            for position in differentiable:
                outputs[position] = _NoGradient.apply(anchor, [outputs[position]])
        return outputs

    return run_without_gradients
