"""The table of ATen operators: its rows against the schemas, and its results against PyTorch.

A family is one function, exported as it is and after decomposition.
"""

import importlib
import re
from functools import partial

import pytest
import torch
import torchvision
from pt2_cases import assert_matches, export, write_case
from torch.nn import functional

from conformance import aten_operators

importlib.import_module("torch.ao.quantization.fx._decomposed")  # defines quantized_decomposed
aten, quantized = torch.ops.aten, torch.ops.quantized_decomposed


def schema_problem(schema, entries):
    if len(entries) < len(schema.arguments):
        return "an argument is left out"
    for argument, entry in zip(schema.arguments, entries, strict=False):
        names, _, default = entry.strip("*?").partition("=")
        if argument.name not in names.split("|"):
            return f"{argument.name} is called {names}"
        wanted = argument.default_value
        for value in wanted if isinstance(wanted, list) else [wanted]:
            if value is None or isinstance(value, str):
                continue
            if float({"true": 1, "": 0}.get(default, default)) != value and default:
                return f"{argument.name} has the default {wanted}"
        if argument.has_default_value() and not default and not entry.endswith("?"):
            return f"{argument.name} may be left out"
    return None


def test_rows_fit_the_schemas():
    schemas = aten_operators.schemas()
    rows = list(aten_operators.table_rows())
    assert len(dict(rows)) == len(rows) > 700
    problems = {name: schema_problem(schemas[name], row) for name, row in rows if name in schemas}
    assert {name: problem for name, problem in problems.items() if problem} == {}


def test_every_core_aten_operator_is_in(ferrule):
    """An operator that is in is faulted for its missing arguments, and never as unsupported."""
    operators = aten_operators.tensor_operators()
    core = [name for name, op in operators.items() if torch.Tag.core in op.tags]
    assert len(core) > 180
    missing = []
    for first in range(0, len(core), 20):  # a check shows only so many kinds of problem
        names = [*core[first : first + 20], "absent"]
        calls = "".join(f'torch.operator "torch.aten.{name}"() : () -> ()\n' for name in names)
        errors = ferrule("check", "-", input=f"func.func @main() {{\n{calls}return\n}}").stderr
        *found, last = re.findall(r"aten\.(\S+) is not supported", errors)
        assert last == "absent"
        missing += found
    assert missing == []


def promotion(x, n):
    small = n.to(torch.int8)
    return (
        small + 1,
        small * 1.5,
        small + small.to(torch.uint8),
        small / 2,
        x.half() * x[0, 0, 0, 0].double(),
        (x > 0) + (x < 1),
        torch.where(n > 1, n, 0.5),
        torch.cat([n, x[0, 0]]),
        (n - 2).div(-2, rounding_mode="floor"),
        (x * 7) // 0.3 + (n - 2) % -3,
        (n > 1).cumsum(1),
        small.sum(0),
        x.view(torch.uint8),
        (small - 2).view(torch.int16),
        small.div(300, rounding_mode=None),
        (n > 1).square(),
        (n[0, 0] > 1).sum_to_size(()),
        n.to(torch.result_type(small, 1.5)),
        torch.einsum("ij->i", small + 100),
        aten._to_copy(x * 1000, dtype=torch.float8_e4m3fn).float(),
    )


def aliasing(x, n):
    y = x[0, 0].clone()
    row, columns, flat = y[1], y.t(), y.view(-1)
    row.mul_(2)
    columns[::2].add_(n.t()[::2])
    y.diagonal(1).zero_()
    copy = columns.reshape(-1)
    copy.neg_()
    flat[3:9] = flat[10:16].clone()
    y.as_strided((2, 2), (7, 2), 1).fill_(9)
    counts = n.clone()
    counts |= 8
    counts //= n + 1
    torch.mul(flat[:4], 3, out=flat[-4:])

    counts.unsqueeze_(0)
    turned = (y.t() + 1).as_strided((5,), (1,))
    return y, row, copy, counts, turned, y.slice_scatter(y[:2] * 0, 0, 1, 4, 2)


