"""Make sure that Ctrl-C is heard."""

import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any


@contextmanager
def repeating_lost_interrupts() -> Iterator[None]:
    """Python prints and drops an interrupt that lands in a finalizer, so we send it again."""
    usual_hook = sys.unraisablehook

    def on_lost_error(lost: Any) -> None:
        if lost.exc_type is KeyboardInterrupt:
            # Not at once, or it would land in this hook and be dropped too.
            threading.Timer(0.1, os.kill, (os.getpid(), signal.SIGINT)).start()
        else:
            usual_hook(lost)

    sys.unraisablehook = on_lost_error
    try:
        yield
    finally:
        sys.unraisablehook = usual_hook
