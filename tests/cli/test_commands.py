import json
import os
import pty
import subprocess
import sys

import apache_beam as beam
import pytest

from tests.support.processes import INTERRUPTED, started
from tests.support.runs import COMMAND, PROJECT, command, run, sections, split


def test_the_summary_reads_as_prose_and_is_stored(source, output):
    source.fill({"a.md": "---\na: b: c\n---\n# A\none\n"})
    result = command("run", source.url, output.url)
    assert "1 new, 0 changed" in result.out
    assert "2 added" in result.out
    assert f"{output.url}/sections/*.jsonl" in result.out
    assert f"{output.url}/changes/000001/*.jsonl" in result.out
    assert "a.md: front matter is kept as text" in result.err
    assert run(source, output).summary == json.loads(output.read("runs/000002.json"))
    assert "changes/" not in command("run", source.url, output.url).out


def test_with_no_command_it_shows_help_or_its_version():
    assert "bring OUTPUT up to date" in command(status=2).err
    assert f"Apache Beam {beam.__version__}" in command("--version").out


@pytest.mark.parametrize("name", ["a.md", "*.md", "**/*"])
def test_a_file_or_a_pattern_as_source_is_explained(source, output, name):
    source.write("a.md", "text")
    assert "Name a folder" in command("run", source.path / name, output.url, status=2).err


def test_verify_checks_the_changes_and_summaries_of_past_runs(source, output):
    run(source.fill({"a.md": "text"}), output)
    run(source, output)
    output.write(
        "runs/000001.json", output.read("runs/000001.json").replace(b'"add": 1', b'"add": 2')
    )
    output.fill({"changes/000002/extra.jsonl": ""}).delete("changes/000001/shard-000000.jsonl")
    assert command("verify", output.url, "--json", status=1).summary["problems"] == [
        "runs/000001.json has been altered",
        "changes/000001/shard-000000.jsonl is missing",
        "changes/000002/extra.jsonl is not part of run 2",
    ]


def test_a_dry_run_lists_the_deletes_and_writes_nothing(source, output):
    source.fill({"a.md": "one", "b.md": "two"})
    assert run(source, output, "--dry-run").counts("documents") == {"add": 2}
    assert not output.path.exists()
    run(source, output)
    before = output.snapshot()
    (key,) = (key for key, document in sections(output).items() if document["content"] == "two")
    source.delete("b.md")
    result = command("run", source.url, output.url, "--dry-run")
    assert f"would delete {key} of {source.url}/b.md" in result.out
    assert output.snapshot() == before


def test_status(source, output):
    assert "holds no run" in command("status", output.url, status=2).err
    assert "holds no run" in command("status", source.fill({"a.md": ""}).url, status=2).err
    run(source.fill({"a.md": "one", "b.md": b"\xff"}), output, "--header-depth=h2", status=1)
    text = command("status", output.url).out
    assert all(
        part in text for part in ("header_depth=h2", "1 document of 2 files", "b.md: line 1")
    )
    assert len(command("status", output.url, "--json").summary["runs"]) == 1


@pytest.mark.parametrize(
    ("flag", "message"),
    [
        ("--dryrun", "knows the argument --dryrun (did you mean --dry-run?)"),
        ("--header_depth=h2", "(did you mean --header-depth?)"),
        ("--dry", "knows the argument --dry"),
        ("--pasword=hunter2", "knows the argument --pasword."),
        ("--dry_run=True", "would really write"),
        ("--runner=DaskRunner", "Dask"),
        ("--runner=Nonesuch", "Nonesuch"),
        ("--encoding=zlib", "unknown encoding"),
        ("--max-shrink=30", "from 0 to 1"),
        ("--target-index=docs", "need --target"),
        ("--map=title", "FIELD=SOURCE"),
    ],
)
def test_a_bad_option_changes_nothing(source, output, flag, message):
    result = run(source.fill({"a.md": "text"}), output, flag, status=2)
    assert message in result.err
    assert not output.path.exists()