def sharing(x, n):
    """Which results share their argument's storage shows in what a write changes."""
    y = x[0, 0].clone()
    torch.broadcast_tensors(y[0], n[0])[0].add_(1)
    torch.meshgrid(y[1], y[2, :1], indexing="ij")[0].mul_(2)
    torch.einsum("ij->ji", y)[3].sub_(5)
    y.sum_to_size(4, 6)[2].neg_()
    y[3].ravel().add_(7)
    torch.cartesian_prod(y[2]).add_(3)
    y[3, ::2].ravel().zero_()
    return y, y[0, 0].movedim(0, -1), torch.einsum("i,j", n[0] > 1, n[1] > 1)


def indexing(x, n):
    rows, written = n[0, :3], x.clone()
    written[:, rows, :, rows] = 1
    written[written > 1] = -2
    return (
        x[:, rows, :, -rows],
        x[:, :, rows[:, None], rows],
        written,
        x[0, 0].gather(0, n),
        x[0, 0].scatter_reduce(0, n, x[1, 1], "mean", include_self=False),
        x.index_add(3, rows, x[..., :3], alpha=2),
        x[0, 0].masked_scatter(n > 1, x[1]),
        functional.embedding_bag(n[0], x[0, 0], torch.tensor([0, 2, 2]), mode="mean"),
        functional.embedding_bag(n, x[0, 0], mode="max", padding_idx=1),
        functional.embedding_bag(n, x[0, 0], mode="sum", padding_idx=-1),
    )


def shapes(x, n):
    return (
        x.roll((1, -2), (1, 3)).flip(2).rot90(3, (3, 1)),
        functional.pad(x, (2, -1, 1, 0), "reflect"),
        functional.pixel_shuffle(x, 2),
        x.unfold(3, 3, 2).movedim((0, 1), (2, 0)),
        x.tensor_split(4, 3),
        x.chunk(3, 1),
        torch.diag_embed(x[0], 1),
        torch.kron(x[0, 0, :2], n[0, :2]),
        torch.block_diag(n, n[0]),
        torch.cartesian_prod(n[0], n[1]),
        torch.triu_indices(3, 4, 1),
    )


