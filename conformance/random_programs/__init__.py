"""Seeded random PyTorch programs, taken through each exporter and held to PyTorch's results."""
