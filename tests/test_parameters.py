"""Weights from parameter files, given when compiling and at load."""

import json
import os
import re
from pathlib import Path

import irpa
import numpy as np
import onnx
import pytest
import torch
from safetensors.numpy import save_file
from safetensors.torch import save_model

import ferrule as package

BLOCKS = Path(__file__).parent / "gguf_blocks"
RANDOM = np.random.default_rng(0)
X, W, B = (RANDOM.standard_normal(shape, np.float32) for shape in [(3, 40), (40, 24), (3, 24)])

AFFINE = """
util.global private @w = #stream.parameter.named<"model"::"w"> : tensor<40x24xf32>
util.global private @b : tensor<3x24xf32> = #flow.parameter.named<"model"::"\\62ias", {k = 1}>
func.func @main(%x: tensor<3x40xf32>) -> tensor<3x24xf32> {
  %w = util.global.load @w : tensor<40x24xf32>
  %b = util.global.load @b : tensor<3x24xf32>
  %y = linalg.matmul ins(%x, %w : tensor<3x40xf32>, tensor<40x24xf32>)
    outs(%b : tensor<3x24xf32>) -> tensor<3x24xf32>
  %scale = arith.constant dense<0.3> : tensor<3x24xf32>
  %z = arith.mulf %y, %scale : tensor<3x24xf32>
  return %z : tensor<3x24xf32>
}
"""
CHECKED = ("--input=@x.npy", "--expected_output=@y.npy")


def returning(types):
    """A model whose results are the parameters of these names."""
    lines = [
        f'%{i} = flow.tensor.constant #flow.parameter.named<"{name}"> : tensor<{type}>'
        for i, (name, type) in enumerate(types.items())
    ]
    values = ", ".join(f"%{i}" for i in range(len(types)))
    results = ", ".join(f"tensor<{type}>" for type in types.values())
    body = "\n".join([*lines, f"return {values} : {results}"])
    return f"func.func @main() -> ({results}) {{\n{body}\n}}".encode()


def both_ways(model, parameters, folder):
    package.compile(model).save(folder / "unbound.frl")
    yield package.compile(model, parameters=parameters)
    yield package.compile(model, parameters=parameters, weights="outside")
    yield package.load(folder / "unbound.frl", parameters=parameters)


@pytest.fixture(scope="module")
def unbound():
    return package.compile(AFFINE.encode())


@pytest.fixture
def affine(tmp_path, monkeypatch, unbound):
    monkeypatch.chdir(tmp_path)
    Path("model.mlir").write_text(AFFINE)
    unbound.save("model.frl")
    save_file({"w": W, "bias": B}, "w.safetensors")
    np.save("x.npy", X)
    np.save("y.npy", (X @ W + B) * np.float32(0.3))


# ---- The commands


@pytest.mark.parametrize(
    "words",
    [
        ["run", "model.mlir", *CHECKED],
        ["run", "model.mlir", "--device=reference", *CHECKED],
        ["run", "model.frl", *CHECKED],
        ["bench", "model.frl", "--runs=1"],
        ["verify", "model.mlir"],
        ["check", "model.mlir"],
        ["check", "model.frl"],
    ],
    ids=" ".join,
)
def test_every_command_takes_parameters(ferrule, affine, words):
    process = ferrule(*words, "--parameters=model=w.safetensors")
    assert process.returncode == 0 and not process.stderr


def test_a_module_that_was_compiled_with_them_needs_none(ferrule, affine):
    assert not ferrule("compile", "model.mlir", "--parameters=w.safetensors", "-o", "m").stderr
    process = ferrule("run", "m", *CHECKED, "--parameters=w.safetensors")
    assert process.returncode == 0 and "parameters are not used" in process.stderr
    Path("w.safetensors").unlink()
    assert ferrule("run", "m", *CHECKED).returncode == 0


def test_a_case_may_name_its_parameters(ferrule, affine, tmp_path):
    flags = "\n".join([*CHECKED, "--parameters=model=w.safetensors"])
    Path("run_module_io_flags.txt").write_text(flags)
    assert "1 passed, 0 failed" in ferrule("test", tmp_path, cwd="/").stdout


def test_the_output_may_not_replace_the_parameters(ferrule, affine):
    process = ferrule(
        "compile", "model.mlir", "--parameters=a=w.safetensors", "-o", "w.safetensors"
    )
    assert process.returncode == 2 and "would replace the parameters" in process.stderr


