"""Writes small functions on builtin tensors as case folders, and runs them.

In a type the sizes `n` and `m` are dynamic, as in `tensor<nx4xf32>`. A case runs at several values
of them, on seeded random inputs, and a function of those inputs gives the expected results.
"""

import re
import shutil
import subprocess
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
import pytest
from onnx_cases import run_cases

SIZES = ({"n": 1, "m": 1}, {"n": 3, "m": 7}, {"n": 18, "m": 2})
WITH_EMPTY = (*SIZES, {"n": 0, "m": 2}, {"n": 2, "m": 0})
DTYPES = {"i1": bool, "index": np.int64}
DTYPES |= {f"i{bits}": np.dtype(f"int{bits}") for bits in (8, 16, 32, 64)}
DTYPES |= {f"f{bits}": np.dtype(f"float{bits}") for bits in (16, 32, 64)}
FORMS = [("custom", "reference"), ("custom", "cpu"), ("generic", "reference")]


@dataclass
class Case:
    arguments: str  # "%x: tensor<4xf32>, %s: f32"
    body: str  # which ends with a `return`
    expected: Callable
    given: dict = field(default_factory=dict)  # inputs that are not random, by name
    sizes: tuple = SIZES
    is_current: bool = True  # today's MLIR still reads this spelling

    def text(self):
        results = self.body.rpartition("return")[2].partition(":")[2].strip()
        function = f"func.func @main({self.arguments}) -> ({results}) {{\n{self.body}\n}}\n"
        return re.sub(r"(?<=[<x])[nm](?=x)", "?", function)

    def inputs(self, sizes, random):
        for name, type_text in re.findall(r"%(\w+): (?:tensor<)?(\w+)", self.arguments):
            *shape, element = ["index"] if type_text == "index" else type_text.split("x")
            shape = [sizes[size] if size in sizes else int(size) for size in shape]
            dtype = np.dtype(DTYPES[element])
            given = self.given.get(name)
            if given is not None:
                yield np.array(given, dtype).reshape(shape)
            elif dtype.kind == "i":
                yield random.integers(-128, 128, shape).astype(dtype)
            else:
                numbers = random.standard_normal(shape)
                yield np.asarray(numbers > 0 if dtype.kind == "b" else numbers, dtype)

    def runs(self):
        random = np.random.default_rng(0)
        is_dynamic = re.search(r"[<x][nm]x", self.arguments)
        for sizes in self.sizes if is_dynamic else [{}]:
            inputs = list(self.inputs(sizes, random))
            with np.errstate(all="ignore"):
                results = self.expected(*(value.copy() for value in inputs))
            yield inputs, results if isinstance(results, tuple | list) else [results]


def generic(maps, ins, outs, body, result="%y"):
    """A linalg.generic. `maps` is as "i, j: i, j; i", and operands are as "%x: tensor<4xf32>".

    The body's arguments are %a, %b... for the inputs, and %p, %q... for the outputs.
    """
    loops, _, indices = maps.partition(":")
    indices = indices.split(";")
    affine = ", ".join(f"affine_map<({loops}) -> ({index})>" for index in indices)
    kept = re.findall(r"\w+", indices[-1])
    kinds = ['"parallel"' if loop in kept else '"reduction"' for loop in re.findall(r"\w+", loops)]
    groups, arguments, types = "", [], []
    for keyword, operands, letters in (("ins", ins, "abcd"), ("outs", outs, "pqr")):
        pairs = re.findall(r"(%[\w#]+): ([\w<>]+)", operands)
        types = [type_text for _, type_text in pairs]
        if pairs:
            groups += f" {keyword}({', '.join(name for name, _ in pairs)} : {', '.join(types)})"
        for letter, type_text in zip(letters, types, strict=False):
            arguments.append(f"%{letter}: " + re.search(r"[if]\d+|index", type_text)[0])
    return f"""{result} = linalg.generic
        {{indexing_maps = [{affine}], iterator_types = [{", ".join(kinds)}]}}{groups} {{
        ^bb0({", ".join(arguments)}):
        {body}
        }} -> ({", ".join(types)})
    """


def write_folder(folder, text, runs):
    folder.mkdir(parents=True)
    (folder / "model.mlir").write_text(text)
    for number, (inputs, outputs) in enumerate(runs):
        flags = []
        for flag, values in (("input", inputs), ("expected_output", outputs)):
            for position, value in enumerate(values):
                name = f"{flag}_{number}_{position}.npy"
                np.save(folder / name, np.array(value, order="C"))
                flags.append(f"--{flag}=@{name}\n")
        (folder / f"run_module_io_flags_{number}.txt").write_text("".join(flags))


def in_generic_form(text):
    if not shutil.which("iree-opt"):
        pytest.skip("needs iree-opt on the PATH, to print generic forms")
    command = ["iree-opt", "--mlir-print-op-generic", "-"]
    process = subprocess.run(command, input=text, capture_output=True, text=True)
    assert process.returncode == 0, process.stderr
    return process.stdout


def check_cases(ferrule, folder, cases, form, device):
    chosen = {name: case for name, case in cases.items() if case.is_current or form == "custom"}
    for name, case in chosen.items():
        text = case.text() if form == "custom" else in_generic_form(case.text())
        write_folder(folder / name, text, case.runs())
    failed, errors = run_cases(ferrule, device, [folder / name for name in chosen])
    assert not failed and not errors, errors


def kernels_of(ferrule, folder, text):
    """The kind of each kernel that a model compiles to, such as "matmul"."""
    (folder / "model.mlir").write_text(text)
    process = ferrule("inspect", folder / "model.mlir")
    assert process.returncode == 0, process.stderr
    return re.findall(r"^(\w+)_\d+ \w+\[", process.stdout, re.MULTILINE)
