"""Bad input gets a short message that names the cause, the right status, and loses nothing."""

import resource
import shlex
import shutil

import numpy as np
import pytest
from cli_models import dense_model, lookup_model, model_of, value, write
from onnx import helper

BAD_INPUT, NOT_POSSIBLE = 2, 3
GOOD = "--input=2x3xf32 --input=4xf32"


def flipped(content, position):
    return content[:position] + bytes([content[position] ^ 0x10]) + content[position + 1 :]


def unknown_operators():
    nodes = [
        helper.make_node("Frobnicate", ["x"], ["a"]),
        helper.make_node("Twiddle", ["x"], ["y"]),
    ]
    return model_of(nodes, [value("x", [2])], [value("a", [2]), value("y", [2])])


@pytest.fixture(scope="module")
def folder(ferrule, tmp_path_factory):
    """Good and bad files of every kind."""
    path = tmp_path_factory.mktemp("files")
    model = write(path / "model.onnx", dense_model()).read_bytes()
    write(path / "lookup.onnx", lookup_model())
    write(path / "unknown.onnx", unknown_operators())
    assert ferrule("compile", "model.onnx", "-o", "model.frl", cwd=path).returncode == 0
    module = (path / "model.frl").read_bytes()
    np.save(path / "x.npy", np.zeros((2, 3), np.float32))
    np.save(path / "complex.npy", np.zeros((2, 3), np.complex64))
    files = {
        "empty": b"",
        "cut.onnx": model[: len(model) // 2],
        "noise.onnx": np.random.default_rng(0).bytes(500),
        "cut.frl": module[:-1],
        "stub.frl": module[:12],
        "tables.frl": flipped(module, 50),
        "weights.frl": flipped(module, len(module) - 1),
        "newer.frl": flipped(module, 8),
        "cut.npy": (path / "x.npy").read_bytes()[:-4],
        "typo.txt": b"# a comment\n--inptu=f32",
        "loop.txt": b"--flagfile=loop.txt",
    }
    for name, content in files.items():
        (path / name).write_bytes(content)
    (path / "nothing").mkdir()
    return path


def assert_refused(process, status, words):
    assert process.returncode == status, process.stderr
    assert words in process.stderr
    assert "error: " in process.stderr
    assert len(process.stderr.splitlines()) <= 8
    assert process.stdout == ""


@pytest.mark.parametrize("command", ["compile -o out.frl", "run", "bench", "check", "inspect"])
@pytest.mark.parametrize(
    ("file", "status", "words"),
    [
        ("missing.onnx", BAD_INPUT, "missing.onnx: error: cannot open"),
        ("nothing", BAD_INPUT, "nothing: error: cannot read"),
        ("empty", BAD_INPUT, "empty"),
        ("cut.onnx", BAD_INPUT, "cut.onnx"),
        ("noise.onnx", BAD_INPUT, "noise.onnx"),
        ("unknown.onnx", NOT_POSSIBLE, "Frobnicate"),
        ("unknown.onnx", NOT_POSSIBLE, "Twiddle"),
        ("cut.frl", BAD_INPUT, "cut.frl: error: the module is cut short"),
        ("stub.frl", BAD_INPUT, "stub.frl: error: the module is cut short"),
        ("tables.frl", BAD_INPUT, "tables.frl: error: the module is damaged"),
        ("newer.frl", NOT_POSSIBLE, "format version 17"),
    ],
)
def test_bad_files(ferrule, folder, command, file, status, words):
    assert_refused(ferrule(*command.split(), file, cwd=folder), status, words)
    assert not (folder / "out.frl").exists()


@pytest.mark.parametrize("program", ["model.frl", "model.onnx --device=reference"])
@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("", "takes 2 inputs, but was given 0"),
        (f"{GOOD} --input=1", "takes 2 inputs, but was given 3"),
        ("--input=2x4xf32 --input=4xf32", "input 0 (x) must be f32[batch,3], but is f32[2,4]"),
        ("--input=3xf32 --input=4xf32", "input 0 (x) must be f32[batch,3], but is f32[3]"),
        ("--input=@x.npy --input=4xi32", "input 1 (bias) must be f32[4], but is i32[4]"),
    ],
)
def test_inputs_that_do_not_fit(ferrule, folder, program, flags, words):
    process = ferrule("run", *program.split(), *flags.split(), cwd=folder)
    assert_refused(process, BAD_INPUT, words)


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("rnu model.frl", "did you mean run?"),
        ("frobnicate", "see ferrule --help"),
        ("run", "usage: ferrule run"),
        ("run model.frl x.npy", "'x.npy' is one argument too many"),
        ("run model.frl --imput=1", "did you mean --input?"),
        ("run model.frl --expected-output=1", "did you mean --expected_output?"),
        ("run model.frl --runs=1", "run does not take --runs"),
        ("run model.frl --input", "--input takes a value"),
        ("run model.frl --threads=two", "--threads takes a positive integer, not 'two'"),
        ("run model.frl --threads=100000", "the limit is"),
        ("run model.frl --atol=-1", "--atol takes a number that is not negative"),
        ("run model.frl --device=tpu", "no device called 'tpu'"),
        ("run model.frl --device=reference", "already compiled"),
        ("run model.frl --target=host", "--target needs a model"),
        ("run model.frl --function=decode", "no function is called 'decode'"),
        ("run model.frl --flagfile=typo.txt", "typo.txt:2: error: unknown flag --inptu"),
        ("run model.frl --flagfile=loop.txt", "nested"),
        ("run model.frl --flagfile=model.frl", "must be text"),
        ("run model.frl --input=x.npy", "a tensor is @x.npy"),
        ("run model.frl --input=2x", "is not an element type"),
        ("run model.frl --input=2y3xf32", "not a shape and a type"),
        ("run model.frl --input=2x3xf32=1,2", "has 6 elements, but 2 values"),
        ("run model.frl --input=2xf32=1,2,3,4", "has 2 elements, but 4 values"),
        ("run model.frl --input=f32=one", "'one' is not a value of type f32"),
        ("run model.frl --input=i8=256", "'256' is not a value of type i8"),
        ("run model.frl --input=ui8=-1", "'-1' is not a value of type u8"),
        ("run model.frl --input=9999999999x9999999999xf32", "no memory holds"),
        ("run model.frl --input=@missing.npy", "missing.npy: error: cannot open"),
        ("run model.frl --input=@empty", "the file is empty"),
        ("run model.frl --input=@cut.npy", "cut.npy: error: the file is cut short"),
        ("run model.frl --input=@model.onnx", "not a .npy file"),
        ("run model.frl --input=@x.npy --input=+x.npy", "no more arrays"),
        ("run model.frl --input=2x3xf32=@x.npy", "its own shape and type"),
        ("run model.frl --input=2x3xf32=@empty", "0 bytes cannot hold f32[2,3]"),
        (f"run model.frl {GOOD} --output=-", "has 2 results, but --output gives 1"),
        (f"run model.frl {GOOD} --output=y.npy --output=", "--output takes @FILE"),
        (f"run model.frl {GOOD} --output=@no/y.npy --output=", "no/y.npy: error: cannot write"),
        (f"run model.frl {GOOD} --expected_output=@x.npy", "--expected_output gives 1"),
        ("run lookup.onnx --input=2xi64=0,3", "lookup"),
        ("run lookup.onnx --input=2xi64=0,3 --device=reference", "lookup"),
        ("bench model.frl", "--size=batch=N"),
        ("bench model.frl --size=batch=1 --size=width=2", "--size=width=2 sets no dynamic size"),
        ("bench model.frl --json=1", "--json takes no value"),
        ("check weights.frl", "weights fail their checksum"),
        ("compile model.onnx", "-o OUT.frl"),
        ("compile model.onnx -o ./model.onnx", "would replace the model"),
        ("compile model.frl -o out.frl", "already compiled"),
        ("compile model.onnx -o out.frl --target=z80", "z80"),
        ("inspect model.onnx --stage=last", "--stage takes one of import"),
        ("inspect model.frl --dot", "need a model"),
        ("test missing", "missing: error: cannot open"),
        ("test nothing", "no case folder"),
    ],
)
def test_bad_usage(ferrule, folder, line, words):
    assert_refused(ferrule(*shlex.split(line), cwd=folder), BAD_INPUT, words)


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("run model.frl --input=@complex.npy", "'<c8' is not supported"),
        ("run model.frl --input=2xcf64", "cf64 is not supported"),
        ("compile model.onnx -o /dev/full", "No space left"),
        (f"run model.frl {GOOD} --output=@/dev/full --output=", "No space left"),
    ],
)
def test_what_is_not_possible_here(ferrule, folder, line, words):
    assert_refused(ferrule(*line.split(), cwd=folder), NOT_POSSIBLE, words)


def test_no_arguments_shows_the_commands(ferrule):
    process = ferrule()
    assert process.returncode == BAD_INPUT
    assert "usage: ferrule COMMAND" in process.stderr


@pytest.mark.parametrize(
    "line", ["compile model.onnx -o old.npy", f"run model.onnx {GOOD} --output=+old.npy --output="]
)
def test_a_full_disk_leaves_the_old_file_whole(ferrule, folder, tmp_path, line):
    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))

    shutil.copy(folder / "model.onnx", tmp_path)
    (tmp_path / "old.npy").write_bytes(b"old")
    process = ferrule(*line.split(), cwd=tmp_path, preexec_fn=limit_file_size)
    assert_refused(process, NOT_POSSIBLE, "old.npy: error: cannot write")
    assert (tmp_path / "old.npy").read_bytes() == b"old"
    assert sorted(path.name for path in tmp_path.iterdir()) == ["model.onnx", "old.npy"]
