"""Very long graphs and very large tensors: `make scale`."""
