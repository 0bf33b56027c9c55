"""Pretrained GPT-2 with a cache, from both formats. It downloads 0.5 GB: run `make generation`."""

import pytest
from decoding import build_decoder, greedy_tokens, save_both
from transformers import AutoTokenizer

from examples import causal_export

NAME = "openai-community/gpt2"
PROMPT = "In a shocking finding, scientists discovered a herd of unicorns living in"
COUNT = 64


@pytest.fixture(scope="module")
def gpt2(tmp_path_factory):
    folder = tmp_path_factory.mktemp("gpt2")
    model, prompt = causal_export.load(NAME), AutoTokenizer.from_pretrained(NAME).encode(PROMPT)
    save_both(model, folder)
    yield folder, prompt, greedy_tokens(model, prompt, COUNT)
    for path in folder.iterdir():
        path.unlink()


@pytest.mark.parametrize("file", ["model.pt2", "model.onnx"])
def test_gpt2_picks_pytorchs_tokens_and_allocates_nothing(ferrule, build_folder, gpt2, file):
    folder, prompt, expected = gpt2
    process = ferrule("compile", folder / file, "--state=past*", "-o", folder / "model.frl")
    assert process.returncode == 0, process.stderr
    outcome = build_decoder(build_folder, folder)(folder / "model.frl", prompt, COUNT)
    assert outcome["tokens"] == expected
    assert outcome["during"] == 0 < outcome["before"]
