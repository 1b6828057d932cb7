"""What a shuffle does, for the steps that run in one process."""

from collections import defaultdict
from collections.abc import Iterable
from typing import TypeVar

_T = TypeVar("_T")


def group_by_key(pairs: Iterable[tuple[int, _T]]) -> dict[int, list[_T]]:
    groups = defaultdict(list)
    for key, value in pairs:
        groups[key].append(value)
    return groups
