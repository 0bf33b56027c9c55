"""ONNX Runtime, with all graph optimisations, spinning workers and bound inputs and results."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from bench import cases, catalog
from bench.peers.peer import Call, Job, Peer, Setting, Stopwatch

OPTIMIZED_FILE = "optimized.onnx"


def load(
    job: Job, inputs: Sequence[cases.Array], optimized: bool = False, switch: str | None = None
) -> Call:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_ALL
    options.intra_op_num_threads = job.threads
    options.add_session_config_entry("session.intra_op.allow_spinning", "1")
    if switch:
        options.add_session_config_entry(switch, "1")
    model = job.artefact / OPTIMIZED_FILE if optimized else job.model
    session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])

    binding = session.io_binding()
    for argument, array in zip(session.get_inputs(), inputs, strict=True):
        binding.bind_cpu_input(argument.name, array)
    expected = [np.load(path, mmap_mode="r") for path in cases.read_runs(job.case)[0].expected]
    results = [np.zeros(array.shape, array.dtype) for array in expected]
    for output, array in zip(session.get_outputs(), results, strict=True):
        binding.bind_output(output.name, "cpu", 0, array.dtype, array.shape, array.ctypes.data)

    def call() -> list[cases.Array]:
        session.run_with_iobinding(binding)
        return results

    return call


def optimize_transformer(job: Job, stopwatch: Stopwatch) -> None:
    from onnxruntime.transformers.optimizer import optimize_model

    heads, width = catalog.TRANSFORMERS[job.case.name]
    # The "gpt2" family of patterns adds little to "bert", and crashes on a Gemm that has no bias.
    family = {"vit": "vit", "t5_encoder": "t5", "whisper_encoder": "bart"}.get(
        job.case.name, "bert"
    )
    with stopwatch():
        # Level 0 leaves the general rewrites to the session, which applies all of them.
        optimized = optimize_model(str(job.model), family, heads, width, opt_level=0)
        optimized.save_model_to_file(
            str(job.artefact / OPTIMIZED_FILE), use_external_data_format=True
        )


def settings(model: str) -> list[Setting]:
    found = [Setting("as exported", load)]
    if model in catalog.TRANSFORMERS:
        load_optimized = partial(load, optimized=True)
        found.append(
            Setting("transformer optimiser", load_optimized, optimize_transformer, "fused")
        )
    if model in catalog.QUANTIZED_FROM:  # without VNNI, its default integer sums can saturate
        for switch in "x64quantprecision", "disable_quant_qdq":
            found.append(Setting(switch, partial(load, switch=f"session.{switch}")))
    return found


PEER = Peer("onnxruntime", "ONNX Runtime", "onnxruntime", "onnxruntime", settings)
