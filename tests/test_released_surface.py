"""All that a release gave programs to rely on is still there: see docs/compatibility.md."""

from pathlib import Path

from tools import surface

LISTS = sorted((Path(__file__).parent / "kept").glob("*/surface.txt"))


def test_nothing_is_removed_or_changed():
    released = {fact for path in LISTS for fact in path.read_text().splitlines()}
    assert released
    lost = sorted(released - set(surface.facts()))
    assert not lost, "\n".join(["these were released, and no longer hold:", *lost])
