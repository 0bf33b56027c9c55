"""--state on ONNX models. ONNX Runtime gives the expected values, with each present fed back."""

import re

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx_cases import parse_model

import ferrule as package

pytestmark = pytest.mark.filterwarnings("error")

PAST = "float[b,2,p,8] past_k, float[b,2,p,8] past_v"
RESULTS = "y, present_k, present_v"
HEADS = "float[b,2,n,8] q, float[b,2,n,8] k, float[b,2,n,8] v"
JOIN = "present_k = Concat <axis=2> (past_k, k)  present_v = Concat <axis=2> (past_v, v)"
SCORES = "t = Transpose <perm=[0,1,3,2]> (present_k)  s = MatMul (q, t)"
CONCAT = f"""({HEADS}, {PAST}) => ({RESULTS}) {{
    {JOIN}  {SCORES}  e = Softmax (s)  y = MatMul (e, present_v) }}"""
STEPS = (3, 1, 1, 58, 1, 1, 2, 8, 70, 1)

# A graph, and whether a step of one position leaves the rest of the cache where it is.
MODELS = {
    "concat": (CONCAT, True),
    "capped_scores": (
        f"""({HEADS}, {PAST}) => ({RESULTS}) {{
        {JOIN}  {SCORES}  c = Tanh (s)  e = Softmax (c)  y = MatMul (e, present_v) }}""",
        True,
    ),
    "keys_stored_transposed": (
        f"""({HEADS}, float[b,2,8,p] past_k, float[b,2,other,8] past_v) => ({RESULTS}) {{
        t = Transpose <perm=[0,1,3,2]> (k)  present_k = Concat <axis=3> (past_k, t)
        present_v = Concat <axis=2> (past_v, v)
        s = MatMul (q, present_k)  e = Softmax (s)  y = MatMul (e, present_v) }}""",
        True,
    ),
    "multi_head_attention": (
        f"""(float[b,n,16] q, float[b,n,16] k, float[b,n,16] v, {PAST}) => ({RESULTS}) {{
        {RESULTS} = com.microsoft.MultiHeadAttention <num_heads=2, unidirectional=1>
            (q, k, v, "", "", "", past_k, past_v) }}""",
        True,
    ),
    "group_query_attention": (
        f"""(float[1,n,48] q, float[1,n,16] k, float[1,n,16] v, {PAST.replace("b", "1")},
            int32[1] last, int32 total) => ({RESULTS}) {{
        {RESULTS} = com.microsoft.GroupQueryAttention <num_heads=6, kv_num_heads=2>
            (q, k, v, past_k, past_v, last, total) }}""",
        True,
    ),
    "sliding_window": (
        """(float[b,n,4] x, float[b,p,4] past_x) => (y, present_x)
        <int64[1] start = {-5}, int64[1] end = {9999}, int64[1] axis = {1}> {
        all = Concat <axis=1> (past_x, x)  present_x = Slice (all, start, end, axis)
        y = ReduceSum (all, axis) }""",
        False,
    ),
    "running_sum_of_one_shape": (
        """(float[n,4] x, float[1,4] past_sum) => (present_sum, y) <int64[1] axis = {0}> {
        s = ReduceSum (x, axis)  present_sum = Add (past_sum, s)  y = Mul (x, past_sum) }""",
        False,
    ),
}


def model_of(graph):
    return parse_model(f"main {graph}")


def draw(port, sizes, generator):
    shape = [size.dim_value or sizes[size.dim_param] for size in port.type.tensor_type.shape.dim]
    return generator.standard_normal(shape).astype("f")


def conversation(model, steps=STEPS, batch=2):
    """Yields each call's inputs, less the past ones, and its `y`."""
    session = onnxruntime.InferenceSession(model.SerializeToString())
    generator, total = np.random.default_rng(0), 0
    sizes = {"b": batch, "p": 0, "other": 0}
    kept = {p.name: 0 * draw(p, sizes, generator) for p in model.graph.input if "past" in p.name}
    for count in steps:
        total += count
        lengths = {"last": np.array([total - 1], "i"), "total": np.array(total, "i")}
        given = {
            port.name: lengths.get(port.name, draw(port, sizes | {"n": count}, generator))
            for port in model.graph.input
            if port.name not in kept
        }
        names = ["y", *(name.replace("past", "present") for name in kept)]
        y, *presents = session.run(names, given | kept)
        kept = dict(zip(kept, presents, strict=True))
        yield given, y


