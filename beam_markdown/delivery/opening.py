"""Begin a delivery: check the index, take the lease, and decide how much must be compared."""

import time
import uuid
from contextlib import closing

import msgspec
from msgspec.structs import replace

from beam_markdown.delivery import indexes
from beam_markdown.delivery.backlog import Backlog, read_backlog
from beam_markdown.delivery.destination import Delivery, Destination
from beam_markdown.delivery.marks import (
    LATE_WRITE_SECONDS,
    Mark,
    Marks,
    last_write,
    new_lease,
    own_marks,
)
from beam_markdown.delivery.ownership import Claim
from beam_markdown.delivery.survey import Task, plan_survey
from beam_markdown.documents.diff import digest
from beam_markdown.embedding.model import embedder_field
from beam_markdown.errors import UnfinishedRunError
from beam_markdown.output.cursors import Cursor, read_cursors, write_cursor
from beam_markdown.output.folder import Output, storage_faults
from beam_markdown.output.parts import failed_files
from beam_markdown.output.state import Commit
from beam_markdown.targets.retry import with_retries
from beam_markdown.targets.target import OvertakenError, Target, TargetError

_KEYS_PER_BUCKET = 100_000
_MOST_BUCKETS = 1024


def open_delivery(destination: Destination, *, writes: bool = True) -> tuple[Delivery, list[Task]]:
    """Unless it `writes`, it only plans a comparison, and leaves the index and OUTPUT alone."""
    with (
        storage_faults(destination.output, UnfinishedRunError),
        closing(destination.connect()) as target,
    ):
        while True:
            output = Output(destination.output)
            opening = _Opening(destination, target, output, output.latest_published())
            delivery = opening.delivery
            try:
                tasks = opening.open() if writes else opening.inspect()
            except TargetError as error:
                delivery.problem = destination.describe(error)
                return delivery, []
            # Had a newer run delivered before we took the lease, we would undo its work.
            if not delivery.lease or output.latest_run() == delivery.commit.run:
                return delivery, tasks


def shape_of(delivery: Delivery) -> str:
    sides = delivery.commit.schema, sorted(delivery.shaper.columns.items())
    return digest(repr(sides).encode()).hex()  # its JSON would change once it has been pickled


def failed_digest(output: Output, commit: Commit) -> str:
    return digest(msgspec.json.encode(sorted(f.path for f in failed_files(output, commit)))).hex()


