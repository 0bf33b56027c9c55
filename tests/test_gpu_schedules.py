"""GPU schedules: each family under a race detector, the reported softmax, and long work."""

import re
from pathlib import Path

import numpy as np
import pytest

OCLGRIND = Path("/usr/lib/oclgrind/liboclgrind-rt-icd.so")

# A map, a transpose, rows along and across memory, a scan, a scatter, both matmuls and attention.
FAMILIES = """ferrule ir 1
function main(%x: f32[17,72], %w: f32[72,16], %long: f32[2,300]) {
  %map = tanh %long
  %turned: f32[72,17] = view %x [i1, i0]
  %sizes = abs %turned
  %along = reduce %long combine=add axes=[1]
  %across = reduce %w combine=max axes=[0]
  %running = scan %long combine=add axis=1
  %at: i64[17,16] = iota mod(7*i0, 5)
  %product = matmul %x, %w
  %scattered = scatter %w, %product, %at [?, i1] combine=add
  %row: f32[1,72] = view %x [3, i1]
  %few = matmul %row, %w
  %q: f32[16,16] = view %w [i0, i1]
  %one: f32[] = constant 1
  %ones: f32[16,72] = view %one []
  %keep: bool[16,72] = iota 1
  %attended = attention %q, %w, %w, %ones, %ones, %keep, %ones
  return %map, %sizes, %along, %across, %running, %scattered, %few, %attended
}
"""


def expected_results(x, w, long):
    scattered = w.copy()
    np.add.at(scattered, 7 * np.arange(17) % 5, x @ w)
    weights = np.exp(w[:16] @ w.T)
    attended = weights @ w / weights.sum(1, keepdims=True)
    rows = long.sum(1, keepdims=True), w.max(0, keepdims=True)
    return np.tanh(long), abs(x.T), *rows, long.cumsum(1), scattered, x[3:4] @ w, attended


def saved(folder, flag, arrays):
    for number, array in enumerate(arrays):
        np.save(folder / f"{flag}{number}.npy", np.ascontiguousarray(array))
    return [f"--{flag}=@{folder}/{flag}{number}.npy" for number in range(len(arrays))]


def run_watched(ferrule, tmp_path, target, build_options=""):
    """Gives the process, and what the race detector wrote."""
    if not OCLGRIND.exists():
        pytest.skip("needs oclgrind")
    random = np.random.default_rng(0)
    shapes = (17, 72), (72, 16), (2, 300)
    # f16 holds these exactly, so only attention's weights are rounded.
    inputs = [(random.integers(-8, 9, shape) / 16).astype(np.float32) for shape in shapes]
    (tmp_path / "model.ir").write_text(FAMILIES)
    log = tmp_path / "oclgrind.log"
    process = ferrule(
        "run",
        tmp_path / "model.ir",
        f"--target={target}",
        "--precision=f16",
        *saved(tmp_path, "input", inputs),
        *saved(tmp_path, "expected_output", expected_results(*inputs)),
        env={
            "OCL_ICD_VENDORS": str(OCLGRIND),
            "OCLGRIND_DATA_RACES": "1",
            "OCLGRIND_UNIFORM_WRITES": "1",
            "OCLGRIND_LOCAL_MEM_SIZE": str(1 << 17),
            "OCLGRIND_BUILD_OPTIONS": build_options,
            "OCLGRIND_MAX_ERRORS": "3",
            "OCLGRIND_LOG": str(log),
        },
    )
    return process, log.read_text()


@pytest.mark.parametrize("target", ["opencl", "opencl:gfx1100", "opencl:sm_90"])
def test_no_family_has_a_race(ferrule, tmp_path, target):
    process, log = run_watched(ferrule, tmp_path, target)
    assert process.returncode == 0, process.stdout + process.stderr
    assert log == ""


def test_without_barriers_the_detector_finds_races(ferrule, tmp_path):
    _, log = run_watched(ferrule, tmp_path, "opencl", "-Dbarrier=mem_fence")
    assert "data race" in log


def test_the_reported_softmax_under_its_own_schedule(ferrule, test_data):
    case = test_data / "cases/reports/vit_softmax_dispatch"
    process = ferrule("test", case, "--target=opencl:gfx1100")
    assert process.stdout.endswith("1 passed, 0 failed\n"), process.stdout + process.stderr


def write_model(tmp_path, parameters, body):
    path = tmp_path / "model.ir"
    path.write_text(f"ferrule ir 1\nfunction main({parameters}) {{\n{body}\nreturn %y\n}}")
    return path


