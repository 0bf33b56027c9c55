"""A module of each format version still loads and runs. `make kept-module` writes today's."""

from pathlib import Path

import numpy as np
import pytest

KEPT = Path(__file__).parent / "old_modules"
MODULES = sorted(KEPT.glob("*.frl"))


def version_of(path):
    return int.from_bytes(path.read_bytes()[8:12], "little")


def test_each_version_up_to_the_present_one_is_kept(ferrule, tmp_path):
    assert ferrule("compile", KEPT / "model.ir", "-o", tmp_path / "new.frl").returncode == 0
    versions = range(1, version_of(tmp_path / "new.frl") + 1)
    assert [version_of(KEPT / f"format_{version}.frl") for version in versions] == list(versions)


@pytest.mark.parametrize("module", MODULES, ids=lambda path: path.stem)
def test_a_kept_module_gives_its_results(ferrule, tmp_path, module):
    index = np.arange(37) % 3
    product = np.arange(1, 7).reshape(3, 2)[index] @ np.array([[1, -1], [2, 0.5]])
    results = [
        np.float32(product),
        np.float32(product.sum(0) + np.array([0.5, 1])),
        np.arange(5) * 3,
    ]
    flags = []
    for flag, arrays in (("input", [index, np.int64(5)]), ("expected_output", results)):
        for number, array in enumerate(arrays):
            np.save(tmp_path / f"{flag}{number}.npy", array)
            flags.append(f"--{flag}=@{tmp_path}/{flag}{number}.npy")
    for words in (["check", module], ["run", module, "--threads=2", *flags]):
        process = ferrule(*words)
        assert process.returncode == 0, process.stderr


@pytest.mark.parametrize("module", MODULES, ids=lambda path: path.stem)
def test_a_kept_module_names_the_op_that_fails(ferrule, module):
    process = ferrule("run", module, "--input=2xi64=0,3", "--input=1")
    assert process.returncode == 2
    assert "node 'lookup'" in process.stderr
