"""Devices as users meet them: OpenCL for real, and CUDA and HIP on the mock drivers."""

import json
import shutil
import subprocess
import sys
import threading

import numpy as np
import pytest

import ferrule as package

NOT_POSSIBLE = 3

MODEL = """ferrule ir 1
function look_up(%at: i64[n]) {
  %table: f32[4] = constant [10, 20, 30, 40]
  %found: f32[n] = gather %table, %at [?]
  %sums = scan %found combine=add axis=0
  return %sums
}
function repeat(%x: f32[3], %limit: i64[]) {
  read_size %limit as k
  guard nonneg(k) "{} is negative", k
  %start: bool[] = iota nonneg(k - 4)
  %loop = while %start, %x as (%go: bool[], %list: f32[m]) {
    %again: bool[] = iota nonneg(k - m - 4)
    %longer = concat %list, %x axis=0
    return %again, %longer
  }
  %y = result %loop index=1
  return %y
}
function step(%x: f32[2], state %total: f32[2] = [1, 2]) {
  %next = add %total, %x
  %flipped = neg %x
  return %next, %flipped into %x, %next into %total
}
"""
NEGATE = "ferrule ir 1\nfunction main(%x: f32[n,3]) { %y = neg %x; return %y }\n"
ONE_ROW = ["--input=1x3xf32=1,2,3", "--expected_output=1x3xf32=-1,-2,-3"]


@pytest.fixture(scope="module")
def opencl():
    try:
        package.to_device(np.zeros(1), "opencl")
    except package.DeviceError as error:
        pytest.skip(f"needs an OpenCL device: {error}")


@pytest.fixture(scope="module")
def mock(build_folder):
    """The environment in which the drivers are the mocks."""
    if not (build_folder / "mock").is_dir():
        pytest.skip("needs the mock drivers, which make test builds")
    return {"LD_LIBRARY_PATH": str(build_folder / "mock")}


@pytest.fixture(scope="module")
def folder(ferrule, tmp_path_factory):
    folder = tmp_path_factory.mktemp("devices")
    (folder / "model.ir").write_text(NEGATE)
    (folder / "run_module_io_flags.txt").write_text("\n".join(ONE_ROW))
    targets = {"host": "host", "opencl": "opencl", "gpus": "sm_80,sm_90,gfx942"}
    for name, target in targets.items():
        process = ferrule("compile", "model.ir", f"-o={name}.frl", f"--target={target}", cwd=folder)
        assert process.returncode == 0, process.stderr
    return folder


@pytest.fixture(scope="module")
def functions(opencl):
    """Our LLVM compiles it, and then the driver's own, in this one process."""
    module = package.compile(MODEL.encode(), device="opencl")
    assert module.target == "opencl"
    return module, *module.functions.values()


# ---- OpenCL


def test_one_module_serves_every_size_and_outlives_a_fault(functions):
    _, look_up, *_ = functions
    table = np.array([10, 20, 30, 40], np.float32)
    for length in 5, 0, 1, 3000, 2:
        at = np.arange(length) * 7 % 4
        np.testing.assert_array_equal(look_up(at), np.cumsum(table[at]))
        with pytest.raises(package.InvalidError, match="an index is out of range"):
            look_up(np.append(at, 1 << 40))


def test_sizes_and_loops_depend_on_data(functions):
    repeat = functions[2]
    x = np.array([1, 2, 3], np.float32)
    for limit, copies in (0, 1), (4, 2), (12, 4):
        np.testing.assert_array_equal(repeat(x, limit), np.tile(x, copies))
    with pytest.raises(package.InvalidError, match="-2 is negative"):
        repeat(x, -2)


def test_state_and_tensors_stay_on_the_device(functions):
    module = functions[0].fresh()
    step = module.functions["step"]
    here = np.array([5, 7], np.float32)
    there = package.to_device(here, "opencl")
    total = step(there)
    assert (total.device, total.dtype, total.shape) == ("opencl:0", "float32", (2,))
    assert there.numpy().tolist() == [-5, -7]
    assert np.asarray(step(total)).tolist() == [12, 18]
    module.state["total"].assign(np.array([100, 200], np.float32))
    assert step(here).tolist() == [105, 207] and here.tolist() == [-5, -7]
    module.reset()
    assert np.from_dlpack(module.state["total"], device="cpu").tolist() == [1, 2]
    with pytest.raises(BufferError, match="cannot be shared"):
        total.__dlpack__()
    with pytest.raises(package.InvalidError, match="cannot assign"):
        total.assign(np.zeros(3, np.float32))
    with pytest.raises(
        package.InvalidError, match="on the device opencl:0, and the call runs on cpu"
    ):
        package.compile(NEGATE.encode())(package.to_device(np.zeros((1, 3), np.float32), "opencl"))


