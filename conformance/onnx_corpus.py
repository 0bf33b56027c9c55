"""ONNX's node tests as iree-import-onnx wrote them in MLIR, from the outside corpus."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path

from conformance import page
from conformance.folders import run_folders
from conformance.suite import Outcome


class OnnxCorpus:
    name = "corpus"
    title = "ONNX in MLIR"

    def __init__(self) -> None:
        data = os.environ.get("FERRULE_TEST_DATA")
        found = Path(data).resolve().glob("corpus/onnx_ops/test_*") if data else []
        self.folders = {folder.name: folder for folder in sorted(found)}

    def cases(self) -> Sequence[str]:
        return list(self.folders)

    def run(self, cases: Sequence[str], device: str) -> Mapping[str, Outcome]:
        return run_folders([self.folders[name] for name in cases], device)

    def describe(self, outcomes: Mapping[str, Outcome]) -> str:
        summary = page.paragraph(
            "The `onnx_ops` cases of iree-test-suites are older node tests, converted by "
            f"`iree-import-onnx`. {page.score(outcomes.values())} pass."
        )
        return f"{summary}\n\n{page.failure_table(self.name)}"
