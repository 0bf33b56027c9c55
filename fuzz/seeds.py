"""Gathers files for the fuzzers to start from: each model that the importers' tests write."""

import hashlib
import io
import json
import os
import struct
import subprocess
import sys
import tempfile
import zipfile
from collections.abc import Iterator
from itertools import cycle
from pathlib import Path

import numpy as np

REPOSITORY = Path(__file__).resolve().parent.parent
TARGETS = ("onnx", "mlir", "pt2", "ir", "tensors", "module")
LARGEST_SEED = 48 << 10  # larger files make a fuzzer slow, and reach no more of a reader
SUFFIXES = {".onnx": "onnx", ".mlir": "mlir", ".pt2": "pt2", ".ir": "ir", ".frl": "module"}
SUFFIXES |= dict.fromkeys((".npy", ".safetensors", ".irpa", ".gguf"), "tensors")
TESTS = ("onnx_*", "mlir_import", "linalg_*", "pt2_*", "state")

# Takes the command's place, so that the tests write their models but compile none.
STAND_IN = '#!/bin/sh\ncat > "$(mktemp "$(dirname "$0")/XXXXXXXX.piped")"\n'

FLAGS = """# every way to spell a tensor
--input=2x3xf32=1 2 3 4 5 6
--input=2x2xsi8=[-1 2][3,4]
--input=3xi1=true,false,1
--input=0x4xbf16
--input=2xf8E4M3FN=0.5
--input=7
--expected_output=2xui64=18446744073709551615
--expected_output=(ignored)
--function=main
--threads=2
--atol=1e-3
"""


def files_from_tests(scratch: Path) -> Iterator[Path]:
    (scratch / "ferrule").write_text(STAND_IN)
    (scratch / "ferrule").chmod(0o755)
    tests = [path for name in TESTS for path in REPOSITORY.glob(f"tests/test_{name}.py")]
    subprocess.run(
        [
            *(sys.executable, "-m", "pytest", "--tb=no", "-p", "no:cacheprovider"),
            *("--continue-on-collection-errors", f"--basetemp={scratch / 'tests'}"),
            *("-k", "not cpu and not generic"),
            *map(str, tests),
        ],
        env={**os.environ, "FERRULE_BUILD": str(scratch), "FERRULE_TEST_DATA": ""},
        stdout=subprocess.DEVNULL,
    )
    for folder in (scratch, REPOSITORY / "tests", REPOSITORY / "examples"):
        yield from (path for path in sorted(folder.rglob("*")) if path.is_file())


def target_of(path: Path) -> str | None:
    if path.suffix != ".piped":
        return SUFFIXES.get(path.suffix)
    content = path.read_bytes()
    if content.startswith(b"ferrule ir"):
        return "ir"
    return "onnx" if content.startswith(b"\x08") else "mlir"


def slimmed(archive: bytes, compression: int = zipfile.ZIP_STORED) -> bytes:
    """A .pt2 archive without what the reader skips, where a change would be wasted."""
    unread = {"stack_trace", "torch_fn", "source_fn_stack", "from_node", "device", "requires_grad"}
    result = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(archive)) as old, zipfile.ZipFile(result, "w") as new:
        for name in old.namelist():
            content = old.read(name)
            if name.endswith(".json"):
                tree = json.loads(
                    content, object_hook=lambda tree: {k: tree[k] for k in tree if k not in unread}
                )
                content = json.dumps(tree, separators=(",", ":")).encode()
            if any(part in name for part in (".json", "weights/", "constants", "state_dict")):
                new.writestr(zipfile.ZipInfo(name), content, compression)
    return result.getvalue()


def arrays() -> Iterator[bytes]:
    grid = np.arange(6).reshape(2, 3)
    for version, array in [((1, 0), grid.astype(">f4")), ((2, 0), grid.T), ((3, 0), grid > 2)]:
        file = io.BytesIO()
        np.lib.format.write_array(file, array, version)
        yield file.getvalue() * version[0]


