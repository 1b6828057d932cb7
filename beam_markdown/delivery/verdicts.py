"""Judge each key by its facts, and turn the verdicts into orders for each shard."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from typing import get_args

import msgspec
from msgspec import Struct

from beam_markdown.delivery.destination import Delivery
from beam_markdown.delivery.fingerprints import ColumnDigests
from beam_markdown.delivery.ownership import Owner
from beam_markdown.delivery.survey import Changed, Held, Problem, Wanted, unpack_facts
from beam_markdown.errors import RunError
from beam_markdown.indexing.shrinkage import check_shrinkage
from beam_markdown.output.state import shard_of
from beam_markdown.targets.target import Operation

EXAMPLES = 5


class Verdict(Struct, array_like=True, gc=False):
    """`kind` is missing, stale, differing or taken; or changed or unchecked, if not compared."""

    key: str
    path: str
    kind: str
    operation: Operation | None
    is_recorded: bool = False  # a run deleted it, under that run's own shrink guard


class Tally(Struct):
    """`counts` has the kinds of verdict, "matching", and each reason to spare a document."""

    counts: dict[str, int] = {}
    examples: dict[str, list[str]] = {}
    problem: str = ""

    def add(self, other: "Tally") -> None:
        for name, count in other.counts.items():
            self.counts[name] = self.counts.get(name, 0) + count
        for name, paths in other.examples.items():
            self.examples[name] = sorted({*self.examples.get(name, ()), *paths})[:EXAMPLES]
        self.problem = self.problem or other.problem

    @property
    def spared(self) -> dict[str, int]:
        return {owner: self[owner] for owner in get_args(Owner) if self[owner]}

    def __getitem__(self, name: str) -> int:
        return self.counts.get(name, 0)


class Findings(Struct):
    """About one shard's files. `held_files` are those of ours that the index has documents of."""

    verdicts: list[Verdict] = []
    held_files: set[str] = set()
    tally: Tally = msgspec.field(default_factory=Tally)


class Orders(Struct):
    """`removals` are the deletes of files that have no documents left."""

    shard: int
    writes: list[Verdict] = []
    deletes: list[Verdict] = []
    removals: list[Verdict] = []


_decode_findings = msgspec.msgpack.Decoder(Findings).decode
decode_orders = msgspec.msgpack.Decoder(Orders).decode


def judge_bucket(packed: Iterable[bytes], delivery: Delivery) -> Iterator[tuple[int, bytes]]:
    """The findings for each shard, packed."""
    count = delivery.commit.shard_count
    shards: dict[int, Findings] = defaultdict(Findings)
    wanted: dict[str, Wanted] = {}
    held: dict[str, Held] = {}
    changes: dict[str, Changed] = {}
    for fact in (fact for data in packed for fact in unpack_facts(data)):
        if isinstance(fact, Wanted):
            wanted[fact.key] = fact
        elif isinstance(fact, Held):
            held[fact.key] = fact
            if fact.owner == "ours":
                shards[shard_of(fact.path, count)].held_files.add(fact.path)
        elif isinstance(fact, Problem):
            shards[0].tally.problem = fact.cause
        else:
            changes[fact.key] = _joined(changes.get(fact.key, fact), fact)
    verdicts: Iterable[Verdict] = ()
    if delivery.loads_everything:
        shards.update((shard, Findings()) for shard in range(count))
    elif delivery.reconciles:
        has_unchecked = bool(ColumnDigests(delivery).unchecked)
        verdicts = _compare(wanted, held, changes, has_unchecked, shards[0].tally)
    else:
        verdicts = (_replay(change, wanted.get(key)) for key, change in changes.items())
    for verdict in verdicts:
        shards[shard_of(verdict.path, count)].verdicts.append(verdict)
    for shard, findings in shards.items():
        yield shard, msgspec.msgpack.encode(findings)


def _joined(one: Changed, other: Changed) -> Changed:
    """The later change, which stays a move only if the earlier was one too."""
    earlier, later = (one, other) if one.run <= other.run else (other, one)
    if later.action == "move" and earlier.action != "move":
        later.action = "update"
    return later


