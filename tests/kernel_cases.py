"""Graphs that are large enough to take every path of the generators, with the kernels that each
must become. An input whose name starts with `w` is made a weight."""

import numpy as np
import onnxruntime
from onnx import helper, numpy_helper
from onnx_cases import parse_model

from conformance.onnx_folders import write_case

# The second runs the schedules of AVX-512 with VNNI on AVX2, and the third is the real thing.
RUNNABLE_TARGETS = ("x86-64-v3", "x86-64-v4-on-v3", "host")
LENGTHS = ({"n": 1}, {"n": 7}, {"n": 300})


def row(inputs, body, kernels, constants="", sizes=({},), outputs="y"):
    graph = f"main ({inputs}) => ({outputs}) <{constants}> {{ {body} }}".replace("<>", "")
    return {"graph": graph, "kernels": kernels.split(), "sizes": sizes}


def scalars(**values):
    return ", ".join(f"float {name} = {{{value}}}" for name, value in values.items())


def attention(scores, extra="", n="n", after="p = Identity (e)"):
    inputs = f"float[2,3,{n},40] q, float[2,3,{n},40] k, float[2,3,{n},24] v{extra}"
    body = f"""t = Transpose <perm=[0,1,3,2]> (k)
        qk = MatMul (q, t)  {scores}  e = Softmax (s)  {after}  y = MatMul (p, v)"""
    constants = scalars(root=6.5, low=-1e30, zero=0, never="-inf")
    return row(inputs, body, "map map attention", constants, LENGTHS if n == "n" else ({},))


def quantised(shapes, product, kernels, activations="uint8", zeros="3, 0", axis=0):
    """`product` takes the dequantised `a` and `b`. The weights have a scale for each channel."""
    x, w, channels = shapes
    x_zero, w_zero = zeros.split(", ")
    constants = f"{scalars(step=0.001)}, {activations} offset = {{{x_zero}}}, "
    constants += f"int8[{channels}] zeros = {{{','.join([w_zero] * channels)}}}"
    body = f"""a = DequantizeLinear (x, step, offset)
        b = DequantizeLinear <axis={axis}> (w, w_steps, zeros)  {product}"""
    inputs = f"{activations}[{x}] x, int8[{w}] w, float[{channels}] w_steps"
    return row(inputs, body, kernels, constants, LENGTHS if "n" in x else ({},))


