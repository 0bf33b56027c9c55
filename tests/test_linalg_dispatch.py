"""IREE's dispatch files in old and new spellings, and what is said about faulty linalg input."""

import numpy as np
import pytest
import torch
from linalg_cases import FORMS, Case, generic, in_generic_form, kernels_of, write_folder
from onnx_cases import run_cases

LAYOUT = """#layout = #hal.pipeline.layout<constants = 2, bindings = [
    #hal.pipeline.binding<storage_buffer, "ReadOnly|Indirect">,
    #hal.pipeline.binding<storage_buffer, Indirect>]>"""
OLD_LAYOUT = """#layout = #hal.pipeline.layout<push_constants = 2, sets = [<0, bindings = [
    <0, storage_buffer, ReadOnly>, <1, storage_buffer>]>]>"""
FROM_SLICE = """count(%device: !hal.device, %work: index) -> (index, index, index) {
    %x, %y, %z = iree_tensor_ext.dispatch.workgroup_count_from_slice(%work)
    hal.return %x, %y, %z : index, index, index
  }"""
OLD_FROM_SLICE = """{
  ^bb0(%device: !hal.device):
    %x, %y, %z = flow.dispatch.workgroup_count_from_slice
    hal.return %x, %y, %z : index, index, index
  }"""
THREE_BY_TWO = """count(%device: !hal.device) -> (index, index, index) {
    %c1 = arith.constant 1 : index
    %c2 = arith.constant 2 : index
    %c3 = arith.constant 3 : index
    hal.return %c3, %c2, %c1 : index, index, index
  }"""


def executable(body, count, layout=LAYOUT):
    return f"""{layout}
    hal.executable public @kernels {{
      hal.executable.variant public @elf target(<"llvm-cpu", "embedded-elf-x86_64">) {{
        hal.executable.export public @kernel ordinal(0) layout(#layout) {count}
        builtin.module {{
          func.func @kernel() {{
            {body}
            return
          }}
        }}
      }}
    }}"""


def softmax_dispatch():
    """As a ViT's: push constants say where the bindings start, and one result is never stored."""
    full, rows = "tensor<3x5x21xf32>", "tensor<3x5xf32>"
    source, target = (f"!flow.dispatch.tensor<{way}:{full}>" for way in ("readonly", "writeonly"))
    whole = "offsets = [0, 0, 0], sizes = [3, 5, 21], strides = [1, 1, 1]"
    shifted = "%d = arith.subf %a, %b : f32\n %e = math.exp %d : f32\n"
    body = f"""%first = hal.interface.constant.load layout(#layout) ordinal(0) : i32
        %bytes = arith.index_castui %first : i32 to index
        %start = util.assume.int %bytes[<umin = 64, umax = 64>, <umin = 128, umax = 128>] : index
        %in = hal.interface.binding.subspan layout(#layout) binding(0) alignment(64) offset(%start)
            flags("ReadOnly|Indirect") : {source}
        %out = hal.interface.binding.subspan layout(#layout) binding(1) offset(%start) : {target}
        %x = flow.dispatch.tensor.load %in, {whole} : {source} -> {full}
        %lowest = arith.constant dense<-3.40282347E+38> : {rows}
        %zeros = arith.constant dense<0.0> : {rows}
    """
    body += generic(
        "i, j, k: i, j, k; i, j",
        f"%x: {full}",
        f"%lowest: {rows}",
        "%r = arith.maxnumf %a, %p : f32\n linalg.yield %r : f32",
        "%top",
    )
    body += generic(
        "i, j, k: i, j, k; i, j; i, j",
        f"%x: {full}, %top: {rows}",
        f"%zeros: {rows}",
        shifted + "%r = arith.addf %e, %p : f32\n linalg.yield %r : f32",
        "%sums",
    )
    body += generic(
        "i, j, k: i, j, k; i, j; i, j; i, j, k; i, j, k",
        f"%x: {full}, %top: {rows}, %sums: {rows}",
        f"%x: {full}, %x: {full}",
        shifted + "%r = arith.divf %e, %c : f32\n linalg.yield %e, %r : f32, f32",
        "%y:2",
    )
    body += f"flow.dispatch.tensor.store %y#1, %out, {whole} : {full} -> {target}"
    return executable(body, OLD_FROM_SLICE)


