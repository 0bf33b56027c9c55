"""Whatever a model calls things, all that Ferrule shows or writes is plain, well-formed text."""

import io
import json
import re
import unicodedata
import zipfile

import pytest
from cli_models import model_of, value
from conftest import REPOSITORY
from onnx import TensorProto, helper

# Escapes in both forms, a change of direction, ends of strings and lines, and a way up.
NAME = '\x1b[2J\x9b2J\u202e\x7f"\\\r\nforged: error: %s%n{}*/\n../../é'
ESCAPED = "".join(f"\\{byte:02x}" for byte in NAME.encode())
STRING = r'"(?:[^"\\\n]|\\.)*"'
ARCHIVE = REPOSITORY / "tests" / "old_archives" / "pytorch_2.8.0"


def onnx_model(op):
    node = helper.make_node(op or "Gather", [f"x{NAME}", "i"], [NAME], name=f"/{NAME}/a")
    inputs = [value(f"x{NAME}", [NAME, 2]), value("i", [1], TensorProto.INT64)]
    return model_of([node], inputs, [value(NAME, None)]).SerializeToString()


def mlir_model(op):
    name, kind = ESCAPED if op else "math.exp", "tensor<2xf32>"
    return f"""func.func @"{ESCAPED}"(%x: {kind}) -> {kind} {{
      %y = "{name}"(%x) : ({kind}) -> {kind} loc("{ESCAPED}")
      return %y : {kind}
    }}""".encode()


def ir_model(op):
    name = '"' + ESCAPED.replace("\\", "\\x") + '"'
    return f"""ferrule ir 1
    source 0 {name} {name} {name}
    function {name}(%x {name}: i32[2]) {{
      %y = {"exp %x" if op else "div %x, %x"} @0
      return %y {name}
    }}""".encode()


def pt2_model(op):
    result, name = io.BytesIO(), json.dumps(NAME)[1:-1]
    with zipfile.ZipFile(ARCHIVE / "model.pt2") as old, zipfile.ZipFile(result, "w") as new:
        for member in old.namelist():
            content = old.read(member)
            if member.endswith("model.json"):
                text = content.decode().replace('"x"', f'"{name}"').replace('"add"', f'"a{name}"')
                content = text.replace("torch.ops.aten.", name) if op else text
            new.writestr(member, content)
    return result.getvalue()


PT2_INPUTS = [f"--input=@{ARCHIVE}/input_{i}.npy" for i in range(2)]
FORMATS = {  # how to write it, and inputs that it takes and refuses
    "onnx": (
        onnx_model,
        ["--input=1x2xf32", "--input=1xi64"],
        ["--input=1x2xf32", "--input=1xi64=5"],
    ),
    "mlir": (mlir_model, ["--input=2xf32"], ["--input=3xf32"]),
    "ir": (ir_model, ["--input=2xi32=1"], ["--input=2xi32=0"]),
    "pt2": (pt2_model, PT2_INPUTS, ["--input=1xi8", PT2_INPUTS[1]]),
}


def plain(content):
    text = content.decode()
    assert not [c for c in text if c not in "\n\t" and unicodedata.category(c) in ("Cc", "Cf")], (
        text
    )
    assert not re.search("^forged", text, re.MULTILINE), text
    return text


@pytest.mark.parametrize("kind", FORMATS)
def test_names_stay_plain_everywhere(ferrule, tmp_path, kind):
    def shown(*words, status=0):
        process = ferrule(*words, cwd=folder, text=False)
        errors = plain(process.stderr)
        assert process.returncode == status, errors
        return plain(process.stdout) + errors

    make, good, bad = FORMATS[kind]
    folder = tmp_path / "a" / "b"
    folder.mkdir(parents=True)
    (folder / "model").write_bytes(make(None))
    (folder / "broken").write_bytes(make(NAME))
    shown("check", "broken", status=2 if kind == "ir" else 3)
    shown("compile", "model", "-o", "module", "--dump=dump")
    assert "forged" in shown("inspect", "module")
    assert "forged" in json.dumps(json.loads(shown("inspect", "module", "--json")))
    shown("run", "module", *good)
    assert "forged" in shown("run", "module", *bad, status=2)
    shown("run", "module", "--function=other", status=2)
    shown("bench", "module", *good, "--runs=1", "--profile", "--trace=trace")
    json.loads(shown("bench", "module", *good, "--runs=1", "--profile", "--json"))
    json.loads(plain((folder / "trace").read_bytes()))
    shown("verify", "model", *good)

    drawing = shown("inspect", "model", "--dot")
    assert "forged" not in re.sub(STRING, "", drawing).replace("forged_", "")
    dumps = sorted((folder / "dump").iterdir())
    assert all(re.fullmatch(r"\d+-\w+\.txt", path.name) for path in dumps)
    texts = [plain(path.read_bytes()) for path in dumps]
    read_back = shown("inspect", dumps[0], "--stage=import")
    assert set(re.findall(STRING, texts[0])) <= set(re.findall(STRING, read_back))
    written = {path.name for path in tmp_path.rglob("*")} - {path.name for path in dumps}
    assert written == {"a", "b", "model", "broken", "module", "dump", "trace"}
