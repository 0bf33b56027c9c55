"""Sharded models, as threads of one process and as processes under mpirun."""

import json
import os
import shutil
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
import torch
import torch.distributed as dist
import torch.distributed._functional_collectives as collectives
from torch.testing._internal.distributed.fake_pg import FakeStore

from examples import two_ranks

TESTS = Path(__file__).parent


def mpirun(ranks, *words, cwd=None, env=None):
    if not shutil.which("mpirun"):
        pytest.skip("needs Open MPI")
    command = [*two_ranks.mpirun(ranks), *map(str, words)]
    environment = {**os.environ, **(env or {})}
    return subprocess.run(
        command, capture_output=True, text=True, cwd=cwd, env=environment, timeout=120
    )


@pytest.fixture(params=["threads", "mpi"])
def job(request, ferrule, build_folder, tmp_path):
    """Runs a command as so many ranks, in the test's folder."""

    def run(ranks, *words):
        if request.param == "threads":
            return ferrule(*words, f"--ranks={ranks}", cwd=tmp_path)
        return mpirun(ranks, build_folder / "ferrule", *words, cwd=tmp_path)

    return run


def succeeds(process):
    assert process.returncode == 0, process.stdout + process.stderr
    return process


# ---- PyTorch's collectives


@contextmanager
def group_of(ranks):
    dist.init_process_group("fake", rank=0, world_size=ranks, store=FakeStore())
    yield dist.group.WORLD
    dist.destroy_process_group()


def export(function, path, *inputs, dynamic=False):
    module = type("Model", (torch.nn.Module,), {"forward": lambda _, *x: function(*x)})()
    shapes = (tuple({0: torch.export.Dim.DYNAMIC} for _ in inputs),) if dynamic else None
    torch.export.save(torch.export.export(module, inputs, dynamic_shapes=shapes), path)


@pytest.fixture(scope="module")
def programs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("programs")

    def each_kind(x):
        summed = x * 2
        dist.all_reduce(summed)
        return (
            summed,
            collectives.all_reduce(x.t().half(), "min", group).float(),
            *collectives.all_reduce_coalesced([x, x[0].long()], "max", group),
            collectives.all_gather_tensor(x, 1, group),
            collectives.reduce_scatter_tensor(x, "avg", 0, group),
            collectives.broadcast(x, 1, group),
            collectives.all_to_all_single(x, None, None, group),
        )

    with group_of(3) as group:
        export(each_kind, folder / "each_kind.pt2", torch.ones(6, 5))
        export(
            lambda x: collectives.all_reduce(x, "sum", group) + 0,
            folder / "sum.pt2",
            torch.ones(4),
            dynamic=True,
        )
        for rank, (taken, given) in enumerate([([1, 0], [1, 3]), ([3, 4], [0, 4])]):
            export(
                lambda x, taken=taken, given=given: collectives.all_to_all_single(
                    x, taken, given, group
                ),
                folder / f"uneven.{rank}.pt2",
                torch.ones(4, 2),
            )
    return folder


def save_inputs(folder, tensors):
    for rank, tensor in enumerate(tensors):
        np.save(folder / f"x.{rank}.npy", tensor.numpy())
    return "--input=@x.{rank}.npy"


def check_each_kind(job, programs, folder, *flags):
    xs = 10 * torch.randn(3, 6, 5, generator=torch.Generator().manual_seed(0))
    for rank in range(3):
        own = xs[:, 2 * rank : 2 * rank + 2]
        expected = [(2 * xs).sum(0), xs.half().amin(0).t().float(), xs.amax(0)]
        expected += [xs[:, 0].long().amax(0), torch.cat(list(xs), 1), own.mean(0), xs[1]]
        for i, y in enumerate([*expected, own.flatten(0, 1)]):
            np.save(folder / f"y{i}.{rank}.npy", y.contiguous().numpy())
    checks = [f"--expected_output=@y{i}.{{rank}}.npy" for i in range(8)]
    process = job(3, "run", programs / "each_kind.pt2", save_inputs(folder, xs), *checks, *flags)
    assert succeeds(process).stdout.count("all results match") == 3


