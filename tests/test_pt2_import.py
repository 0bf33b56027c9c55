"""The .pt2 reader: layouts of the archive, sizes, messages, damaged files and the outside cases."""

import contextlib
import io
import pickle
import random
import zipfile
from pathlib import Path

import pytest
import torch
from onnx_cases import DEVICES, run_cases
from pt2_cases import assert_matches, export, write_case

import ferrule as package

OLD_ARCHIVES = sorted((Path(__file__).parent / "old_archives").glob("pytorch_*"))

# These change an input or a buffer.


class Tied(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.embed, self.head = torch.nn.Embedding(9, 4), torch.nn.Linear(4, 9)
        self.head.weight = self.embed.weight
        self.register_buffer("window", torch.randn(5, 7).t()[2:6, 1:], persistent=False)

    def forward(self, tokens, longer):
        return self.head(self.embed(tokens) @ self.window), None, longer[1:] + tokens


@pytest.fixture(scope="module")
def case(tmp_path_factory):
    torch.manual_seed(0)
    model, length = Tied(), torch.export.Dim("length", max=20)
    runs = [[torch.randint(9, (n,)), torch.randint(9, (n + 1,))] for n in (5, 1, 20)]
    program = export(model, runs[0], ({0: length}, {0: length + 1}))
    return write_case(tmp_path_factory.mktemp("pt2") / "tied", program, model, runs)


def rezip(source, change=lambda name, data: data, compression=zipfile.ZIP_STORED):
    """The archive again, in zip64. `change` gives each member's bytes, or None to leave it out."""
    packed = io.BytesIO()
    with zipfile.ZipFile(source) as old, zipfile.ZipFile(packed, "w", compression) as new:
        for name in old.namelist():
            if (data := change(name, old.read(name))) is not None:
                with new.open(name, "w", force_zip64=True) as member:
                    member.write(data)
    return packed.getvalue()


def check(ferrule, tmp_path, contents):
    (tmp_path / "model.pt2").write_bytes(contents)
    return ferrule("check", "model.pt2", cwd=tmp_path)


def saved(model, *inputs):
    packed = io.BytesIO()
    torch.export.save(export(model, inputs), packed)
    return packed.getvalue()


def test_present_and_old_layouts(ferrule, case):
    assert len(OLD_ARCHIVES) == 2
    assert_matches(ferrule, case, *OLD_ARCHIVES)


@pytest.mark.parametrize("compression", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED])
def test_zip64_and_compression(ferrule, case, tmp_path, monkeypatch, compression):
    monkeypatch.setattr(zipfile, "ZIP64_LIMIT", 0)
    (tmp_path / "model.pt2").write_bytes(rezip(case / "model.pt2", compression=compression))
    flags = "--flagfile=run_module_io_flags_0.txt"
    assert ferrule("run", tmp_path / "model.pt2", flags, cwd=case).returncode == 0


@pytest.mark.parametrize(
    ("lengths", "message"),
    [((21, 22), "exported for at most 20"), ((4, 4), "sizes 4 and 5 must be equal")],
)
def test_sizes_outside_the_export_are_refused(ferrule, case, lengths, message):
    process = ferrule("run", case / "model.pt2", *(f"--input={n}xi64=1" for n in lengths))
    assert process.returncode == 2 and message in process.stderr


def test_pinned_shape(ferrule, case):
    process = ferrule("inspect", case / "model.pt2", "--shape=tokens=7")
    assert process.returncode == 0 and "f32[7,9]" in process.stdout