def test_a_module_lists_its_parameters_and_borrows_those_that_need_no_preparing(ferrule, affine):
    facts = json.loads(ferrule("inspect", "model.frl", "--json").stdout)
    assert [(p["scope"], p["name"], p["type"]) for p in facts["parameters"]] == [
        ("model", "w", "f32[40,24]"),
        ("model", "bias", "f32[3,24]"),
    ]
    Path("plain.mlir").write_bytes(returning({"a": "1000xf32"}))
    assert json.loads(ferrule("inspect", "plain.mlir", "--json").stdout)["weight_bytes"] == 0


@pytest.mark.parametrize("program", ["model.mlir", "model.frl"])
def test_all_that_is_missing_or_mismatched_is_named(ferrule, affine, program):
    save_file({"w": np.ascontiguousarray(W.T)}, "bad.safetensors")
    process = ferrule("check", program, "--parameters=bad.safetensors")
    assert process.returncode == 2
    assert "'model::w' is f32[24,40], but the model needs f32[40,24]" in process.stderr
    assert "'model::bias' (f32[3,24]) is missing" in process.stderr
    process = ferrule("run", program, *CHECKED, "--parameters=other=w.safetensors")
    assert process.returncode == 2 and "needs the scope 'model'" in process.stderr
    process = ferrule("run", program, *CHECKED)
    assert process.returncode == 2 and "needs 2 parameters, such as 'model::w'" in process.stderr


def test_the_cache_notices_parameters_of_the_same_size_and_date(ferrule, affine):
    words = ["run", "model.mlir", *CHECKED, "--parameters=w.safetensors"]
    cached = {"FERRULE_CACHE": "./cache"}
    assert ferrule(*words, env=cached).returncode == ferrule(*words, env=cached).returncode == 0
    before = Path("w.safetensors").stat()
    save_file({"w": W + 1, "bias": B}, "w.safetensors")
    os.utime("w.safetensors", ns=(before.st_atime_ns, before.st_mtime_ns))
    assert ferrule(*words, env=cached).returncode == 1
    assert len(list(Path("cache").iterdir())) == 2


def test_the_text_form_keeps_outside_weights(ferrule, affine):
    text = ferrule("inspect", "model.mlir", "--stage=import").stdout
    assert 'outside "w" scope="model"' in text
    assert ferrule("run", "-", *CHECKED, "--parameters=w.safetensors", input=text).returncode == 0


def test_each_target_prepares_its_own_weights(ferrule, affine):
    targets = "--target=x86-64-v3,aarch64,opencl"
    assert ferrule("compile", "model.mlir", targets, "-o", "m").returncode == 0
    for device in ("cpu", "opencl"):
        process = ferrule("run", "m", *CHECKED, "--parameters=w.safetensors", f"--device={device}")
        assert process.returncode == 0, process.stderr
    module = package.load("m", parameters="w.safetensors", device="opencl")
    np.testing.assert_allclose(module(X), np.load("y.npy"), atol=1e-5)


# ---- Prepared weights


def run_prepared(ferrule, module="model.frl", parameters="w.safetensors"):
    return ferrule("run", module, *CHECKED, f"--parameters={parameters}", "--prepared=w.frw")


def test_prepared_weights_are_written_once_and_mapped(ferrule, affine):
    assert run_prepared(ferrule).returncode == 0
    first = Path("w.frw").stat().st_ino
    Path("copy").write_bytes(Path("w.safetensors").read_bytes())
    for parameters in ("w.safetensors", "copy"):
        process = run_prepared(ferrule, parameters=parameters)
        assert process.returncode == 0 and not process.stderr
    module = package.load("model.frl", parameters="w.safetensors", prepared="w.frw")
    np.testing.assert_allclose(module(X), np.load("y.npy"), atol=1e-5)
    assert Path("w.frw").stat().st_ino == first
    assert os.path.realpath("w.frw") in Path("/proc/self/maps").read_text()


def test_prepared_weights_are_checked_against_their_origin(ferrule, affine):
    save_file({"w": W + 1, "bias": B}, "other.safetensors")
    assert run_prepared(ferrule, parameters="other.safetensors").returncode == 1
    process = run_prepared(ferrule)
    assert process.returncode == 0 and "comes from other parameters" in process.stderr
    Path("other.mlir").write_text(AFFINE.replace("0.3", "0.4"))
    process = run_prepared(ferrule, "other.mlir")
    assert process.returncode == 1 and "comes from another module" in process.stderr


def test_damaged_prepared_weights_are_found_and_other_files_are_left_alone(ferrule, affine):
    check = ["check", "model.frl", "--parameters=w.safetensors", "--prepared=w.frw"]
    assert ferrule(*check).returncode == 0
    whole = Path("w.frw").read_bytes()
    Path("w.frw").write_bytes(whole[:-1] + bytes([whole[-1] ^ 1]))
    assert "fail their checksum" in ferrule(*check).stderr
    Path("w.frw").write_bytes(whole[:-1])
    assert "cut short" in run_prepared(ferrule).stderr and Path("w.frw").read_bytes() == whole
    Path("w.frw").write_text("notes")
    assert run_prepared(ferrule).returncode == 2 and Path("w.frw").read_text() == "notes"


