"""Both schedules of attention, and the skipping of masked keys, against ONNX Runtime."""

import re

import pytest
from kernel_cases import RUNNABLE_TARGETS, inspect, row, scalars, write_row

SIZES = tuple({"m": m, "n": n} for m, n in [(1, 1), (1, 300), (8, 65), (9, 17), (80, 333)])
LOWEST = "-3.4028234e38"
SHAPES = "int64[1] one = {1}, int64[1] two = {2}, int64 i = {1}, int64 o = {0}"
# Whether each key is at or before the query, where the last of both line up.
CAUSAL = """size = Shape <start=-2> (qk)  m = Gather (size, o)  n = Gather (size, i)
    gap = Sub (n, m)  row = Range (gap, n, i)  column = Range (o, n, i)
    place = Unsqueeze (row, one)  sees = LessOrEqual (column, place)"""


def attention(scores, heads=(2, 2), features=(40, 24), queries="m", extra=""):
    (count, shared), (depth, width) = heads, features
    inputs = f"""float[2,{count},{queries},{depth}] q, float[2,{shared},n,{depth}] k,
        float[2,{shared},n,{width}] v{extra}"""
    constants = f"{scalars(root=6.5, low=LOWEST, zero=0, never='-inf', rare=2.3)}, {SHAPES}"
    constants += f", int64[5] copies = {{1,1,{count // shared},1,1}}"
    body = ""
    for name, size in {"k": depth, "v": width}.items():
        constants += f", int64[4] {name}_shape = {{2,{count},-1,{size}}}"
        body += f"""{name}5 = Unsqueeze ({name}, two)  {name}s = Expand ({name}5, copies)
            {name}4 = Reshape ({name}s, {name}_shape)  """
    body += f"""t = Transpose <perm=[0,1,3,2]> (k4)  qk = MatMul (q, t)  d = Div (qk, root)
        {scores}  e = Softmax (s)  y = MatMul (e, v4)"""
    return row(inputs, body, "", constants, SIZES)


ROWS = {
    "odd_features": attention("s = Identity (d)", features=(13, 21)),
    "grouped_and_causal": attention(
        f"{CAUSAL}  s = Where (sees, d, never)", heads=(6, 2), features=(64, 64)
    ),
    "one_head_for_all": attention("s = Identity (d)", heads=(10, 1), features=(16, 528), queries=1),
    "three_queries": attention("s = Add (d, bias)", queries=3, extra=", float[2,1,3,n] bias"),
    "causal_by_the_lowest_number": attention(
        f"{CAUSAL}  mask = Where (sees, zero, low)  s = Add (d, mask)"
    ),
    # Some rows keep no key, and then weigh all alike.
    "few_keys_kept": attention(
        "keep = Less (rare, noise)  s = Where (keep, d, low)", extra=", float[2,2,m,n] noise"
    ),
}


@pytest.fixture(scope="module")
def cases(tmp_path_factory):
    folder = tmp_path_factory.mktemp("attention")
    for name, each in ROWS.items():
        write_row(folder / name, **each)
    return folder


NARROW, WIDE = RUNNABLE_TARGETS[:2]


@pytest.mark.parametrize(
    ("name", "target"),
    [(name, NARROW) for name in ROWS] + [("odd_features", WIDE), ("grouped_and_causal", WIDE)],
)
def test_matches_onnx_runtime(ferrule, cases, name, target):
    process = ferrule("test", cases / name, f"--target={target}")
    assert process.stdout.endswith("1 passed, 0 failed\n"), process.stderr


# With one query and with many, each of which takes its own way.
@pytest.mark.parametrize("name", ["causal_by_the_lowest_number", "few_keys_kept"])
def test_a_gpu_matches_onnx_runtime(ferrule, cases, name):
    quickly = {"POCL_EXTRA_BUILD_FLAGS": "-cl-opt-disable"}
    process = ferrule("test", cases / name, "--target=opencl:sm_90", env=quickly)
    assert process.stdout.endswith("1 passed, 0 failed\n"), process.stderr


def launches(ferrule, model, *flags):
    return re.findall(r"launch ([a-z]+)_\d+ (\S+)", inspect(ferrule, model, "--stage=plan", *flags))


def test_one_query_copies_nothing_and_many_pack_each_shared_head_once(ferrule, cases):
    model = cases / "grouped_and_causal" / "model.onnx"
    assert launches(ferrule, model, "--size=m=1") == [("attention", "f32[2,2,3,1,64]")]
    many = launches(ferrule, model, "--size=m=80")
    assert [kernel for kernel, _ in many] == ["map", "map", "attention"]
    assert all(shape.startswith("f32[2,2,1,") for _, shape in many[:2])
