"""What ONNX's own node tests leave out, checked against ONNX Runtime: dynamic sizes, older opsets,
and rare combinations of attributes. A row is a graph, and each value of `n` and `m` to run it at.
"""

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper
from onnx_cases import DEVICES, parse_model, run_cases
from onnx_rows import LARGER, SIZES, WITH_EMPTY, assert_matches, row, write_row

from conformance.onnx_folders import write_case


def conv_transpose(attributes, kernel="3,3", weights="4,2"):
    inputs = f"float[2,4,n,m] x, float[{weights},{kernel}] w"
    return row(inputs, f"y = ConvTranspose <{attributes}> (x, w)", sizes=LARGER)


def pool(op, attributes, outputs="y"):
    body = f"{outputs} = {op} <kernel_shape=[3,2], {attributes}> (x)"
    return row("float[2,3,n,m] x", body, outputs, sizes=LARGER)


def resize(attributes, scales="1,1,2,3"):
    body = f"y = Resize <{attributes}> (x, , s)"
    return row("float[1,2,n,m] x", body, weights=f"float[4] s = {{{scales}}}", sizes=LARGER)


def einsum(equation, *shapes):
    names = "abcd"[: len(shapes)]
    inputs = ", ".join(f"float[{shape}] {name}" for shape, name in zip(shapes, names, strict=True))
    return row(inputs, f'y = Einsum <equation="{equation}"> ({", ".join(names)})')


def recurrent(op, gates, attributes, outputs="y, h", lengths="5,1,3"):
    inputs = f"float[n,3,5] x, float[2,{4 * gates},5] w, float[2,{4 * gates},4] r, "
    inputs += f"float[2,{8 * gates}] b, float[2,3,4] first"
    options = f'direction="bidirectional", hidden_size=4, {attributes}'
    body = f"{outputs} = {op} <{options}> (x, w, r, b, lengths, first)"
    return row(inputs, body, outputs, weights=f"int32[3] lengths = {{{lengths}}}", sizes=LARGER)


def slicing(start, end, step):
    weights = f"int64[1] s = {{{start}}}, int64[1] e = {{{end}}}, int64[1] d = {{{step}}}, "
    weights += "int64[1] a = {0}"
    return row("float[n,m] x", "y = Slice (x, s, e, a, d)", weights=weights)


def padding(mode):
    body = f'y = Pad <mode="{mode}"> (x, p)'
    return row("float[n,m] x", body, weights="int64[4] p = {2,3,4,0}", sizes=LARGER)