def test_split_goes_on_past_a_bad_file(source):
    source.fill({"a.md": b"\xff", "b.txt": "named", "sub/c.md": "found"})
    found = split(source.path / "a.md", source.path / "b.txt", source.path / "sub", status=1)
    assert [document["content"] for document in found] == ["named", "found"]
    assert "does not exist" in command("split", source.path / "none.md", status=2).err


def test_a_missing_extra_is_named(output, monkeypatch):
    monkeypatch.delitem(sys.modules, "beam_markdown.stores.s3", raising=False)
    monkeypatch.setitem(sys.modules, "boto3", None)
    assert "needs the extra 's3'" in command("run", "s3://b/docs", output.url, status=2).err


def test_no_command_imports_beam_without_its_flags(source, output):
    run(source.fill({"a.md": "text"}), output)
    script = f"""
import sys, beam_markdown
from beam_markdown.cli.main import main
assert beam_markdown.split_sections("a")
assert not any(main([name, {output.url!r}]) for name in ("status", "verify"))
assert not main(["run", {source.url!r}, {output.url!r}, "--target=sqlite:///{output.url}.db"])
assert not main(["prune", {output.url!r}, "--keep=1"])
import beam_markdown.cli.watch
sys.exit(main(["split", {source.url!r}]) or "apache_beam" in sys.modules)
"""
    assert subprocess.run([sys.executable, "-c", script], cwd=PROJECT).returncode == 0


def test_a_reader_that_stops_early_gets_no_traceback(source):
    source.write("a.md", "# h\nt\n" * 5000)
    process = subprocess.Popen(
        [*COMMAND, "split", source.url], stdout=subprocess.PIPE, stderr=subprocess.PIPE
    )
    process.stdout.readline()
    process.stdout.close()
    assert process.stderr.read() == b""


def test_an_interrupt_that_lands_in_a_finalizer_is_not_lost():
    script = """
import signal, sys, time, weakref
from beam_markdown.cli import main
from beam_markdown.cli import status

def slow_command(arguments):
    weakref.finalize(set(), signal.raise_signal, signal.SIGINT)
    time.sleep(30)

status.main = slow_command
sys.exit(main.main(["status", "out"]))
"""
    with started(sys.executable, "-c", script) as process:
        assert process.communicate()[1] == INTERRUPTED
        assert process.returncode == 130


def test_progress_shows_on_a_terminal_only(source, output):
    arguments = [*COMMAND, "run", source.fill({"a.md": "text"}).url, output.url]
    assert subprocess.run(arguments, capture_output=True, check=True).stderr == b""
    ours, theirs = pty.openpty()
    arguments.append("--runner=FnApiRunner")  # it takes long enough to be shown
    subprocess.run(arguments, stderr=theirs, stdout=subprocess.DEVNULL, check=True)
    shown = os.read(ours, 10_000)
    assert b"Working" in shown
    assert shown.endswith(b"\r\x1b[K")


@pytest.mark.full
def test_worker_processes_report_progress_and_nothing_else(source, output):
    source.fill({f"{n}.md": "# Header\ntext\n" * 20 for n in range(8200)})
    workers = ["--direct_num_workers=2", "--direct_running_mode=multi_processing"]
    ours, theirs = pty.openpty()
    arguments = [*COMMAND, "run", source.url, output.url, *workers]
    subprocess.run(arguments, stderr=theirs, stdout=subprocess.DEVNULL, check=True)
    shown = os.read(ours, 10_000)
    assert b" of 8,200 files" in shown
    assert b"\n" not in shown


def test_files_that_give_no_documents_are_counted(source, output):
    result = command("run", source.fill({"a.md": "text", "b.md": "\n"}).url, output.url)
    assert "0 failed; 1 gave no documents" in result.out
    assert "gave no" not in command("run", source.url, output.url).out


def test_a_page_that_is_only_front_matter_is_counted_or_found(source, output):
    source.fill({"a.md": "text", "b.md": "---\ntitle: Oolong\n---\n"})
    assert run(source, output).summary["files"]["empty"] == 1
    assert run(source, output, "--search-text").summary["files"]["empty"] == 0
    assert any("Oolong" in document["search_text"] for document in sections(output).values())
