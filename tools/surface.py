"""Lists what programs may rely on, one fact a line: `python -m tools.surface`.

A release keeps its list, and every later build must still have each line of it. So a fact is
worded to stay true when something is added beside it.
"""

import dis
import inspect
import json
import re
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from tools.command import BUILD, REPOSITORY, output_of

HEADERS = sorted((REPOSITORY / "include" / "ferrule").glob("*.h"))
# Users are given these, and never construct them.
MADE_BY_FERRULE = {"DeviceTensor", "Function", "Module", "PreparedModel"}
TARGETS_FOR_TESTS = {"x86-64-v4-on-v3"}
MODEL = "ferrule ir 1\nfunction main(%x: f32[2]) { %y = neg %x; return %y }\n"


# ---- C


def _without_names(parameters: str) -> str:
    """The types in a list of parameters."""
    return re.sub(r"(?<=[ *])\w+(?=,|$|\))", "", parameters).replace(" ,", ",").strip()


def _declarations(code: str) -> Iterator[str]:
    for start, name, parameters in re.findall(r"(FR_API|typedef) ([^;{(]*)\((.*?)\);", code):
        kind = "function" if start == "FR_API" else "callback"
        yield f"{kind} {name}({_without_names(parameters)})"


def _fields(body: str) -> Iterator[tuple[str, str]]:
    """The type and the name of each, except those that are kept free for later releases."""
    for declaration in body.split(";")[:-1]:
        first, *others = declaration.strip().split(", ")
        base, first = re.split(r" (?=\**[\w\[\]]+$)", first)
        for declarator in first, *others:
            name = declarator.lstrip("*")
            if not name.startswith("reserved"):
                yield f"{base} {declarator.removesuffix(name)}".strip(), name


def _numbers(code: str) -> Iterator[tuple[str, str]]:
    """Each fact that ends in a number, and the C expression for that."""
    for name, body in re.findall(r"enum (\w*) ?\{(.*?)\}", code):
        if name:
            yield f"size of {name}", f"sizeof({name})"
        for constant in re.findall(r"\bFR_\w+", body):
            yield f"constant {constant}", constant
    for name, body in re.findall(r"struct (\w+) \{(.*?)\}", code):
        for kind, field in _fields(body):
            yield f"field {name}.{field}: {kind} at", f"offsetof({name}, {field})"
    yield "size of fr_tensor", "sizeof(fr_tensor)"  # the others may grow at their ends


def c_facts(scratch: Path) -> Iterator[str]:
    program = [f"#include <ferrule/{header.name}>" for header in HEADERS]
    program += ["#include <stdio.h>", "int main(void) {"]
    for header in HEADERS:
        yield f"header ferrule/{header.name}"
        code = " ".join(re.sub(r"//.*|^#.*", "", header.read_text(), flags=re.MULTILINE).split())
        yield from _declarations(code)
        program += [f'printf("{fact} %lld\\n", (long long){e});' for fact, e in _numbers(code)]
    (scratch / "numbers.c").write_text("\n".join([*program, "}"]))
    output_of(["cc", f"-I{REPOSITORY}/include", scratch / "numbers.c", "-o", scratch / "numbers"])
    yield from output_of([scratch / "numbers"]).splitlines()
    for library in "libferrule_runtime.so.0", "libferrule.so.0":
        names = output_of(["nm", "-D", "--defined-only", "--format=just-symbols", BUILD / library])
        # A symbol still serves when its version is no longer the default one.
        yield from (f"{library} exports {name.replace('@@', '@')}" for name in names.split())


# ---- Python


def _signature(name: str, function: Callable[..., Any]) -> Iterator[str]:
    parameters = [p for p in inspect.signature(function).parameters.values() if p.name != "self"]
    required = []
    for position, p in enumerate(parameters):
        if p.kind in (p.VAR_POSITIONAL, p.VAR_KEYWORD):
            yield f"{name} takes {'*' if p.kind == p.VAR_POSITIONAL else '**'}"
            continue
        if p.kind != p.KEYWORD_ONLY:
            yield f"{name} takes {p.name} at {position}"
        if p.kind != p.POSITIONAL_ONLY:
            yield f"{name} takes {p.name}={'' if p.default is p.empty else repr(p.default)}"
        if p.default is p.empty:
            required.append(p.name)
    yield f"{name} requires ({', '.join(required)})"


def _class(name: str, owner: type) -> Iterator[str]:
    yield from (f"{name} is a {base.__name__}" for base in owner.__mro__[1:-1])
    members = {*vars(owner), *inspect.get_annotations(owner)}
    if start := vars(owner).get("__init__"):
        members |= {i.argval for i in dis.get_instructions(start) if i.opname == "STORE_ATTR"}
        if owner.__name__ not in MADE_BY_FERRULE:
            yield from _signature(name, start)
    protocols = ("__call__", "__array__", "__dlpack__", "__dlpack_device__")
    for member in sorted(m for m in members if not m.startswith("_") or m in protocols):
        yield f"{name} has {member}"
        if inspect.isroutine(method := getattr(owner, member, None)):
            yield from _signature(f"{name}.{member}", method)


def python_facts() -> Iterator[str]:
    import ferrule
    import ferrule.backend

    for module in ferrule, ferrule.backend:
        for member in module.__all__:
            value, name = getattr(module, member), f"{module.__name__}.{member}"
            yield from (_class if inspect.isclass(value) else _signature)(name, value)


# ---- The commands


def _keys(place: str, value: Any) -> Iterator[str]:
    if isinstance(value, list):
        for item in value:
            yield from _keys(f"{place}[]", item)
    if isinstance(value, dict):
        for key, item in value.items():
            yield f"{place}.{key}"
            yield from _keys(f"{place}.{key}", item)


def command_facts(scratch: Path) -> Iterator[str]:
    for program in "ferrule", "ferrule-run":
        overview = output_of([BUILD / program, "--help"])
        for command in re.findall(r"^  ([a-z]+) ", overview, re.MULTILINE):
            text = output_of([BUILD / program, command, "--help"])
            for flag, values in re.findall(r"^  (-[-\w]+=?).*\n(?: +\((.*)\)$)?", text, re.M):
                yield f"{program} {command} {flag}"
                if values and flag != "--stage=":  # the stages are the compiler's own
                    kept = [v for v in values.split(", ") if v not in TARGETS_FOR_TESTS]
                    yield from (f"{program} takes {flag}{value}" for value in kept)
    model, module = scratch / "model.ir", scratch / "model.frl"
    model.write_text(MODEL)
    output_of([BUILD / "ferrule", "compile", model, "-o", module])
    for command, *flags in ["inspect"], ["bench", "--runs=1", "--profile", "--threads=1"]:
        printed = output_of([BUILD / "ferrule", command, module, "--json", *flags])
        yield from _keys(f"ferrule {command} --json gives ", json.loads(printed))


def facts() -> list[str]:
    with tempfile.TemporaryDirectory() as scratch:
        found = [*c_facts(Path(scratch)), *python_facts(), *command_facts(Path(scratch))]
    return list(dict.fromkeys(found))


if __name__ == "__main__":
    print("\n".join(facts()))