ROWS = {
    "conv_same_lower_strided": row(
        "float[2,4,n,m] x, float[6,2,3,2] w, float[6] b",
        'y = Conv <auto_pad="SAME_LOWER", strides=[2,3], group=2> (x, w, b)',
    ),
    "conv_transpose_groups": conv_transpose("strides=[2,3], pads=[1,0,2,1], group=2"),
    "conv_transpose_dilated": conv_transpose("strides=[2,1], dilations=[3,2], pads=[1,2,0,1]"),
    "conv_transpose_gaps": conv_transpose("strides=[3,4], output_padding=[2,1]", kernel="2,1"),
    "conv_transpose_depthwise": conv_transpose("strides=[2,2], group=4", "4,4", "4,1"),
    "conv_transpose_same_upper": conv_transpose('strides=[2,2], auto_pad="SAME_UPPER"'),
    "conv_transpose_same_lower": conv_transpose('strides=[2,2], auto_pad="SAME_LOWER"'),
    "max_pool_indices": pool("MaxPool", "strides=[2,2], pads=[1,1,1,0], ceil_mode=1", "y, i"),
    "max_pool_indices_by_column": pool("MaxPool", "dilations=[2,1], storage_order=1", "y, i"),
    "average_pool_without_padding": pool(
        "AveragePool", "strides=[2,3], pads=[1,1,1,1], ceil_mode=1"
    ),
    "average_pool_with_padding": pool(
        "AveragePool", "strides=[2,3], pads=[1,1,1,1], ceil_mode=1, count_include_pad=1"
    ),
    "lp_pool_same": pool("LpPool", 'strides=[2,2], auto_pad="SAME_UPPER", p=3'),
    "resize_nearest_whole": resize('mode="nearest"'),
    "resize_nearest_first": resize('coordinate_transformation_mode="asymmetric"', "1,1,2,4"),
    "resize_nearest_fraction": resize('nearest_mode="floor"', "1,1,0.7,1.3"),
    "resize_linear": resize('mode="linear"', "1,1,1.5,0.5"),
    "resize_linear_corners": resize(
        'mode="linear", coordinate_transformation_mode="align_corners"'
    ),
    "resize_cubic": resize('mode="cubic", exclude_outside=1', "1,1,2,0.75"),
    "resize_antialias": resize('mode="linear", antialias=1', "1,1,0.25,0.6"),
    "resize_to_other_input": row(
        "float[1,2,5,4] x, float[1,2,n,m] like",
        's = Shape (like) y = Resize <mode="linear"> (x, , , s)',
    ),
    "resize_opset_10": row(
        "float[1,2,n,m] x",
        'y = Resize <mode="linear"> (x, s)',
        opset=10,
        weights="float[4] s = {1,1,2,1.5}",
    ),
    "resize_opset_10_shrinks": row(
        "float[1,2,n,m] x, float[4] t",
        "y = Resize (x, s) z = Resize (x, t)",
        "y, z",
        opset=10,
        weights="float[4] s = {1,1,0.6,1.5}",
        sizes=LARGER,
        t=lambda n, m: [1, 1, 2.5, 0.75],
    ),
    "grid_sample_reflected": row(
        "float[2,3,n,m] x, float[2,4,5,2] g",
        'y = GridSample <padding_mode="reflection"> (x, g)',
    ),
    "grid_sample_zeros": row("float[2,3,n,m] x, float[2,m,5,2] g", "y = GridSample (x, g)"),
    "einsum_attention": einsum("bhqd,bhkd->bqhk", "2,3,n,4", "2,3,m,4"),
    "einsum_chain": einsum("ij,jk,kl->li", "n,3", "3,m", "m,2"),
    "einsum_shared_by_three": einsum("bi,bj,bk->ik", "n,3", "n,m", "n,2"),
    "einsum_diagonal": einsum("iij,jk->ki", "n,n,3", "3,m"),
    "einsum_implicit": einsum("...ji,kj", "2,n,3", "m,n"),
    "einsum_outer": einsum("i,j->ji", "n", "m"),
    "matmul_vectors": row(
        "float[n] v, float[2,n,m] x, float[m] w",
        "t = MatMul (v, x) y = MatMul (t, w)",
    ),
    "gemm_transposed": row(
        "float[n,3] a, float[m,n] b, float[3,1] c",
        "y = Gemm <transA=1, transB=1, alpha=0.5, beta=-2.0> (a, b, c)",
        opset=7,
    ),
    "lstm_lengths_and_clip": recurrent("LSTM", 4, "clip=0.7", "y, h, c"),
    "lstm_coupled_gates": recurrent("LSTM", 4, "input_forget=1", "y, h, c"),
    "lstm_of_an_empty_sequence": row(
        "float[n,2,5] x, float[1,16,5] w, float[1,16,4] r, float[1,2,4] first",
        "y, h, c = LSTM <hidden_size=4> (x, w, r, , lengths, first, first)",
        "y, h, c",
        weights="int32[2] lengths = {0,1}",
    ),
    "gru_of_an_empty_sequence": recurrent("GRU", 3, "clip=9.0", lengths="5,0,3"),
    "gru_reset_first": recurrent("GRU", 3, "linear_before_reset=0"),
    "gru_reset_last": recurrent("GRU", 3, "linear_before_reset=1"),
    "rnn_activations": recurrent(
        "RNN",
        1,
        'activations=["HardSigmoid","ScaledTanh"], '
        "activation_alpha=[0.3,0.5], activation_beta=[0.4,2.0]",
    ),
    "slice_from_the_end": slicing(-3, 2**63 - 1, 1),
    "slice_backward": slicing(2**63 - 1, -(2**63), -2),
    "slice_past_the_end": slicing(2, 5, 2),
    "slice_of_positions_broadcasts": row(
        "float[n,m] x, float[1,8] table",
        "e = Shape <start=1> (x) p = Slice (table, s, e, a) y = Add (x, p)",
        weights="int64[1] s = {0}, int64[1] a = {1}",
    ),
    "pad_reflect": padding("reflect"),
    "pad_edge": padding("edge"),
    "pad_wrap": padding("wrap"),
    "split_uneven": row(
        "float[n,m] x", "y, z = Split <axis=1, num_outputs=2> (x)", "y, z", sizes=LARGER
    ),
    "reshape_copies_and_infers": row(
        "float[n,m,6] x", "y = Reshape (x, s)", weights="int64[3] s = {0,-1,2}"
    ),
    "sizes_divide_toward_zero": row(
        "float[n,m] x",
        "s = Shape (x) t = Sub (s, five) y = Div (t, two) z = Mod <fmod=1> (t, two)",
        "y, z",
        weights="int64 five = {5}, int64 two = {2}",
    ),
    "tile_by_shape": row("float[2,3] x, float[n,m] z", "s = Shape (z) y = Tile (x, s)"),
    "range_of_floats": row(
        "float[n] x",
        "c = Size (x) e = Cast <to=1> (c) y = Range (s, e, d)",
        weights="float s = {0.5}, float d = {0.75}",
        sizes=WITH_EMPTY,
    ),
    "range_just_past_a_step": row(
        "float e",
        "y = Range (s, e, d)",
        weights="float s = {0}, float d = {0.1}",
        e=lambda n, m: 1 + n / 10,
    ),
    "range_of_large_integers": row(
        "int64 s, int64 e, int64 d",
        "y = Range (s, e, d) n = Neg (d) z = Range (e, s, n) none = Range (e, s, d)",
        "y, z, none",
        s=lambda n, m: (n - 4) << 59,
        e=lambda n, m: (n + 5) << 59,
        d=lambda n, m: m << 58,
    ),
    "slice_without_limits_on_any_axis": row(
        "float[n,m,3] x, int64[1] a",
        "y = Slice (x, most, least, a, back) z = Slice (x, least, most, a, most)",
        "y, z",
        weights=f"""int64[1] most = {{{2**63 - 1}}}, int64[1] least = {{{-(2**63)}}},
                    int64[1] back = {{{1 - 2**63}}}""",
        a=lambda n, m: [n % 3],
    ),
    "halves_that_only_just_fit": row(
        "float16[2,4] x, float16[4,2] w, float16[2] c",
        """y = Gemm <alpha=0.25> (x, w, c) z = com.microsoft.FusedMatMul <alpha=0.25> (x, w)
           n = Neg (y) s = Sum (y, z, n)""",
        "y, z, s",
        sizes=SIZES[:1],
        x=lambda n, m: np.full((2, 4), 192),
        w=lambda n, m: np.full((4, 2), 256),
    ),
    "top_none": row("float[n,m] x", "y, i = TopK (x, k)", "y, i", weights="int64[1] k = {0}"),
    "non_zero": row(
        "float[n,m] x",
        "p = Greater (x, t) y = NonZero (p)",
        weights="float t = {0}",
        sizes=WITH_EMPTY,
    ),
    "top_k": row(
        "float[n,m] x",
        "r = Round (x) y, i = TopK <axis=0, largest=0> (r, k)",
        "y, i",
        weights="int64[1] k = {4}",
        sizes=LARGER,
    ),
    "top_k_by_sorting": row(
        "float[n,m] x",
        "r = Round (x) k = Shape <start=1> (x) y, i = TopK (r, k)",
        "y, i",
    ),
    "unique_as_they_occur": row(
        "float[n,m] x",
        "r = Round (x) t = Abs (r) y, i, g, c = Unique <sorted=0> (t)",
        "y, i, g, c",
    ),
    "batch_norm_opset_7": row(
        "float[n,3,m] x, float[3] s, float[3] b, float[3] c, float[3] d",
        "v = Exp (d) y = BatchNormalization (x, s, b, c, v)",
        opset=7,
    ),
    "group_norm": row(
        "float[n,6,m,3] x, float[6] s, float[6] b",
        "y = GroupNormalization <num_groups=2> (x, s, b)",
    ),
    "attention_with_cache": row(
        "float[2,n,16] q, float[2,n,8] k, float[2,n,8] v, float[2,2,m,4] a, float[2,2,m,4] b",
        "y, c, d = Attention <q_num_heads=4, kv_num_heads=2, is_causal=1> (q, k, v, , a, b)",
        "y, c, d",
        opset=23,
    ),
    "if_on_a_size": row(
        "float[n,m] x",
        """c = Size (x) p = Greater (c, t) y = If (p) <
             then_branch = a () => (float[?,?] u) { u = Transpose (x) },
             else_branch = b () => (float[?,?] v) { v = Concat <axis=0> (x, x) }>""",
        weights="int64 t = {16}",
    ),
    "loop_grows_a_value": row(
        "float[n] x",
        """c = Size (x) y, z = Loop (c, , x) <body = step (int64 i, bool go, float[?] a)
             => (bool on, float[?] b, float[1] s) {
               on = Identity (go) s = ReduceMean (a) b = Concat <axis=0> (a, s) }>""",
        "y, z",
    ),
    "loop_counts_in_a_vector": row(
        "float[n,m] x",
        """c = Shape <end=1> (x) y, z = Loop (c, yes) <body = step (int64[1] i, bool[1] go)
             => (bool[1] on, float[1,m] r, bool[1] s) {
               on = Identity (go) r = Gather (x, i) s = Not (go) }>""",
        "y, z",
        weights="bool[1] yes = {1}",
    ),
    "loop_ended_by_its_body_alone": row(
        "float[n] x",
        " ".join(
            f"""{name} = Loop ({most}, "") <body = step (int64 i, bool go) => (bool on, float[n] s)
                  {{ on = Less (i, two) s = Neg (x) }}>"""
            for name, most in (("y", "nine"), ("z", '""'))
        ),
        "y, z",
        weights="int64 two = {2}, int64 nine = {9}",
    ),
    "loop_until_data_says": row(
        "float[n] x",
        """e = Exp (x) y, z = Loop (, yes, e) <body = step (int64 i, bool go, float[n] a)
             => (bool on, float[n] b, float[n] s) {
               b = Add (a, a) s = Neg (a) t = ReduceMin <keepdims=0> (b) on = Less (t, limit) }>""",
        "y, z",
        weights="bool yes = {1}, float limit = {20}",
    ),
    "scan_backward": row(
        "float[m] first, float[m,n] x",
        """y, z = Scan <num_scan_inputs=1, scan_input_axes=[1], scan_input_directions=[1],
             scan_output_axes=[1], scan_output_directions=[1],
             body = step (float[m] a, float[m] b) => (float[m] c, float[m] d) {
               c = Add (a, b) d = Mul (c, b) }> (first, x)""",
        "y, z",
    ),
    "suppression": row(
        "float[2,m,4] boxes, float[2,n,m] scores",
        "y = NonMaxSuppression (boxes, scores, most, overlap, least)",
        weights="int64[1] most = {4}, float[1] overlap = {0.1}, float[1] least = {-0.5}",
    ),
    "dft_of_real_signal": row("float[2,n,m,1] x", "y = DFT <onesided=1> (x)", sizes=LARGER),
    "inverse_dft": row("float[2,n,m,2] x", "y = DFT <inverse=1, axis=1> (x)", opset=17),
    "determinants": row("float[m,n,n] x", "y = Det (x)"),
    "determinant_with_zeros": row("float[m,3,3] x", "r = Round (x) y = Det (r)"),
    "deformed_convolution": row(
        "float[n,4,5,6] x, float[6,2,3,2] w, float[n,24,3,5] o, float[6] b, float[n,12,3,5] k",
        """y = DeformConv <group=2, offset_group=2, strides=[2,1], dilations=[1,2], pads=[1,0,1,1]>
             (x, w, o, b, k)""",
    ),
    "max_pool_over_boxes": row(
        "float[2,3,n,m] x",
        "y = MaxRoiPool <pooled_shape=[2,3], spatial_scale=0.5> (x, r)",
        weights="float[4,5] r = {0,0,0,9,7, 1,3,5,4,5, 1,-5,-3,30,8, 0,40,40,50,50}",
    ),
    "aligned_maxima": row(
        "float[2,3,n,m] x",
        'y = RoiAlign <mode="max", output_height=2, output_width=2> (x, r, i)',
        weights="float[3,4] r = {0,0,4,3, 1.5,2,2,2.5, -3,-2,9,12}, int64[3] i = {1,0,1}",
        sizes=LARGER,
    ),
    "weighted_ngrams": row(
        "int64[n,m] x",
        """y = TfIdfVectorizer <mode="TFIDF", min_gram_length=1, max_gram_length=3,
             max_skip_count=2, ngram_counts=[0,2,6], ngram_indexes=[0,1,2,3,4],
             pool_int64s=[0,2, 1,1, 2,0, 0,1,2], weights=[0.5,1.0,2.0,3.0,4.0]> (x)""",
        x=lambda n, m: np.arange(n * m).reshape(n, m) ** 2 % 7 % 3,
    ),
    "quantized_per_channel": row(
        "float[n,3,m] x",
        "q = QuantizeLinear (x, s, z) y = DequantizeLinear (q, s, z)",
        weights="float[3] s = {0.25,0.0078125,0.5}, int8[3] z = {-3,100,0}",
    ),
}