def _replay(change: Changed, now: Wanted | None) -> Verdict:
    if change.action == "delete" and not now:
        return Verdict(change.key, change.path, "stale", "delete", is_recorded=True)
    operation: Operation = "merge" if change.action == "move" else "replace"
    return Verdict(change.key, (now or change).path, "changed", operation)


def _compare(
    wanted: dict[str, Wanted],
    held: dict[str, Held],
    changes: dict[str, Changed],
    has_unchecked: bool,
    tally: Tally,
) -> Iterator[Verdict]:
    counts: Counter[str] = Counter()
    for key, ours in wanted.items():
        theirs = held.pop(key, None)
        if not theirs:
            yield Verdict(key, ours.path, "missing", "replace")
        elif (theirs.text, theirs.rest) == (ours.text, ours.rest):
            counts["matching"] += 1
            if has_unchecked:
                is_edited = key in changes and changes[key].action != "move"
                yield Verdict(key, ours.path, "unchecked", "replace" if is_edited else "merge")
        elif theirs.owner in ("foreign", "unread") and theirs.path != ours.path:
            yield Verdict(key, ours.path, "taken", None)
        else:
            # A merge keeps the document's vector, whoever made it.
            yield Verdict(
                key, ours.path, "differing", "merge" if theirs.text == ours.text else "replace"
            )
    for key, theirs in held.items():
        change = changes.get(key)
        is_recorded = bool(change and change.action == "delete")
        if theirs.owner == "ours":
            yield Verdict(key, theirs.path, "stale", "delete", is_recorded)
        elif change and is_recorded and theirs.path in ("", change.path):
            yield Verdict(key, change.path, "stale", "delete", is_recorded)
        else:
            counts[theirs.owner] += 1
            examples = tally.examples.setdefault(theirs.owner, [])
            if len(examples) < EXAMPLES and (theirs.path or key) not in examples:
                examples.append(theirs.path or key)
    tally.add(Tally(counts))


def give_orders(shard: int, packed: Iterable[bytes], delivery: Delivery) -> tuple[Orders, Tally]:
    orders, tally = Orders(shard), Tally()
    held_files: set[str] = set()
    for findings in map(_decode_findings, packed):
        held_files |= findings.held_files
        tally.add(findings.tally)
        tally.add(Tally(Counter(verdict.kind for verdict in findings.verdicts)))
        for verdict in findings.verdicts:
            (orders.deletes if verdict.operation == "delete" else orders.writes).append(verdict)
    if orders.deletes:
        try:
            living = {
                f.path for reader in delivery.readers(shard) for f in reader.files if f.chunks
            }
        except RunError as error:
            return orders, Tally(problem=str(error))
        orders.removals = [verdict for verdict in orders.deletes if verdict.path not in living]
        orders.deletes = [verdict for verdict in orders.deletes if verdict.path in living]
    is_repair = delivery.destination.is_repair
    guarded = [v for v in (*orders.removals, *orders.deletes) if is_repair or not v.is_recorded]
    lost_files = {v.path for v in orders.removals if is_repair or not v.is_recorded}
    counts = {"guarded": len(guarded), "lost_files": len(lost_files), "held_files": len(held_files)}
    tally.add(Tally(counts))
    return orders, tally


def sum_up(delivery: Delivery, tallies: Iterable[Tally]) -> Tally:
    """With a `problem`, no order is carried out."""
    total = Tally(problem=delivery.problem)
    for tally in tallies:
        total.add(tally)
    if delivery.lease and not total.problem:
        total.problem = shrink_refusal(total, delivery)
    return total


def shrink_refusal(total: Tally, delivery: Delivery) -> str:
    max_shrink, earlier = delivery.destination.max_shrink, delivery.mark.earlier_source
    if earlier and max_shrink < 1 and total["lost_files"] > total["held_files"] / 2:
        return (
            f"it holds files that another OUTPUT read from {earlier}, under the same base URL. "
            "Give each its own --base-url, or add --max-shrink 1 to delete those files' documents."
        )
    held = total["matching"] + total["differing"] + total["stale"]
    return check_shrinkage(
        files=(total["lost_files"], max(total["held_files"], total["lost_files"])),
        documents=(total["guarded"] - total["missing"], held),
        max_shrink=max_shrink,
    )