# ---- The formats


def test_sharded_safetensors(ferrule, affine):
    Path("shards").mkdir()
    save_file({"w": W}, "shards/a.safetensors")
    save_file({"bias": B}, "shards/b.safetensors")

    def run(*paths):
        return ferrule("run", "model.frl", *CHECKED, *(f"--parameters=model={p}" for p in paths))

    assert run("shards/a.safetensors", "shards/b.safetensors").returncode == 0
    assert run("shards").returncode == 0
    save_file({"w": W + 1}, "shards/0.safetensors")  # which the index leaves out
    index = Path("shards/model.safetensors.index.json")
    index.write_text(json.dumps({"weight_map": {"w": "a.safetensors", "bias": "b.safetensors"}}))
    assert run("shards").returncode == run(index).returncode == 0
    assert run("shards/0.safetensors", index).returncode == 1  # the first that has it wins
    Path("shards/b.safetensors").unlink()
    assert "b.safetensors: error: cannot open" in run(index).stderr
    index.write_text(json.dumps({"weight_map": {"w": "../w.safetensors"}}))
    assert "not in a file beside the index" in run(index).stderr


def test_irpa_holds_bytes_splats_and_packed_values(tmp_path):
    tensors = {
        "plain": W,
        "splat": (np.float32(2.5), 6),
        "bools": np.uint8([0, 1, 7]),
        "nibbles": np.uint8([0x21, 0x03]),
    }
    irpa.write(tmp_path / "w.irpa", tensors)
    types = {"plain": "40x24xf32", "splat": "2x3xf32", "bools": "3xi1", "nibbles": "3xi4"}
    for module in both_ways(returning(types), tmp_path / "w.irpa", tmp_path):
        plain, splat, bools, nibbles = module()
        assert np.array_equal(plain, W) and splat.tolist() == [[2.5] * 3] * 2
        assert bools.view(np.uint8).tolist() == [0, 1, 1] and nibbles.tolist() == [1, 2, 3]
    with pytest.raises(package.InvalidError, match="is 3840 bytes, but the model needs f32"):
        package.compile(returning({"plain": "40x23xf32"}), parameters=tmp_path / "w.irpa")


def test_gguf_types_decode_as_llama_cpp_has_them(tmp_path):
    values = dict(np.load(BLOCKS / "values.npz"))
    del values["IQ4_NL"]
    model = returning({name: "{}x{}xf32".format(*x.shape) for name, x in values.items()})
    for module in both_ways(model, BLOCKS / "blocks.gguf", tmp_path):
        for (name, wanted), got in zip(values.items(), module(), strict=True):
            np.testing.assert_array_equal(got, wanted, err_msg=name)
    with pytest.raises(package.UnsupportedError, match="stored as IQ4_NL"):
        package.compile(returning({"IQ4_NL": "2x256xf32"}), parameters=BLOCKS / "blocks.gguf")


@pytest.mark.parametrize("name", ["Q8_0", "Q4_0"])
def test_plain_blocks_stay_packed(ferrule, tmp_path, name):
    model = f"""
    func.func @main(%x: !torch.vtensor<[1,64],f32>) -> !torch.vtensor<[1,16],f32> {{
      %0 = flow.tensor.constant #flow.parameter.named<"{name}"> : tensor<16x64xf32>
      %w = torch_c.from_builtin_tensor %0 : tensor<16x64xf32> -> !torch.vtensor<[16,64],f32>
      %none = torch.constant.none
      %y = torch.aten.linear %x, %w, %none : !torch.vtensor<[1,64],f32>,
        !torch.vtensor<[16,64],f32>, !torch.none -> !torch.vtensor<[1,16],f32>
      return %y : !torch.vtensor<[1,16],f32>
    }}"""
    x, w = RANDOM.standard_normal((1, 64), np.float32), np.load(BLOCKS / "values.npz")[name]
    sizes = []
    for flags in ({}, {"weights": "outside"}):
        module = package.compile(model.encode(), parameters=BLOCKS / "blocks.gguf", **flags)
        np.testing.assert_allclose(module(x), x @ w.T, rtol=1e-4)
        module.save(tmp_path / "m")
        sizes.append(
            json.loads(ferrule("inspect", tmp_path / "m", "--json").stdout)["weight_bytes"]
        )
    as_floats = json.loads(ferrule("inspect", "-", "--json", input=model).stdout)["weight_bytes"]
    assert max(sizes) < as_floats * 0.6, (sizes, as_floats)


