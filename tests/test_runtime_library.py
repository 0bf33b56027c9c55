"""The runtime library stays small, and needs only the C library."""

import re
import subprocess
from pathlib import Path

import pytest

HEADERS = Path(__file__).parent.parent / "include" / "ferrule"


def output_of(*command):
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


@pytest.fixture(scope="module")
def library(build_folder):
    path = build_folder / "libferrule_runtime.so"
    if "__asan_" in output_of("nm", "--dynamic", path):
        pytest.skip("a sanitizer adds code and libraries")
    return path


def test_it_links_only_libc_libm_and_pthreads(library):
    needed = set(re.findall(r"NEEDED.*\[([^.]+)\.", output_of("readelf", "--dynamic", library)))
    assert "libc" in needed
    assert needed <= {"libc", "libm", "libpthread"}


def test_its_core_is_under_100_kb_stripped(library, tmp_path):
    """That is a whole program that loads a module and calls it, linked with the static library."""
    sources = [HEADERS.parent.parent / "examples/embed.c", library.with_suffix(".a")]
    flags = [f"-I{HEADERS.parent}", "-s", "-Wl,--gc-sections", "-lm", "-pthread"]
    output_of("cc", *sources, *flags, "-o", tmp_path / "embed")
    assert (tmp_path / "embed").stat().st_size < 100_000


def test_every_public_function_has_its_comment():
    for header in HEADERS.iterdir():
        assert re.findall(r"^(?!//).*\n(FR_API .*)", header.read_text(), re.MULTILINE) == []


def test_it_exports_just_what_its_headers_declare(library):
    text = "".join(path.read_text() for path in HEADERS.iterdir() if path.name != "compiler.h")
    declared = set(re.findall(r"^FR_API [^(]*\b(fr_\w+)\(", text, re.MULTILINE))
    exported = output_of("nm", "--dynamic", "--defined-only", "--format=just-symbols", library)
    assert set(exported.split()) == {"FERRULE_0.1", *(f"{name}@@FERRULE_0.1" for name in declared)}
