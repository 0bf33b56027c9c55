"""What the pretrained examples share: from a PyTorch module to a Ferrule module, and calling it."""

import tempfile
import time
from pathlib import Path

import numpy as np
import torch

from tools.command import ferrule


class CompiledModel:
    """A compiled module with one input and one result, which is called like the original."""

    def __init__(
        self,
        module: torch.nn.Module,
        example: torch.Tensor,
        dynamic_axes: dict[int, str] | None = None,
    ) -> None:
        self.scratch = tempfile.TemporaryDirectory(prefix="ferrule-example-")
        self.folder = Path(self.scratch.name)
        print("Exporting to ONNX", flush=True)
        torch.onnx.export(
            module.eval(),
            (example,),
            self.folder / "model.onnx",
            dynamic_shapes=(dynamic_axes,) if dynamic_axes else None,
            verbose=False,
        )
        start = time.perf_counter()
        ferrule("compile", self.folder / "model.onnx", "-o", self.folder / "model.frl")
        print(f"Compiled in {time.perf_counter() - start:.1f} s\n")

    def __call__(self, tensor: torch.Tensor) -> torch.Tensor:
        argument, result = self.folder / "argument.npy", self.folder / "result.npy"
        np.save(argument, tensor.contiguous().numpy())
        ferrule("run", self.folder / "model.frl", f"--input=@{argument}", f"--output=@{result}")
        return torch.from_numpy(np.load(result))
