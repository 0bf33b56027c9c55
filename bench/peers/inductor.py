"""torch.compile, with frozen weights: just in time, and ahead of time through AOTInductor.

Both compile the PyTorch module that the case was exported from, and keep Inductor's own choice of
channels-last. The first calls MKL for matmuls, and the second oneDNN from a C++ wrapper.
"""

import os
import tempfile
from collections.abc import Sequence
from functools import partial
from typing import Any

from bench import cases, catalog
from bench.peers.peer import Call, Job, Peer, Setting, Stopwatch

PACKAGE_FILE = "package.pt2"
# With one compile thread there is no pool of workers, whose processor time we could not count.
OPTIONS = {"freezing": True, "compile_threads": 1}


def prepare_torch(job: Job, inputs: Sequence[cases.Array]) -> tuple[Any, ...]:
    """Returns the inputs as tensors. The thread count becomes part of the generated code."""
    import torch

    torch.set_num_threads(job.threads)
    torch.set_grad_enabled(False)
    return tuple(map(torch.from_numpy, inputs))


def module_of(job: Job) -> Any:
    from bench.export import ALL_MODELS

    return ALL_MODELS[job.case.name].build_seeded()


def build_package(job: Job, stopwatch: Stopwatch, max_autotune: bool = False) -> None:
    with tempfile.TemporaryDirectory(dir=job.artefact) as empty_cache:
        os.environ["TORCHINDUCTOR_CACHE_DIR"] = empty_cache
        import torch._inductor

        inputs, module = prepare_torch(job, cases.first_inputs(job.case)), module_of(job)
        with stopwatch():
            torch._inductor.aoti_compile_and_package(
                torch.export.export(module, inputs),
                package_path=str(job.artefact / PACKAGE_FILE),
                inductor_configs=OPTIONS | {"max_autotune": max_autotune},
            )


def load_package(job: Job, inputs: Sequence[cases.Array]) -> Call:
    import torch

    tensors = list(prepare_torch(job, inputs))
    # aoti_load_package wraps this loader, after importing the whole compiler.
    loader: Any = torch._C._aoti.AOTIModelPackageLoader
    model = loader(str(job.artefact / PACKAGE_FILE), "model", False, 1, -1)
    return lambda: model.run(tensors)


def compile_on_first_call(job: Job, inputs: Sequence[cases.Array]) -> Call:
    os.environ["TORCHINDUCTOR_CACHE_DIR"] = str(job.artefact)
    import torch._inductor.config

    for name, value in OPTIONS.items():  # tracing reads `freezing` too, so it must be global
        setattr(torch._inductor.config, name, value)
    tensors, compiled = prepare_torch(job, inputs), torch.compile(module_of(job), dynamic=False)
    return lambda: [compiled(*tensors)]


def fill_cache(job: Job, stopwatch: Stopwatch) -> None:
    call = compile_on_first_call(job, cases.first_inputs(job.case))
    with stopwatch():
        call()


def load_just_in_time(job: Job, inputs: Sequence[cases.Array]) -> Call:
    call = compile_on_first_call(job, inputs)
    call()  # traces the module again, and finds its kernels in the cache
    return call


def settings(model: str) -> list[Setting]:
    if model in catalog.QUANTIZED_FROM:
        return []  # these exist only as ONNX files
    found = [
        Setting("AOTInductor", load_package, build_package, "package"),
        Setting("just in time", load_just_in_time, fill_cache, "cache"),
    ]
    if model in catalog.TRANSFORMERS:  # on a CPU, only matmuls are tuned
        tune = partial(build_package, max_autotune=True)
        found.append(Setting("AOTInductor, max-autotune", load_package, tune, "tuned"))
    return found


PEER = Peer("torch", "torch.compile", "torch", "torch", settings, compiles_ahead=True)
