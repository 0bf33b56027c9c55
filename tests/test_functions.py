"""Several functions that share weights and state, initializers, and changes inside control flow."""

import copy
import json

import numpy as np
import pytest
import torch
from calls import Context
from onnx_cases import DEVICES
from torch.export.pt2_archive._package import package_pt2

import ferrule as package

WIDTH = 256


class Core(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.linear = torch.nn.Linear(WIDTH, WIDTH).requires_grad_(False)
        self.register_buffer("total", torch.rand(WIDTH))


class Step(torch.nn.Module):
    def __init__(self, core, writes):
        super().__init__()
        self.core, self.writes = core, writes

    def forward(self, x):
        y = self.core.linear(x)
        if self.writes:
            self.core.total += y.sum(0)
        return y + self.core.total


@pytest.fixture(scope="module")
def steps():
    """The one that only reads comes first, and each has another number of rows."""
    core = Core()
    models = {"peek": (Step(core, False), torch.rand(4, WIDTH))}
    models["add"] = Step(core, True), torch.rand(64, WIDTH)
    eager = copy.deepcopy(models)
    first = core.total.clone()
    programs = {name: torch.export.export(model, (x,)) for name, (model, x) in models.items()}
    core.total.copy_(first)
    return programs, [
        (name, eager[name][1], eager[name][0](eager[name][1])) for name in ("peek", "add", "peek")
    ]


@pytest.mark.parametrize("route", ["mapping", "archive"])
def test_programs_share_weights_and_buffers(ferrule, steps, tmp_path, route):
    programs, calls = steps
    if route == "archive":
        package_pt2(tmp_path / "m.pt2", exported_programs=programs)
    module = package.compile(programs if route == "mapping" else tmp_path / "m.pt2")
    assert list(module.functions) == ["peek", "add"] and list(module.state) == ["core.total"]
    for each in (module, module.fresh()):
        for name, x, wanted in calls:
            torch.testing.assert_close(each.functions[name](x), wanted, atol=1e-4, rtol=1e-4)
    module.save(tmp_path / "m")
    facts = json.loads(ferrule("inspect", tmp_path / "m", "--json").stdout)
    assert facts["weight_bytes"] < 1.1 * WIDTH * WIDTH * 4


def test_equal_buffers_of_different_modules_stay_apart():
    core, x = Core(), torch.rand(1, WIDTH)
    programs = {name: torch.export.export(Step(copy.deepcopy(core), True), (x,)) for name in "ab"}
    module = package.compile(programs)
    assert list(module.state) == ["core.total", "b.core.total"]
    torch.testing.assert_close(module.functions["a"](x), module.functions["b"](x))


INITIALIZERS = """
util.global private @base = #flow.parameter.named<"base"> : tensor<2xf32>
util.global private @squared : tensor<2xf32>
util.global private @power : tensor<2xf32>
util.global private mutable @total : tensor<2xf32>
util.initializer {
  %base = util.global.load @base : tensor<2xf32>
  %squared = arith.mulf %base, %base : tensor<2xf32>
  util.global.store %squared, @squared : tensor<2xf32>
  util.global.store %base, @power : tensor<2xf32>
  util.return
}
util.initializer {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  scf.for %i = %c0 to %c2 step %c1 {
    %old = util.global.load @power : tensor<2xf32>
    %new = arith.mulf %old, %old : tensor<2xf32>
    util.global.store %new, @power : tensor<2xf32>
  }
  %squared = util.global.load @squared : tensor<2xf32>
  util.global.store %squared, @total : tensor<2xf32>
  util.return
}
func.func @main() -> (tensor<2xf32>, tensor<2xf32>) {
  %total = util.global.load @total : tensor<2xf32>
  %power = util.global.load @power : tensor<2xf32>
  %squared = util.global.load @squared : tensor<2xf32>
  %new = arith.addf %total, %power : tensor<2xf32>
  util.global.store %new, @total : tensor<2xf32>
  return %new, %squared : tensor<2xf32>, tensor<2xf32>
}
"""


@pytest.mark.parametrize(
    "flags", [{}, {"weights": "outside"}, {"weights": "outside", "device": "opencl"}], ids=str
)
def test_initializers_give_globals_their_first_values(flags):
    module = package.compile(
        INITIALIZERS.encode(), parameters={"base": np.float32([2, 3])}, **flags
    )
    assert list(module.functions) == ["main"]
    for _ in range(2):
        assert [x.tolist() for x in module()] == [[4 + 16, 9 + 81], [4, 9]]
        assert module()[0].tolist() == [4 + 32, 9 + 162]
        module.reset()


def test_initializers_on_the_reference(ferrule, tmp_path):
    model = INITIALIZERS.replace('#flow.parameter.named<"base">', "dense<[2.0, 3.0]>")
    wanted = ["--expected_output=2xf32=20,90", "--expected_output=2xf32=4,9"]
    assert ferrule("run", "-", "--device=reference", *wanted, input=model).returncode == 0
    assert ferrule("verify", "-", input=model).returncode == 0


ROWS = 4096
T = f"tensor<{ROWS}x4xf32>"
# Writes x + i to each row i below n but row 1, which it counts instead.
LOGGER = f"""
util.global private mutable @log : {T}
util.global private mutable @count : index
func.func private @write(%row: tensor<1x4xf32>, %i: index) {{
  %old = util.global.load @log : {T}
  %new = tensor.insert_slice %row into %old[%i, 0] [1, 4] [1, 1] : tensor<1x4xf32> into {T}
  util.global.store %new, @log : {T}
  return
}}
func.func @main(%x: tensor<1x4xf32>, %n: index) -> tensor<1x4xf32> {{
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %before = util.global.load @log : {T}
  %ones = arith.constant dense<1.0> : tensor<1x4xf32>
  %last = scf.for %i = %c0 to %n step %c1 iter_args(%row = %x) -> tensor<1x4xf32> {{
    %wanted = arith.cmpi ne, %i, %c1 : index
    scf.if %wanted {{
      func.call @write(%row, %i) : (tensor<1x4xf32>, index) -> ()
    }} else {{
      %count = util.global.load @count : index
      %more = arith.addi %count, %c1 : index
      util.global.store %more, @count : index
    }}
    %next = arith.addf %row, %ones : tensor<1x4xf32>
    scf.yield %next : tensor<1x4xf32>
  }}
  LAST
}}
"""
READS_OLD_ROW = f"""%found = tensor.extract_slice %before[0, 0] [1, 4] [1, 1]
    : {T} to tensor<1x4xf32>
  return %found : tensor<1x4xf32>"""


@pytest.mark.parametrize("reads_old_row", [False, True])
def test_a_global_changes_inside_a_loop_and_a_branch(ferrule, tmp_path, reads_old_row):
    ending = READS_OLD_ROW if reads_old_row else "return %last : tensor<1x4xf32>"
    module = package.compile(LOGGER.replace("LAST", ending).encode())
    x = np.float32([[10, 20, 30, 40]])
    first, second = module(x, 4), module(2 * x, 1)
    wanted = [0 * x, x] if reads_old_row else [x + 4, 2 * x + 1]
    assert np.array_equal([first, second], wanted)
    log = module.state["log"]
    assert np.array_equal(log[:4], np.concatenate([2 * x, 0 * x, x + 2, x + 3]))
    assert not log[4:].any() and module.state["count"] == 1
    module.save(tmp_path / "m")
    arena = json.loads(ferrule("inspect", tmp_path / "m", "--json").stdout)["arena_bytes"]
    assert reads_old_row or arena < log.nbytes / 8


TORCH_FLOW = """
func.func @main(%x: !torch.tensor<[2,3],f32>, %flag: !torch.bool, %n: !torch.int)
    -> !torch.vtensor<[2,3],f32> {
  %true = torch.constant.bool true
  %zero = torch.constant.int 0
  %one = torch.constant.int 1
  %two = torch.constant.int 2
  %top = torch.aten.select.int %x, %zero, %zero
    : !torch.tensor<[2,3],f32>, !torch.int, !torch.int -> !torch.tensor<[3],f32>
  torch.prim.If %flag -> () {
    %row = torch.aten.select.int %x, %zero, %one
      : !torch.tensor<[2,3],f32>, !torch.int, !torch.int -> !torch.tensor<[3],f32>
    %0 = torch.aten.add_.Scalar %row, %one, %one
      : !torch.tensor<[3],f32>, !torch.int, !torch.int -> !torch.tensor<[3],f32>
    torch.prim.If.yield
  } else {
    torch.prim.If.yield
  }
  torch.prim.Loop %n, %true, init() {
  ^bb0(%i: !torch.int):
    %1 = torch.aten.mul_.Scalar %top, %two
      : !torch.tensor<[3],f32>, !torch.int -> !torch.tensor<[3],f32>
    torch.prim.Loop.condition %true, iter()
  } : (!torch.int, !torch.bool) -> ()
  %y = torch.copy.to_vtensor %x : !torch.vtensor<[2,3],f32>
  return %y : !torch.vtensor<[2,3],f32>
}
"""


@pytest.mark.parametrize("device", DEVICES)
def test_a_torch_argument_changes_inside_control_flow(build_folder, tmp_path, device):
    (tmp_path / "model.mlir").write_text(TORCH_FLOW)
    with Context(build_folder, tmp_path / "model.mlir", device) as context:
        for flag, steps in [(True, 3), (False, 0)]:
            x = np.float32([[1, 2, 3], [4, 5, 6]])
            wanted = [x[0] * 2**steps, x[1] + flag]
            (y,) = context(x, np.array(flag), np.array(steps))
            assert np.array_equal(x, wanted) and np.array_equal(y, wanted)


class Flow(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("total", torch.rand(3))

    def forward(self, x):
        def gain(x):
            self.total.add_(x)
            return x * 2

        def turn(x):
            x[1:].neg_()
            return x + self.total

        def step(i, y):
            self.total.mul_(0.5).add_(y)
            return i + 1, y - self.total

        y = torch.cond(x.sum() > 0, gain, turn, (x,))
        return torch.while_loop(lambda i, _: i < 3, step, (torch.tensor(0), y))[1] + self.total


def test_pytorch_changes_buffers_and_inputs_inside_control_flow():
    model = Flow()
    module, total = package.compile(copy.deepcopy(model), torch.ones(3)), model.total
    for x in (torch.rand(3), -torch.rand(3), torch.rand(3)):
        mine = x.clone()
        if x.sum() > 0:
            total, y = total + x, x * 2
        else:
            x[1:] *= -1
            y = x + total
        for _ in range(3):
            total = total * 0.5 + y
            y = y - total
        torch.testing.assert_close([module(mine), mine], [y + total, x])
