"""The same results on every runner that can be installed, and no hang on an error."""

import random
import subprocess
import sys

import pytest

from tests.support.edits import edit_at_random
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
    error = run(source, output, *flags, "--base-url=/other", status=2).err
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
    assert result.stderr.splitlines()[-2].startswith("error: the state in")
