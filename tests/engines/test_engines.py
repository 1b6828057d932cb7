"""The whole job on engines, with SOURCE and OUTPUT on S3 and a PostgreSQL target."""

import json
import os
import random
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import pytest

from beam_markdown.indexing import plan
from tests.support.edits import edit_at_random
from tests.support.engines import job_service, prism, prism_server
from tests.support.folders import object_store
from tests.support.indexes import search_index
from tests.support.runs import COMMAND, assert_true_to, changes, run, sections

pytestmark = pytest.mark.engines


@pytest.fixture
def s3():
    with object_store("s3") as store:
        yield store


@pytest.fixture
def index():
    with search_index("postgres") as index:
        yield index
    index.connection.close()  # or the server waits for it when it is stopped


def submit(engine, source, output, *flags):
    scratch = f"--temp_location={output.url}-temp"
    arguments = ["run", source.url, output.url, "--json", scratch, *source.flags, *engine.flags]
    return subprocess.run(
        [*COMMAND, *arguments, *flags], capture_output=True, text=True, timeout=240
    )


def summary_of(result):
    assert result.returncode == 0, result.stderr[-3000:]
    return json.loads(result.stdout)


def by_key(found):
    return sorted(found, key=lambda change: change["id"])


@pytest.mark.parametrize("start", [prism, job_service])
def test_first_edited_and_unchanged_runs_match_the_local_runner(start, s3, index, output, tmp_path):
    make_folder, _ = s3
    source, remote, rng = make_folder(), make_folder(), random.Random(3)
    settings = ["--format=avro", "--max-shrink=1"]
    with start(tmp_path) as engine:
        for number, edits in enumerate((40, 20, 0), 1):
            edit_at_random(rng, source, edits)
            expected = run(source, output, *settings).summary
            found = summary_of(submit(engine, source, remote, *settings, *index.flags))
            assert [found[key] for key in ("run", "files", "documents")] == [
                expected[key] for key in ("run", "files", "documents")
            ]
            assert by_key(changes(remote, number)) == by_key(changes(output, number))
            assert bool(changes(remote, number)) == bool(edits)
            assert sections(remote) == sections(output) == index.documents()
        refused = submit(engine, source, remote, "--format=avro", "--base-url=/other", *index.flags)
    assert refused.returncode == 2
    assert "error: OUTPUT was built from" in refused.stderr
    assert_true_to(source, remote)


@pytest.mark.parametrize(
    ("start", "workers", "moment"),
    [
        (job_service, 2, "staging"),
        (job_service, 2, "publishing"),
        (job_service, 2, "delivering"),
        (prism_server, 1, "staging"),
    ],
)
def test_a_rerun_makes_up_for_a_killed_worker(start, workers, moment, s3, index, tmp_path):
    make_folder, proxy = s3
    source, output = make_folder(), make_folder()
    source.fill({f"{n}.md": f"# A\nold {n}\n# B\ngone\n" for n in range(12)})
    with mock.patch.object(plan, "FILES_PER_SHARD", 4):  # so that every worker has shards
        run(source, output, *index.flags)
    source.fill({f"{n}.md": f"# A\nrewritten {n}\n" for n in range(12)})
    flags = ["--max-shrink=1", *index.flags]

    # The step is held at its write until the worker is dead.
    stalled, released = index.wire.stalled, index.wire.released
    folder = {"staging": "/_state/data/", "publishing": "/sections/"}.get(moment)
    index.wire.stall_at = None if folder else b"rewritten"

    def stall(request):
        if folder and request.method == "PUT" and folder in request.path:
            stalled.set()
            released.wait(120)
        return False

    proxy.interfere = stall
    with start(tmp_path) as engine, ThreadPoolExecutor(1) as pool:
        submitted = pool.submit(submit, engine, source, output, *flags)
        submitted.add_done_callback(lambda _: stalled.set())
        stalled.wait()
        running = engine.workers()
        assert len(running) == workers, submitted.result().stderr
        os.kill(running[0], signal.SIGKILL)
        released.set()
        result = submitted.result()
        assert result.returncode == (2 if moment == "staging" else 1), result.stderr
        assert "Traceback" not in result.stderr and "goroutine" not in result.stderr
        assert "a worker process died" in result.stderr
        summary_of(submit(engine, source, output, *flags))
    assert_true_to(source, output)
    assert index.documents() == sections(output)
