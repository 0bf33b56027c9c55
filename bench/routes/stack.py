"""Reads the size of each function's stack frame from x86-64 assembly in AT&T syntax."""

import math
import re

FUNCTION = re.compile(r"^\t\.type\t(\S+),@function$", re.MULTILINE)
PUSH = re.compile(r"^\tpushq\t", re.MULTILINE)
RESERVE = re.compile(r"^\t(?:subq\t\$|addq\t\$-|andq\t\$-)(\d+), %rsp$", re.MULTILINE)
# Leaving a function restores the stack pointer from %rbp. Any other register means an alloca.
VARIABLE = re.compile(r"^\t(?:movq|subq)\t%(?!rbp)\w+, %rsp$", re.MULTILINE)

PUSH_BYTES = 8
RED_ZONE_BYTES = 128  # may be used below the stack pointer without moving it


def frame_bytes(body: str) -> float:
    """An upper bound, which is infinite if the frame's size is computed when the function runs."""
    if VARIABLE.search(body):
        return math.inf
    reserved = sum(int(size) for size in RESERVE.findall(body))
    return reserved + PUSH_BYTES * len(PUSH.findall(body)) + RED_ZONE_BYTES


def largest_frame(assembly: str) -> tuple[float, str]:
    """The largest frame's bytes, and its function's name."""
    _, *names_and_bodies = FUNCTION.split(assembly)
    return max(zip(map(frame_bytes, names_and_bodies[1::2]), names_and_bodies[::2], strict=True))
