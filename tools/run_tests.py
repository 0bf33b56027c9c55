"""Runs the C tests and the end-to-end tests, and totals both on one last line.

Usage: python -m tools.run_tests CTEST_FOLDER [PYTEST_ARGUMENT...]
"""

import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from xml.etree import ElementTree


def count_cases(testcase: ElementTree.Element) -> Counter[str]:
    """The outcomes in one JUnit <testcase>: a pytest test, or a cmocka program with many."""
    output = testcase.findtext("system-out") or ""
    started = output.count("[ RUN      ]")
    passed = output.count("[       OK ]")
    if testcase.find("failure") is not None or testcase.find("error") is not None:
        # A sanitizer can fail a program, say for a leak, after all its cases have passed.
        return Counter(passed=passed, failed=max(1, started - passed))
    if testcase.find("skipped") is not None:
        return Counter(skipped=1)
    return Counter(passed=passed, skipped=started - passed) if started else Counter(passed=1)


def run_suite(command: Sequence[str], report: Path) -> Counter[str]:
    """Runs a command that writes a JUnit report. If it fails, at least one failure is counted."""
    status = subprocess.run(command).returncode
    totals: Counter[str] = Counter()
    if report.exists():
        for testcase in ElementTree.parse(report).iter("testcase"):
            totals += count_cases(testcase)
    if status != 0 and not totals["failed"]:
        totals["failed"] = 1
    return totals


def main() -> int:
    if len(sys.argv) < 2:
        raise SystemExit(__doc__)
    with tempfile.TemporaryDirectory() as scratch:
        c_report, python_report = Path(scratch) / "c.xml", Path(scratch) / "python.xml"
        ctest = ["ctest", "--test-dir", sys.argv[1], "--output-junit", str(c_report)]
        ctest += ["--output-on-failure", "--no-tests=error", "--timeout", "300", "--parallel", "2"]
        ctest += ["--test-output-size-passed", "1000000"]  # the cases are counted from the output
        pytest = [sys.executable, "-m", "pytest", f"--junitxml={python_report}", *sys.argv[2:]]
        totals = run_suite(ctest, c_report) + run_suite(pytest, python_report)
    skipped = f", {totals['skipped']} skipped" if totals["skipped"] else ""
    print(f"{totals['passed']} passed, {totals['failed']} failed{skipped}")
    return 1 if totals["failed"] else 0


if __name__ == "__main__":
    sys.exit(main())