def test_threads_share_a_module(opencl, folder):
    negate, wrong = package.load(folder / "opencl.frl"), []

    def work(rows):
        x = np.arange(rows * 3, dtype=np.float32).reshape(rows, 3)
        wrong.extend(rows for _ in range(20) if not np.array_equal(negate(x), -x))

    threads = [threading.Thread(target=work, args=(rows,)) for rows in (1, 50, 300)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert not wrong


@pytest.mark.parametrize(
    "line", ["run model.ir --device=opencl", "run model.ir --target=opencl:gfx1100"]
)
def test_a_device_and_a_target_imply_each_other(ferrule, opencl, folder, line):
    process = ferrule(*line.split(), *ONE_ROW, cwd=folder)
    assert (process.returncode, process.stdout) == (0, "all results match\n"), process.stderr


def test_the_runner_times_kernels_on_the_device(opencl, build_folder, folder):
    command = [
        build_folder / "ferrule-run",
        "bench",
        "opencl.frl",
        "--runs=2",
        "--profile",
        "--json",
    ]
    figures = json.loads(subprocess.check_output([*command, *ONE_ROW], cwd=folder))
    assert figures["device"] == "opencl:0"
    assert [kernel["count"] for kernel in figures["kernels"]] == [1]


def test_verify_reads_the_devices_memory(ferrule, opencl, folder):
    process = ferrule("verify", "model.ir", "--device=opencl", ONE_ROW[0], cwd=folder)
    assert "1 launch agrees with the reference, and so do the results" in process.stdout


def test_cases_go_on_after_a_failure(ferrule, opencl, folder, tmp_path):
    for name in "abc":
        (tmp_path / name).mkdir()
        for file in "model.ir", "run_module_io_flags.txt":
            shutil.copy(folder / file, tmp_path / name)
    (tmp_path / "b/run_module_io_flags.txt").write_text(
        f"{ONE_ROW[0]}\n--expected_output=1x3xf32=0"
    )
    process = ferrule("test", "a", "b", "c", "--device=opencl", cwd=tmp_path)
    assert process.stdout == "pass a\nFAIL b\npass c\n2 passed, 1 failed\n"


SAMPLE = [
    "reports/vit_softmax_dispatch",
    "corners/onnx_if_guards_out_of_range_gather",
    "corners/onnx_nonzero_some_none_one",
    "corners/onnx_dynamic_multi_head_attention",
    "corners/torch_mutated_buffers",
]


def test_a_sample_of_the_cases(ferrule, opencl, test_data):
    process = ferrule("test", "--device=opencl", *(test_data / "cases" / name for name in SAMPLE))
    assert process.returncode == 0, process.stdout + process.stderr


# ---- What is missing, or does not fit

NO_GPU = {"MOCK_GPU_DEVICES": "0"}


@pytest.mark.parametrize(
    ("line", "setting", "status", "words"),
    [
        ("run model.ir --device=cuda", NO_GPU, 3, "the CUDA driver finds no device"),
        ("bench gpus.frl --device=hip", NO_GPU, 3, "the HIP driver finds no device"),
        ("run gpus.frl", NO_GPU, 3, "driver finds no device"),
        ("verify model.ir --device=hip", NO_GPU, 3, "the HIP driver finds no device"),
        ("test . --device=cuda", NO_GPU, 3, "the CUDA driver finds no device"),
        ("test . --target=sm_80", NO_GPU, 3, "the CUDA driver finds no device"),
        ("run model.ir --device=opencl", {"OCL_ICD_VENDORS": "none.icd"}, 3, "OpenCL driver"),
        ("run model.ir --device=cuda:2", {}, 3, "there is no device 2"),
        ("run model.ir --device=cuda", {"MOCK_GPU_ARCHITECTURE": "7.5"}, 3, "'sm_75' is not supp"),
        ("run gpus.frl --device=hip", {"MOCK_GPU_ARCHITECTURE": "gfx1100"}, 3, "--target=gfx1100"),
        ("run gpus.frl --device=cpu", {}, 3, "does not run on the device cpu"),
        ("run host.frl --device=cuda", {}, 3, "does not run on the device cuda:0"),
        ("run opencl.frl --device=hip", {}, 3, "does not run on the device hip:0"),
        ("run model.ir --device=cpu --target=sm_80", {}, 2, "does not run on --device=cpu"),
        ("verify model.ir --device=cuda --target=opencl:sm_90", {}, 2, "does not run on"),
        ("verify model.ir --device=reference", {}, 2, "name another"),
    ],
)
def test_refusals(ferrule, mock, folder, line, setting, status, words):
    process = ferrule(*line.split(), cwd=folder, env={**mock, **setting})
    assert process.returncode == status
    assert words in process.stderr


def test_a_library_that_is_no_driver(ferrule, build_folder, folder, tmp_path):
    arguments = ("run", "model.ir", "--device=cuda")
    place = {"cwd": folder, "env": {"LD_LIBRARY_PATH": str(tmp_path)}}
    (tmp_path / "libcuda.so.1").write_bytes(b"")
    process = ferrule(*arguments, **place)
    assert process.returncode == NOT_POSSIBLE and "there is no CUDA driver" in process.stderr
    shutil.copy(build_folder / "libferrule_runtime.so", tmp_path / "libcuda.so.1")
    process = ferrule(*arguments, **place)
    assert process.returncode == NOT_POSSIBLE and "libcuda.so.1 has no cuInit" in process.stderr


def test_a_driver_that_is_loaded_comes_before_the_systems(ferrule, build_folder, folder, tmp_path):
    """As PyTorch's own copy of HIP must, whatever its release. The error tells which was taken."""
    for name in "libamdhip64.so", "libamdhip64.so.6":
        shutil.copy(build_folder / "libferrule_runtime.so", tmp_path / name)
    environment = {"LD_LIBRARY_PATH": str(tmp_path), "LD_PRELOAD": "libamdhip64.so.6"}
    process = ferrule("run", "gpus.frl", "--device=hip", cwd=folder, env=environment)
    assert "libamdhip64.so.6 has no hipInit" in process.stderr


# ---- DLPack, on the mocks. Their kernels do nothing, so this follows addresses and copies.

DLPACK_SCRIPT = """
import ctypes, sys
import numpy as np, ferrule

kind, coded, stream, target = sys.argv[1], int(sys.argv[2]), int(sys.argv[3]), sys.argv[4]

class Tensor(ctypes.Structure):
    _fields_ = [("data", ctypes.c_void_p), ("device", ctypes.c_int * 2), ("rank", ctypes.c_int),
                ("dtype", ctypes.c_uint8 * 4), ("shape", ctypes.POINTER(ctypes.c_int64)),
                ("strides", ctypes.POINTER(ctypes.c_int64)), ("offset", ctypes.c_uint64)]

def inside(capsule):
    get = ctypes.pythonapi.PyCapsule_GetPointer
    get.restype, get.argtypes = ctypes.POINTER(Tensor), [ctypes.py_object, ctypes.c_char_p]
    return get(capsule, b"dltensor").contents

class Foreign:
    def __init__(self, tensor, change=lambda _: None):
        self.tensor, self.change, self.__dlpack_device__ = tensor, change, tensor.__dlpack_device__
    def __dlpack__(self, *, stream):
        self.stream = stream
        capsule = self.tensor.__dlpack__()
        self.change(inside(capsule))
        return capsule

def refusal(value):
    try:
        module(value)
    except ferrule.InvalidError as error:
        return str(error)

module = ferrule.load("gpus.frl", device=f"{kind}:1")
assert module.target == target
values = np.arange(6, dtype=np.float32).reshape(2, 3)
x = Foreign(ferrule.to_device(values, f"{kind}:1"))
y = module(x)
assert x.stream == stream and y.__dlpack_device__() == (coded, 1)
capsule = y.__dlpack__(stream=7)
del y
seen = inside(capsule)
assert (seen.device[:], seen.dtype[:], seen.shape[:2]) == ([coded, 1], [2, 32, 1, 0], [2, 3])
assert seen.strides[:2] == [3, 1] and seen.rank == 2 and seen.data

def second_row(tensor):
    tensor.shape[0], tensor.offset = 1, 12

assert ferrule.to_device(Foreign(x.tensor, second_row), f"{kind}:1").numpy().tolist() == [[3, 4, 5]]
assert "not contiguous" in refusal(Foreign(x.tensor, lambda t: t.strides.__setitem__(0, 4)))
assert f"on the device {kind}:0" in refusal(Foreign(ferrule.to_device(values, kind)))
assert isinstance(module(values), np.ndarray)
"""


@pytest.mark.parametrize("vendor", ["cuda 2 1 sm_90", "hip 10 0 gfx942"])
def test_dlpack(mock, build_folder, folder, vendor):
    architecture = "12.0" if "cuda" in vendor else "gfx942"
    environment = {"PYTHONPATH": build_folder / "python", "MOCK_GPU_ARCHITECTURE": architecture}
    command = [sys.executable, "-c", DLPACK_SCRIPT, *vendor.split()]
    process = subprocess.run(
        command, cwd=folder, env={**mock, **environment}, capture_output=True, text=True
    )
    assert (process.returncode, process.stderr) == (0, "")
