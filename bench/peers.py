"""The engines that Ferrule is compared with. To add one, write its loader and a row of PEERS.

A loader imports its own library, so that each engine's process holds only that engine.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from bench.cases import MODEL_FILE, Array

# Computes the results for inputs that were bound beforehand.
Call = Callable[[], list[Array]]
# A loaded model. It binds inputs and allocates results, which is not timed.
Loaded = Callable[[Sequence[Array]], Call]


@dataclass(frozen=True)
class Peer:
    package: str  # the one whose version is reported
    load: Callable[[Path, int], Loaded]  # from a model file and a thread count
    # Offline optimisers to try, by name. Each writes a model into a folder and returns its path,
    # or None if it has nothing for this case. The fastest model that is still right is timed.
    optimizers: dict[str, Callable[[Path, Path], Path | None]]


def load_onnxruntime(model: Path, threads: int) -> Loaded:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_ALL
    options.intra_op_num_threads = threads
    options.add_session_config_entry("session.intra_op.allow_spinning", "1")
    session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])

    def bind(inputs: Sequence[Array]) -> Call:
        names = [argument.name for argument in session.get_inputs()]
        feed = dict(zip(names, inputs, strict=True))
        results: list[Array] = session.run(None, feed)
        binding = session.io_binding()
        for name, array in feed.items():
            binding.bind_cpu_input(name, array)
        for output, array in zip(session.get_outputs(), results, strict=True):
            array.fill(0)  # what is checked must come from the call that is timed
            binding.bind_output(output.name, "cpu", 0, array.dtype, array.shape, array.ctypes.data)

        def call() -> list[Array]:
            session.run_with_iobinding(binding)
            return results

        return call

    return bind


# The family of fusion patterns that ONNX Runtime's transformer optimiser should look for. Its
# "gpt2" family adds little to "bert", and crashes on a Gemm that has no bias.
TRANSFORMER_FAMILIES = {"gpt2": "bert", "gpt2_dynamic": "bert", "opt125m": "bert", "vit": "vit"}
TRANSFORMER_SIZES = {"num_heads": 12, "hidden_size": 768}  # the same in all four


def optimize_transformer(case: Path, folder: Path) -> Path | None:
    if case.name not in TRANSFORMER_FAMILIES:
        return None
    from onnxruntime.transformers.optimizer import optimize_model

    # Level 0 leaves the general rewrites to the session, which applies all of them.
    optimized = optimize_model(
        str(case / MODEL_FILE), TRANSFORMER_FAMILIES[case.name], opt_level=0, **TRANSFORMER_SIZES
    )
    optimized.save_model_to_file(str(folder / MODEL_FILE), use_external_data_format=True)
    return folder / MODEL_FILE


PEERS = {
    "ONNX Runtime": Peer(
        "onnxruntime", load_onnxruntime, {"transformer optimiser": optimize_transformer}
    ),
}
