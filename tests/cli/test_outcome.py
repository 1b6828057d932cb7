"""Whatever fails, the command says truly whether the run committed."""

import pytest

from beam_markdown.cli.followup import Followup
from beam_markdown.indexing.rewrite import ShardRewrite
from beam_markdown.output import publish
from beam_markdown.output.folder import Output
from tests.support.runs import command, run


def fail(*_):
    raise MemoryError


def fail_after(real):
    return lambda *arguments: fail(real(*arguments))


@pytest.mark.parametrize(
    "runner", [[], pytest.param(["--runner=FnApiRunner"], marks=pytest.mark.full)]
)
@pytest.mark.parametrize(
    ("owner", "step", "replacement", "has_committed"),
    [
        (ShardRewrite, "finish", fail, False),
        (Output, "commit", fail, False),
        (Output, "commit", fail_after(Output.commit), True),
        (publish, "sweep", fail, True),
    ],
)
def test_an_unforeseen_fault(
    source, output, monkeypatch, runner, owner, step, replacement, has_committed
):
    monkeypatch.setattr(owner, step, replacement)
    error = run(source.fill({"a.md": "a"}), output, *runner, status=2 - has_committed).err
    assert bool(output.names("_state/commits/")) == has_committed
    assert "MemoryError" in error
    assert ("The run is committed" in error) == has_committed
    assert ("Nothing was changed" in error) != has_committed


def test_a_fault_in_the_delivery(source, output, monkeypatch, tmp_path):
    target = f"--target=sqlite:///{tmp_path}/docs.db"
    assert run(source.fill({"a.md": "a"}), output, target).summary["target"]["written"] == 1
    command("status", output.url, "--check")
    with monkeypatch.context() as patch:
        patch.setattr(Followup, "in_process", fail)
        error = run(source.fill({"a.md": "b"}), output, target, status=1).err
    assert "The run is committed" in error
    assert "is behind" in command("status", output.url, "--check", status=1).out
    assert run(source, output, target, "--only=a.md").summary["target"]["written"] == 1
    command("status", output.url, "--check")