def test_every_problem_in_one_run(ferrule, tmp_path):
    class Airy(torch.nn.Module):
        def forward(self, x):
            return torch.special.airy_ai(torch.special.airy_ai(x))

    class Model(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.blocks = torch.nn.Sequential(Airy(), torch.nn.Dropout())

        def forward(self, x):
            return self.blocks[0](x), self.blocks[1](x), (x * 1j).atan()

    process = check(ferrule, tmp_path, saved(Model(), torch.ones(3)))
    assert process.returncode == 3
    for text in (
        "node 0 'special_airy_ai': error: aten.special_airy_ai is not supported (2 uses",
        "on (f32[3]) in blocks.0",
        "aten.atan: it is not supported for complex numbers",
    ):
        assert text in process.stderr


def test_pickle_is_never_run(ferrule, tmp_path):
    class Touch:
        def __reduce__(self):
            return Path.touch, (tmp_path / "touched",)

    def replace_weights(name, data):
        if name != "serialized_state_dict.pt":
            return data
        planted = pickle.dumps({"first.bias": Touch()}, protocol=2)
        return rezip(io.BytesIO(data), lambda n, old: planted if n.endswith("data.pkl") else old)

    process = check(ferrule, tmp_path, rezip(OLD_ARCHIVES[0] / "model.pt2", replace_weights))
    assert "weight 'first.bias': it is not a plain tensor" in process.stderr
    assert not (tmp_path / "touched").exists()


@pytest.mark.parametrize(
    ("member", "change", "message"),
    [
        ("models/model.json", lambda data: None, "holds no exported program"),
        ("models/model.json", lambda data: data[:-9], "is not valid JSON"),
        ("weight_0", lambda data: None, "weight_0' is missing or damaged"),
        ("weight_0", lambda data: data[:8], "does not fit into its storage"),
    ],
)
def test_damaged_member(ferrule, case, tmp_path, member, change, message):
    contents = rezip(
        case / "model.pt2", lambda n, data: change(data) if n.endswith(member) else data
    )
    process = check(ferrule, tmp_path, contents)
    assert process.returncode == 2 and message in process.stderr


def test_cut_archive_gives_one_message(ferrule, case, tmp_path):
    whole = (case / "model.pt2").read_bytes()
    for length in (4, 100, len(whole) // 2, len(whole) - 30):
        process = check(ferrule, tmp_path, whole[:length])
        assert process.returncode == 2 and len(process.stderr.splitlines()) == 1


def test_changed_digits_never_crash(ferrule, tmp_path):
    """Digits are sizes, axes, types and parts of names, and changing one keeps the JSON valid."""
    chance = random.Random(0)

    def change_digits(name, data):
        if not name.endswith(".json"):
            return data
        text = bytearray(data)
        for place in chance.sample([i for i, c in enumerate(data) if chr(c).isdigit()], 4):
            text[place] = chance.choice(b"123456789")
        return bytes(text)

    for _ in range(100):
        contents = rezip(OLD_ARCHIVES[0] / "model.pt2", change_digits)
        assert check(ferrule, tmp_path, contents).returncode in (0, 2, 3)


@pytest.mark.parametrize("device", DEVICES)
def test_corner_cases(ferrule, test_data, device):
    folders = sorted((test_data / "cases/corners").glob("torch_*"))
    failed, errors = run_cases(ferrule, device, folders)
    assert not failed, errors


def at_sizes(ferrule, path, *sizes):
    return ferrule("run", path, "--device=reference", *(f"--input={size}xf32=1" for size in sizes))


@pytest.mark.parametrize(
    ("condition", "taken", "refused"),
    [
        (lambda h, w: h % 2 == 0, ["0x5", "6x1"], ["1x6", "5x6"]),
        (lambda h, w: w % 4 != 0, ["4x1", "3x7"], ["4x4", "4x8"]),
        (lambda h, w: h < w, ["1x3", "8x9"], ["5x5", "7x3"]),
        (lambda h, w: h * w < 30 and w != 9, ["1x1", "2x14"], ["5x6", "2x9"]),
        (lambda h, w: (h / w < 0.75) | (h == 20), ["5x7", "20x2"], ["6x8"]),
        (lambda h, w: torch.sym_max(h, w) // 3 == 2, ["8x1"], ["2x5"]),
        (lambda h, w: h * w > w and (h + 1) // 2 != 1, ["1x5", "2x5"], []),  # as strides need
    ],
)
def test_sizes_that_would_take_another_branch_are_refused(
    ferrule, tmp_path, condition, taken, refused
):
    def model(x):
        return x * 2 if condition(*x.shape) else x

    path, both = tmp_path / "model.pt2", dict.fromkeys((0, 1), torch.export.Dim.DYNAMIC)
    torch.export.save(export(model, [torch.ones(4, 6)], [both]), path)
    assert [size for size in taken if at_sizes(ferrule, path, size).returncode] == []
    for size in refused:
        process = at_sizes(ferrule, path, size)
        assert process.returncode == 2 and "exported only for sizes where" in process.stderr


@pytest.mark.parametrize("strict", [False, True])
def test_an_assumption_is_about_its_own_input(strict):
    class Model(torch.nn.Module):
        def forward(self, first, nested, *rest, **named):
            tensors = first, nested["a b"][1], rest[1], named["last"]
            return [x + 1 if x.shape[0] % 2 else x for x in tensors]

    def arguments(odd=None):
        x = [torch.ones(4 + (i == odd)) for i in range(5)]
        return (x[0], {"a b": [None, x[1]]}, x[4], x[2]), {"last": x[3]}

    free = {0: torch.export.Dim.DYNAMIC}
    shapes = free, {"a b": [None, free]}, (free, free), {"last": free}
    program = torch.export.export(Model(), *arguments(), dynamic_shapes=shapes, strict=strict)
    module = package.compile(program)
    for odd in range(5):
        given, named = arguments(odd)
        with pytest.raises(package.Error, match="is 5") if odd < 4 else contextlib.nullcontext():
            module(*given, **named)


@pytest.mark.parametrize("columns", [3, 4])
def test_an_input_that_is_changed_and_transposed_in_place(columns):
    def model(x):
        x.t_()
        x[0] += 100
        return x + 1

    ours, theirs = (torch.arange(3.0 * columns).reshape(3, -1) for _ in range(2))
    module = package.compile(export(model, [ours.clone()]))
    assert torch.equal(module(ours), model(theirs)) and torch.equal(ours, theirs.t())


def test_a_size_derived_from_no_other_input(ferrule, tmp_path):
    path, shapes = tmp_path / "model.pt2", [{0: 2 * torch.export.Dim("pairs", max=5) + 1}]
    torch.export.save(export(lambda x: x + 1, [torch.ones(7)], shapes), path)
    statuses = [at_sizes(ferrule, path, size).returncode for size in (1, 11, 8, 13)]
    assert statuses == [0, 0, 2, 2]
