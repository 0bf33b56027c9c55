"""The compile cache. A hit leaves its entry's inode as it is, and a miss writes a new one."""

import os
import shutil
import subprocess

import numpy as np
import onnx
import pytest
from onnx import numpy_helper
from python_models import parsed

from ferrule import InvalidError, ModelWarning, compile

RAMP = np.linspace(0, 1, 1000, dtype=np.float32)


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("FERRULE_CACHE", str(tmp_path / "deep" / "cache"))
    monkeypatch.chdir(tmp_path)
    return tmp_path / "deep" / "cache"


def entries(cache):
    return {file.name: file.stat().st_ino for file in cache.glob("*")}


def scaling(factor):
    model = parsed("top (float[n,1000] x) => (float[1,1] y) { p = Mul(x, w) y = ReduceMax(p) }")
    model.graph.initializer.append(numpy_helper.from_array(RAMP * factor, "w"))
    return model


def factor_of(module):
    return module(np.ones((1, 1000), np.float32)).item()


def test_the_key_is_content_and_options_but_not_the_path(cache):
    onnx.save(scaling(2), "a.onnx")
    shutil.copy("a.onnx", "b.onnx")
    assert factor_of(compile("a.onnx")) == 2
    first = entries(cache)
    assert factor_of(compile("b.onnx", threads=1)) == 2
    assert entries(cache) == first and len(first) == 1
    assert cache.stat().st_mode & 0o777 == 0o700
    assert compile("a.onnx", sizes={"n": 1}).inputs[0].shape == (1, 1000)
    assert compile("a.onnx", target="aarch64").target == "aarch64"
    assert factor_of(compile(scaling(3))) == 3
    assert len(entries(cache)) == 4


def test_a_hit_saves_the_same_bytes_as_a_miss_for_several_targets(tmp_path):
    for name in ("miss.frl", "hit.frl"):
        compile(scaling(2), target="x86-64-v3,x86-64-v4").save(name)
    assert (tmp_path / "hit.frl").read_bytes() == (tmp_path / "miss.frl").read_bytes()


def test_external_data_counts_even_with_its_size_and_date_unchanged(tmp_path):
    onnx.save(scaling(2), "a.onnx", save_as_external_data=True, location="weights")
    assert factor_of(compile("a.onnx")) == 2
    before = (tmp_path / "weights").stat()
    (tmp_path / "weights").write_bytes((RAMP * 3).tobytes())
    os.utime("weights", ns=(before.st_atime_ns, before.st_mtime_ns))
    assert factor_of(compile("a.onnx")) == 3


def test_every_chunk_of_a_large_file_counts():
    weights = np.zeros(5_000_000, np.float32)
    for last in (1, 2):
        weights[-1] = last
        model = parsed("pick (int64 i) => (float y) { y = Gather(w, i) }")
        model.graph.initializer.append(numpy_helper.from_array(weights, "w"))
        assert compile(model)(-1) == last


def test_another_build_of_the_compiler_misses(cache, build_folder, tmp_path):
    onnx.save(scaling(2), "a.onnx")
    library = (build_folder / "libferrule.so").resolve()
    notes = subprocess.run(["readelf", "-n", library], capture_output=True, text=True).stdout
    build_id = bytes.fromhex(notes.split("Build ID:")[1].split()[0])
    (tmp_path / "libferrule.so.0").write_bytes(
        library.read_bytes().replace(build_id, build_id[::-1], 1)
    )
    for command in (build_folder / "ferrule", shutil.copy(build_folder / "ferrule", tmp_path)):
        subprocess.run([command, "run", "a.onnx", "--input=1x1000xf32=1"], check=True)
    assert len(entries(cache)) == 2


@pytest.mark.parametrize("damage", [lambda b: b[:100], lambda b: b[:-9] + b"\x7f" + b[-8:]])
def test_a_damaged_entry_is_replaced(cache, damage):
    compile(scaling(2))
    (entry,) = cache.iterdir()
    whole = entry.read_bytes()
    entry.write_bytes(damage(whole))
    assert factor_of(compile(scaling(2))) == 2
    assert entry.read_bytes() == whole


def test_the_limit_removes_the_longest_unused_and_nothing_foreign(cache, monkeypatch):
    compile(scaling(1))
    (first,) = cache.iterdir()
    monkeypatch.setenv("FERRULE_CACHE_LIMIT", str(first.stat().st_size * 5 // 2))
    in_use = compile(scaling(2))
    (second,) = set(cache.iterdir()) - {first}
    foreign, abandoned = cache / "mine.frl", cache / f"{first.name}.1-0.part"
    for age, file in enumerate((second, first, foreign, abandoned), start=1):
        file.touch()
        os.utime(file, (1e9 - age, 1e9 - age))
    compile(scaling(1))
    compile(scaling(3))
    assert [file.exists() for file in (first, second, foreign, abandoned)] == [1, 0, 1, 0]
    assert factor_of(in_use) == 2
    monkeypatch.setenv("FERRULE_CACHE_LIMIT", "1K")
    before = entries(cache)
    assert factor_of(compile(scaling(4))) == 4
    assert entries(cache) == before


def test_it_is_easy_to_turn_off(cache, tmp_path, monkeypatch):
    compile(scaling(2), cache=False)
    assert not cache.exists()
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setenv("FERRULE_CACHE", "off")
    compile(scaling(2))
    assert not (tmp_path / "ferrule").exists()
    monkeypatch.delenv("FERRULE_CACHE")
    compile(scaling(2))
    assert len(entries(tmp_path / "ferrule")) == 1


def test_a_folder_that_cannot_serve_is_a_warning(cache, tmp_path, monkeypatch):
    cache.mkdir(parents=True)
    cache.chmod(0o777)
    with pytest.warns(ModelWarning, match="other users can write"):
        assert factor_of(compile(scaling(2))) == 2
    assert not entries(cache)
    (tmp_path / "file").touch()
    monkeypatch.setenv("FERRULE_CACHE", str(tmp_path / "file"))
    with pytest.warns(ModelWarning, match="Not a directory"):
        assert factor_of(compile(scaling(2))) == 2


@pytest.mark.parametrize(
    ("name", "value"),
    [("FERRULE_CACHE", "0"), ("FERRULE_CACHE_LIMIT", "-1"), ("FERRULE_CACHE_LIMIT", "4GB")],
)
def test_a_wrong_setting_is_an_error(name, value, monkeypatch):
    monkeypatch.setenv(name, value)
    with pytest.raises(InvalidError, match=f"{name}: error: '{value}'"):
        compile(scaling(2))


def test_the_command_shares_it_except_to_compile(ferrule, cache):
    onnx.save(scaling(2), "a.onnx")
    assert ferrule("compile", "a.onnx", "-o", "a.frl").returncode == 0
    assert not cache.exists()
    assert ferrule("run", "a.onnx", "--input=1x1000xf32=1").returncode == 0
    first = entries(cache)
    compile("a.onnx")
    assert entries(cache) == first and len(first) == 1


def test_processes_that_race_and_evict_each_other_are_all_right(build_folder, monkeypatch):
    monkeypatch.setenv("FERRULE_CACHE_LIMIT", "12K")
    for factor in (2, 3, 4):
        onnx.save(scaling(factor), f"{factor}.onnx")
    run = [build_folder / "ferrule", "run", "--input=1x1000xf32=1"]
    processes = [
        subprocess.Popen([*run, f"{factor}.onnx", f"--expected_output=1x1xf32={factor}"])
        for factor in (2, 2, 3, 4) * 3
    ]
    assert [process.wait(120) for process in processes] == [0] * 12
