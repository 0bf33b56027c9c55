"""Writes a call of each supported ATen operator as MLIR, with arguments guessed from its schema.

The tests call only some overloads, and a fuzzer would never hit upon the others' names.
"""

import random
import re
from collections.abc import Iterator
from pathlib import Path

import torch

TRIES = 6
SHAPES = ("2,3,4,4", "2,?,4", "3,3", "?,3", "3", "")
INDEX_NAMES = ("index", "indices", "target", "offsets", "repeats")
WORDS = {"reduce": "sum", "approximate": "tanh", "equation": "ij,jk", "mode": "reflect"}


class Call:
    def __init__(self, generator: random.Random) -> None:
        self.generator, self.shape = generator, generator.choice(SHAPES[:-1])
        self.parameters: list[str] = []
        self.lines: list[str] = []

    def define(self, text: str, kind: str) -> tuple[str, str]:
        self.lines.append(f"%v{len(self.lines)} = {text}")
        return f"%v{len(self.lines) - 1}", kind

    def tensor(self, name: str) -> tuple[str, str]:
        shape = self.shape if self.generator.random() < 0.7 else self.generator.choice(SHAPES)
        element = "si64" if name in INDEX_NAMES else "i1" if "mask" in name else "f32"
        label, kind = f"%a{len(self.parameters)}", f"!torch.vtensor<[{shape}],{element}>"
        self.parameters.append(f"{label}: {kind}")
        return label, kind

    def value(self, name: str, kind: str) -> tuple[str, str]:
        """Gives the label and the type of a new value, whose type in the schema is `kind`."""
        choose = self.generator.choice
        outer, _, inner = kind.removesuffix("]").partition("[")
        if outer == "Optional" and choose([True, False]):
            return self.value(name, inner)
        if outer == "List":
            items = [self.value(name, inner) for _ in range(choose([1, 2, 2, 3]))]
            labels, kinds = (", ".join(part) for part in zip(*items, strict=True))
            made = f"torch.prim.ListConstruct {labels} : ({kinds}) -> !torch.list<any>"
            return self.define(made, "!torch.list<any>")
        if kind == "Tensor":
            return self.tensor(name)
        literals = {
            "int": f"int {6 if name == 'dtype' else choose([0, 1, 1, 2])}",
            "float": "float 5.0e-01",
            "number": choose(["int 2", "float 1.5"]),
            "bool": f"bool {choose(['true', 'false'])}",
            "str": f'str "{WORDS.get(name, "none")}"',
        }
        literal = literals.get(kind, "none")
        return self.define(f"torch.constant.{literal}", f"!torch.{literal.split()[0]}")

    def text(self, schema: torch.FunctionSchema) -> str:
        values = [self.value(each.name, str(each.type)) for each in schema.arguments]
        labels, kinds = (", ".join(value[part] for value in values) for part in (0, 1))
        name = f"{schema.name.replace('::', '.')}.{schema.overload_name}".rstrip(".")
        results = ", ".join(["!torch.vtensor"] * len(schema.returns))
        return "\n".join(
            [
                f"func.func @main({', '.join(self.parameters)}) -> !torch.vtensor {{",
                *self.lines,
                f'%y:{len(schema.returns)} = "torch.{name}"({labels}) : ({kinds}) -> ({results})',
                "return %y#0 : !torch.vtensor\n}\n",
            ]
        )


def aten_calls(operators_page: Path) -> Iterator[bytes]:
    supported, generator = set(re.findall(r"\w+", operators_page.read_text())), random.Random(0)
    for schema in sorted(torch._C._jit_get_all_schemas(), key=str):
        space, _, name = schema.name.partition("::")
        writes = any(each.is_out for each in schema.arguments)
        if space == "aten" and name in supported and schema.returns and not writes:
            yield from (Call(generator).text(schema).encode() for _ in range(TRIES))
