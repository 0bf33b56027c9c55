"""Which models the suite takes by which routes, and where their case folders are kept.

Importing this does not load PyTorch.
"""

import argparse
import hashlib
from pathlib import Path

from bench import cases

SIZES = ("small", "full")

# A route is one way from a PyTorch module to a file. Each has a writer in writers.py.
MODEL_FILES = {
    "onnx": "model.onnx",
    "onnx_legacy": "model.onnx",
    "onnx_mlir": "model.mlir",
    "pt2": "model.pt2",
    "pt2_decomposed": "model.pt2",
    "torch_mlir": "model.mlir",
    "turbine": "model.mlir",
    "linalg": "model.mlir",
}

MAIN_ROUTES = ("onnx", "onnx_mlir", "pt2", "torch_mlir")  # must be as fast as each other
FLOAT_ROUTES = tuple(route for route in MODEL_FILES if route != "linalg")
QUANTIZED_ROUTES = ("onnx", "onnx_mlir")

ROUTES_OF = {
    "gpt2": FLOAT_ROUTES,
    "gpt2_dynamic": FLOAT_ROUTES,
    "opt125m": FLOAT_ROUTES,
    "opt125m_masked": FLOAT_ROUTES,
    "vit": (*FLOAT_ROUTES, "linalg"),
    "resnet50": (*FLOAT_ROUTES, "linalg"),
    "vae": FLOAT_ROUTES,
    "vae_encoder": FLOAT_ROUTES,
    "raft": FLOAT_ROUTES,
    "resnet50_int8": QUANTIZED_ROUTES,
    "raft_int8": QUANTIZED_ROUTES,
    "raft_int8_pow2": QUANTIZED_ROUTES,
    "vae_attention": ("pt2", "torch_mlir", "turbine"),
    "vae1024": ("onnx", "torch_mlir"),
}

# At full size these are held to a peak memory, in MiB, and are not timed.
MEMORY_LIMITS = {"vae_attention": 600, "vae1024": 4096}

QUANTIZED_FROM = {"resnet50_int8": "resnet50", "raft_int8": "raft", "raft_int8_pow2": "raft"}


def model_folder(size: str, model: str) -> Path:
    """Holds one case folder for each route. An export depends on both lock files."""
    lock_file = cases.REPOSITORY / "tools" / "mlir-tools.lock"
    digest = hashlib.sha256(lock_file.read_bytes()).hexdigest()
    return cases.models_folder() / f"routes-{digest[:16]}" / size / model


def layers_folder(size: str, model: str) -> Path:
    """The same for a quantised model's layers, taken apart."""
    return model_folder(size, model).with_name(".layers") / model


def add_choice_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--size", choices=SIZES, default="full")
    parser.add_argument("--models", nargs="*", choices=ROUTES_OF, help="all by default")
    parser.add_argument("--routes", nargs="*", choices=MODEL_FILES, help="all by default")


def chosen_routes(arguments: argparse.Namespace) -> dict[str, list[str]]:
    """For each chosen model, those of the chosen routes that it has, if any."""
    wanted = arguments.routes or MODEL_FILES
    return {
        model: routes
        for model in arguments.models or ROUTES_OF
        if (routes := [route for route in ROUTES_OF[model] if route in wanted])
    }
