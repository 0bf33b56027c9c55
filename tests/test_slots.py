"""Values that are computed straight into a concatenation, where that meets loops and guards."""

import numpy as np


def run(ferrule, body, *flags):
    return ferrule("run", "-", *flags, input=f"ferrule ir 1\nfunction main{body}")


def test_a_loop_carries_a_piece_whose_rows_lie_apart(ferrule, tmp_path):
    body = """(%x: f32[2,3], %z: f32[2,3], %go: bool[]) {
      %piece = neg %x
      %both = concat %piece, %z axis=1
      %size = abs %both
      %loop = while %go, %z as (%again: bool[], %carried: f32[2,3]) {
        %no: bool[] = constant 0
        return %no, %piece
      }
      %y = result %loop index=1
      return %y, %size
    }"""
    flags = ["--input=2x3xf32=1,2,3,4,5,6", "--input=2x3xf32=9", "--input=i1=1"]
    process = run(ferrule, body, *flags, f"--output=@{tmp_path}/y.npy", "--output=")
    assert process.returncode == 0, process.stderr
    assert np.load(tmp_path / "y.npy").tolist() == [[-1, -2, -3], [-4, -5, -6]]


def test_a_piece_is_not_written_before_the_guard_that_makes_it_fit(ferrule):
    body = """(%x: f32[n], %z: f32[10]) {
      %piece = exp %x
      %sum = reduce %piece combine=add axes=[0]
      guard nonneg(10 - n) "too long"
      %rest: f32[10 - n] = view %z [i0]
      %both = concat %piece, %rest axis=0
      %y = neg %both
      return %y, %sum
    }"""
    process = run(ferrule, body, "--input=10000000xf32=1", "--input=10xf32=1")
    assert process.returncode == 2
    assert "too long" in process.stderr