ROWS = {
    "matmul_with_epilogue_and_both_tails": row(
        "float[197,130] x, float[130,301] w, float[301] w_bias, float[197,301] skip",
        "p = MatMul (x, w)  b = Add (p, w_bias)  r = Relu (b)  y = Add (r, skip)",
        "matmul",
    ),
    "matmul_of_any_batch_and_length": row(
        "float[2,n,70] x, float[70,100] w", "y = MatMul (x, w)", "matmul", sizes=LENGTHS
    ),
    "matmul_in_passes_over_a_long_depth": row(
        "float[n,9001] x, float[9001,100] w",
        "p = MatMul (x, w)  y = Tanh (p)",
        "matmul matmul",  # for many rows and for one
        sizes=({"n": 1}, {"n": 150}),
    ),
    "matmul_of_two_inputs_of_any_size": row(
        "float[3,n,n] a, float[3,n,n] w_not",
        "s = Softmax (a)  y = MatMul (s, w_not)",
        "softmax map matmul",
        sizes=LENGTHS,
    ),
    "matmul_of_weights_is_prepared": row(
        "float[5,40] x, float[40,30] w, float[30,50] w_too",
        "both = MatMul (w, w_too)  y = MatMul (x, both)",
        "matmul",
    ),
    "gelu_from_erf": row(
        "float[2,50,64] x, float[64,96] w",
        """p = MatMul (x, w)  d = Div (p, root)  e = Erf (d)  g = Add (e, one)
        m = Mul (p, g)  y = Mul (m, half)""",
        "matmul",
        scalars(root=1.4142135, one=1, half=0.5),
    ),
    "layer_norm_from_its_steps": row(
        "float[2,n,203] x, float[2,n,203] skip, float[203] w, float[203] w_bias",
        """s = Add (x, skip)  mean = ReduceMean (s, last)  d = Sub (s, mean)  sq = Pow (d, two)
        var = ReduceMean (sq, last)  v = Add (var, tiny)  r = Sqrt (v)  z = Div (d, r)
        g = Mul (z, w)  y = Add (g, w_bias)""",
        "layer_norm",
        scalars(two=2, tiny=1e-5) + ", int64[1] last = {-1}",
        LENGTHS,
    ),
    "softmax_across_rows": row("float[3,70,45] x", "y = Softmax <axis=1> (x)", "softmax"),
    "long_mean": row("float[2,70001] x", "y = ReduceMean (x, a)", "reduce", "int64[1] a = {1}"),
    "group_norm_sweeps_channels_last": row(
        "float[1,3,64,48] x, float[32,3,1,1] w, float[8] w_one, float[8] w_zero",
        """c = Conv (x, w)  g = Reshape (c, groups)  n = InstanceNormalization (g, w_one, w_zero)
        s = Shape (c)  r = Reshape (n, s)  y = MaxPool <kernel_shape=[2,2], strides=[2,2]> (r)""",
        "matmul reduce reduce reduce reduce window map",
        "int64[3] groups = {0,8,-1}",
    ),
    "scan_with_epilogue": row(
        "float[5,n,37] x", "c = CumSum (x, a)  y = Tanh (c)", "scan", "int64 a = {1}", LENGTHS
    ),
    "transposes_fuse_into_their_reader": row(
        "float[130,3,150] x, float[150,3,130] z",
        "t = Transpose <perm=[2,1,0]> (x)  y = Add (t, z)",
        "map",
    ),
    "attention_scaled": attention("s = Div (qk, root)"),
    "attention_with_bias": attention(
        "d = Div (qk, root)  s = Add (d, bias)", ", float[2,1,1,n] bias"
    ),
    "attention_with_rows_masked_whole": attention(
        "keep = Less (zero, mask)  s = Where (keep, qk, never)",
        ", float[67,1] mask",
        n=67,
        after="bad = IsNaN (e)  p = Where (bad, zero, e)",
    )
    | {"kernels": ["map", "map", "map", "attention"]},
    "convolutions_stay_channels_last": row(
        """float[1,3,n,33] x, float[20,3,7,7] w, float[20] w_scale, float[20] w_shift,
        float[20] w_mean, float[20] w_spread, float[20,20,3,3] w_next""",
        """c = Conv <strides=[2,2], pads=[3,3,3,3]> (x, w)  var = Exp (w_spread)
        b = BatchNormalization (c, w_scale, w_shift, w_mean, var)  r = Relu (b)
        p = MaxPool <kernel_shape=[3,3], strides=[2,2], pads=[1,1,1,1]> (r)
        d = Conv <pads=[1,1,1,1]> (p, w_next)  s = Add (d, p)  y = GlobalAveragePool (s)""",
        "map matmul window winograd reduce",
        sizes=({"n": 1}, {"n": 46}),
    ),
    "depthwise_between_pointwise": row(
        """float[2,8,19,17] x, float[44,8,1,1] w, float[44,1,5,5] w_each, float[44] w_bias,
        float[9,44,1,1] w_last""",
        """c = Conv (x, w)  d = Conv <group=44, pads=[2,2,2,2], strides=[2,1]> (c, w_each, w_bias)
        h = HardSwish (d)  y = Conv (h, w_last)""",
        "map matmul depthwise matmul map",
    ),
    "grouped_dilated_convolution": row(
        "float[1,24,20,21] x, float[36,8,3,3] w",
        "y = Conv <group=3, dilations=[2,1], pads=[2,0,1,1]> (x, w)",
        "map matmul map",
    ),
    "convolution_with_weights_of_any_size": row(
        "float[1,n,9,9] x, float[2,n,n,n] w_given",
        "y = Conv <pads=[1,1,1,1]> (x, w_given)",
        "map map matmul map",
        sizes=({"n": 1}, {"n": 3}),
    ),
    "convolution_in_passes": row(
        "float[1,1100,12,12] x, float[40,1100,3,3] w",
        "y = Conv <pads=[1,1,1,1], strides=[2,2]> (x, w)",
        "map matmul map",
    ),
    "winograd_with_producer_epilogue_and_every_tail": row(
        "float[2,70,n,29] x, float[51,70,3,3] w, float[51] w_bias, float[2,51,n,29] skip",
        "s = Sigmoid (x)  c = Conv <pads=[1,1,1,1]> (s, w, w_bias)  y = Add (c, skip)",
        "winograd map",
        sizes=({"n": 1}, {"n": 7}, {"n": 70}),
    ),
    "winograd_along_one_axis_at_a_time": row(
        "float[1,64,21,40] x, float[48,64,1,5] w, float[96,48,5,1] w_down",
        "c = Conv <pads=[0,2,0,2]> (x, w)  y = Conv <pads=[3,0,1,0]> (c, w_down)",
        "winograd winograd map",
    ),
    "winograd_of_five_by_five": row(
        "float[1,40,23,22] x, float[48,40,5,5] w", "y = Conv (x, w)", "winograd map"
    ),
    "winograd_of_a_signal": row(
        "float[2,96,n] x, float[96,96,3] w",
        "y = Conv <pads=[2,0]> (x, w)",
        "winograd map",
        sizes=LENGTHS,
    ),
    "winograd_of_a_volume": row(
        "float[1,32,9,10,11] x, float[48,32,3,3,3] w",
        "y = Conv <pads=[1,1,1,1,1,1]> (x, w)",
        "winograd map",
    ),
    "depthwise_dilated_of_any_size": row(
        "float[2,77,n,n] x, float[77,1,3,7] w",
        "c = Conv <group=77, pads=[2,3,2,3], dilations=[2,1], strides=[1,2]> (x, w)  y = Relu (c)",
        "map depthwise map",
        sizes=({"n": 1}, {"n": 7}, {"n": 75}),
    ),
    "depthwise_of_a_signal": row(
        "float[1,20,n] x, float[20,1,31] w",
        "y = Conv <group=20, pads=[30,0]> (x, w)",
        "map depthwise map",
        sizes=LENGTHS,
    ),
    "depthwise_with_two_filters_each": row(
        "float[1,9,12,13] x, float[18,1,3,3] w", "y = Conv <group=9> (x, w)", "map window map"
    ),
    "pieces_are_computed_in_their_concatenation": row(
        "float[n,40] x, float[40,24] w, float[24,30] w_two, float[54,9] w_three, float[63,5] w_end",
        """a = MatMul (x, w)  b = MatMul (a, w_two)  ab = Concat <axis=1> (a, b)
        c = MatMul (ab, w_three)  abc = Concat <axis=1> (a, b, c)  y = MatMul (abc, w_end)""",
        "matmul matmul matmul matmul",
        sizes=LENGTHS,
    ),
    "a_piece_that_is_joined_twice_is_copied": row(
        "float[7,40] x, float[40,24] w, float[88,5] w_end",
        "a = MatMul (x, w)  j = Concat <axis=1> (a, x, a)  y = MatMul (j, w_end)",
        "matmul map map matmul",
    ),
    "a_recurring_piece_is_convolved_once": row(
        "float[1,8,9,9] h, float[1,24,9,9] context, float[8,32,1,1] w",
        """j = Concat <axis=1> (h, context)  a = Conv (j, w)  k = Concat <axis=1> (a, context)
        b = Conv (k, w)  l = Concat <axis=1> (b, context)  y = Conv (l, w)""",
        "map matmul map matmul matmul matmul map",
    ),
    "slices_compute_their_own_parts": row(
        "float[n,64] x, float[n,64] z",
        "s = Add (x, z)  t = Tanh (s)  a, b = Split <axis=1, num_outputs=2> (t)  y = Mul (a, b)",
        "map",
        sizes=LENGTHS,
    ),
    "resizing_stays_channels_last": row(
        "float[1,3,9,11] x, float[24,3,1,1] w, float[5,24,1,1] w_last",
        'c = Conv (x, w)  r = Resize <mode="linear"> (c, , by)  y = Conv (r, w_last)',
        "matmul gather gather matmul map",
        "float[4] by = {1,1,2,3}",
    ),
    "few_outputs_multiply_before_they_slide": row(
        "float[2,40,n,13] x, float[3,40,3,5] w, float[3] w_bias",
        "y = Conv <pads=[2,1,2,3], dilations=[2,1]> (x, w, w_bias)",
        "map matmul window map",
        sizes=({"n": 1}, {"n": 20}),
    ),
    "few_outputs_of_one_pixel_do_not_multiply_every_pixel": row(
        "float[2,40,8,8] x, float[1,40,8,8] w", "y = Conv (x, w)", "map matmul"
    ),
    "softmax_of_long_rows": row("float[70,5003] x", "y = Softmax (x)", "softmax"),
    "integer_matmul": quantised(("n,131", "131,50", 50), "y = MatMul (a, b)", "integer", axis=1),
    "integer_matmul_through_views": quantised(
        ("64,30", "50,64", 50),
        "at = Transpose (a)  bt = Transpose (b)  y = MatMul (at, bt)",
        "integer",
        "int8",
        "-5, 7",
    ),
    "integer_convolution": quantised(
        ("1,7,12,13", "21,7,3,3", 21), "y = Conv <pads=[1,1,1,1]> (a, b)", "integer"
    ),
    "integer_convolution_of_signed_groups": quantised(
        ("2,16,9,9", "20,8,3,3", 20), "y = Conv <pads=[1,2,0,1], group=2> (a, b)", "integer", "int8"
    ),
    "scales_along_the_sum_stay_in_floats": quantised(
        ("9,40", "40,50", 40), "y = MatMul (a, b)", "map matmul"
    ),
}