def follow(module, calls, tolerance=2e-5):
    for given, y in calls:
        np.testing.assert_allclose(module(**given), y, atol=tolerance, rtol=tolerance)


@pytest.mark.parametrize("name", MODELS)
def test_calls_follow_onnx_runtime(name):
    model = model_of(MODELS[name][0])
    module = package.compile(model, state="past_*=present_*")
    assert [port.name for port in module.outputs] == ["y"]
    follow(module, conversation(model))


def test_calls_on_an_opencl_device_follow_onnx_runtime():
    model = model_of(MODELS["group_query_attention"][0])
    module = package.compile(model, state="past_*", target="opencl", capacity=128)
    follow(module, conversation(model, (63, 1, 1, 5)))
    module.reset()
    follow(module, conversation(model, (2, 1)))


@pytest.mark.parametrize("name", [name for name in MODELS if MODELS[name][1]])
def test_a_step_moves_nothing_as_long_as_the_cache(ferrule, tmp_path, name):
    onnx.save(model_of(MODELS[name][0]), tmp_path / "m.onnx")
    flags = ["--state=past_*", "--size=n=1", "--capacity=640", "--state_type=f16", "--stage=plan"]
    plan = ferrule("inspect", tmp_path / "m.onnx", *flags)
    assert plan.returncode == 0, plan.stderr
    launches = re.findall(r"launch ([a-z]+)_\d+ \w+\[(.*?)\]", plan.stdout)
    assert {kernel for kernel, shape in launches if shape.startswith("10,")} == {"scatter"}
    assert not [shape for _, shape in launches if re.search(r"\bp\b.*,(8|16)$", shape)]


@pytest.mark.parametrize(("storage", "tolerance"), [("f16", 2**-7), ("bf16", 2**-4)])
def test_a_narrow_cache_takes_half_the_memory(ferrule, tmp_path, storage, tolerance):
    model = model_of(CONCAT)
    module = package.compile(model, state="past_*", state_type=storage)
    follow(module, conversation(model), tolerance)
    module.save(tmp_path / "m.frl")
    assert f"past_k: {storage}[" in ferrule("inspect", tmp_path / "m.frl").stdout


def test_each_context_has_its_own_which_can_be_reset_or_cut_back():
    model = model_of(CONCAT)
    calls = list(conversation(model))
    module = package.compile(model, state="past_*", capacity=2**18)
    other = module.fresh()
    follow(module, calls[:5])
    follow(other, conversation(model, batch=3))
    follow(module, calls[5:])
    module.state["past length"][...] = sum(STEPS[:4])
    follow(module, calls[4:])
    module.reset()
    assert not module.state["past_k"][:8].any()
    follow(module, conversation(model, batch=1))


def test_a_refused_call_leaves_the_cache_as_it_was():
    model = model_of(CONCAT)
    module = package.compile(model, state="past_*", capacity=70, sizes={"b": 2})
    calls = list(conversation(model, (60, 10, 1)))
    follow(module, calls[:1])
    with pytest.raises(package.InvalidError, match="hold 120 positions, but its capacity is 70"):
        module(**calls[0][0])
    follow(module, calls[1:2])
    with pytest.raises(package.InvalidError, match="hold 71 positions"):
        module(**calls[2][0])
    module.state["past length"][...] = -1
    with pytest.raises(package.InvalidError, match="size -1 is out of range"):
        module(**calls[2][0])


def test_a_dynamic_batch_shares_the_capacity_and_stays_as_it_began():
    model = model_of(CONCAT)
    module = package.compile(model, state="past_*", capacity=256)
    follow(module, conversation(model, (64,), batch=4))
    with pytest.raises(package.InvalidError, match="the size b is 2, but was 4 so far"):
        follow(module, conversation(model, (1,), batch=2))
    with pytest.raises(package.InvalidError, match="hold 512 positions, but its capacity is 256"):
        follow(module, conversation(model, (1,), batch=4))


