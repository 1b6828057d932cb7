"""The same results on every runner that can be installed, and no hang on an error."""

import os
import random
import signal
import subprocess
import sys
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest
from filelock import FileLock

from tests.support.edits import edit_at_random
from tests.support.processes import INTERRUPTED, eventually, started
from tests.support.runs import COMMAND, assert_true_to, run
from tests.support.services import free_port, serving

WORKERS = ["--direct_num_workers=2", "--direct_running_mode=multi_processing"]
RUNNERS = {
    "bundle based": ["--runner=BundleBasedDirectRunner"],
    "direct": ["--runner=DirectRunner", "--prism_location=/nonexistent"],
    "threads": ["--direct_num_workers=2", "--direct_running_mode=multi_threading"],
    "processes": WORKERS,
}


@pytest.fixture(
    params=[
        *list(RUNNERS)[:3],
        *(pytest.param(n, marks=pytest.mark.full) for n in ("processes", "portable")),
    ]
)
def flags(request, tmp_path):
    if request.param in RUNNERS:
        yield RUNNERS[request.param]
        return
    port = free_port()
    service = [sys.executable, "-m", "apache_beam.runners.portability.local_job_service_main"]
    with serving([*service, "--port", str(port)], port, tmp_path):
        yield [
            "--runner=PortableRunner",
            f"--job_endpoint=localhost:{port}",
            "--environment_type=beam:env:harness_subprocess_python:v1",
            f"--environment_config={sys.executable} -m apache_beam.runners.worker.sdk_worker_main",
        ]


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
        worker = eventually(lambda: worker_below(process.pid), process)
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
        worker = worker_below(process.pid)
        assert worker
        process.send_signal(ending)
        eventually(lambda: not worker_below(worker))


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


def worker_below(pid):
    """Beam starts each through a shell, which may stay in between."""
    with suppress(OSError):  # threads and processes come and go
        if (
            b"\0apache_beam.runners.worker.sdk_worker_main"
            in Path(f"/proc/{pid}/cmdline").read_bytes()
        ):
            return int(pid)
        for children in Path(f"/proc/{pid}/task").glob("*/children"):
            for found in filter(None, map(worker_below, children.read_text().split())):
                return found
    return None