def draw(port, sizes, generator):
    """Integers span their whole type. Weights are scaled so that their sums stay near 1."""
    tensor = port.type.tensor_type
    shape = [
        sizes[size.dim_param] if size.dim_param else size.dim_value for size in tensor.shape.dim
    ]
    dtype = helper.tensor_dtype_to_np_dtype(tensor.elem_type)
    if np.issubdtype(dtype, np.integer):
        limits = np.iinfo(dtype)
        return generator.integers(limits.min, limits.max, shape, dtype, endpoint=True)
    values = generator.standard_normal(shape, dtype)
    return values / np.sqrt(values.size, dtype=dtype) if port.name.startswith("w") else values


def is_weight(port):
    sizes = port.type.tensor_type.shape.dim
    return port.name.startswith("w") and not any(size.dim_param for size in sizes)


def write_row(folder, graph, sizes, **_):
    """Expected values come from ONNX Runtime, with its optimisations off."""
    model = parse_model(graph)
    generator = np.random.default_rng(0)
    for port in [port for port in model.graph.input if is_weight(port)]:
        model.graph.initializer.append(
            numpy_helper.from_array(draw(port, {}, generator), port.name)
        )
        model.graph.input.remove(port)
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    feeds = [{p.name: draw(p, each, generator) for p in model.graph.input} for each in sizes]
    write_case(folder, model, [(feed.values(), session.run(None, feed)) for feed in feeds])


def inspect(ferrule, model, *flags):
    process = ferrule("inspect", model, *flags)
    assert process.returncode == 0, process.stderr
    return process.stdout
