"""Streams text from a Hugging Face causal language model, with its key/value cache kept as state.

One compiled function reads the prompt and then each new token.
"""

import argparse
import sys
import time
from collections.abc import Collection, Iterator
from typing import Any

import numpy as np
import torch
from transformers import AutoTokenizer, TextStreamer

import ferrule
from examples import causal_export


def greedy_tokens(
    step: ferrule.Module, prompt: list[int], count: int, endings: Collection[int]
) -> Iterator[int]:
    step.reset()
    new = prompt
    for _ in range(count):
        new = [int(step(np.array([new])).argmax())]
        yield new[0]
        if new[0] in endings:
            return


def encode(tokenizer: Any, text: str) -> list[int]:
    """A chat model takes the text as a user's message, and any other continues it."""
    if tokenizer.chat_template:
        message = {"role": "user", "content": text}
        return list(tokenizer.apply_chat_template([message], add_generation_prompt=True).input_ids)
    print(text, end="", flush=True)
    return tokenizer.encode(text) or [tokenizer.bos_token_id]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m examples.stream_text", description=__doc__)
    parser.add_argument("prompt", nargs="?", default="The best way to learn a new language is")
    parser.add_argument("--model", default="openai-community/gpt2", help="a name or a folder")
    parser.add_argument("--tokens", type=int, default=64, help="the most tokens to add")
    parser.add_argument("--check", action="store_true", help="compare the tokens with PyTorch's")
    arguments = parser.parse_args()
    if arguments.tokens < 1:
        parser.error("--tokens must be 1 or more")

    tokenizer: Any = AutoTokenizer.from_pretrained(arguments.model)
    model: Any = causal_export.load(arguments.model)
    limit = model.config.max_position_embeddings
    step = ferrule.compile(causal_export.export(model), state="past*", capacity=limit)

    prompt = encode(tokenizer, arguments.prompt)
    if len(prompt) + arguments.tokens > limit:
        parser.error(f"the model holds at most {limit} tokens")
    endings = np.ravel(model.generation_config.eos_token_id).tolist()
    streamer: Any = TextStreamer(tokenizer, skip_special_tokens=True)
    chosen, start = [], time.perf_counter()
    for token in greedy_tokens(step, prompt, arguments.tokens, endings):
        chosen.append(token)
        streamer.put(torch.tensor([token]))
    streamer.end()
    print(f"\n{len(chosen)} tokens in {time.perf_counter() - start:.1f} s", file=sys.stderr)

    if arguments.check:
        with torch.no_grad():
            scores = model(torch.tensor([prompt + chosen[:-1]])).logits[0, len(prompt) - 1 :]
        if chosen != scores.argmax(dim=-1).tolist():
            raise SystemExit("error: PyTorch picks other tokens")
        print(f"PyTorch picks the same {len(chosen)} tokens.")


if __name__ == "__main__":
    main()
