"""The commands of docs/benchmarks.md and the long checks of docs/testing.md, cut short."""

import re
import subprocess
import sys

import pytest

from benchmarks.suites import NEED_SERVERS, SUITES
from tests.support.runs import PROJECT


def output_of(*arguments):
    result = subprocess.run(
        [sys.executable, "-m", *arguments], cwd=PROJECT, capture_output=True, text=True, timeout=400
    )
    assert result.returncode == 0, result.stderr[-3000:]
    return result.stdout


def table_heads(text):
    return set(re.findall(r"(?m)^(\|.*)\n\| --- ", text))


@pytest.mark.full
@pytest.mark.parametrize("suite", SUITES + NEED_SERVERS)
def test_a_suite_prints_tables_of_the_docs(suite):
    printed = table_heads(output_of("benchmarks", suite, "--trial"))
    assert set() < printed <= table_heads((PROJECT / "docs/benchmarks.md").read_text())


@pytest.mark.full
def test_the_long_checks_run():
    assert "0 of 2 differ" in output_of("tests.support.compare_scan", "2", "1")
    assert sum(map(int, re.findall(r"\d+", output_of("tests.support.kills", "2", "7")))) == 2
    assert "0 of 2 histories went wrong" in output_of("tests.support.simulation", "2", "0")
