"""Engines that run outside the process that submits a job, as flags for it.

They listen on every interface and cannot be told not to, so they run only in a network namespace
that has nothing but loopback: python -m tests.support.engines COMMAND...
"""

import os
import re
import signal
import socket
import sys
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from tests.support.services import free_port, serving

PRISM = Path(os.environ.get("CI_TOOLS", "/var/tmp/beam-markdown-tools"), "engines/prism")
_WORKER = "apache_beam.runners.worker.sdk_worker_main"
_IS_WORKER = re.compile(rb"\0(from )?apache_beam.runners.worker.sdk_worker").search


class Engine(NamedTuple):
    flags: list
    parent_of_workers: int | None = None

    def workers(self):
        return workers_below(self.parent_of_workers)


def isolated(*command):
    as_self = ["--user", "--map-current-user", "--keep-caps"] if os.geteuid() else []
    script = 'PATH="$PATH:/usr/sbin" ip link set lo up && exec "$@"'
    return ["unshare", *as_self, "--net", "sh", "-c", script, "sh", *map(str, command)]


def is_isolated():
    return [name for _, name in socket.if_nameindex()] == ["lo"]


def default_runner(home):
    """An environment in which Beam's default runner downloads nothing.

    It finds Prism in its cache where that is safe to start. Elsewhere it cannot make the cache, and
    so falls back to Beam's Python runner.
    """
    home.mkdir()
    if is_isolated() and PRISM.exists():
        from apache_beam.options.pipeline_options import PipelineOptions
        from apache_beam.runners.portability.prism_runner import PrismJobServer

        name = PrismJobServer(PipelineOptions([])).path_to_binary().rpartition("/")[2]
        cached = home / ".apache_beam/cache/prism/bin" / name
        cached.parent.mkdir(parents=True)
        cached.write_text(f'#!/bin/sh\ntouch "{home}/prism-ran"\nexec "{PRISM}" "$@"\n')
    else:
        (home / ".apache_beam").touch()
    models = os.environ.get("HF_HOME", os.path.expanduser("~/.cache/huggingface"))
    return {"HOME": str(home), "HF_HOME": models}


def workers_below(pid):
    """Beam starts each through a shell, which may stay in between."""
    found = []
    with suppress(OSError):  # threads and processes come and go
        if _IS_WORKER(Path(f"/proc/{pid}/cmdline").read_bytes()):
            return [int(pid)]
        for children in Path(f"/proc/{pid}/task").glob("*/children"):
            for child in children.read_text().split():
                found += workers_below(child)
    return found


@contextmanager
def _server(command, port, folder):
    """Ends the workers that it has started, too."""
    with serving([*map(str, command)], port, folder, start_new_session=True) as process:
        try:
            yield process.pid
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def _require_prism():
    assert is_isolated(), "run this under python -m tests.support.engines"
    assert PRISM.exists(), "no Prism: run .ci/install-engines"


@contextmanager
def prism(folder):
    """Beam starts Prism, and the submitting process is its worker."""
    _require_prism()
    yield Engine(["--runner=PrismRunner", f"--prism_location={PRISM}"])


@contextmanager
def prism_server(folder):
    """A Prism that stays up, and a pool that starts a worker process for each job."""
    _require_prism()
    port, pool_port = free_port(), free_port()
    pool = [sys.executable, "-m", "apache_beam.runners.worker.worker_pool_main"]
    with (
        _server([PRISM, f"--job_port={port}", "--serve_http=false"], port, folder),
        _server([*pool, f"--service_port={pool_port}"], pool_port, folder) as pid,
    ):
        workers = ["--environment_type=EXTERNAL", f"--environment_config=localhost:{pool_port}"]
        yield Engine([*_submit_to(port), *workers], pid)


@contextmanager
def job_service(folder, workers=2):
    """A stand-in for a cluster, which shares each stage out among worker processes."""
    assert is_isolated(), "run this under python -m tests.support.engines"
    port = free_port()
    service = [sys.executable, "-P", Path(__file__).with_name("job_service.py"), port, workers]
    with _server(service, port, folder) as pid:
        flags = [
            "--environment_type=beam:env:harness_subprocess_python:v1",
            f"--environment_config={sys.executable} -m {_WORKER}",
        ]
        yield Engine([*_submit_to(port), *flags], pid)


def _submit_to(port):
    return ["--runner=PortableRunner", f"--job_endpoint=localhost:{port}"]


if __name__ == "__main__":
    os.execvp("unshare", isolated(*sys.argv[1:]))