def ordering(x, n):
    special = x[0, 0].masked_fill(n == 0, torch.nan).masked_fill(n == 1, torch.inf)
    return (
        special.sort(stable=True, descending=True),
        x.topk(2, 1, largest=False),
        x.median(2),
        x.cummax(3),
        torch.bucketize(x, torch.tensor([-1.0, 0, 1])),
        torch.searchsorted(torch.arange(600).reshape(2, -1) / 100 - 3, x.flatten(1)),
        torch.bucketize(n, torch.arange(300) // 100, right=True),
        torch.var_mean(x, (1, 3), correction=0),
        torch.linalg.vector_norm(x, -1.5, 2),
        functional.pdist(x[0, 0]),
    )


def layers(x, n):
    weights = x[:, :2, :3, :3].repeat(2, 1, 1, 1)
    return (
        functional.conv2d(x, weights, x[0, :, 0, 0], padding="same", dilation=2, groups=2),
        functional.conv_transpose2d(x, weights, stride=2, output_padding=1),
        functional.max_pool2d(x, 3, 2, 1, ceil_mode=True, return_indices=True),
        functional.adaptive_avg_pool2d(x, (3, 4)),
        functional.fold(functional.unfold(x, 2), (4, 6), 2),
        functional.group_norm(x, 2, x[0, :, 0, 0], x[1, :, 0, 0]),
        functional.instance_norm(x),
        functional.interpolate(x, scale_factor=1.7, mode="bilinear"),
        functional.interpolate(x, size=(3, 9), mode="nearest-exact"),
        functional.interpolate(x, size=(3, 9), mode="lanczos", antialias=True),
        functional.grid_sample(x, x[..., :2], align_corners=True),
        functional.cross_entropy(x[0], n, ignore_index=2, label_smoothing=0.1),
    )


def attention(x, n):
    mask = n[:, :4] * torch.arange(4)[:, None] > 0  # the first query sees nothing
    return (
        functional.scaled_dot_product_attention(x, x * 2, x + 1, mask),
        functional.scaled_dot_product_attention(
            x, x[:, :2], x[:, 2:], is_causal=True, enable_gqa=True
        ),
        aten._safe_softmax(x[0, 0, :, :4].masked_fill(~mask, -torch.inf), -1),
    )


def quantization(x, n):
    integers = quantized.quantize_per_tensor(x, 1 / 32, 3, -100, 100, torch.int8)
    scales = torch.tensor([0.5, 0.25, 0.125, 1])
    return (
        integers,
        quantized.dequantize_per_channel(integers, scales, n[:, 0], 1, -128, 127, torch.int8),
        torch.fake_quantize_per_tensor_affine(x, 0.125, 128, 0, 255),
    )


def detection(x, n):
    corners = x[0].reshape(-1, 2).abs()[:12]
    boxes = torch.cat([corners, corners + 2], 1)
    regions = torch.cat([n.reshape(-1, 1)[:12] % 2, boxes], 1)
    return (
        torchvision.ops.nms(boxes, x[1].flatten()[:12], 0.5),
        torch.ops.torchvision.roi_align(x, regions, 0.75, 2, 3, 2, True),
        torch.ops.torchvision.roi_align(x, regions, 0.25, 2, 3, -1, False),
        torchvision.ops.roi_pool(x, regions, 2, 0.75),
        torchvision.ops.deform_conv2d(x, x[..., 1:, :], x[:, :, :2, :1]),
    )


def control(x, n):
    def halve_while_large(value):
        return torch.while_loop(lambda v: v.abs().max() > 0.3, lambda v: (v / 2,), (value,))[0]

    with torch.no_grad(), torch.autocast("cpu", enabled=False):
        y = x[0, 0] + n
    running = torch._higher_order_ops.scan(
        lambda total, row: (total + row, total * row), y[0] * 0, y
    )
    prefixes = torch._higher_order_ops.associative_scan(lambda u, v: u * v, y / 2, 1)
    return torch.cond(y.sum() > 0, halve_while_large, lambda v: -v, (y,)), running, prefixes


def out_forms(x, n):
    values, positions, means = x.new_empty(0), n.new_empty(0), x.new_zeros(2, 4, 6)
    aten.max.dim_max(x, 1, max=values, max_values=positions)
    aten.mean.out(x, [1], out=means)
    return values, positions, means, x.clone().resize_(5, 3), n.clone().fill_diagonal_(7)


def complex_numbers(x, n):
    z = torch.view_as_complex(x.reshape(2, 4, 4, 3, 2))
    w = torch.polar(x[0, 0, :, :3].abs() + 1, x[1, 0, :, 3:])
    changed = z * w
    changed[0, 1:].mul_(2j)
    changed.real.add_(1)
    torch.view_as_real(changed)[1, 0] = 5
    results = (
        changed,
        z / w + x[..., :3] - z.conj() / 3,
        torch.cat([z[0], x[0, ..., :3]]).transpose(0, 2).sum(1),
        torch.einsum("bhij,kj->bhik", z, w),
        w @ w.mH,
        torch.exp(1j * x) * n,
        w.sqrt() + w.log() + w.sgn() + w**2.5 + w.sin() + w.cos(),
        torch.where(n[:, :3] > 1, w, 0.5),
        x.to(torch.complex64) + torch.ones(6, dtype=torch.complex64),
    )
    return [torch.view_as_real(y) for y in results], z.abs(), z.angle(), z.imag, w == w.flip(0)


def spectra(x, n):
    window = torch.hann_window(12)
    frames = torch.stft(x.reshape(2, -1), 16, 4, 12, window, return_complex=True)
    filtered = torch.fft.irfft2(torch.fft.rfft2(x, norm="ortho")[..., :3] * (1 + 2j), (4, 6))
    return (
        frames.abs(),
        torch.istft(frames * frames.angle().cos(), 16, 4, 12, window, length=90),
        filtered,
        torch.fft.fftshift(torch.fft.ifft(x, 5, 1)).imag,
        torch.fft.fftfreq(5) + torch.kaiser_window(5) + torch.hamming_window(5, periodic=False),
    )


def matrices(x, n):
    square = x[0, :, :, :4] + 4 * torch.eye(4)
    return (
        torch.linalg.inv(square),
        torch.linalg.slogdet(square),
        torch.linalg.matrix_norm(x, "nuc"),
        torch.linalg.matrix_exp(x[0, 0, :, :4]),
    )


def gradients(x, n):
    weights, grid, both = x[:, :2, :3, :3].repeat(2, 1, 1, 1), x[..., 1:3, :3], [True] * 3
    steps = [2, 2], [1, 1], [1, 1]
    _, mean, factor = aten.native_layer_norm(x, [6], None, None, 1e-5)
    _, *moments = aten.native_group_norm(x, None, None, 2, 4, 24, 2, 1e-5)
    scale = x[0, 0, 0]
    return (
        aten.convolution_backward(grid, x, weights, [4], *steps, False, [0, 0], 2, both),
        aten.convolution_backward(x, grid, weights, [4], *steps, True, [1, 1], 2, both),
        aten.avg_pool2d_backward(x[..., :3, :4], x, [3, 3], [2, 2], [1, 1], True, False, None),
        aten._adaptive_avg_pool2d_backward(x[..., :3, :4], x),
        aten.embedding_dense_backward(x[0].permute(1, 2, 0), n, 5, 1, True),
        aten.native_layer_norm_backward(x.flip(0), x, [6], mean, factor, scale, scale, both),
        aten.native_group_norm_backward(x.flip(0), x, *moments, scale[:4], 2, 4, 24, 2, both),
    )


def autocast(x, n):
    """The products are of small integers, so that bf16 rounds them alike in any order."""
    with torch.autocast("cpu", dtype=torch.bfloat16):
        product = functional.linear(n * 7.001, n * 9.0)
        with torch.autocast("cpu", enabled=False):
            exact = (n * 7.0) @ (n * 9.0).t()
        return product.float(), exact, functional.mse_loss(product, product / 2) / 1000


FAMILIES = [
    promotion,
    aliasing,
    sharing,
    indexing,
    shapes,
    ordering,
    layers,
    attention,
    quantization,
    detection,
    control,
    out_forms,
    complex_numbers,
    spectra,
    matrices,
    gradients,
    autocast,
]


@pytest.mark.parametrize("family", FAMILIES)
def test_family(ferrule, tmp_path, family):
    torch.manual_seed(0)
    inputs = [torch.randn(2, 4, 4, 6), torch.randint(4, (4, 6))]
    program = export(family, inputs)
    whole = write_case(tmp_path / "whole", program, family, [inputs])
    decomposed = write_case(tmp_path / "decomposed", program.run_decompositions(), family, [inputs])
    assert_matches(ferrule, whole, decomposed)


def other_types_of_view(x, n):
    y, arena = x[0, 0].clone(), torch.full((37,), 255, dtype=torch.uint8)
    bits, halves = y[1:, ::2].view(torch.int32), y.view(torch.int16)
    bits.bitwise_and_(-(1 << 20))
    bits.reshape(-1)[4:].zero_()  # the steps are even, so this is a view
    y[:, :2].view(torch.int32).reshape(-1).zero_()  # a copy
    y[0].mul_(2)
    halves[2, 3] = 0x4000
    arena[4:28].view(torch.float32).copy_(x[1, 0, 0])
    arena[28:32].view(torch.bool)[1] = False
    return y, bits, halves, arena[:28], arena[32:], arena[29]


def conjugate_views(x, n):
    z = torch.complex(x[0, 0], x[0, 1])
    mirrored, turned = z[1:].conj(), z.mH
    z.mul_(2)
    mirrored[0].add_(1j)
    mirrored.resolve_conj().zero_()
    z.conj_physical().zero_()
    return [torch.view_as_real(y + 0) for y in (z, mirrored, turned)]


def ends_of_ranges(x, n):
    wide, half = x[0, 0].double(), x.half()
    return (
        (n * 80).to(torch.uint8).clamp(-1, 300),
        torch.ldexp(x[0, 0] * 1e-30, n + 130) / 1e9,
        torch.hypot(wide * 1e200, wide * 1e199) / 1e200,
        torch.hypot(wide * 1e-200, wide * 1e-199) * 1e200,
        functional.scaled_dot_product_attention(half * 0, half, half, n[:, :4] * 20.0 - 1e5) / 100,
    )


def logarithms_of_powers(x, n):
    twos = torch.tensor([2.0**k for k in range(-100, 100)]) * (n[0, 0] * 0 + 1)
    tens = torch.tensor([10**k for k in range(19)]) + n[0, 0] * 0
    logarithms = twos.log2(), twos.double().log2(), tens[:11].log10(), tens.double().log10()
    return [(y.floor().long(), y.ceil().long()) for y in logarithms]


def idle_scale_factors(x, n):
    """They are too small to change a size."""
    modes = ["nearest-exact", "bilinear", "bicubic"]
    images = [functional.interpolate(x, scale_factor=1.15, mode=mode) for mode in modes]
    return images, functional.interpolate(x[0], scale_factor=1.15)


def outs_that_decide(x, n):
    sums, resized = n.new_empty(6, dtype=torch.int8), x.new_empty(3, 6)
    torch.sum(n * 0.75, 0, out=sums)
    torch.add(x[0, 0, 0], 1, out=resized)
    return sums, resized


def sums_of_bool(x, n):
    return (n > 2).index_add(1, n[0], n > 1)


def numbers_from_branches(x, n):
    return n * (torch.cond(x.sum() > 0, lambda: 1, lambda: 2, ()) + 1)


@pytest.mark.filterwarnings("ignore:An output with one or more elements was resized")
@pytest.mark.parametrize(
    "model",
    [
        other_types_of_view,
        conjugate_views,
        ends_of_ranges,
        logarithms_of_powers,
        idle_scale_factors,
        outs_that_decide,
        sums_of_bool,
        numbers_from_branches,
    ],
)
def test_as_exported(ferrule, tmp_path, model):
    torch.manual_seed(0)
    inputs = [torch.randn(2, 4, 4, 6), torch.randint(4, (4, 6))]
    assert_matches(ferrule, write_case(tmp_path / "case", export(model, inputs), model, [inputs]))


@pytest.mark.parametrize("dtype", [torch.float64, torch.float16])
def test_default_float_type(ferrule, tmp_path, dtype):
    def model(n):
        made = torch.ones(3), torch.arange(0, 1, 0.25), torch.linspace(0, 1, 5), torch.eye(2)
        return made, n / 4, n * 0.5, (n * n).sqrt(), torch.where(n > 1, 0.5, 2.0)

    inputs = [torch.arange(4)]
    torch.set_default_dtype(dtype)
    try:
        case = write_case(tmp_path / "case", export(model, inputs), model, [inputs])
    finally:
        torch.set_default_dtype(torch.float32)
    assert_matches(ferrule, case)


@pytest.mark.parametrize(
    ("model", "bad", "message"),
    [
        (lambda n: functional.one_hot(n, 3), "1,3", "a class is out of range"),
        (lambda n: functional.one_hot(n, 3), "-1,2", "a class is out of range"),
        (torch.repeat_interleave, "3,-1", "is negative"),
        (lambda n: torch.repeat_interleave(n, output_size=3), "1,1", "add up to 2, not 3"),
        (lambda n: n + n[0].item(), f"{1 << 61},0", "2^60"),
    ],
)
def test_data_that_has_no_right_result(ferrule, tmp_path, model, bad, message):
    inputs = [torch.tensor([1, 2])]
    case = write_case(tmp_path / "case", export(model, inputs), model, [inputs])
    assert ferrule("test", case).returncode == 0
    process = ferrule("run", case / "model.pt2", f"--input=2xi64={bad.replace(',', ' ')}")
    assert process.returncode == 2 and message in process.stderr


def test_short_slices_of_dynamic_axes(ferrule, tmp_path):
    """The exporter takes their sizes for constants."""

    def model(x):
        y = x.clone()
        y[:1].t().reshape(-1).mul_(2)
        return (
            y,
            [x[:, :1].squeeze(1), x[-1:].squeeze(), x[:1, -1:].squeeze((0, 1)), x.squeeze(0)],
            functional.prelu(x, x[0, :1]),
            torch.tensordot(x[-1:], x, ([0], [0])),
            torch.view_as_complex(x[:, :2].contiguous()).abs(),
        )

    torch.manual_seed(0)
    runs = [[torch.randn(size)] for size in ((4, 5), (3, 9))]
    program = export(model, runs[0], [dict.fromkeys((0, 1), torch.export.Dim.DYNAMIC)])
    assert_matches(ferrule, write_case(tmp_path / "case", program, model, runs))


def test_numbers_made_of_dynamic_sizes(ferrule, tmp_path):
    def model(x):
        rows, columns = x.shape[2:]
        return (
            functional.interpolate(x, scale_factor=0.7, recompute_scale_factor=True),
            functional.interpolate(x, scale_factor=1.1, mode="bilinear"),
            torch.tensor([rows / 2, columns]),
            x * torch.sym_ite(rows > columns, rows, columns),
            x.split(50, 2),
        )

    torch.manual_seed(0)
    runs = [[torch.randn(1, 2, *size)] for size in ((14, 15), (7, 30), (21, 9))]
    program = export(model, runs[0], [dict.fromkeys((2, 3), torch.export.Dim.DYNAMIC)])
    assert_matches(ferrule, write_case(tmp_path / "case", program, model, runs))


@pytest.mark.parametrize(
    "layer", [torch.nn.LSTM, torch.nn.GRU, torch.nn.RNN, partial(torch.nn.LSTM, proj_size=2)]
)
def test_recurrent_layer(ferrule, tmp_path, layer):
    torch.manual_seed(0)
    model, inputs = (
        layer(3, 5, 2, batch_first=True, bidirectional=True).eval(),
        [torch.randn(2, 4, 3)],
    )
    assert_matches(ferrule, write_case(tmp_path / "case", export(model, inputs), model, [inputs]))


def test_complex_buffer_input_and_result(ferrule, tmp_path):
    """The last two cross the border as pairs."""

    class Rotate(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.register_buffer("turns", torch.randn(3, 9, dtype=torch.complex64).t()[1:])

        def forward(self, z):
            return z * self.turns[: z.shape[0]]

    def on_pairs(x):
        return torch.view_as_real(model(torch.view_as_complex(x)))

    torch.manual_seed(0)
    model, runs = Rotate(), [[torch.randn(length, 3, 2)] for length in (4, 1, 7)]
    length = torch.export.Dim("length", max=7)
    program = export(model, [torch.view_as_complex(runs[0][0])], ({0: length},))
    assert_matches(ferrule, write_case(tmp_path / "case", program, on_pairs, runs))


def test_spectra_of_dynamic_length(ferrule, tmp_path):
    def model(x):
        window = torch.hann_window(16)
        frames = torch.stft(x, 16, 4, window=window, return_complex=True)
        return frames.abs(), torch.fft.irfft(frames * 1j, dim=1), torch.fft.rfft(x).real

    torch.manual_seed(0)
    runs = [[torch.randn(size)] for size in ((2, 40), (3, 61))]
    program = export(model, runs[0], [dict.fromkeys((0, 1), torch.export.Dim.DYNAMIC)])
    assert_matches(ferrule, write_case(tmp_path / "case", program, model, runs))


def test_special_functions_in_f64(ferrule, tmp_path):
    """SciPy gives the values, since some of PyTorch's have only the accuracy of f32."""
    scipy = importlib.import_module("scipy.special")
    ours = torch.special
    pairs = [
        (ours.erfc, scipy.erfc),
        (ours.erfcx, scipy.erfcx),
        (ours.erfinv, scipy.erfinv),
        (ours.ndtri, scipy.ndtri),
        (ours.log_ndtr, scipy.log_ndtr),
        (ours.gammaln, scipy.gammaln),
        (ours.digamma, scipy.digamma),
        (lambda x: ours.zeta(2.5, x.abs()), lambda x: scipy.zeta(2.5, abs(x))),
        (lambda x: ours.gammainc(x * 0 + 30, x), lambda x: scipy.gammainc(30, x)),
        (lambda x: ours.gammaincc(x * 0 + 0.3, x), lambda x: scipy.gammaincc(0.3, x)),
        (ours.bessel_j0, scipy.j0),
        (ours.bessel_y1, scipy.y1),
        (ours.i0e, scipy.i0e),
        (ours.i1, scipy.i1),
        (ours.modified_bessel_k0, scipy.k0),
        (ours.scaled_modified_bessel_k1, scipy.k1e),
    ]
    sizes = torch.cat([torch.logspace(-40, -2, 20), torch.logspace(-1.9, 2.6, 61)]).double()
    x = torch.cat([sizes, -sizes, torch.tensor([0, torch.nan])])
    program = export(lambda x: [f(x) for f, _ in pairs], [x])
    case = write_case(tmp_path / "case", program, lambda x: [f(x.numpy()) for _, f in pairs], [[x]])
    process = ferrule("test", "--atol=1e-300", "--rtol=1e-11", case)
    assert process.returncode == 0, process.stderr


def test_writes_through_views_of_dynamic_size(ferrule, tmp_path):
    def model(x):
        y = x * 2
        y[:, 1:].add_(x[:, :-1])
        y.reshape(-1)[::3].neg_()
        y.t().reshape(-1).zero_()  # a copy
        return y, y.as_strided((x.shape[0],), (x.shape[1],), 1), x.shape[0] // 2

    torch.manual_seed(0)
    runs = [[torch.randn(size)] for size in ((4, 5), (3, 9), (7, 3))]
    program = export(model, runs[0], [dict.fromkeys((0, 1), torch.export.Dim.DYNAMIC)])
    assert_matches(ferrule, write_case(tmp_path / "case", program, model, runs))


@pytest.mark.filterwarnings("ignore:.*unit-size grids")
def test_a_grid_of_one_row_lies_in_the_middle(ferrule, tmp_path):
    def model(theta):
        return functional.affine_grid(theta, (2, 1, 1, 3), align_corners=True)

    inputs = [torch.randn(2, 2, 3)]
    assert_matches(ferrule, write_case(tmp_path / "case", export(model, inputs), model, [inputs]))


def test_quantised_layers_stay_in_integers(ferrule, tmp_path):
    import torch.ao.quantization.fx._decomposed  # registers the ops

    ops = torch.ops.quantized_decomposed
    torch.manual_seed(0)
    scales, zeros = torch.rand(5) / 100, torch.zeros(5, dtype=torch.int64)

    def model(x, filters, matrix):
        steps = ops.quantize_per_tensor(x, 0.03125, 120, 0, 255, torch.uint8)
        x = ops.dequantize_per_tensor(steps, 0.03125, 120, 0, 255, torch.uint8)
        filters, matrix = (
            ops.dequantize_per_channel(w, scales, zeros, 0, -128, 127, torch.int8)
            for w in (filters, matrix)
        )
        functional = torch.nn.functional
        return steps, functional.conv2d(x, filters, padding=1), functional.linear(x, matrix)

    weights = [torch.randint(-128, 128, size, dtype=torch.int8) for size in ((5, 3, 3, 3), (5, 7))]
    inputs = [torch.randn(2, 3, 6, 7), *weights]
    case = write_case(tmp_path / "case", export(model, inputs), model, [inputs])
    assert_matches(ferrule, case)
    plan = ferrule("inspect", case / "model.pt2", "--stage=plan").stdout
    assert re.findall(r"launch matmul_\d+ (\w+)", plan) == ["i32", "i32"]
