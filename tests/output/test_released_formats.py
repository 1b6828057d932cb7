"""An OUTPUT of each released format version must open, whole, in every later release."""

import shutil

import pytest

from beam_markdown.output.state import FORMAT_VERSION
from tests.support.runs import PROJECT, assert_true_to, command, run

TEA = "# Tea\nWarm the pot.\n\n## Green\nEighty degrees.\n"


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
@pytest.mark.parametrize("format", ["jsonl", "avro"])
def test_a_released_output_goes_on(source, output, version, format):
    """Each was written by two runs on /docs: tea.md and old.md, then tea.md and a failed old.md."""
    shutil.copytree(PROJECT / f"tests/data/output-v{version}-{format}", output.path)
    command("verify", output.url)
    assert "/docs/old.md" in command("status", output.url).out
    result = run(source.fill({"tea.md": TEA}), output, "--base-url=/docs", f"--format={format}")
    assert result.counts("documents") == {"delete": 1}
    assert_true_to(source, output, "--base-url=/docs")