LONG_WORK = {
    "a sum of a prime length": ("%x: f16[2000003]", "%y = reduce %x combine=add axes=[0]"),
    "two long rows": ("%x: f32[2,1000,1000]", "%y = reduce %x combine=max axes=[1, 2]"),
    "a few long columns": ("%x: f32[100000,24]", "%y = reduce %x combine=add axes=[0]"),
    "a long scan": ("%x: f32[1000000]", "%y = scan %x combine=add axis=0"),
    "a few long scans": ("%x: i32[1000000,8]", "%y = scan %x combine=add axis=0"),
    "a small product": ("%x: f16[16,65536], %w: f16[65536,16]", "%y = matmul %x, %w"),
    "one query": (
        "%q: f32[4,1,64], %k: f32[4,4096,64], %s: f32[4,1,4096], %m: bool[4,1,4096]",
        "%y = attention %q, %k, %k, %s, %s, %m, %s",
    ),
    "an append to pages": (
        "%x: f32[80,64,8], %u: f32[4096,8]",
        "%y = scatter %x, %u [div(i0 + 5, 64), mod(i0 + 5, 64), i1] combine=replace",
    ),
}


@pytest.mark.parametrize("name", LONG_WORK)
def test_long_work_is_shared_among_workgroups(ferrule, tmp_path, name):
    model = write_model(tmp_path, *LONG_WORK[name])
    plan = ferrule("inspect", model, "--target=sm_90", "--stage=plan").stdout
    counts = re.findall(r"launch (?!map)\w+ .* in (\d+) tasks", plan)
    assert int(counts[0]) >= 100, plan


def assert_gives(ferrule, model, inputs, expected):
    process = ferrule(
        "run",
        model,
        "--target=opencl",
        *saved(model.parent, "input", inputs),
        *saved(model.parent, "expected_output", [expected]),
        env={"POCL_EXTRA_BUILD_FLAGS": "-cl-opt-disable"},
    )
    assert process.returncode == 0, process.stdout + process.stderr


def test_keys_after_the_last_kept_block_are_not_read(ferrule, tmp_path):
    model = write_model(
        tmp_path,
        "%q: f32[5,8], %k: f32[300,8], %v: f32[300,8], %bias: f32[5,300]",
        """%one: f32[] = constant 1; %ones: f32[5,300] = view %one []; %keep: bool[5,300] = iota 1
        %y = attention %q, %k, %v, %ones, %bias, %keep, %ones""",
    )
    random = np.random.default_rng(0)
    q, k, v = (random.standard_normal((rows, 8), np.float32) for rows in (5, 300, 300))
    last_kept = np.array([[3], [128], [0], [64], [17]])
    bias = np.where(np.arange(300) <= last_kept, 0, np.finfo(np.float32).min).astype(np.float32)
    weights = np.exp(q @ k.T + bias)
    expected = weights @ v / weights.sum(1, keepdims=True)
    v[192:] = np.nan
    assert_gives(ferrule, model, [q, k, v, bias], expected)


# The heads have ordinary scores, none but -inf, and a NaN. The last two have a NaN value too.
@pytest.mark.parametrize(
    ("rule", "empty", "spoilt"),
    [("nan_stays", np.nan, np.nan), ("empty_is_zero", 0, np.nan), ("nan_is_zero", 0, 0)],
)
def test_one_query_follows_the_rule_for_rows(ferrule, tmp_path, rule, empty, spoilt):
    model = write_model(
        tmp_path,
        "%q: f32[3,1,2], %v: f32[3,70,2], %bias: f32[3,1,70]",
        f"""%z: f32[] = constant 1; %k: f32[3,70,2] = view %z []; %ones: f32[3,1,70] = view %z []
        %keep: bool[3,1,70] = iota 1
        %y = attention %q, %k, %v, %ones, %bias, %keep, %ones rows={rule}""",
    )
    v = np.random.default_rng(0).standard_normal((3, 70, 2), np.float32)
    bias = np.zeros((3, 1, 70), np.float32)
    bias[1], bias[2, 0, 5], v[1:, 9] = -np.inf, np.nan, np.nan
    expected = np.array([[v[0].mean(0)], [[empty] * 2], [[spoilt] * 2]], np.float32)
    assert_gives(ferrule, model, [np.ones((3, 1, 2), np.float32), v, bias], expected)


def test_a_running_product_stays_0_though_later_factors_would_overflow(ferrule, tmp_path):
    model = write_model(tmp_path, "%x: f32[600]", "%y = scan %x combine=mul axis=0")
    x = np.arange(600, dtype=np.float32)
    assert_gives(ferrule, model, [x], x.cumprod())
