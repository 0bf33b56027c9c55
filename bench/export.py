"""Exports benchmark models as case folders: `python -m bench.export NAME...`."""

import argparse
import shutil
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import onnxruntime
import torch
from onnxruntime import quantization

from bench import cases, catalog
from bench.models import MODELS, Forward, Inputs, Model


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
    torch.manual_seed(0)
    module = model.build().eval()
    runs = model.make_runs()
    with torch.no_grad():
        for index, inputs in enumerate(runs):
            arrays = [tensor.numpy() for tensor in inputs]
            cases.write_run(folder, index, arrays, [module(*inputs).numpy()])
    write_onnx(module, runs[0], folder / cases.MODEL_FILE, model.input_names, model.dynamic_axes)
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


def export(name: str, again: bool = False) -> Path:
    """The case folder of model `name`, exported first if it is not there."""
    folder = cases.models_folder() / name
    if again or not folder.exists():
        print(f"Exporting {name} to {folder}", flush=True)
        with filling(folder) as staged:
            if name in catalog.QUANTIZED_FROM:
                export_quantized(export(catalog.QUANTIZED_FROM[name]), staged)
            else:
                export_float(MODELS[name], staged)
    return folder


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.export", description=__doc__)
    parser.add_argument("models", nargs="+", choices=[*MODELS, *catalog.QUANTIZED_FROM])
    parser.add_argument("--again", action="store_true", help="replace an earlier export")
    arguments = parser.parse_args()
    for name in arguments.models:
        export(name, arguments.again)


if __name__ == "__main__":
    main()
