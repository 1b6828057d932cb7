"""Delete old runs, with their changes and commits, and the litter of dead runs."""

import io
from typing import NamedTuple

from beam_markdown.output import publish, state
from beam_markdown.output.cursors import read_cursors
from beam_markdown.output.folder import Output, seal
from beam_markdown.output.state import Commit, run_file


class Pruned(NamedTuple):
    runs: int
    litter: int
    held_by: list[str]


def pruned_through(output: Output) -> int:
    return (
        output.read_sealed(state.PRUNED, int)
        if state.PRUNED in output.store.sizes("_state/")
        else 0
    )


def prune(output: Output, commit: Commit, keep: int, longest_hold: int | None = None) -> Pruned:
    """Drop all but the last `keep` runs, short of any target's cursor.

    A cursor holds back `longest_hold` more runs at most. Its target is then compared with OUTPUT.
    """
    publish.complete(output, commit)
    wanted = commit.run - keep
    behind = {name: c for name, c in read_cursors(output).items() if c.acknowledged < wanted}
    through = min([wanted, *(cursor.acknowledged for cursor in behind.values())])
    if longest_hold is not None:
        through = max(through, wanted - longest_hold)
    # Recorded first, so that `verify` never expects what a killed prune has half deleted.
    if through > pruned_through(output):
        output.store.put(state.PRUNED, io.BytesIO(seal(through)))
    dropped = set()
    for folder in (state.RUNS, state.COMMITS):
        old = [run for run in output.runs(folder) if run <= through and run < commit.run]
        list(output.store.each(output.store.delete, [run_file(folder, run) for run in old]))
        dropped.update(old)
    for run in _runs_with_changes(output):
        if run <= through:
            folder = state.changes_folder(run)
            names = list(output.store.sizes(folder))
            ours = [name for name in names if state.OUR_SHARD(name.removeprefix(folder))]
            list(output.store.each(output.store.delete, ours))
            if len(ours) == len(names):
                output.store.delete(folder)
            dropped.update([run] if ours else [])
    held_by = [f"{cursor.target} (cursor {name})" for name, cursor in behind.items()]
    return Pruned(len(dropped), publish.sweep(output, commit), held_by)


def _runs_with_changes(output: Output) -> list[int]:
    try:
        names = [item.name.removeprefix(state.CHANGES) for item in output.store.scan(state.CHANGES)]
    except FileNotFoundError:
        return []
    return sorted(int(name[:-1]) for name in names if name[:-1].isdecimal() and name[-1] == "/")