def test_compiled_code_agrees_with_the_reference(ferrule, tmp_path):
    onnx.save(model_of(CONCAT), tmp_path / "m.onnx")
    inputs = [f"--input=1x2x1x8xf32={','.join(map(str, range(16)))}"] * 3
    process = ferrule("verify", tmp_path / "m.onnx", "--state=past_*", "--capacity=64", *inputs)
    assert process.returncode == 0, process.stderr


WINDOW, SUM = MODELS["sliding_window"][0], MODELS["running_sum_of_one_shape"][0]
DYNAMIC_SUM = "(float[b,4] x, float[b,4] past) => (y) { y = Add (past, x) }"
REFUSALS = [
    (CONCAT, ["--state=cache*"], 2, "no input like 'cache*'\n  hint: its inputs are q, k, v"),
    (CONCAT, ["--state=past_*=new_*"], 2, "no result 'new_k' left to replace input 'past_k'"),
    (CONCAT, ["--state=past_*=present_k"], 2, "no result 'present_k' left"),
    (CONCAT, ["--state=past_k=present_*"], 2, "is not of the form"),
    (CONCAT, ["--state=past_*", "--size=p=4"], 2, "cannot grow along axis 2"),
    (CONCAT, ["--state=past_*", "--state_type=int4"], 2, "f32, f16 or bf16"),
    (CONCAT, ["--capacity=8"], 2, "need --state"),
    (CONCAT, ["--state=past_*", "--shape=q=1x2x9x8", "--capacity=8"], 2, "capacity is 8"),
    (WINDOW, ["--state=past_x"], 2, "no result extends or updates input 'past_x'"),
    (SUM, ["--state=past_sum=y", "--size=n=3"], 2, "result 'y' cannot replace input 'past_sum'"),
    (DYNAMIC_SUM, ["--state=past=y"], 3, "hint: pin it, as in --size=b=1"),
]


@pytest.mark.parametrize(("graph", "flags", "status", "message"), REFUSALS, ids=lambda _: "")
def test_refusals(ferrule, tmp_path, graph, flags, status, message):
    onnx.save(model_of(graph), tmp_path / "m.onnx")
    process = ferrule("check", tmp_path / "m.onnx", *flags)
    assert process.returncode == status, process.stderr
    assert message in process.stderr


def extending(name, *pasts):
    inputs = "".join(f"%{past}: f32[{size}], " for past, size in zip(pasts, "nm", strict=False))
    joins = "".join(f"  %new_{past} = concat %{past}, %x axis=0\n" for past in pasts)
    presents = ", ".join(f"%new_{past}" for past in pasts)
    return f"""function {name}({inputs}%x: f32[t]) {{
      %total: i64[] = iota n + t\n{joins}  %y = neg %new_{pasts[0]}
      return %y, %total, {presents}
    }}\n"""


def with_state(*functions, **options):
    return package.compile(f"ferrule ir 1\n{''.join(functions)}".encode(), state="past*", **options)


def test_a_call_that_fails_leaves_the_length_as_it_was():
    model = with_state(extending("main", "past"), capacity=4)
    model(np.float32([1, 2]))
    with pytest.raises(package.InvalidError, match="capacity"):
        model(np.float32([9, 9, 9]))
    assert model(np.float32([3]))[0].tolist() == [-1, -2, -3]


def test_functions_with_different_state_have_different_lengths():
    model = with_state(extending("a", "past_a"), extending("b", "past_b"))
    model.functions["a"](np.float32([1, 2, 3]))
    assert model.functions["b"](np.float32([7]))[0].tolist() == [-7]
    with pytest.raises(package.UnsupportedError, match="differ in which state grows"):
        with_state(extending("a", "past_a"), extending("both", "past_a", "past_b"))


def test_lengths_are_merged_only_where_they_are_state():
    model = with_state(extending("a", "past_a", "past_b"), extending("other", "u", "v"))
    assert model.functions["other"](*(np.ones(n, np.float32) for n in (1, 2, 3)))[1] == 4