def test_each_kind_of_collective(job, programs, tmp_path):
    check_each_kind(job, programs, tmp_path)


@pytest.mark.parametrize("job", ["threads"], indirect=True)
def test_a_gpus_tensors_go_through_the_host(job, programs, tmp_path):
    xs = torch.arange(6.0).view(2, 3)
    flags = [save_inputs(tmp_path, xs), "--expected_output=3xf32=3,5,7", "--device=opencl"]
    succeeds(job(2, "run", programs / "sum.pt2", *flags))


def test_parts_of_different_lengths(job, programs, tmp_path):
    xs = torch.arange(16.0).view(2, 4, 2)
    flags = [save_inputs(tmp_path, xs), "--output=@y.{rank}.npy"]
    succeeds(job(2, "run", programs / "uneven.{rank}.pt2", *flags))
    assert np.array_equal(np.load(tmp_path / "y.0.npy"), xs[0, :1])
    assert np.array_equal(np.load(tmp_path / "y.1.npy"), torch.cat([xs[0, 1:], xs[1]]))


def test_one_module_serves_jobs_of_any_size_and_only_rank_0_speaks(
    job, ferrule, programs, tmp_path
):
    succeeds(ferrule("compile", programs / "sum.pt2", "-o", tmp_path / "sum.frl"))
    for ranks in (1, 4):
        process = succeeds(job(ranks, "run", "sum.frl", "--input=2xf32=1,{rank}"))
        assert process.stdout.splitlines()[1:] == [f"2xf32={ranks} {sum(range(ranks))}"]
    timing = succeeds(job(2, "bench", "sum.frl", "--input=300000xf32=1", "--json"))
    assert json.loads(timing.stdout)["runs"] == 20


def test_a_shard_does_not_run_alone(ferrule, programs):
    process = ferrule("run", programs / "sum.pt2", "--input=2xf32=1")
    assert process.returncode == 2
    assert "one rank's part of a model" in process.stderr


@pytest.mark.parametrize(
    ("model", "inputs", "message"),
    [
        ("each_kind", [(6, 5), (6, 5)], "the model is for 3 ranks, but the job has 2"),
        ("sum", [(4,), (300000,)], "has a tensor of another size"),
        ("sum", [(300000,), (2, 2)], "rank 1: main: error"),
        ("sum", [(4,)], "rank 1: x.1.npy: error"),
    ],
)
def test_a_rank_that_fails_ends_the_job(job, programs, tmp_path, model, inputs, message):
    flag = save_inputs(tmp_path, [torch.ones(shape) for shape in inputs])
    dropped = ["--output="] * (7 if model == "each_kind" else 0)
    process = job(2, "run", programs / f"{model}.pt2", flag, "--output=@y.npy", *dropped)
    assert process.returncode in (2, 3)
    assert message in process.stderr
    assert not (tmp_path / "y.npy").exists()


def test_the_example_matches_the_unsharded_model(build_folder, tmp_path):
    if not shutil.which("mpirun"):
        pytest.skip("needs Open MPI")
    runs = two_ranks.run_both_ways(tmp_path, width=64, layers=2)
    assert [len(run.peaks) for run in runs] == [1, 2]
    assert all(run.error < 1e-5 for run in runs)


# ---- IREE's devices

