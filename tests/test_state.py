"""Models that change their buffers and inputs, over several calls, against PyTorch."""

import copy
import json

import numpy as np
import pytest
import torch
from calls import Context
from onnx_cases import DEVICES
from pt2_cases import export


class Buffers(torch.nn.Module):
    def __init__(self, step, **buffers):
        super().__init__()
        self.step = step
        for name, value in buffers.items():
            self.register_buffer(name, value)

    def forward(self, x):
        return self.step(self, x)


def decode(m, x):
    m.keys.index_copy_(1, m.position, x[:, None])
    m.position += 1
    return torch.softmax(m.keys @ x[:, :, None], 1).transpose(1, 2) @ m.keys


def layered_cache(m, x):
    for layer in range(2):
        m.cache[layer].index_copy_(1, m.position, x[:, None])
        x = m.cache[layer].sum(1).tanh()
    m.position.add_(1)
    return x


def slide(m, x):
    m.window.copy_(torch.cat([m.window[1:], x[:1]]))
    return m.window.sum(0), m.window


def swap(m, x):
    old = m.a.clone()
    m.a.copy_(m.b)
    m.b.copy_(old + x)
    return old


def transposed_and_counted(m, x):
    before = m.t * 1
    m.t[1:, 0].add_(x[0, 1:])
    m.count += 2
    return before, m.t * (12 // m.count), m.fixed + x


def only_writes(m, x):
    m.total.add_(x)
    x.mul_(m.total)


def writes_parts_of_input(_, x):
    before = x.sum(0)
    x[0, ::2] = 7
    x.t()[1].neg_()
    return before, x + 1, x


def turn(m, x):
    m.phase.mul_(torch.complex(x[0], x[1]))
    return m.phase.real


def normalise(m, x):
    y = torch.nn.functional.batch_norm(x, m.mean, m.variance, training=True)
    return y, m.mean + m.variance


def aliased(m, x):
    m.row.add_(x[0])
    return m.whole * 2


def sharing_storage():
    whole = torch.arange(12.0).view(3, 4)
    return Buffers(aliased, whole=whole, row=whole[1])


def position():
    return torch.zeros(1, dtype=torch.int64)


MODELS = {
    "decode": lambda: Buffers(decode, keys=torch.zeros(2, 5, 4), position=position()),
    "layers": lambda: Buffers(layered_cache, cache=torch.zeros(2, 2, 5, 4), position=position()),
    "slide": lambda: Buffers(slide, window=torch.ones(3, 4)),
    "swap": lambda: Buffers(swap, a=torch.rand(2, 4), b=torch.rand(2, 4)),
    "transposed": lambda: Buffers(
        transposed_and_counted, t=torch.rand(3, 4).t(), count=torch.tensor(0), fixed=torch.rand(4)
    ),
    "no outputs": lambda: Buffers(only_writes, total=torch.zeros(2, 4)),
    "input": lambda: Buffers(writes_parts_of_input),
    "aliases": sharing_storage,
    "statistics": lambda: Buffers(normalise, mean=torch.zeros(4), variance=torch.ones(4)),
    "complex": lambda: Buffers(turn, phase=torch.ones(4, dtype=torch.complex64)),
}
FORMS = [(name, False) for name in MODELS] + [
    (name, True) for name in ("decode", "swap", "input", "statistics")
]


@pytest.mark.parametrize(("name", "is_functional"), FORMS)
def test_calls_follow_pytorch(build_folder, tmp_path, name, is_functional):
    torch.manual_seed(0)
    model = MODELS[name]()
    program = export(copy.deepcopy(model), [torch.rand(2, 4)])
    program = program.run_decompositions({}) if is_functional else program
    torch.export.save(program, tmp_path / "model.pt2")
    for device in DEVICES:
        with Context(build_folder, tmp_path / "model.pt2", device) as context:
            for _ in range(2):
                eager = copy.deepcopy(model)
                for x in torch.rand(3, 2, 4):
                    mine = x.numpy().copy()
                    results, wanted = context(mine), torch.utils._pytree.tree_leaves(eager(x))
                    wanted = [value for value in wanted if value is not None]
                    for got, value in zip([*results, mine], [*wanted, x], strict=True):
                        np.testing.assert_allclose(got, value.detach(), rtol=1e-4, atol=1e-5)
                context.reset()


def test_a_step_never_copies_its_cache(ferrule, tmp_path):
    model = Buffers(layered_cache, cache=torch.zeros(2, 2, 4096, 64), position=position())
    torch.export.save(export(model, [torch.rand(2, 64)]), tmp_path / "model.pt2")
    assert ferrule("compile", "model.pt2", "-o", "model.frl", cwd=tmp_path).returncode == 0
    facts = json.loads(ferrule("inspect", "model.frl", "--json", cwd=tmp_path).stdout)
    one_cache = 2 * 4096 * 64 * 4
    assert facts["arena_bytes"] < one_cache / 8
    assert (tmp_path / "model.frl").stat().st_size < one_cache / 8
    assert ferrule("bench", "model.frl", "--runs=3", cwd=tmp_path).returncode == 0


GLOBALS = """
util.global private mutable @total = dense<[1.0, 2.0]> : tensor<2xf32>
util.global private mutable @last : tensor<2xf32>
func.func @add(%x: tensor<2xf32>) -> tensor<2xf32> {
  %old = util.global.load @total : tensor<2xf32>
  %new = arith.addf %old, %x : tensor<2xf32>
  util.global.store %new, @total : tensor<2xf32>
  %last = util.global.load @last : tensor<2xf32>
  util.global.store %x, @last : tensor<2xf32>
  return %last : tensor<2xf32>
}
func.func @read(%into: !torch.tensor<[?],f32>) {
  %total = util.global.load @total : tensor<2xf32>
  %x = torch_c.from_builtin_tensor %total : tensor<2xf32> -> !torch.vtensor<[2],f32>
  torch.overwrite.tensor.contents %x overwrites %into
    : !torch.vtensor<[2],f32>, !torch.tensor<[?],f32>
  return
}
"""


@pytest.mark.parametrize("device", DEVICES)
def test_mlir_globals_and_mutable_arguments(build_folder, tmp_path, device):
    (tmp_path / "model.mlir").write_text(GLOBALS)
    with Context(build_folder, tmp_path / "model.mlir", device) as context:
        assert context(np.float32([10, 20]))[0].tolist() == [0, 0]
        assert context(np.float32([100, 200]))[0].tolist() == [10, 20]
        total = np.zeros(2, np.float32)
        context(total, function=1)
        assert total.tolist() == [111, 222]


def test_the_text_form_keeps_state(ferrule, tmp_path):
    (tmp_path / "model.mlir").write_text(GLOBALS)
    text = ferrule("inspect", tmp_path / "model.mlir", "--stage=import").stdout
    assert "state %total: f32[2] = [1, 2]" in text and "into %total" in text
    assert ferrule("inspect", "-", "--stage=import", input=text).stdout.count(" into ") == 3