def stored_tensors() -> Iterator[bytes]:
    """A small file of each format of parameters, and for GGUF one for each type; an index of
    such files; and the header of prepared weights."""
    table = {"a": {"dtype": "F32", "shape": [2, 1], "data_offsets": [0, 8]}}
    header = json.dumps({**table, "__metadata__": {"\u00e9\U0001f600\n": "a"}}).encode()
    yield struct.pack("<Q", len(header)) + header + bytes(8)

    def string(text: str) -> bytes:
        return struct.pack("<Q", len(text)) + text.encode()

    keys = string("general.alignment") + struct.pack("<II", 4, 8)
    keys += string("words") + struct.pack("<IIQ", 9, 8, 1) + string("word")
    for kind in range(40):
        listing = string("a") + struct.pack("<IQQIQ", 2, 256, 1, kind, 0)
        yield b"GGUF" + struct.pack("<IQQ", 3, 1, 2) + keys + listing + bytes(range(256)) * 2

    notes = b'aPYTORCH:{"dtype": "int16", "shape": [2, 2], "any": [null, true, -1.5e3]}'
    common = struct.pack("<6Q", 0, 0, 1, 1, len(notes) - 1, 0)
    entries = struct.pack("<QI", 96, 2) + common + struct.pack("<QQ20x", 0, 8)
    entries += struct.pack("<QI", 96, 1) + common + struct.pack("<Q16sB11x", 8, b"ab", 2)
    segments = (88, len(entries), 88 + len(entries), len(notes), 88, 8)
    yield b"IRPA" + struct.pack("<I10Q", 0, 88, 0, 0, 2, *segments) + entries + notes
    yield json.dumps({"metadata": {}, "weight_map": {"a": "weights.bin", "b": "none"}}).encode()
    yield b"\x89FRW\r\n\x1a\n" + struct.pack("<II6Q", 1, 0, 1 << 16, 0, 0, 0, 0, 0)


def keep(folder: Path, target: str, content: bytes) -> None:
    if 0 < len(content) <= LARGEST_SEED:
        (folder / target).mkdir(parents=True, exist_ok=True)
        (folder / target / hashlib.sha1(content).hexdigest()).write_bytes(content)


def keep_file(folder: Path, target: str, content: bytes) -> None:
    if target != "pt2":
        keep(folder, target, content)
        return
    try:
        keep(folder, target, slimmed(content))
        if len(content) % 8 == 0:
            keep(folder, target, slimmed(content, zipfile.ZIP_DEFLATED))
    except (zipfile.BadZipFile, ValueError):  # some tests write damaged archives
        keep(folder, target, content)


def gather(folder: Path) -> None:
    """Fills `folder` with a folder for each target that does not need the compiler."""
    with tempfile.TemporaryDirectory() as scratch:
        for path in files_from_tests(Path(scratch)):
            target = target_of(path)
            # The tests' inputs are thousands of arrays, all much alike.
            if target and (path.suffix != ".npy" or path.is_relative_to(REPOSITORY)):
                keep_file(folder, target, path.read_bytes())
    for content in (FLAGS.encode(), *arrays(), *stored_tensors()):
        keep(folder, "tensors", content)
    from fuzz.aten_calls import aten_calls  # PyTorch takes seconds to import

    for content in aten_calls(REPOSITORY / "docs" / "operators.md"):
        keep(folder, "mlir", content)


def conversions(folder: Path, target: str) -> Iterator[list[str | Path]]:
    """Command lines that turn the models in `folder` into IR text or modules."""
    models = sorted([*(folder / "onnx").iterdir(), *(folder / "pt2").iterdir()])
    if target == "ir":
        for model, stage in zip(models, cycle(["import", "import", "pack"])):
            yield ["inspect", model, f"--stage={stage}"]
    if target == "module":
        lists = ("x86-64-v3", "x86-64-v3,aarch64", "opencl", "sm_80")
        for model, targets in zip(models[:8], cycle(lists)):
            yield ["compile", model, "-o", "-", f"--target={targets}"]
        for model in REPOSITORY.glob("tests/old_archives/*/model.pt2"):
            yield ["compile", model, "-o", "-", "--weights=outside"]


def seed_folder(folder: Path, target: str, command: Path) -> Path:
    """The target's own seeds, which are made the first time that they are asked for."""
    if not folder.exists():
        gather(folder)
    if not (folder / f"{target}.derived").exists():
        for words in conversions(folder, target):
            keep(folder, target, subprocess.run([command, *words], capture_output=True).stdout)
        (folder / f"{target}.derived").touch()
    return folder / target


def outside_seeds(target: str) -> list[Path]:
    """Those among the outside test cases, if there are any."""
    folder = os.environ.get("FERRULE_TEST_DATA")
    return [
        path
        for path in (sorted(Path(folder).rglob("*")) if folder else [])
        if SUFFIXES.get(path.suffix) == target
        and path.suffix != ".npy"
        and path.stat().st_size <= LARGEST_SEED
    ]
