"""Look after the worker processes of Beam's local runner."""

import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from beam_markdown.cli.terminal import say

WORKER_DIED = "a worker process died, perhaps for lack of memory"
_STDERR = 2
_GRACE_SECONDS = 10


@contextmanager
def quiet_workers() -> Iterator[None]:
    """They inherit our stderr, and fill it with chatter. Their errors reach us through Beam."""
    original = os.dup(_STDERR)
    with open(os.devnull, "wb") as nowhere:
        os.dup2(nowhere.fileno(), _STDERR)
    try:
        yield
    finally:
        os.dup2(original, _STDERR)
        os.close(original)


@contextmanager
def watched_workers(has_committed: Callable[[], bool]) -> Iterator[None]:
    """Beam waits forever for a worker that died while idle. A run is safe to kill, so we leave."""
    ended, stderr, usual_hook = threading.Event(), os.dup(_STDERR), threading.excepthook

    def on_thread_error(error: Any) -> None:
        usual_hook(error)
        if "Worker subprocess exited" in str(error.exc_value):
            threading.Thread(target=give_up, daemon=True).start()

    def give_up() -> None:
        if not ended.wait(_GRACE_SECONDS):
            os.dup2(stderr, _STDERR)
            say(f"error: {WORKER_DIED}. It is safe to run the command again.")
            os._exit(1 if has_committed() else 2)

    threading.excepthook = on_thread_error
    try:
        yield
    finally:
        ended.set()
        threading.excepthook = usual_hook
        os.close(stderr)