class _Opening:
    def __init__(
        self, destination: Destination, target: Target, output: Output, commit: Commit
    ) -> None:
        self._destination, self._target, self._output = destination, target, output
        self._commit = commit
        self._marks = Marks(target, output)
        self._known: list[Cursor] = []
        self._own: dict[int, Mark] = {}
        self._others: dict[int, Mark] = {}
        self.delivery = Delivery(
            destination=destination,
            commit=commit,
            name=target.name,
            mark=Mark(
                writer=uuid.uuid4().hex[:12],
                source=commit.summary.source,
                claims=[Claim.of(commit.summary)],
            ),
            cursor=Cursor(target=target.name, acknowledged=commit.run, sent=commit.run),
            connections=min(destination.connections or target.connections, commit.shard_count),
        )

    def inspect(self) -> list[Task]:
        self.delivery.is_empty = not indexes.describe(self.delivery, self._target)
        self._recall()
        self._choose_model()
        return self._plan(self._backlog(), reconciles=True)

    def open(self) -> list[Task]:
        delivery, target = self.delivery, self._target
        if not indexes.describe(delivery, target):
            indexes.create(delivery, target, self._output)
        self._recall()
        self._choose_model()
        indexes.check(delivery, target)
        backlog = self._backlog()
        is_in_step = backlog.is_whole and self._is_as_recorded()
        if is_in_step and not backlog.files and not delivery.cursor.retry:
            return []
        is_in_step &= self._take_lease()
        if not is_in_step:
            self._outwait_lag()
            whole = with_retries(target.state, None, "")
            delivery.is_empty = bool(whole and not whole.documents)
            delivery.state = delivery.read_state(target)
        elif delivery.state:
            documents = delivery.state.documents + backlog.growth
            delivery.state = delivery.state._replace(documents=documents)
        return self._plan(backlog, reconciles=not is_in_step)

    def _recall(self) -> None:
        """Find our cursor, by the index's name or by its mark, and our earlier marks."""
        delivery, marks = self.delivery, self._marks.read()
        # Format 1 named a cursor by the URL alone, and gave it no lease.
        spelling = repr(self._destination.target)
        self._known = [
            cursor
            for cursor in read_cursors(self._output).values()
            if cursor.target == delivery.name
            or cursor.lease in marks
            or (cursor.target == spelling and not cursor.lease)
        ]
        if self._known:
            newest = max(self._known, key=lambda cursor: cursor.lease)
            delivery.cursor = replace(newest, target=delivery.name)
        mark = delivery.mark
        mark.writer = delivery.cursor.writer or mark.writer
        self._own = own_marks(marks, mark)
        self._others = {lease: other for lease, other in marks.items() if lease not in self._own}
        delivery.other_claims = [c for other in self._others.values() for c in other.claims]
        cursor = delivery.cursor
        if cursor.lease and not cursor.is_loaded and cursor.lease not in marks:
            self._expect_late_writes()  # its mark has gone with the index, but not its requests
        self._inherit(self._own)

    def _inherit(self, earlier: dict[int, Mark]) -> None:
        mark = self.delivery.mark
        for old in earlier.values():
            mark.claims = list(dict.fromkeys([*mark.claims, *old.claims]))
            mark.filled = sorted({*mark.filled, *old.filled})
            is_stranger = old.writer != mark.writer and old.source != mark.source
            mark.earlier_source = old.source if is_stranger else old.earlier_source
            mark.late_writes_until = max(mark.late_writes_until, old.late_writes_until)
            if old.is_open:
                self._expect_late_writes()
        mark.last_write = last_write(earlier)

    def _expect_late_writes(self) -> None:
        if not self._target.fences_writes:
            self.delivery.mark.late_writes_until = time.time() + LATE_WRITE_SECONDS

    def _choose_model(self) -> None:
        destination, mark, cursor = self._destination, self.delivery.mark, self.delivery.cursor
        before = list(self._own.values())
        if not before and not cursor.lease and cursor.model:  # a cursor of format 1
            field = embedder_field(cursor.model)
            before = [replace(mark, model=cursor.model, vector_field=field)]
            before[0].has_other_vectors = not cursor.is_loaded
        if destination.vector:
            mark.model, mark.vector_field = destination.model, destination.vector.field
        elif before and before[-1].model:
            mark.model, mark.vector_field = before[-1].model, before[-1].vector_field
            if not destination.is_repair:
                raise TargetError(
                    f"it holds vectors of {mark.model}, which a run with no model would wipe. "
                    "Add --embed, or update it through the pipeline that embeds"
                )
        if mark.model:
            mark.has_other_vectors = not before or any(
                old.has_other_vectors
                or (old.model, old.vector_field) != (mark.model, mark.vector_field)
                for old in before
            )
            for other in self._others.values():
                if other.vector_field == mark.vector_field and other.model != mark.model:
                    raise TargetError(
                        f"the files of {other.claims[0].base_url} have vectors of {other.model} "
                        f"there, which cannot be compared with those of {mark.model}. "
                        "Use that model, or another index"
                    )
        mark.roles = self.delivery.shaper.roles

    def _backlog(self) -> Backlog:
        """In an index with no paths, only our own changes can tell which keys were ours."""
        wants_all = not self._known and "path" not in self.delivery.mark.roles
        return read_backlog(
            self._output, self._commit, 0 if wants_all else self.delivery.cursor.sent
        )

    def _is_as_recorded(self) -> bool:
        delivery, cursor, mark = self.delivery, self.delivery.cursor, self.delivery.mark
        if self._destination.is_repair or not cursor.is_loaded or [cursor.lease] != list(self._own):
            return False
        last = self._own[cursor.lease]
        if last.is_open or last.late_writes_until or last.claims != mark.claims:
            return False
        if mark.has_other_vectors or cursor.shape != shape_of(delivery):
            return False
        if cursor.failed_files and cursor.failed_files != failed_digest(self._output, self._commit):
            return False
        # Where a count is all there is to go by, another writer's documents can make up for ours.
        if self._target.lag_seconds and cursor.others_last_write != last_write(self._others):
            return False
        delivery.state = delivery.read_state(self._target)
        return delivery.state == (cursor.documents, cursor.revision)

    def _take_lease(self) -> bool:
        """Says whether nobody else has taken it since the marks were read."""
        delivery, mark = self.delivery, self.delivery.mark
        lease = new_lease([delivery.cursor.lease, *self._own])
        mark.time = time.time()
        delivery.has_index_marks = self._marks.update(dict.fromkeys(self._own) | {lease: mark})
        rivals = own_marks(self._marks.read(), mark)
        if max(rivals, default=None) != lease:
            self._marks.update({lease: None})
            raise OvertakenError
        del rivals[lease]
        if rivals:
            self._inherit(rivals)
            mark.has_other_vectors |= any(old.model != mark.model for old in rivals.values())
            self._marks.update(dict.fromkeys(rivals) | {lease: mark})
        delivery.lease = lease
        delivery.cursor = replace(
            delivery.cursor, writer=mark.writer, lease=lease, is_loaded=False, model=mark.model
        )
        delivery.cursor.others_last_write = last_write(self._others)
        write_cursor(self._output, delivery.cursor, (old.target for old in self._known))
        return not rivals

    def _outwait_lag(self) -> None:
        """A comparison must see all that the last delivery wrote."""
        ended = max((time.time() if m.is_open else m.time for m in self._own.values()), default=0)
        if (left := ended + self._target.lag_seconds - time.time()) > 0:
            time.sleep(min(left, self._target.lag_seconds))

    def _plan(self, backlog: Backlog, *, reconciles: bool) -> list[Task]:
        delivery = self.delivery
        delivery.reconciles = reconciles
        keys = self._commit.summary.documents.total + (delivery.state or (0,))[0]
        delivery.buckets = min(keys // (2 * _KEYS_PER_BUCKET) + 1, _MOST_BUCKETS)
        if reconciles and not delivery.is_empty:
            delivery.mark.filled = sorted(
                {*delivery.mark.filled, *indexes.filled_columns(delivery, self._output)}
            )
        del delivery.shaper  # the model and the filled fields are settled only now
        return plan_survey(delivery, backlog.files)
