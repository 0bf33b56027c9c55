"""IREE's toy CLIP and toy Llama, against the figures of its test suite."""

import irpa
import numpy as np
import pytest
import toy_llama

import ferrule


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


@pytest.mark.parametrize(("prefilled", "entropy", "tolerance"), toy_llama.FIGURES)
def test_llama(llama, prefilled, entropy, tolerance):
    (cache,) = toy_llama.empty_caches(1)
    found = toy_llama.cross_entropy(llama, prefilled, [cache])
    assert found == pytest.approx(entropy, rel=tolerance)
    assert cache.any(axis=1).nonzero()[0].tolist() == [toy_llama.PAGE]


def test_the_sharded_llama_in_one_process(test_data):
    toy_llama.check_sharded(test_data, [0, 1])
