"""Decide which file owns each key, when keys come from the data and so can collide or move."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from msgspec import Struct


class Claim(Struct, array_like=True):
    """Some of the keys that a file wants now, and of those it held, with their fingerprints."""

    path: str
    is_failed: bool
    wanted: list[str] = []
    held: dict[str, bytes] = {}


class Contest(Struct):
    """A key that concerns more than one file."""

    key: str
    claimants: list[str]
    holder: str | None
    holder_is_failed: bool
    fingerprint: bytes


class Verdict(Struct):
    """A file fails, or leaves `dropped` keys out; keys that move get one change, not two."""

    failure: str = ""
    dropped: set[str] = set()
    released: set[str] = set()
    inherited: dict[str, bytes] = {}


def find_contests(claims: Iterable[Claim]) -> Iterator[Contest]:
    """`claims` must hold every claim on each key that they mention."""
    first: dict[str, str] = {}
    rivals: dict[str, list[str]] = defaultdict(list)
    holders: dict[str, Claim] = {}
    for claim in claims:
        holders.update(dict.fromkeys(claim.held, claim))
        for key in claim.wanted:
            if first.setdefault(key, claim.path) != claim.path:
                rivals[key].append(claim.path)
    for key, path in first.items():
        holder = holders.get(key)
        if key in rivals or (holder and holder.path != path):
            claimants = sorted({path, *rivals.get(key, ())})
            if holder:
                yield Contest(key, claimants, holder.path, holder.is_failed, holder.held[key])
            else:
                yield Contest(key, claimants, None, False, b"")


def decide(contests: Iterable[Contest], last_wins: bool) -> dict[str, Verdict]:
    """The verdict for each file that needs one."""
    ordered = sorted(contests, key=lambda contest: contest.key)
    verdicts: dict[str, Verdict] = defaultdict(Verdict)
    if not last_wins:
        for path, failure in _collisions(ordered).items():
            verdicts[path].failure = failure
    for contest in ordered:
        # A failed file keeps its documents, and so its keys.
        winner = contest.holder if contest.holder_is_failed else contest.claimants[-1]
        assert winner is not None
        for path in contest.claimants:
            if path != winner:
                verdicts[path].dropped.add(contest.key)
        if contest.holder and contest.holder != winner and not verdicts[winner].failure:
            verdicts[contest.holder].released.add(contest.key)
            verdicts[winner].inherited[contest.key] = contest.fingerprint
    return dict(verdicts)


def _collisions(contests: list[Contest]) -> dict[str, str]:
    failures: dict[str, str] = {}
    heirs = defaultdict(list)
    for contest in contests:
        one, *others = contest.claimants
        if not others:
            heirs[contest.holder].append((one, contest.key))
            continue
        for path in contest.claimants:
            failures.setdefault(
                path,
                f"the key {contest.key!r} is also in {others[0] if path == one else one}. Map a "
                "unique value to the key, or keep the last with --on-duplicate-key last.",
            )
    # A file that fails keeps its old keys, so the files that were to take them fail in turn.
    pending = list(failures)
    while pending:
        holder = pending.pop()
        for heir, key in heirs[holder]:
            if heir not in failures:
                failures[heir] = f"the key {key!r} is still held by {holder}. Mend that file first."
                pending.append(heir)
    return failures
