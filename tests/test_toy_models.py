"""IREE's toy CLIP and toy Llama, against the figures of its test suite."""

import irpa
import numpy as np
import pytest

import ferrule

IDS = [0, 208, 214, 29, 19, 86, 176, 120, 120, 80, 120, 208, 37, 157, 191, 137]
PAGE_TOKENS = 32


def only_tensor(path, dtype):
    (content,) = irpa.read(path).values()
    return np.frombuffer(content, dtype)


def built(model, parameters, when, folder):
    if when == "compile":
        return ferrule.compile(model, parameters=f"model={parameters}")
    ferrule.compile(model).save(folder / "model.frl")
    return ferrule.load(folder / "model.frl", parameters=f"model={parameters}")


@pytest.mark.parametrize(
    ("dtype", "tolerance", "when"),
    [("f32", 1e-5, "compile"), ("f32", 1e-5, "load"), ("bf16", 1e-3, "load")],
)
def test_clip(test_data, tmp_path, dtype, tolerance, when):
    folder = test_data / "corpus/toy_clip"
    model = built(folder / f"{dtype}.mlir", folder / f"{dtype}_parameters.irpa", when, tmp_path)
    ids = only_tensor(folder / "forward_bs4_arg0_input_ids.irpa", np.int64).reshape(4, 17)
    wanted = only_tensor(folder / "forward_bs4_expected_result0_last_hidden_state_f32.irpa", "f")
    got = model(ids)[0].astype(np.float64)
    wanted = wanted.reshape(got.shape)
    cosine = (got * wanted).sum(-1) / np.linalg.norm(got, axis=-1) / np.linalg.norm(wanted, axis=-1)
    assert np.abs(cosine - 1).max() <= tolerance


@pytest.fixture(scope="module", params=["compile", "load"])
def llama(request, test_data, tmp_path_factory):
    model = test_data / "corpus/toy_llama/toy_llama.mlir"
    return built(model, model.with_suffix(".irpa"), request.param, tmp_path_factory.mktemp("llama"))


@pytest.mark.parametrize(
    ("prefilled", "entropy", "tolerance"), [(16, 0.589, 0.1), (0, 0.582, 0.01), (8, 0.589, 0.1)]
)
def test_llama(llama, prefilled, entropy, tolerance):
    cache, pages, rows = np.zeros((128, 24576), np.float16), np.int64([[5]]), []
    if prefilled:
        ids = np.int64([IDS[:prefilled] + [0] * (PAGE_TOKENS - prefilled)])
        rows += list(llama.functions["prefill_bs1"](ids, [prefilled], pages, cache)[0, :prefilled])
    for at in range(prefilled, len(IDS)):
        rows.append(llama.functions["decode_bs1"]([[IDS[at]]], [at + 1], [at], pages, cache)[0, 0])
    logits = np.float64(rows[:-1])
    losses = np.logaddexp.reduce(logits, axis=1) - logits[range(len(logits)), IDS[1:]]
    assert losses.mean() == pytest.approx(entropy, rel=tolerance)
    assert cache.any(axis=1).nonzero()[0].tolist() == [5]
