"""Writes blocks.gguf, a tensor of random blocks in each type, and their values as values.npz.

Both come from llama.cpp's `gguf` package (0.19), which the tests do not otherwise need.
"""

from pathlib import Path

import gguf
import numpy as np

TYPES = "Q8_0 Q4_0 Q4_1 Q5_0 Q5_1 Q2_K Q3_K Q4_K Q5_K Q6_K F16 BF16 IQ4_NL"
HERE = Path(__file__).parent

random = np.random.default_rng(0)
writer = gguf.GGUFWriter(HERE / "blocks.gguf", "none")
writer.add_array("words", ["a", "bc"])
values = {}
for name in TYPES.split():
    kind = gguf.GGMLQuantizationType[name]
    length, size = gguf.GGML_QUANT_SIZES[kind]
    shape = (16, 2 * size) if name in ("Q8_0", "Q4_0") else (2, 256 // length * size)
    while name not in values or not np.abs(values[name]).max() < 1e30:  # no scale is NaN
        blocks = random.integers(0, 256, shape, np.uint8)
        if length == 1:
            blocks = gguf.quantize(random.standard_normal((2, 256), np.float32), kind)
        values[name] = gguf.dequantize(blocks, kind)
    writer.add_tensor(name, blocks.view(np.uint8), raw_dtype=kind)
writer.write_header_to_file()
writer.write_kv_data_to_file()
writer.write_tensors_to_file()
writer.close()
np.savez_compressed(HERE / "values.npz", **values)
