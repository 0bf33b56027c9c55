"""The names of the benchmark models and how they relate. Importing this does not load PyTorch."""

# Timed on every peer.
MAIN = ("gpt2", "opt125m", "vit", "vae", "raft", "resnet50", "raft_int8")
# Timed on the peers that need no compiling beforehand.
WIDER = (
    *("mobilenet_v2", "mobilenet_v3_small", "efficientnet_b0", "shufflenet_v2", "squeezenet"),
    *("resnet18", "densenet121", "regnet_y_800mf", "convnext_tiny", "swin_t", "lraspp", "unet"),
    *("bert", "distilbert", "t5_encoder", "whisper_encoder", "lstm", "gru"),
)
# Single operators, each with the limit of the machine that it is held to.
OPERATOR_LIMITS = {
    "matmul_1024": "fma_gflops",
    "matmul_one_row": "read_gb_per_s",
    "softmax": "copy_gb_per_s",
    "layer_norm": "copy_gb_per_s",
}
# One narrow transformer at two depths, for the growth of compile time. No peer runs these.
DEPTHS = {"layers_10": 10, "layers_100": 100}
# Timed only when named.
EXTRA = ("resnet50_int8", "opt125m_half", "gpt2_dynamic", "vae1024")

GROUPS = {
    "main": MAIN,
    "wider": WIDER,
    "operators": tuple(OPERATOR_LIMITS),
    "depths": tuple(DEPTHS),
    "extra": EXTRA,
}
MODELS = tuple(name for group in GROUPS.values() for name in group)

# Each is its float model after ONNX Runtime's static quantisation.
QUANTIZED_FROM = {"raft_int8": "raft", "resnet50_int8": "resnet50"}

# Each has the weights of its static twin, and is timed on the same input.
STATIC_TWIN = {"gpt2_dynamic": "gpt2"}

# Timed on one thread too.
THREAD_SCALING = ("vit", "vae")

# The attention heads and the width of each transformer.
TRANSFORMERS = {
    **dict.fromkeys(("gpt2", "gpt2_dynamic", "opt125m", "opt125m_half"), (12, 768)),
    **dict.fromkeys(("vit", "bert", "distilbert"), (12, 768)),
    "t5_encoder": (8, 512),
    "whisper_encoder": (6, 384),
}
