"""Tries the readers on bad files: with libFuzzer, and through the command."""
