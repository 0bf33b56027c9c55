"""Trains the demo's network and rewrites this folder's data: `python -m examples.digits.train`.

The pictures are "Optical Recognition of Handwritten Digits" by E. Alpaydin and C. Kaynak (1998,
UCI Machine Learning Repository, CC BY 4.0), in the copy that scikit-learn ships.
"""

from pathlib import Path

import numpy as np
import torch
from sklearn.datasets import load_digits
from torch import nn

FOLDER = Path(__file__).resolve().parent
HELD_OUT = 100
EPOCHS = 30
BATCH = 64


def build_network() -> nn.Sequential:
    """From pictures [batch, 1, 8, 8], with ink from 0 to 1, to a score for each digit."""
    return nn.Sequential(
        nn.Conv2d(1, 16, 3, padding=1),
        nn.BatchNorm2d(16),
        nn.ReLU(),
        nn.Conv2d(16, 32, 3, padding=1),
        nn.BatchNorm2d(32),
        nn.ReLU(),
        nn.MaxPool2d(2),
        nn.Flatten(),
        nn.Linear(32 * 4 * 4, 10),
    )


def train(network: nn.Module, pictures: torch.Tensor, labels: torch.Tensor) -> None:
    optimizer = torch.optim.AdamW(network.parameters(), lr=1e-3)
    for _ in range(EPOCHS):
        for batch in torch.split(torch.randperm(len(pictures)), BATCH):
            optimizer.zero_grad()
            loss = nn.functional.cross_entropy(network(pictures[batch]), labels[batch])
            torch.autograd.backward(loss)
            optimizer.step()


def export(classifier: nn.Module, example: torch.Tensor) -> None:
    program = torch.onnx.export(
        classifier,
        (example,),
        input_names=["pictures"],
        output_names=["probabilities"],
        dynamic_shapes=({0: "batch"},),
        verbose=False,
    )
    assert program is not None
    for node in program.model.graph:  # stack traces hold the paths of whoever exported
        node.metadata_props.pop("pkg.torch.onnx.stack_trace", None)
    program.save(FOLDER / "model.onnx", external_data=False)


def main() -> None:
    torch.manual_seed(0)
    digits = load_digits()
    order = torch.randperm(len(digits.target))
    pictures = torch.tensor(digits.images / 16, dtype=torch.float32).unsqueeze(1)[order]
    labels = torch.tensor(digits.target)[order]

    network = build_network()
    train(network, pictures[HELD_OUT:], labels[HELD_OUT:])
    classifier = nn.Sequential(network, nn.Softmax(dim=1)).eval()
    pictures, labels = pictures[:HELD_OUT], labels[:HELD_OUT]
    with torch.no_grad():
        probabilities = classifier(pictures)
    print(f"{(probabilities.argmax(1) == labels).sum()} of {HELD_OUT} held-out digits are right")

    export(classifier, pictures)
    np.save(FOLDER / "input_0.npy", pictures.numpy())
    np.save(FOLDER / "output_0.npy", probabilities.numpy())
    (FOLDER / "labels.txt").write_text("".join(map(str, labels.tolist())) + "\n")


if __name__ == "__main__":
    main()
