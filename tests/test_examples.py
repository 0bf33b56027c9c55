"""The demo and the C example. The pretrained examples need downloads: `make examples` runs them."""

import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnxruntime

REPOSITORY = Path(__file__).resolve().parent.parent
DIGITS = REPOSITORY / "examples" / "digits"


def run(*words):
    return subprocess.run(words, capture_output=True, text=True, cwd=REPOSITORY, timeout=60)


def test_digits_model_matches_pytorch(ferrule):
    process = ferrule("test", DIGITS)
    assert process.returncode == 0, process.stdout + process.stderr
    assert process.stdout.splitlines()[-1].startswith("1 passed, 0 failed")


def test_demo_gives_pytorchs_answers_with_the_standard_library_alone():
    process = run(sys.executable, "-S", "-m", "examples.digits.demo")
    assert process.returncode == 0, process.stderr

    answers = np.load(DIGITS / "output_0.npy").argmax(axis=1)
    labels = [int(label) for label in (DIGITS / "labels.txt").read_text().strip()]
    shown = [int(digit) for digit in re.findall(r"(\d) \([\d.]+%\)", process.stdout)]
    assert shown == list(answers[:4])
    assert f"Read {np.sum(answers == labels)} of {len(labels)} digits" in process.stdout
    assert float(re.search(r"within (\S+) of PyTorch", process.stdout)[1]) <= 1e-4


def test_embedded_runtime_agrees_with_onnx_runtime(ferrule, build_folder, tmp_path):
    module = tmp_path / "digits.frl"
    assert ferrule("compile", DIGITS / "model.onnx", "-o", module).returncode == 0
    process = run(build_folder / "embed", module)
    assert process.returncode == 0, process.stderr

    drawing = re.findall(r'"([.#]{8})"', (REPOSITORY / "examples" / "embed.c").read_text())
    ink = np.array([[mark == "#" for mark in row] for row in drawing], np.float32)
    session = onnxruntime.InferenceSession(DIGITS / "model.onnx")
    expected = session.run(None, {"pictures": ink.reshape(1, 1, 8, 8)})[0][0]
    printed = [float(line.split(": ")[1]) for line in process.stdout.splitlines()]
    np.testing.assert_allclose(printed, expected, atol=1e-4)
    assert np.argmax(printed) == 7


def test_embedded_runtime_names_a_missing_module(build_folder, tmp_path):
    process = run(build_folder / "embed", tmp_path / "absent.frl")
    assert process.returncode == 1
    assert "absent.frl" in process.stderr
