"""Host programs of many steps, which are compiled in pieces."""

import re
import shutil
import subprocess

import numpy as np
import pytest
from cli_models import model_of, value, write
from onnx import TensorProto, helper

from tools.aarch64 import emulated_runner

COUNT = 200


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Each of many results is a product with a weight of its own. The last looks up a row."""
    folder = tmp_path_factory.mktemp("long")
    random = np.random.default_rng(0)
    x = random.standard_normal((3, 48), "f")
    weights = {f"w{i}": random.standard_normal((48, 48), "f") for i in range(COUNT)}
    nodes = [helper.make_node("MatMul", ["x", f"w{i}"], [f"y{i}"]) for i in range(COUNT)]
    outputs = [value(f"y{i}", ["n", 48]) for i in range(COUNT)]
    nodes.insert(COUNT // 4, helper.make_node("Gather", ["x", "row"], ["picked"]))
    inputs = [value("x", ["n", 48]), value("row", [], TensorProto.INT64)]
    write(folder / "m.onnx", model_of(nodes, inputs, [*outputs, value("picked", [48])], **weights))
    np.save(folder / "x.npy", x)
    with (folder / "y.npy").open("wb") as file:
        for result in [*(x.astype("d") @ weight for weight in weights.values()), x[2]]:
            np.save(file, result.astype("f"))
    return folder


@pytest.mark.parametrize("target", ["host", "aarch64"])
def test_pieces_give_every_result_and_pass_on_a_failure(ferrule, build_folder, folder, target):
    if target == "aarch64" and not shutil.which("qemu-aarch64"):
        pytest.skip("needs qemu-aarch64: run tools/setup")
    runner = [build_folder / "ferrule-run"] if target == "host" else emulated_runner("cortex-a53")
    compiled = ferrule("compile", "m.onnx", f"--target={target}", "-o", "m.frl", cwd=folder)
    assert compiled.returncode == 0, compiled.stderr

    def run(row):
        flags = ["--input=@x.npy", f"--input={row}", "--expected_output=*y.npy"]
        words = [*runner, "run", "m.frl", *flags]
        return subprocess.run(words, capture_output=True, text=True, cwd=folder)

    assert run(2).stdout == "all results match\n"
    failed = run(3)
    assert failed.returncode == 2
    assert "out of range" in failed.stderr


def test_no_function_grows_with_the_program(ferrule, folder):
    text = ferrule("inspect", folder / "m.onnx", "--stage=llvm").stdout
    calls = [len(re.findall(r"call i32 %", body)) for body in text.split("\ndefine ")]
    assert sum(calls) > 2 * COUNT
    assert max(calls) <= 128
