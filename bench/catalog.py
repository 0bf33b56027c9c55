"""The names of the benchmark models and how they relate. Importing this does not load PyTorch."""

DEFAULT_MODELS = ("gpt2", "gpt2_dynamic", "opt125m", "vit", "resnet50")
FLOAT_MODELS = (*DEFAULT_MODELS, "vae", "vae1024", "raft")

# Each is its float model after ONNX Runtime's static quantisation.
QUANTIZED_FROM = {"raft_int8": "raft", "resnet50_int8": "resnet50"}

# Each has the weights of its static twin, and is timed on the same input.
STATIC_TWIN = {"gpt2_dynamic": "gpt2"}
