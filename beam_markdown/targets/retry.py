"""Try again, with growing waits, when a target is busy or briefly away."""

import random
import time
from collections.abc import Callable, Iterator
from typing import TypeVar

from beam_markdown.targets.target import TransientTargetError

_T = TypeVar("_T")

BACKOFF_SECONDS = (0.5, 1, 2, 4, 8)


def attempts() -> Iterator[bool]:
    """Waits between tries, and says whether each is the last."""
    for seconds in BACKOFF_SECONDS:
        yield False
        time.sleep(seconds * random.uniform(0.5, 1))
    yield True


def with_retries(call: Callable[..., _T], *arguments: object) -> _T:
    for is_last in attempts():
        try:
            return call(*arguments)
        except TransientTargetError:
            if is_last:
                raise
    raise AssertionError
