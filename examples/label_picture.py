"""Labels a picture with a pretrained vision transformer.

The default is a photograph that scikit-learn ships (by Flickr user danielbuechele, CC BY 2.0).
"""

import argparse
from importlib.resources import files

import torch
from PIL import Image
from transformers import AutoImageProcessor, AutoModelForImageClassification

import ferrule

MODEL = "google/vit-base-patch16-224"
SAMPLE = files("sklearn.datasets.images") / "china.jpg"


class LabelScores(torch.nn.Module):
    """From pixels [1, 3, 224, 224] to the score of each ImageNet label [1, 1000]."""

    def __init__(self) -> None:
        super().__init__()
        self.vit = AutoModelForImageClassification.from_pretrained(MODEL)

    def forward(self, pixels: torch.Tensor) -> torch.Tensor:
        logits: torch.Tensor = self.vit(pixels).logits
        return logits


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m examples.label_picture", description=__doc__)
    parser.add_argument("picture", nargs="?", default=str(SAMPLE))
    parser.add_argument("--check", action="store_true", help="compare the scores with PyTorch's")
    arguments = parser.parse_args()
    try:
        picture = Image.open(arguments.picture).convert("RGB")
    except OSError as error:
        parser.error(str(error))

    pixels = AutoImageProcessor.from_pretrained(MODEL)(picture, return_tensors="pt").pixel_values
    model = LabelScores().eval()
    scores = ferrule.compile(model, pixels)(pixels)

    best = scores[0].softmax(0).topk(5)
    for probability, label in zip(best.values.tolist(), best.indices.tolist(), strict=True):
        print(f"{probability:6.1%}  {model.vit.config.id2label[label]}")

    if arguments.check:
        with torch.no_grad():
            expected = model(pixels)
        difference = float((scores - expected).abs().max() / expected.abs().max())
        if not difference <= 1e-3:  # written so that NaN fails
            raise SystemExit(f"error: the scores differ from PyTorch's by {difference:.1e}")
        print(f"\nThe scores are within {difference:.1e} of PyTorch's, relative to the largest.")


if __name__ == "__main__":
    main()
