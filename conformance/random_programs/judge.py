"""Finds the chains for which Ferrule differs from PyTorch, and the exporter is not to blame."""

import contextlib
import io
import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

import torch

import ferrule
from conformance.random_programs.chains import Chain, Tensors
from conformance.random_programs.routes import ROUTES, Route, UntraceableError, copies

Call = Callable[[Tensors], Sequence[torch.Tensor]]


def difference(found: torch.Tensor, expected: torch.Tensor, precision: float) -> str | None:
    if (found.dtype, found.shape) != (expected.dtype, expected.shape):
        return f"is {found.dtype} {list(found.shape)}, not {expected.dtype} {list(expected.shape)}"
    is_close = found == expected
    if expected.is_floating_point() and expected.numel():
        tolerance = max(4 * precision, 1e-4)
        largest = max(float(expected.nan_to_num(0, 0, 0).abs().max()), 1)
        is_close = found.double().isclose(expected.double(), 0, tolerance * largest, True)
    if is_close.all():
        return None
    at = tuple((~is_close).nonzero()[0].tolist())
    return f"has {found[at].item()} at {list(at)}, not {expected[at].item()}"


def differences(route: Route, call: Call, run: int) -> Iterator[tuple[Chain, str]]:
    """Of the results, and of the inputs after the call."""
    chosen = route.inputs_of_run(run)
    given = [copies(inputs) for inputs in chosen]
    results = iter(call(list(itertools.chain(*given))))
    for chain, inputs, after in zip(route.chains, chosen, given, strict=True):
        changed = copies(inputs)
        pairs = [
            (name, next(results), x) for name, x in zip(chain.results, chain(changed), strict=True)
        ]
        for i, (found, x) in enumerate(zip(after, changed, strict=True)):
            if route.mutates:  # the memory counts, not what its tensor has since been viewed as
                pairs.append((f"x{i}", found, x.as_strided(found.shape, found.stride())))
        for name, found, expected in pairs:
            if problem := difference(found, expected, chain.precision):
                yield chain, f"in run {run}, {name} {problem}"
                break


def oracle_agrees(route: Route, run: int) -> bool:
    try:
        with contextlib.redirect_stderr(io.StringIO()):  # where torch.fx prints its failures
            return not any(differences(route, route.call_oracle, run))
    except Exception:  # each runtime has its own kinds
        return False


@dataclass
class Judge:
    """Of one route. A batch that goes wrong is split until one chain is left."""

    name: str
    passed: int = 0
    set_aside: int = 0  # the exporter fails, or what it wrote is wrong in its own runtime too
    findings: list[str] = field(default_factory=list)

    def split(self, chains: Sequence[Chain]) -> None:
        size = -(-len(chains) // 4)
        for start in range(0, len(chains), size):
            self.check(chains[start : start + size])

    def check(self, chains: Sequence[Chain]) -> None:
        try:
            route = ROUTES[self.name](chains) if chains else None
        except UntraceableError as error:
            self.set_aside += 1
            return self.check([chain for chain in chains if chain is not error.chain])
        except Exception:  # exporters have many kinds
            self.set_aside += len(chains) == 1
            return self.split(chains) if len(chains) > 1 else None
        if route:
            self.check_export(route)

    def check_export(self, route: Route) -> None:
        chains, is_alone = route.chains, len(route.chains) == 1
        suspects: dict[int, str] = {}
        try:
            module = ferrule.compile(route.content, threads=1, cache=False)
        except ferrule.Error as error:
            if not is_alone:
                return self.split(chains)
            return self.conclude(chains[0], [str(error)] if oracle_agrees(route, 0) else [])
        problems = []
        for run in range(max(len(chain.runs) for chain in chains)):
            try:
                wrong = list(differences(route, lambda x: route.call(module, x), run))
            except ferrule.Error as error:
                if not is_alone:
                    return self.split(chains)
                wrong = [(chains[0], f"in run {run}, {error}")]
            suspects |= {chain.seed: problem for chain, problem in wrong}
            if is_alone and wrong and oracle_agrees(route, run):
                problems.append(wrong[0][1])
        for chain in chains:
            if chain.seed not in suspects:
                self.passed += 1
            elif is_alone:
                self.conclude(chain, problems)
            else:
                self.check([chain])

    def conclude(self, chain: Chain, problems: Sequence[str]) -> None:
        self.set_aside += not problems
        if problems:
            self.findings.append(f"seed {chain.seed} through {self.name}: {problems[0]}\n{chain}")
