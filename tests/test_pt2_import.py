"""The .pt2 reader: layouts of the archive, sizes, messages, damaged files and the outside cases."""

import io
import pickle
import random
import zipfile
from pathlib import Path

import pytest
import torch
from onnx_cases import DEVICES, run_cases
from pt2_cases import assert_matches, export, write_case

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
