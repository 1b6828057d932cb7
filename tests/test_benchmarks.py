"""The commands of docs/benchmarks.md and the long checks of docs/testing.md, cut short."""

import re
import subprocess
import sys

import pytest

from tests.support.runs import PROJECT

LONG_CHECKS = re.findall(r"`python -m (\S+) \d+ (\d+)`", (PROJECT / "docs/testing.md").read_text())


def output_of(*arguments):
    result = subprocess.run(
        [sys.executable, "-m", *arguments], cwd=PROJECT, capture_output=True, text=True, timeout=400
    )
    assert result.returncode == 0, result.stderr[-3000:]
    return result.stdout


def table_heads(text):
    return set(re.findall(r"(?m)^(\|.*)\n\| --- ", text))


@pytest.mark.full
def test_the_benchmarks_print_the_tables_of_the_docs():
    printed = output_of("benchmarks", "--trial") + output_of(
        "benchmarks", "stores", "targets", "--trial"
    )
    assert (
        table_heads(printed) == table_heads((PROJECT / "docs/benchmarks.md").read_text()) != set()
    )


@pytest.mark.full
def test_the_long_checks_run():
    scan, kills = (output_of(module, "2", seed) for module, seed in LONG_CHECKS)
    assert "0 of 2 differ" in scan
    assert sum(map(int, re.findall(r"\d+", kills))) == 2
