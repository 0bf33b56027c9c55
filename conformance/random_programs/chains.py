"""Grows a random program line by line, running it in PyTorch at several sizes as it goes."""

import contextlib
import random
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import torch

from conformance.random_programs.steps import FAMILIES, Family

Tensors = list[torch.Tensor]

MOST_ELEMENTS = 4000
DTYPES = [
    *[torch.float32] * 8,
    *[torch.int64] * 3,
    *[torch.int32, torch.bool] * 2,
    *[torch.float64, torch.float16, torch.bfloat16, torch.int16, torch.int8, torch.uint8],
]


class UnsuitedError(Exception):
    """A line cannot be made, or would have no defined result."""


@dataclass
class Chain:
    """Lines of Python over inputs `x0`..., constants `k0`... and their own values `v0`..."""

    seed: int
    runs: list[Tensors]  # the inputs of each; the first is the example for exporters
    constants: Tensors = field(default_factory=list)
    lines: list[str] = field(default_factory=list)
    results: list[str] = field(default_factory=list)
    precision: float = 0  # the epsilon of its narrowest float

    def evaluate(self, inputs: Sequence[torch.Tensor]) -> dict[str, Any]:
        values: dict[str, Any] = {f"x{i}": x for i, x in enumerate(inputs)}
        values |= {f"k{i}": x for i, x in enumerate(self.constants)}
        exec("\n".join(self.lines), {"torch": torch, "F": torch.nn.functional}, values)
        return values

    def __call__(self, inputs: Sequence[torch.Tensor]) -> Tensors:
        values = self.evaluate(inputs)
        return [values[name] for name in self.results]

    def dynamic_axes(self, position: int) -> list[int]:
        shapes = [run[position].shape for run in self.runs]
        return [k for k, sizes in enumerate(zip(*shapes, strict=True)) if len(set(sizes)) > 1]

    def __str__(self) -> str:
        notes = [
            f"# x{i}: {same[0].dtype} {' '.join(str(list(x.shape)) for x in same)}"
            for i, same in enumerate(zip(*self.runs, strict=True))
        ]
        notes += [f"# k{i}: {x.dtype} {list(x.shape)}" for i, x in enumerate(self.constants)]
        return "\n".join([*notes, *self.lines, f"return {', '.join(self.results)}"])


def overlaps_itself(x: torch.Tensor) -> bool:
    reach = sum(size * stride for size, stride in zip(x.shape, x.stride(), strict=True))
    places = torch.arange(reach + 1).as_strided(x.shape, x.stride())
    return len(set(places.flatten().tolist())) < x.numel()


