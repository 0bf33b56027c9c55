"""Exports models as a case folder for each route, unless that folder is there already."""

import argparse
import os
import shutil
import sys
import traceback
from pathlib import Path

import torch

from bench import cases
from bench import export as benchmarks
from bench.catalog import MODELS
from bench.export import filling
from bench.routes import catalog, int8, quantize
from bench.routes.models import BY_SIZE
from bench.routes.writers import WRITERS, Source, convert_onnx_to_mlir


def link_runs(origin: Path, folder: Path, tolerance: float = cases.TOLERANCE) -> None:
    """Gives `folder` the runs of `origin`, with the `--atol` that `ferrule test` needs."""
    for flag_file in origin.glob(f"{cases.FLAG_FILE_STEM}*.txt"):
        shutil.copy(flag_file, folder)
    for run in cases.read_runs(origin):
        for path in *run.inputs, *run.expected:
            os.link(path, folder / path.name)
    cases.allow_error(folder, tolerance)


class Exporter:
    """Makes one model's case folders, and whatever each of them is made from."""

    def __init__(self, size: str, name: str) -> None:
        self.size, self.name = size, name
        self.folder = catalog.model_folder(size, name)
        self.is_quantized = name in catalog.QUANTIZED_FROM
        self.is_benchmark = size == "full" and name in MODELS
        self.source = Source(BY_SIZE[size][catalog.QUANTIZED_FROM.get(name, name)])

    def original(self) -> Path:
        """The folder of the runs that all routes share. It may hold the ONNX model too."""
        if self.is_benchmark:
            return benchmarks.export(self.name)
        folder = self.folder.parent / ".originals" / self.name
        if not folder.exists():
            with filling(folder) as staged:
                self.write_original(staged)
        return folder

    def write_original(self, folder: Path) -> None:
        if self.is_quantized:
            float_case = Exporter(self.size, catalog.QUANTIZED_FROM[self.name]).export("onnx")
            quantize.QUANTIZERS[self.name](float_case, folder)
            return
        with torch.no_grad():
            for index, inputs in enumerate(self.source.runs):
                arrays = [tensor.numpy() for tensor in inputs]
                cases.write_run(folder, index, arrays, [self.source.module(*inputs).numpy()])

    def write_case(self, route: str, folder: Path) -> None:
        original, path = self.original(), folder / catalog.MODEL_FILES[route]
        tolerance = int8.element_tolerance(original) if self.is_quantized else cases.TOLERANCE
        link_runs(original, folder, tolerance)
        if route == "onnx_mlir":
            convert_onnx_to_mlir(self.export("onnx") / cases.MODEL_FILE, path)
        elif route == "onnx" and (original / cases.MODEL_FILE).exists():
            for file in original.glob(f"{cases.MODEL_FILE}*"):
                shutil.copy(file, folder)  # onnx refuses weights that are links
        else:
            WRITERS[route](self.source, path)
            if path.name == cases.MODEL_FILE:
                benchmarks.check_export(folder)

    def export_layers(self, route: str) -> Path:
        """The case of a quantised model's layers, taken apart."""
        folder = catalog.layers_folder(self.size, self.name) / route
        if not folder.exists():
            with filling(folder) as staged:
                if route == "onnx":
                    int8.write_layers_case(self.original(), staged)
                else:
                    origin = self.export_layers("onnx")
                    link_runs(origin, staged, tolerance=0)
                    path = staged / catalog.MODEL_FILES[route]
                    convert_onnx_to_mlir(origin / cases.MODEL_FILE, path)
        return folder

    def export(self, route: str) -> Path:
        if self.is_quantized:
            self.export_layers(route)
        folder = self.folder / route
        if not folder.exists():
            print(f"Exporting {folder}", flush=True)
            with filling(folder) as staged:
                self.write_case(route, staged)
        return folder


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m bench.routes.export", description=__doc__)
    catalog.add_choice_arguments(parser)
    arguments = parser.parse_args()
    status = 0
    for name, routes in catalog.chosen_routes(arguments).items():
        exporter = Exporter(arguments.size, name)
        for route in routes:
            try:
                exporter.export(route)
            except (Exception, SystemExit):  # one tool's failure does not stop the others
                traceback.print_exc(limit=-3)
                status = 1
    return status


if __name__ == "__main__":
    sys.exit(main())
