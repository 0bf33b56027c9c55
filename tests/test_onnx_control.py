"""Sequences, optionals and ranks that cross If, Loop and Scan, checked against ONNX Runtime."""

import numpy as np
import onnx
import pytest
from onnx_cases import parse_model
from onnx_rows import LARGER, assert_matches, row

NUMBERS = "int64 zero = {0}, int64 one = {1}, int64 two = {2}, int64 last = {-1}, "
NUMBERS += "int64[1] first = {0}, bool yes = {1}, float nought = {0}"
ROWS_OF_X = "d = Shape (x) rows = Gather (d, zero)"
HAS_ONE_ROW = f"{ROWS_OF_X} p = Equal (rows, one)"
IS_POSITIVE = "t = ReduceSum <keepdims=0> (x) p = Greater (t, nought)"
# What PyTorch's older exporter writes for x.squeeze(0).
SQUEEZE = f"""{HAS_ONE_ROW} s = If (p) <then_branch = a () => (u) {{ u = Squeeze (x, first) }},
                                        else_branch = b () => (v) {{ v = Identity (x) }}>"""
ONE_ROW = ({"n": 1, "m": 3}, {"n": 1, "m": 1})


def on_x(body, outputs="y", inputs="", **options):
    return row(f"float[n,m] x {inputs}", body, outputs, weights=NUMBERS, **options)


def appending(item, start="e = SequenceEmpty ()"):
    """A loop over the rows of x that makes the sequence s."""
    return f"""{ROWS_OF_X} {start}
        s = Loop (rows, yes, e) <body = step (int64 i, bool go, seq(float[]) a)
            => (bool on, seq(float[]) b) {{
              {item} b = SequenceInsert (a, t) on = Identity (go) }}>"""


PREFIX = "j = Add (i, one) k = Unsqueeze (j, first) t = Slice (x, first, k)"

