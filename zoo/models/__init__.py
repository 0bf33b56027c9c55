"""The architectures, by family. Each is as narrow and shallow as still has all its parts."""

from zoo.models import dense_vision, generative, sequences, text, vision

FAMILIES = {
    "vision": vision.CLASSIFIERS,
    "text encoder": text.ENCODERS,
    "decoder": text.DECODERS,
    "encoder-decoder": text.ENCODER_DECODERS,
    "speech": sequences.SPEECH,
    "recurrent": sequences.RECURRENT,
    "detection": dense_vision.DETECTORS,
    "segmentation": dense_vision.SEGMENTERS,
    "diffusion": generative.DIFFUSION,
}
MODELS = {name: model for family in FAMILIES.values() for name, model in family.items()}
