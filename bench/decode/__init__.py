"""Text generation with pretrained GPT-2, beside llama.cpp and ONNX Runtime."""
