"""Shards a stack of transformer MLP blocks over two ranks, and runs it under mpirun.

Each rank holds half of every block's hidden units, and one all-reduce adds their results up.
"""

import argparse
import os
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
import torch.distributed as dist
from torch import nn
from torch.testing._internal.distributed.fake_pg import FakeStore

from tools.command import FERRULE, ferrule, output_of


class Block(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(width)
        self.up = nn.Linear(width, 4 * width)
        self.down = nn.Linear(4 * width, width)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        y: torch.Tensor = self.down(nn.functional.gelu(self.up(self.norm(x))))
        return x + y


class Shard(nn.Module):
    """One rank's part of a block: some rows of the first matrix, and those columns of the next."""

    def __init__(self, block: Block, rank: int, ranks: int) -> None:
        super().__init__()

        def part(weight: torch.Tensor, axis: int) -> nn.Parameter:
            return nn.Parameter(weight.detach().chunk(ranks, axis)[rank].clone())

        self.norm, self.down_bias = block.norm, block.down.bias
        self.up, self.up_bias = part(block.up.weight, 0), part(block.up.bias, 0)
        self.down = part(block.down.weight, 1)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        hidden = nn.functional.gelu(nn.functional.linear(self.norm(x), self.up, self.up_bias))
        y = nn.functional.linear(hidden, self.down)
        dist.all_reduce(y)
        return x + y + self.down_bias  # added once, after the sum


def export_shards(blocks: list[Block], x: torch.Tensor, ranks: int, folder: Path) -> None:
    """A fake process group lets one process export every rank's program."""
    for rank in range(ranks):
        dist.init_process_group("fake", rank=rank, world_size=ranks, store=FakeStore())
        shard = nn.Sequential(*(Shard(block, rank, ranks) for block in blocks))
        torch.export.save(torch.export.export(shard, (x,)), folder / f"model.{rank}.pt2")
        dist.destroy_process_group()


def mpirun(ranks: int) -> list[str]:
    """These flags only let it start in a container, on however few cores."""
    as_root = ["--allow-run-as-root"] if os.geteuid() == 0 else []
    return ["mpirun", *as_root, "--oversubscribe", "--bind-to", "none", "-n", str(ranks)]


@dataclass
class Run:
    error: float  # against the unsharded PyTorch model, relative to its largest result
    peaks: list[int]  # each process's resident bytes


def run(folder: Path, model: str, ranks: int, expected: torch.Tensor) -> Run:
    module, peaks = folder / f"{model}.frl", folder / f"peaks.{ranks}"
    ferrule("compile", folder / f"{model}.pt2", f"--ranks={ranks}", "-o", module)
    measure = ["time", "--format=%M", "--append", f"--output={peaks}"]
    command = [FERRULE, "run", module, f"--input=@{folder}/x.npy", f"--output=@{folder}/y.npy"]
    output_of([*(mpirun(ranks) if ranks > 1 else []), *measure, *command])
    error = (torch.from_numpy(np.load(folder / "y.npy")) - expected).abs().max()
    kibibytes = map(int, peaks.read_text().split())
    return Run(float(error / expected.abs().max()), [1024 * peak for peak in kibibytes])


@torch.no_grad()
def run_both_ways(folder: Path, width: int, layers: int) -> tuple[Run, Run]:
    torch.manual_seed(0)
    blocks, x = [Block(width) for _ in range(layers)], torch.randn(8, width)
    whole = nn.Sequential(*blocks)
    np.save(folder / "x.npy", x.numpy())
    torch.export.save(torch.export.export(whole, (x,)), folder / "whole.pt2")
    export_shards(blocks, x, 2, folder)
    expected = whole(x)
    return run(folder, "whole", 1, expected), run(folder, "model.{rank}", 2, expected)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--width", type=int, default=1024)
    parser.add_argument("--layers", type=int, default=12)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        whole, sharded = run_both_ways(Path(folder), options.width, options.layers)
    print(f"One process: {whole.peaks[0] / 1e6:.0f} MB, within {whole.error:.1e} of PyTorch")
    shares = [f"{peak / 1e6:.0f} MB ({peak / whole.peaks[0]:.0%})" for peak in sharded.peaks]
    print(f"Two ranks: {' and '.join(shares)}, within {sharded.error:.1e} of PyTorch")


if __name__ == "__main__":
    main()
