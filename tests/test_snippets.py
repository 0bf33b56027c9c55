"""Runs the code in the README and docs/. docs/development.md gives the rules."""

import functools
import os
import re
import shutil
import subprocess
import sys
import textwrap
from dataclasses import dataclass
from pathlib import Path

import pytest

REPOSITORY = Path(__file__).resolve().parent.parent
DIGITS = REPOSITORY / "examples" / "digits"
FENCE = re.compile(
    r"(?:^ *<!-- (?P<mark>file|not run): (?P<detail>.+) -->\n)?"
    r"^ *```(?P<language>\w*)\n(?P<code>(?:.*\n)*?) *```$",
    re.MULTILINE,
)
SHOWN_ONLY = {"", "text", "json"}


@dataclass
class Snippet:
    place: str
    line: int
    language: str
    code: str
    mark: str | None
    detail: str | None


def snippets_in(page):
    text = page.read_text()
    for block in FENCE.finditer(text):
        line = text.count("\n", 0, block.start("code"))
        code = textwrap.dedent(block["code"])
        yield Snippet(str(page), line, block["language"], code, block["mark"], block["detail"])


def squeezed(code):
    return "".join(code.split())


@functools.cache
def c_sources():
    files = [
        f for top in ("src", "include", "examples") for f in (REPOSITORY / top).rglob("*.[ch]")
    ]
    return "\n".join(squeezed(file.read_text()) for file in files)


class Reader:
    """Follows one page from top to bottom, in the current folder."""

    def __init__(self):
        self.variables = {"__name__": "__main__"}

    def follow(self, snippet):
        if snippet.mark == "file":
            Path(snippet.detail).parent.mkdir(parents=True, exist_ok=True)
            Path(snippet.detail).write_text(snippet.code)
        elif snippet.mark == "not run":
            if snippet.language == "sh":
                self.shell(snippet, snippet.code, "-n")
            if snippet.language == "python":
                compile(snippet.code, snippet.place, "exec")
        elif snippet.language not in SHOWN_ONLY:
            run = getattr(self, f"run_{snippet.language}", None)
            assert run, f"{snippet.place}:{snippet.line}: give this block a `file:` mark"
            run(snippet)

    def shell(self, snippet, script, *flags, stdin=""):
        dry_make = f'make() {{ command make --dry-run -C "{REPOSITORY}" "$@"; }}\n'
        process = subprocess.run(
            ["bash", "-euo", "pipefail", *flags, "-c", dry_make + script],
            input=stdin,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=300,
        )
        assert process.returncode == 0, (
            f"{snippet.place}:{snippet.line}: status {process.returncode}\n"
            f"{process.stdout[-2000:]}{process.stderr}"
        )

    def run_sh(self, snippet):
        self.shell(snippet, snippet.code)

    def run_python(self, snippet):
        exec(compile("\n" * snippet.line + snippet.code, snippet.place, "exec"), self.variables)

    def run_ir(self, snippet):
        self.shell(snippet, "ferrule compile - -o /dev/null", stdin=snippet.code)

    run_mlir = run_ir

    def run_c(self, snippet):
        if "int main(" not in snippet.code:
            for part in snippet.code.split("\n\n"):
                is_quoted = squeezed(part) in c_sources()
                assert is_quoted, f"{snippet.place}:{snippet.line}: no source has\n{part}"
            return
        Path("main.c").write_text(snippet.code)
        build = "cc -std=c11 -Wall -Wextra -Werror main.c -Iinclude -Lbuild -lferrule"
        self.shell(snippet, f"{build} -Wl,-rpath,build -o main && ./main")


@pytest.fixture
def reader(ferrule, build_folder, tmp_path, monkeypatch):
    (tmp_path / "build").symlink_to(build_folder)
    for name in ("include", "examples", "tests"):
        (tmp_path / name).symlink_to(REPOSITORY / name)
    shutil.copy(DIGITS / "model.onnx", tmp_path / "model.onnx")
    shutil.copy(DIGITS / "input_0.npy", tmp_path / "x.npy")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", f"{build_folder}:{Path(sys.executable).parent}:{os.environ['PATH']}")
    monkeypatch.setenv("PYTHONPATH", str(build_folder / "python"))
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("REPOSITORY", str(REPOSITORY))
    assert ferrule("compile", "model.onnx", "-o", "model.frl").returncode == 0
    return Reader()


PAGES = [REPOSITORY / "README.md", *sorted((REPOSITORY / "docs").rglob("*.md"))]


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if any(s.language not in SHOWN_ONLY for s in snippets_in(page))],
    ids=lambda page: page.name,
)
def test_page(page, reader):
    for snippet in snippets_in(page):
        reader.follow(snippet)


@pytest.mark.parametrize(
    "text",
    [
        "```sh\nferrule run absent.frl\ntrue\n```",
        "```sh\nmake no-such-target\n```",
        "```python\nassert 1 == 2\n```",
        "```c\nint nowhere_in_the_sources;\n```",
        "```c\nint main(void) { return 1; }\n```",
        "```cmake\nproject(unused)\n```",
        "<!-- not run: it is broken -->\n```sh\nif then\n```",
    ],
)
def test_a_wrong_snippet_is_found(text, reader):
    Path("page.md").write_text(text)
    (snippet,) = snippets_in(Path("page.md"))
    with pytest.raises(AssertionError):
        reader.follow(snippet)
