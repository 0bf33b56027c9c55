"""The backend tests of the onnx package: a case or more for each operator, and small models."""

import functools
import hashlib
import shutil
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path

import onnx

from conformance import onnx_folders, onnx_operators, page
from conformance.folders import WORK, run_folders
from conformance.suite import Outcome

MODEL_PREFIX = "model_"


def write_cases(root: Path) -> None:
    from onnx.backend.test.case import model, node

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # the cases overflow and divide by zero on purpose
        kinds = {"": node.collect_testcases(None), MODEL_PREFIX: model.collect_testcases()}
    for prefix, cases in kinds.items():
        for case in cases:
            if case.model and case.data_sets:  # the others are downloads
                name = prefix + case.name.removeprefix("test_")
                onnx_folders.write_case(root / name, case.model, case.data_sets)


@functools.cache
def case_root() -> Path:
    """The cases are written once for each version of onnx and of the code that writes them."""
    writer = hashlib.sha256(Path(onnx_folders.__file__).read_bytes()).hexdigest()[:8]
    root = WORK / f"onnx-{onnx.__version__}-{writer}"
    if not root.exists():
        partial = root.with_name(f"{root.name}-partial")
        shutil.rmtree(partial, ignore_errors=True)
        write_cases(partial)
        partial.rename(root)
    return root


def is_numeric_node_test(name: str) -> bool:
    """Whether it tests the standard domain, and has only numeric tensors as inputs and outputs."""
    graph = onnx.load(case_root() / name / "model.onnx").graph
    types = [value.type.tensor_type.elem_type for value in (*graph.input, *graph.output)]
    return (
        not name.startswith(MODEL_PREFIX)
        and not any(node.domain for node in graph.node)
        and not {onnx.TensorProto.UNDEFINED, onnx.TensorProto.STRING}.intersection(types)
    )


class OnnxBackend:
    name = "onnx"
    title = "ONNX"

    def cases(self) -> Sequence[str]:
        return sorted(folder.name for folder in case_root().iterdir())

    def run(self, cases: Sequence[str], device: str) -> Mapping[str, Outcome]:
        return run_folders([case_root() / name for name in cases], device)

    def describe(self, outcomes: Mapping[str, Outcome]) -> str:
        numeric = [outcome for name, outcome in outcomes.items() if is_numeric_node_test(name)]
        summary = page.paragraph(
            f"Of the backend tests in onnx {onnx.__version__}, {page.score(outcomes.values())} "
            "pass. Of its node tests of the standard domain whose inputs and outputs are numeric "
            f"tensors, {page.score(numeric)} pass."
        )
        return f"{onnx_operators.describe()}\n\n{summary}\n\n{page.failure_table(self.name)}"
