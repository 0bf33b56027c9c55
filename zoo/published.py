"""ONNX files as their authors published them, with ONNX Runtime's results as expected."""

import shutil
from collections.abc import Callable
from pathlib import Path

import numpy as np
import onnx
from onnx import helper

from bench.cases import MODEL_FILE, Array
from zoo.cases import TOLERANCE, Oracle, Run, write_runs

FLOAT = onnx.TensorProto.FLOAT
NOISE_LENGTH = 1 << 16
# Without its noise, Piper's waveform moves by 2.4e-4 of its peak if ONNX Runtime optimises it.
NOISELESS_PIPER_TOLERANCE = 1e-3

# Kokoro's export has no random operator, but turns rounding errors into noise after these values.
KOKORO_CUTS = (
    # A phase of thousands of radians, whose sine is taken.
    "/decoder/decoder/generator/m_source/l_sin_gen/Transpose_3_output_0",
    # A spectrum whose angles are taken, also in bins that are 0 but for rounding.
    "/decoder/decoder/generator/STFT_output_0",
)


def download(repository: str, file: str) -> Path:
    from huggingface_hub import hf_hub_download

    return Path(hf_hub_download(repository, file))


def record(folder: Path, inputs: list[list[Array]], tolerance: float = TOLERANCE) -> None:
    oracle = Oracle(folder / MODEL_FILE)
    write_runs(folder, [Run(arrays, oracle(arrays), tolerance) for arrays in inputs])


def write_minilm(folder: Path) -> None:
    shutil.copyfile(download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"), folder / MODEL_FILE)
    random = np.random.default_rng(0)
    inputs = []
    for lengths in [12], [1], [70, 31, 5]:
        mask = (np.arange(max(lengths)) < np.array(lengths)[:, None]).astype(np.int64)
        inputs.append([random.integers(1000, 30000, mask.shape) * mask, mask, np.zeros_like(mask)])
    record(folder, inputs)


def piper_voice() -> Path:
    return download("rhasspy/piper-voices", "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx")


def piper_inputs(noise_scale: float) -> list[list[Array]]:
    random = np.random.default_rng(0)
    scales = np.array([noise_scale, 1, noise_scale], np.float32)
    return [
        [random.integers(14, 60, (len(lengths), max(lengths))), np.array(lengths), scales]
        for lengths in ([21], [3], [14, 9])
    ]


def write_piper(folder: Path) -> None:
    """The file itself, which takes the scales of its noise as an input. They are 0."""
    shutil.copyfile(piper_voice(), folder / MODEL_FILE)
    record(folder, piper_inputs(noise_scale=0), NOISELESS_PIPER_TOLERANCE)


def take_noise_as_input(graph: onnx.GraphProto) -> None:
    """Each RandomNormalLike takes the first elements of a new last input instead."""
    graph.input.append(helper.make_tensor_value_info("noise", FLOAT, [None]))
    graph.initializer.append(onnx.numpy_helper.from_array(np.array([0]), "noise/start"))
    nodes = []
    for node in graph.node:
        if node.op_type != "RandomNormalLike":
            nodes.append(node)
            continue
        shape, size, part = (f"{node.output[0]}/{name}" for name in ("shape", "size", "part"))
        nodes += [
            helper.make_node("Shape", node.input, [shape]),
            helper.make_node("ReduceProd", [shape], [size]),
            helper.make_node("Slice", ["noise", "noise/start", size], [part]),
            helper.make_node("Reshape", [part, shape], node.output),
        ]
    del graph.node[:]
    graph.node.extend(nodes)


def write_piper_with_noise(folder: Path) -> None:
    model = onnx.load(piper_voice())
    take_noise_as_input(model.graph)
    onnx.save(model, folder / MODEL_FILE)
    noise = np.random.default_rng(1).standard_normal(NOISE_LENGTH, np.float32)
    record(folder, [[*inputs, noise] for inputs in piper_inputs(noise_scale=0.667)])


def kokoro_inputs() -> list[list[Array]]:
    random = np.random.default_rng(0)
    style = 0.1 * random.standard_normal((1, 256), np.float32)
    return [
        [np.pad(random.integers(43, 68, length), 1)[None], style, np.array([speed], np.float32)]
        for length, speed in ((6, 1.5), (1, 2))
    ]


def write_kokoro(folder: Path) -> None:
    """Every node is checked, but those after a cut start from ONNX Runtime's value there."""
    model = onnx.load(download("onnx-community/Kokoro-82M-v1.0-ONNX", "onnx/model.onnx"))
    graph = model.graph
    graph.output.extend(helper.make_tensor_value_info(name, FLOAT, None) for name in KOKORO_CUTS)
    onnx.save(model, folder / MODEL_FILE)
    oracle = Oracle(folder / MODEL_FILE)
    runs = []
    for inputs in kokoro_inputs():
        waveform, *cuts = oracle(inputs)
        runs.append(Run([*inputs, *cuts], [waveform, *cuts]))
    write_runs(folder, runs)

    for name, value in zip(KOKORO_CUTS, cuts, strict=True):
        given = f"{name}/given"
        graph.input.append(helper.make_tensor_value_info(given, FLOAT, [None] * value.ndim))
        for node in graph.node:
            node.input[:] = [given if operand == name else operand for operand in node.input]
    onnx.save(model, folder / MODEL_FILE)


PUBLISHED: dict[str, Callable[[Path], None]] = {
    "minilm": write_minilm,
    "piper": write_piper,
    "piper_with_noise": write_piper_with_noise,
    "kokoro": write_kokoro,
}