@pytest.mark.parametrize("name", ROWS)
def test_matches_onnx_runtime(ferrule, tmp_path, name):
    assert_matches(ferrule, tmp_path / name, ROWS[name])


@pytest.mark.parametrize("length", [1024, 1800, 1031, "n"])
@pytest.mark.parametrize(
    ("attributes", "parts", "transform"),
    [("onesided=1", 1, np.fft.rfft), ("inverse=1", 2, np.fft.ifft)],
)
def test_long_transforms_match_numpy(ferrule, tmp_path, length, attributes, parts, transform):
    """Small factors, a prime and a dynamic length each take another way."""
    model = parse_model(
        f"main (double[2,{length},{parts}] x) => (y) {{ y = DFT <{attributes}> (x) }}"
    )
    runs = []
    for n in [1, 6, 4, 3000] if length == "n" else [length]:
        x = np.random.default_rng(n).standard_normal((2, n, parts))
        y = transform((x.view(complex) if parts == 2 else x)[..., 0])
        runs.append(([x], [np.stack([y.real, y.imag], -1)]))
    write_case(tmp_path / "case", model, runs)
    process = ferrule("test", "--atol=1e-10", "--rtol=0", tmp_path / "case")
    assert process.returncode == 0, process.stderr


@pytest.mark.parametrize("indices", [[1, 5], [[0, 1], [1, 2]]])
def test_a_sparse_weight_is_zero_elsewhere(ferrule, tmp_path, indices):
    model = parse_model("main () => (y) { y = Identity (w) }")
    parts = (
        numpy_helper.from_array(np.float32([3, 4]), "w"),
        numpy_helper.from_array(np.int64(indices)),
    )
    model.graph.sparse_initializer.append(helper.make_sparse_tensor(*parts, [2, 3]))
    write_case(tmp_path / "case", model, [([], [np.float32([[0, 3, 0], [0, 0, 4]])])])
    assert run_cases(ferrule, "cpu", [tmp_path / "case"]) == (set(), "")


@pytest.mark.parametrize("device", DEVICES)
def test_nodes_may_come_in_any_order(ferrule, tmp_path, device):
    write_row(tmp_path / "case", **ROWS["if_on_a_size"])
    model = onnx.load(tmp_path / "case" / "model.onnx")
    model.graph.node.reverse()
    onnx.save(model, tmp_path / "case" / "model.onnx")
    failed, errors = run_cases(ferrule, device, [tmp_path / "case"])
    assert not failed, errors