class Grower:
    def __init__(self, seed: int) -> None:
        self.random = random.Random(seed)
        self.generator = torch.Generator().manual_seed(seed)
        self.chain = Chain(seed, [[] for _ in range(self.random.choice([1, 1, 3]))])
        self.has_special_values = self.random.random() < 0.15
        self.rounded: set[str] = set()
        shape = [self.sizes() for _ in range(self.random.choice([0, 1, 2, 2, 2, 3, 3, 3, 4, 4]))]
        dtype = self.random.choice(DTYPES)
        self.names = [self.add_input(lambda run: self.data([s[run] for s in shape], dtype))]
        self.values = self.replay()

    def sizes(self) -> list[int]:
        """Of one axis, in each run. Exporters take 0 and 1 in the example for constants."""
        others = len(self.chain.runs) - 1
        if others and self.random.random() < 0.6:
            return [self.random.randint(4, 7), *self.random.choices(range(10), k=others)]
        size = 0 if self.random.random() < 0.02 else self.random.choice([1, 2, 2, 3, 3, 4, 5, 6, 7])
        return [size] * (1 + others)

    def integers(self, shape: Sequence[int], low: int, high: int) -> torch.Tensor:
        return torch.randint(low, high, tuple(shape), generator=self.generator)

    def data(self, shape: Sequence[int], dtype: torch.dtype) -> torch.Tensor:
        """Halves and small integers, so that sums are exact and ties are common."""
        if dtype == torch.bool:
            return self.integers(shape, 0, 2).bool()
        if not dtype.is_floating_point:
            return self.integers(shape, 0 if dtype == torch.uint8 else -5, 8).to(dtype)
        x = (self.integers(shape, -6, 7) / 2).to(dtype)
        for special in (torch.nan, torch.inf, -torch.inf) if self.has_special_values else ():
            x[self.integers(shape, 0, 30) == 0] = special
        return x

    def add_input(self, make: Callable[[int], torch.Tensor], may_be_constant: bool = False) -> str:
        tensors = [make(run) for run in range(len(self.chain.runs))]
        if may_be_constant and len({x.shape for x in tensors}) == 1 and self.random.random() < 0.4:
            self.chain.constants.append(tensors[0])
            return f"k{len(self.chain.constants) - 1}"
        for inputs, tensor in zip(self.chain.runs, tensors, strict=True):
            inputs.append(tensor)
        return f"x{len(self.chain.runs[0]) - 1}"

    def replay(self) -> list[dict[str, Any]]:
        return [self.chain.evaluate([x.clone() for x in inputs]) for inputs in self.chain.runs]

    def check_operands(self, family: Family, line: str, target: str) -> None:
        names = set(re.findall(r"\b[xvk]\d+\b", line))
        if family.is_sharp and names & self.rounded:
            raise UnsuitedError
        for values in self.replay() if family.converts else ():
            if family.writes and overlaps_itself(values[target]):
                raise UnsuitedError
            is_unsigned = "uint8" in line or any(values[n].dtype == torch.uint8 for n in names)
            for name in names:
                x, storage = values[name], values[target].untyped_storage()
                is_shared = name != target and x.untyped_storage().data_ptr() == storage.data_ptr()
                is_tame = ((x >= (0 if is_unsigned else -99)) & (x <= 99)).all()
                if (family.writes and is_shared) or (x.is_floating_point() and not is_tame):
                    raise UnsuitedError

    def try_line(self, family: Family) -> None:
        chance = 0.5 if family.writes else 0.8
        target = self.names[-1] if self.random.random() < chance else self.random.choice(self.names)
        template = re.sub(
            r"<(.*?)>",
            lambda choice: self.random.choice(choice[1].split("|")),
            self.random.choice(family.lines),
        )
        line = template.format_map(Operands(self, target))
        self.check_operands(family, line, target)
        name = target if family.writes else f"v{len(self.chain.lines)}"
        self.chain.lines.append(line if family.writes else f"{name} = {line}")
        values = self.replay()
        results = [run[name] for run in values]
        if len({x.ndim for x in results}) > 1 or results[0].ndim > 6:
            raise UnsuitedError
        if max(x.numel() for x in results) > MOST_ELEMENTS:
            raise UnsuitedError
        if results[0].numel() == 0 and self.random.random() < 0.8:
            raise UnsuitedError
        self.values = values
        is_large = results[0].is_floating_point() and any(
            (x.nan_to_num(0, 0, 0).abs() * torch.finfo(x.dtype).eps > 0.1).any() for x in results
        )
        if family.rounds or is_large or self.rounded & set(re.findall(r"\w+", line)):
            self.rounded.add(name)
        if not family.writes:
            self.names.append(name)

    def add_line(self) -> None:
        chain, length = self.chain, len(self.chain.lines)
        inputs, constants = len(chain.runs[0]), len(chain.constants)
        while True:
            (family,) = self.random.choices(FAMILIES, [family.weight for family in FAMILIES])
            for _ in range(4):
                # PyTorch refuses an operand with any of several kinds of error.
                with contextlib.suppress(Exception):
                    return self.try_line(family)
                del chain.lines[length:], chain.constants[constants:]
                for run in chain.runs:
                    del run[inputs:]

    def finish(self) -> Chain:
        """A write may show through any value, so then all are results."""
        chain, text = self.chain, "\n".join(self.chain.lines)
        has_writes = len(self.names) <= len(chain.lines)
        chain.results = [
            name
            for name in self.names[1:] or self.names
            if has_writes or len(re.findall(rf"\b{name}\b", text)) == 1
        ]
        floats = [x.dtype for x in self.values[0].values() if x.is_floating_point()]
        chain.precision = max((torch.finfo(dtype).eps for dtype in floats), default=0)
        return chain


