"""Let a DoFn wait on a disk or a server while Beam prepares its next element."""

from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

from apache_beam.transforms.window import GlobalWindows


class Background:
    """One bundle's unfinished calls. Their results come out in order, in the global window."""

    def __init__(self, at_once: int) -> None:
        self._at_once = at_once
        self._pool = ThreadPoolExecutor(at_once)
        self._pending: deque[Future[Any]] = deque()

    def submit(self, call: Callable[..., Any], *arguments: Any) -> list[Any]:
        """Returns the results that it had to wait for, so that calls cannot pile up."""
        self._pending.append(self._pool.submit(call, *arguments))
        return [self._pending.popleft().result()] if len(self._pending) > self._at_once else []

    def finish(self) -> list[Any]:
        self._pool.shutdown()
        return [GlobalWindows.windowed_value(future.result()) for future in self._pending]
