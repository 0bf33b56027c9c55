"""What is timed on a GPU. The host reads this too, so it needs only the standard library."""

import math
from typing import NamedTuple


class Operator(NamedTuple):
    """One op, whose operands are all of `dtype`.

    The sizes are m, n and k for a matmul; batch, heads, length and depth for attention; and batch,
    side, and channels in and out for a padded 3x3 convolution with its channels last.
    """

    kind: str
    dtype: str
    sizes: tuple[int, ...]

    @property
    def name(self) -> str:
        return f"{self.kind}_{self.dtype}_{'x'.join(map(str, self.sizes))}"

    @property
    def file(self) -> str:
        return f"{self.name}.{'mlir' if self.kind == 'attention' else 'onnx'}"

    @property
    def flops(self) -> int:
        repeats = {"matmul": 1, "attention": 2 * self.sizes[2], "convolution": 9 * self.sizes[1]}
        return 2 * math.prod(self.sizes) * repeats[self.kind]


TIMED = [
    *(Operator("matmul", dtype, (4096, 4096, 4096)) for dtype in ("f16", "bf16", "f32", "i8")),
    Operator("matmul", "f16", (1024, 1024, 1024)),
    Operator("matmul", "f16", (1, 4096, 4096)),
    Operator("attention", "f16", (4, 16, 1024, 64)),
    Operator("attention", "f16", (1, 16, 4096, 128)),
    Operator("convolution", "f16", (8, 56, 128, 128)),
    Operator("convolution", "f32", (8, 56, 128, 128)),
]

# Small enough for the reference. Between them they use each matrix unit, with and without tails.
CHECKED = [
    *(Operator("matmul", dtype, (200, 136, 72)) for dtype in ("f16", "bf16", "f32", "i8")),
    Operator("matmul", "f16", (256, 256, 128)),
    Operator("matmul", "f16", (2048, 2048, 96)),  # the largest tile, on every compute unit
    Operator("attention", "f16", (1, 2, 150, 64)),
    Operator("convolution", "f16", (1, 14, 32, 48)),
]

MODELS = ["gpt2", "vit", "resnet50"]
WEIGHTS_FILE = "weights.bin"
WEIGHT_BYTES_FILE = "weight_bytes.txt"
