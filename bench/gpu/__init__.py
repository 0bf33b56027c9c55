"""Tests and timings for a GPU host that has only its vendor's software: see docs/gpu.md."""
