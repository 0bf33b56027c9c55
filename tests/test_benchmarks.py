"""The benchmarks' own machinery: checking, choosing settings, saving and reporting."""

import math
import shutil
import sys
from dataclasses import dataclass
from xml.etree import ElementTree

import numpy as np
import pytest

from bench import artefacts, cases, catalog, machine, ours, report, rounds, tables, theirs
from bench.machine import Seconds
from bench.peers import PEERS
from bench.results import OURS, Entry, Results


@pytest.fixture
def case(tmp_path):
    return shutil.copytree(cases.REPOSITORY / "examples" / "digits", tmp_path / "digits")


def spoil(case):
    np.save(case / "output_0.npy", np.load(case / "output_0.npy") + 0.01)


@pytest.mark.parametrize(
    ("result", "error"),
    [([1.0, -4.0], 0), ([2.0, -4.0], 0.25), ([math.nan, -4.0], math.inf), ([[1.0, -4]], math.inf)],
)
def test_error_is_relative_to_the_largest_value(result, error):
    assert cases.relative_error([np.array(result)], [np.array([1.0, -4.0])]) == error


def test_a_quantised_result_is_judged_by_its_noise(tmp_path):
    cases.write_run(tmp_path, 0, [], [np.array([1.0, -4.0])])
    (tmp_path / cases.NOISE_FILE).write_text("0.25\n")
    assert cases.error_of([np.array([2.0, -4.0])], tmp_path) == 2 > cases.error_limit(tmp_path)
    assert cases.error_of([np.array([math.nan, -4.0])], tmp_path) == math.inf


def test_ferrule_is_timed_only_if_it_is_right(case, tmp_path):
    right = ours.prepare(case, 1, tmp_path, compilations=1)
    spoil(case)
    wrong = ours.prepare(case, 1, tmp_path, compilations=1)
    rounds.interleave([right, wrong], rounds=1, budget_s=0.01)
    assert right.entry.is_timed() and right.entry.peak_bytes > 1e6
    assert wrong.entry.failure.startswith("wrong at 100x1x8x8") and wrong.entry.calls == 0


@pytest.mark.parametrize("key", ["onnxruntime", "openvino"])
def test_a_peer_is_timed_only_if_it_is_right(case, key):
    right = theirs.Audition(PEERS[key], case, 1)
    right.hold()
    rounds.interleave([right.best], rounds=2, budget_s=0.01)
    right.best.close()
    assert len(right.entry().round_medians_ms) == 2 and right.entry().peak_bytes > 1e6

    spoil(case)
    wrong = theirs.Audition(PEERS[key], case, 1)
    wrong.hold()
    assert wrong.best is None and wrong.entry().failure.startswith("wrong results")


@pytest.mark.parametrize(("busy", "tried_again"), [(False, 0), (True, 1)])
def test_a_setting_is_dropped_only_on_an_idle_machine(case, monkeypatch, busy, tried_again):
    monkeypatch.setattr(machine.OtherPrograms, "were_busy", lambda self: busy)
    (case / cases.MODEL_FILE).write_text("not a model")
    peer = PEERS["onnxruntime"]
    theirs.Audition(peer, case, 1).hold()
    assert len(theirs.Audition(peer, case, 1).candidates()) == tried_again
    assert len(theirs.Audition(peer, case, 1, again=True).candidates()) == 1


@pytest.mark.parametrize(
    ("program", "failure"),
    [
        ("""print('{"wall": 1, "cpu": 2}')""", None),
        ("raise ValueError('no op in /some/file here')", "ValueError: no op in here"),
        ("raise SystemExit(3)", "it ended with status 3"),
        ("while True: pass", "not compiled after 1 s of processor time"),
    ],
)
def test_a_build_ends_with_its_time_or_its_reason(program, failure):
    build = artefacts.run_build([sys.executable, "-c", program], threads=1, limit_s=1)
    assert build.failure == failure
    assert failure or build.seconds == Seconds(wall=1, cpu=2)


@dataclass
class Steady:
    entry: Entry
    call_ms: float
    turns: list

    def time_round(self, runs):
        self.turns.append(self.entry.engine)
        self.entry.add_round(self.call_ms, self.call_ms, runs)


def test_rounds_alternate_and_keep_to_the_budget():
    turns = []
    speeds = {"a": 10, "b": 1000, "c": 60_000}
    contenders = [Steady(Entry("m", name, 2), ms, turns) for name, ms in speeds.items()]
    rounds.interleave(contenders, rounds=5, budget_s=2)
    assert "".join(turns) == "abbaabaa"
    assert [contender.entry.calls for contender in contenders] == [200, 3, 1]


