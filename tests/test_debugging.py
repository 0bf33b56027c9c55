"""verify and reduce: on the real compiler, and on one with the faults of planted_faults.c."""

import platform
import re
import shlex
import shutil
import signal
import subprocess

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper


@pytest.fixture(scope="module")
def faulty(build_folder, tmp_path_factory):
    """Runs a copy of the command that finds the faulty compiler beside it."""
    library = build_folder / "libplanted.so"
    if not library.exists():
        subprocess.run(["cmake", "--build", build_folder, "--target", "planted"], check=True)
    folder = tmp_path_factory.mktemp("faulty")
    command = shutil.copy(build_folder / "ferrule", folder)
    (folder / "libferrule.so.0").symlink_to(library)

    def run(*arguments, cwd):
        words = [command, *map(str, arguments)]
        return subprocess.run(words, capture_output=True, text=True, cwd=cwd, timeout=120)

    return run


def save_chain(folder, ops, rows=5):
    """A chain of ops on f32[rows,32], of which number k is called "n<k>"."""
    random = np.random.default_rng(0)
    nodes, weights = [], []
    for k, op in enumerate(ops):
        inputs = [f"v{k}"]
        if op in ("MatMul", "Add", "LayerNormalization"):
            shape = (32, 32) if op == "MatMul" else (32,)
            data = random.normal(size=shape).astype(np.float32) / 4
            weights.append(numpy_helper.from_array(data, f"w{k}"))
            inputs.append(f"w{k}")
        nodes.append(helper.make_node(op, inputs, [f"v{k + 1}"], name=f"n{k}"))
    ends = [helper.make_tensor_value_info(f"v{k}", 1, [rows, 32]) for k in (0, len(ops))]
    graph = helper.make_graph(nodes, "chain", ends[:1], ends[1:], weights)
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 20)]), folder / "m")


def save_ir(folder, parameters, body):
    (folder / "m").write_text(f"ferrule ir 1\nfunction main({parameters}) {{\n{body}\n}}\n")


LAYER = ["LayerNormalization", "MatMul", "Add", "Relu"]
WITH_GELU = [*LAYER * 6, "MatMul", "Add", "Gelu", "Neg", *LAYER * 2]

SOUND = {
    "a floor after a sum": (
        "%x: f32[40,500], %w: f32[500,400]",
        """%s = matmul %x, %w; %k: f32[] = constant 1000; %ks: f32[40,400] = view %k []
        %t = mul %s, %ks; %y = floor %t; return %y""",
    ),
    "pieces that lie pitched in a concatenation": (
        "%x: f32[n,16], %w: f32[16,16]",
        """%a = matmul %x, %w; %b = matmul %a, %w; %c = concat %a, %x, %b axis=1
        %y = scan %c combine=add axis=1; return %y""",
    ),
    "state and an input that are updated in place": (
        "%cache: f32[8,4], %row: f32[4], state %count: i64[]",
        """%rows: i64[4] = view %count []; %one: i64[] = constant 1; %next = add %count, %one
        %written = scatter %cache, %row, %rows [?, i0] combine=add
        return %next, %written into %cache, %next into %count""",
    ),
    "a loop whose value grows": (
        "%x: f32[n]",
        """%start: bool[] = constant 1
        %loop = while %start, %x as (%go: bool[], %list: f32[m]) {
          %again: bool[] = iota nonneg(20 - m); %e = tanh %list
          %longer = concat %e, %x axis=0; return %again, %longer
        }
        %y = result %loop index=1; return %y""",
    ),
}


@pytest.mark.parametrize("name", SOUND)
def test_sound_code_raises_no_alarm(ferrule, tmp_path, name):
    parameters, body = SOUND[name]
    save_ir(tmp_path, parameters, body)
    inputs = {"%x: f32[n]": ["3xf32=1,2,3"]}.get(parameters, [])
    if "[n,16]" in parameters:
        random = np.random.default_rng(0)
        for file, shape in (("x.npy", (7, 16)), ("w.npy", (16, 16))):
            np.save(tmp_path / file, random.normal(size=shape).astype(np.float32))
            inputs.append(f"@{file}")
    process = ferrule("verify", "m", *(f"--input={x}" for x in inputs), cwd=tmp_path)
    assert process.returncode == 0, process.stderr
    assert re.match(r"m: [1-9]\d* launch", process.stdout)


@pytest.mark.parametrize("rows", [5, "n"])
def test_a_wrong_generator_is_named_and_reduced(ferrule, faulty, tmp_path, rows):
    save_chain(tmp_path, WITH_GELU, rows)
    np.save(tmp_path / "x.npy", np.random.default_rng(1).normal(size=(5, 32)).astype(np.float32))
    assert ferrule("verify", "m", "--input=@x.npy", cwd=tmp_path).returncode == 0

    found = faulty("verify", "m", "--input=@x.npy", cwd=tmp_path)
    assert found.returncode == 1
    assert "'n26': error: Gelu differs from the reference" in found.stderr
    assert re.search(r"worst at \[\d+,\d+\]: got .* \(off by ", found.stderr)
    assert "MatMul, Add, Gelu, Neg" in found.stderr  # the fused kernel is what was judged

    reduced = faulty("reduce", "m", "--input=@x.npy", "-o", "case", cwd=tmp_path)
    assert "reduced to 1 op: Gelu" in reduced.stdout, reduced.stderr
    assert faulty("test", "case", cwd=tmp_path).returncode == 1
    assert ferrule("test", "case", cwd=tmp_path).returncode == 0


