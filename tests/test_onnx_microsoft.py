"""The com.microsoft operators, checked against ONNX Runtime. Those that it runs only on a GPU are
checked against the standard operators that they stand for.
"""

import numpy as np
import onnx
import pytest
from onnx_cases import parse_model, run_cases
from onnx_rows import LARGER, SIZES, assert_matches, row, write_row

M = "com.microsoft."


def call(op, inputs, operands=None, outputs="y", **options):
    """One op on its inputs in order, unless `operands` says otherwise."""
    names = ", ".join(part.split()[-1] for part in inputs.split(", "))
    named = ", ".join(name for name in outputs.split(", ") if name)
    return row(inputs, f"{outputs} = {M}{op} ({operands or names})", named, **options)


def padding(n, m):
    """[2,n], with the second sample padded at its end."""
    return [np.ones(n), np.arange(n) < (n + 1) // 2]


def small(*shape):
    """Weights that keep scores moderate."""
    return lambda **_: np.random.default_rng(1).standard_normal(shape) / 4


PROJECTING = "float[2,n,6] x, float[6,24] w, float[24] b"
QKV = "float[2,n,8] q, float[2,m,8] k, float[2,m,8] v"
SELF = "float[2,n,8] q, float[2,n,8] k, float[2,n,8] v"
ANGLES = "float[32,8] cos, float[32,8] sin"
STEPS = ({"n": 4, "m": 0}, {"n": 1, "m": 4}, {"n": 3, "m": 6})


def grouped(attributes, more="", packed=False, batch=1, sizes=STEPS, operands=None, **given):
    """n new tokens after a cache of m."""
    inputs = f"float[{batch},n,64] q, float[{batch},n,32] k, float[{batch},n,32] v"
    inputs = f"float[{batch},n,128] q" if packed else inputs
    inputs += (
        f", float[{batch},2,m,16] pk, float[{batch},2,m,16] pv, int32[{batch}] last, int32 all"
    )
    names = ("q, , " if packed else "q, k, v") + ", pk, pv, last, all"
    given = {"last": lambda n, m: [n + m - 1] * batch, "all": lambda n, m: n + m} | given
    op = f"GroupQueryAttention <num_heads=4, kv_num_heads=2 {attributes}>"
    operands = names + (operands or "".join(f", {p.split()[-1]}" for p in more.split(", ") if p))
    return call(
        op, inputs + more, operands, given.pop("outputs", "y, ck, cv"), sizes=sizes, **given
    )


STEP = "float s = {0.03}, uint8 z = {60}, float t = {0.0437}, uint8 u = {120}"
OUTPUTS = "float big = {0.511}, float fine = {0.00390625}, uint8 none = {0}"
COLUMNS = "float[3] ws = {0.01,0.02,0.015}, int8[3] wz = {0,0,0}"


def quantized(op, inputs, operands):
    return call(op, inputs, operands, weights=f"{STEP}, {COLUMNS}, {OUTPUTS}", sizes=LARGER)


ROWS = {
    "gelus": row(
        "float[n,m] x, float[m] b",
        f"""y = {M}Gelu (x) z = {M}BiasGelu (x, b) f = {M}FastGelu (x, b) g = {M}FastGelu (x)
            q = {M}QuickGelu (x)""",
        "y, z, f, g, q",
    ),
    "matmul": call(
        "FusedMatMul <alpha=0.5, transA=1, transB=1, transBatchB=1>",
        "float[2,n,m] a, float[3,2,n] b",
    ),
    "gemm": call(
        'FusedGemm <transB=1, activation="LeakyRelu", activation_alpha=0.3>',
        "float[n,m] a, float[3,m] b, float[3] c",
    ),
    "conv": call(
        'FusedConv <pads=[1,1,1,1], activation="Clip", activation_params=[-1.0,2.0]>',
        "float[1,2,n,m] x, float[3,2,3,3] w, float[3] b, float[1,3,n,m] z",
    ),
    "skip_layer_norm": call(
        "SkipLayerNormalization <epsilon=0.01>",
        "float[m,n,8] x, float[1,n,8] s, float[8] g, float[8] b, float[8] c",
        outputs="y, , , t",
    ),
    "skip_rms_norm": call(
        "SkipSimplifiedLayerNormalization",
        "float[m,n,8] x, float[m,n,8] s, float[8] g",
        outputs="y, , , t",
    ),
    "rms_norm": row(
        "float[n,m,4] x, float[m,4] g",
        "y, i = SimplifiedLayerNormalization <axis=1> (x, g)",
        "y, i",
    ),
    "gated_rms_norm": call("GatedRMSNorm", "float[n,m,8] x, float[4] s, float[n,m,8] g"),
    "embeddings": call(
        "EmbedLayerNormalization",
        "int32[2,n] i, int32[2,n] j, float[9,8] w, float[9,8] p, float[2,8] s, float[8] g, "
        "float[8] b, int32[2,n] k",
        outputs="y, c, t",
        i=lambda n, m: np.arange(2 * n).reshape(2, n) * m % 9,
        j=padding,
        k=padding,
    ),
    "attention_with_a_mask": call(
        "Attention <num_heads=2>", f"{PROJECTING}, int32[2,n] k", k=padding, w=small(6, 24)
    ),
    "attention_with_lengths": call(
        "Attention <num_heads=2, qkv_hidden_sizes=[6,6,12], scale=0.3, mask_filter_value=-3.0>",
        f"{PROJECTING}, int32[2] k, float[1,2,n,n] a",
        "x, w, b, k, , a",
        k=lambda n, m: [n, n // 2],
    ),
    "attention_padded_at_the_start": call(
        "Attention <num_heads=2>",
        f"{PROJECTING}, int32[4] k",
        k=lambda n, m: [n, n - 1, 2, 0],
        sizes=LARGER,
    ),
    "attention_with_a_past": call(
        "Attention <num_heads=2, unidirectional=1>",
        f"{PROJECTING}, float[2,2,2,m,4] p",
        "x, w, b, , p",
        "y, c",
    ),
    "cross_attention": call(
        "MultiHeadAttention <num_heads=2>",
        f"{QKV}, float[24] b, int32[2,m] mask, float[2,1,n,m] a",
        mask=lambda n, m: padding(m, n),
    ),
    "causal_cross_attention": call(
        "MultiHeadAttention <num_heads=2, unidirectional=1>", QKV, sizes=(*SIZES, {"n": 1, "m": 3})
    ),
    "cached_cross_attention": call(
        "MultiHeadAttention <num_heads=2>",
        "float[2,n,8] q, float[2,2,m,4] k, float[2,2,m,4] v, float[24] b",
    ),
    "cached_self_attention": call(
        "MultiHeadAttention <num_heads=2, unidirectional=1>",
        f"{SELF}, float[2,2,m,4] pk, float[2,2,m,4] pv",
        "q, k, v, , , , pk, pv",
        "y, ck, cv",
    ),
    "attention_scores": row(
        f"{QKV}, float[2,2,n,m] a",
        f"y, ck, cv, s = {M}MultiHeadAttention <num_heads=2> (q, k, v, , , a)",
        "y, float[2,2,n,m] s",
    ),
    "rotary_by_position": call(
        "RotaryEmbedding <interleaved=1>",
        f"float[2,n,32] x, int64[2,n] p, {ANGLES}",
        p=lambda n, m: np.arange(2 * n).reshape(2, n) * m % 32,
    ),
    "rotary_from_an_offset": call(
        "RotaryEmbedding <num_heads=2, rotary_embedding_dim=16>",
        f"float[2,2,n,24] x, int64[1] p, {ANGLES}",
        p=lambda n, m: [m],
    ),
    **{
        f"rotary_in_sections_{layout}": call(
            f"MRotaryEmbedding <mrope_section=[4,3,1], mrope_layout={layout}>",
            f"float[2,2,n,16] x, int64[3,2,n] p, {ANGLES}",
            p=lambda n, m: np.arange(6 * n).reshape(3, 2, n) * m % 31,
        )
        for layout in (0, 1)
    },
    "grouped_queries": grouped(""),
    "grouped_packed_and_rotated": grouped(", do_rotary=1", f", {ANGLES}", packed=True),
    "grouped_at_given_positions": grouped(
        ", do_rotary=1, rotary_interleaved=1",
        f", {ANGLES}, int64[1,n] p",
        p=lambda n, m: [np.arange(n) + 2 * m + 1],
    ),
    "grouped_at_uneven_positions": grouped(
        ", do_rotary=1",
        f", {ANGLES}, int64[1,n] p",
        p=lambda n, m: [9 - 2 * np.arange(n)],
    ),
    "grouped_in_a_window": grouped(", local_window_size=3, softcap=1.5, scale=0.4"),
    "grouped_with_sinks": grouped("", ", float[4] s", operands=", , , , , s"),
    "grouped_with_a_smooth_softmax": grouped(", smooth_softmax=1"),
    "grouped_with_a_bias": grouped(
        ", softcap=2.0",
        ", float[1,4,n,t] a",
        operands=", , , , a",
        a=lambda n, m: np.sin(np.arange(4 * n * (n + m))).reshape(1, 4, n, -1),
    ),
    "grouped_both_ways": grouped(", causal=0"),
    "grouped_in_a_longer_cache": grouped(
        "",
        batch=2,
        sizes=({"n": 1, "m": 9},),
        last=lambda n, m: [5, 2],
        all=lambda n, m: 6,
        pk=lambda n, m: small(2, 2, m, 16)() * (np.arange(m) < [[[5]], [[2]]])[..., None],
        pv=lambda n, m: np.cos(small(2, 2, m, 16)()) * (np.arange(m) < [[[5]], [[2]]])[..., None],
    ),
    "linear_attention": row(
        f"{SELF}, float[2,n,2] a, float[2] d, float[2] c, float[2,n,2] b",
        f"""g, r = {M}LinearAttentionGate (a, d, c, b)
            y, s = {M}LinearAttention <q_num_heads=2, kv_num_heads=2> (q, k, v, , g, r)""",
        "y, s",
        c=lambda n, m: [-1, -2],
    ),
    "quantized_add": quantized(
        "QLinearAdd", "uint8[n,m] a, uint8[m] b", "a, s, z, b, t, z, big, u"
    ),
    "quantized_mul": quantized(
        "QLinearMul", "uint8[n,m] a, uint8[m] b", "a, s, z, b, t, z, big, u"
    ),
    "quantized_sigmoid": quantized("QLinearSigmoid", "uint8[n,m] x", "x, s, z, t, u"),
    "quantized_leaky_relu": quantized(
        "QLinearLeakyRelu <alpha=0.2>", "uint8[n,m] x", "x, s, z, t, u"
    ),
    "quantized_softmax": quantized(
        "QLinearSoftmax <opset=13, axis=0>", "uint8[n,m] x", "x, s, z, fine, none"
    ),
    "quantized_concat": quantized(
        "QLinearConcat <axis=1>", "uint8[n,m] a, uint8[n,2] b", "t, u, a, s, z, b, t, u"
    ),
    "quantized_global_pool": quantized(
        "QLinearGlobalAveragePool <channels_last=1>", "uint8[2,n,m,3] x", "x, s, z, t, u"
    ),
    "quantized_pool": quantized(
        "QLinearAveragePool <kernel_shape=[3,2], pads=[1,0,1,1]>",
        "uint8[1,2,n,m] x",
        "x, s, z, t, u",
    ),
    "quantized_gemm": quantized(
        "QGemm <transB=1, alpha=0.5>",
        "uint8[n,m] a, int8[3,m] b, int32[3] c",
        "a, s, z, b, ws, wz, c",
    )
    | {"given": {"c": lambda n, m: [100, -50, 7]}},
    "quantized_matmul": quantized(
        "MatMulIntegerToFloat", "uint8[2,n,m] a, int8[m,3] b, float[3] c", "a, b, s, ws, z, wz, c"
    ),
    "matmul_that_quantizes": quantized(
        "DynamicQuantizeMatMul", "float[2,n,m] a, int8[m,3] b, float[3] c", "a, b, ws, wz, c"
    ),
    "quantized_attention": call(
        "QAttention <num_heads=2>",
        "uint8[2,n,6] x, int8[6,24] w, float[24] b, int32[2] k",
        "x, w, b, s, ws, k, z, wz",
        weights=f"{STEP}, float ws = {{0.01}}, int8 wz = {{0}}",
        k=lambda n, m: [n, 1],
    ),
    "quantized_embeddings": call(
        "QEmbedLayerNormalization",
        "int32[2,n] i, uint8[9,8] w, uint8[9,8] p, uint8[8] g, uint8[8] b, int32[2,n] k",
        "i, , w, p, , g, b, k, s, t, , s, t, z, u, , u, z",
        "y, c",
        weights=STEP,
        i=lambda n, m: np.arange(2 * n).reshape(2, n) * m % 9,
        k=padding,
    ),
    "lstm_that_quantizes": call(
        'DynamicQuantizeLSTM <hidden_size=4, direction="bidirectional">',
        "float[n,1,5] x, int8[2,5,16] w, int8[2,4,16] r, float[2,32] b",
        "x, w, r, b, , , , , s, z, s, z",
        "y, h, c",
        weights="float[2] s = {0.01,0.02}, int8[2] z = {0,0}",
    ),
}


@pytest.mark.parametrize("name", ROWS)
def test_matches_onnx_runtime(ferrule, tmp_path, name):
    assert_matches(ferrule, tmp_path / name, ROWS[name])


TO_PLANES, TO_PIXELS = "Transpose <perm=[0,3,1,2]>", "Transpose <perm=[0,2,3,1]>"
GROUP_NORM = (
    f"p = {TO_PLANES} (s) q = GroupNormalization <num_groups=2> (p, g, b) r = {TO_PIXELS} (q)"
)
GROUP_INPUTS = "float[2,n,m,6] x, float[6] g, float[6] b"


@pytest.mark.parametrize(
    ("op", "inputs", "meaning"),
    [
        ("BiasAdd", "float[n,m,4] x, float[4] b, float[n,m,4] s", "y = Sum (x, b, s)"),
        (
            "BiasSplitGelu",
            "float[n,m,4] x, float[4] b",
            "s = Add (x, b) l, r = Split <axis=2, num_outputs=2> (s) g = Gelu (r) y = Mul (l, g)",
        ),
        (
            "GemmFastGelu",
            "float[n,m] x, float[m,3] w, float[3] b",
            'p = MatMul (x, w) s = Add (p, b) y = Gelu <approximate="tanh"> (s)',
        ),
        (
            "GroupNorm <groups=2, activation=1>",
            GROUP_INPUTS,
            f"s = Identity (x) {GROUP_NORM} t = Sigmoid (r) y = Mul (r, t)",
        ),
        (
            "SkipGroupNorm <groups=2, activation=0>",
            f"{GROUP_INPUTS}, float[2,1,1,6] k, float[6] c",
            f"s = Sum (x, k, c) {GROUP_NORM} y = Identity (r)",
        ),
        (
            "NhwcConv <pads=[1,0,1,1]>",
            "float[2,n,m,3] x, float[4,3,2,3] w",
            f"p = {TO_PLANES} (x) k = {TO_PLANES} (w) c = Conv <pads=[1,0,1,1]> (p, k) "
            f"y = {TO_PIXELS} (c)",
        ),
        (
            "MultiHeadAttention <num_heads=2>",
            "float[2,n,2,3,4] x",
            f"""a, b, c = Split <axis=3, num_outputs=3> (x) s = Constant <value_ints=[0,0,8]> ()
                q = Reshape (a, s) k = Reshape (b, s) v = Reshape (c, s)
                y = {M}MultiHeadAttention <num_heads=2> (q, k, v)""",
        ),
    ],
    ids=lambda value: value.split()[0],
)
def test_matches_what_it_stands_for(ferrule, tmp_path, op, inputs, meaning):
    write_row(tmp_path / "case", **row(inputs, meaning, sizes=LARGER))
    onnx.save(parse_model(call(op, inputs)["graph"]), tmp_path / "case" / "model.onnx")
    assert run_cases(ferrule, "cpu", [tmp_path / "case"]) == (set(), "")
