"""prune leaves an OUTPUT whose size does not follow its age."""

from beam_markdown.output.folder import Output
from beam_markdown.output.pruning import prune
from beam_markdown.stores.location import Location
from tests.support.runs import command, run


def edit_and_run(source, output, count, *flags):
    for number in range(count):
        run(source.fill({"a.md": f"text {number} of {count}"}), output, *flags)


def kept(output):
    return [len(output.names(folder)) for folder in ("runs/", "_state/commits/", "changes/")]


def test_old_runs_go_whole(source, output):
    edit_and_run(source, output, 5)
    assert "Deleted 3 runs" in command("prune", output.url, "--keep=2").out
    assert kept(output) == [2, 2, 2]
    command("prune", output.url, "--keep=0")
    assert kept(output) == [1, 1, 0]  # the last commit is the state
    command("verify", output.url)
    assert [
        summary["run"] for summary in command("status", output.url, "--json").summary["runs"]
    ] == [5]
    assert run(source, output).summary["run"] == 6


def test_a_target_holds_runs_back_but_not_forever(source, output, tmp_path):
    target = f"--target=sqlite:///{tmp_path}/docs.db"
    run(source.fill({"a.md": "first", "b.md": "soon gone"}), output, target)
    source.delete("b.md")
    edit_and_run(source, output, 4)
    assert "still needs" in command("prune", output.url, "--keep=1").err
    assert kept(output) == [4, 4, 4]
    opened = Output(Location(output.url))
    prune(opened, opened.require_latest(), keep=1, longest_hold=1)
    assert kept(output) == [2, 2, 2]
    command("status", output.url, "--check", status=1)
    report = run(source, output, target).summary["target"]
    assert (report["reconciled"], report["deleted"]) == (True, 1)
    command("verify", output.url, target)
