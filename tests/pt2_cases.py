"""Exports PyTorch functions as case folders, with what PyTorch computes as the expected values."""

import numpy as np
import torch
from torch.utils import _pytree as pytree


class Function(torch.nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, *inputs):
        return self.function(*inputs)


def export(model, inputs, dynamic=None):
    """`dynamic` has an entry for each input, as `dynamic_shapes` takes them."""
    if not isinstance(model, torch.nn.Module):
        model, dynamic = Function(model), dynamic and (tuple(dynamic),)
    return torch.export.export(model, tuple(inputs), dynamic_shapes=dynamic)


def write_case(folder, program, model, runs):
    """Each run is a list of inputs."""
    folder.mkdir(parents=True)
    torch.export.save(program, folder / "model.pt2")
    for number, inputs in enumerate(runs):
        with torch.no_grad():
            outputs = [x for x in pytree.tree_leaves(model(*inputs)) if x is not None]
        flags = []
        for flag, values in (("input", inputs), ("expected_output", outputs)):
            for position, value in enumerate(values):
                name = f"{flag}_{number}_{position}.npy"
                np.save(folder / name, np.array(torch.as_tensor(value).detach().numpy(), order="C"))
                flags.append(f"--{flag}=@{name}\n")
        (folder / f"run_module_io_flags_{number}.txt").write_text("".join(flags))
    return folder


def assert_matches(ferrule, *folders):
    for device in ("reference", "cpu"):
        process = ferrule("test", f"--device={device}", *folders)
        assert process.stdout.endswith(f"{len(folders)} passed, 0 failed\n"), process.stderr
