"""Runs outside test suites on compiled code, against checked-in lists of known failures."""
