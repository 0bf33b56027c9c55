"""`ferrule.compile` on PyTorch's modules and exported programs."""

import dataclasses
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np
import pytest
import torch
from torch import nn
from torch.export import Dim
from torch.testing import assert_close

import ferrule


class Pair(NamedTuple):
    low: torch.Tensor
    high: torch.Tensor


@dataclasses.dataclass
class Summary:
    total: torch.Tensor
    parts: list[torch.Tensor]


torch.export.register_dataclass(Summary, serialized_type_name="tests.Summary")


class Nested(nn.Module):
    def forward(self, pair, table, gain, mask=None, *, shift):
        low, high = pair
        total = (low + high * table["b"][1]) * gain + table[3] + shift
        return {"summary": Summary(total, [low - 1, high]), "rest": (None, low.shape[0])}


def nested_arguments(n=4):
    a, b, c, d, e, f = torch.randn(6, n)
    return ((a, b), {"b": [c, d], 3: e}, 2.5, None), {"shift": f}


def test_a_module_with_a_dynamic_batch_gives_the_kind_of_tensor_that_it_gets():
    model = nn.Sequential(nn.Conv2d(3, 4, 3), nn.BatchNorm2d(4), nn.ReLU()).eval()
    compiled = ferrule.compile(model, torch.randn(2, 3, 5, 5), dynamic_shapes=({0: Dim("batch")},))
    assert compiled.inputs[0].shape == ("batch", 3, 5, 5)
    for batch in (0, 1, 7):
        x = torch.randn(batch, 5, 5, 3, requires_grad=True).permute(0, 3, 1, 2)
        assert_close(compiled(x), model(x))
        assert_close(compiled(input=x.detach().numpy()), model(x).detach().numpy())
    with pytest.raises(ferrule.InvalidError, match="device meta"):
        compiled(torch.empty(1, 3, 5, 5, device="meta"))


def test_structure_is_kept_live_saved_and_from_an_archive(tmp_path):
    program = torch.export.export(Nested(), *nested_arguments())
    args, kwargs = nested_arguments()
    expected = Nested()(*args, **kwargs)

    live = ferrule.compile(program)
    assert isinstance(live(*args, **kwargs)["summary"], Summary)
    live.save(tmp_path / "live.frl")
    torch.export.save(program, tmp_path / "model.pt2")
    for module in (
        live,
        ferrule.load(tmp_path / "live.frl"),
        ferrule.compile(tmp_path / "model.pt2"),
    ):
        reordered = dict(reversed(args[1].items()))
        for result in module(*args, **kwargs), module(table=reordered, pair=args[0], **kwargs):
            assert list(result) == ["summary", "rest"]
            assert result["rest"] == (None, 4) and type(result["rest"][1]) is int
            assert_close(result["summary"].total, expected["summary"].total)
            assert_close(result["summary"].parts, expected["summary"].parts)

    pair, table = args[:2]
    for wrong, message in [
        ((pair, table, 3.0), "gain was 2.5 when exported"),
        ((pair, table, 2.5, pair[0]), "mask was None"),
        ((pair[:1], table), "pair must hold 2 items, but holds 1"),
        ((pair, {"b": table["b"]}), "table must have the keys"),
        ((pair, {**table, "b": pair[0]}), r"table\['b'\] must hold 2 items, but is Tensor"),
    ]:
        with pytest.raises(ferrule.InvalidError, match=message):
            live(*wrong, **kwargs)


def test_named_tuples_and_dataclasses_go_in_and_out(tmp_path):
    class Swap(nn.Module):
        def forward(self, pair, summary):
            return Pair(pair.high + summary.total, pair.low * summary.parts[0])

    a, b, c, d = torch.randn(4, 3)
    arguments = Pair(a, b), Summary(c, [d])
    compiled = ferrule.compile(Swap(), arguments)
    assert type(compiled(*arguments)) is Pair
    compiled.save(tmp_path / "swap.frl")
    result = ferrule.load(tmp_path / "swap.frl")(*arguments)
    assert_close((result.low, result.high), (b + c, a * d))


def test_every_kind_of_weight_is_found():
    class Weights(nn.Module):
        def __init__(self):
            super().__init__()
            self.table = nn.Embedding(5, 4)
            self.head = nn.Linear(4, 5)
            self.head.weight = self.table.weight
            self.register_buffer("kept", torch.randn(8, 5).t()[:, 3])
            self.register_buffer("fleeting", torch.randn(5), persistent=False)
            self.register_buffer("nothing", torch.empty(0))
            self.plain = torch.randn(5).bfloat16()

        def forward(self, ids):
            scores = self.head(self.table(ids)) + self.kept + self.fleeting + self.nothing.sum()
            return scores + torch.tensor([1.0, 2, 3, 4, 5]), self.plain[ids]

    model, ids = Weights(), torch.tensor([4, 0, 2])
    compiled = ferrule.compile(model, ids)
    assert_close(compiled(ids), model(ids))
    with pytest.raises(ferrule.InvalidError, match=r"Weights: node \d"):
        compiled(torch.tensor([5, 0, 0]))


def test_state_is_one_for_all_threads_and_can_be_reset_written_and_had_anew():
    class Tally(nn.Module):
        def __init__(self):
            super().__init__()
            self.register_buffer("total", torch.full((50_000,), 5.0))

        def forward(self, x):
            return self.total.add_(x).min()

    one = torch.ones(1)
    tally = ferrule.compile(Tally(), one)
    with ThreadPoolExecutor(4) as pool:
        assert sorted(map(int, pool.map(tally, [one] * 200))) == list(range(6, 206))
    assert tally.fresh()(one) == 6
    total = tally.state["total"]
    total += 1000
    assert tally(one) == 1206
    tally.reset()
    assert tally(one) == 6
    del tally
    assert total.min() == 6


def test_an_input_that_the_model_changes_is_changed_or_refused():
    class Double(nn.Module):
        def forward(self, x):
            return x.mul_(2).sum()

    double = ferrule.compile(Double(), torch.ones(2, 2))
    assert double.inputs[0].is_mutable
    for ones in np.ones((2, 4), np.float32), torch.ones(2, 4):
        assert double(ones[:, ::2]) == 8
        assert double(ones[0].reshape(2, 2)) == 12
        assert ones.tolist() == [[4, 2, 4, 2], [2, 1, 2, 1]]
    assert ones._version > 0
    for fixed in np.frombuffer(bytes(16), np.float32).reshape(2, 2), [[1, 2], [3, 4]]:
        with pytest.raises(ferrule.InvalidError, match="changed in place"):
            double(fixed)


def test_a_second_export_hits_the_cache_and_other_weights_do_not(tmp_path, monkeypatch):
    monkeypatch.setenv("FERRULE_CACHE", str(tmp_path))
    model, x = nn.Linear(3, 2), torch.randn(3)
    for entries in (1, 1, 2):
        if entries == 2:
            model.weight.data[0, 0] += 1
        assert_close(ferrule.compile(model, x)(x), model(x))
        assert len(list(tmp_path.iterdir())) == entries


def test_what_cannot_be_compiled_is_explained():
    with pytest.raises(TypeError, match="example inputs"):
        ferrule.compile(nn.ReLU())
    with pytest.raises(TypeError, match="cannot compile ndarray"):
        ferrule.compile(np.zeros(3))
    with pytest.raises(ferrule.InvalidError, match="needs 2 parameters"):
        ferrule.compile(nn.Linear(2, 2, device="meta"), torch.empty(2, device="meta"))(
            torch.ones(2)
        )