# ---- ONNX and PyTorch


def test_onnx_without_its_external_data(ferrule, affine):
    model = onnx.parser.parse_model(
        '<ir_version: 9, opset_import: ["": 20]> g (float[3,40] x) => (float[3,24] y)'
        "<float s = {0.3}> { p = MatMul(x, w) q = Add(p, bias) y = Mul(q, s) }"
    )
    weights = [onnx.numpy_helper.from_array(a * 0, name) for name, a in [("w", W), ("bias", B)]]
    model.graph.initializer.extend(weights)
    onnx.save(model, "m.onnx", save_as_external_data=True, location="data", size_threshold=0)
    given = [*CHECKED, "--parameters=w.safetensors"]
    assert ferrule("run", "m.onnx", *given).returncode == 0  # in place of its own
    Path("data").unlink()
    assert ferrule("run", "m.onnx", *given).returncode == 0
    assert "cannot use the external data" in ferrule("check", "m.onnx").stderr
    assert ferrule("compile", "m.onnx", "--weights=outside", "-o", "m").returncode == 0
    assert ferrule("run", "m", *given).returncode == 0


class Tied(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.embed = torch.nn.Embedding(50, 32)
        self.unused = torch.nn.Linear(32, 50, bias=False)
        self.head = torch.nn.Linear(32, 50, bias=False)
        self.head.weight = self.embed.weight
        self.register_buffer("total", torch.rand(32))

    def forward(self, ids):
        self.total += self.embed(ids).sum(0)
        return self.head(self.total)


def test_an_export_on_the_meta_device(tmp_path):
    ids, real = torch.tensor([1, 7]), Tied().requires_grad_(False)
    with torch.device("meta"):
        program = torch.export.export(Tied().requires_grad_(False), (ids.to("meta"),))
    torch.export.save(program, tmp_path / "m.pt2")
    # As a Hugging Face checkpoint, it has only the first of the tied weights.
    tensors = {"embed.weight": real.embed.weight.numpy(), "total": real.total.numpy().copy()}
    save_file(tensors, tmp_path / "w.safetensors")
    wanted = [real(ids), real(ids)]
    for module in both_ways(tmp_path / "m.pt2", tmp_path / "w.safetensors", tmp_path):
        for _ in range(2):
            torch.testing.assert_close([module(ids), module(ids)], wanted)
            module.reset()
    with pytest.raises(package.InvalidError, match=r"'head\.weight' \(f32\[50,32\]\) is missing"):
        package.compile(tmp_path / "m.pt2", parameters={"unused.weight": real.unused.weight})


def test_a_scope_is_the_start_of_a_module_path_and_parameters_replace_weights(tmp_path):
    ids, other = torch.tensor([3]), Tied().requires_grad_(False)
    program = torch.export.export(torch.nn.Sequential(Tied().requires_grad_(False)), (ids,))
    path = str(tmp_path / "w.safetensors")
    save_model(other, path)
    with pytest.warns(package.ModelWarning, match="parameters are not used"):
        package.compile(program, parameters=path)
    package.compile(program, weights="outside").save(tmp_path / "m")
    with pytest.raises(package.InvalidError, match=re.escape("as in 0=FILE")):
        package.load(tmp_path / "m", parameters=path)
    modules = [package.compile(program, parameters=f"0={path}")]
    modules.append(package.load(tmp_path / "m", parameters=f"0={path}"))
    torch.testing.assert_close([module(ids) for module in modules], [other(ids)] * 2)
    with pytest.warns(package.ModelWarning, match=r"own serve: .*0\.total"):
        package.compile(program, parameters={"0.embed.weight": other.embed.weight})


def test_tensors_in_memory_live_as_long_as_the_module(affine):
    main = package.load("model.frl", parameters={"w": torch.tensor(W), "bias": B.copy()}).main
    litter = [np.ones_like(B) for _ in range(100)]
    np.testing.assert_allclose(main(X), np.load("y.npy") * litter[0], atol=1e-5)


def test_a_module_does_not_round_the_parameters_that_it_is_loaded_with(tmp_path):
    shape = "{}x{}".format(*np.load(BLOCKS / "values.npz")["BF16"].shape)
    package.compile(returning({"BF16": f"{shape}xf16"})).save(tmp_path / "half.frl")
    with pytest.raises(package.InvalidError, match="is bf16, which the module's f16 would round"):
        package.load(tmp_path / "half.frl", parameters=BLOCKS / "blocks.gguf")
