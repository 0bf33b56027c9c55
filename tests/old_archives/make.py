"""Writes a case folder beside this file, with whichever PyTorch runs it.

PyTorch 2.7 and 2.8 keep weights in pickles, and no later release can write their layouts.
"""

from pathlib import Path

import numpy as np
import torch


class Model(torch.nn.Module):
    """Has tied weights, a buffer that is a view, a bf16 constant, a branch and a dynamic size."""

    def __init__(self) -> None:
        super().__init__()
        self.first, self.second = torch.nn.Linear(4, 4), torch.nn.Linear(4, 4)
        self.second.weight = self.first.weight
        self.register_buffer("window", torch.randn(4, 6).t()[1:5], persistent=False)
        self.offsets = torch.arange(4, dtype=torch.bfloat16)

    def forward(self, x: torch.Tensor, y: torch.Tensor) -> tuple[torch.Tensor, ...]:
        with torch.no_grad():
            z = self.second(self.first(x)) @ self.window + self.offsets
        z[:, 1:].add_(1)
        chosen = torch.cond(x.sum() > 0, lambda t: t.sin(), lambda t: t.cos(), (z,))
        return chosen, z.masked_fill(z > 1, -torch.inf), y[1:] + x


def main() -> None:
    torch.manual_seed(0)
    model, rows = Model().eval(), torch.export.Dim("rows", max=50)
    examples = (torch.randn(3, 4), torch.randn(4, 4))
    program = torch.export.export(model, examples, dynamic_shapes=({0: rows}, {0: rows + 1}))
    for module in program.graph_module.modules():
        for node in module.graph.nodes:
            node.meta.pop("stack_trace", None)
    folder = Path(__file__).parent / f"pytorch_{torch.__version__}"
    folder.mkdir(exist_ok=True)
    torch.export.save(program, folder / "model.pt2")
    inputs, flags = (torch.randn(5, 4), torch.randn(6, 4)), []
    for flag, tensors in (("input", inputs), ("expected_output", model(*inputs))):
        for position, tensor in enumerate(tensors):
            np.save(folder / f"{flag}_{position}.npy", tensor.detach().numpy())
            flags.append(f"--{flag}=@{flag}_{position}.npy\n")
    (folder / "run_module_io_flags.txt").write_text("".join(flags))


if __name__ == "__main__":
    main()
