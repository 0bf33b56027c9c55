"""The long suite's measures must notice what they are there to catch."""

import math

import numpy as np
import pytest

from bench.routes import int8, stack


def function(name, *instructions):
    return f"\t.type\t{name},@function\n{name}:\n" + "".join(f"\t{i}\n" for i in instructions)


def test_the_largest_frame_is_found_and_named():
    small = function("small", "subq\t$16, %rsp", "addq\t$16, %rsp")
    large = function(
        "large", "pushq\t%rbp", "andq\t$-64, %rsp", "subq\t$40000, %rsp", "movq\t%rbp, %rsp"
    )
    assert stack.largest_frame(small + large) == (8 + 64 + 40000 + stack.RED_ZONE_BYTES, "large")


@pytest.mark.parametrize("instruction", ["movq\t%rax, %rsp", "subq\t%r8, %rsp"])
def test_a_frame_sized_at_run_time_has_no_bound(instruction):
    assert stack.largest_frame(function("grows", instruction)) == (math.inf, "grows")


def test_steps_between_integers_do_not_wrap_around():
    assert int8.steps_apart(np.uint8([0, 7]), np.uint8([255, 7])) == 255
    assert int8.steps_apart(np.int8([-1, 7]), np.int8([0, 7])) == 1
    assert int8.steps_apart(np.int8([1]), np.int8([1, 1])) == math.inf