SOURCE = "!iree_tensor_ext.dispatch.tensor<readonly:tensor<?xf32>>{%n}"
TARGET = "!iree_tensor_ext.dispatch.tensor<readwrite:tensor<?xf32>>{%n}"
DYNAMIC_SUM = f"""%0 = hal.interface.constant.load layout(#layout) ordinal(0) : i32
    %1 = hal.interface.constant.load layout(#layout) ordinal(1) : i32
    %start = arith.index_castui %0 : i32 to index
    %size = arith.index_castui %1 : i32 to index
    %n = iree_tensor_ext.dispatch.workload.ordinal %size, 0 : index
    %total = hal.interface.binding.subspan layout(#layout) binding(1) offset(%start) : {TARGET}
    %in = hal.interface.binding.subspan layout(#layout) binding(0) : {SOURCE}
    %x = iree_tensor_ext.dispatch.tensor.load %in, offsets = [0], sizes = [%n], strides = [1]
        : {SOURCE} -> tensor<?xf32>
    %t = iree_tensor_ext.dispatch.tensor.load %total, offsets = [0], sizes = [%n], strides = [1]
        : {TARGET} -> tensor<?xf32>
    %y = arith.subf %t, %x : tensor<?xf32>
    iree_tensor_ext.dispatch.tensor.store %y, %total, offsets = [0], sizes = [%n], strides = [1]
        : tensor<?xf32> -> {TARGET}"""

GRID = "!iree_tensor_ext.dispatch.tensor<readwrite:tensor<2x12xf32>>"
ONE_TILE = f"""%grid = hal.interface.binding.subspan layout(#layout) binding(1) : {GRID}
    %x = hal.interface.workgroup.id[0] upper_bound 3 : index
    %row = hal.interface.workgroup.id[1] : index
    %at = affine.apply affine_map<()[s] -> (s * 4)>()[%x]
    %tile = iree_tensor_ext.dispatch.tensor.load %grid,
        offsets = [%row, %at], sizes = [1, 4], strides = [1, 1] : {GRID} -> tensor<4xf32>
    %y = arith.negf %tile : tensor<4xf32>
    iree_tensor_ext.dispatch.tensor.store %y, %grid,
        offsets = [%row, %at], sizes = [1, 4], strides = [1, 1] : tensor<4xf32> -> {GRID}"""

OLD_SOURCE = "!flow.dispatch.tensor<readonly:tensor<10xf32>>"
OLD_TARGET = "!flow.dispatch.tensor<writeonly:tensor<10xf32>>"
SHARED_TILES = f"""%c10 = arith.constant 10 : index
    %bits = hal.interface.constant.load[0] : i32
    %factor = arith.sitofp %bits : i32 to f32
    %in = hal.interface.binding.subspan set(0) binding(0) type(storage_buffer) alignment(64)
        flags(ReadOnly) : {OLD_SOURCE}
    %out = hal.interface.binding.subspan set(0) binding(1) type(storage_buffer) : {OLD_TARGET}
    %id = hal.interface.workgroup.id[0] : index
    %count = hal.interface.workgroup.count[0] : index
    %first = affine.apply affine_map<()[s] -> (s * 4)>()[%id]
    %step = affine.apply affine_map<()[s] -> (s * 4)>()[%count]
    scf.for %i = %first to %c10 step %step {{
      %size = affine.min affine_map<(i) -> (-i + 10, 4)>(%i)
      %tile = flow.dispatch.tensor.load %in, offsets = [%i], sizes = [%size], strides = [1]
          : {OLD_SOURCE} -> tensor<?xf32>
      %factors = tensor.splat %factor[%size] : tensor<?xf32>
      %y = arith.mulf %tile, %factors : tensor<?xf32>
      flow.dispatch.tensor.store %y, %out, offsets = [%i], sizes = [%size], strides = [1]
          : tensor<?xf32> -> {OLD_TARGET}
    }}"""


@pytest.mark.parametrize(("form", "device"), FORMS)
def test_dispatches(ferrule, tmp_path, form, device):
    numbers = np.random.default_rng(0).standard_normal((3, 5, 21), np.float32)
    x, t, grid = numbers[0, 0], numbers[0, 1], numbers[1, :2, :12]
    sums = [([x[:n], t[:n], np.int32(n)], [t[:n] - x[:n]]) for n in (0, 1, 21)]
    cases = {
        "dynamic": (executable(DYNAMIC_SUM, FROM_SLICE), sums),
        "tiled": (executable(ONE_TILE, THREE_BY_TWO), [([grid], [-grid])]),
    }
    if form == "generic":
        cases = {name: (in_generic_form(text), runs) for name, (text, runs) in cases.items()}
    else:
        softmax = torch.from_numpy(numbers).softmax(2).numpy()
        cases["softmax"] = softmax_dispatch(), [([numbers], [softmax])]
        old = executable(SHARED_TILES, OLD_FROM_SLICE, OLD_LAYOUT)
        cases["old"] = old, [([x[:10], np.int32(3)], [3 * x[:10]])]
    for name, (text, runs) in cases.items():
        write_folder(tmp_path / name, text, runs)
    failed, errors = run_cases(ferrule, device, [tmp_path / name for name in cases])
    assert not failed and not errors, errors


