"""The same results on each of Beam's Python runners, and no hang on an error."""

import os
import random
import signal
import subprocess
from contextlib import contextmanager

import pytest
from filelock import FileLock

from tests.support.edits import edit_at_random
from tests.support.engines import workers_below
from tests.support.processes import INTERRUPTED, eventually, started
from tests.support.runs import COMMAND, assert_true_to, run

WORKERS = ["--direct_num_workers=2", "--direct_running_mode=multi_processing"]
RUNNERS = {
    "bundle based": ["--runner=BundleBasedDirectRunner"],
    "direct": ["--runner=DirectRunner", "--prism_location=/nonexistent"],
    "threads": ["--direct_num_workers=2", "--direct_running_mode=multi_threading"],
    "processes": WORKERS,
}


# Beam's workers listen on every interface, and only the full checks have a network of their own.
_LISTENING = [pytest.param(name, marks=pytest.mark.full) for name in ("threads", "processes")]


@pytest.fixture(params=["bundle based", "direct", *_LISTENING])
def flags(request):
    return RUNNERS[request.param]


def test_the_same_results_and_the_same_errors(flags, source, output, monkeypatch):
    rng = random.Random(5)
    for settings in ([], ["--map=id=id"]):  # the second takes the path of keys from the data
        edit_at_random(rng, source, 30)
        run(source, output, *flags, *settings, "--max-shrink=1")
        assert_true_to(source, output)
    error = run(source, output, *flags, *settings, "--base-url=/other", status=2).err
    assert error.splitlines()[-2].startswith("error: OUTPUT was built from")


@pytest.mark.full
@pytest.mark.parametrize("attempt", range(3))
def test_an_error_in_one_of_several_busy_workers_ends_the_run(source, output, attempt):
    run(source.fill({f"{n}.md": "text" for n in range(4200)}), output)
    ledger = sorted((output.path / "_state/data").glob("*.ledger"))[attempt]
    ledger.write_bytes(ledger.read_bytes().replace(b"md", b"dm"))
    arguments = [*COMMAND, "run", source.url, output.url, "--keep-empty", *WORKERS]
    result = subprocess.run(arguments, capture_output=True, text=True, timeout=90)
    assert result.returncode == 2
    assert result.stderr.startswith("error: the state in")


@pytest.mark.full
@pytest.mark.parametrize("is_busy", [False, True], ids=["while it starts", "at work"])
def test_a_killed_worker_ends_the_run_and_harms_nothing(source, output, is_busy):
    with endless_run(source, output, *WORKERS) as process:
        worker = eventually(lambda: workers_below(process.pid), process)[0]
        eventually(lambda: not is_busy or has_staged(output), process)
        os.kill(worker, signal.SIGKILL)
        assert "a worker process died" in process.communicate(timeout=60)[1]
        assert process.returncode == 2
    run(source, output)
    assert_true_to(source, output)


@pytest.mark.parametrize(
    "workers",
    [[], RUNNERS["threads"], pytest.param(WORKERS, marks=pytest.mark.full)],
    ids=["alone", "threads", "processes"],
)
def test_an_interrupted_run_says_so_and_stops(source, output, workers):
    with endless_run(source, output, *workers) as process:
        eventually(lambda: has_staged(output), process)
        process.send_signal(signal.SIGINT)
        assert process.communicate(timeout=60)[1] == INTERRUPTED
        assert process.returncode == 130


@pytest.mark.full
@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL], ids=lambda ending: ending.name)
def test_busy_workers_end_with_the_command(source, output, ending):
    with endless_run(source, output, *WORKERS) as process:
        eventually(lambda: has_staged(output), process)
        workers = workers_below(process.pid)
        assert workers
        process.send_signal(ending)
        eventually(lambda: not any(map(workers_below, workers)))


@contextmanager
def endless_run(source, output, *flags):
    """A second run. Its commit waits for a lock, so it cannot end before the test acts."""
    run(source.fill({"first.md": "text"}), output)
    source.fill({f"{n}.md": "# Header\ntext\n" * 8 for n in range(8200)})
    with (
        FileLock(output.path / "_state/lock"),
        started(*COMMAND, "run", source.url, output.url, *flags) as process,
    ):
        yield process


def has_staged(output):
    return any((output.path / "_state/data").glob("000002-*"))
