"""Times one workload in eager PyTorch on a GPU, and prints the figure as JSON."""

import argparse
import contextlib
import functools
import json
import statistics
import time
from collections.abc import Callable
from typing import Any

try:
    import torch
except ImportError:
    raise SystemExit("it is not installed") from None

TYPES = {"f16": torch.float16, "bf16": torch.bfloat16, "f32": torch.float32, "i8": torch.int8}
WARM_UP_RUNS = 3


def whole_model(name: str, dtype: torch.dtype, device: str) -> Callable[[], object]:
    from bench.models import MODELS

    try:
        module = MODELS[name].build_seeded().to(device, dtype)
    except ImportError as error:
        raise SystemExit(f"{name} needs {error.name}, which is not installed") from None
    inputs = MODELS[name].make_runs()[0]
    moved = [x.to(device, dtype if x.is_floating_point() else x.dtype) for x in inputs]
    return functools.partial(module, *moved)


def operator(kind: str, dtype: torch.dtype, sizes: list[int], device: str) -> Callable[[], object]:
    def draw(*shape: int) -> torch.Tensor:
        if dtype == torch.int8:  # as Ferrule's and cuBLAS's are
            return torch.randint(2, shape, dtype=dtype, device=device)
        return (torch.rand(shape, device=device) * 2 - 1).to(dtype)

    if kind == "matmul":
        m, n, k = sizes
        if dtype == torch.int8:  # the fast kernels want the right operand by columns
            return functools.partial(torch._int_mm, draw(m, k), draw(n, k).T)
        return functools.partial(torch.mm, draw(m, k), draw(k, n))
    if kind == "attention":
        attend = torch.nn.functional.scaled_dot_product_attention
        return functools.partial(attend, draw(*sizes), draw(*sizes), draw(*sizes))
    batch, side, channels, filters = sizes
    x = draw(batch, side, side, channels).permute(0, 3, 1, 2)
    weights = draw(filters, 3, 3, channels).permute(0, 3, 1, 2)
    return functools.partial(torch.conv2d, x, weights, padding=1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cudnn", action="store_true", help="attention through cuDNN alone")
    parser.add_argument("--or-cpu", action="store_true", help="on the CPU if there is no GPU")
    parser.add_argument("index", type=int)
    parser.add_argument("runs", type=int)
    parser.add_argument("kind")
    parser.add_argument("dtype", choices=TYPES)
    parser.add_argument("sizes", nargs="+")
    arguments = parser.parse_args()
    has_gpu = torch.cuda.is_available()
    if not (has_gpu or arguments.or_cpu):
        raise SystemExit(f"{torch.__version__} finds no GPU; it may be built for a later driver")
    device = f"cuda:{arguments.index}" if has_gpu else "cpu"
    torch.backends.cudnn.benchmark = True
    torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = False  # f32 means f32
    dtype = TYPES[arguments.dtype]
    if arguments.kind == "model":
        call = whole_model(arguments.sizes[0], dtype, device)
    else:
        call = operator(arguments.kind, dtype, list(map(int, arguments.sizes)), device)
    choice: Any = contextlib.nullcontext()
    if arguments.cudnn:
        from torch.nn.attention import SDPBackend, sdpa_kernel

        choice = sdpa_kernel(SDPBackend.CUDNN_ATTENTION)
    times = []
    with torch.inference_mode(), choice:
        for _ in range(WARM_UP_RUNS + arguments.runs):
            start = time.perf_counter()
            call()
            if has_gpu:
                torch.cuda.synchronize(device)
            times.append(time.perf_counter() - start)
    place = torch.cuda.get_device_name(device) if has_gpu else "the CPU"
    product = f"{'cuDNN through ' * arguments.cudnn}PyTorch {torch.__version__} on {place}"
    median = statistics.median(times[WARM_UP_RUNS:])
    print(json.dumps({"median_ms": median * 1e3, "product": product}))


if __name__ == "__main__":
    main()