ON = [f"#hal.device.promise<@device_{number}>" for number in (2, 10, 11)]
# The second device keeps a total, and its branch decides a size that the others then need.
THREE_DEVICES = f"""
util.global private @w {{stream.affinity = {ON[2]}}} = #flow.parameter.named<"w"> : tensor<4xf32>
util.global private mutable @total {{stream.affinity = {ON[1]}}} = dense<1.0> : tensor<4xf32>
func.func @main(%x: tensor<4xf32> {{iree.abi.affinity = {ON[0]}}})
    -> (tensor<?xf32>, tensor<4xf32>) {{
  %square = arith.mulf %x, %x : tensor<4xf32>
  %there = flow.tensor.transfer %square : tensor<4xf32> to {ON[1]}
  %old = util.global.load @total : tensor<4xf32>
  %new = arith.addf %old, %there : tensor<4xf32>
  util.global.store %new, @total : tensor<4xf32>
  %c0 = arith.constant 0 : index
  %five = arith.constant 5.0 : f32
  %first = tensor.extract %new[%c0] : tensor<4xf32>
  %is_large = arith.cmpf ogt, %first, %five : f32
  %part = scf.if %is_large -> tensor<?xf32> {{
    %three = tensor.extract_slice %new[0] [3] [1] : tensor<4xf32> to tensor<3xf32>
    %any = tensor.cast %three : tensor<3xf32> to tensor<?xf32>
    scf.yield %any : tensor<?xf32>
  }} else {{
    %any = tensor.cast %x : tensor<4xf32> to tensor<?xf32>
    scf.yield %any : tensor<?xf32>
  }}
  %w = util.global.load @w : tensor<4xf32>
  %last = flow.tensor.transfer %new : tensor<4xf32> to {ON[2]}
  %scaled = arith.mulf %last, %w : tensor<4xf32>
  return %part, %scaled : tensor<?xf32>, tensor<4xf32>
}}"""


@pytest.fixture
def three_devices(tmp_path):
    from safetensors.numpy import save_file

    (tmp_path / "model.mlir").write_text(THREE_DEVICES)
    save_file({"w": np.float32([1, 2, 3, 4])}, tmp_path / "w.safetensors")


@pytest.mark.parametrize(("ranks", "first"), [(2, 1), (3, 3)])
def test_every_rank_gets_the_whole_models_results(job, three_devices, tmp_path, ranks, first):
    x = torch.tensor([first, 2.0, 0, -1])
    total = 1 + x * x
    flags = [save_inputs(tmp_path, [x] * ranks), "--parameters=w.safetensors"]
    outputs = ["--output=@part.{rank}.npy", "--output=@scaled.{rank}.npy"]
    succeeds(job(ranks, "run", "model.mlir", *flags, *outputs))
    mixed = succeeds(job(ranks, "run", "model.mlir", *flags, outputs[0], "--output=-"))
    assert mixed.stdout.count("result[1]") == 1
    for rank in range(ranks):
        assert np.array_equal(np.load(tmp_path / f"part.{rank}.npy"), total[:3] if first > 2 else x)
        assert np.array_equal(np.load(tmp_path / f"scaled.{rank}.npy"), total * torch.arange(1, 5))


def test_a_ranks_module_has_only_its_own_weights_and_state(ferrule, three_devices, tmp_path):
    succeeds(ferrule("compile", "model.mlir", "--ranks=3", "-o", "{rank}.frl", cwd=tmp_path))
    shown = [succeeds(ferrule("inspect", tmp_path / f"{rank}.frl")).stdout for rank in range(3)]
    assert ["total: f32[4]" in text for text in shown] == [False, True, False]
    assert ["w: f32[4]" in text for text in shown] == [False, False, True]
    process = ferrule("run", "0.frl", "--ranks=3", "--input=4xf32=1", cwd=tmp_path)
    assert process.returncode == 2
    assert "the module is for rank 0, but this is rank 1" in process.stderr


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--ranks=2", "-o", "model.frl"], "-o needs {rank} in it"),
        (["--ranks=4", "-o", "{rank}.frl"], "the model has 3 devices, too few for 4 ranks"),
        (["--ranks=2", "-o", "{rank}.frl", "--state=x"], "--state cannot split a cache"),
    ],
)
def test_a_split_that_cannot_be(ferrule, three_devices, tmp_path, flags, message):
    process = ferrule("compile", "model.mlir", *flags, cwd=tmp_path)
    assert process.returncode == (3 if "--state=x" in flags else 2)
    assert message in process.stderr


def test_toy_llama_on_two_ranks(test_data, build_folder):
    paths = {"PYTHONPATH": f"{build_folder / 'python'}:{TESTS}"}
    process = mpirun(2, sys.executable, "-m", "toy_llama", test_data, env=paths)
    assert sorted(succeeds(process).stdout.splitlines()) == ["rank 0 agrees", "rank 1 agrees"]