ROWS = {
    "list_edited_at_known_places": on_x(
        """t = Transpose (x) c = SequenceConstruct (x, nought, t) e = SequenceErase (c, zero)
           s = SequenceInsert (e, x, last) y = SequenceAt (s, one) z = SequenceLength (s)""",
        "y, z",
    ),
    "list_edited_at_places_from_data": on_x(
        """t = Transpose (x) u = Neg (x) c = SequenceConstruct (x, t) s = SequenceInsert (c, u, i)
           e = SequenceErase (s, i) y = SequenceAt (s, one) z = SequenceAt (e, i)""",
        "y, z",
        ", int64 i",
        i=lambda n, m: n % 3 - 1,
    ),
    "unbound_and_stacked": on_x(
        "s = SplitToSequence <keepdims=0> (x) y = ConcatFromSequence <axis=1, new_axis=1> (s)"
    ),
    "unbound_as_pytorch_writes_it": on_x(
        "s = SplitToSequence <axis=1, keepdims=0> (x, one) y = SequenceAt (s, last)"
    ),
    "cut_with_a_shorter_last_part": on_x(
        """s = SplitToSequence <axis=1> (x, two) y = SequenceAt (s, last)
           z = ConcatFromSequence <axis=1> (s)""",
        "y, z",
    ),
    "cut_by_sizes_from_data": on_x(
        """s = SplitToSequence (x, parts) y = SequenceAt (s, one) e = SequenceErase (s, zero)
           z = ConcatFromSequence <axis=0> (e)""",
        "y, z",
        ", int64[m] parts",
        sizes=LARGER,
        parts=lambda n, m: [1, n - 2, *[0] * (m - 3), 1],
    ),
    "loop_appends_rows": on_x(
        appending("t = Gather (x, i)") + "y = ConcatFromSequence <axis=0, new_axis=1> (s)"
    ),
    "loop_appends_longer_and_longer_items": on_x(
        appending(PREFIX) + "y = ConcatFromSequence <axis=0> (s) z = SequenceAt (s, zero)", "y, z"
    ),
    "loop_reads_what_it_appended": on_x(
        appending("l = SequenceAt (a, last) t = Add (l, x)", "e = SequenceConstruct (x)")
        + "y = ConcatFromSequence <axis=1> (s)"
    ),
    "loop_reads_after_its_first_step": on_x(
        appending("""p = Greater (i, zero) r = Gather (x, i) t = If (p) <
            then_branch = c () => (float[] u) { l = SequenceAt (a, last) u = Add (l, r) },
            else_branch = d () => (float[] v) { v = Identity (r) }>""")
        + "y = ConcatFromSequence <axis=0> (s)"
    ),
    "loop_gives_a_scalar_its_rank": on_x(
        f"""{ROWS_OF_X} y, z = Loop (rows, yes, nought) <body = step (int64 i, bool go, float[] a)
          => (bool on, float[] b, float[] r) {{
            on = Identity (go) r = Gather (x, i) b = Add (a, r) }}>""",
        "y, z",
    ),
    "loop_appends_sizes_from_data": on_x(
        appending("r = Gather (x, i) p = Greater (r, nought) t = Compress (r, p)")
        + "y = ConcatFromSequence <axis=0> (s)"
    ),
    "loop_appends_now_and_then": on_x(
        f"""{ROWS_OF_X} e = SequenceEmpty ()
        s = Loop (rows, yes, e) <body = step (int64 i, bool go, seq(float[]) a)
          => (bool on, seq(float[]) b) {{
            on = Identity (go) r = Mod (i, two) p = Equal (r, zero)
            b = If (p) <then_branch = c () => (seq(float[]) u) {{
                          {PREFIX} u = SequenceInsert (a, t) }},
                        else_branch = d () => (seq(float[]) v) {{ v = Identity (a) }}> }}>
        y = ConcatFromSequence <axis=0> (s) z = SequenceLength (s)""",
        "y, z",
    ),
    "branches_give_sequences": on_x(
        f"""{IS_POSITIVE} s = If (p) <
              then_branch = a () => (seq(float[]) u) {{ u = SplitToSequence (x) }},
              else_branch = b () => (seq(float[]) v) {{ v = SequenceConstruct (x, x) }}>
            y = SequenceAt (s, last) z = SequenceLength (s)""",
        "y, z",
    ),
    "map_over_a_dynamic_length": on_x(
        """s = SplitToSequence (x) r = SequenceMap (s, x) <body = f (float[] a, float[] w)
             => (float[] b) { b = Add (a, w) }> y = ConcatFromSequence <axis=0> (r)"""
    ),
    "map_over_a_list": on_x(
        """t = Transpose (x) s = SequenceConstruct (x, t) r = SequenceMap (s) <body = f (float[] a)
             => (float[] b) { b = Exp (a) }> y = SequenceAt (r, last)"""
    ),
    "optional_from_a_branch": on_x(
        f"""{IS_POSITIVE} o = If (p) <
              then_branch = a () => (optional(float[]) u) {{ u = Optional (x) }},
              else_branch = b () => (optional(float[]) v) {{ v = Optional <type=float[]> () }}>
            z = OptionalHasElement (o) y = If (z) <
              then_branch = c () => (float[] g) {{ g = OptionalGetElement (o) }},
              else_branch = d () => (float[] h) {{ h = Transpose (x) }}>""",
        "y, z",
        x=lambda n, m: np.arange(n * m).reshape(n, m) * (n - 4),
    ),
    "optional_filled_by_a_loop": on_x(
        f"""{ROWS_OF_X} e = Optional <type=float[]> ()
        o, z = Loop (rows, yes, e) <body = step (int64 i, bool go, optional(float[]) a)
          => (bool on, optional(float[]) b, bool had) {{
            on = Identity (go) had = OptionalHasElement (a) {PREFIX} b = Optional (t) }}>
        y = OptionalGetElement (o)""",
        "y, z",
    ),
    "either_rank_will_do": on_x(f"{SQUEEZE} r = Shape (s) c = Size (r) y = Add (s, x)", "y, c"),
    "only_one_rank_will_do": on_x(f"{SQUEEZE} y = Transpose <perm=[0]> (s)", sizes=ONE_ROW),
    "the_declared_rank_decides": on_x(f"{SQUEEZE} y = Neg (s)", "float[m] y", sizes=ONE_ROW),
    "scan_of_a_batch": row(
        "float[2,m] first, float[2,n,m] x, int64[2] lengths",
        """y, z = Scan <num_scan_inputs=1, directions=[1],
             body = step (float[m] a, float[m] b) => (float[m] c, float[m] d) {
               c = Add (a, b) d = Mul (c, b) }> (lengths, first, x)""",
        "y, z",
        opset=8,
        sizes=LARGER,
        lengths=lambda n, m: [n, 2],
    ),
}


@pytest.mark.parametrize("name", ROWS)
def test_matches_onnx_runtime(ferrule, tmp_path, name):
    assert_matches(ferrule, tmp_path / name, ROWS[name])


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (f"{SQUEEZE} y = Transpose <perm=[0]> (s)", "take a branch that gives another rank"),
        (f"{SQUEEZE} y = Transpose <perm=[2,1,0]> (s)", "'perm' has 3 values, but must have 2"),
        (f"{SQUEEZE} y = Add (y, s)", "the value 'y' is never made"),
        (f"{ROWS_OF_X} s = SplitToSequence (x) y = SequenceAt (s, rows)", "is out of range"),
        ("s = SplitToSequence (x) y = Relu (s)", "must be of type tensor, not sequence"),
        ("y = SplitToSequence (x)", "a sequence of dynamic length is not supported"),
        ("o = Optional <type=float[]> () y = OptionalGetElement (o)", "the optional is empty"),
        (appending(PREFIX) + "y = ConcatFromSequence <axis=1> (s)", "sizes 1 and 2 must be equal"),
    ],
)
def test_what_cannot_be_done_is_refused(ferrule, tmp_path, body, message):
    onnx.save(parse_model(on_x(body)["graph"]), tmp_path / "m.onnx")
    process = ferrule("run", tmp_path / "m.onnx", "--input=2x3xf32=1")
    assert process.returncode in (2, 3) and message in process.stderr
