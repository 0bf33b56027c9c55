"""`torch.compile(backend="ferrule")`, against eager PyTorch."""

import copy
import gc
import weakref

import pytest
import torch
from torch import nn
from torch.testing import assert_close

import ferrule
from ferrule._compile import Compiler


@pytest.fixture(autouse=True)
def modules(monkeypatch):
    """Weak references to what has been compiled, in order."""
    made, compile_ = [], Compiler.__call__

    def record(*arguments):
        module = compile_(*arguments)
        made.append(weakref.ref(module.main))
        return module

    monkeypatch.setattr(Compiler, "__call__", record)
    torch.compiler.reset()
    with torch.no_grad():
        yield made


def compiled(model, **keywords):
    return torch.compile(model, backend="ferrule", **keywords)


def input_shapes(module):
    return [port.shape for port in module().inputs]


def test_weights_are_packed_once_and_one_module_serves_every_size(modules):
    class Block(nn.Module):
        def __init__(self):
            super().__init__()
            self.norm, self.qkv = nn.LayerNorm(8), nn.Linear(8, 24)

        def forward(self, x):
            batch, length, _ = x.shape
            q, k, v = self.qkv(self.norm(x)).view(batch, length, 3, 2, 4).permute(2, 0, 3, 1, 4)
            y = nn.functional.scaled_dot_product_attention(q, k, v, is_causal=True)
            return y.transpose(1, 2).reshape(batch, length, 8) * torch.tensor(2.0), length + 1

    model = Block()
    fast = compiled(model, dynamic=True)
    for shape in (2, 5, 8), (3, 17, 8), (6, 2, 8):
        x = torch.randn(shape)
        assert_close(fast(x), model(x))
    assert len(modules) == 1
    assert len(input_shapes(modules[0])) == 1


def test_the_fast_paths_of_pytorchs_own_transformer():
    first = nn.TransformerEncoderLayer(8, 2, 16, batch_first=True).eval()
    second = nn.TransformerEncoderLayer(
        8, 2, 16, 0, "gelu", batch_first=True, norm_first=True
    ).eval()

    def function(x, padding, future):
        x = second(first(x, src_key_padding_mask=padding), future)
        return first.self_attn(x, x, x, padding), second.self_attn(x, x, x, need_weights=False)[0]

    padding = torch.arange(3) >= torch.tensor([[3], [2], [1]])
    arguments = torch.randn(3, 3, 8), padding, torch.ones(3, 3).triu(1).bool()
    assert_close(compiled(function)(*arguments), function(*arguments))


def test_numbers_that_change_are_inputs():
    def function(x, count, scale):
        return x[:count] * scale + count

    fast, x = compiled(function), torch.randn(10)
    for count, scale in (2, 0.5), (3, 1.5), (7, -2.0):
        assert_close(fast(x, count, scale), function(x, count, scale))


CHANGES = {
    "in place": lambda m: m[0].weight[77, 5].add_(9),
    "state dict": lambda m: m.load_state_dict({k: v * 2 for k, v in m.state_dict().items()}),
    "through data": lambda m: m[0].weight.data.mul_(2),
    "through numpy": lambda m: m[0].bias.detach().numpy().__setitem__(3, 9),
    "new data": lambda m: setattr(m[0].weight, "data", torch.randn(128, 64)),
    "new parameter": lambda m: setattr(m[0], "bias", nn.Parameter(torch.randn(128))),
    "new buffer": lambda m: setattr(m[1], "running_mean", torch.randn(128)),
}


def test_a_change_of_weights_is_noticed(modules):
    x = torch.randn(2, 64)
    for name, change in CHANGES.items():
        model = nn.Sequential(nn.Linear(64, 128), nn.BatchNorm1d(128)).eval()
        fast = compiled(model)
        before = fast(x)
        change(model)
        assert not torch.allclose(model(x), before), name
        for _ in range(2):
            assert_close(fast(x), model(x), msg=name, atol=1e-4, rtol=1e-4)
    assert len(modules) == 2 * len(CHANGES)


def test_hash_weights_notices_one_element_written_through_data():
    model, x = nn.Linear(64, 128), torch.ones(64)
    fast = compiled(model, options={"hash_weights": True})
    fast(x)
    model.weight.data[77, 5] += 9
    assert_close(fast(x), model(x))


