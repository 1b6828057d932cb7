"""What a target still needs, from its cursor and the committed changes."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from msgspec import Struct

from beam_markdown.errors import UnfinishedRunError
from beam_markdown.formats.layout import Layout
from beam_markdown.output import state
from beam_markdown.output.cursors import Cursor
from beam_markdown.output.folder import Output, storage_faults
from beam_markdown.output.parts import read_parts
from beam_markdown.output.state import Commit, Part, run_file, shard_of
from beam_markdown.stores.location import Location
from beam_markdown.targets.target import Item, Operation

_ITEMS_PER_SEND = 4000
_CHARACTERS_PER_SEND = 32 * 2**20


class ShardTask(Struct):
    """One shard's parts, the change files that may mention it, oldest first, and its retries."""

    shard: int
    shard_count: int
    run: int
    key_field: str
    is_full_load: bool
    parts: list[Part]
    layouts: dict[str, Layout]
    change_files: list[tuple[str, Layout]]
    retry: dict[str, str]


class Touched(Struct):
    """Changed keys: those that are `live`, and those that are `gone`, with their paths."""

    live: list[str] = []
    gone: dict[str, str] = {}


def plan_tasks(output: Output, commit: Commit, cursor: Cursor) -> list[ShardTask]:
    count = commit.shard_count
    common = count, commit.run, commit.schema.key, not cursor.is_loaded
    tasks = [ShardTask(shard, *common, [], commit.layouts, [], {}) for shard in range(count)]
    for part in commit.parts:
        tasks[part.shard].parts.append(part)
    for run in range(cursor.sent + 1, commit.run + 1):
        past = output.read_sealed(run_file(state.COMMITS, run), Commit)
        for past_shard, name in zip(past.changes, past.change_files(), strict=True):
            for shard in range(past_shard, count, past.shard_count):
                tasks[shard].change_files.append((name, past.layouts[past.layout]))
    for key, path in cursor.retry.items():
        tasks[shard_of(path, count)].retry[key] = path
    return [task for task in tasks if task.change_files or task.retry or task.is_full_load]


def read_items(task: ShardTask, location: Location) -> Iterator[list[Item] | tuple[int, Touched]]:
    """The shard's writes, in batches. Then its changed keys by their hash, to find the deletes."""
    is_full_load = task.is_full_load
    with storage_faults(location, UnfinishedRunError):
        output = Output(location, based_on=task.run)
        pending = _pending(task, output)
        paths = {path for _, path in pending.values()}
        touched: dict[int, Touched] = defaultdict(Touched)
        batch: list[Item] = []
        size = 0
        for reader in read_parts(output, task.layouts, task.parts):
            for file in reader.files:
                if not is_full_load and file.path not in paths:
                    continue
                average = sum(c[1] for c in file.chunks) // max(sum(c[2] for c in file.chunks), 1)
                for document in reader.documents(file):
                    key = document[task.key_field] = document[reader.layout.schema.key]
                    if change := pending.pop(key, None):
                        touched[shard_of(key, task.shard_count)].live.append(key)
                    elif not is_full_load:
                        continue
                    operation = change[0] if change and not is_full_load else "replace"
                    batch.append(Item(operation, key, file.path, document))
                    size += average
                    if len(batch) == _ITEMS_PER_SEND or size > _CHARACTERS_PER_SEND:
                        yield batch
                        batch, size = [], 0
    if batch:
        yield batch
    for key, (_, path) in pending.items():
        touched[shard_of(key, task.shard_count)].gone[key] = path
    yield from touched.items()


def _pending(task: ShardTask, output: Output) -> dict[str, tuple[Operation, str]]:
    """Each changed key's write, should it still exist, and its path. Only moves can merge."""
    pending: dict[str, tuple[Operation, str]] = {k: ("replace", p) for k, p in task.retry.items()}
    for name, layout in task.change_files:
        with output.store.open(name) as file:
            for change in layout.codec.read_changes(file):
                key, path = change["id"], change["metadata_storage_path"]
                if shard_of(path, task.shard_count) == task.shard:
                    merges = (
                        change["action"] == "move" and pending.get(key, ("merge",))[0] == "merge"
                    )
                    pending[key] = "merge" if merges else "replace", path
    return pending


def deletes(groups: Iterable[Touched]) -> list[Item]:
    """A key that left one file may live on in another, and then it stays."""
    live: set[str] = set()
    gone: dict[str, str] = {}
    for touched in groups:
        live.update(touched.live)
        gone |= touched.gone
    return [Item("delete", key, path, {}) for key, path in gone.items() if key not in live]
