"""Small random language models from transformers, with their caches kept as state."""

import re

import numpy as np
import pytest
import torch
from decoding import build_decoder, greedy_tokens, save_both
from transformers import (
    GenerationConfig,
    GPT2Config,
    GPT2LMHeadModel,
    LlamaConfig,
    LlamaForCausalLM,
)
from transformers.integrations.executorch import convert_and_export_with_cache

import ferrule as package

PROMPT = [5, 90, 17, 3, 61, 44, 8, 23, 70, 12, 9]
COMMON = {"vocab_size": 96, "initializer_range": 0.3, "bos_token_id": 0, "eos_token_id": 0}


def seeded(make, config):
    torch.manual_seed(0)
    return make(config).eval()


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    """GPT-2 takes only tokens. Llama, whose heads are grouped, takes a padded batch."""
    gpt2 = seeded(GPT2LMHeadModel, GPT2Config(n_embd=32, n_layer=2, n_head=2, **COMMON))
    sizes = {"hidden_size": 64, "intermediate_size": 48, "num_hidden_layers": 1}
    heads = {"num_attention_heads": 4, "num_key_value_heads": 2}
    llama = seeded(LlamaForCausalLM, LlamaConfig(**sizes, **heads, **COMMON))
    folders = {name: tmp_path_factory.mktemp(name) for name in ("gpt2", "llama")}
    save_both(gpt2, folders["gpt2"])
    save_both(llama, folders["llama"], padded=True)
    return {"gpt2": (gpt2, folders["gpt2"]), "llama": (llama, folders["llama"])}


@pytest.fixture(scope="module")
def decode(build_folder, tmp_path_factory):
    return build_decoder(build_folder, tmp_path_factory.mktemp("decoder"))


@pytest.mark.parametrize("file", ["model.pt2", "model.onnx"])
@pytest.mark.parametrize("name", ["gpt2", "llama"])
def test_picks_pytorchs_tokens_and_allocates_nothing(ferrule, models, decode, name, file):
    model, folder = models[name]
    module = folder / "model.frl"
    process = ferrule("compile", folder / file, "--state=past*", "-o", module)
    assert process.returncode == 0, process.stderr
    outcome = decode(module, PROMPT, 1000)
    assert outcome["tokens"][:64] == greedy_tokens(model, PROMPT, 64)
    assert outcome["during"] == 0 < outcome["before"]
    # One kernel for each schedule serves all layers.
    assert len(re.findall(r"^attention_", ferrule("inspect", module).stdout, re.MULTILINE)) == 2


def test_a_padded_batch_in_pieces(models):
    model, folder = models["llama"]
    ids = torch.randint(96, (3, 90), generator=torch.Generator().manual_seed(0))
    mask = (torch.arange(90) >= torch.tensor([[0], [2], [11]])).long()
    positions = (mask.cumsum(1) - 1).clamp(min=0)
    with torch.no_grad():
        expected = model(ids, attention_mask=mask, position_ids=positions).logits
    step = package.compile(folder / "model.pt2", state="past_key_values*")
    for start, end in [(0, 12), (12, 13), (13, 21), (21, 89), (89, 90)]:
        scores = step(ids[:, start:end], mask[:, :end], position_ids=positions[:, start:end])
        torch.testing.assert_close(scores, expected[:, end - 1], atol=1e-4, rtol=1e-4)


def test_a_static_cache_is_updated_in_place_and_its_unused_part_is_not_read(models):
    model, _ = models["llama"]
    ids = torch.randint(96, (1, 70), generator=torch.Generator().manual_seed(0))
    with torch.no_grad():
        expected = model(ids).logits
    model.generation_config = GenerationConfig(
        use_cache=True,
        cache_implementation="static",
        cache_config={"batch_size": 1, "max_cache_len": 256},
    )
    count = torch.export.Dim("count", max=255)
    shapes = {"input_ids": {1: count}, "cache_position": {0: count}}
    program = convert_and_export_with_cache(model, ids[:, :3], torch.arange(3), shapes, False)
    step = package.compile(program)
    caches = [tensor for tensor in step.state.values() if tensor.shape == (1, 2, 256, 16)]
    assert len(caches) == 2
    for cache in caches:
        cache[:, :, 80:] = np.nan
    for start, end in [(0, 30), (30, 31), (31, 69), (69, 70)]:
        scores = step(input_ids=ids[:, start:end], cache_position=torch.arange(start, end))
        torch.testing.assert_close(scores, expected[:, start:end], atol=1e-4, rtol=1e-4)
    assert all(np.isnan(cache[:, :, 80:]).all() for cache in caches)


class Remembering(torch.nn.Module):
    def forward(self, memory, x, *, scale):
        seen = torch.cat([memory["seen"], x])
        return {"memory": [seen], "mean": seen.mean(0) * scale, "count": seen.shape[0]}


def test_state_leaves_the_arguments_and_results_of_a_module():
    dynamic = {0: torch.export.Dim.DYNAMIC}
    step = package.compile(
        Remembering(),
        ({"seen": torch.ones(2, 4)}, torch.ones(3, 4)),
        {"scale": torch.tensor(1.0)},
        dynamic_shapes={"memory": {"seen": dynamic}, "x": dynamic, "scale": None},
        state="memory*",
    )
    x, scale = torch.arange(28.0).reshape(7, 4), torch.tensor(2.0)
    step(x[:5], scale=scale)
    torch.testing.assert_close(step(x=x[5:], scale=scale), {"mean": x.mean(0) * 2, "count": 7})
