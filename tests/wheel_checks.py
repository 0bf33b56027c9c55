"""Installs the package as a user would, into new virtual environments. This is `make test-wheel`.

It builds twice and needs a package index, so `make test` does not collect it. The git URL gives
the last commit, and the wheel the working tree.
"""

import os
import re
import subprocess
import sys
import sysconfig
import zipfile
from pathlib import Path

import pytest

REPOSITORY = Path(__file__).resolve().parent.parent
DIGITS = REPOSITORY / "examples" / "digits"
GIT_URL = f"git+{REPOSITORY.as_uri()}"
PIP = [sys.executable, "-m", "pip", "--disable-pip-version-check"]
EVERY_SYSTEM_HAS = re.compile(r"ld-linux.*|lib(c|m|dl|rt|pthread|z|gcc_s|stdc\+\+)\.so.*")

TORCHVISION = """
import sys, torch, torchvision

model, x = torchvision.models.resnet18().eval(), torch.randn(1, 3, 64, 64)
with torch.no_grad():
    torch.testing.assert_close(
        torch.compile(model, backend="ferrule")(x), model(x), atol=1e-4, rtol=1e-4
    )
assert sys.modules["ferrule._compiler"].__file__.startswith(sys.prefix)
"""


def output_of(*words, **options):
    process = subprocess.run(words, capture_output=True, text=True, **options)
    assert process.returncode == 0, process.stdout + process.stderr
    return process.stdout


def install(requirement, folder):
    """Borrows this environment's packages, which saves fetching PyTorch again."""
    output_of(sys.executable, "-m", "venv", "--without-pip", folder)
    (packages,) = folder.glob("lib/*/site-packages")
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    output_of(*PIP, "--python", folder / "bin" / "python", "install", requirement)
    return packages / "ferrule"


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    output_of(*PIP, "wheel", "--no-deps", "--wheel-dir", folder, REPOSITORY)
    (file,) = folder.iterdir()
    print(f"{file.name} takes {file.stat().st_size / 1e6:.1f} MB")
    return file


def test_the_wheel_is_small_typed_and_needs_only_numpy(wheel):
    assert wheel.stat().st_size < 70e6
    assert "-cp311-abi3-" in wheel.name
    with zipfile.ZipFile(wheel) as archive:
        assert "ferrule/py.typed" in archive.namelist()
        (metadata,) = [name for name in archive.namelist() if name.endswith("/METADATA")]
        required = re.findall(
            r"^Requires-Dist: (\w+)[^;\n]*$", archive.read(metadata).decode(), re.M
        )
    assert required == ["numpy"]


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installation_compiles_with_no_llvm_or_c_compiler(source, request, tmp_path):
    package = install(request.getfixturevalue("wheel") if source == "wheel" else GIT_URL, tmp_path)
    bare = {"cwd": tmp_path, "env": {"PATH": str(tmp_path / "bin"), "HOME": str(tmp_path)}}
    output_of("python", "-c", TORCHVISION, **bare)
    output_of("ferrule", "compile", DIGITS / "model.onnx", "-o", "digits.frl", **bare)
    flags = f"--input=@{DIGITS}/input_0.npy", f"--expected_output=@{DIGITS}/output_0.npy"
    output_of("ferrule-run", "run", "digits.frl", *flags, **bare)

    for binary in [*package.glob("*.so*"), package / "ferrule", package / "ferrule-run"]:
        for name, path in re.findall(r"(\S+) => (\S+)", output_of("ldd", binary)):
            assert EVERY_SYSTEM_HAS.fullmatch(name) or Path(path).parent == package, (binary, name)


def test_a_source_build_without_llvm_says_what_to_install(tmp_path):
    programs = tmp_path / "bin"
    programs.mkdir()
    for program in Path("/usr/bin").iterdir():
        if "llvm" not in program.name:
            (programs / program.name).symlink_to(program)
    only_path = "--config-settings=cmake.define.CMAKE_FIND_USE_CMAKE_SYSTEM_PATH=OFF"
    process = subprocess.run(
        [*PIP, "wheel", "--no-deps", "--wheel-dir", tmp_path, only_path, GIT_URL],
        env={**os.environ, "PATH": str(programs)},
        capture_output=True,
        text=True,
    )
    assert process.returncode != 0
    assert "apt-get install llvm-19-dev" in " ".join(process.stderr.split())
