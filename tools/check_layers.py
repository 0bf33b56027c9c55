"""Checks that includes point one way: `python3 -m tools.check_layers [ROOT]`."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

# What each folder of src/ may include, besides itself and base.
MAY_USE: dict[str, set[str]] = {
    "base": set(),
    "tensorio": set(),
    "formats": set(),
    "graph": set(),
    "ops": {"graph"},
    "import": {"tensorio", "formats", "ops", "graph"},
    "reference": {"graph"},
    "machine": {"graph"},
    "passes": {"graph", "reference", "machine"},
    "state": {"graph", "passes"},
    "shard": {"graph", "passes"},
    "kernel": {"graph", "machine"},
    "module": set(),
    "plan": {"graph", "kernel", "module"},
    "codegen": {"graph", "kernel", "plan", "machine", "module"},
    "runtime": {"tensorio", "module"},
    "verify": {"graph", "reference", "machine", "plan", "runtime"},
    "cli": {"tensorio"},
}
MAY_USE["compiler"] = set(MAY_USE) - {"cli"}

# The layer that each header of include/ferrule/ stands for. The command may use all of them.
PUBLIC_HEADERS = {
    "ferrule/status.h": "base",
    "ferrule/tensor.h": "base",
    "ferrule/parameters.h": "tensorio",
    "ferrule/runtime.h": "runtime",
    "ferrule/compiler.h": "compiler",
}

INCLUDE = re.compile(r'\s*#\s*include\s*(["<])([^">]+)[">]')


def include_problem(layer: str, header: str, quoted: bool, in_public_header: bool) -> str | None:
    """Why a file of `layer` may not include `header`, or None if it may."""
    folder = header.split("/")[0]
    allowed = MAY_USE[layer] | {layer, "base"}
    if folder in ("llvm", "llvm-c"):
        return None if layer == "codegen" else "only codegen may use LLVM"
    if folder == "ferrule":
        if header not in PUBLIC_HEADERS:
            return "this public header has no row in PUBLIC_HEADERS"
        used = PUBLIC_HEADERS[header]
        return None if layer == "cli" or used in allowed else f"{layer} may not use {used}"
    if folder not in MAY_USE and not quoted:
        return None  # the system's, or a library's
    if in_public_header:
        return "a public header may not use a private one"
    if folder not in MAY_USE or ".." in header:
        return 'write includes relative to src/, as "folder/file.h"'
    return None if folder in allowed else f"{layer} may not use {folder}"


def file_problems(root: Path, path: Path) -> Iterator[str]:
    place = path.relative_to(root)
    public = place.parts[0] == "include"
    layer = PUBLIC_HEADERS.get("/".join(place.parts[1:])) if public else place.parts[1]
    if layer is None or layer not in MAY_USE:
        yield f"{place}: error: belongs to no layer; add it to tools/check_layers.py"
        return
    for number, line in enumerate(path.read_text().splitlines(), start=1):
        include = INCLUDE.match(line)
        if include and (problem := include_problem(layer, include[2], include[1] == '"', public)):
            yield f"{place}:{number}: error: includes {include[2]}: {problem}"


def main() -> int:
    root = Path(sys.argv[1] if len(sys.argv) > 1 else ".")
    sources = sorted(
        path
        for folder in ("include", "src")
        for path in (root / folder).rglob("*")
        if path.suffix in (".c", ".h", ".def", ".inc")
    )
    problems = [problem for path in sources for problem in file_problems(root, path)]
    if not sources:
        problems.append(f"error: no C sources under {root.resolve()}")
    for problem in problems:
        print(problem, file=sys.stderr)
    return 1 if problems else 0


if __name__ == "__main__":
    sys.exit(main())
