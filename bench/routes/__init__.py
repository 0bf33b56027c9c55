"""The long suite: every model, by every way that its tools can export it."""
