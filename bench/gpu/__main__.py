"""Times Ferrule on a GPU beside cuBLAS, cuDNN and PyTorch. Run it in an unpacked kit.

Every figure is the median time from the start of a call to the end of its work, with operands and
results on the device.
"""

import argparse
import array
import json
import os
import random
import subprocess
import sys
from pathlib import Path
from typing import Any, NamedTuple

from bench.gpu import workloads

KIT = Path(__file__).resolve().parent.parent.parent
LIBRARIES = os.pathsep.join(filter(None, [str(KIT / "bin"), os.environ.get("LD_LIBRARY_PATH")]))
NOT_POSSIBLE = 3  # an exit status


class Row(NamedTuple):
    name: str
    ours: list[str]  # for `ferrule bench`
    theirs: list[str]  # for the peers: a kind, a type, and sizes or a model's name
    flops: int = 0


def draw_weights(folder: Path) -> None:
    """The period is a prime, so that no two weights are equal and stored once."""
    size = int((folder / workloads.WEIGHT_BYTES_FILE).read_text())
    path = folder / workloads.WEIGHTS_FILE
    if path.exists() and path.stat().st_size == size:
        return
    generator = random.Random(0)
    period = array.array("f", [generator.gauss(0, 0.02) for _ in range(1_000_003)]).tobytes()
    with path.open("wb") as file:
        for start in range(0, size, len(period)):
            file.write(period[: size - start])


def list_rows(small: bool, match: str) -> list[Row]:
    folder, operators = ("checked", workloads.CHECKED) if small else ("timed", workloads.TIMED)
    rows = [
        Row(
            op.name,
            [f"{KIT}/{folder}/{op.file}"],
            [op.kind, op.dtype, *map(str, op.sizes)],
            op.flops,
        )
        for op in operators
    ]
    for model in [] if small else sorted(KIT.glob("models/*")):
        inputs = [f"--input=@{path}" for path in sorted(model.glob("input*.npy"))]
        for dtype in "f32", "f16":
            flags = [str(model / "model.onnx"), f"--precision={dtype}", *inputs]
            rows.append(Row(f"{model.name}_{dtype}", flags, ["model", dtype, model.name]))
    return [row for row in rows if match in row.name]


def measure(command: list[str], **environment: str) -> dict[str, Any]:
    """What the program printed as JSON, or its status and why it printed nothing."""
    process = subprocess.run(
        command, capture_output=True, text=True, cwd=KIT, env={**os.environ, **environment}
    )
    if process.returncode == 0:
        found: dict[str, Any] = json.loads(process.stdout.splitlines()[-1])
        return found
    return {"status": process.returncode, "error": process.stderr.strip()[-400:]}


def time_row(row: Row, device: str, runs: int, flags: list[str]) -> dict[str, dict[str, Any]]:
    if row.theirs[0] == "model":
        draw_weights(KIT / "models" / row.theirs[2])
    ours = [f"{KIT}/bin/ferrule", "bench", *row.ours, f"--device={device}", f"--runs={runs}"]
    times = {
        "Ferrule": measure(
            [*ours, "--json", *flags], LD_LIBRARY_PATH=LIBRARIES, FERRULE_CACHE="off"
        )
    }
    if times["Ferrule"].get("status") == NOT_POSSIBLE:
        return times
    kind, _, index = device.partition(":")
    theirs = [index or "0", str(runs), *row.theirs]
    pytorch = [sys.executable, "-m", "bench.gpu.torch_peer"]
    if kind == "cuda" and row.theirs[0] == "attention":
        times["vendor"] = measure([*pytorch, "--cudnn", *theirs])
    elif kind == "cuda" and row.theirs[0] != "model":
        times["vendor"] = measure([f"{KIT}/bin/vendor_peers", *theirs])
    times["PyTorch"] = measure([*pytorch, *(["--or-cpu"] if kind == "opencl" else []), *theirs])
    return times


def print_row(row: Row, times: dict[str, dict[str, Any]]) -> None:
    ours = times["Ferrule"].get("median_ms")
    cells = [f"{ours:.4g}" if ours else "failed"]
    cells.append(f"{row.flops / ours * 1e-9:.3g}" if ours and row.flops else "")
    for peer in "vendor", "PyTorch":
        theirs = times.get(peer, {}).get("median_ms")
        cells += [
            f"{theirs:.4g}" if theirs else "",
            f"{theirs / ours:.0%}" if ours and theirs else "",
        ]
    print(f"| {row.name} | {' | '.join(cells)} |", flush=True)


def main() -> int:
    parser = argparse.ArgumentParser(prog="python3 -m bench.gpu", description=__doc__)
    is_amd = Path("/dev/kfd").exists() and not Path("/dev/nvidiactl").exists()
    parser.add_argument("--device", default="hip" if is_amd else "cuda")
    parser.add_argument("--target", help="by default the device's own")
    parser.add_argument("--runs", type=int, default=30)
    parser.add_argument("--match", default="", help="only the rows with this in their names")
    parser.add_argument("--small", action="store_true", help="tiny sizes, to try the tools out")
    parser.add_argument("--json", type=Path, help="also write every figure to this file")
    arguments = parser.parse_args()
    flags = [f"--target={arguments.target}"] if arguments.target else []

    print("| | Ferrule, ms | TFLOP/s | cuBLAS or cuDNN, ms | our speed | PyTorch, ms | our speed |")
    print("|---|---|---|---|---|---|---|")
    results = {}
    for row in list_rows(arguments.small, arguments.match):
        results[row.name] = time_row(row, arguments.device, arguments.runs, flags)
        print_row(row, results[row.name])
    notes = [
        f"{engine}: {figures.get('error') or figures.get('product')}"
        for times in results.values()
        for engine, figures in times.items()
    ]
    print("", *dict.fromkeys(notes), sep="\n")
    if arguments.json:
        arguments.json.write_text(json.dumps(results, indent=1))
    return max((abs(times["Ferrule"].get("status", 0)) for times in results.values()), default=0)


if __name__ == "__main__":
    sys.exit(main())