def test_a_wrong_pass_is_named_and_reduced(faulty, tmp_path):
    save_ir(tmp_path, "%x: f32[9]", "%a = exp %x; %b = trunc %a; %y = neg %b; return %y")
    found = faulty("verify", "m", cwd=tmp_path)
    assert found.returncode == 1
    assert "every kernel agrees; the scales pass changes it" in found.stderr
    assert faulty("reduce", "m", "-o", "case", cwd=tmp_path).returncode == 0
    assert re.findall(r"= (\w+)", (tmp_path / "case/model.ir").read_text()) == ["trunc"]


@pytest.mark.parametrize(
    ("middle", "status", "left"),
    [
        ("%b = sin %a\n%c = neg %b\n%d = cos %b\n%e = add %c, %d", 4, ["sin", "cos"]),
        ("%b = abs %a\n%e = log1p %b", -signal.SIGILL, ["log1p"]),
    ],
)
def test_a_fault_prints_the_command_that_reduces_it(faulty, tmp_path, middle, status, left):
    save_ir(tmp_path, "%x: f32[3]", f"%a = exp %x\n{middle}\n%y = tanh %e\nreturn %y")
    process = faulty("run", "m", "--input=3xf32=1 2 3", cwd=tmp_path)
    assert process.returncode == status
    assert "a fault in Ferrule" in process.stderr
    assert "planted internals" not in process.stderr
    words = shlex.split(re.search(r"ferrule (reduce .*)", process.stderr)[1])
    assert words == ["reduce", "m", "-o", "case", "--input=3xf32=1 2 3"]
    assert faulty(*words, cwd=tmp_path).returncode == 0
    assert re.findall(r"= (\w+)", (tmp_path / "case/model.ir").read_text()) == left


def test_a_refusal_after_control_flow_is_reduced(faulty, tmp_path):
    parameters, body = SOUND["a loop whose value grows"]
    tail = "\n%a = exp %y\n%b = atan2 %a, %y\n%c = neg %b\nreturn %c"
    save_ir(tmp_path, parameters, body.replace("; return %y", tail))
    process = faulty("reduce", "m", "--input=3xf32=1,2,3", "-o", "case", cwd=tmp_path)
    assert "reduced to 1 op" in process.stdout, process.stderr
    assert "planted refusal" in faulty("test", "case", cwd=tmp_path).stderr
    assert faulty("test", "case", "--device=reference", cwd=tmp_path).returncode == 0


def test_a_target_that_cannot_run_here_is_nothing_to_reduce(ferrule, tmp_path):
    save_ir(tmp_path, "%x: f32[3]", "%y = exp %x; return %y")
    other = "x86-64-v3" if platform.machine() == "aarch64" else "aarch64"
    assert ferrule("reduce", "m", "-o", "case", f"--target={other}", cwd=tmp_path).returncode == 3
    assert not (tmp_path / "case").exists()


@pytest.mark.parametrize(
    ("values", "finding"),
    [
        ("1,-1,2", "log yields NaN in 1 of 3 elements, first at [1]"),
        ("1,2,0", "log yields infinity in 1 of 3 elements, first at [2]"),
        ("1,2,inf", None),  # no op made it
    ],
)
def test_the_first_op_that_is_not_finite_is_named(ferrule, tmp_path, values, finding):
    save_ir(tmp_path, "%x: f32[3]", "%a = add %x, %x\n%b = log %a\n%y = neg %b\nreturn %y")
    flags = ["verify", "m", f"--input=3xf32={values}"]
    assert ferrule(*flags, cwd=tmp_path).returncode == 0
    process = ferrule(*flags, "--finite", cwd=tmp_path)
    assert process.returncode == (1 if finding else 0)
    assert (finding or "") in process.stderr


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("verify m.frl", "needs a model"),
        ("verify m --input=2xi32=1,2", "must be i32[3]"),
        ("verify m --input=3xi32=1,0,2", "division by zero"),
        ("verify m --target=x86-64-v3,x86-64-v4", "one target"),
        ("reduce m", "-o DIR"),
        ("reduce m -o m.frl", "exists already"),
        ("reduce m -o case --input=2xi32=1,2", "must be i32[3]"),
        ("reduce m -o case --input=3xi32=1,2,3", "nothing to reduce"),
    ],
)
def test_bad_usage(ferrule, tmp_path, words, message):
    save_ir(tmp_path, "%x: i32[3]", "%a = neg %x; %y = div %a, %x; return %y")
    assert ferrule("compile", "m", "-o", "m.frl", cwd=tmp_path).returncode == 0
    process = ferrule(*words.split(), cwd=tmp_path)
    assert process.returncode == 2
    assert message in process.stderr
    assert not (tmp_path / "case").exists()
