"""Ferrule's benchmarks: `python -m bench --help`. docs/benchmarks.md describes the method."""
