"""A damaged file gives a result or a message, and an interrupted compile damages none."""

import signal
import subprocess

import pytest
from cli_models import dense_model, write
from conftest import REPOSITORY
from linalg_cases import write_folder

from fuzz.damage import own_cases, try_cases


def test_cut_and_flipped_files(build_folder, tmp_path):
    text = (REPOSITORY / "tests" / "mlir" / "safe_softmax.mlir").read_text()
    write_folder(tmp_path / "case", text, [([], [])])
    cases = [*own_cases(), tmp_path / "case"]
    endings = try_cases(build_folder / "ferrule", cases, 6, 0, tmp_path / "kept")
    assert set(endings) == {"ran", "refused"}


# Kills the process once it has written so many bytes to files.
KILLER = """
#include <signal.h>
#include <sys/syscall.h>
#include <unistd.h>
ssize_t write(int file, const void *bytes, size_t count) {
  static size_t written;
  if (file > 2 && (written += count) > %d) raise(SIGKILL);
  return syscall(SYS_write, file, bytes, count);
}
"""


@pytest.mark.parametrize("written", [0, 1000])
def test_a_kill_while_writing_leaves_the_old_module_whole(build_folder, tmp_path, written):
    killer, folder = tmp_path / "killer.so", tmp_path / "work"
    build = ["cc", "-shared", "-fPIC", "-xc", "-", "-o", killer]
    subprocess.run(build, input=KILLER % written, text=True, check=True)
    write(folder / "model.onnx", dense_model())
    (folder / "old.frl").write_bytes(b"old")
    words = [build_folder / "ferrule", "compile", "model.onnx", "-o", "old.frl"]
    process = subprocess.run(words, cwd=folder, env={"LD_PRELOAD": str(killer)})
    assert process.returncode == -signal.SIGKILL
    assert (folder / "old.frl").read_bytes() == b"old"
    assert subprocess.run(words, cwd=folder).returncode == 0
    assert subprocess.run([words[0], "check", folder / "old.frl"]).returncode == 0
