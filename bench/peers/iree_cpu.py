"""IREE's LLVM back end for this processor, on its task runtime with spinning workers."""

import sys
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from bench import cases, catalog
from bench.peers.peer import Call, Job, Peer, Setting, Stopwatch
from tools.command import output_of

MODULE_FILE = "module.vmfb"
FOR_THIS_PROCESSOR = (
    "--iree-hal-target-device=local",
    "--iree-hal-local-target-device-backends=llvm-cpu",
    "--iree-llvmcpu-target-cpu=host",
    "--iree-llvmcpu-stack-allocation-limit=131072",  # its default refuses some attention layers
)
TILED = ("--iree-opt-level=O3", "--iree-opt-data-tiling", "--iree-llvmcpu-enable-ukernels=all")
UNTILED = ("--iree-opt-level=O2",)
SPIN_MICROSECONDS = 200


def import_onnx(job: Job, source: Path) -> None:
    output_of([sys.executable, "-m", "iree.compiler.tools.import_onnx", job.model, "-o", source])


def import_pytorch(job: Job, source: Path) -> None:
    from bench.export import ALL_MODELS
    from bench.routes.writers import Source, write_with_turbine

    write_with_turbine(Source(ALL_MODELS[job.case.name]), source)


def build(job: Job, stopwatch: Stopwatch, flags: Sequence[str], from_onnx: bool = True) -> None:
    """Only `iree-compile` is timed, not the import that comes before it."""
    from iree.compiler.tools.binaries import find_tool

    source = job.artefact / "source.mlir"
    (import_onnx if from_onnx else import_pytorch)(job, source)
    command = [find_tool("iree-compile"), source, *FOR_THIS_PROCESSOR, *flags]
    with stopwatch():
        output_of([*command, "-o", job.artefact / MODULE_FILE])
    source.unlink()


def load(job: Job, inputs: Sequence[cases.Array]) -> Call:
    from iree import runtime

    runtime.flags.parse_flags(
        f"--task_topology_max_group_count={job.threads}",
        f"--task_worker_spin_us={SPIN_MICROSECONDS}",
    )
    config = runtime.Config("local-task")
    module = runtime.VmModule.mmap(config.vm_instance, str(job.artefact / MODULE_FILE))
    name = next(name for name in module.function_names if "$" not in name and name[0] != "_")
    function = runtime.load_vm_module(module, config)[name]
    arguments = [runtime.asdevicearray(config.device, array) for array in inputs]

    def call() -> Sequence[object]:
        results = function(*arguments)
        return results if isinstance(results, tuple) else [results]

    return call


def settings(model: str) -> list[Setting]:
    found = [
        Setting("O3, data tiling", load, partial(build, flags=TILED), "tiled"),
        Setting("O2", load, partial(build, flags=UNTILED), "untiled"),
    ]
    if model not in catalog.QUANTIZED_FROM:
        from_pytorch = partial(build, flags=TILED, from_onnx=False)
        found.append(Setting("O3, data tiling, by Turbine", load, from_pytorch, "turbine"))
    return found


PEER = Peer("iree", "IREE", "iree-base-runtime", "iree.runtime", settings, compiles_ahead=True)
