"""End a delivery: record the state in which it left the index, and report."""

import time
from collections.abc import Iterable
from contextlib import closing

import msgspec
from msgspec.structs import replace

from beam_markdown.delivery.destination import Delivery
from beam_markdown.delivery.marks import Mark, Marks
from beam_markdown.delivery.opening import failed_digest, shape_of
from beam_markdown.delivery.report import TargetReport
from beam_markdown.delivery.sender import Outcome
from beam_markdown.delivery.verdicts import Tally
from beam_markdown.embedding.report import EmbeddingReport
from beam_markdown.indexing.plan import LISTED_PROBLEMS
from beam_markdown.output.cursors import Cursor, write_cursor
from beam_markdown.output.folder import Output
from beam_markdown.targets.retry import with_retries
from beam_markdown.targets.target import OvertakenError, Target, TargetError


def close_delivery(
    delivery: Delivery, tally: Tally, outcomes: Iterable[Outcome], embedding: EmbeddingReport | None
) -> TargetReport:
    total, run = Outcome(), delivery.commit.run
    for outcome in outcomes:
        total.add(outcome)
    problem = tally.problem or total.outage or (embedding.problem if embedding else "")
    with delivery.output() as output:
        try:
            if not delivery.lease and not problem:
                write_cursor(output, replace(delivery.cursor, acknowledged=run, sent=run))
            elif delivery.lease and not total.outage:
                with delivery.connected() as target:
                    _Closing(delivery, target, output, tally, total).close(
                        was_stopped=bool(problem)
                    )
            elif delivery.lease:
                _warn_of_late_writes(delivery, output)
        except TargetError as error:
            problem = problem or delivery.destination.describe(error)
    return TargetReport(
        target=delivery.name,
        run=run,
        written=total.replace,
        merged=total.merge,
        deleted=total.delete,
        failed=total.failed,
        refused=sorted(total.refused, key=msgspec.structs.astuple)[:LISTED_PROBLEMS],
        unsent_fields=delivery.shaper.unsent if delivery.columns else [],
        reconciled=delivery.reconciles and not delivery.is_empty,
        spared=tally.spared,
        spared_examples=tally.examples,
        keeps_marks=delivery.has_index_marks,
        embedding=embedding,
        problem=problem,
    )


def _warn_of_late_writes(delivery: Delivery, output: Output) -> None:
    """An overtaken run may have undone a newer one's write. Its open mark tells the next run."""
    with closing(delivery.destination.connect()) as target:
        if delivery.lease and not (target.fences_writes and delivery.has_index_marks):
            Marks(target, output).update({delivery.lease: delivery.mark})


class _Closing:
    def __init__(
        self, delivery: Delivery, target: Target, output: Output, tally: Tally, total: Outcome
    ) -> None:
        self._delivery, self._target, self._output = delivery, target, output
        self._tally, self._total = tally, total

    def close(self, *, was_stopped: bool) -> None:
        delivery, marks = self._delivery, Marks(self._target, self._output)
        assert delivery.lease
        cursor = None if was_stopped else self._cursor()
        try:
            marks.require_held(delivery.lease, delivery.mark)
        except OvertakenError:
            _warn_of_late_writes(delivery, self._output)
            raise
        marks.update({delivery.lease: self._mark(is_complete=bool(cursor and cursor.is_loaded))})
        if cursor:
            write_cursor(self._output, cursor)

    def _mark(self, is_complete: bool) -> Mark:
        delivery = self._delivery
        mark = replace(delivery.mark, is_open=False, time=time.time())
        if delivery.lease and (self._total.replace or self._total.merge or self._total.delete):
            mark.last_write = delivery.lease
        filled = {*mark.filled, *self._total.filled} - {mark.vector_field}
        if is_complete and delivery.reconciles and not self._total.failed:
            # Nothing is left of earlier settings, models or runs.
            filled &= delivery.shaper.columns.keys()
            mark.has_other_vectors, mark.earlier_source = False, ""
            # A late write may still bring back a document of the earlier claims.
            if mark.late_writes_until < delivery.mark.time:
                mark.claims, mark.late_writes_until = mark.claims[:1], 0
        mark.filled = sorted(filled)
        return mark

    def _cursor(self) -> Cursor:
        delivery, total, commit = self._delivery, self._total, self._delivery.commit
        with_retries(self._target.refresh)
        cursor = replace(delivery.cursor, shape=shape_of(delivery), documents=-1)
        if state := delivery.read_state(self._target):
            cursor.revision = state.revision
            cursor.documents = self._documents(state.documents)
        if total.needs_reconciling:
            return cursor
        cursor.is_loaded, cursor.sent = True, commit.run
        cursor.retry = {item.key: item.path for item in total.refused}
        if not cursor.retry:
            cursor.acknowledged = commit.run
        if delivery.reconciles:
            spared = cursor.spared = self._tally.spared
            cursor.failed_files = failed_digest(self._output, commit) if "failed" in spared else ""
        return cursor

    def _documents(self, counted: int) -> int:
        """How many the next delivery should find, or -1 if it must compare whatever it finds."""
        delivery, wanted = self._delivery, self._delivery.commit.summary.documents.total
        if not self._target.lag_seconds:
            if counted < wanted - self._total.failed:
                raise TargetError("documents were deleted from it while it was being written")
            return counted
        # A count that lags is worked out instead, and it alone is too little to go by.
        if not delivery.state or not delivery.has_index_marks or self._total.failed:
            return -1
        if delivery.is_empty:
            return wanted
        growth = self._tally["missing"] - self._tally["stale"] if delivery.reconciles else 0
        return delivery.state.documents + growth