class Operands(dict[str, object]):
    """What the names in a line's template stand for. Each is drawn when it is first used."""

    def __init__(self, grower: Grower, x: str) -> None:
        super().__init__(x=x)
        self.grower, self.random = grower, grower.random
        self.tensors: Tensors = [values[x] for values in grower.values]
        self.rank, self.own_dtype = self.tensors[0].ndim, self.tensors[0].dtype

    def __missing__(self, name: str) -> object:
        self[name] = getattr(self, name.rstrip("23"))()
        return self[name]

    def new(self, shape: Callable[[list[int]], Sequence[int]], dtype: torch.dtype) -> str:
        """`shape` gets that of x in each run."""
        return self.grower.add_input(
            lambda run: self.grower.data(shape(list(self.tensors[run].shape)), dtype), True
        )

    # Numbers

    def d(self) -> int:
        return self.random.randrange(-max(self.rank, 1), max(self.rank, 1))

    @property
    def axis(self) -> int:
        return int(str(self["d"])) % self.rank

    def order(self) -> list[int]:
        axes = self.random.sample(range(self.rank), self.rank)
        return [axis - self.random.choice([0, self.rank]) for axis in axes]

    def dims(self) -> list[int]:
        return self.order()[: self.random.choice([1, 1, 2, 3])]

    def size(self) -> str:
        return f"{self['x']}.shape[{self['d']}]"

    def count(self) -> int:
        return self.random.randint(1, 3)

    def counts(self) -> list[int]:
        return self.random.choices([1, 1, 2], k=self.rank + self.random.randint(0, 1))

    def offset(self) -> int:
        return self.random.randint(-2, 2)

    def whole(self) -> int:
        return self.random.randint(0 if self.own_dtype == torch.uint8 else -2, 3)

    def number(self) -> str:
        return self.random.choice(["0", "1", "2", "(-3)", "True", "0.5", "2.0", "(-1.5)", "200"])

    def flag(self) -> bool:
        return self.random.random() < 0.5

    def dtype(self) -> torch.dtype:
        return self.random.choice(DTYPES[6:])

    def spatial(self) -> int:
        return self.rank - 2

    # Indices

    def index(self) -> str:
        ends = ["", "", "", "0", "1", "2", "-1", "-2", "9", "-9"]
        parts = [
            self.random.choice(["0", "1", "-1", "-2", "None", ":", ":"])
            if self.random.random() < 0.45
            else ":".join([*self.random.choices(ends, k=2), self.random.choice(["", "", "2", "3"])])
            for _ in range(self.random.randint(1, max(self.rank, 1)))
        ]
        if self.random.random() < 0.3:
            parts.insert(self.random.randint(0, len(parts)), "...")
        return ", ".join(parts)

    def before(self) -> str:
        return ":, " * self.axis

    def indices(self, axis: int, *, is_signed: bool, is_spread: bool) -> str:
        count = self.count()

        def make(run: int) -> torch.Tensor:
            shape = list(self.tensors[run].shape)
            size, shape[axis] = shape[axis], count
            return self.grower.integers(shape if is_spread else [count], -size * is_signed, size)

        return self.grower.add_input(make, len({x.shape for x in self.tensors}) == 1)

    def places(self) -> str:
        return self.indices(self.axis, is_signed=False, is_spread=False)

    def signed(self) -> str:
        return self.indices(self.axis, is_signed=True, is_spread=False)

    def first(self) -> str:
        return self.indices(0, is_signed=True, is_spread=False)

    def spread(self) -> str:
        return self.indices(self.axis, is_signed=False, is_spread=True)

    # Tensors

    def nonempty(self) -> object:
        if not all(x.numel() for x in self.tensors):
            raise UnsuitedError
        return self["x"]

    def finite(self) -> object:
        if not all(x.isfinite().all() for x in self.tensors):
            raise UnsuitedError
        return self["x"]

    def floats(self) -> object:
        if not self.own_dtype.is_floating_point:
            raise UnsuitedError
        return self["x"]

    def broadcast(self, dtype: torch.dtype) -> str:
        skipped = self.random.choice([0, 0, self.random.randint(0, self.rank)])
        ones = {k for k in range(self.rank) if self.random.random() < 0.2}
        return self.new(lambda s: [1 if k in ones else n for k, n in enumerate(s)][skipped:], dtype)

    def any_dtype(self) -> torch.dtype:
        return self.own_dtype if self.flag() else self.dtype()

    def y(self) -> str:
        """An earlier value makes a diamond."""
        if self.random.random() < 0.4:
            return self.random.choice(self.grower.names)
        return self.broadcast(self.any_dtype())

    def mask(self) -> str:
        return self.broadcast(torch.bool)

    def twin(self) -> str:
        return self.new(lambda shape: shape, self.any_dtype())

    def matrix(self) -> str:
        rest = self.random.choice([[], [1], [3], [5]])
        return self.new(lambda shape: [shape[-1], *rest], self.own_dtype)

    def filters(self) -> str:
        """Finite, since only some of PyTorch's kernels multiply them by the padding."""
        if not all(x.shape[1] for x in self.tensors):  # PyTorch then gives no channels either
            raise UnsuitedError
        outputs, *taps = (self.count() for _ in range(self.rank - 1))

        def make(run: int) -> torch.Tensor:
            shape = [outputs, self.tensors[run].shape[1], *taps]
            return self.grower.data(shape, self.own_dtype).nan_to_num(0, 0, 0)

        return self.grower.add_input(make, True)


def random_chain(seed: int) -> Chain:
    grower = Grower(seed)
    for _ in range(grower.random.randint(2, 8)):
        grower.add_line()
    return grower.finish()
