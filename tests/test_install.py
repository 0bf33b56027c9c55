"""What `cmake --install` leaves, used from another place than it was installed to."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

REPOSITORY = Path(__file__).resolve().parent.parent
DIGITS = REPOSITORY / "examples" / "digits"
EMBED = REPOSITORY / "examples" / "embed.c"


def output_of(*words, cwd=None, **environment):
    process = subprocess.run(
        words, capture_output=True, text=True, cwd=cwd, env={**os.environ, **environment}
    )
    assert process.returncode == 0, process.stdout + process.stderr
    return process.stdout


@pytest.fixture(scope="module")
def prefix(build_folder, tmp_path_factory):
    folder = tmp_path_factory.mktemp("install")
    output_of("cmake", "--install", build_folder, "--prefix", folder / "first")
    yield (folder / "first").rename(folder / "moved")
    shutil.rmtree(folder)


@pytest.fixture(scope="module")
def module(prefix, tmp_path_factory):
    path = tmp_path_factory.mktemp("module") / "digits.frl"
    output_of(prefix / "bin" / "ferrule", "compile", DIGITS / "model.onnx", "-o", path)
    return path


def assert_reads_a_seven(program, module, **environment):
    lines = output_of(program, module, **environment).splitlines()
    assert max(lines, key=lambda line: float(line.split()[1])).startswith("7:")


def test_the_example_builds_by_find_package(prefix, module, tmp_path):
    libraries = ("runtime", "runtime_static", "compiler")
    lines = ["cmake_minimum_required(VERSION 3.20)", "project(user C)"]
    lines.append(f"find_package(ferrule 0.1 REQUIRED COMPONENTS {' '.join(libraries)})")
    for name in libraries:
        lines.append(f"add_executable({name} {EMBED})")
        lines.append(f"target_link_libraries({name} PRIVATE ferrule::{name})")
    (tmp_path / "CMakeLists.txt").write_text("\n".join(lines))
    output_of("cmake", "-GNinja", f"-DCMAKE_PREFIX_PATH={prefix}", ".", cwd=tmp_path)
    output_of("ninja", cwd=tmp_path)
    for name in libraries:
        assert_reads_a_seven(tmp_path / name, module)


@pytest.mark.parametrize("package", ["ferrule-runtime", "ferrule", "--static ferrule-runtime"])
def test_the_example_builds_by_pkg_config(prefix, module, tmp_path, package):
    folder = next(prefix.glob("**/pkgconfig"))
    flags = output_of("pkg-config", "--cflags", "--libs", *package.split(), PKG_CONFIG_PATH=folder)
    static = ["-static"] if "--static" in package else []
    output_of("cc", EMBED, *flags.split(), *static, "-o", tmp_path / "embed")
    assert_reads_a_seven(tmp_path / "embed", module, LD_LIBRARY_PATH=folder.parent)


def test_the_headers_suit_strict_c_and_cpp(prefix):
    for header in (prefix / "include" / "ferrule").iterdir():
        for language in (["-xc", "-std=c99"], ["-xc++", "-std=c++11"]):
            strict = ["-Wall", "-Wextra", "-pedantic", "-Werror", "-fsyntax-only"]
            output_of("cc", *language, *strict, f"-I{prefix}/include", header)


@pytest.mark.parametrize("name", ["ferrule", "ferrule-run"])
def test_each_program_has_its_manual_and_completions(prefix, name):
    files = {
        f"man/man1/{name}.1": ["manual"],
        f"bash-completion/completions/{name}": ["completion", "bash"],
        f"zsh/site-functions/_{name}": ["completion", "zsh"],
        f"fish/vendor_completions.d/{name}.fish": ["completion", "fish"],
    }
    for path, words in files.items():
        assert (prefix / "share" / path).read_text() == output_of(prefix / "bin" / name, *words)


def test_the_runtime_alone_needs_no_llvm(tmp_path):
    flags = ["-DFERRULE_COMPILER=OFF", "-DLLVM_CONFIG=false", "-DPKG_CONFIG_EXECUTABLE=false"]
    output_of("cmake", "-S", REPOSITORY, "-B", tmp_path, "-GNinja", *flags)
    commands = output_of("ninja", "-C", tmp_path, "-t", "commands")
    assert "-o ferrule-run" in commands
    assert "llvm" not in commands.lower().replace(str(tmp_path).lower(), "")