def test_a_softmax_dispatch_is_one_kernel(ferrule, tmp_path):
    assert kernels_of(ferrule, tmp_path, softmax_dispatch()) == ["softmax"]


def test_the_reported_softmax_dispatch_is_one_kernel(ferrule, tmp_path, test_data):
    text = (test_data / "cases/reports/vit_softmax_dispatch/model.mlir").read_text()
    assert kernels_of(ferrule, tmp_path, text) == ["softmax"]


def function(body):
    arguments = "%x: tensor<2x3xf32>, %v: tensor<4xf32>, %i: index"
    return Case(arguments, f"{body}\n return %x : tensor<2x3xf32>", print).text()


def copying(maps, body="linalg.yield %a : f32"):
    return function(generic(maps, "%x: tensor<2x3xf32>", "%v: tensor<4xf32>", body))


FAULTS = [
    (copying("i, j: i, j; i"), 2, "one loop runs over sizes 2 and 4"),
    (copying("i, j: i; j"), 2, "indexing map 0 does not fit its operand"),
    (copying("i, j: i, 0; i + j"), 2, "no operand gives loop 1 a size"),
    (copying("i: 0, i + 1; i"), 2, "index 4 is out of range for an axis of size 3"),
    (copying("i: 0, 0; i", "linalg.yield"), 2, "its body does not fit"),
    (copying("i: 0, 2 mod i; i"), 2, "an affine map divides by an index"),
    (
        copying("i: 0, 0; i", "%t = tensor.splat %a : tensor<4xf32>\n linalg.yield %a : f32"),
        3,
        "its body may compute only scalars",
    ),
    (function("%y = linalg.index 0 : index"), 2, "axis 0 is out of range for rank 0"),
    (function("%y = arith.cmpi less, %i, %i : index"), 2, "arith.cmpi has no predicate 'less'"),
    (function("%y = arith.index_cast %i : index to i5"), 3, "the type i5 is not supported"),
    (function("%y = tensor.cast %v : tensor<4xf32> to tensor<5xf32>"), 2, "sizes 4 and 5"),
    (function("%y = tensor.extract %x[%i] : tensor<2x3xf32>"), 2, "it needs 2 indices"),
    (function("%y = hal.interface.workgroup.id[0] : index"), 2, "not inside a hal.executable"),
    (executable(ONE_TILE.replace(GRID, "memref<2x12xf32>"), FROM_SLICE), 3, "of type memref"),
    (executable(ONE_TILE, FROM_SLICE), 3, "the file does not say how many there are"),
    (executable(ONE_TILE.replace("readwrite", "readonly"), THREE_BY_TWO), 2, "is readonly"),
]


@pytest.mark.parametrize(("text", "status", "message"), FAULTS, ids=[row[2] for row in FAULTS])
def test_a_fault_is_named_with_its_place(ferrule, text, status, message):
    process = ferrule("check", "-", input=text)
    assert process.returncode == status, process.stderr
    assert message in process.stderr and process.stderr.split(":")[1].isdigit(), process.stderr


@pytest.mark.parametrize("device", ["reference", "cpu"])
@pytest.mark.parametrize(("keys", "status"), [("3xi32=1,2,3", 0), ("3xi32=1,0,3", 2)])
def test_an_assertion_at_any_point_fails_the_call(ferrule, device, keys, status):
    body = """%is_set = arith.cmpi ne, %a, %zero : i32
        cf.assert %is_set, "a key is zero"
        linalg.yield %a : i32"""
    text = "%zero = arith.constant 0 : i32\n"
    text += generic("i: i; i", "%x: tensor<nxi32>", "%x: tensor<nxi32>", body)
    model = Case("%x: tensor<nxi32>", text + "return %y : tensor<nxi32>", print).text()
    process = ferrule("run", "-", f"--device={device}", f"--input={keys}", input=model)
    assert process.returncode == status
    assert ("a key is zero" in process.stderr) == (status != 0)
