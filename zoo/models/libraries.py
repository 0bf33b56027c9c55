"""Builders that import their library only when they are called."""

import pkgutil
from collections.abc import Callable
from typing import Any

from zoo.model import VOCABULARY

Builder = Callable[[], Any]

# transformers maps these names to each architecture's own.
LAYER = {"hidden_size": 48, "num_attention_heads": 4, "num_hidden_layers": 1}
BLOCK = {**LAYER, "intermediate_size": 80}
WORDS = {"vocab_size": VOCABULARY, "pad_token_id": 0, "bos_token_id": 1, "eos_token_id": 2}
ENCODER_DECODER = {
    "d_model": 48,
    "encoder_layers": 1,
    "decoder_layers": 1,
    "encoder_attention_heads": 4,
    "decoder_attention_heads": 4,
    "encoder_ffn_dim": 80,
    "decoder_ffn_dim": 80,
}


def find(name: str) -> Any:
    """What `name` stands for, as in "timm.models.beit:Beit"."""
    return pkgutil.resolve_name(name)


def construct(name: str, /, *arguments: Any, **keywords: Any) -> Builder:
    return lambda: find(name)(*arguments, **keywords)


def from_timm(name: str, /, **changes: Any) -> Builder:
    return construct("timm:create_model", name, num_classes=10, **changes)


def from_transformers(name: str, /, **config: Any) -> Builder:
    def build() -> Any:
        architecture = find(f"transformers:{name}")
        return architecture(architecture.config_class(**config))

    return build


def by_keyword(*names: str, result: str | None = None, **fixed: Any) -> Callable[..., Any]:
    """A call that passes the inputs under `names`, and keeps the named results, or all."""

    def call(network: Any, *inputs: Any) -> Any:
        output = network(**dict(zip(names, inputs, strict=True)), **fixed)
        return [output[key] for key in result.split()] if result else list(output.values())

    return call
