"""Look after the worker threads or processes of Beam's local runner."""

import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from queue import SimpleQueue
from typing import Any

WORKER_DIED = "a worker process died, perhaps for lack of memory"
_STDOUT, _STDERR = 1, 2
_GRACE_SECONDS = 10  # for Beam to report a better cause


def run_with_workers(run_pipeline: Callable[[], object], debug: bool) -> None:
    """Run it in a thread that we can leave behind, since a run is safe to kill.

    Beam may wait forever for its workers, once it is interrupted or one of them has died. They
    end when this process does; one that is still connecting gives up within two minutes.
    """
    outcome: SimpleQueue[BaseException | None] = SimpleQueue()
    usual_hook = threading.excepthook

    def run() -> None:
        try:
            run_pipeline()
        except BaseException as error:
            outcome.put(error)
        else:
            outcome.put(None)

    def on_thread_error(error: Any) -> None:
        if debug:
            usual_hook(error)
        if "Worker subprocess exited" in str(error.exc_value):
            threading.Timer(_GRACE_SECONDS, outcome.put, [RuntimeError(WORKER_DIED)]).start()

    threading.excepthook = on_thread_error
    # Workers inherit both. They fill one with chatter, and would keep a pipe on the other open.
    with _muted(_STDOUT), nullcontext() if debug else _muted(_STDERR):
        threading.Thread(target=run, daemon=True).start()  # the threads it starts are daemons too
        if error := outcome.get():
            raise error
    threading.excepthook = usual_hook  # not on failure, as Beam's threads go on raising after it


@contextmanager
def _muted(descriptor: int) -> Iterator[None]:
    original = os.dup(descriptor)
    with open(os.devnull, "wb") as nowhere:
        os.dup2(nowhere.fileno(), descriptor)
    try:
        yield
    finally:
        os.dup2(original, descriptor)
        os.close(original)