def timed(model, engine, *medians, threads=2, **fields):
    if engine == OURS:
        sizes = {"weight_bytes": 150e6, "model_bytes": 100e6, "tensor_bytes": 150e6}
        fields = {"facts": {"flops": 1e9, **sizes}, "compile": Seconds(1, 1.5), **fields}
    return Entry(model, engine, threads, round_medians_ms=list(medians), run="2000-01-01", **fields)


@pytest.fixture
def results():
    rates = {"vector_bits": 256, "read_gb_per_s": 40, "copy_gb_per_s": 30}
    limits = [{"threads": n, "fma_gflops": 100 * n, **rates} for n in (1, 2)]
    results = Results("a processor", 2, {OURS: "1"}, limits)
    for model in catalog.MAIN:
        results.merge(
            [
                timed(model, OURS, 10, peak_bytes=200e6),
                timed(model, "onnxruntime", 20, peak_bytes=300e6),
                timed(model, "iree", 90, compile=Seconds(500, 8)),
            ]
        )
    results.merge(
        [
            timed("vit", "openvino", 5),
            timed("vae", "openvino", 1, failure="wrong results"),
            timed("raft", "openvino", 10, 11, 12),
            timed("vit", OURS, 16, threads=1),
            timed("softmax", OURS, 8),
            timed("layers_10", OURS, 1, compile=Seconds(0.5, 1)),
            timed("layers_100", OURS, 1, compile=Seconds(5.5, 1)),
        ]
    )
    return results


@pytest.mark.parametrize(
    "expected",
    [
        "| 0.50x, a loss | 50% |",
        "| 11.0 (18%) | 90.0 (one round) | 1.10x, a tie |",
        "| `vae` | OpenVINO | | wrong results |",
        "the worst | at least 1.00x | 0.50x (`vit`) | **missed** |",
        "the geometric mean | at least 1.30x | 1.51x | met |",  # of 0.5, 1.1 and five times 2
        "`vae` against the fastest peer | at least 1.80x | 2.00x | met |",
        "Wider set: the geometric mean | at least 1.20x | | not measured |",
        "`softmax`, of the copy limit | at least 80% | 62% | **missed** |",
        "| 80% (1.60x of 2.00x) | **missed** |",
        "IREE: the worst of 7 | at least 5.00x | 4.00x",
        "| at most 12.00x | 11.00x (0.50 s to 5.50 s) | met |",
        "| at most 1.00x | 0.67x (`raft_int8`) | met |",
    ],
)
def test_figures(results, expected):
    assert expected in " ".join(tables.all_tables(results).split())


def test_a_rerun_replaces_only_what_it_measured(results, tmp_path):
    results.save(tmp_path / "saved.json")
    saved = Results.load(tmp_path / "saved.json")
    assert saved == results
    rerun = timed("vit", OURS, 4)
    rerun.run = "2000-01-02"
    saved.merge([rerun])
    assert len(saved.entries) == len(results.entries)
    assert saved.timed("vit").median_ms() == 4 and saved.timed("vit", threads=1).median_ms() == 16
    assert "separate runs, not in turn, on vit." in " ".join(tables.all_tables(saved).split())


@pytest.mark.parametrize("text", ["", "[]", '{"format": 0}', '{"format": 1, "entries": [{}]}'])
def test_a_damaged_results_file_is_refused(tmp_path, text):
    (tmp_path / "saved.json").write_text(text)
    with pytest.raises(SystemExit, match="cannot read results"):
        Results.load(tmp_path / "saved.json")


def test_publishing_rewrites_only_the_marked_part(results, tmp_path):
    page = tmp_path / "benchmarks.md"
    page.write_text(f"before\n{report.BEGIN}\nstale\n{report.END}\nafter\n")
    report.publish(results, tmp_path)
    text = page.read_text()
    assert text.startswith("before\n") and text.endswith("\nafter\n")
    assert "### Goals" in text and "stale" not in text
    labels = list(ElementTree.parse(tmp_path / "speed.svg").getroot().itertext())
    assert {"0.50x, a loss", "5.00 ms, OpenVINO", "no result from OpenVINO"} <= set(labels)
    assert Results.load(tmp_path / "benchmarks.json") == results
