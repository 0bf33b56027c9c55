"""Exports benchmark models as case folders: `python -m bench.export NAME...`."""

import argparse
import shutil
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from unittest import mock

import numpy as np
import onnxruntime
import torch
from onnxruntime import quantization

from bench import cases, catalog
from bench.models import MODELS, Forward, Inputs, Model
from bench.routes import int8
from bench.wider_models import DEPTHS, OPERATORS, WIDER_MODELS

ALL_MODELS = MODELS | WIDER_MODELS | OPERATORS | DEPTHS
LEGACY_OPSET = 17


@contextmanager
def filling(folder: Path) -> Iterator[Path]:
    """Gives a scratch folder that replaces `folder` only if the block runs to its end."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent, prefix=".partial-") as scratch:
        staged = Path(scratch) / folder.name
        staged.mkdir()
        yield staged
        shutil.rmtree(folder, ignore_errors=True)
        staged.rename(folder)


def write_onnx(
    module: torch.nn.Module,
    example: Inputs,
    path: Path,
    input_names: Sequence[str],
    dynamic_axes: Sequence[str] = (),
) -> None:
    """Exports `module`. `dynamic_axes` names the leading axes of every input that may vary."""
    dynamic_shapes = None
    if dynamic_axes:
        # Tracing takes an axis of size 1 for a constant, so trace at twice the batch.
        example = tuple(torch.cat([tensor, tensor]) for tensor in example)
        per_input = tuple(dict(enumerate(dynamic_axes)) for _ in example)
        dynamic_shapes = (per_input,) if isinstance(module, Forward) else per_input
    torch.onnx.export(
        module,
        example,
        path,
        input_names=list(input_names),
        output_names=["output"],
        dynamic_shapes=dynamic_shapes,
        dynamo=True,
        verbose=False,
    )


def write_onnx_by_tracing(
    module: torch.nn.Module,
    example: Inputs,
    path: Path,
    input_names: Sequence[str],
    dynamic_axes: Sequence[str] = (),
) -> None:
    """The same with PyTorch's older exporter."""
    # This exporter cannot write transformers' search for packed sequences. Our inputs have none.
    with mock.patch("transformers.masking_utils.find_packed_sequence_indices", return_value=None):
        torch.onnx.export(
            module,
            example,
            path,
            input_names=list(input_names),
            output_names=["output"],
            dynamic_axes={name: dict(enumerate(dynamic_axes)) for name in input_names},
            opset_version=LEGACY_OPSET,
            dynamo=False,
        )


def name_inputs(session: onnxruntime.InferenceSession, run: cases.Run) -> dict[str, cases.Array]:
    names = [argument.name for argument in session.get_inputs()]
    return {name: np.load(path) for name, path in zip(names, run.inputs, strict=True)}


def check_export(folder: Path) -> None:
    """Exporters have bugs too: an export counts only once ONNX Runtime agrees with PyTorch."""
    session = onnxruntime.InferenceSession(folder / cases.MODEL_FILE)
    for run in cases.read_runs(folder):
        results = session.run(None, name_inputs(session, run))
        error = cases.relative_error(results, [np.load(path) for path in run.expected])
        print(f"  {run.input_shape()}: ONNX Runtime is within {error:.1e} of PyTorch")
        if error > cases.TOLERANCE:
            raise SystemExit(f"error: the export of {folder.name} does not match PyTorch")


def export_float(model: Model, folder: Path) -> None:
    module = model.build_seeded()
    runs = model.make_runs()
    with torch.no_grad():
        for index, inputs in enumerate(runs):
            arrays = [tensor.numpy() for tensor in inputs]
            cases.write_run(folder, index, arrays, [module(*inputs).numpy()])
    write = write_onnx_by_tracing if model.legacy_exporter else write_onnx
    write(module, runs[0], folder / cases.MODEL_FILE, model.input_names, model.dynamic_axes)
    check_export(folder)


class Calibration:
    """Hands the quantiser one set of inputs."""

    def __init__(self, inputs: dict[str, cases.Array]) -> None:
        self.remaining = iter([inputs])

    def get_next(self) -> dict[str, cases.Array] | None:
        return next(self.remaining, None)


def export_quantized(
    float_folder: Path,
    folder: Path,
    activation_type: quantization.QuantType = quantization.QuantType.QUInt8,
    extra_options: dict[str, bool] | None = None,
    adjust: Callable[[Path], None] | None = None,
) -> None:
    """PyTorch has no such model, so the expected results are ONNX Runtime's, unoptimised.

    `adjust` may rewrite the quantised file before it is run.
    """
    float_model, model = float_folder / cases.MODEL_FILE, folder / cases.MODEL_FILE
    inputs = name_inputs(
        onnxruntime.InferenceSession(float_model), cases.read_runs(float_folder)[0]
    )
    quantization.quantize_static(
        float_model,
        model,
        Calibration(inputs),
        quant_format=quantization.QuantFormat.QDQ,
        activation_type=activation_type,
        weight_type=quantization.QuantType.QInt8,
        extra_options=extra_options,
    )
    if adjust:
        adjust(model)
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    expected = onnxruntime.InferenceSession(model, options).run(None, inputs)
    cases.write_run(folder, 0, list(inputs.values()), expected)


def record_noise(folder: Path) -> None:
    """Stores what a quantised case's results are judged by."""
    (folder / cases.NOISE_FILE).write_text(f"{int8.mean_noise(folder)}\n")
    cases.allow_error(folder, int8.element_tolerance(folder))


def export(name: str, again: bool = False) -> Path:
    """The case folder of model `name`, exported first if it is not there."""
    folder = cases.models_folder() / name
    if again or not folder.exists():
        print(f"Exporting {name} to {folder}", flush=True)
        with filling(folder) as staged:
            if name in catalog.QUANTIZED_FROM:
                export_quantized(export(catalog.QUANTIZED_FROM[name]), staged)
                record_noise(staged)
            else:
                export_float(ALL_MODELS[name], staged)
                cases.allow_error(staged)
    return folder


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.export", description=__doc__)
    parser.add_argument("models", nargs="+", choices=[*ALL_MODELS, *catalog.QUANTIZED_FROM])
    parser.add_argument("--again", action="store_true", help="replace an earlier export")
    arguments = parser.parse_args()
    for name in arguments.models:
        export(name, arguments.again)


if __name__ == "__main__":
    main()
