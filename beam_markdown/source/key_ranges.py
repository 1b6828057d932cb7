"""Cut a range of an object store's keys into smaller ones, without listing it.

Any ascending cuts cover the range exactly once. The guesses here only decide how evenly.
"""

from collections.abc import Callable, Iterator
from heapq import heappop, heappush
from os.path import commonprefix

LAST_CHARACTER = "\U0010ffff"
_ENOUGH_CUTS = 64
_CUTS_PER_STRIDE = 32

# The first key after the given one, or None at the end of the listing.
Probe = Callable[[str], str | None]


def find_cuts(first: str, last: str, until: str | None, probe: Probe) -> list[str]:
    """Keys between `last` and `until` at which to cut. Each costs about one request.

    `first` and `last` are the ends of a stretch that was just listed. They show how long a prefix
    is that holds about as much, and so how finely the rest is worth cutting.
    """
    finest = _shared(first, last) + 1
    cuts: list[str] = []
    # The piece with the shortest prefix probably holds the most keys, so it is cut next.
    pieces: list[tuple[int, str, str | None]] = [(0, last, until)]
    while pieces and pieces[0][0] < finest and len(cuts) < _ENOUGH_CUTS:
        _, start, end = heappop(pieces)
        found = list(_branches(start, finest, end, probe))
        for at, (cut, key, length) in enumerate(found, 1):
            cuts.append(cut)
            heappush(pieces, (length, key, found[at][0] if at < len(found) else end))
    return sorted(cuts)


def _branches(
    start: str, length: int, until: str | None, probe: Probe
) -> Iterator[tuple[str, str, int]]:
    """Jump from branch to branch of the tree of keys, climbing from `start` to the root.

    Gives a cut before each branch, the branch's first key, and the length of its prefix.
    """
    key, siblings = start, 0
    while True:
        # Names in Chinese have thousands of siblings, so the jumps grow.
        cut = max(key, _past(key[:length], 2 ** (siblings // _CUTS_PER_STRIDE)))
        if until is not None and cut >= until:
            return
        found = probe(cut)
        if found is None or found <= cut or (until is not None and found > until):
            return
        parting = min(_shared(start, found) + 1, length)
        key, length, siblings = found, parting, siblings + 1 if parting == length else 0
        yield cut, key, length


def _shared(one: str, other: str) -> int:
    return len(commonprefix([one, other]))  # noqa: RUF071 (keys are not paths)


def _past(prefix: str, stride: int) -> str:
    """A key after all those that start with `prefix`."""
    code = min(ord(prefix[-1]) + stride, ord(LAST_CHARACTER))
    return prefix[:-1] + chr(0xE000 if 0xD800 <= code < 0xE000 else code)  # no surrogates
