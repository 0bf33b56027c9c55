"""Packs all that a GPU host needs into one archive: `python -m bench.gpu.kit KIT.tar.gz`.

Whole models travel without their large weights, which the host draws at random.
"""

import argparse
import os
import re
import shutil
import subprocess
import tarfile
import tempfile
from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper

from bench import cases
from bench.gpu import workloads
from bench.gpu.workloads import Operator
from tools.command import BUILD

HERE = Path(__file__).parent
MOST_BYTES = 60 << 20
LARGEST_WEIGHT_KEPT = 128 << 10
ONNX_TYPES = {"f16": "float16", "bf16": "bfloat16", "f32": "float", "i8": "int8"}


def attention_text(operator: Operator) -> str:
    """The op that PyTorch exports, and that the peer times."""
    tensor = f"!torch.vtensor<{list(operator.sizes)},{operator.dtype}>".replace(" ", "")
    return f"""func.func @main(%q: {tensor}, %k: {tensor}, %v: {tensor}) -> {tensor} {{
  %none = torch.constant.none
  %rate = torch.constant.float 0.0
  %no = torch.constant.bool false
  %y = torch.aten.scaled_dot_product_attention %q, %k, %v, %none, %rate, %no, %none, %no
    : {tensor}, {tensor}, {tensor}, !torch.none, !torch.float, !torch.bool, !torch.none, !torch.bool
    -> {tensor}
  return %y : {tensor}
}}
"""


def product_model(operator: Operator) -> onnx.ModelProto:
    element = result = ONNX_TYPES[operator.dtype]
    if operator.kind == "matmul":
        m, n, k = operator.sizes
        op, result = ("MatMulInteger", "int32") if element == "int8" else ("MatMul", result)
        inputs, shape, body = {"a": [m, k], "b": [k, n]}, [m, n], f"y = {op}(a, b)"
    else:
        batch, side, channels, filters = operator.sizes
        inputs, shape = {"x": [batch, side, side, channels]}, [batch, side, side, filters]
        body = """first = Transpose<perm=[0, 3, 1, 2]>(x)
                  sums = Conv<pads=[1, 1, 1, 1]>(first, w)
                  y = Transpose<perm=[0, 2, 3, 1]>(sums)"""
    listed = ", ".join(f"{element}{sizes} {name}" for name, sizes in inputs.items())
    model = onnx.parser.parse_model(
        f'<ir_version: 10, opset_import: ["": 23]> main({listed}) => ({result}{shape} y) {{{body}}}'
    )
    if operator.kind == "convolution":
        weights = np.random.default_rng(0).normal(0, 0.05, (filters, channels, 3, 3))
        dtype = np.float16 if operator.dtype == "f16" else np.float32
        model.graph.initializer.append(numpy_helper.from_array(weights.astype(dtype), "w"))
    return model


def write_operator(operator: Operator, folder: Path) -> Path:
    path = folder / operator.file
    if operator.kind == "attention":
        path.write_text(attention_text(operator))
    else:
        onnx.save(product_model(operator), path)
    return path


def add_model(name: str, folder: Path) -> None:
    source = cases.models_folder() / name
    if not source.exists():
        from bench.export import export  # which imports PyTorch

        export(name)
    model = onnx.load(source / cases.MODEL_FILE)
    offset = 0
    for tensor in model.graph.initializer:
        size = len(tensor.raw_data)
        if size > LARGEST_WEIGHT_KEPT and tensor.data_type == onnx.TensorProto.FLOAT:
            onnx.external_data_helper.set_external_data(
                tensor, workloads.WEIGHTS_FILE, offset, size
            )
            tensor.ClearField("raw_data")
            offset += size
    folder.mkdir(parents=True)
    (folder / cases.MODEL_FILE).write_bytes(model.SerializeToString())
    (folder / workloads.WEIGHT_BYTES_FILE).write_text(f"{offset}\n")
    for path in cases.read_runs(source)[0].inputs:
        shutil.copy(path, folder)


def add_programs(folder: Path) -> None:
    """With the libraries that a bare system may lack. The C and C++ ones are the host's own."""
    folder.mkdir()
    compiler = next(path for path in BUILD.glob("libferrule.so.*") if len(path.suffixes) == 2)
    for path in BUILD / "ferrule", compiler:
        subprocess.run(["strip", "-o", folder / path.name, path], check=True)
    linked = subprocess.check_output(["ldd", compiler], text=True)
    for path in re.findall(r"=> (\S*/lib(?:jansson|zstd|z)\.so\S*)", linked):
        shutil.copy(path, folder)
    cuda = Path(os.environ.get("CUDA_HOME", "/usr/local/cuda"))
    command = [
        "cc",
        "-std=c11",
        "-D_GNU_SOURCE",
        "-O2",
        "-Wall",
        "-Werror",
        f"-isystem{cuda}/include",
    ]
    command += [str(HERE / "vendor_peers.c"), "-o", str(folder / "vendor_peers"), "-ldl"]
    subprocess.run(command, check=True)


def fill(kit: Path, models: list[str]) -> None:
    add_programs(kit / "bin")
    shutil.copy(HERE / "test.sh", kit)
    for name in "__init__.py", "models.py", *(f"gpu/{path.name}" for path in HERE.glob("*.py")):
        (kit / "bench" / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(HERE.parent / name, kit / "bench" / name)
    for folder, operators in ("timed", workloads.TIMED), ("checked", workloads.CHECKED):
        (kit / folder).mkdir()
        for operator in operators:
            write_operator(operator, kit / folder)
    for name in models:
        add_model(name, kit / "models" / name)
    if data := os.environ.get("FERRULE_TEST_DATA"):
        shutil.copytree(Path(data) / "cases", kit / "cases")
    else:
        print("There are no case folders in the kit, since FERRULE_TEST_DATA is not set")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.gpu.kit", description=__doc__)
    parser.add_argument("archive", type=Path)
    parser.add_argument("--models", nargs="*", default=workloads.MODELS)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory(dir=arguments.archive.parent) as scratch:
        kit, staged = Path(scratch) / "gpu-kit", Path(scratch) / "archive"
        kit.mkdir()
        fill(kit, arguments.models)
        with tarfile.open(staged, "w:gz", compresslevel=6) as archive:
            archive.add(kit, kit.name)
        size = staged.stat().st_size
        if size > MOST_BYTES:
            raise SystemExit(f"error: the kit would take {size >> 20} MiB; name fewer --models")
        staged.replace(arguments.archive)
    print(f"{arguments.archive}: {size / (1 << 20):.1f} MiB")


if __name__ == "__main__":
    main()