def test_a_weight_that_keeps_changing_becomes_an_input(modules):
    model, x = nn.Linear(3, 2), torch.randn(3)
    fast = compiled(model)
    for _ in range(8):
        model.bias += 1
        assert_close(fast(x), model(x))
    assert len(modules) == 3
    assert sorted(input_shapes(modules[-1])) == [(2,), (3,)]


def test_instances_have_their_own_weights_and_take_them_along(modules):
    models, x = [nn.Linear(3, 2) for _ in range(3)], torch.randn(3)
    apply = compiled(lambda model, x: model(x))
    for _ in range(3):
        assert_close([apply(model, x) for model in models], [model(x) for model in models])
    del models[1]
    gc.collect()
    assert [module() is not None for module in modules] == [True, False, True]


def test_writes_to_inputs_and_buffers_are_seen():
    class Accumulate(nn.Module):
        def __init__(self):
            super().__init__()
            self.register_buffer("total", torch.zeros(3))

        def forward(self, x):
            self.total += x[0]
            x[1].mul_(2)
            return self.total * x

    eager = Accumulate()
    fast, ours = compiled(copy.deepcopy(eager)), torch.randn(2, 3)
    theirs = ours.clone()
    for _ in range(3):
        assert_close((fast(ours), ours, fast.total), (eager(theirs), theirs, eager.total))


def test_random_numbers_follow_pytorchs_seed():
    noisy, draws = compiled(lambda x: x + torch.rand_like(x)), []
    for _ in range(2):
        torch.manual_seed(1)
        draws.append(torch.stack([noisy(torch.zeros(8)), noisy(torch.zeros(8))]))
    assert torch.equal(*draws)
    assert draws[0].unique().numel() == 16


def test_strides_and_aliases_are_pytorchs():
    def function(x):
        y = x.exp()
        return y, y[:, 1].t() if y.dim() == 3 else y[:, 1], x[1:], (x + 1).transpose(0, 1)

    fast = compiled(function, dynamic=True)
    for size in 4, 6:
        x = torch.randn(3, size, 7, 2).permute(0, 3, 1, 2)
        ours, theirs = fast(x), function(x)
        ours[0].add_(1), theirs[0].add_(1)
        assert_close(ours, theirs, check_stride=True)
        assert ours[2].data_ptr() == x[1:].data_ptr()


def test_as_strided_sees_an_inputs_storage_or_refuses():
    def function(x):
        return x.as_strided((2, 2), (1, 2)) + 1

    x = torch.randn(3, 4).t()
    assert_close(compiled(function)(x), function(x))
    with pytest.raises(ferrule.UnsupportedError, match="as_strided"):
        compiled(function)(torch.randn(3, 8)[:, ::2])


def test_graph_breaks_branches_and_inference_mode(modules):
    def function(x):
        y = torch.cond(x.sum() > 0, torch.sin, torch.cos, (x,))
        torch._dynamo.graph_break()
        return layer(y)

    with torch.inference_mode():
        layer, fast = nn.Linear(3, 2), compiled(function)
        for x in torch.ones(3), -torch.ones(3):
            assert_close(fast(x), function(x))
            layer.weight.mul_(2)
    assert len(modules) >= 3


def test_with_gradients_on_it_runs_but_backward_raises():
    model, x = nn.Linear(3, 2), torch.randn(3)
    with torch.enable_grad():
        y = compiled(model)(x)
        assert_close(y, model(x))
        with pytest.raises(ferrule.UnsupportedError, match="inference"):
            y.relu_().sum().backward()


@torch._dynamo.config.patch(suppress_errors=True)
def test_a_graph_that_cannot_be_taken_raises_with_every_problem():
    def define(name):
        def body(x: torch.Tensor) -> torch.Tensor:
            return x.clone()

        operator = torch.library.custom_op(f"acme::{name}", body, mutates_args=())
        operator.register_fake(torch.empty_like)
        return operator

    fizz, buzz = define("fizz"), define("buzz")
    with pytest.raises(ferrule.UnsupportedError, match=r"(?s)acme\.fizz.*acme\.buzz"):
        compiled(lambda x: fizz(x) + buzz(x))(torch.ones(2))
