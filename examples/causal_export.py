"""Exports a Hugging Face causal language model as one step over a key/value cache.

The step takes any number of new tokens and every layer's past keys and values. It gives the scores
of the next token, and the keys and values with the new ones added.
"""

import argparse
from pathlib import Path
from typing import Any

import torch
from transformers import AutoModelForCausalLM, DynamicCache, PreTrainedModel

Layers = list[tuple[torch.Tensor, torch.Tensor]]


class Step(torch.nn.Module):
    def __init__(self, model: PreTrainedModel) -> None:
        super().__init__()
        self.model = model

    def forward(
        self,
        input_ids: torch.Tensor,
        past_key_values: Layers,
        attention_mask: torch.Tensor | None = None,
        position_ids: torch.Tensor | None = None,
    ) -> tuple[torch.Tensor, Layers]:
        cache = DynamicCache(past_key_values)
        logits = self.model(
            input_ids,
            cache=cache,
            attention_mask=attention_mask,
            position_ids=position_ids,
            logits_to_keep=1,
        ).logits
        return logits[:, -1], [(keys, values) for keys, values, _ in cache]


def export(model: PreTrainedModel, padded: bool = False) -> torch.export.ExportedProgram:
    """For one text, or if `padded` for a batch of them with a mask and positions."""
    batch, new, old = 2 if padded else 1, 3, 5  # tracing takes a size of 1 for a constant
    ids = torch.zeros(batch, new, dtype=torch.int64)
    with torch.no_grad():
        cache = model(torch.zeros(batch, old, dtype=torch.int64), use_cache=True).cache
    past = [(keys.contiguous(), values.contiguous()) for keys, values, _ in cache]
    dynamic = torch.export.Dim.DYNAMIC
    rows = {0: dynamic} if padded else {}
    inputs: list[Any] = [ids, past]
    shapes: list[Any] = [rows | {1: dynamic}, [(rows | {2: dynamic},) * 2] * len(past)]
    if padded:
        inputs += [torch.ones(batch, old + new, dtype=torch.int64), ids + torch.arange(new)]
        shapes += [rows | {1: dynamic}] * 2
    with torch.no_grad():
        return torch.export.export(Step(model).eval(), tuple(inputs), dynamic_shapes=tuple(shapes))


def save_onnx(program: torch.export.ExportedProgram, path: Path) -> None:
    """With the names that Optimum uses: past_key_values.0.key, present.0.key and so on."""
    layers = range((len(program.graph_signature.user_outputs) - 1) // 2)
    parts = [f"{layer}.{part}" for layer in layers for part in ("key", "value")]
    names = ["input_ids", *(f"past_key_values.{part}" for part in parts)]
    names += program.graph_signature.user_inputs[len(names) :]
    torch.onnx.export(
        program,
        f=path,
        input_names=names,
        output_names=["logits", *(f"present.{part}" for part in parts)],
        verbose=False,
    )


def load(name: str) -> PreTrainedModel:
    model: PreTrainedModel = AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)
    return model


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m examples.causal_export", description=__doc__)
    parser.add_argument("name", help="a model on Hugging Face, or a folder")
    parser.add_argument("folder", type=Path, help="receives model.pt2 and model.onnx")
    parser.add_argument("--padded", action="store_true", help="take a batch, a mask and positions")
    arguments = parser.parse_args()
    program = export(load(arguments.name), arguments.padded)
    arguments.folder.mkdir(parents=True, exist_ok=True)
    torch.export.save(program, arguments.folder / "model.pt2")
    save_onnx(program, arguments.folder / "model.onnx")


if __name__ == "__main__":
    main()
