"""Continues a prompt with pretrained GPT-2. One compiled module serves every length of text."""

import argparse
from collections.abc import Callable, Iterator

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

import ferrule

MODEL = "openai-community/gpt2"


class NextTokenScores(torch.nn.Module):
    """From token ids [1, length] to the score of each possible next token [1, vocabulary]."""

    def __init__(self) -> None:
        super().__init__()
        self.gpt2 = AutoModelForCausalLM.from_pretrained(MODEL)

    def forward(self, ids: torch.Tensor) -> torch.Tensor:
        logits: torch.Tensor = self.gpt2(ids, use_cache=False, logits_to_keep=1).logits
        return logits[:, -1]


def greedy_tokens(
    score: Callable[[torch.Tensor], torch.Tensor], prompt: list[int], count: int
) -> Iterator[int]:
    ids = list(prompt)
    for _ in range(count):
        ids.append(int(score(torch.tensor([ids])).argmax()))
        yield ids[-1]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m examples.continue_prompt", description=__doc__)
    parser.add_argument("prompt", nargs="?", default="The best way to learn a new language is")
    parser.add_argument("--tokens", type=int, default=20, help="how many tokens to add")
    parser.add_argument("--check", action="store_true", help="compare the tokens with PyTorch's")
    arguments = parser.parse_args()

    tokenizer = AutoTokenizer.from_pretrained(MODEL)
    model = NextTokenScores().eval()
    prompt = tokenizer.encode(arguments.prompt) or [tokenizer.bos_token_id]
    if len(prompt) + arguments.tokens > model.gpt2.config.n_positions:
        parser.error(f"GPT-2 holds at most {model.gpt2.config.n_positions} tokens")
    length = torch.export.Dim("length", max=model.gpt2.config.n_positions)
    compiled = ferrule.compile(model, torch.arange(8).unsqueeze(0), dynamic_shapes=({1: length},))

    print(arguments.prompt, end="", flush=True)
    chosen = []
    for token in greedy_tokens(compiled, prompt, arguments.tokens):
        chosen.append(token)
        print(tokenizer.decode([token]), end="", flush=True)
    print("\n")

    if arguments.check:
        with torch.no_grad():
            expected = list(greedy_tokens(model, prompt, arguments.tokens))
        if chosen != expected:
            raise SystemExit(f"error: PyTorch continues with {tokenizer.decode(expected)!r}")
        print(f"PyTorch picks the same {len(chosen)} tokens.")


if __name__ == "__main__":
    main()
